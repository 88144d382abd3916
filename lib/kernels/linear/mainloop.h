/* A consumer's k loop, in one of three forms: for narrow weights, for block-scaled e4m3, and for 16-bit
 * weights.
 */
#ifndef TB_KERNELS_LINEAR_MAINLOOP_H
#define TB_KERNELS_LINEAR_MAINLOOP_H

#include "linear/pipeline.h"
#include "linear/schedule.h"

#ifdef MATRIX_WGMMA
#include "linear/wgmma.h"
enum { IS_ASYNCHRONOUS = 1 };
#else
#include "linear/mma.h"
enum { IS_ASYNCHRONOUS = 0 };
#endif

DEVICE void fence_accumulators(accumulators *acc) {
  UNROLL for (int block = 0; block < BLOCKS_M; block++) fence_sums(acc->at[block]);
}

/* Of the consumer's first block of operand A, and of operand B. */
DEVICE u32 a_address(const linear_parameters *p, int stage, int consumer) {
  return (TOKENS_ON_M ? x_address(stage) : w_address(p, stage)) + (u32)first_row_of(consumer, 0) * 128;
}
DEVICE u32 b_address(const linear_parameters *p, int stage) {
  return TOKENS_ON_M ? w_address(p, stage) : x_address(stage);
}

#if DEQUANTIZES
#include "linear/dequantize.h"

/* While the tensor cores work on one batch of registers, the next is dequantized into another. */
DEVICE void mainloop(const linear_parameters *p, pipeline_state *s, accumulators *acc, int consumer,
                     const work_tile *work) {
  enum { BATCH_STEPS = 4 / BLOCKS_M, BATCHES = K_STEPS / BATCH_STEPS };
  u32 a[2][BATCH_STEPS][BLOCKS_M][4];
  int previous = -1;
  fence_accumulators(acc);
  ROLLED for (int k_tile = work->k_begin; k_tile < work->k_end; k_tile++, pipeline_advance(p, s)) {
    weight_fragment weights[BLOCKS_M];
    wait_for_stage(p, s);
    UNROLL for (int block = 0; block < BLOCKS_M; block++) {
      load_weights(&weights[block], p, s->stage, first_row_of(consumer, block));
    }
    UNROLL for (int batch = 0; batch < BATCHES; batch++) {
      UNROLL for (int i = 0; i < BATCH_STEPS * BLOCKS_M; i++) {
        const int step = i / BLOCKS_M, block = i % BLOCKS_M;
        dequantize(a[batch % 2][step][block], &weights[block], batch * BATCH_STEPS + step);
      }
      multiply_registers(acc, a[batch % 2], x_address(s->stage), batch * BATCH_STEPS, BATCH_STEPS);
      wait_for_products(1);
      /* Only the first batch releases. But without a branch between batches, the assembler moves the next
       * one's arithmetic ahead of the wait, and then serialises the wgmmas. */
      if (IS_ASYNCHRONOUS && batch < BATCHES - 1 && previous >= 0) release_stage(p, s, previous);
      previous = -p->stages - batch;
    }
    previous = s->stage;
    if (!IS_ASYNCHRONOUS) release_stage(p, s, previous);
  }
  wait_for_products(0);
  fence_accumulators(acc);
  if (IS_ASYNCHRONOUS) release_stage(p, s, previous);
  UNROLL for (int i = 0; i < BLOCKS_M * BLOCK_VALUES && USES_SUBNORMALS; i++) {
    acc->at[i / BLOCK_VALUES][i % BLOCK_VALUES] *= power_of_two(SUMS_EXPONENT);
  }
}

#elif IS_FP8

/* The scales of a thread's two rows of a block, and of its two columns among the 8 from `column`. */
DEVICE void load_row_scales(f32 *pair, u32 scales, int first_row) {
  const int row = first_row + own_row(thread_index());
  if (TOKENS_ON_M || W_SCALES_BY_ROW) {
    UNROLL for (int i = 0; i < 2; i++) {
      load_shared(pair + i, scales + (u32)((TOKENS_ON_M ? 0 : W_SCALES_AT) + (row + 8 * i) * 4), 4);
    }
  } else {
    load_shared(pair, scales + W_SCALES_AT + (u32)quotient(first_row, 64) * 4, 4);
    pair[1] = pair[0];
  }
}

DEVICE void load_column_scales(f32 *pair, u32 scales, int column) {
  load_shared(pair,
              scales + (u32)((TOKENS_ON_M ? W_SCALES_AT : 0) + (column + own_column(thread_index())) * 4), 8);
}

/* A stage is one block of scales deep. The tensor cores form each stage's sums from zero, and ordinary
 * arithmetic scales them and adds them up, which also keeps the bits that a long fp8 sum would lose. While
 * one consumer does that, the tensor cores work for another. */
DEVICE void mainloop(const linear_parameters *p, pipeline_state *s, accumulators *acc, int consumer,
                     const work_tile *work) {
  enum { BY_COLUMN = !TOKENS_ON_M || W_SCALES_BY_ROW, COLUMN_BLOCKS = (WIDTH + 63) / 64 };
  enum { WAITS_AHEAD = WIDTH >= 64 }; /* for the next stage, while this one's products are in flight */
  f32 sums[BLOCK_VALUES] = {0};
  if (WAITS_AHEAD) wait_for_stage(p, s);
  ROLLED for (int k_tile = work->k_begin; k_tile < work->k_end; k_tile++, pipeline_advance(p, s)) {
    const u32 scales = scales_address(p, s->stage);
    if (!WAITS_AHEAD) wait_for_stage(p, s);
    UNROLL for (int block = 0; block < BLOCKS_M; block++) {
      f32 of_rows[2], of_columns[2], of_blocks[COLUMN_BLOCKS];
      multiply_block(sums, a_address(p, s->stage, consumer), b_address(p, s->stage), block);
      load_row_scales(of_rows, scales, first_row_of(consumer, block));
      UNROLL for (int i = 0; i < COLUMN_BLOCKS && !BY_COLUMN; i++) {
        load_shared(of_blocks + i, scales + W_SCALES_AT + (u32)i * 4, 4);
      }
      if (WAITS_AHEAD && block == BLOCKS_M - 1) {
        pipeline_state next = *s;
        if (k_tile + 1 < work->k_end) pipeline_advance(p, &next);
        wait_for_stage(p, &next);
      }
      wait_for_products(0);
      fence_sums(sums);
      if (!BY_COLUMN && block == BLOCKS_M - 1) release_stage(p, s, s->stage);
      UNROLL for (int i = 0; i < BLOCK_VALUES; i++) {
        if (BY_COLUMN && i % 4 == 0) load_column_scales(of_columns, scales, column_step(i));
        const f32 scale =
            of_rows[i / 2 % 2] * (BY_COLUMN ? of_columns[i % 2] : of_blocks[column_step(i) / 64]);
        acc->at[block][i] = fma_f32(scale, sums[i], acc->at[block][i]);
      }
    }
    if (BY_COLUMN) release_stage(p, s, s->stage);
  }
}

#else

/* One stage's products stay in flight while the next stage's are started. */
DEVICE void k_loop(const linear_parameters *p, pipeline_state *s, accumulators *acc, int consumer,
                   int k_tiles, int width) {
  int previous = -1;
  fence_accumulators(acc);
  ROLLED do {
    wait_for_stage(p, s);
    multiply_stage(acc, a_address(p, s->stage, consumer), b_address(p, s->stage), width);
    wait_for_products(1);
    if (!IS_ASYNCHRONOUS || previous >= 0) release_stage(p, s, IS_ASYNCHRONOUS ? previous : s->stage);
    previous = s->stage;
    pipeline_advance(p, s);
  }
  while (--k_tiles > 0)
    ;
  if (TEAMS > 1) pass_turn();
  wait_for_products(0);
  fence_accumulators(acc);
  if (IS_ASYNCHRONOUS) release_stage(p, s, previous);
}

#if defined MATRIX_WGMMA && HAS_EXPERTS && TILE_TOKENS % 16 == 0
#define K_LOOP_CASE(width)                                                                  \
  case (width) / 8:                                                                         \
    if ((width) % 16 == 0 && (width) <= WIDTH) k_loop(p, s, acc, consumer, k_tiles, width); \
    break;

/* An expert's tile is seldom full. wgmma's width is part of the instruction, so there is a loop for each
 * multiple of 16. */
DEVICE void mainloop(const linear_parameters *p, pipeline_state *s, accumulators *acc, int consumer,
                     const work_tile *work) {
  const int k_tiles = uniform(work->k_end - work->k_begin);
  switch (uniform(quotient(work->tokens + 15, 16) * 2)) { EACH_WIDTH(K_LOOP_CASE) }
}
#else
DEVICE void mainloop(const linear_parameters *p, pipeline_state *s, accumulators *acc, int consumer,
                     const work_tile *work) {
  k_loop(p, s, acc, consumer, uniform(work->k_end - work->k_begin), WIDTH);
}
#endif

#endif
#endif
