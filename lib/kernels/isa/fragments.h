/* The registers that one thread gives to a matrix instruction. */
#ifndef TB_ISA_FRAGMENTS_H
#define TB_ISA_FRAGMENTS_H

#include "isa/scalars.h"

/* mma.sync has no form for f32, so that takes the f64 one. The inputs are widened on their way in, which is
 * exact, and the accumulators stay in f64 until they leave the registers. */
#if defined(MATRIX_MMA) && FORMAT(A_TYPE) == FORMAT_f32
#define WIDENS_TO_F64 1
#else
#define WIDENS_TO_F64 0
#endif

/* With SPARSE_A, an instruction takes half of A's values of k, and metadata that says which. With
 * XOR_POPCOUNT, one on b1 inputs counts the bits that differ, and not those that both have. */
#ifndef SPARSE_A
#define SPARSE_A 0
#endif
#ifndef XOR_POPCOUNT
#define XOR_POPCOUNT 0
#endif

/* Two f16 accumulators share a register, the even one in the low half. */
#if FORMAT(ACCUMULATOR_TYPE) == FORMAT_f16
typedef u32 accumulator_register;
#define ACCUMULATORS_PER_REGISTER 2
#elif WIDENS_TO_F64
typedef f64 accumulator_register;
#define ACCUMULATORS_PER_REGISTER 1
#else
typedef ACCUMULATOR_TYPE accumulator_register;
#define ACCUMULATORS_PER_REGISTER 1
#endif

#if FORMAT(A_TYPE) == FORMAT_f64
typedef f64 operand_register;
#define INPUTS_PER_REGISTER 1
#else
typedef u32 operand_register;
#if FORMAT(A_TYPE) == FORMAT_f16 || FORMAT(A_TYPE) == FORMAT_bf16
#define INPUTS_PER_REGISTER 2
#elif FORMAT(A_TYPE) == FORMAT_f32 || FORMAT(A_TYPE) == FORMAT_tf32 || FORMAT(A_TYPE) == FORMAT_s32
#define INPUTS_PER_REGISTER 1
#elif FORMAT(A_TYPE) == FORMAT_s4 || FORMAT(A_TYPE) == FORMAT_u4
#define INPUTS_PER_REGISTER 8
#elif FORMAT(A_TYPE) == FORMAT_b1
#define INPUTS_PER_REGISTER 32
#else
#define INPUTS_PER_REGISTER 4
#endif
#endif

#if defined(MATRIX_WGMMA)
#define D_REGISTERS (INSTRUCTION_N / 2 / ACCUMULATORS_PER_REGISTER)
#elif defined(MATRIX_MMA) || defined(MATRIX_WMMA)
#define D_REGISTERS (INSTRUCTION_M * INSTRUCTION_N / 32 / ACCUMULATORS_PER_REGISTER)
#if defined(MATRIX_WMMA) && FORMAT(A_TYPE) == FORMAT_f16
#define A_REGISTERS 8 /* whatever the shape: these fragments hold duplicates */
#define B_REGISTERS 8
#else
#define A_REGISTERS (INSTRUCTION_M * INSTRUCTION_K / 32 / INPUTS_PER_REGISTER >> SPARSE_A)
#define B_REGISTERS (INSTRUCTION_N * INSTRUCTION_K / 32 / INPUTS_PER_REGISTER)
#endif
#endif

#endif
