/* The epilogue's operations on one fragment, in order: alpha, scales, C, bias, activation and the caller's
 * own source. */
#ifndef TB_KERNELS_EPILOGUE_OPERATIONS_H
#define TB_KERNELS_EPILOGUE_OPERATIONS_H

#include "epilogue/activations.h"
#include "epilogue/output_tile.h"

#ifdef USER_EPILOGUE
/* The library supplies this file, with the caller's source in it. */
#include "user_epilogue.h"
#endif

/* The index of the first value of a bias or a scale that belongs to the tile's matrix. Without a batch
 * stride, the values for the rows of a grouped batch lie end to end. */
DEVICE s64 vector_of_matrix(const vector_parameters *vector, const output_tile *to) {
#if BATCHING == BATCH_GROUPED
  if (!vector->batch_stride && (to->rows_are_strided ? vector->strided_step : vector->contiguous_step))
    return to->rows_before;
#endif
  return to->matrix * vector->batch_stride;
}

/* The same for the first element of the tile. */
DEVICE s64 vector_start(const vector_parameters *vector, const output_tile *to) {
  return vector_of_matrix(vector, to) + (vector->strided_step ? to->strided : 0) +
         (vector->contiguous_step ? to->contiguous : 0);
}

DEVICE scalar vector_value(const vector_parameters *vector, bool is_scalar, s64 start, int at, bool exists) {
  scalar value = 0;
  output element = 0;
  if (is_scalar && exists) load_global(&value, (const scalar *)vector->data + start + at, sizeof value);
  if (!is_scalar && exists) element = load_output(vector->data, start + at);
  return is_scalar ? value : (scalar)WIDEN(D_TYPE)(element);
}

/* Its values for each element of a fragment. */
DEVICE void load_vector(scalar *values, const vector_parameters *vector, bool is_scalar,
                        const output_tile *to, output_fragment c) {
  const s64 start = vector_start(vector, to) +
                    (c.first.strided * vector->strided_step + c.first.contiguous * vector->contiguous_step);
  if (EPI_TILE_THREADS == 1) { /* a whole epilogue tile has few different ones, which spares registers */
    scalar few[MAX(EPI_TILE_M, EPI_TILE_N)];
    UNROLL for (int i = 0; i < MAX(EPI_TILE_M, EPI_TILE_N); i++) {
      const coord s = {vector->contiguous_step ? 0 : i, vector->contiguous_step ? i : 0};
      few[i] = vector_value(vector, is_scalar, start, vector->strided_step + vector->contiguous_step ? i : 0,
                            is_inside(c, s));
    }
    UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) values[i] =
        vector->contiguous_step ? few[i % EPI_TILE_CONTIGUOUS] : few[i / EPI_TILE_CONTIGUOUS];
    return;
  }
  UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) {
    const coord s = offset_in(c, i);
    values[i] = vector_value(vector, is_scalar, start,
                             s.strided * vector->strided_step + s.contiguous * vector->contiguous_step,
                             is_inside(c, s));
  }
}

DEVICE void apply_scales(scalar *values, const vector_parameters *both, const output_tile *to,
                         output_fragment c) {
  ROLLED for (const vector_parameters *scale = both; scale < both + 2; scale++) {
    if (!scale->data) continue;
    scalar scales[FRAGMENT_SIZE];
    load_vector(scales, scale, true, to, c);
    UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) values[i] = multiply(scales[i], values[i]);
  }
}

DEVICE bool bias_is_scalar(const gemm_parameters *p) {
  return p->bias_is_scalar || FORMAT(D_TYPE) == FORMAT(SCALAR_TYPE);
}

DEVICE void add_bias(scalar *values, const gemm_parameters *p, const output_tile *to, output_fragment c) {
  scalar bias[FRAGMENT_SIZE];
  if (bias_is_scalar(p))
    load_vector(bias, &p->bias, true, to, c);
  else
    load_vector(bias, &p->bias, false, to, c);
  UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) values[i] = multiply_add(1, bias[i], values[i]);
}

DEVICE void activate(scalar *values, int activation) {
  if (activation == ACTIVATION_RELU) {
    UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) values[i] = relu(values[i]);
    return;
  }
#if FORMAT(SCALAR_TYPE) != FORMAT_s32
  /* These are long, so a few copies are compiled, and the fragment is rotated through them. */
  enum { COPIES = MIN(LOWEST_BIT(FRAGMENT_SIZE), sizeof(scalar) == 4 ? 4 : 1) };
  ROLLED for (int done = 0; done < FRAGMENT_SIZE; done += COPIES) {
    scalar results[COPIES];
    apply_smooth_activation(results, values, COPIES, activation);
    UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) {
      values[i] = i + COPIES < FRAGMENT_SIZE ? values[(i + COPIES) % FRAGMENT_SIZE] : results[i % COPIES];
    }
  }
#endif
}

#ifdef USER_EPILOGUE
/* On the element `at` in the tile. */
DEVICE scalar call_user_epilogue(scalar x, const gemm_parameters *p, const output_tile *to, coord at) {
  const s64 strided = to->strided + at.strided, contiguous = to->contiguous + at.contiguous;
  return user_epilogue(x, p->d_is_row_major ? strided : contiguous, p->d_is_row_major ? contiguous : strided,
                       to->matrix, p->epilogue_data);
}
#endif

DEVICE void apply_epilogue(const gemm_parameters *p, const output_tile *to, output_fragment c,
                           const wide_accumulator *acc) {
  scalar values[FRAGMENT_SIZE];
  UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) values[i] = (scalar)acc[i];
  if (SCALED_LIMBS) apply_scales(values, p->limb_scales, to, c);
  UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) values[i] = multiply(to->alpha, values[i]);
  if (FORMAT(SCALAR_TYPE) != FORMAT_s32 && p->has_epilogue_ops && to->alpha != 0)
    apply_scales(values, p->scales, to, c);
  if (to->c) {
    scalar source_c[FRAGMENT_SIZE];
    load_source(source_c, to, c);
    UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) values[i] = multiply_add(to->beta, source_c[i], values[i]);
  }
  if (p->has_epilogue_ops) {
    if (p->bias.data) add_bias(values, p, to, c);
    if (p->activation != ACTIVATION_IDENTITY) activate(values, p->activation);
  }
#ifdef USER_EPILOGUE
  UNROLL for (int i = 0; i < FRAGMENT_SIZE; i++) {
    const coord s = offset_in(c, i);
    const coord at = {c.first.strided + s.strided, c.first.contiguous + s.contiguous};
    if (is_inside(c, s)) values[i] = call_user_epilogue(values[i], p, to, at);
  }
#endif
  store_fragment(to, c, values);
}

#endif
