#include "plan/task.h"

#include "base/arithmetic.h"

#include <assert.h>

static_assert(sizeof(tb_task) == 4 * sizeof(int64_t) + 18 * sizeof(int32_t), "tb_task must have no padding");

#define SWAP(x, y)                  \
  do {                              \
    const __typeof__(x) held = (x); \
    (x) = (y);                      \
    (y) = held;                     \
  } while (0)

static tilebed_layout other(tilebed_layout layout) {
  return layout == TILEBED_ROW_MAJOR ? TILEBED_COLUMN_MAJOR : TILEBED_ROW_MAJOR;
}

static tb_task_matrix matrix_of(const tilebed_problem *p, tilebed_input x) {
  const uint64_t bytes = (uint64_t)tb_type_bytes(x.type), strides = (uint64_t)(x.ld | x.batch_stride) * bytes;
  uint64_t bits = 16;
  if (p->batch.kind != TILEBED_GROUPED) bits |= strides;
  if (p->batch.kind <= TILEBED_STRIDED) bits |= (uintptr_t)x.data;
  if (strides >> 40) bits |= 8; /* too long for TMA, which is what an alignment of 16 stands for */
  return (tb_task_matrix){x.layout, (int32_t)(bits & -bits),
                          p->batch.kind <= TILEBED_STRIDED && !x.batch_stride};
}

tb_task tb_task_of(const tb_request *request) {
  const tilebed_problem *p = &request->problem;
  const tilebed_input d = {p->d.data, p->d.type, p->d.layout, p->d.ld, p->d.batch_stride};
  tb_task task = {.m = p->m,
                  .n = p->n,
                  .k = p->k,
                  .count = p->batch.count,
                  .types = tb_types_of(p),
                  .batching = TB_MAX(p->batch.kind, TILEBED_STRIDED),
                  .inputs = {matrix_of(p, p->a), matrix_of(p, p->b)},
                  .d = matrix_of(p, d),
                  .plain_epilogue = !request->beta_bits && !p->device_beta && !p->scale_a.data &&
                                    !p->scale_b.data && !p->bias.data && !p->activation,
                  .tiling = p->choice.tiling,
                  .split_k = p->choice.split_k,
                  .stream_k = p->choice.stream_k};
  if (p->batch.kind == TILEBED_GROUPED) { /* with no hint, a size that suits most kernels */
    task.m = p->m ? p->m : 256, task.n = p->n ? p->n : 256, task.k = p->k ? p->k : 256;
  }
  return task;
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
  if (!tb_is_k_major(side, task->inputs[side].layout)) return task->k;
  return side == TB_A ? task->m : task->n;
}

int64_t tb_task_line_length(const tb_task *task, tb_side side) {
  if (tb_is_k_major(side, task->inputs[side].layout)) return task->k;
  return side == TB_A ? task->m : task->n;
}

int64_t tb_task_matrices(const tb_task *task, tb_side side) {
  return task->inputs[side].shared ? 1 : task->count;
}
