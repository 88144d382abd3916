/* For an operation's own GEMM on the host, into which one fault can be planted. It works element by element,
 * with sums in f32. `IS(x)` marks where fault x lives. */
#ifndef TB_UNIT_OPS_HOST_OP_H
#define TB_UNIT_OPS_HOST_OP_H

#include "reference/numbers.h"
#include "testbed/core/subject.h"
#include "testbed/core/verdict.h"

#include <math.h>

#define IS(fault) (mutation == (fault))

typedef struct {
  const char *name;
  tb_subject (*subject)(int mutation); /* 0 is no fault */
  int mutation;
  tb_check check; /* that must reject it */
} tb_op_mutant;

/* Makes each a test of the suite HostMutant. */
void tb_register_op_mutants(const tb_op_mutant *mutants, size_t count);
/* A subject of the named operation, whose `run` gets the mutation as its context. */
tb_subject tb_op_subject(const char *operation, tilebed_subject declared, int mutation,
                         tilebed_status (*run)(const tb_call *call, void *context));

static inline tb_view view_of(tilebed_input x, tilebed_layout within, tilebed_batching kind, int64_t batch) {
  void *data = kind == TILEBED_ARRAY ? ((void *const *)x.data)[batch] : (void *)x.data;
  tb_view view = x.layout == TILEBED_INTERLEAVED_32 ? tb_interleaved_view(data, x.type, within, x.ld)
                                                    : tb_matrix_view(data, x.type, x.layout, x.ld);
  view.batch_stride = x.batch_stride;
  return tb_view_at(view, batch, 0, 0);
}

static inline tb_view output_view(const tilebed_problem *p, bool of_c, int64_t batch) {
  const tilebed_addend x = of_c ? p->c : (tilebed_addend){p->d.data, p->d.ld, p->d.batch_stride};
  return view_of((tilebed_input){x.data, p->d.type, p->d.layout, x.ld, x.batch_stride}, TILEBED_ROW_MAJOR,
                 p->batch.kind, batch);
}

static inline float get(tb_view view, int64_t row, int64_t column) {
  double value;
  tb_read_matrix(tb_view_at(view, 0, row, column), 1, 1, &value);
  return (float)value;
}

static inline void set(tb_view view, int64_t row, int64_t column, double value) {
  tb_write_matrix(tb_view_at(view, 0, row, column), 1, 1, &value);
}

static inline float sum_of(tb_view a, tb_view b, int64_t i, int64_t j, int64_t k) {
  float sum = 0;
  for (int64_t l = 0; l < k; l++) sum = fmaf(get(a, i, l), get(b, l, j), sum);
  return sum;
}

#endif
