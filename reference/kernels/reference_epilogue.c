/* A user's epilogue on its own, away from any GEMM.  */
#include "reference_elements.h"
#include "user_epilogue.h"

DEVICE void apply(const reference_epilogue_parameters *p) {
  ROLLED for (s64 element = first_element(); element < element_count(p->values); element += element_step()) {
    const position at = position_of(p->values, element);
    const s64 address = address_of(p->values.view, 0, at.row, at.column);
    const scalar x = (scalar)load_element(FORMAT_f64, address);
    store_element(FORMAT_f64, address, user_epilogue(x, at.row, at.column, p->batch, p->data));
  }
}

KERNEL(reference_epilogue, apply, reference_epilogue_parameters, REFERENCE_THREADS, 1)
