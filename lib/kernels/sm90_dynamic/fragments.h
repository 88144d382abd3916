/* A consumer's accumulators, and the epilogue's operations on them, one fragment at a time. A fragment is a
 * thread's part of 64 rows by 32 columns: for every 8 columns, two pairs of neighbours, eight rows apart.
 */
#ifndef TB_KERNELS_SM90_DYNAMIC_FRAGMENTS_H
#define TB_KERNELS_SM90_DYNAMIC_FRAGMENTS_H

#include "epilogue/operations.h"
#include "sm90_dynamic/pipeline.h"

enum { INSTRUCTIONS_M = WARP_M / 64, FRAGMENTS_N = (TILE_N + 31) / 32, VALUES = 16 };

typedef struct {
  f32 at[INSTRUCTIONS_M][D_REGISTERS];
} accumulators;

DEVICE void fence_accumulators(accumulators *acc) {
  UNROLL for (int i = 0; i < INSTRUCTIONS_M; i++) fence_operands(acc->at[i], D_REGISTERS);
}

DEVICE int thread_in_warpgroup(void) { return modulo(opaque(thread_index()), 128); }

/* A warpgroup's first row in the tile. */
DEVICE int first_row_of(int warpgroup) { return PINGPONG ? 0 : warpgroup * WARP_M; }

DEVICE void sync_warpgroup(int warpgroup) { bar_sync(FIRST_WARPGROUP_BARRIER + warpgroup, 128); }

/* Of a fragment's value `i`, from its first. */
DEVICE int row_step(int i) { return i / 2 % 2 * 8; }
DEVICE int column_step(int i) { return i / 4 * 8 + i % 2; }

/* ---- The bias ---- */

/* It is loaded before the mainloop, which hides the latency, and goes to shared memory after it. A thread
 * holds the values of two columns of the tile, or else of one row of its warpgroup. */
typedef struct {
  u32 bits[2];
} raw_bias;

enum { BIAS_BYTES = MAX(FRAGMENTS_N * 32, WARP_M) * sizeof(f32) };

DEVICE raw_bias load_bias(const dynamic_parameters *p, tile_coord coord, int warpgroup) {
  const vector_parameters *bias = &p->gemm.bias;
  raw_bias raw = {{0, 0}};
  if (!p->bias_axis) return raw;
  const bool by_column = p->bias_axis == BIAS_BY_COLUMN;
  const int first = by_column ? coord.column * p->width : coord.row * TILE_M + first_row_of(warpgroup);
  UNROLL for (int i = 0; i < 2; i++) {
    const int index = MIN(first + i * 128 + thread_in_warpgroup(), (by_column ? p->n : p->m) - 1);
    const s64 at = coord.matrix * bias->batch_stride + index * (bias->strided_step + bias->contiguous_step);
    if (bias_is_scalar(&p->gemm)) load_global(&raw.bits[i], (const f32 *)bias->data + at, 4);
    if (!bias_is_scalar(&p->gemm)) raw.bits[i] = load_global_u16((const u16 *)bias->data + at);
  }
  return raw;
}

DEVICE void stage_bias(const dynamic_parameters *p, u32 address, raw_bias raw) {
  UNROLL for (int i = 0; i < 2; i++) {
    const f32 value =
        bias_is_scalar(&p->gemm) ? f32_from_bits(raw.bits[i]) : WIDEN(D_TYPE)((output)raw.bits[i]);
    const int at = (i * 128 + thread_in_warpgroup()) * (int)sizeof value;
    if (at < BIAS_BYTES) store_shared(address + (u32)at, &value, sizeof value);
  }
}

DEVICE void add_staged_bias(f32 *values, int axis, u32 address, int row, int column) {
  f32 pair[2];
  if (axis == BIAS_BY_COLUMN) {
    UNROLL for (int i = 0; i < VALUES; i++) {
      if (i % 4 == 0) load_shared(pair, address + (u32)(column + column_step(i)) * 4, 8);
      values[i] += pair[i % 2];
    }
  } else {
    UNROLL for (int i = 0; i < 2; i++) load_shared(pair + i, address + (u32)(row + 8 * i) * 4, 4);
    UNROLL for (int i = 0; i < VALUES; i++) values[i] += pair[i / 2 % 2];
  }
}

/* ---- The other operations ---- */

/* Scales and C are loaded for a whole fragment at once, or where registers are short, for half. */
enum { LOADED_VALUES = INSTRUCTIONS_M * D_REGISTERS > 168 ? VALUES / 2 : VALUES };

/* Here and below, `first` is where the fragment's first value lies in the tile. */
DEVICE coord place_of_value(coord first, int i) {
  const coord step = corner_of(row_step(i), column_step(i)),
              place = {first.strided + step.strided, first.contiguous + step.contiguous};
  return place;
}

/* Here and below, `opaque` keeps the compiler from working out every address ahead, in registers that it
 * lacks. */
DEVICE void apply_scale(f32 *values, const vector_parameters *scale, const output_tile *to, coord first) {
  const int strided_step = opaque(scale->strided_step), contiguous_step = opaque(scale->contiguous_step);
  const s64 start =
      vector_start(scale, to) + first.strided * strided_step + first.contiguous * contiguous_step;
  UNROLL for (int i = 0; i < LOADED_VALUES; i++) {
    const coord step = corner_of(row_step(i), column_step(i));
    values[i] *=
        vector_value(scale, true, start, step.strided * strided_step + step.contiguous * contiguous_step,
                     holds(to, place_of_value(first, i)));
  }
}

DEVICE void add_source(f32 *values, const output_tile *to, coord first) {
  const s64 ld = to->ldc + opaque(0);
  const output *c = to->c + offset_of(ld, to->strided + first.strided, to->contiguous + first.contiguous);
  UNROLL for (int i = 0; i < LOADED_VALUES; i++) {
    const coord step = corner_of(row_step(i), column_step(i));
    output element = 0;
    if (holds(to, place_of_value(first, i)))
      load_global(&element, c + offset_of(ld, step.strided, step.contiguous), sizeof element);
    values[i] = multiply_add(to->beta, WIDEN(D_TYPE)(element), values[i]);
  }
}

DEVICE void apply_activation(f32 *values, int activation) {
  if (activation == ACTIVATION_RELU) {
    UNROLL for (int i = 0; i < VALUES; i++) values[i] = relu(values[i]);
  } else if (activation != ACTIVATION_IDENTITY) {
    apply_smooth_activation(values, values, VALUES, activation);
  }
}

#ifdef USER_EPILOGUE
DEVICE void apply_user_epilogue(f32 *values, const gemm_parameters *p, const output_tile *to, coord first) {
  UNROLL for (int i = 0; i < VALUES; i++) {
    if (holds(to, place_of_value(first, i)))
      values[i] = call_user_epilogue(values[i], p, to, place_of_value(first, i));
  }
}
#endif

#endif
