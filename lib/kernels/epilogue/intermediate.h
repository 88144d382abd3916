/* The matrix between two products back to back. A block's rows of it stay in shared memory, laid out as the
 * tiles of A that the second product would otherwise have loaded. */
#ifndef TB_KERNELS_EPILOGUE_INTERMEDIATE_H
#define TB_KERNELS_EPILOGUE_INTERMEDIATE_H

#include "operand.h"

#include STRING(MMA_HEADER)

enum { INTERMEDIATE_BYTES = (INTERMEDIATE_N + TILE_K - 1) / TILE_K * A_BYTES };

DEVICE u32 intermediate_address(int row, int column) {
  return intermediate_tile(quotient(column, TILE_K)) +
         (u32)chunk_offset(operand_a(), row, modulo(column, TILE_K) * (A_BITS / 8));
}

/* Columns past the matrix's edge are multiplied too, so they must hold zeros. Nothing writes them later. */
DEVICE void clear_intermediate(int thread, int threads) {
  const u32 zeros[4] = {0, 0, 0, 0};
  ROLLED for (int at = thread * 16; at < INTERMEDIATE_BYTES; at += threads * 16) {
    store_shared(intermediate_tile(0) + (u32)at, zeros, 16);
  }
}

#endif
