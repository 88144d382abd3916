/* The warpgroup of hopper.c that fills the ring: by TMA from one thread, or else by cp.async from all. */
#ifndef TB_KERNELS_HOPPER_PRODUCER_H
#define TB_KERNELS_HOPPER_PRODUCER_H

#include "hopper_ring.h"
#include "operand.h"

#if LOADS_BY_TMA

/* The blocks that need the same tile of an operand each load a share of its lines, and multicast it. */
typedef struct {
  int blocks, index;
  u16 ranks;
} sharers;

/* The blocks in one row of a cluster share A, and those in one column share B. */
DEVICE sharers sharers_of(operand x, int rank) {
  const int row = modulo(rank, CLUSTER_M), column = quotient(rank, CLUSTER_M);
  sharers s = {x.is_a ? CLUSTER_N : CLUSTER_M, x.is_a ? column : row, 0};
  UNROLL for (int i = 0; i < s.blocks; i++) {
    s.ranks |= (u16)(1 << (x.is_a ? row + i * CLUSTER_M : i + column * CLUSTER_M));
  }
  return s;
}

/* Loads this block's share of a tile to `stage`; with a stage of -1, only as far as L2. */
DEVICE void load_share(const hopper_parameters *p, operand x, int rank, tile_place place, int k_tile,
                       int stage) {
  const tensor_map *map = x.is_a ? &p->a_map : &p->b_map;
  const sharers s = sharers_of(x, CLUSTER_BLOCKS > 1 ? rank : 0);
  const int matrix = (x.is_a ? p->gemm.a : p->gemm.b).batch_stride ? place.matrix : 0;
  const int row = (x.is_a ? place.row : place.column) * x.extent, k = k_tile * TILE_K;
  const int share = s.index * (x.lines / s.blocks), line = (x.k_major ? row : k) + share;
  UNROLL for (int at = 0; at < x.line_bytes; at += x.pitch) {
    const int position = (x.k_major ? k : row) + at / INPUT_BYTES;
    const u32 to = stage_address(stage) + x.offset + (u32)panel_offset(x, share, at);
    if (stage < 0)
      tma_prefetch(map, position, line, matrix);
    else if (s.blocks > 1)
      tma_load_multicast(to, map, position, line, matrix, full_barrier(stage), s.ranks);
    else
      tma_load(to, map, position, line, matrix, full_barrier(stage));
  }
}

DEVICE void load_tiles(const hopper_parameters *p, int rank, tile_place place, int k_tile, int stage) {
  load_share(p, operand_a(), rank, place, k_tile, stage);
  load_share(p, operand_b(), rank, place, k_tile, stage);
}

/* While the stream's earlier kernel is still running, starts the first tiles towards L2. That is safe even
 * if that kernel writes them, because L2 is where its writes go. */
DEVICE void prefetch_first_tiles(const hopper_parameters *p) {
  scheduler s = scheduler_start(&p->gemm);
  piece work;
  if (p->gemm.alpha.on_device || !find_piece(&s, &p->gemm, &work)) return;
  const int end = MIN(work.k_end, work.k_begin + p->prefetched_tiles);
  ROLLED for (int k_tile = work.k_begin; k_tile < end; k_tile++)
      load_tiles(p, s.rank, work.place, k_tile, -1);
}

DEVICE void produce(const hopper_parameters *p, int warp) {
  if (warp > 1 || !elect_one()) return;
  if (warp == 1) {
    if (p->store_by_tma) tma_prefetch_map(&p->d_map);
    prefetch_first_tiles(p);
    return;
  }
  scheduler s = scheduler_start(&p->gemm);
  ring r = {0, 0};
  piece work;
  if (p->gemm.schedule.k_tiles > 0) tma_prefetch_map(&p->a_map), tma_prefetch_map(&p->b_map);
  while (next_piece(&s, &p->gemm, &work)) {
    ROLLED for (int k_tile = work.k_begin; k_tile < work.k_end; k_tile++, ring_advance(&r)) {
      await_empty(&r);
      mbarrier_arrive_expecting(full_barrier(r.stage), (TILE_M + TILE_N) * TILE_K * INPUT_BYTES);
      load_tiles(p, s.rank, work.place, k_tile, r.stage);
    }
  }
  /* The block has to outlive the other blocks' last arrivals at its barriers. */
  if (CLUSTER_BLOCKS > 1) {
    ROLLED for (int stage = 0; stage < STAGES; stage++, ring_advance(&r)) await_empty(&r);
  }
}

#else

DEVICE int chunk_bytes(operand x) { return MIN(16, x.line_bytes); }
DEVICE int chunk_offset(operand x, int line, int at) { return swizzle(panel_offset(x, line, at), x.pitch); }

#include "loader.h"

/* A thread announces a stage only once its own copies have landed, so it announces this many stages behind
 * the one that it fills. Consumers hold two stages at a time; any more lag, and each would wait for the
 * other.
 */
enum { LAG = STAGES - 2 };

DEVICE void announce(ring *landed) {
  async_proxy_fence();
  mbarrier_arrive(full_barrier(landed->stage));
  ring_advance(landed);
}

DEVICE void produce(const hopper_parameters *p, int warp) {
  scheduler s = scheduler_start(&p->gemm);
  ring r = {0, 0}, landed = {0, 0};
  int in_flight = 0;
  piece work;
  while (next_piece(&s, &p->gemm, &work)) {
    loaders l;
    loaders_start(&l, &p->gemm, &work);
    ROLLED for (; l.tiles_left > 0; ring_advance(&r)) {
      await_empty(&r);
      loaders_fetch(&l, stage_address(r.stage), warp * 32 + lane_index());
      copy_async_commit();
      copy_async_wait((int)LAG);
      if (in_flight == LAG) announce(&landed);
      in_flight = MIN(in_flight + 1, LAG);
    }
  }
  copy_async_wait(0);
  ROLLED for (; in_flight > 0; in_flight--) announce(&landed);
}

#endif
#endif
