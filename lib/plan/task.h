/* All that the choice of a kernel depends on. The dispatcher sees nothing else of a problem, so two problems
 * with the same task can share one cached route. */
#ifndef TB_PLAN_TASK_H
#define TB_PLAN_TASK_H

#include "config/geometry.h"
#include "plan/order.h"

typedef struct {
  tilebed_layout layout;
  int32_t alignment; /* in bytes, up to 16, of every line; assumed where the addresses are on the device */
  uint8_t full_alignment; /* the same up to 128, which only speed depends on */
  int8_t conjugate;
  int8_t shared; /* one matrix serves the whole batch */
  int8_t packed; /* no gap parts its lines, or the matrices of its strided batch */
} tb_task_matrix;

/* How much an epilogue asks for. */
enum {
  TB_ALPHA_ONLY,  /* back to back, a ReLU may follow */
  TB_QUICK_TERMS, /* what hopper_terms.h can do */
  TB_ANY_TERMS
};

/* It has no padding, so that it can be hashed and compared as bytes. */
typedef struct {
  int64_t m, n, k, count; /* of the second product, where there are two back to back */
  int64_t first_k;        /* of the first */
  tb_digest epilogue;     /* of the caller's source, or zeros */
  tb_form form;
  tb_types types;
  tilebed_batching batching;
  tb_task_matrix inputs[2], d;
  int16_t terms, middle_terms; /* of D's epilogue, and of the first product's */
  tilebed_math math;
  tilebed_tiling tiling;
  int32_t split_k, stream_k;
} tb_task;

tb_task tb_task_of(const tb_order *order);

/* The same product, seen as D' = B' A'. Only for layouts that are not interleaved. */
tb_task tb_task_swapped(tb_task task);

/* The operation of the kernels that run it. */
tb_operation tb_task_operation(const tb_task *task);

/* m for A, and n for B. */
static inline int64_t tb_task_rows(const tb_task *task, tb_side side) {
  return side == TB_A ? task->m : task->n;
}

/* The size of the task's operand as it is stored. */
int64_t tb_task_lines(const tb_task *task, tb_side side);
int64_t tb_task_line_length(const tb_task *task, tb_side side);
int64_t tb_task_matrices(const tb_task *task, tb_side side);
double tb_task_bytes(const tb_task *task, tb_side side);
double tb_task_output_bytes(const tb_task *task);

/* Whether A and B are fetched to L2 whole, before the kernel needs them. More would hold up the first tiles
 * for longer than it saves. */
bool tb_task_is_small(const tb_task *task);

#endif
