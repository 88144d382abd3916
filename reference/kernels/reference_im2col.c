/* The device's im2col: each thread copies one element. */
#include "reference_elements.h"

#define REFERENCE_FUNCTION DEVICE
#include "reference_im2col.h"

DEVICE void copy(const reference_im2col_parameters *p) {
  const reference_view from = p->samples ? p->matrix.view : p->images.view, to = p->written.view;
  ROLLED for (s64 element = first_element(); element < element_count(p->written); element += element_step()) {
    const position at = position_of(p->written, element);
    const reference_source source = source_of(p, at.row, at.column);
    store_element(
        to.type, address_of(to, at.batch, at.row, at.column),
        source.row < 0 ? 0 : load_element(from.type, address_of(from, at.batch, source.row, source.column)));
  }
}

KERNEL(reference_im2col, copy, reference_im2col_parameters, REFERENCE_THREADS, 1)
