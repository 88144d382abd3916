/* A user's epilogue on its own, away from any GEMM. SCALAR is the type that it computes in. */
#include "reference_elements.h"

typedef SCALAR scalar;

DEVICE scalar users_function(scalar x, long long row, long long column, long long batch, const void *data) {
  (void)x, (void)row, (void)column, (void)batch, (void)data;
#include "reference_users_source.h"
}

DEVICE void apply(const reference_epilogue_parameters *p) {
  ROLLED for (s64 element = first_element(); element < element_count(p->values); element += element_step()) {
    const position at = position_of(p->values, element);
    char *address = address_of(p->values.view, 0, at.row, at.column);
    const scalar x = (scalar)load_element(FORMAT_f64, address);
    store_element(FORMAT_f64, address, users_function(x, at.row, at.column, p->batch, p->data));
  }
}

KERNEL(reference_epilogue, apply, reference_epilogue_parameters, REFERENCE_THREADS, 1)
