/* From the warps' accumulators to D.
 *
 * A thread adds up one lane's four accumulators of one instruction, over all the warps. The cluster's other
 * blocks send their sums to its first, which adds them in order. Those then change hands through a tile in
 * shared memory that has D's layout, so that a thread finishes four neighbours in D.
 */
#ifndef TB_KERNELS_SKINNY_EPILOGUE_H
#define TB_KERNELS_SKINNY_EPILOGUE_H

#include "epilogue/operations.h"
#include "isa/gpu/cluster.h"
#include "skinny/mainloop.h"

/* Nothing hides the instructions after the mainloop, so a thread works this out before it, and keeps it in
 * shared memory. */
typedef struct {
  output *d; /* its first element; NULL where that lies outside the tile or D */
  u32 read,
      sum; /* offsets in the tile of sums: of those that it finishes, and of the first that it adds up */
} thread_addresses;

DEVICE u32 sum_offset(const skinny_parameters *p, coord at) {
  return (u32)(at.strided * p->sums_pitch + at.contiguous * 4);
}

DEVICE coord own_corner(const skinny_parameters *p) {
  const int strided = divide(thread_index(), p->vectors);
  const coord corner = {strided, (thread_index() - strided * p->vectors.divisor) * 4};
  return corner;
}

DEVICE bool has_sums(const skinny_parameters *p) { return thread_index() < p->summing_threads; }
DEVICE u32 own_slot(u32 at) { return shared_base() + at + (u32)thread_index() * 16; }

DEVICE void prepare_epilogue(const skinny_parameters *p, tile_coord place, int split) {
  if (p->splits.divisor > 1) {
    if (split == 0 && thread_index() == 0) {
      mbarrier_init(shared_base() + SKINNY_BARRIER_AT, 1);
      mbarrier_arrive_expect_tx(shared_base() + SKINNY_BARRIER_AT,
                                (p->splits.divisor - 1) * p->summing_threads * 16);
      fence_mbarrier_init();
    }
    warp_sync();
    cluster_arrive_relaxed();
  }
  const int m = p->operands[0].extent, n = p->operands[1].extent, lane = lane_index();
  const int instruction = quotient(thread_index(), 32), per_column = quotient(m, 16);
  const int column = per_column == 3 ? instruction >= 3 : instruction >> quotient(per_column, 2);
  const coord own = own_corner(p), tile = corner_of(place.row * m, place.column * n),
              end = corner_of(p->operands[0].rows, p->operands[1].rows);
  const int strided = tile.strided + own.strided, contiguous = tile.contiguous + own.contiguous;
  output *d =
      (output *)p->gemm.d.data + place.matrix * p->gemm.d.batch_stride + strided * p->gemm.d.ld + contiguous;
  const thread_addresses addresses = {
      has_sums(p) && strided < end.strided && contiguous < end.contiguous ? d : NULL, sum_offset(p, own),
      sum_offset(p, corner_of(row_in_tile(0, m, (instruction - column * per_column) * 2, quotient(lane, 4)),
                              row_in_tile(1, n, column, modulo(lane, 4) * 2)))};
  store_shared(own_slot(SKINNY_ADDRESSES_AT), &addresses, sizeof addresses);
}

DEVICE void add_from_shared(f32 *sums, u32 address) {
  f32 values[4];
  load_shared(values, address, sizeof values);
  UNROLL for (int i = 0; i < 4; i++) sums[i] += values[i];
}

/* Returns whether this block has the whole sums. */
DEVICE bool reduce(const skinny_parameters *p, f32 *sums) {
  if (has_sums(p)) {
    load_shared(sums, own_slot(0), 16);
    UNROLL for (int warp = 1; warp < SKINNY_WARPS; warp++)
        add_from_shared(sums, own_slot((u32)warp * SKINNY_TILE_BYTES));
  }
  if (p->splits.divisor == 1) return true;
  const u32 barrier = shared_base() + SKINNY_BARRIER_AT, inbox = own_slot(SKINNY_INBOX_AT);
  const int split = cluster_rank();
  cluster_wait();
  if (split > 0 && has_sums(p))
    store_async(address_in_block(inbox + (u32)(split - 1) * SKINNY_TILE_BYTES, 0), sums,
                address_in_block(barrier, 0));
  if (split > 0) return false;
  mbarrier_wait(barrier, 0);
  UNROLL for (int other = 0; other < MOST_CLUSTER_SPLITS - 1; other++) {
    if (other < p->splits.divisor - 1 && has_sums(p))
      add_from_shared(sums, inbox + (u32)other * SKINNY_TILE_BYTES);
  }
  return true;
}

/* Returns whether the thread is left with `sums` that need the general epilogue. */
DEVICE bool finish_plainly(const skinny_parameters *p, f32 *sums) {
  thread_addresses own;
  load_shared(&own, own_slot(SKINNY_ADDRESSES_AT), sizeof own);
  const u32 tile = shared_base() + SKINNY_SUM_AT;
  block_sync();
  if (!reduce(p, sums)) return false;
  UNROLL for (int i = 0; i < 4; i++) {
    if (has_sums(p))
      store_shared(tile + own.sum +
                       sum_offset(p, corner_of(row_in_tile(0, p->operands[0].extent, i / 2, 0),
                                               row_in_tile(1, p->operands[1].extent, 0, i % 2))),
                   sums + i, 4);
  }
  block_sync();
  if (!own.d) return false;
  load_shared(sums, tile + own.read, 16);
  if (!p->is_plain) return true;
  output elements[4];
  UNROLL for (int i = 0; i < 4; i++) sums[i] *= f32_from_bits((u32)p->gemm.alpha.bits);
  narrow_all(elements, sums, 4);
  store_global(own.d, elements, sizeof elements);
  return false;
}

#endif
