/* From sums to D, VECTOR elements at a time: scales, C, bias, activation, rounding and the store. */
#ifndef TB_KERNELS_FINISH_H
#define TB_KERNELS_FINISH_H

#include "batch.h"
#include "numbers.h"
#include "tile_order.h"

enum { VECTOR_BYTES = VECTOR * sizeof(output) };

/* One tile of D. */
typedef struct {
  const output *c; /* its first element in C; NULL where beta is 0 */
  output *d;
  s64 ldc, ldd;
  s64 matrix, line, position; /* of that element */
  int lines, length;          /* how much of the tile lies inside D */
  scalar alpha, beta;         /* alpha is 0 where there is no product */
  bool aligned;               /* C and D can be accessed in whole vectors */
} destination;

/* VECTOR elements of a tile. They run along a line, or else down consecutive lines: neighbouring threads
 * then take neighbouring positions, which keeps accesses coalesced where vectors cannot be used. */
typedef struct {
  int line, position;
  bool along;
} run;

DEVICE destination destination_of(const gemm_parameters *p, tile_place place, int tile_m, int tile_n,
                                  bool row_major) {
  product x = {NULL, NULL, NULL, NULL, p->m, p->n, p->k, 0, 0, p->c.ld, p->d.ld};
  destination to;
  to.beta = scalar_value(&p->beta);
  if (BATCHING == BATCH_GROUPED) {
    x = group_of(p, place.matrix);
    x.ldc = ld_or_packed(x.ldc, row_major ? x.n : x.m);
    x.ldd = ld_or_packed(x.ldd, row_major ? x.n : x.m);
  } else {
    if (to.beta != 0) x.c = matrix_of(&p->c, place.matrix, sizeof(output));
    x.d = matrix_of(&p->d, place.matrix, sizeof(output));
  }
  const s64 row = (s64)place.row * tile_m, column = (s64)place.column * tile_n;
  const int rows = clamp(x.m - row, tile_m), columns = clamp(x.n - column, tile_n);
  to.alpha = x.k > 0 ? scalar_value(&p->alpha) : 0;
  to.matrix = place.matrix;
  to.line = row_major ? row : column;
  to.position = row_major ? column : row;
  to.lines = row_major ? rows : columns;
  to.length = row_major ? columns : rows;
  to.ldc = x.ldc;
  to.ldd = x.ldd;
  to.c = to.beta != 0 ? (const output *)x.c + to.line * x.ldc + to.position : NULL;
  to.d = (output *)x.d + to.line * x.ldd + to.position;
  to.aligned = alignment_of(to.d, x.ldd * (s64)sizeof(output)) >= VECTOR_BYTES &&
               (!to.c || alignment_of(to.c, x.ldc * (s64)sizeof(output)) >= VECTOR_BYTES);
  return to;
}

/* Whether the part of the tile that ends at position `end` can be finished in runs along its lines. */
DEVICE bool runs_along(const destination *to, int end) {
  return to->aligned && (end <= to->length || to->length % VECTOR == 0);
}

/* Run number `index` of a rectangle whose lines are `length` long. Both its sides are multiples of VECTOR. */
DEVICE run run_of(int index, int length, bool along) {
  const run lengthwise = {quotient(index, length / VECTOR), modulo(index, length / VECTOR) * VECTOR, true};
  const run downward = {quotient(index, length) * VECTOR, modulo(index, length), false};
  return along ? lengthwise : downward;
}

/* Loads the first `count` elements, `step` apart. */
DEVICE void gather_outputs(scalar *values, const output *from, s64 step, int count) {
  UNROLL for (int i = 0; i < VECTOR; i++) {
    output element = 0;
    if (i < count) load_global(&element, from + i * step, sizeof element);
    values[i] = (scalar)WIDEN(D_TYPE)(element);
  }
}

DEVICE void load_vector(scalar *values, const vector_parameters *vector, bool is_scalar,
                        const destination *to, run r, int count) {
  const s64 first = to->matrix * vector->batch_stride + (vector->line_step ? to->line + r.line : 0) +
                    (vector->position_step ? to->position + r.position : 0);
  const int step = r.along ? vector->position_step : vector->line_step;
  if (!is_scalar && FORMAT(D_TYPE) != FORMAT(SCALAR_TYPE)) {
    gather_outputs(values, (const output *)vector->data + first, step, count);
    return;
  }
  UNROLL for (int i = 0; i < VECTOR; i++) {
    values[i] = 0;
    if (i < count) load_global(&values[i], (const scalar *)vector->data + first + i * step, sizeof(scalar));
  }
}

DEVICE void load_addend(scalar *values, const destination *to, run r, int count) {
  const output *from = to->c + r.line * to->ldc + r.position;
  if (!r.along) {
    gather_outputs(values, from, to->ldc, count);
    return;
  }
  output elements[VECTOR];
  load_global(elements, from, VECTOR_BYTES);
  UNROLL for (int i = 0; i < VECTOR; i++) values[i] = (scalar)WIDEN(D_TYPE)(elements[i]);
}

#if FORMAT(SCALAR_TYPE) == FORMAT_f64
DEVICE scalar gelu(scalar x) { return 0.5 * x * (1 + erf_f64(x * 0.70710678118654752440)); }
DEVICE scalar silu(scalar x) { return x / (1 + exp_f64(-x)); }
#elif FORMAT(SCALAR_TYPE) == FORMAT_f32
DEVICE scalar gelu(scalar x) { return 0.5f * x * (1 + erf_f32(x * 0.70710678f)); }
/* Written in exp(-|x|), which cannot overflow. */
DEVICE scalar silu(scalar x) {
  const f32 small = exp_f32(x < 0 ? x : -x);
  return divide_f32(x < 0 ? x * small : x, 1 + small);
}
#endif

DEVICE void activate(scalar *values, int activation) {
  if (activation == ACTIVATION_RELU) { /* this way round, NaN stays NaN */
    UNROLL for (int i = 0; i < VECTOR; i++) values[i] = values[i] < 0 ? 0 : values[i];
  }
#if FORMAT(SCALAR_TYPE) != FORMAT_s32
  if (activation == ACTIVATION_GELU) {
    UNROLL for (int i = 0; i < VECTOR; i++) values[i] = gelu(values[i]);
  }
  if (activation == ACTIVATION_SILU) {
    UNROLL for (int i = 0; i < VECTOR; i++) values[i] = silu(values[i]);
  }
#endif
}

DEVICE void store_run(const destination *to, run r, const scalar *values, int count) {
  output *first = to->d + r.line * to->ldd + r.position;
  output elements[VECTOR];
  if (sizeof(output) == 2 && VECTOR > 1) {
    UNROLL for (int i = 0; i + 1 < VECTOR; i += 2) {
      const u32 pair = narrow_pair(values[i], values[i + 1]);
      copy_bits(&elements[i], &pair, 4);
    }
  } else {
    UNROLL for (int i = 0; i < VECTOR; i++) elements[i] = narrow(values[i]);
  }
  if (r.along) {
    store_global(first, elements, VECTOR_BYTES);
    return;
  }
  UNROLL for (int i = 0; i < VECTOR; i++) {
    if (i < count) store_global(first + i * to->ldd, &elements[i], sizeof(output));
  }
}

DEVICE bool is_inside(const destination *to, run r) { return r.line < to->lines && r.position < to->length; }

/* `r` starts inside D. */
DEVICE void finish_run(const gemm_parameters *p, const destination *to, run r, const sum *sums) {
  const int count = r.along ? VECTOR : to->lines - r.line;
  scalar values[VECTOR], operands[VECTOR];
  UNROLL for (int i = 0; i < VECTOR; i++) values[i] = multiply(to->alpha, (scalar)sums[i]);
  if (FORMAT(SCALAR_TYPE) != FORMAT_s32 && (p->scale_a.data || p->scale_b.data) && to->alpha != 0) {
    ROLLED for (int which = 0; which < 2; which++) {
      const vector_parameters *scale = which ? &p->scale_b : &p->scale_a;
      if (!scale->data) continue;
      load_vector(operands, scale, true, to, r, count);
      UNROLL for (int i = 0; i < VECTOR; i++) values[i] = multiply(operands[i], values[i]);
    }
  }
  if (to->c) {
    load_addend(operands, to, r, count);
    UNROLL for (int i = 0; i < VECTOR; i++) values[i] = multiply_add(to->beta, operands[i], values[i]);
  }
  if (p->bias.data) {
    load_vector(operands, &p->bias, p->bias_is_scalar, to, r, count);
    UNROLL for (int i = 0; i < VECTOR; i++) values[i] = multiply_add(1, operands[i], values[i]);
  }
  if (p->activation != ACTIVATION_IDENTITY) activate(values, p->activation);
  store_run(to, r, values, count);
}

#endif
