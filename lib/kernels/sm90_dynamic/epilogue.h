/* A consumer warpgroup's epilogue. With one or two warps to a scheduler, its time is the count of its
 * instructions. So the usual epilogues are straight-line code, and the rest share one loop.
 */
#ifndef TB_KERNELS_SM90_DYNAMIC_EPILOGUE_H
#define TB_KERNELS_SM90_DYNAMIC_EPILOGUE_H

#include "sm90_dynamic/cluster_split.h"
#include "sm90_dynamic/stream_k.h"

DEVICE u32 bias_address(const dynamic_parameters *p, int warpgroup) {
  return shared_base() + (u32)(p->bias_at + warpgroup * BIAS_BYTES);
}

DEVICE f32 alpha_of(const dynamic_parameters *p) {
  f32 alpha = p->alpha;
  if (p->has_device_alpha) load_global(&alpha, p->gemm.alpha.on_device, sizeof alpha);
  return alpha;
}

/* ---- Straight-line code ---- */

/* ReLU of the outputs in a word, or without `is_on` nothing. NaN stays NaN. */
DEVICE u32 relu_of_word(u32 word, bool is_on) {
  const u32 minus_infinity = FORMAT(D_TYPE) == FORMAT_f16    ? 0xfc00fc00u
                             : FORMAT(D_TYPE) == FORMAT_bf16 ? 0xff80ff80u
                                                             : 0xff800000u;
  if (PAIR_WORDS == 2) asm("max.NaN.f32 %0, %0, %1;" : "+r"(word) : "r"(is_on ? 0 : minus_infinity));
  if (PAIR_WORDS == 1)
    asm("max.NaN." STRING(D_TYPE) "x2 %0, %0, %1;" : "+r"(word) : "r"(is_on ? 0 : minus_infinity));
  return word;
}

/* x times the sigmoid of x (linear + cubic x x), to base 2. The square is limited so that `cubic` may be 0.
 */
DEVICE f32 times_sigmoid(f32 x, f32 linear, f32 cubic) {
  return x * sigmoid_base_2(x * multiply_add(fminf(x * x, 1e30f), cubic, linear));
}

/* `kind` is a constant. A bias that is absent is -0, which changes nothing. */
DEVICE void finish_straight(const dynamic_parameters *p, const epilogue_plan *e, int warpgroup,
                            const accumulators *acc, int kind) {
  const bool by_column =
      kind == EPILOGUE_SIGMOID ? p->bias_axis == BIAS_BY_COLUMN : kind == EPILOGUE_BY_COLUMN;
  const bool is_gelu = p->activation == ACTIVATION_GELU_TANH;
  const f32 alpha = alpha_of(p), linear = (f32)(is_gelu ? TANH_GELU_LINEAR : LOG2_E),
            cubic = is_gelu ? (f32)TANH_GELU_CUBIC : 0;
  const int thread = thread_in_warpgroup();
  const u32 offset = thread_offset(),
            bias = bias_address(p, warpgroup) +
                   (u32)(by_column ? thread % 4 * 2 : thread / 32 * 16 + thread % 32 / 4) * 4;
  u32 buffer = buffer_before_first(e);
  UNROLL for (int tile = 0; tile < EPI_TILES; tile++) {
    if (!(e->own >> tile & 1)) continue;
    const int rows = tile / EPI_TILES_N, first = tile % EPI_TILES_N * 64;
    f32 row_bias[2] = {-0.0f, -0.0f}, column_bias[2] = {-0.0f, -0.0f};
    UNROLL for (int i = 0; i < 2; i++) {
      if (kind != EPILOGUE_BY_COLUMN && p->bias_axis == BIAS_BY_ROW)
        load_shared(row_bias + i, bias + (u32)(rows * 64 + 8 * i) * 4, 4);
    }
    buffer = next_buffer(e, warpgroup, buffer);
    u32 words[16 * PAIR_WORDS];
    UNROLL for (int i = 0; i < 32; i += 2) {
      const int column = first + column_step(i);
      f32 x[2] = {0, 0};
      if (column < TILE_N && by_column && i % 4 == 0) load_shared(column_bias, bias + (u32)column * 4, 8);
      UNROLL for (int j = 0; j < 2 && column < TILE_N; j++) {
        x[j] = multiply_add(alpha, acc->at[rows][first / 2 + i + j],
                            kind == EPILOGUE_BY_ROW ? row_bias[i / 2 % 2] : column_bias[j]);
        if (kind == EPILOGUE_SIGMOID) x[j] = times_sigmoid(x[j] + row_bias[i / 2 % 2], linear, cubic);
      }
      round_pair(words + i / 2 * PAIR_WORDS, x);
    }
    UNROLL for (int i = 0; i < 16 * PAIR_WORDS && kind != EPILOGUE_SIGMOID; i++) {
      words[i] = relu_of_word(words[i], p->activation == ACTIVATION_RELU);
    }
    UNROLL for (int at = 0; at < 64 && first + at < TILE_N; at += 16)
        write_pairs(buffer, offset, at, words + at / 4 * PAIR_WORDS);
    store_buffer_by_tma(p, e, warpgroup, tile, buffer);
    if (e->own >> tile > 1) continue;
    /* The way out through the code that follows would take several misses of the instruction cache. */
    if (e->in_stages && !e->has_partial_sums) {
      bulk_wait_group_read(0);
      asm volatile("exit;");
    }
    break;
  }
}

/* ---- The general loop ---- */

/* Finding the tile again where it is needed takes fewer registers than holding it. */
DEVICE output_tile find_output_tile(const dynamic_parameters *p, const block_role *role, int work_tile) {
  return output_tile_of(&p->gemm, coord_of(p, role, opaque(work_tile)), TILE_M, p->width);
}

/* `row` counts from the warpgroup's first. */
DEVICE void apply_operations(f32 *values, const dynamic_parameters *p, const block_role *role, int work_tile,
                             int warpgroup, int row, int column) {
  const gemm_parameters *gemm = &p->gemm;
  const int thread = thread_in_warpgroup();
  row += thread / 32 * 16 + thread % 32 / 4, column += thread % 4 * 2;
  const coord first = corner_of(first_row_of(warpgroup) + row, column);
  ROLLED for (int done = 0; done < VALUES && p->has_scales_or_source; done += LOADED_VALUES) {
    const output_tile to = find_output_tile(p, role, work_tile);
    ROLLED for (int side = 0; side < 2; side++) {
      if (gemm->scales[side].data && to.alpha != 0)
        apply_scale(values, &gemm->scales[side], &to, place_of_value(first, done));
    }
    if (to.c) add_source(values, &to, place_of_value(first, done));
    UNROLL for (int i = 0; i < VALUES - LOADED_VALUES; i++) {
      const f32 finished = values[i];
      values[i] = values[LOADED_VALUES + i], values[LOADED_VALUES + i] = finished;
    }
  }
  if (p->bias_axis) add_staged_bias(values, p->bias_axis, bias_address(p, warpgroup), row, column);
  apply_activation(values, p->activation);
#ifdef USER_EPILOGUE
  const output_tile to = find_output_tile(p, role, work_tile);
  apply_user_epilogue(values, gemm, &to, first);
#endif
}

/* Registers cannot be indexed at run time, so the loop over epilogue tiles moves each one's accumulators to
 * the front in turn. That way the operations are compiled once. */
DEVICE void move_accumulators_up(accumulators *acc, int front_tile, int next_tile) {
  if (INSTRUCTIONS_M > 1 && next_tile == EPI_TILES_N) {
    UNROLL for (int i = 0; i < D_REGISTERS; i++) acc->at[0][i] = acc->at[INSTRUCTIONS_M - 1][i];
    return;
  }
  ROLLED do { UNROLL for (int i = 0; i + 32 < D_REGISTERS; i++) acc->at[0][i] = acc->at[0][i + 32]; }
  while (CAN_SPLIT_K && ++front_tile < next_tile)
    ;
}

DEVICE void finish_in_loop(const dynamic_parameters *p, const block_role *role, const epilogue_plan *e,
                           int work_tile, int warpgroup, accumulators *acc) {
  u32 buffer = buffer_before_first(e);
  if (CAN_SPLIT_K && e->own && !(e->own & 1)) move_accumulators_up(acc, 0, lowest_set_bit(e->own));
  ROLLED for (u32 left = e->own; left;) {
    const int tile = lowest_set_bit(left), row = quotient(tile, EPI_TILES_N) * 64,
              first = modulo(tile, EPI_TILES_N) * 64;
    buffer = next_buffer(e, warpgroup, buffer);
    ROLLED for (int column = 0; column < MIN(p->width - first, 64); column += 32) {
      f32 *values = acc->at[0];
      const f32 alpha = alpha_of(p);
      UNROLL for (int i = 0; i < VALUES; i++) values[i] *= alpha;
      apply_operations(values, p, role, work_tile, warpgroup, row, first + column);
      u32 words[VALUES / 2 * PAIR_WORDS];
      UNROLL for (int i = 0; i < VALUES / 2; i++) round_pair(words + i * PAIR_WORDS, values + 2 * i);
      UNROLL for (int i = 0; i < 2; i++)
          write_pairs(buffer, thread_offset(), column + 16 * i, words + 4 * i * PAIR_WORDS);
      UNROLL for (int i = 0; i < VALUES; i++) values[i] = values[VALUES + i];
    }
    if (e->map < p->output_maps) {
      store_buffer_by_tma(p, e, warpgroup, tile, buffer);
    } else {
      const output_tile to = find_output_tile(p, role, work_tile);
      const coord corner = corner_of(first_row_of(warpgroup) + row, first);
      sync_warpgroup(warpgroup);
      const int bytes = sizeof(output),
                alignment = LOWEST_BIT(alignment_of(to.d, to.ldd * bytes) | to.contiguous_extent * bytes);
      UNROLL for (int width = 1; width * bytes <= 16; width *= 2) {
        if (alignment == width * bytes) store_buffer_by_threads(buffer, &to, corner, width);
      }
    }
    if ((left &= left - 1)) move_accumulators_up(acc, tile, lowest_set_bit(left));
  }
}

/* ---- The whole ---- */

DEVICE void epilogue(const dynamic_parameters *p, const block_role *role, const epilogue_plan *e,
                     int work_tile, int warpgroup, accumulators *acc) {
  const bool is_split = CAN_SPLIT_K && p->splits > 1;
  if (p->bias_axis) {
    stage_bias(p, bias_address(p, warpgroup), e->bias);
    if (!e->in_stages) sync_warpgroup(warpgroup);
  }
  if (e->in_stages) bar_sync(CONSUMERS_BARRIER, 128 * CONSUMERS); /* no wgmma reads the stages any more */
  if (RARELY(e->has_partial_sums)) {
    if (is_split) reduce_across_cluster(p, role, e, warpgroup, acc);
    if (!is_split && !exchange_partial_sums(p, role, work_tile, warpgroup, acc)) return;
  }
  if (!RARELY(p->epilogue != EPILOGUE_BY_ROW))
    finish_straight(p, e, warpgroup, acc, EPILOGUE_BY_ROW);
  else if (p->epilogue == EPILOGUE_BY_COLUMN)
    finish_straight(p, e, warpgroup, acc, EPILOGUE_BY_COLUMN);
  else if (p->epilogue == EPILOGUE_SIGMOID)
    finish_straight(p, e, warpgroup, acc, EPILOGUE_SIGMOID);
  else
    finish_in_loop(p, role, e, work_tile, warpgroup, acc);
  if (RARELY(is_split)) cluster_sync(); /* until here, other blocks may be reading this one's partial sums */
}

#endif
