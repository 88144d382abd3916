/* The device's pruning and compressing: each thread writes one element, or both that share a byte. */
#include "reference_elements.h"

#define REFERENCE_FUNCTION DEVICE
#include "reference_sparse.h"

DEVICE f64 value_at(const reference_sparse_parameters *p, position at) {
  if (p->part == REFERENCE_METADATA) return metadata_byte(p, at.batch, at.row, at.column);
  const s64 column = dense_column(p, at.batch, at.row, at.column);
  return column < 0 ? 0
                    : load_element(p->dense.view.type, address_of(p->dense.view, at.batch, at.row, column));
}

DEVICE void write_part(const reference_sparse_parameters *p) {
  ROLLED for (s64 element = first_element(); element < element_count(p->written); element += element_step()) {
    const position at = position_of(p->written, element);
    const int type = p->written.view.type;
    const s64 address = address_of(p->written.view, at.batch, at.row, at.column);
    if (width_of(type) >= 8) {
      store_element(type, address, value_at(p, at));
    } else if (at.column % 2 == 0) {
      const position next = {at.batch, at.row, at.column + 1};
      const f64 high = next.column < p->written.columns ? value_at(p, next) : 0;
      store_element(FORMAT_u8, address, saturate(type, value_at(p, at)) | saturate(type, high) << 4);
    }
  }
}

KERNEL(reference_sparse, write_part, reference_sparse_parameters, REFERENCE_THREADS, 1)
