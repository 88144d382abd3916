/* A level-3 call as BLAS spells it, with column-major matrices and transposition flags, and the
 * tilebed_level3_problem that it means. This needs nothing of cuBLAS's. */
#ifndef TB_CUBLAS_BLAS_CALL_H
#define TB_CUBLAS_BLAS_CALL_H

#include "base/routines.h"

/* These, the sides, the triangles and the diagonals are numbered as cuBLAS numbers them. */
enum { TB_BLAS_N, TB_BLAS_T, TB_BLAS_C };

typedef struct {
  const void *data;
  int64_t ld, batch_stride;
} tb_blas_matrix;

/* What a routine lacks stays at zero. TRMM's `c` is its output, which BLAS itself writes over `b`. */
typedef struct {
  tilebed_routine routine;
  tilebed_type type;
  bool is_complex;
  int side, triangle, diagonal; /* tilebed_side, tilebed_triangle, and 1 for a unit diagonal */
  int trans_a, trans_b;
  int64_t m, n, k;
  tb_blas_matrix a, b, c;
  const void *alpha, *beta;
} tb_blas_call;

/* Whether the flags are legal and no leading dimension is 0, which tilebed would take to mean packed. tilebed
 * checks the rest. */
static inline bool tb_blas_call_is_legal(const tb_blas_call *call) {
  const tilebed_routine r = call->routine;
  const int refused = tb_has_hermitian_d(r)                      ? TB_BLAS_T
                      : call->is_complex && tb_is_rank_update(r) ? TB_BLAS_C
                                                                 : -1;
  return (unsigned)(call->side | call->triangle | call->diagonal) <= 1 &&
         (unsigned)call->trans_a <= TB_BLAS_C && (unsigned)call->trans_b <= TB_BLAS_C &&
         call->trans_a != refused && call->a.ld > 0 && (call->b.ld > 0 || tb_is_rank_k(r)) && call->c.ld > 0;
}

static inline tilebed_level3_input tb_blas_input(tb_blas_matrix x, int trans) {
  return (tilebed_level3_input){x.data, trans ? TILEBED_ROW_MAJOR : TILEBED_COLUMN_MAJOR, trans == TB_BLAS_C,
                                x.ld, x.batch_stride};
}

/* All but the scalars, the batch and the stream. */
static inline tilebed_level3_problem tb_blas_problem(const tb_blas_call *call) {
  /* BLAS names the triangle of the A that is stored, and tilebed that of the A that is multiplied. */
  const bool is_transposed = call->routine == TILEBED_TRMM && call->trans_a;
  return (tilebed_level3_problem){
      .routine = call->routine,
      .type = call->type,
      .is_complex = call->is_complex,
      .m = call->m,
      .n = call->n,
      .k = call->k,
      .a = tb_blas_input(call->a, call->trans_a),
      .b = tb_blas_input(call->b, tb_is_rank_2k(call->routine) ? call->trans_a : call->trans_b),
      .c = {call->c.data, call->c.ld, call->c.batch_stride},
      .d = {(void *)call->c.data, TILEBED_COLUMN_MAJOR, call->c.ld, call->c.batch_stride},
      .triangle = (tilebed_triangle)(call->triangle ^ is_transposed),
      .side = (tilebed_side)call->side,
      .unit_diagonal = call->diagonal};
}

/* The value of a host scalar in f32 or f64. NULL, for TRMM's beta, gives 0. */
static inline tilebed_complex tb_blas_scalar(const tb_blas_call *call, bool is_beta) {
  const void *scalar = is_beta ? call->beta : call->alpha;
  const bool is_real =
      !call->is_complex || call->routine == TILEBED_HERK || (is_beta && call->routine == TILEBED_HER2K);
  double parts[2] = {0, 0};
  for (int i = 0; scalar && i < 2 - is_real; i++)
    parts[i] = call->type == TILEBED_F64 ? ((const double *)scalar)[i] : ((const float *)scalar)[i];
  return (tilebed_complex){parts[0], parts[1]};
}

#endif
