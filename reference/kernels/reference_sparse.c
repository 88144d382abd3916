/* The device's pruning and compressing: each thread writes one element. */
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
    store_element(p->written.view.type, address_of(p->written.view, at.batch, at.row, at.column),
                  value_at(p, at));
  }
}

KERNEL(reference_sparse, write_part, reference_sparse_parameters, REFERENCE_THREADS, 1)
