/* Stands for the normalisation or activation that precedes a GEMM in a model. It reads the GEMM's A and
 * writes the same values back, and is launched without PDL. */
#include "elementwise.h"

#include "isa/isa.h"

DEVICE void rewrite(const elementwise_parameters *p) {
  const s64 vector = (s64)block_index() * ELEMENTWISE_THREADS + thread_index();
  if (vector >= p->vectors) return;
  u32 words[4];
  load_global(words, p->data + 16 * vector, 16);
  words[0] ^= p->zero;
  store_global(p->data + 16 * vector, words, 16);
}

KERNEL(elementwise, rewrite, elementwise_parameters, ELEMENTWISE_THREADS, 1)
