/* The epilogue of a whole tile, on the accumulators where they lie: the bias, the activation and the gate,
 * and then the store. A thread holds the gate and the up of the same outputs. */
#ifndef TB_KERNELS_LINEAR_EPILOGUE_H
#define TB_KERNELS_LINEAR_EPILOGUE_H

#include "epilogue/activations.h"
#include "linear/schedule.h"

/* The accumulators that hold outputs once the gate has been applied. */
enum {
  OUTPUT_BLOCKS = TOKENS_ON_M ? BLOCKS_M : BLOCKS_M / HALVES,
  OUTPUT_VALUES = TOKENS_ON_M ? BLOCK_VALUES / HALVES : BLOCK_VALUES
};

DEVICE f32 bias_of(const linear_parameters *p, int expert, int half, int feature) {
  BIAS_TYPE bias;
  const s64 index = (s64)expert * HALVES * p->n + stored_row(&p->w, half, MIN(feature, p->n - 1));
  load_global(&bias, (const BIAS_TYPE *)p->bias + index, sizeof bias);
  return WIDEN(BIAS_TYPE)(bias);
}

DEVICE f32 activate(f32 gate, f32 up) {
  if (ACTIVATION == ACTIVATION_RELU) gate = relu(gate);
  if (ACTIVATION > ACTIVATION_RELU) apply_smooth_activation(&gate, &gate, 1, ACTIVATION);
  return HALVES == 2 ? gate * up : gate;
}

/* A place in the tile. */
typedef struct {
  int token, row;
} place;

DEVICE place place_of(int row, int column) {
  const place at = {TOKENS_ON_M ? row : column, TOKENS_ON_M ? column : row};
  return at;
}

DEVICE place place_of_thread(int thread) {
  return place_of(first_row_of(quotient(thread, 128), 0) + own_row(thread), own_column(thread));
}

/* How far a thread's value lies from its first. */
DEVICE place step_to(int block, int i) {
  return place_of(first_row_of(0, block) + row_step(i), column_step(i));
}

DEVICE f32 output_value(const linear_parameters *p, const work_tile *work, const accumulators *acc, place own,
                        int block, int i) {
  f32 gate = acc->at[block][i];
  f32 up = HALVES == 1   ? 0
           : TOKENS_ON_M ? acc->at[block][(i + OUTPUT_VALUES) % BLOCK_VALUES]
                         : acc->at[BLOCKS_M - 1][i];
  const int feature = work->feature + own.row + step_to(block, i).row;
  if (HAS_BIAS) gate += bias_of(p, work->expert, 0, feature);
  if (HAS_BIAS && HALVES == 2) up += bias_of(p, work->expert, 1, feature);
  return activate(gate, up);
}

#if STORE_BUFFERS

/* The outputs go through buffers of 64 tokens by 64 features, swizzled as TMA expects. TMA stores 16 tokens
 * at a time, and the threads store the rest, since the next rows may be another expert's. */
enum { BUFFER_BYTES = 64 * 128, BOX_TOKENS = 16 };

DEVICE void store_buffer(const linear_parameters *p, const work_tile *work, u32 buffer, place corner,
                         int thread) {
  const int tokens = MAX(0, MIN(work->tokens - corner.token, 64)), boxed = tokens & -BOX_TOKENS;
  const int token = work->token + corner.token, feature = work->feature + corner.row;
  if (thread == 0) {
    ROLLED for (int at = 0; at < boxed && feature < p->n; at += BOX_TOKENS) {
      tma_store(buffer + (u32)at * 128, &p->y_map, feature, token + at, 0);
    }
    bulk_commit_group();
  }
  const int row = boxed + quotient(thread, 8), column = modulo(thread, 8) * 8;
  if (row < tokens && feature + column < p->n) {
    output values[8];
    load_shared(values, buffer + (u32)swizzle(row * 128 + column * 2, 128), 16);
    store_global((output *)p->y + (token + row) * p->y_row_stride + feature + column, values, 16);
  }
}

/* `buffers_used` counts through the consumer's tiles. */
DEVICE void finish_tile(const linear_parameters *p, const work_tile *work, const accumulators *acc,
                        int consumer, int *buffers_used) {
  const int thread = modulo(opaque(thread_index()), 128), matrix = quotient(thread & 31, 8),
            warpgroup = consumer + own_team();
  const place own = place_of_thread(consumer * 128 + thread),
              lanes = place_of(quotient(thread, 32) * 16 + (matrix & 1) * 8, (matrix >> 1) * 8);
  const u32 offset = (u32)swizzle((lanes.token + (thread & 7)) * 128 + lanes.row * 2, 128);
  UNROLL for (int block = 0; block < OUTPUT_BLOCKS; block++) {
    UNROLL for (int first = 0; first < 2 * OUTPUT_VALUES; first += 64) {
      const place corner = place_of(first_row_of(consumer, block), first);
      if (corner.token >= work->tokens) continue;
      const u32 buffer =
          shared_base() +
          (u32)(p->buffers_at +
                (warpgroup * STORE_BUFFERS + modulo((*buffers_used)++, STORE_BUFFERS)) * BUFFER_BYTES);
      u32 pairs[16];
      UNROLL for (int i = 0; i < 32 && first / 2 + i < OUTPUT_VALUES; i += 2) {
        pairs[i / 2] = narrow_pair(output_value(p, work, acc, own, block, first / 2 + i),
                                   output_value(p, work, acc, own, block, first / 2 + i + 1));
      }
      if (thread == 0) bulk_wait_group_read(STORE_BUFFERS - 1);
      bar_sync(FIRST_CONSUMER_BARRIER + warpgroup, 128);
      UNROLL for (int column = 0; column < 64 && first + column < 2 * OUTPUT_VALUES; column += 16) {
        if (TOKENS_ON_M) stmatrix(buffer + (offset ^ (u32)column * 2), pairs + column / 4);
        if (!TOKENS_ON_M) stmatrix_trans(buffer + offset + (u32)column * 128, pairs + column / 4);
      }
      fence_proxy_async();
      bar_sync(FIRST_CONSUMER_BARRIER + warpgroup, 128);
      store_buffer(p, work, buffer, corner, thread);
    }
  }
}

DEVICE void finish_stores(void) {
  if (modulo(thread_index(), 128) == 0) bulk_wait_group_read(0);
}

#else

/* Each thread stores its own outputs, one by one. That takes any y, and is quickest for a few tokens. */
DEVICE void finish_tile(const linear_parameters *p, const work_tile *work, const accumulators *acc,
                        int consumer, int *buffers_used) {
  (void)consumer, (void)buffers_used;
  const place own = place_of_thread(opaque(team_thread()));
  const s64 row_stride = p->y_row_stride + opaque(0), column_stride = p->y_column_stride + opaque(0);
  output *y =
      (output *)p->y + (work->token + own.token) * row_stride + (work->feature + own.row) * column_stride;
  UNROLL for (int block = 0; block < OUTPUT_BLOCKS; block++) {
    UNROLL for (int i = 0; i < OUTPUT_VALUES; i++) {
      const place step = step_to(block, i);
      const output value = narrow(output_value(p, work, acc, own, block, i));
      if (step.token < work->tokens - own.token && step.row < p->n - work->feature - own.row)
        store_global(y + step.token * row_stride + step.row * column_stride, &value, sizeof value);
    }
  }
}

DEVICE void finish_stores(void) {}

#endif
#endif
