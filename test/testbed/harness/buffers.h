/* One part of a problem set out in memory: its guarded tensors, and the arguments that point at them. */
#ifndef TB_TESTBED_HARNESS_BUFFERS_H
#define TB_TESTBED_HARNESS_BUFFERS_H

#include "testbed/core/data.h"
#include "testbed/core/subject.h"
#include "testbed/core/verdict.h"

/* The tensors that follow the four of tb_operand. */
enum {
  TB_SCALE_A = TB_OPERANDS,
  TB_SCALE_B,
  TB_BIAS,
  TB_EPILOGUE_DATA,
  TB_SCALARS,
  TB_TABLE,
  TB_SIZES,
  TB_WORKSPACE,
  TB_FIRST_OWN,
  TB_TENSORS = TB_FIRST_OWN + TB_OWN_TENSORS
};

/* A user's epilogue gets as many scalars for its `data` as there are rows, columns or products, or this many.
 */
enum { TB_LEAST_EPILOGUE_DATA = 1024 };

typedef struct {
  const tb_subject *subject;
  tb_part part;
  tb_problem problem; /* that part's */
  tb_data_plan plan;
  tilebed_problem args;
  tb_tensor tensors[TB_TENSORS];
  bool used[TB_TENSORS];
  tb_growable values;
} tb_buffers;

void tb_buffers_open(tb_buffers *buffers, const tb_subject *subject, tb_part part);
void tb_buffers_close(tb_buffers *buffers);

/* Lays its part of the problem out and builds its arguments. Every operand then holds poison, until
 * tb_buffers_fill. */
tilebed_status tb_buffers_arrange(tb_buffers *buffers, const tb_problem *given);
/* These follow tb_buffers_arrange. They add the operation's own tensors, a table of each product's sizes, and
 * a workspace. */
tilebed_status tb_buffers_add_own(tb_buffers *buffers, tb_call *call);
tilebed_status tb_buffers_add_sizes(tb_buffers *buffers, tilebed_sizes *sizes);
tilebed_status tb_buffers_add_workspace(tb_buffers *buffers, size_t bytes);
/* Gives the tensors their data, on the host. Leaves an intermediate alone. */
tilebed_status tb_buffers_fill(tb_buffers *buffers);
tilebed_status tb_buffers_send(tb_buffers *buffers);
/* Copies D to `result`, as tb_tensor_collect does, and fails the verdict if anything else was written. */
tilebed_status tb_buffers_collect(tb_buffers *buffers, void *result, tb_verdict *verdict);

/* The tensor that an operand lies in. */
int tb_holder_of(const tb_problem *problem, tb_operand operand);
/* The part that has the operands' tensors: the main one, where the two parts are interleaved. */
const tb_buffers *tb_operands_of(const tb_buffers *buffers);
/* Whether the subject may read an operand. One that it may not is poisoned. */
bool tb_is_read(const tb_buffers *buffers, tb_operand operand);

/* One product's matrix of an operand, as it was before the call: on the host, or in the subject's memory. */
tb_view tb_buffers_image(const tb_buffers *buffers, tb_operand operand, int64_t product);
tb_view tb_buffers_live(const tb_buffers *buffers, tb_operand operand, int64_t product);

#endif
