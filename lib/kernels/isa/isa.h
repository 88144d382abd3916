/* The instructions that kernels are written in. Each has a wrapper under gpu/, which documents it.
 *
 * The matrix instructions take their shape and types from defines: MATRIX_MMA, MATRIX_WMMA or MATRIX_WGMMA,
 * with INSTRUCTION_M, _N and _K, A_TYPE, B_TYPE, ACCUMULATOR_TYPE, A_K_MAJOR, B_K_MAJOR and D_ROW_MAJOR.
 * An operand is K-major (1, or else 0) when k is its contiguous index in shared memory.
 */
#ifndef TB_ISA_ISA_H
#define TB_ISA_ISA_H

#include "isa/scalars.h"

#ifdef ACCUMULATOR_TYPE
#include "isa/fragments.h"
#endif

#include "isa/gpu/instructions.h"

#endif
