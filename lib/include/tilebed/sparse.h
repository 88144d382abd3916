/* Products whose A is 2:4 sparse: of each four values along k, counted from k = 0, at most two are not zero.
 * In tf32 it is one of each two, and in s4 and u4 two pairs of each four. Tensor cores from SM80 on skip the
 * others. */
#ifndef TILEBED_SPARSE_H
#define TILEBED_SPARSE_H

#include <tilebed/tilebed.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of a compressed m x k matrix; -1 if the type has no sparse form, or a size is negative or too large. */
TILEBED_API int64_t tilebed_sparse_bytes(tilebed_type type, int64_t m, int64_t k);

/* Compresses `a`, in any layout, into device memory that is aligned to 64 bytes. It waits for `stream`, and
 * fails with the place of the first group that has too many values. The form suits every kernel and device,
 * but may change from one release to the next. */
TILEBED_API tilebed_status tilebed_sparse_compress(tilebed_handle *handle, int64_t m, int64_t k,
                                                   tilebed_input a, void *compressed, void *stream);

/* tilebed_gemm for a single problem whose a.data is compressed. m, k and a.type must be those that it was
 * compressed with. Leave a.layout, a.ld and `math` at zero. */
TILEBED_API tilebed_status tilebed_sparse_gemm(tilebed_handle *handle, const tilebed_problem *problem);
/* tilebed_plan_run takes only NULL operands for this plan. */
TILEBED_API tilebed_status tilebed_sparse_plan_create(tilebed_handle *handle, const tilebed_problem *problem,
                                                      tilebed_plan **plan);

#ifdef __cplusplus
}
#endif
#endif
