/* Which calls are worth taking. A program must not get slower, so this names only kinds of problem on which
 * tilebed was measured to be ahead throughout: test/level3_vs_cublas.py draws them at random. It looks only
 * at the arguments, so a call that is left to cuBLAS compiles nothing, and the same call always gets the same
 * bits.
 */
#include "base/arithmetic.h"
#include "cublas/call.h"
#include "ops/level3/level3.h"

/* Under these, a call takes about as long as its launches do. */
enum { LEAST_GEMM_SIDE = 256, LEAST_SIDE = 128 };
static const double LEAST_REPACKED_PRODUCTS = 0x1p31;

/* cuBLAS has no Hopper kernels for such operands, and tilebed repacks them. */
static bool needs_repacking(const tb_problem_key *key) {
  const tb_matrix_key a = key->inputs[TB_A], b = key->inputs[TB_B];
  if (key->types.a == TILEBED_S8) return !tb_is_k_major(TB_A, a.layout) || !tb_is_k_major(TB_B, b.layout);
  return !tb_is_aligned(a) || !tb_is_aligned(b) || !tb_is_aligned(key->d);
}

const char *tb_cublas_reason_to_leave(const tb_op_args *args, const tb_device_info *device) {
  static const char too_small[] = "it is too small to gain";
  if (device->arch != 90 || device->f64_ratio > 2) return "tilebed has not been measured on this GPU";
  const tb_problem_key key = tb_key_of(args);
  const tilebed_type type = key.types.a;
  const int64_t shortest = TB_MIN(TB_MIN(key.m, key.n), key.k);
  if (key.batching != TILEBED_STRIDED) return "tilebed is not always faster on pointer arrays";
  if (type == TILEBED_F64 || type == TILEBED_TF32) return "tilebed is not always faster in this type";
  if (type == TILEBED_F32)
    return shortest < (args->options[0] == TILEBED_GEMM ? LEAST_GEMM_SIDE : LEAST_SIDE) ? too_small : NULL;
  if (!needs_repacking(&key)) return "cuBLAS is as fast on operands that are laid out so well";
  return shortest < LEAST_SIDE || (double)key.m * (double)key.n * (double)key.k < LEAST_REPACKED_PRODUCTS
             ? too_small
             : NULL;
}
