/* A kernel for small and thin products of 16-bit types, which latency and memory bound.
 *
 * Every warp of a block multiplies the whole of its small tile, over its own slice of each k tile (sliced-K),
 * and the blocks of a cluster may divide k further. Nothing comes between global memory and the tensor cores
 * but registers, so the first result needs one trip to memory. The tile's shape is a run-time value: there is
 * a k loop for each, and a switch picks one.
 *
 * Two blocks fit on a multiprocessor, so under PDL the next launch starts beside this one, and its operands
 * come from memory to L2 while this one works.
 */
#include "skinny/epilogue.h"

enum { THREADS = 32 * SKINNY_WARPS };

/* This may run beside the stream's earlier kernel. That is safe even if that kernel writes the operands,
 * because L2 is where its writes go. */
DEVICE void prefetch_operand(const skinny_operand *x) {
  ROLLED for (int line = block_index() * THREADS + thread_index(); line < x->prefetched_lines;
              line += block_count() * THREADS) {
    prefetch_global(x->data + (u32)line * SKINNY_LINE_BYTES);
  }
}

DEVICE tile_coord coord_of(const skinny_parameters *p, int tile) {
  const int matrix = divide(tile, p->matrix_tiles), in_matrix = tile - matrix * p->matrix_tiles.divisor;
  const int row = divide(in_matrix, p->tiles_n);
  const tile_coord place = {matrix, row, in_matrix - row * p->tiles_n.divisor};
  return place;
}

#define K_LOOP_CASE(m, n, stages)                                       \
  case (m) / 16 * 4 + (n) / 16:                                         \
    if (SKINNY_CAN_LOAD(m, A_K_MAJOR) && SKINNY_CAN_LOAD(n, B_K_MAJOR)) \
      k_loop(p, its, uniform(k_left), m, n, stages);                    \
    break;

DEVICE void gemm(const skinny_parameters *p) {
  UNROLL for (int side = 0; side < 2; side++) prefetch_operand(p->operands + side);
  const int split = cluster_rank();
  const tile_coord place = coord_of(p, divide(block_index(), p->splits));
  const int m = p->operands[0].extent, n = p->operands[1].extent, warp = quotient(thread_index(), 32);
  const int k_begin = split * p->k_per_split, k_end = k_begin + MIN(p->k_per_split, p->k - k_begin);
  prepare_epilogue(p, place, split);
  const int k = k_begin + warp * SLICE_K, own_k = k + modulo(lane_index(), 4) * 8;
  lane_iterator its[2] = {lane_iterator_of(p->operands, 0, place.matrix, place.row, own_k),
                          lane_iterator_of(p->operands + 1, 1, place.matrix, place.column, own_k)};
  if (p->has_device_alpha) grid_dependency_wait();
  const int k_left = p->has_device_alpha && scalar_value(&p->gemm.alpha) == 0 ? 0 : k_end - k;
  switch (quotient(m, 16) * 4 + quotient(n, 16)) { EACH_SKINNY_TILE(K_LOOP_CASE) }

  f32 sums[4] = {0, 0, 0, 0};
  if (!finish_plainly(p, sums)) return;
  /* Finding the tile again takes fewer registers than holding it. */
  const output_tile to =
      output_tile_of(&p->gemm, coord_of(p, divide(opaque(block_index()), p->splits)), m, n);
  apply_epilogue(&p->gemm, &to, fragment_of(&to, own_corner(p), 0), sums);
}

KERNEL(tilebed_skinny, gemm, skinny_parameters, THREADS, 2)
