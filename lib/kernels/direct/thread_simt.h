/* direct/gemm.c's product on the ordinary arithmetic units, where a tile is one thread's. */
#ifndef TB_KERNELS_DIRECT_THREAD_SIMT_H
#define TB_KERNELS_DIRECT_THREAD_SIMT_H

#include "direct/iterator.h"
#include "numbers.h"

DEVICE tile_coord own_epi_tile(tile_coord tile) { return tile; }

DEVICE void multiply_step(wide_accumulator *acc, operand_iterator *rows, operand_iterator *columns, int depth,
                          bool in_vectors) {
  A_TYPE a[TILE_M * TILE_K], b[TILE_N * TILE_K];
  load_inputs(a, rows, depth, depth, in_vectors);
  load_inputs(b, columns, depth, depth, in_vectors);
  iterator_advance(rows, depth);
  iterator_advance(columns, depth);
  UNROLL for (int k = 0; k < depth; k++) {
    UNROLL for (int at = 0; at < TILE_M * TILE_N; at++) {
      const int i = at / TILE_N, j = at % TILE_N;
      acc[accumulator_index(i, j)] =
          add_product(WIDEN(A_TYPE)(input_at(a, rows, depth, i, k)),
                      WIDEN(B_TYPE)((B_TYPE)input_at(b, columns, depth, j, k)), acc[accumulator_index(i, j)]);
    }
  }
}

DEVICE void multiply_tile(wide_accumulator *acc, const gemm_parameters *p, tile_coord place, source a,
                          source b) {
  operand_iterator rows = iterator_of(p, true, a, TILE_M, TILE_K, place.row);
  operand_iterator columns = iterator_of(p, false, b, TILE_N, TILE_K, place.column);
  const int few = MIN(TILE_K, a.staged ? 4 : 2);
  int steps = (int)(p->k / TILE_K), left = (int)(p->k & (TILE_K - 1));
  if (rows.takes_vectors && columns.takes_vectors) {
    ROLLED for (; steps > 0; steps--) multiply_step(acc, &rows, &columns, TILE_K, true);
  }
  ROLLED for (s64 k = (s64)steps * TILE_K + left; k >= few; k -= few)
      multiply_step(acc, &rows, &columns, few, false);
  ROLLED for (left &= few - 1; left > 0; left--) multiply_step(acc, &rows, &columns, 1, false);
}

#endif
