/* hopper.c's producer where the operands have tensor maps: one thread fills the pipeline by TMA. */
#ifndef TB_KERNELS_HOPPER_TMA_H
#define TB_KERNELS_HOPPER_TMA_H

#include "hopper_ring.h"
#include "hopper_sums.h"
#include "prefetch.h"

/* The blocks that need the same tile of an operand each load a share of its stored rows, and multicast it. */
typedef struct {
  int blocks, index;
  u16 ranks;
} sharers;

/* The blocks in one row of a cluster share A, and those in one column share B. */
DEVICE sharers sharers_of(operand x, int rank) {
  const int row = modulo(rank, CLUSTER_M), column = CLUSTER_N > 1 ? quotient(rank, CLUSTER_M) : 0;
  sharers s = {x.is_a ? CLUSTER_N : CLUSTER_M, x.is_a ? column : row, 0};
  UNROLL for (int i = 0; i < s.blocks; i++) {
    s.ranks |= (u16)(1 << (x.is_a ? row + i * CLUSTER_M : i + column * CLUSTER_M));
  }
  return s;
}

/* What a block loads of one operand for a work tile. It is worked out once, because the time that the
 * producer takes over each k tile sets the pace of a small one. */
typedef struct {
  const tensor_map *map;
  int row, last; /* where its share starts, and where the matrix's last box does */
  int matrix;
  int bytes; /* that arrive with each k tile, from all the sharers */
  bool read_once;
} feed;

/* TMA is slow to fill in what lies outside a matrix, and the accumulators of such rows are never stored. So a
 * box that would lie wholly outside repeats the last one. In a K-major operand that one may have a map of its
 * own, which leaves its spare stored rows as they were. */
DEVICE feed feed_of(const sm90_parameters *p, operand x, int rank, const work_tile *work) {
  const sharers s = sharers_of(x, rank);
  const int side = !x.is_a, box = x.k_major ? x.strided_extent / s.blocks : x.pitch / INPUT_BYTES;
  const int rows = (int)(x.is_a ? p->gemm->m : p->gemm[work->set].n),
            first = (x.is_a ? work->place.row : work->place.column) * x.extent;
  const int spare = LOADS_BY_TMA && x.k_major ? p->spare_rows[side] : 0;
  feed f = {p->maps + side,
            first,
            quotient(rows - 1, box) * box,
            (x.is_a ? p->gemm->a : p->gemm->b).batch_stride ? work->place.matrix : 0,
            x.strided_extent * x.contiguous_bytes,
            p->read_once[side] != 0};
  if (x.k_major) f.row = MIN(first + s.index * box, f.last);
  if (spare && f.row == f.last) f.map = p->edge_maps + side;
  UNROLL for (int i = 0; i < s.blocks; i++) f.bytes -=
      first + i * box >= f.last ? spare * x.contiguous_bytes : 0;
#if INTERMEDIATE_N
  if (reads_intermediate(work)) f.map = &p->second_b_map;
#endif
  return f;
}

/* Loads this block's share of a tile to the pipeline's stage, or with no pipeline only as far as L2. */
DEVICE void load_share(const feed *f, operand x, int rank, int k_tile, int part, const ring *r) {
  const sharers s = sharers_of(x, rank);
  const int share = s.index * (x.strided_extent / s.blocks), k = k_tile * TILE_K,
            matrix = LIMBS > 1 ? part : f->matrix;
  const int strided = x.k_major ? f->row : k + share;
  const int row =
      x.contiguous_bytes > 8 * x.pitch ? opaque(f->row) : f->row; /* no registers for so many panels */
  UNROLL for (int at = 0; at < x.contiguous_bytes; at += x.pitch) {
    const int contiguous = x.k_major ? k + at / INPUT_BYTES : MIN(row + at / INPUT_BYTES, f->last);
    const u32 to = (r ? stage_address(r) : 0) + x.offset + (u32)panel_offset(x, share, at);
    if (!r)
      tma_prefetch(f->map, contiguous, strided, matrix);
    else if (s.blocks > 1)
      tma_load_multicast(to, f->map, contiguous, strided, matrix, full_barrier(r), s.ranks);
    else
      tma_load(to, f->map, contiguous, strided, matrix, full_barrier(r), f->read_once);
  }
}

/* Starts the first tiles of large operands towards L2, as prefetch_operands does for the whole of small ones.
 */
DEVICE void prefetch_first_tiles(const sm90_parameters *p) {
  scheduler s = scheduler_start(p->gemm);
  work_tile work;
  if (!p->prefetched_tiles || !find_work_tile(&s, p->gemm, &work)) return;
  const feed a = feed_of(p, operand_a(), s.rank, &work), b = feed_of(p, operand_b(), s.rank, &work);
  ROLLED for (int k_tile = work.k_begin; k_tile < MIN(work.k_end, work.k_begin + p->prefetched_tiles);
              k_tile++) {
    if (work.place.column < CLUSTER_N) load_share(&a, operand_a(), s.rank, k_tile, 0, NULL);
    if (work.place.row < CLUSTER_M) load_share(&b, operand_b(), s.rank, k_tile, 0, NULL);
  }
}

/* Starts the next few stored rows of a large C towards L2. All at once, they would hold up A and B. */
DEVICE void prefetch_addend_lines(const gemm_parameters *p, tile_coord place, int turn) {
  const output_tile to = output_tile_of(p, place, TILE_M, TILE_N);
  const int bytes = to.c ? to.contiguous_extent * (int)sizeof(output) & ~15 : 0,
            first = MIN(turn, TILE_M) * p->source_prefetch_rows;
  ROLLED for (int strided = first; strided < MIN(first + p->source_prefetch_rows, to.strided_extent) && bytes;
              strided++) {
    bulk_prefetch(to.c + offset_of(to.ldc, to.strided + strided, to.contiguous), bytes);
  }
}

DEVICE void load_pieces(const sm90_parameters *p, ring r) {
  scheduler s = scheduler_start(p->gemm);
  work_tile work;
  UNROLL for (int side = 0; side < 2; side++) {
    if (p->gemm->schedule.k_tiles > 0) prefetch_tensormap(p->maps + side);
    if (p->spare_rows[side]) prefetch_tensormap(p->edge_maps + side);
  }
  while (next_work_tile(&s, p->gemm, &work)) {
    const feed a = feed_of(p, operand_a(), s.rank, &work), b = feed_of(p, operand_b(), s.rank, &work);
    const int bytes = (reads_intermediate(&work) ? 0 : a.bytes) + b.bytes;
    const bool prefetches_addend = LOADS_BY_TMA && p->gemm->source_prefetch_rows && work.slot == NO_SLOT;
    ROLLED for (pass parts = first_pass(); parts.a >= 0; parts = next_pass(parts)) {
      ROLLED for (int k_tile = work.k_begin; k_tile < work.k_end; k_tile++, ring_advance(&r)) {
        await_empty(&r);
        /* Any sooner, the assembler would move it ahead of the divisions that find the work tile. */
        if (k_tile == work.k_begin) grid_dependency_wait();
        mbarrier_arrive_expect_tx(full_barrier(&r), bytes);
        if (!reads_intermediate(&work)) load_share(&a, operand_a(), s.rank, k_tile, parts.a, &r);
        load_share(&b, operand_b(), s.rank, k_tile, parts.b, &r);
        if (prefetches_addend && k_tile >= STAGES && parts.a + parts.b == 0)
          prefetch_addend_lines(p->gemm, work.place, k_tile - STAGES);
      }
    }
  }
  /* The block has to outlive the other blocks' last arrivals at its barriers. */
  if (CLUSTER_BLOCKS > 1) {
    ROLLED for (int stage = 0; stage < STAGES; stage++, ring_advance(&r)) await_empty(&r);
  }
}

DEVICE void produce_by_tma(const sm90_parameters *p, int warp) {
  const ring r = first_stage();
  if (warp > 1) {
    prefetch_operands(p->gemm, (warp - 2) * 32 + lane_index(), 64);
    /* The consumers may take a while to reach their own wait, and launching the next kernel takes longer. */
    grid_dependency_wait();
    launch_dependents();
  } else if (elect_one()) {
    if (warp == 0) load_pieces(p, r);
    if (warp == 1 && p->gemm[PARAMETER_SETS - 1].register_epilogue == STORE_BY_TMA)
      prefetch_tensormap(&p->d_map);
    if (warp == 1) prefetch_first_tiles(p);
  }
}

#endif
