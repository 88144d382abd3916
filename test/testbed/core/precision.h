/* How exact a subject must be. docs/numerics.md derives each figure. */
#ifndef TB_TESTBED_CORE_PRECISION_H
#define TB_TESTBED_CORE_PRECISION_H

#include "testbed/core/subject.h"

typedef struct {
  /* Whole numbers whose magnitudes add up to no more than these give exact results in any order. */
  double exact_sum, exact_epilogue;
  /* A sum errs by at most `worst` times the sum of its products' magnitudes, plus `underflow`. */
  double worst, underflow;
  /* RMS errors stay well below this share of the partial sums' size; 0 where there is no such promise. */
  double typical;
  double epilogue; /* its arithmetic errs by at most this share of its terms' magnitudes */
  bool folds;      /* alpha may be applied to the operands, and beta C may start the sum */
} tb_precision;

tb_precision tb_precision_of(const tb_subject *subject, tb_types types, int64_t k);

#endif
