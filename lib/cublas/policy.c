/* Which calls are worth taking. A program must never get slower, so this names only kinds of problem where
 * tilebed was measured to be ahead throughout: test/level3_vs_cublas.py draws them at random. It looks only
 * at the arguments, so that a call which is left to cuBLAS compiles nothing, and the same call always gets
 * the same bits. */
#include "base/arithmetic.h"
#include "cublas/call.h"
#include "ops/level3/level3.h"

static bool is_aligned(const tb_problem_key *key) {
  return tb_is_aligned(key->inputs[TB_A]) && tb_is_aligned(key->inputs[TB_B]);
}

const char *tb_cublas_reason_to_leave(const tb_op_args *args, const tb_device_info *device) {
  if (device->arch != 90 || device->f64_ratio > 2) return "tilebed has not been measured on this GPU";
  const tb_problem_key key = tb_key_of(args);
  const int64_t shortest = TB_MIN(TB_MIN(key.m, key.n), key.k);
  if (key.batching != TILEBED_STRIDED) return "cuBLAS is as quick on pointer arrays";
  if (tb_type_bytes(key.types.a) == 2 && is_aligned(&key)) return "cuBLAS is as quick on aligned operands";
  if (args->operation == &tb_gemm && (key.types.a != TILEBED_F32 && tb_type_bytes(key.types.a) != 2))
    return "cuBLAS is as quick in this type";
  return shortest < 512 ? "it is too small" : NULL;
}
