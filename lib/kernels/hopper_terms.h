/* The quick epilogue's arithmetic. It does finish.h's steps one at a time, each to all of a warp's
 * accumulators, in the registers where they lie.
 *
 * Every kernel applies alpha here or leaves it to round_columns. A plain strided product may also have
 * scales, a C that is not fp8, a bias and a ReLU, or with f16 accumulators and an f16 D, just C. The host
 * knows these limits.
 */
#ifndef TB_KERNELS_HOPPER_TERMS_H
#define TB_KERNELS_HOPPER_TERMS_H

#include "hopper_store.h"

enum {
  TAKES_TERMS = D_MAY_HAVE_MAP && !INTERMEDIATE_N,
  TAKES_ADDEND = SCALES_IN_PLACE ? FORMAT(D_TYPE) != FORMAT_e4m3 && FORMAT(D_TYPE) != FORMAT_e5m2
                                 : FORMAT(D_TYPE) == FORMAT_f16,
  LANE_ROWS = 2 * INSTRUCTIONS_M, /* a lane has accumulators in this many rows and columns */
  LANE_COLUMNS = WARP_N / 4
};

DEVICE int line_in_tile(const warp_role *role, int row, int lane) {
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

#define EACH_SUM                                               \
  UNROLL for (int column = 0; column < LANE_COLUMNS; column++) \
      UNROLL for (int row = 0; row < LANE_ROWS; row++)

/* A scale or a bias, as a step that serves both. Adding -0 changes nothing. */
typedef struct {
  scalar times, plus;
} term;

/* For position `index` of the tile, or else stored row `index`. If the vector follows the other, it changes
 * nothing. */
DEVICE term term_of(const vector_parameters *vector, bool is_bias, bool is_scalar, const output_tile *to,
                    bool of_position, int index) {
  const bool applies = of_position == vector->contiguous_step &&
                       index < (of_position ? to->contiguous_extent : to->strided_extent);
  const scalar value = vector_value(vector, is_scalar, vector_start(vector, to),
                                    of_position ? index : index * vector->strided_step, applies);
  const term t = {applies && !is_bias ? value : 1, applies && is_bias ? value : (scalar)-0.0f};
  return t;
}

/* The columns' terms go through the epilogue's shared memory, where they are quicker to read. */
DEVICE void stash_terms(const vector_parameters *vector, bool is_bias, bool is_scalar, const output_tile *to,
                        u32 epi_smem, int lane) {
  term terms[(WARP_N + 31) / 32];
  UNROLL for (int i = 0; i < WARP_N; i += 32) terms[i / 32] =
      term_of(vector, is_bias, is_scalar, to, true, i + lane);
  UNROLL for (int i = 0; i < WARP_N; i += 32) {
    if (i + lane < WARP_N)
      store_shared(epi_smem + (u32)(i + lane) * sizeof(term), &terms[i / 32], sizeof(term));
  }
  warp_sync();
}

DEVICE void apply_vector(accumulators *acc, const vector_parameters *vector, bool is_bias, bool is_scalar,
                         const output_tile *to, const warp_role *role) {
  const int lane = late_lane_index();
  term of_row[LANE_ROWS], t;
  UNROLL for (int row = 0; row < LANE_ROWS; row++) {
    of_row[row] = term_of(vector, is_bias, is_scalar, to, false, line_in_tile(role, row, lane));
  }
  stash_terms(vector, is_bias, is_scalar, to, role->epi_smem, lane);
  UNROLL for (int column = 0; column < LANE_COLUMNS; column++) {
    if (column % 8 == 7) warp_sync(); /* keeps the loads from running so far ahead that registers spill */
    load_shared(&t, role->epi_smem + (u32)(lane % 4 * 2 + column / 2 * 8 + column % 2) * sizeof t, sizeof t);
    UNROLL for (int row = 0; row < LANE_ROWS; row++) {
      const scalar x = multiply_add(t.times, value_of(acc, row, column), t.plus);
      set_value(acc, row, column, multiply_add(of_row[row].times, x, of_row[row].plus));
    }
  }
  pin_sums(acc);
  warp_sync();
}

DEVICE u32 addend_box(const warp_role *role, int box) {
  return role->epi_smem + (u32)(box % (2 * STORE_STAGE_BOXES)) * BOX_BYTES;
}

/* Starts a parcel of C towards its half of the epilogue's shared memory, laid out as D's will be. */
DEVICE void fetch_addend(int number, const output_tile *to, const warp_role *role, int lane) {
  enum { ACROSS = STORE_BYTES / 16, WIDE = 16 / sizeof(output) };
  const coord first = {quotient(lane, ACROSS), modulo(lane, ACROSS) * WIDE};
  UNROLL for (int box = number * STORE_STAGE_BOXES; box < MIN((number + 1) * STORE_STAGE_BOXES, BOXES);
              box++) {
    const coord corner = box_corner(role, box);
    const int contiguous = corner.contiguous + first.contiguous;
    const int valid = MAX(0, MIN(to->contiguous_extent - contiguous, WIDE)) * (int)sizeof(output);
    UNROLL for (int down = 0; down < 16; down += 32 / ACROSS) {
      const int strided = corner.strided + first.strided + down;
      cp_async(addend_box(role, box) + (u32)swizzle(lane * 16 + down * STORE_BYTES, STORE_BYTES),
               to->c + offset_of(to->ldc, to->strided + strided, to->contiguous + contiguous), 16,
               strided < to->strided_extent ? valid : 0);
    }
  }
  cp_async_commit_group();
}

/* A small C starts before the mainloop, if neither the last tile's parcels nor a scale will need the
 * epilogue's shared memory.
 */
DEVICE bool fetches_addend_first(const gemm_parameters *p, const work_tile *work) {
  return TAKES_TERMS && TAKES_ADDEND && !HELD_PARCELS && LIMBS != 2 && p->beta.bits &&
         !p->source_prefetch_rows && p->register_epilogue && work->slot == NO_SLOT && !p->scales[0].data &&
         !p->scales[1].data;
}

DEVICE void start_addend(const gemm_parameters *p, const work_tile *work, const warp_role *role) {
  const output_tile to = output_tile_of(p, work->place, TILE_M, TILE_N);
  const int lane = late_lane_index();
  await_stash();
  if (to.c) fetch_addend(0, &to, role, lane), fetch_addend(1, &to, role, lane);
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

DEVICE void add_addend(accumulators *acc, const output_tile *to, const warp_role *role, bool started) {
  const int lane = late_lane_index();
  if (!started) fetch_addend(0, to, role, lane), fetch_addend(1, to, role, lane);
  UNROLL for (int number = 0; number < PARCELS; number++) {
    cp_async_wait_group(1);
    warp_sync();
    UNROLL for (int box = number * STORE_STAGE_BOXES; box < MIN((number + 1) * STORE_STAGE_BOXES, BOXES);
                box++) {
      UNROLL for (int c = 0; c < BOX_N; c += 16) {
        const rounded source_c = take_columns(addend_box(role, box), c * (int)sizeof(output), lane);
        UNROLL for (int pair = 0; pair < 4; pair++) {
          add_pair(acc, box / BOXES_N * 2 + pair % 2, (box % BOXES_N * BOX_N + c) / 4 + pair / 2 * 2,
                   source_c.pairs[pair], to);
        }
      }
    }
    warp_sync();
    fetch_addend(number + 2, to, role, lane);
  }
}

DEVICE void add_terms(accumulators *acc, quick_steps *steps, const gemm_parameters *p, const work_tile *work,
                      const output_tile *to, const warp_role *role) {
  await_stash();
  ROLLED for (int which = 0; which < 3; which++) {
    const bool is_bias = which == 2;
    if (is_bias && to->c && TAKES_ADDEND) {
      add_addend(acc, to, role, fetches_addend_first(p, work));
      steps->alpha[0] = 1;
    }
    const vector_parameters *vector = is_bias ? &p->bias : &p->scales[which];
    if (SCALES_IN_PLACE && vector->data && (is_bias || to->alpha != 0))
      apply_vector(acc, vector, is_bias, !is_bias || bias_is_scalar(p), to, role);
  }
  if (SCALES_IN_PLACE && p->activation) {
    EACH_SUM set_value(acc, row, column, relu(value_of(acc, row, column)));
    pin_sums(acc);
  }
}

/* Returns what is left for round_columns. */
DEVICE quick_steps start_quick_steps(const gemm_parameters *p, const work_tile *work, const warp_role *role,
                                     accumulators *acc) {
  quick_steps steps = {{0}, INTERMEDIATE_N && p->activation == ACTIVATION_RELU};
  UNROLL for (int plane = 0; plane < PLANES; plane++) {
    if (BATCHING == BATCH_STRIDED || work->k_begin < work->k_end)
      steps.alpha[plane] = scalar_value(&p[plane].alpha);
  }
  if (SCALES_IN_PLACE) {
    EACH_SUM set_value(acc, row, column, (scalar)*register_of(acc, row, column));
  }
  ROLLED for (int side = 0; side < 2 && LIMBS == 2; side++) {
    const output_tile to = output_tile_of(p, work->place, TILE_M, TILE_N);
    await_stash();
    apply_vector(acc, &p->limb_scales[side], false, true, &to, role);
  }
  if (SCALES_IN_PLACE && steps.alpha[0] != 1) {
    EACH_SUM set_value(acc, row, column, multiply(steps.alpha[0], value_of(acc, row, column)));
    pin_sums(acc); /* keeps this a branch */
  }
  if (TAKES_TERMS && (p->has_epilogue_ops || p->c.data)) {
    const output_tile to = output_tile_of(p, work->place, TILE_M, TILE_N);
    add_terms(acc, &steps, p, work, &to, role);
  }
  return steps;
}

#endif
