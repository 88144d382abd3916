/* Problems too large for the references, filled and verified in O(n^2) where they lie: on a device or the
 * host.
 *
 * A, B and C are filled with small integers, sparse enough that every element of D is exact in D's type.
 * For a random integer vector x, D x must then equal alpha A (B x) + beta C x with no tolerance at all, so
 * that a single wrong element is found however large the problem is.
 *
 * The call's parts are single or strided, of any types and layouts. Where there is a ReLU, no value is
 * negative. */
#ifndef TB_TESTBED_PROJECTION_H
#define TB_TESTBED_PROJECTION_H

#include "reference/device.h"
#include "testbed/core/op.h"
#include "testbed/core/verdict.h"

/* Overwrites A, B, C and D, calls `run` 1 + `repeats` times, and verifies D after each. alpha and beta must
 * be small whole real numbers on the host, and there must be no scale, bias, GELU or SiLU. The status is
 * about the testbed itself; what `run` gets wrong goes in `verdict`. */
tilebed_status tb_projection_check(tb_device_reference *reference, const tb_call *call, uint64_t seed,
                                   int64_t repeats, tilebed_status (*run)(const tb_call *call, void *context),
                                   void *context, tb_verdict *verdict);

/* Fills A, B and (unless beta is 0) C with data fit for timing: about standard normal for floating-point
 * types, and the whole range for integers. Returns when it is done. */
tilebed_status tb_fill_for_timing(tb_device_reference *reference, const tb_call *call, uint64_t seed);

#endif
