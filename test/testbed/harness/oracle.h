/* What each element of a fixture's D should be, and how far from that it may be. */
#ifndef TB_TESTBED_HARNESS_ORACLE_H
#define TB_TESTBED_HARNESS_ORACLE_H

#include "reference/device.h"
#include "testbed/harness/fixture.h"

/* Row-major arrays for one product (or a periodic product's corner), with an imaginary plane after the real
 * one. They belong to the oracle, and last until its next use. */
typedef struct {
  double *want; /* before the final rounding */
  double
      *bound; /* on the error before that rounding: NULL where there may be none, infinite where any goes */
  double *typical; /* the most that an RMS error may be; NULL where no RMS test applies */
} tb_expectation;

/* Start from `{.reference = {.device = the subject's}}`. */
typedef struct tb_oracle {
  tb_device_reference reference;
  void *device_values;
  int64_t device_capacity;
  tb_growable want, bound, typical, source, spare, rebuilt_a;
} tb_oracle;

void tb_oracle_close(tb_oracle *oracle);

/* Where it is affordable, the device's reference computes the same sums from the subject's own memory, and
 * the verdict fails unless they equal the host's. */
tilebed_status tb_expect(tb_oracle *oracle, const tb_fixture *fixture, int64_t index,
                         tb_expectation *expected, tb_verdict *verdict);
/* The same for the other part's D, where that is an intermediate. */
tilebed_status tb_expect_intermediate(tb_oracle *oracle, const tb_fixture *fixture, tb_expectation *expected,
                                      tb_verdict *verdict);

#endif
