/* The device's Hamming distances: each thread counts one. */
#include "reference_elements.h"

DEVICE void count(const reference_gemm_parameters *p) {
  ROLLED for (s64 element = first_element(); element < element_count(p->d); element += element_step()) {
    const position at = position_of(p->d, element);
    s64 differences = 0;
    ROLLED for (s64 l = 0; l < p->k; l++) {
      differences += load_element(p->a.type, address_of(p->a, 0, at.row, l)) !=
                     load_element(p->b.type, address_of(p->b, 0, l, at.column));
    }
    store_element(p->d.view.type, address_of(p->d.view, 0, at.row, at.column), (f64)differences);
  }
}

KERNEL(reference_xor, count, reference_gemm_parameters, REFERENCE_THREADS, 1)
