/* SM90's asynchronous warpgroup product, 64 x INSTRUCTION_N x 32 bytes of k. */
#ifndef TB_ISA_GPU_WGMMA_H
#define TB_ISA_GPU_WGMMA_H

#include "isa/gpu/register_lists.h"

/* Goes before the first wgmma, and again after other code has touched the accumulators. */
DEVICE void wgmma_fence(void) { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void wgmma_commit_group(void) { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
/* Waits until at most the warp's `pending` newest groups are unfinished. */
#define wgmma_wait_group(pending) asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory")

/* Emits nothing, but keeps the compiler from moving uses of the accumulators across a fence or a wait. */
DEVICE void fence_operands(accumulator_register *d, int count) {
  UNROLL for (int i = 0; i < count; i++) asm volatile("" : "+" ACCUMULATOR_CONSTRAINT(d[i])::"memory");
}

#define ACCUMULATOR_OPERAND(i) , "+" ACCUMULATOR_CONSTRAINT(d[(i)-5])
#if ACCUMULATORS_PER_REGISTER == 1
#define ACCUMULATORS_TEXT(a, b, c, e, x, y) ", %" #a ", %" #b ", %" #c ", %" #e
#define ACCUMULATORS_OPERANDS(a, b, c, e, x, y) \
  ACCUMULATOR_OPERAND(a) ACCUMULATOR_OPERAND(b) ACCUMULATOR_OPERAND(c) ACCUMULATOR_OPERAND(e)
#define FIRST_ACCUMULATORS_TEXT "%5, %6, %7, %8"
#else
#define ACCUMULATORS_TEXT(a, b, c, e, x, y) ", %" #x ", %" #y
#define ACCUMULATORS_OPERANDS(a, b, c, e, x, y) ACCUMULATOR_OPERAND(x) ACCUMULATOR_OPERAND(y)
#define FIRST_ACCUMULATORS_TEXT "%5, %6"
#endif
#define ALL_ACCUMULATORS_TEXT(n) FIRST_ACCUMULATORS_TEXT PASTE(COLUMNS_, n)(ACCUMULATORS_TEXT)
#define ALL_ACCUMULATORS_OPERANDS(n) \
  ACCUMULATORS_OPERANDS(5, 6, 7, 8, 5, 6) PASTE(COLUMNS_, n)(ACCUMULATORS_OPERANDS)

/* Floats take a sign for each operand, and 16-bit ones a flag for "not K-major" as well. */
#define TRANSPOSED_0 ", 1"
#define TRANSPOSED_1 ", 0"
#if FORMAT(ACCUMULATOR_TYPE) == FORMAT_s32
#define IMMEDIATES_TEXT(sign) ""
#elif INPUTS_PER_REGISTER == 2
#define IMMEDIATES_TEXT(sign) ", " #sign ", 1" PASTE(TRANSPOSED_, A_K_MAJOR) PASTE(TRANSPOSED_, B_K_MAJOR)
#else
#define IMMEDIATES_TEXT(sign) ", " #sign ", 1"
#endif

#define WGMMA_SHAPE_TEXT(n) ".m64n" STRING(n) "k" STRING(INSTRUCTION_K)
#define WGMMA_TYPES_TEXT "." STRING(ACCUMULATOR_TYPE) "." STRING(A_TYPE) "." STRING(B_TYPE)

/* The inputs are bound as in/out operands so that they come first, and keep the numbers %0 to %4 whatever N
 * is. This form needs only three of them. */
#define WGMMA(n, sign)                                                                     \
  asm volatile("{ .reg .pred keep; setp.ne.b32 keep, %2, 0;\n"                             \
               "wgmma.mma_async.sync.aligned" WGMMA_SHAPE_TEXT(n) WGMMA_TYPES_TEXT         \
               " {" ALL_ACCUMULATORS_TEXT(n) "}, %0, %1, keep" IMMEDIATES_TEXT(sign) "; }" \
               : "+l"(a), "+l"(b), "+r"(keep), "=r"(idle), "=r"(idle)ALL_ACCUMULATORS_OPERANDS(n))

/* d = a b, plus d if `accumulate`. `a` and `b` are shared-memory descriptors. */
DEVICE void wgmma(accumulator_register *d, u64 a, u64 b, bool accumulate) {
  u32 keep = accumulate, idle;
  WGMMA(INSTRUCTION_N, 1);
}

#if SPARSE_A
/* The same for a sparse A. Until a wait covers this, `metadata` must not change. */
DEVICE void wgmma_sparse(accumulator_register *d, u64 a, u64 b, u32 metadata, bool accumulate) {
  u32 keep = accumulate, idle;
  asm volatile("{ .reg .pred keep; setp.ne.b32 keep, %2, 0;\n"
               "wgmma.mma_async.sp.sync.aligned" WGMMA_SHAPE_TEXT(INSTRUCTION_N) WGMMA_TYPES_TEXT
               " {" ALL_ACCUMULATORS_TEXT(INSTRUCTION_N) "}, %0, %1, %3, 0, keep" IMMEDIATES_TEXT(1) "; }"
               : "+l"(a), "+l"(b), "+r"(keep), "+r"(metadata),
                 "=r"(idle)ALL_ACCUMULATORS_OPERANDS(INSTRUCTION_N));
}
#endif

/* fence_operands for a thread's four registers of A. */
DEVICE void fence_a_operands(u32 *a) {
  asm volatile("" : "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3])::"memory");
}

/* d += a b for 8-bit or tf32 inputs, with `a` laid out as for mma.sync. Until a wait covers this, `a` must
 * not change. */
DEVICE void wgmma_from_registers(accumulator_register *d, u32 *a, u64 b) {
#if INPUTS_PER_REGISTER != 2
  asm volatile("wgmma.mma_async.sync.aligned" WGMMA_SHAPE_TEXT(INSTRUCTION_N) WGMMA_TYPES_TEXT
               " {" ALL_ACCUMULATORS_TEXT(INSTRUCTION_N) "}, {%0, %1, %2, %3}, %4, 1" IMMEDIATES_TEXT(1) ";"
               : "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3]),
                 "+l"(b)ALL_ACCUMULATORS_OPERANDS(INSTRUCTION_N));
#endif
}

#if INPUTS_PER_REGISTER == 2
/* d -= a b. */
DEVICE void wgmma_negated(accumulator_register *d, u64 a, u64 b) {
  u32 keep = 1, idle;
  WGMMA(INSTRUCTION_N, -1);
}
#endif

#endif
