/* The register epilogue: applies the operations of epilogue/operations.h one at a time, each to all of a
 * warp's accumulators, in the registers where wgmma left them. That spares the trip through shared memory
 * that the general epilogue takes. lib/families/sm90/epilogue.c decides which kernels and problems it serves.
 */
#ifndef TB_KERNELS_SM90_REGISTER_EPILOGUE_H
#define TB_KERNELS_SM90_REGISTER_EPILOGUE_H

#include "sm90/store_pipeline.h"

enum {
  LANE_ROWS = 2 * INSTRUCTIONS_M, /* a lane has accumulators in this many rows and columns */
  LANE_COLUMNS = WARP_N / 4
};

DEVICE int row_in_tile(const warp_role *role, int row, int lane) {
  return box_corner(role, row / 2 * BOXES_N).strided + fragment_row(row % 2, lane / 4);
}

DEVICE accumulator_register *register_of(accumulators *acc, int row, int column) {
  return &acc->at[row / 2][(column / 2 * 4 + row % 2 * 2 + column % 2) / ACCUMULATORS_PER_REGISTER];
}

/* This and the next are for SCALES_IN_PLACE. */
DEVICE scalar value_of(accumulators *acc, int row, int column) {
  scalar value;
  copy_bits(&value, register_of(acc, row, column), sizeof value);
  return value;
}

DEVICE void set_value(accumulators *acc, int row, int column, scalar value) {
  copy_bits(register_of(acc, row, column), &value, sizeof value);
}

#define EACH_ACCUMULATOR                                       \
  UNROLL for (int column = 0; column < LANE_COLUMNS; column++) \
      UNROLL for (int row = 0; row < LANE_ROWS; row++)

/* x becomes times * x + plus, which serves a scale and a bias alike. Adding -0 changes nothing. */
typedef struct {
  scalar times, plus;
} scale_and_bias;

/* The vector's effect on column `index` of the tile, or else on row `index`: none if it runs along the other.
 */
DEVICE scale_and_bias scale_and_bias_of(const vector_parameters *vector, bool is_bias, bool is_scalar,
                                        const output_tile *to, bool of_column, int index) {
  const bool applies = of_column == vector->contiguous_step &&
                       index < (of_column ? to->contiguous_extent : to->strided_extent);
  const scalar value = vector_value(vector, is_scalar, vector_start(vector, to),
                                    of_column ? index : index * vector->strided_step, applies);
  const scale_and_bias t = {applies && !is_bias ? value : 1, applies && is_bias ? value : (scalar)-0.0f};
  return t;
}

/* The columns' values go through shared memory, where they are quicker to read. */
DEVICE void stage_columns(const vector_parameters *vector, bool is_bias, bool is_scalar,
                          const output_tile *to, u32 epi_smem, int lane) {
  scale_and_bias columns[(WARP_N + 31) / 32];
  UNROLL for (int i = 0; i < WARP_N; i += 32) columns[i / 32] =
      scale_and_bias_of(vector, is_bias, is_scalar, to, true, i + lane);
  UNROLL for (int i = 0; i < WARP_N; i += 32) {
    if (i + lane < WARP_N)
      store_shared(epi_smem + (u32)(i + lane) * sizeof(scale_and_bias), &columns[i / 32],
                   sizeof(scale_and_bias));
  }
  warp_sync();
}

DEVICE void apply_vector(accumulators *acc, const vector_parameters *vector, bool is_bias, bool is_scalar,
                         const output_tile *to, const warp_role *role) {
  const int lane = late_lane_index();
  scale_and_bias of_row[LANE_ROWS], t;
  UNROLL for (int row = 0; row < LANE_ROWS; row++) {
    of_row[row] = scale_and_bias_of(vector, is_bias, is_scalar, to, false, row_in_tile(role, row, lane));
  }
  stage_columns(vector, is_bias, is_scalar, to, role->epi_smem, lane);
  UNROLL for (int column = 0; column < LANE_COLUMNS; column++) {
    if (column % 8 == 7) warp_sync(); /* keeps the loads from running so far ahead that registers spill */
    load_shared(&t, role->epi_smem + (u32)(lane % 4 * 2 + column / 2 * 8 + column % 2) * sizeof t, sizeof t);
    UNROLL for (int row = 0; row < LANE_ROWS; row++) {
      const scalar x = multiply_add(t.times, value_of(acc, row, column), t.plus);
      set_value(acc, row, column, multiply_add(of_row[row].times, x, of_row[row].plus));
    }
  }
  fence_accumulators(acc);
  warp_sync();
}

DEVICE u32 source_box(const warp_role *role, int box) {
  return role->epi_smem + (u32)(box % (2 * STORE_STAGE_BOXES)) * BOX_BYTES;
}

/* Starts one stage of C on its way to shared memory, laid out as D's will be. */
DEVICE void fetch_source(int number, const output_tile *to, const warp_role *role, int lane) {
  enum { ACROSS = STORE_BYTES / 16, WIDE = 16 / sizeof(output) };
  const coord first = {quotient(lane, ACROSS), modulo(lane, ACROSS) * WIDE};
  UNROLL for (int box = number * STORE_STAGE_BOXES; box < MIN((number + 1) * STORE_STAGE_BOXES, BOXES);
              box++) {
    const coord corner = box_corner(role, box);
    const int contiguous = corner.contiguous + first.contiguous;
    const int valid = MAX(0, MIN(to->contiguous_extent - contiguous, WIDE)) * (int)sizeof(output);
    UNROLL for (int down = 0; down < 16; down += 32 / ACROSS) {
      const int strided = corner.strided + first.strided + down;
      cp_async(source_box(role, box) + (u32)swizzle(lane * 16 + down * STORE_BYTES, STORE_BYTES),
               to->c + offset_of(to->ldc, to->strided + strided, to->contiguous + contiguous), 16,
               strided < to->strided_extent ? valid : 0);
    }
  }
  cp_async_commit_group();
}

/* A small C starts before the mainloop, if neither held stages of the last tile nor a scale will need that
 * memory. */
DEVICE bool fetches_source_early(const gemm_parameters *p, const work_tile *work) {
  return REGISTER_EPILOGUE_OPS && REGISTER_EPILOGUE_SOURCE && !HELD_STAGES && !SCALED_LIMBS && p->beta.bits &&
         !p->source_prefetch_rows && p->register_epilogue && work->slot == NO_SLOT && !p->scales[0].data &&
         !p->scales[1].data;
}

DEVICE void start_source(const gemm_parameters *p, const work_tile *work, const warp_role *role) {
  const output_tile to = output_tile_of(p, work->place, TILE_M, TILE_N);
  const int lane = late_lane_index();
  await_stores();
  if (to.c) fetch_source(0, &to, role, lane), fetch_source(1, &to, role, lane);
}

/* f16 accumulators have room only for a result, so they take alpha and their one rounding here too. */
DEVICE void add_pair(accumulators *acc, int row, int column, const u32 *pair, const output_tile *to) {
  output source_c[2];
  scalar values[2];
  accumulator held[2];
  copy_bits(source_c, pair, sizeof source_c);
  copy_bits(held, register_of(acc, row, column), sizeof held);
  UNROLL for (int i = 0; i < 2; i++) {
    const scalar x = SCALES_IN_PLACE ? value_of(acc, row, column + i)
                                     : multiply(to->alpha, (scalar)WIDEN(ACCUMULATOR_TYPE)(held[i]));
    values[i] = multiply_add(to->beta, (scalar)WIDEN(D_TYPE)(source_c[i]), x);
    if (SCALES_IN_PLACE) set_value(acc, row, column + i, values[i]);
  }
  if (!SCALES_IN_PLACE)
    *register_of(acc, row, column) = (accumulator_register)narrow_pair(values[0], values[1]);
}

DEVICE void add_source(accumulators *acc, const output_tile *to, const warp_role *role, bool started) {
  const int lane = late_lane_index();
  if (!started) fetch_source(0, to, role, lane), fetch_source(1, to, role, lane);
  UNROLL for (int number = 0; number < STORE_STAGES; number++) {
    cp_async_wait_group(1);
    warp_sync();
    UNROLL for (int box = number * STORE_STAGE_BOXES; box < MIN((number + 1) * STORE_STAGE_BOXES, BOXES);
                box++) {
      UNROLL for (int c = 0; c < BOX_N; c += 16) {
        const rounded source_c = take_columns(source_box(role, box), c * (int)sizeof(output), lane);
        UNROLL for (int pair = 0; pair < 4; pair++) {
          add_pair(acc, box / BOXES_N * 2 + pair % 2, (box % BOXES_N * BOX_N + c) / 4 + pair / 2 * 2,
                   source_c.pairs[pair], to);
        }
      }
    }
    warp_sync();
    fetch_source(number + 2, to, role, lane);
  }
}

DEVICE void apply_ops(accumulators *acc, deferred_ops *ops, const gemm_parameters *p, const work_tile *work,
                      const output_tile *to, const warp_role *role) {
  await_stores();
  ROLLED for (int which = 0; which < 3; which++) {
    const bool is_bias = which == 2;
    if (is_bias && to->c && REGISTER_EPILOGUE_SOURCE) {
      add_source(acc, to, role, fetches_source_early(p, work));
      ops->alpha[0] = 1;
    }
    const vector_parameters *vector = is_bias ? &p->bias : &p->scales[which];
    if (SCALES_IN_PLACE && vector->data && (is_bias || to->alpha != 0))
      apply_vector(acc, vector, is_bias, !is_bias || bias_is_scalar(p), to, role);
  }
  if (SCALES_IN_PLACE && p->activation) {
    EACH_ACCUMULATOR set_value(acc, row, column, relu(value_of(acc, row, column)));
    fence_accumulators(acc);
  }
}

/* Returns what is left for round_columns. */
DEVICE deferred_ops apply_register_epilogue(const gemm_parameters *p, const work_tile *work,
                                            const warp_role *role, accumulators *acc) {
  deferred_ops ops = {{0}, INTERMEDIATE_N && p->activation == ACTIVATION_RELU};
  UNROLL for (int plane = 0; plane < PLANES; plane++) {
    if (BATCHING == BATCH_STRIDED || work->k_begin < work->k_end)
      ops.alpha[plane] = scalar_value(&p[plane].alpha);
  }
  if (SCALES_IN_PLACE) {
    EACH_ACCUMULATOR set_value(acc, row, column, (scalar)*register_of(acc, row, column));
  }
  ROLLED for (int side = 0; side < 2 && SCALED_LIMBS; side++) {
    const output_tile to = output_tile_of(p, work->place, TILE_M, TILE_N);
    await_stores();
    apply_vector(acc, &p->limb_scales[side], false, true, &to, role);
  }
  if (SCALES_IN_PLACE && ops.alpha[0] != 1) {
    EACH_ACCUMULATOR set_value(acc, row, column, multiply(ops.alpha[0], value_of(acc, row, column)));
    fence_accumulators(acc); /* keeps this a branch */
  }
  if (REGISTER_EPILOGUE_OPS && (p->has_epilogue_ops || p->c.data)) {
    const output_tile to = output_tile_of(p, work->place, TILE_M, TILE_N);
    apply_ops(acc, &ops, p, work, &to, role);
  }
  return ops;
}

#endif
