/* A warpgroup's accumulators, and the wgmma instructions that multiply one stage into them.
 *
 * Its WARP_M x WARP_N part of the tile is a grid of 64 x INSTRUCTION_N instructions. Of each, warp w holds
 * rows 16 w to 16 w + 15. For every 8 columns a lane has two pairs of accumulators, eight rows apart.
 */
#ifndef TB_KERNELS_SM90_MMA_H
#define TB_KERNELS_SM90_MMA_H

#include "epilogue/staging.h"
#include "numbers.h"
#include "operand.h"
#if SPARSE_A
#include "loader/metadata.h"
#endif

/* The layout of a stage, for loader/loader.h and epilogue/intermediate.h. */
DEVICE int chunk_bytes(operand x) { return MIN(16, x.contiguous_bytes); }
DEVICE int chunk_offset(operand x, int strided, int at) {
  return swizzle(panel_offset(x, strided, at), x.pitch);
}

enum {
  INSTRUCTIONS_M = WARP_M / 64,
  INSTRUCTIONS_N = WARP_N / INSTRUCTION_N,
  STEPS = TILE_K / INSTRUCTION_K,
  PROMOTED_STEPS = 4 /* instructions whose products the tensor cores sum, where accumulators are promoted */
};

typedef struct {
  accumulator_register at[INSTRUCTIONS_M][INSTRUCTIONS_N * D_REGISTERS];
} accumulators;

/* A sparse A's, for one stage. */
typedef struct {
  u32 at[INSTRUCTIONS_M][STEPS];
} stage_metadata;

/* `row` is the warpgroup's first in the tile. */
DEVICE stage_metadata load_stage_metadata(u32 stage, int row) {
  stage_metadata metadata = {{{0}}};
#if SPARSE_A
  UNROLL for (int i = 0; i < INSTRUCTIONS_M * STEPS; i++) {
    metadata.at[i / STEPS][i % STEPS] =
        load_metadata(stage, row + i / STEPS * 64 + modulo(quotient(thread_index(), 32), 4) * 16, i % STEPS);
  }
#endif
  return metadata;
}

/* Which of a warp's 16 rows the accumulators in row `row` of its upper or lower eight belong to. */
DEVICE int fragment_row(int lower, int row) { return A_IN_REGISTERS ? 2 * row + lower : 8 * lower + row; }

/* From a tile's first element to that of `row` and `k`, in a descriptor's unit of 16 bytes. */
DEVICE u32 descriptor_step(operand x, int row, int k) {
  return (u32)(x.k_major ? panel_offset(x, row, bytes_of(x, k))
                         : panel_offset(x, k, row * element_bytes(x))) /
         16;
}

/* The start field of the descriptor for the operand's rows from `row` on, in the stage at `stage`. */
DEVICE u32 descriptor_start(operand x, u32 stage, int row) {
  return (stage + x.offset) / 16 % 0x4000 + descriptor_step(x, row, 0);
}

/* The stride field steps over eight stored rows. The leading field, which only an MN-major operand uses,
 * steps from one panel to the next. */
DEVICE u64 descriptor(operand x, u32 start, int row, int k) {
  const u32 mode = x.pitch == 128 ? 1 : x.pitch == 64 ? 2 : 3, stride = (u32)x.pitch * 8 / 16;
  const u32 leading = x.k_major ? 1 : (u32)(x.strided_extent * x.pitch) / 16;
  return (u64)(mode << 30 | stride) << 32 | (start + (leading << 16) + descriptor_step(x, row, k));
}

DEVICE void multiply_step(accumulator_register *d, u32 a, u32 b, const stage_metadata *metadata, int i, int j,
                          int number, bool accumulate, bool negate) {
  const u64 x = descriptor(operand_a(), a, i * 64, number * INSTRUCTION_K);
  const u64 y = descriptor(operand_b(), b, j * INSTRUCTION_N, number * INSTRUCTION_K);
#if PLANES == 2
  if (negate) wgmma_negated(d, x, y);
#endif
#if SPARSE_A
  wgmma_sparse(d, x, y, metadata->at[i][number], accumulate);
#else
  if (!negate) wgmma(d, x, y, accumulate);
#endif
}

/* Here and below, `accumulators` has an entry for each plane. */
DEVICE void fence_accumulators(accumulators *acc) {
  UNROLL for (int i = 0; i < PLANES * INSTRUCTIONS_M; i++) {
    fence_operands(acc[i / INSTRUCTIONS_M].at[i % INSTRUCTIONS_M], INSTRUCTIONS_N * D_REGISTERS);
  }
}

/* Starts the stage's products as one group, and does not wait for them. */
DEVICE void start_products(accumulators *acc, u32 a, u32 b, const stage_metadata *metadata) {
  wgmma_fence();
  UNROLL for (int number = 0; number < STEPS; number++) {
    UNROLL for (int planes = 0; planes < PLANES * PLANES; planes++) {
      const int x = planes / PLANES, y = planes % PLANES;
      UNROLL for (int at = 0; at < INSTRUCTIONS_M * INSTRUCTIONS_N; at++) {
        const int i = at / INSTRUCTIONS_N, j = at % INSTRUCTIONS_N;
        multiply_step(acc[x ^ y].at[i] + j * D_REGISTERS, a + (u32)x * (PLANE_BYTES / 16),
                      b + (u32)y * (PLANE_BYTES / 16), metadata, i, j, number, true, is_negated(x, y));
      }
    }
  }
  wgmma_commit_group();
}

/* Tensor cores truncate their accumulators, to about 14 bits for fp8. So each chain of instructions starts
 * afresh and is at most `steps` long, and ordinary arithmetic forms the long sum while another warpgroup has
 * the cores.
 */
DEVICE void add_promoted_products(accumulators *acc, u32 a, u32 b, const stage_metadata *metadata,
                                  int steps) {
  UNROLL for (int first = 0; first < STEPS; first += steps) {
    UNROLL for (int i = 0; i < INSTRUCTIONS_M; i++) {
      UNROLL for (int j = 0; j < INSTRUCTIONS_N; j++) {
        accumulator_register chain[D_REGISTERS], *totals = acc->at[i] + j * D_REGISTERS;
        wgmma_fence();
        UNROLL for (int number = first; number < MIN(first + steps, STEPS); number++) {
          multiply_step(chain, a, b, metadata, i, j, number, number > first, false);
        }
        wgmma_commit_group();
        wgmma_wait_group(0);
        fence_operands(chain, D_REGISTERS);
        UNROLL for (int r = 0; r < D_REGISTERS; r++) {
          totals[r] =
              (accumulator_register)add_accumulators((wide_accumulator)chain[r], (wide_accumulator)totals[r]);
        }
      }
    }
  }
}

DEVICE void store_epi_tile(u32 address, const accumulators *acc, int epi_tile) {
  const int lane = lane_index();
  UNROLL for (int i = 0; i < EPI_TILE_N / 4; i++) {
    accumulator pair[2];
    accumulator_pair(pair, acc->at[epi_tile / EPI_TILES_N], epi_tile % EPI_TILES_N * (EPI_TILE_N / 4) + i);
    store_epi_row(address, fragment_row(i % 2, lane / 4), i / 2 * 8 + lane % 4 * 2, pair, 2);
  }
}

#endif
