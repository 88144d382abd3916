/* hopper.c's producer where the operands have tensor maps: one thread fills the ring by TMA. */
#ifndef TB_KERNELS_HOPPER_TMA_H
#define TB_KERNELS_HOPPER_TMA_H

#include "hopper_ring.h"
#include "hopper_sums.h"
#include "prefetch.h"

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

/* A box that lies wholly outside its matrix is slow to load, and its sums are never stored, so any other will
 * do. */
DEVICE int inside(int row, int rows, int instead) { return row < rows ? row : instead; }

/* Loads this block's share of a tile to `stage`; with a stage of -1, only as far as L2. */
DEVICE void load_share(const hopper_parameters *p, operand x, int rank, const piece *work, int k_tile,
                       int part, int stage) {
  const tensor_map *map = x.is_a ? &p->a_map : &p->b_map;
#if MIDDLE
  if (reads_middle(work)) map = &p->second_b_map;
#endif
  const tile_place place = work->place;
  const sharers s = sharers_of(x, CLUSTER_BLOCKS > 1 ? rank : 0);
  const int matrix = PARTS > 1 ? part : (x.is_a ? p->gemm->a : p->gemm->b).batch_stride ? place.matrix : 0;
  const int rows = (int)(x.is_a ? p->gemm->m : p->gemm[work->set].n), k = k_tile * TILE_K;
  const int first = (x.is_a ? place.row : place.column) * x.extent,
            row = CLUSTER_BLOCKS > 1 ? inside(first, rows, 0) : first;
  const int share = s.index * (x.lines / s.blocks),
            line = x.k_major ? inside(row + share, rows, row) : k + share;
  UNROLL for (int at = 0; at < x.line_bytes; at += x.pitch) {
    const int position = x.k_major ? k + at / INPUT_BYTES : inside(row + at / INPUT_BYTES, rows, row);
    const u32 to = stage_address(stage) + x.offset + (u32)panel_offset(x, share, at);
    if (stage < 0)
      tma_prefetch(map, position, line, matrix);
    else if (s.blocks > 1)
      tma_load_multicast(to, map, position, line, matrix, full_barrier(stage), s.ranks);
    else
      tma_load(to, map, position, line, matrix, full_barrier(stage), p->read_once[!x.is_a]);
  }
}

/* TMA is slow where many blocks have it fill in lines outside a matrix. So where a whole operand has fewer
 * lines than a tile, its box has only those, and the consumers first clear the rest of each stage. */
DEVICE void clear_spare_lines(const hopper_parameters *p, int warp) {
  const u32 zeros[4] = {0, 0, 0, 0};
  UNROLL for (int side = 0; side < 2; side++) {
    const operand x = side ? operand_b() : operand_a();
    const int panels = x.line_bytes / x.pitch;
    ROLLED for (int i = warp; i < STAGES * panels && x.k_major; i += CONSUMER_WARPS) {
      const u32 end =
          stage_address(quotient(i, panels)) + x.offset + (u32)((modulo(i, panels) + 1) * x.lines * x.pitch);
      ROLLED for (int back = 16 + lane_index() * 16; back <= p->spare_lines[side] * x.pitch;
                  back += 32 * 16) {
        store_shared(end - (u32)back, zeros, 16);
      }
    }
  }
}

/* Starts the first tiles of large operands towards L2, as prefetch_operands does for the whole of small ones.
 */
DEVICE void prefetch_first_tiles(const hopper_parameters *p) {
  scheduler s = scheduler_start(p->gemm);
  piece work;
  if (!p->prefetched_tiles || !find_piece(&s, p->gemm, &work)) return;
  ROLLED for (int k_tile = work.k_begin; k_tile < MIN(work.k_end, work.k_begin + p->prefetched_tiles);
              k_tile++) {
    if (work.place.column < CLUSTER_N) load_share(p, operand_a(), s.rank, &work, k_tile, 0, -1);
    if (work.place.row < CLUSTER_M) load_share(p, operand_b(), s.rank, &work, k_tile, 0, -1);
  }
}

/* Starts the next few lines of a large C towards L2. All at once, they would hold up A and B. */
DEVICE void prefetch_addend_lines(const gemm_parameters *p, tile_place place, int turn) {
  const destination to = destination_of(p, place, TILE_M, TILE_N);
  const int bytes = to.c ? to.length * (int)sizeof(output) & ~15 : 0,
            first = MIN(turn, TILE_M) * p->addend_lines;
  ROLLED for (int line = first; line < MIN(first + p->addend_lines, to.lines) && bytes; line++) {
    prefetch_run(to.c + offset_of(to.ldc, to.line + line, to.position), bytes);
  }
}

DEVICE void load_pieces(const hopper_parameters *p) {
  scheduler s = scheduler_start(p->gemm);
  ring r = {0, 0};
  piece work;
  if (p->gemm->schedule.k_tiles > 0) tma_prefetch_map(&p->a_map), tma_prefetch_map(&p->b_map);
  while (next_piece(&s, p->gemm, &work)) {
    const int lines = (reads_middle(&work) ? 0 : TILE_M) + TILE_N - p->spare_lines[0] - p->spare_lines[1];
    wait_for_earlier_kernels();
    ROLLED for (pass parts = first_pass(); parts.a >= 0; parts = next_pass(parts)) {
      ROLLED for (int k_tile = work.k_begin; k_tile < work.k_end; k_tile++, ring_advance(&r)) {
        await_empty(&r);
        mbarrier_arrive_expecting(full_barrier(r.stage), lines * TILE_K * INPUT_BYTES);
        if (!reads_middle(&work)) load_share(p, operand_a(), s.rank, &work, k_tile, parts.a, r.stage);
        load_share(p, operand_b(), s.rank, &work, k_tile, parts.b, r.stage);
        if (LOADS_BY_TMA && k_tile >= STAGES && p->gemm->addend_lines && work.slot == NO_SLOT &&
            parts.a + parts.b == 0)
          prefetch_addend_lines(p->gemm, work.place, k_tile - STAGES);
      }
    }
  }
  /* The block has to outlive the other blocks' last arrivals at its barriers. */
  if (CLUSTER_BLOCKS > 1) {
    ROLLED for (int stage = 0; stage < STAGES; stage++, ring_advance(&r)) await_empty(&r);
  }
}

DEVICE void produce_by_tma(const hopper_parameters *p, int warp) {
  if (warp > 1) {
    prefetch_operands(p->gemm, (warp - 2) * 32 + lane_index(), 64);
  } else if (elect_one()) {
    if (warp == 0) load_pieces(p);
    if (warp == 1 && p->gemm[PARAMETER_SETS - 1].quick_store == STORE_BY_TMA) tma_prefetch_map(&p->d_map);
    if (warp == 1) prefetch_first_tiles(p);
  }
}

#endif
