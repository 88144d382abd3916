/* A sparse A's metadata on its way from memory, where sparse_layout.h describes it, to a lane's register. A
 * stage holds it after A's values, in the same order but in blocks of the rows that one instruction takes. */
#ifndef TB_KERNELS_LOADER_METADATA_H
#define TB_KERNELS_LOADER_METADATA_H

#include "operand.h"
#include "sparse_layout.h"

enum {
  METADATA_ROW_BYTES = METADATA_BYTES(A_BITS),
  TILE_STEPS = TILE_K / INSTRUCTION_K,
  TILE_METADATA_BYTES = TILE_M * TILE_STEPS * METADATA_ROW_BYTES
};

DEVICE const sparse_parameters *sparse_of(const gemm_parameters *p) {
  return (const sparse_parameters *)p->own;
}

/* In a stage. `row` is a multiple of 16. */
DEVICE u32 metadata_offset(int row, int step) {
  return A_BYTES - TILE_METADATA_BYTES +
         (u32)((quotient(row, INSTRUCTION_M) * TILE_STEPS + step) * INSTRUCTION_M +
               modulo(row, INSTRUCTION_M)) *
             METADATA_ROW_BYTES;
}

/* Past the last block or step, the values are zeros or are never stored, but the instruction still needs
 * metadata that is well formed. So the last is repeated. */
DEVICE const u8 *metadata_address(const sparse_parameters *s, int row, int step) {
  const s64 block = MIN(quotient(row, SPARSE_BLOCK_ROWS), s->blocks - 1);
  return s->metadata +
         ((block * s->steps + MIN(step, s->steps - 1)) * SPARSE_BLOCK_ROWS + modulo(row, SPARSE_BLOCK_ROWS)) *
             METADATA_ROW_BYTES;
}

/* All the loading threads copy a k tile's by cp.async. */
DEVICE void copy_metadata(const sparse_parameters *s, int first_row, int k_tile, u32 stage, int thread,
                          bool wanted) {
  enum { CHUNKS = METADATA_ROW_BYTES }; /* of 16 bytes, in 16 rows */
  UNROLL for (int first = 0; first < TILE_METADATA_BYTES / 16; first += LOADER_THREADS) {
    const int chunk = first + thread, row = quotient(chunk, CHUNKS * TILE_STEPS) * 16,
              step = modulo(quotient(chunk, CHUNKS), TILE_STEPS), at = modulo(chunk, CHUNKS) * 16;
    cp_async_if(wanted && row < TILE_M, stage + metadata_offset(row, step) + (u32)at,
                metadata_address(s, first_row + row, k_tile * TILE_STEPS + step) + at, 16, true);
  }
}

/* For the warp whose 16 rows start at `row` of the tile. With wide types, only two lanes of four are heard.
 */
DEVICE u32 load_metadata(u32 stage, int row, int step) {
  const int lane = lane_index(), word = METADATA_ROW_BYTES == 8 ? lane : lane / 4 * 2 + lane % 2;
  u32 metadata;
  load_shared(&metadata, stage + metadata_offset(row, step) + (u32)word * 4, 4);
  return metadata;
}

#endif
