/* All that the choice of a kernel depends on. The dispatcher sees nothing else of a problem, so two problems
 * with the same task can share one cached route. */
#ifndef TB_PLAN_TASK_H
#define TB_PLAN_TASK_H

#include "config/geometry.h"
#include "plan/request.h"

typedef struct {
  tilebed_layout layout;
  int32_t alignment; /* in bytes, up to 16, of every line; assumed where the addresses are on the device */
  int32_t shared;    /* one matrix serves the whole batch */
} tb_task_matrix;

/* It has no padding, so that it can be hashed and compared as bytes. */
typedef struct {
  int64_t m, n, k, count;
  tb_types types;
  tilebed_batching batching;
  tb_task_matrix inputs[2], d;
  int32_t plain_epilogue; /* D = alpha A B */
  tilebed_tiling tiling;
  int32_t split_k, stream_k;
} tb_task;

tb_task tb_task_of(const tb_request *request);

/* The same product, seen as D' = B' A'. */
tb_task tb_task_swapped(tb_task task);

/* The size of the task's operand as it is stored. */
int64_t tb_task_lines(const tb_task *task, tb_side side);
int64_t tb_task_line_length(const tb_task *task, tb_side side);
int64_t tb_task_matrices(const tb_task *task, tb_side side);

#endif
