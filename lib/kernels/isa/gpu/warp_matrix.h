/* The warp-wide matrix instructions, mma.sync and wmma, in the shape and types that the defines give.
 *
 * One asm statement serves every shape: it always binds eight registers each of D (%0 to %7), A (%8 to %15)
 * and B (%16 to %23), and its text names only as many as the instruction takes.
 */
#ifndef TB_ISA_GPU_WARP_MATRIX_H
#define TB_ISA_GPU_WARP_MATRIX_H

#include "isa/gpu/register_lists.h"

#if D_REGISTERS == 2
#define D_TEXT "{%0, %1}"
#elif D_REGISTERS == 4
#define D_TEXT "{%0, %1, %2, %3}"
#else
#define D_TEXT "{%0, %1, %2, %3, %4, %5, %6, %7}"
#endif

#if A_REGISTERS == 1
#define A_TEXT "{%8}"
#elif A_REGISTERS == 2
#define A_TEXT "{%8, %9}"
#elif A_REGISTERS == 4
#define A_TEXT "{%8, %9, %10, %11}"
#else
#define A_TEXT "{%8, %9, %10, %11, %12, %13, %14, %15}"
#endif

#if B_REGISTERS == 1
#define B_TEXT "{%16}"
#elif B_REGISTERS == 2
#define B_TEXT "{%16, %17}"
#elif B_REGISTERS == 4
#define B_TEXT "{%16, %17, %18, %19}"
#else
#define B_TEXT "{%16, %17, %18, %19, %20, %21, %22, %23}"
#endif

#if FORMAT(A_TYPE) == FORMAT_f64 || WIDENS_TO_F64
typedef f64 bound_operand;
#define OPERAND_CONSTRAINT "d"
#else
typedef u32 bound_operand;
#define OPERAND_CONSTRAINT "r"
#endif

DEVICE bound_operand bind(operand_register x) {
  return WIDENS_TO_F64 ? (bound_operand)__uint_as_float(x) : (bound_operand)x;
}

#define EIGHT(constraint, r)                                                                \
  constraint(r[0]), constraint(r[1]), constraint(r[2]), constraint(r[3]), constraint(r[4]), \
      constraint(r[5]), constraint(r[6]), constraint(r[7])

typedef struct {
  accumulator_register d[8];
  bound_operand a[8], b[8];
} bound_registers;

/* `address` is %24 and `stride` is %25. */
#define MATRIX_ASM(text, r, address, stride)                                                 \
  asm volatile(text                                                                          \
               : EIGHT("+" ACCUMULATOR_CONSTRAINT, r.d), EIGHT("+" OPERAND_CONSTRAINT, r.a), \
                 EIGHT("+" OPERAND_CONSTRAINT, r.b)                                          \
               : "r"(address), "r"(stride)                                                   \
               : "memory")

#define SHAPE_TEXT ".m" STRING(INSTRUCTION_M) "n" STRING(INSTRUCTION_N) "k" STRING(INSTRUCTION_K)
#define ACCUMULATOR_TEXT "." STRING(ACCUMULATOR_TYPE)
#define INPUTS_TEXT "." STRING(A_TYPE) "." STRING(B_TYPE)

#if WIDENS_TO_F64
#define MULTIPLY_TEXT "mma.sync.aligned" SHAPE_TEXT ".row.col.f64.f64.f64.f64"
#elif defined(MATRIX_MMA)
#if !SPARSE_A
#define MMA_TEXT "mma"
#elif __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1205
#define MMA_TEXT "mma.sp::ordered_metadata"
#else
#define MMA_TEXT "mma.sp"
#endif
#if FORMAT(A_TYPE) != FORMAT_b1
#define POPCOUNT_TEXT ""
#elif XOR_POPCOUNT
#define POPCOUNT_TEXT ".xor.popc"
#else
#define POPCOUNT_TEXT ".and.popc"
#endif
#define MULTIPLY_TEXT \
  MMA_TEXT ".sync.aligned" SHAPE_TEXT ".row.col" ACCUMULATOR_TEXT INPUTS_TEXT ACCUMULATOR_TEXT POPCOUNT_TEXT
#else
#define LAYOUT_0 ".col"
#define LAYOUT_1 ".row"
#define B_LAYOUT_0 ".row"
#define B_LAYOUT_1 ".col"
#define A_LAYOUT_TEXT PASTE(LAYOUT_, A_K_MAJOR)
#define B_LAYOUT_TEXT PASTE(B_LAYOUT_, B_K_MAJOR)
#if FORMAT(A_TYPE) == FORMAT_f16
#define MULTIPLY_TEXT \
  "wmma.mma.sync.aligned" A_LAYOUT_TEXT B_LAYOUT_TEXT SHAPE_TEXT ACCUMULATOR_TEXT ACCUMULATOR_TEXT
#else
#define MULTIPLY_TEXT \
  "wmma.mma.sync.aligned" A_LAYOUT_TEXT B_LAYOUT_TEXT SHAPE_TEXT ACCUMULATOR_TEXT INPUTS_TEXT ACCUMULATOR_TEXT
#endif

/* wmma's fragments are opaque. Addresses are multiples of 16, and so are strides, which count elements, once
 * in bytes. */
DEVICE void wmma_load_a(operand_register *a, u32 address, int stride) {
  bound_registers r = {};
  MATRIX_ASM("wmma.load.a.sync.aligned" A_LAYOUT_TEXT SHAPE_TEXT ".shared." STRING(A_TYPE) " " A_TEXT
                                                                                           ", [%24], %25;",
             r, address, stride);
  memcpy(a, r.a, A_REGISTERS * sizeof *a);
}

DEVICE void wmma_load_b(operand_register *b, u32 address, int stride) {
  bound_registers r = {};
  MATRIX_ASM("wmma.load.b.sync.aligned" B_LAYOUT_TEXT SHAPE_TEXT ".shared." STRING(B_TYPE) " " B_TEXT
                                                                                           ", [%24], %25;",
             r, address, stride);
  memcpy(b, r.b, B_REGISTERS * sizeof *b);
}

/* Stores accumulators of ACCUMULATOR_TYPE, row-major where D_ROW_MAJOR is 1. */
DEVICE void wmma_store(u32 address, int stride, const accumulator_register *d) {
  bound_registers r = {};
  memcpy(r.d, d, D_REGISTERS * sizeof *d);
  MATRIX_ASM("wmma.store.d.sync.aligned" PASTE(LAYOUT_, D_ROW_MAJOR) SHAPE_TEXT ".shared" ACCUMULATOR_TEXT
                                                                                " [%24], " D_TEXT ", %25;",
             r, address, stride);
}
#endif

#if SPARSE_A
#define METADATA_TEXT ", %12, 0"
#else
#define METADATA_TEXT ""
#endif

/* d += a b. Integer accumulators wrap, and f32 inputs are widened to f64. A sparse A has its metadata after
 * its four registers. `negate` is only for the f64 instruction, which subtracts for free. */
DEVICE void warp_mma_signed(accumulator_register *d, const operand_register *a, const operand_register *b,
                            bool negate) {
  bound_registers r = {};
  UNROLL for (int i = 0; i < D_REGISTERS; i++) r.d[i] = d[i];
  UNROLL for (int i = 0; i < A_REGISTERS + SPARSE_A; i++) r.a[i] = negate ? -bind(a[i]) : bind(a[i]);
  UNROLL for (int i = 0; i < B_REGISTERS; i++) r.b[i] = bind(b[i]);
  asm volatile(MULTIPLY_TEXT " " D_TEXT ", " A_TEXT ", " B_TEXT ", " D_TEXT METADATA_TEXT ";"
               : EIGHT("+" ACCUMULATOR_CONSTRAINT, r.d)
               : EIGHT(OPERAND_CONSTRAINT, r.a), EIGHT(OPERAND_CONSTRAINT, r.b));
  UNROLL for (int i = 0; i < D_REGISTERS; i++) d[i] = r.d[i];
}

DEVICE void warp_mma(accumulator_register *d, const operand_register *a, const operand_register *b) {
  warp_mma_signed(d, a, b, false);
}

#endif
