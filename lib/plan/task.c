#include "plan/task.h"

#include "base/arithmetic.h"

#include <assert.h>

static_assert(sizeof(tb_task) == 7 * sizeof(int64_t) + 20 * sizeof(int32_t), "tb_task must have no padding");

#define SWAP(x, y)                  \
  do {                              \
    const __typeof__(x) held = (x); \
    (x) = (y);                      \
    (y) = held;                     \
  } while (0)

static tilebed_layout other(tilebed_layout layout) {
  return layout == TILEBED_ROW_MAJOR ? TILEBED_COLUMN_MAJOR : TILEBED_ROW_MAJOR;
}

static tb_task_matrix matrix_of(const tilebed_problem *p, tilebed_input x, int64_t rows, int64_t columns) {
  const int64_t lines = x.layout == TILEBED_ROW_MAJOR ? rows : columns,
                length = x.layout == TILEBED_ROW_MAJOR ? columns : rows;
  int64_t size;
  const uint64_t bytes = (uint64_t)tb_type_bytes(x.type), strides = (uint64_t)(x.ld | x.batch_stride) * bytes;
  uint64_t bits = 128;
  if (p->batch.kind != TILEBED_GROUPED) bits |= strides;
  if (p->batch.kind <= TILEBED_STRIDED) bits |= (uintptr_t)x.data;
  if (strides >> 40) bits |= 8; /* too long for TMA, which is what an alignment of 16 stands for */
  return (tb_task_matrix){.layout = x.layout,
                          .alignment = (int32_t)TB_MIN(bits & -bits, 16),
                          .full_alignment = (uint8_t)(bits & -bits),
                          .shared = (int8_t)(p->batch.kind <= TILEBED_STRIDED && !x.batch_stride),
                          .packed = (int8_t)(p->batch.kind <= TILEBED_STRIDED && x.ld == length &&
                                             !__builtin_mul_overflow(lines, length, &size) &&
                                             (p->batch.count == 1 || x.batch_stride == size))};
}

static int16_t terms_of(const tb_request *request, tb_form form) {
  const tilebed_problem *p = &request->problem;
  const bool vectors = p->scale_a.data || p->scale_b.data || p->bias.data;
  if (p->epilogue.source || p->activation > TILEBED_RELU) return TB_ANY_TERMS;
  if (!vectors && !request->reads_c && (!p->activation || form == TB_FORM_B2B)) return TB_ALPHA_ONLY;
  if (form != TB_FORM_PLAIN || p->batch.kind > TILEBED_STRIDED || p->d.layout == TILEBED_INTERLEAVED_32)
    return TB_ANY_TERMS;
  const tilebed_input c = {p->c.data, p->d.type, p->d.layout, p->c.ld, p->c.batch_stride};
  if (request->reads_c && (tb_type_is_fp8(c.type) || matrix_of(p, c, p->m, p->n).alignment < 16))
    return TB_ANY_TERMS;
  const bool fits_f16_sums = !vectors && !p->activation && p->d.type == TILEBED_F16;
  return p->accumulator != TILEBED_F16 || fits_f16_sums ? TB_QUICK_TERMS : TB_ANY_TERMS;
}

tb_task tb_task_of(const tb_order *order) {
  const tb_request *main = tb_order_main(order);
  const tilebed_problem *p = &main->problem, *first = &order->requests[0].problem;
  const tilebed_input d = {p->d.data, p->d.type, p->d.layout, p->d.ld, p->d.batch_stride};
  tb_task task = {
      .m = p->m,
      .n = p->n,
      .k = p->k,
      .count = p->batch.count,
      .form = order->form,
      .types = tb_types_of(p),
      .batching = TB_MAX(p->batch.kind, TILEBED_STRIDED),
      .inputs = {matrix_of(p, first->a, first->m, first->k), matrix_of(p, first->b, first->k, first->n)},
      .d = matrix_of(p, d, p->m, p->n),
      .terms = terms_of(main, order->form),
      .math = p->math,
      .tiling = p->choice.tiling,
      .split_k = p->choice.split_k,
      .stream_k = p->choice.stream_k};
  task.inputs[TB_A].conjugate = (int8_t)order->conjugate[TB_A];
  task.inputs[TB_B].conjugate = (int8_t)order->conjugate[TB_B];
  if (p->epilogue.source) tb_digest_add_text(&task.epilogue, p->epilogue.source);
  if (order->form == TB_FORM_B2B) {
    task.first_k = first->k;
    task.inputs[TB_B].alignment =
        TB_MIN(task.inputs[TB_B].alignment, matrix_of(p, p->b, p->k, p->n).alignment);
    task.middle_terms = terms_of(order->requests, order->form);
  }
  if (p->batch.kind == TILEBED_GROUPED) { /* with no hint, a size that suits most kernels */
    task.m = p->m ? p->m : 256, task.n = p->n ? p->n : 256, task.k = p->k ? p->k : 256;
  }
  return task;
}

tb_operation tb_task_operation(const tb_task *task) {
  const bool array = task->batching == TILEBED_ARRAY;
  if (task->form == TB_FORM_B2B) return TB_B2B_GEMM;
  if (task->form == TB_FORM_PLANAR) return array ? TB_GEMM_PLANAR_ARRAY : TB_GEMM_PLANAR;
  return task->batching == TILEBED_STRIDED ? TB_GEMM : array ? TB_GEMM_ARRAY : TB_GEMM_GROUPED;
}

tb_task tb_task_swapped(tb_task task) {
  SWAP(task.m, task.n);
  SWAP(task.types.a, task.types.b);
  SWAP(task.inputs[TB_A], task.inputs[TB_B]);
  task.inputs[TB_A].layout = other(task.inputs[TB_A].layout);
  task.inputs[TB_B].layout = other(task.inputs[TB_B].layout);
  task.d.layout = other(task.d.layout);
  return task;
}

int64_t tb_task_lines(const tb_task *task, tb_side side) {
  return tb_is_k_major(side, task->inputs[side].layout) ? tb_task_rows(task, side) : task->k;
}

int64_t tb_task_line_length(const tb_task *task, tb_side side) {
  return tb_is_k_major(side, task->inputs[side].layout) ? task->k : tb_task_rows(task, side);
}

int64_t tb_task_matrices(const tb_task *task, tb_side side) {
  return task->inputs[side].shared ? 1 : task->count;
}

double tb_task_bytes(const tb_task *task, tb_side side) {
  return (double)tb_task_rows(task, side) * (double)task->k * (double)tb_task_matrices(task, side) *
         tb_type_bytes(task->types.a);
}

double tb_task_output_bytes(const tb_task *task) {
  return (double)task->m * (double)task->n * (double)task->count * tb_type_bytes(task->types.d);
}

bool tb_task_is_small(const tb_task *task) {
  return tb_task_bytes(task, TB_A) + tb_task_bytes(task, TB_B) <= 6 << 20;
}
