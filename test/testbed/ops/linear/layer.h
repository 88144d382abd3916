/* The testbed's problems for tilebed_linear. They are not made of plain GEMMs, so this operation lays out,
 * fills and judges its own: layer.c, fill.c and judge.c. A, B and D of a problem's common fields are x, W and
 * y. */
#ifndef TB_TESTBED_OPS_LINEAR_LAYER_H
#define TB_TESTBED_OPS_LINEAR_LAYER_H

#include "reference/quantized.h"
#include "testbed/core/subject.h"
#include "testbed/core/verdict.h"

#include <string.h>

/* These three come first among the tensors too, and their scales follow in the same order. */
enum { LAYER_X, LAYER_W, LAYER_Y, LAYER_MATRICES };
enum {
  LAYER_SCALES = LAYER_MATRICES,
  LAYER_ZEROS = 2 * LAYER_MATRICES,
  LAYER_BIAS,
  LAYER_EXPERTS,
  LAYER_INDICES,
  LAYER_AMAX,
  LAYER_PACKED,
  LAYER_TENSORS
};

/* The problem's op_fields. */
typedef struct {
  tilebed_scaling scaling[LAYER_MATRICES];
  bool scales_by_column[LAYER_MATRICES];
  int64_t scales_pad;
  bool packed, zeros;
  int64_t zero_point; /* in two's complement for signed weights */
  tilebed_gating gating;
  unsigned bias_type; /* 0 for the default, then f16, bf16 and f32 */
  int64_t experts;
  bool counts;     /* instead of ends */
  bool own_scales; /* each expert's scales of x and y are a matrix of their own */
  bool clears_rest, gather, amax;
} layer_fields;

_Static_assert(sizeof(layer_fields) <= sizeof((tb_problem){0}.op_fields), "the fields fit");

static inline layer_fields tb_layer_fields(const tb_problem *problem) {
  layer_fields fields;
  memcpy(&fields, problem->op_fields, sizeof fields);
  return fields;
}

typedef struct {
  int64_t first, count;
} layer_rows;

/* A problem set out in guarded memory. */
typedef struct {
  const tb_subject *subject;
  const tb_problem *problem;
  layer_fields fields;
  int64_t matrices, w_rows; /* of W: one for each expert, and twice n where it is gated */
  tb_tensor tensors[LAYER_TENSORS];
  bool used[LAYER_TENSORS];
  tb_growable results[LAYER_TENSORS]; /* of the outputs, packed */
  tb_growable rows;                   /* each expert's layer_rows */
  tilebed_linear_problem args;
} tb_layer;

/* The arguments at made-up addresses, with nothing laid out. */
tilebed_linear_problem tb_layer_outline(const tb_subject *subject, const tb_problem *problem);
tilebed_status tb_layer_examine(const tb_subject *subject, const tb_problem *problem, tb_verdict *verdict);

tilebed_status tb_layer_fill(tb_layer *layer);
tilebed_status tb_layer_judge(const tb_layer *layer, tb_verdict *verdict);

/* Integer data is made of multiples of this, so that the size of a sum's terms tells whether it is exact. */
#define LAYER_UNIT 0x1p-2

tilebed_status tb_layer_check(const tb_subject *subject, const tb_problem *problem);
int64_t tb_layer_sweep_length(const tb_subject *subject, int level);
tb_problem tb_layer_sweep_problem(const tb_subject *subject, int level, uint64_t seed, int64_t index);

#endif
