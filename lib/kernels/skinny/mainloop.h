/* A warp's k loop, which loads mma.sync's operands from global memory straight into registers.
 *
 * Lane l of the warp is column l % 4 of group l / 4. Of the warp's 32 values of k, a lane takes the eight
 * from 8 (l % 4), where the instruction would have it take pairs 8 apart. That only reorders the sum, because
 * A and B agree. Likewise the lane takes neighbouring rows of an MN-major tile, where the instruction would
 * have it take rows 8 apart: see row_in_tile.
 */
#ifndef TB_KERNELS_SKINNY_MAINLOOP_H
#define TB_KERNELS_SKINNY_MAINLOOP_H

#include "common.h"
#include "isa/gpu/streaming.h"
#include "scheduler/fast_divisor.h"
#include "skinny/parameters.h"

enum { MOST_STAGES = 4 };

/* What a lane holds of one operand's k tile. */
typedef u32 k_tile_words[32];

DEVICE bool is_k_major(int side) { return side ? B_K_MAJOR : A_K_MAJOR; }

/* The row of an operand's tile that the instructions see as row `row` of their set `set` of 8. */
DEVICE int row_in_tile(int side, int extent, int set, int row) {
  return is_k_major(side) ? set * 8 + row : row * quotient(extent, 8) + set;
}

/* A lane's place in an operand. */
typedef struct {
  const u8 *next;
  int rows; /* of the matrix, from its first on */
} lane_iterator;

DEVICE lane_iterator lane_iterator_of(const skinny_operand *x, int side, int matrix, int tile, int k) {
  const int row = tile * x->extent + row_in_tile(side, x->extent, 0, quotient(lane_index(), 4));
  const int strided = is_k_major(side) ? row : k, contiguous = is_k_major(side) ? k : row;
  const lane_iterator it = {x->data + matrix * x->matrix_stride + strided * x->stride + (s64)contiguous * 2,
                            x->rows - row};
  return it;
}

/* Loads the lane's part of `stages` k tiles, and moves on. `k_left` counts from the lane's first k, and what
 * lies past that is zeros. Here and below, `extent` and `stages` are constants. Without `opaque`, the
 * compiler would work out every address ahead of the loop, in registers that it lacks. */
DEVICE void load_operand(k_tile_words *words, const skinny_operand *x, int side, int extent, int stages,
                         lane_iterator *it, int k_left) {
  const u64 policy = cache_policy(x->read_once != 0);
  const s64 stride = x->stride + opaque(0);
  const int rows = opaque(it->rows);
  const u8 *from = it->next;
  if (is_k_major(side)) {
    UNROLL for (int set = 0; set < extent / 8; set++, from += 8 * stride) {
      UNROLL for (int stage = 0; stage < stages; stage++) {
        load_streaming(words[stage] + 4 * set, from + stage * TILE_K * 2, 4, policy,
                       set * 8 < rows && stage * TILE_K < k_left);
      }
    }
    it->next += stages * TILE_K * 2;
    return;
  }
  k_left = rows > 0 ? k_left : 0;
  UNROLL for (int stage = 0; stage < stages; stage++, from += (TILE_K - 8) * stride) {
    UNROLL for (int k = 0; k < 8; k++, from += stride) {
      load_streaming(words[stage] + k * (extent / 16), from, extent / 16, policy,
                     stage * TILE_K + k < k_left);
    }
  }
  it->next = from;
}

/* The lane's values 2 `pair` and 2 `pair` + 1 along k, in one set of rows. */
DEVICE u32 pair_of(const u32 *words, int side, int extent, int set, int pair) {
  if (is_k_major(side)) return words[4 * set + pair];
  const u32 *even = words + 2 * pair * (extent / 16) + set / 2;
  return prmt(even[0], even[extent / 16], set % 2 ? 0x7632 : 0x5410);
}

DEVICE void multiply_k_tile(f32 *acc, const u32 *a, const u32 *b, int m, int n) {
  UNROLL for (int pair = 0; pair < 4; pair += 2) {
    UNROLL for (int i = 0; i < m / 16; i++) {
      u32 a_fragment[4];
      UNROLL for (int r = 0; r < 4; r++) a_fragment[r] = pair_of(a, 0, m, 2 * i + r % 2, pair + r / 2);
      UNROLL for (int j = 0; j < n / 8; j++) {
        const u32 b_fragment[2] = {pair_of(b, 1, n, j, pair), pair_of(b, 1, n, j, pair + 1)};
        warp_mma(acc + 4 * (j * (m / 16) + i), a_fragment, b_fragment);
      }
    }
  }
}

/* Multiplies the warp's slices of an m x n tile, and leaves each instruction's accumulators in the warp's
 * tile in shared memory, 16 bytes a lane. `k_left` counts from the warp's first k. The sizes and `stages` are
 * constants. */
DEVICE void k_loop(const skinny_parameters *p, lane_iterator *its, int k_left, int m, int n, int stages) {
  f32 acc[SKINNY_MOST_AREA / 32] = {0};
  grid_dependency_wait();
  launch_dependents();
  ROLLED for (; k_left > 0; k_left -= stages * TILE_K) {
    const int own_k_left = k_left - modulo(lane_index(), 4) * 8;
    k_tile_words a[MOST_STAGES], b[MOST_STAGES];
    load_operand(b, p->operands + 1, 1, n, stages, its + 1, own_k_left);
    load_operand(a, p->operands, 0, m, stages, its, own_k_left);
    UNROLL for (int stage = 0; stage < stages; stage++) multiply_k_tile(acc, a[stage], b[stage], m, n);
  }
  const int thread = opaque(thread_index());
  const u32 to = shared_base() + (u32)(quotient(thread, 32) * SKINNY_TILE_BYTES + modulo(thread, 32) * 16);
  UNROLL for (int i = 0; i < m * n / 128; i++) store_shared(to + (u32)i * 512, acc + 4 * i, 16);
}

#endif
