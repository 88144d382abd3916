#include "plan/key.h"

#include "base/arithmetic.h"

#include <assert.h>

static_assert(sizeof(tb_problem_key) == 9 * sizeof(int64_t) + 26 * sizeof(int32_t),
              "a key must have no padding");

#define SWAP(x, y)                  \
  do {                              \
    const __typeof__(x) held = (x); \
    (x) = (y);                      \
    (y) = held;                     \
  } while (0)

static tb_matrix_key matrix_of(const tilebed_problem *p, tilebed_input x, int64_t rows, int64_t columns) {
  const int64_t strided_extent = x.layout == TILEBED_ROW_MAJOR ? rows : columns,
                length = x.layout == TILEBED_ROW_MAJOR ? columns : rows;
  int64_t size;
  const uint64_t strides = (uint64_t)(x.ld | x.batch_stride) / (uint64_t)tb_alignment_in_elements(x.type, 0) *
                           (uint64_t)tb_type_bytes(x.type);
  uint64_t bits = 128;
  if (p->batch.kind != TILEBED_GROUPED) bits |= strides;
  if (tb_is_strided(p->batch.kind)) bits |= (uintptr_t)x.data;
  if (strides >> 40) bits |= 8; /* too long for TMA, which is what an alignment of 16 stands for */
  return (tb_matrix_key){.layout = x.layout,
                         .alignment = (uint8_t)(bits & -bits),
                         .shared = (int8_t)(tb_is_strided(p->batch.kind) && !x.batch_stride),
                         .packed = (int8_t)(tb_is_strided(p->batch.kind) && x.ld == length &&
                                            !__builtin_mul_overflow(strided_extent, length, &size) &&
                                            (p->batch.count == 1 || x.batch_stride == size))};
}

static tb_epilogue_key epilogue_of(const tb_gemm_args *args) {
  const tilebed_problem *p = &args->problem;
  const tilebed_input c = {p->c.data, p->d.type, p->d.layout, p->c.ld, p->c.batch_stride};
  return (tb_epilogue_key){.reads_c = (int8_t)args->reads_c,
                           .c_is_aligned =
                               (int8_t)(args->reads_c && tb_is_aligned(matrix_of(p, c, p->m, p->n))),
                           .has_vectors = (int8_t)(p->scale_a.data || p->scale_b.data || p->bias.data),
                           .activation = (uint8_t)p->activation};
}

tb_problem_key tb_key_of(const tb_op_args *op) {
  const tb_gemm_args *main = tb_main_args(op);
  const tilebed_problem *p = &main->problem, *first = &op->products[0].problem;
  const tilebed_input d = {p->d.data, p->d.type, p->d.layout, p->d.ld, p->d.batch_stride};
  tb_problem_key key = {
      .m = p->m,
      .n = p->n,
      .k = p->k,
      .count = p->batch.count,
      .operation = op->operation,
      .types = tb_types_of(p),
      .batching = tb_is_strided(p->batch.kind) ? TILEBED_STRIDED : p->batch.kind,
      .inputs = {matrix_of(p, first->a, first->m, first->k), matrix_of(p, first->b, first->k, first->n)},
      .d = matrix_of(p, d, p->m, p->n),
      .epilogue = epilogue_of(main),
      .has_user_epilogue = p->epilogue.source != NULL,
      .math = p->math,
      .tiling = p->choice.tiling,
      .split_k = p->choice.split_k,
      .stream_k = p->choice.stream_k};
  key.inputs[TB_A].conjugate = (int8_t)op->conjugate[TB_A];
  key.inputs[TB_B].conjugate = (int8_t)op->conjugate[TB_B];
  for (int i = 0; i < TB_OPTIONS; i++) key.options[i] = op->options[i];
  if (p->epilogue.source) tb_digest_add_text(&key.user_epilogue, p->epilogue.source);
  if (op->operation->products == 2) {
    key.first_k = first->k;
    const tb_matrix_key second_b = matrix_of(p, p->b, p->k, p->n);
    if (!tb_is_aligned(second_b))
      key.inputs[TB_B].alignment = TB_MIN(key.inputs[TB_B].alignment, second_b.alignment);
    key.first_epilogue = epilogue_of(op->products);
  }
  if (p->batch.kind == TILEBED_GROUPED) { /* with no hint, a size that suits most kernels */
    key.m = p->m ? p->m : 256, key.n = p->n ? p->n : 256, key.k = p->k ? p->k : 256;
  }
  if (op->operation->finish_key) op->operation->finish_key(op, &key);
  return key;
}

tb_problem_key tb_key_swapped(tb_problem_key key) {
  SWAP(key.m, key.n);
  SWAP(key.types.a, key.types.b);
  SWAP(key.inputs[TB_A], key.inputs[TB_B]);
  key.inputs[TB_A].layout = tb_other_layout(key.inputs[TB_A].layout);
  key.inputs[TB_B].layout = tb_other_layout(key.inputs[TB_B].layout);
  key.d.layout = tb_other_layout(key.d.layout);
  return key;
}

int64_t tb_key_strided_extent(const tb_problem_key *key, tb_side side) {
  return tb_is_k_major(side, key->inputs[side].layout) ? tb_key_rows(key, side) : key->k;
}

int64_t tb_key_contiguous_extent(const tb_problem_key *key, tb_side side) {
  return tb_is_k_major(side, key->inputs[side].layout) ? key->k : tb_key_rows(key, side);
}

int64_t tb_key_matrices(const tb_problem_key *key, tb_side side) {
  return key->inputs[side].shared ? 1 : key->count;
}

double tb_key_bytes(const tb_problem_key *key, tb_side side) {
  if (side == TB_A && key->stored_a_bytes) return (double)key->stored_a_bytes;
  return (double)tb_key_rows(key, side) * (double)key->k * (double)tb_key_matrices(key, side) *
         tb_type_bits(tb_input_type(key->types, side)) / 8;
}

double tb_key_output_bytes(const tb_problem_key *key) {
  return (double)key->m * (double)key->n * (double)key->count * tb_type_bits(key->types.d) / 8;
}

bool tb_key_fits_32_bits(const tb_problem_key *key) {
  return TB_MAX(TB_MAX(key->m, key->n), TB_MAX(key->k, key->first_k)) <= TB_LONGEST_32_BIT_SIDE;
}

bool tb_key_is_small(const tb_problem_key *key) {
  return tb_key_bytes(key, TB_A) + tb_key_bytes(key, TB_B) <= 6 << 20;
}
