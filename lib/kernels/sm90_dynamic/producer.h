/* The producer warpgroup, which fills the pipeline by TMA.
 *
 * A lone warp takes about 7 clocks over each instruction, which would set the pace of a small tile. So A and
 * B each have two warps, which take alternate stages. For the same reason a warp works out all that it can
 * before it waits for the previous kernel.
 *
 * The blocks that share an operand take turns: each loads whole k tiles for all of them. That works at any
 * width.
 */
#ifndef TB_KERNELS_SM90_DYNAMIC_PRODUCER_H
#define TB_KERNELS_SM90_DYNAMIC_PRODUCER_H

#include "sm90_dynamic/pipeline.h"

/* One operand's tiles for one work tile. */
typedef struct {
  const tensor_map *map;
  int row, matrix, bytes;
} operand_tile;

/* TMA is slow to fill in what lies outside a matrix, and the accumulators of such rows are never stored. So
 * the last tile loads only its own rows, and a tile beyond that repeats it. */
DEVICE operand_tile operand_tile_of(const dynamic_parameters *p, int side, tile_coord coord) {
  const dynamic_operand *x = &p->operands[side];
  const int tile = MIN(side ? coord.column : coord.row, x->last_tile);
  const bool is_last = tile == x->last_tile;
  /* Without `opaque`, the compiler would put this off until after the waits. */
  const operand_tile t = {&p->maps[side][opaque(is_last ? x->last_map : 0)], opaque(tile * x->extent),
                          opaque(x->is_batched ? coord.matrix : 0),
                          opaque(is_last ? x->last_bytes : x->bytes)};
  return t;
}

/* A K-major tile is one box, and an MN-major one has a box for each 64 rows. */
DEVICE bool is_k_major(int side) { return side ? B_K_MAJOR : A_K_MAJOR; }
DEVICE int box_count(int side, const operand_tile *t) {
  return is_k_major(side) ? 1 : quotient(t->bytes, BOX_BYTES);
}

/* Brings the block's first k tiles into L2 while the stream's earlier kernel ends. That is safe even if that
 * kernel writes the operands, because L2 is where its writes go. The blocks that need the same tiles take
 * turns. */
DEVICE void prefetch_first_tiles(const dynamic_parameters *p, const block_work *work, int side,
                                 const operand_tile *t) {
  const int end = work->k_begin + MIN(work->k_tiles, p->operands[side].prefetched_k_tiles);
  ROLLED for (int k_tile = work->k_begin + (side ? work->place.row : work->place.column); k_tile < end;
              k_tile += p->operands[side].readers) {
    ROLLED for (int box = 0; box < box_count(side, t); box++) {
      const int k = k_tile * TILE_K, row = t->row + box * 64;
      tma_prefetch(t->map, is_k_major(side) ? k : row, is_k_major(side) ? row : k, t->matrix);
    }
  }
}

/* `side` is a constant, and `first` is the warp's first stage. */
DEVICE void produce(const dynamic_parameters *p, const block_role *role, block_work work, int side,
                    int first) {
  const dynamic_operand *x = &p->operands[side];
  operand_tile t = operand_tile_of(p, side, work.place);
  const u32 barriers = shared_base() + (u32)p->barriers_at;
  const int multicast_blocks = 1 << (side ? p->log2_cluster_m : p->log2_cluster_n),
            turn = side ? role->row : role->column;
  const u16 ranks = (u16)opaque(
      x->multicast_ranks << (role->first_peer + (side ? role->column << p->log2_cluster_m : role->row)));
  if (!elect_one()) return;
  if (first) prefetch_first_tiles(p, &work, side, &t);
  pipeline_state s = {first, 1}; /* the phase before a barrier's first counts as complete */
  for (;;) {
    const int end = work.k_begin + work.k_tiles;
    int k_tile = work.k_begin + first;
    grid_dependency_wait();
    ROLLED for (; k_tile < end; k_tile += 2, pipeline_advance(p, &s, 2)) {
      const u32 full = full_barrier(barriers, s.stage),
                to = shared_base() + (u32)(s.stage * p->stage_bytes + x->offset);
      mbarrier_wait(empty_barrier(barriers, s.stage), s.parity);
      mbarrier_arrive_expect_tx(full, t.bytes);
      if ((k_tile & (multicast_blocks - 1)) != turn) continue;
      ROLLED for (int box = 0; box < box_count(side, &t); box++) {
        const int k = k_tile * TILE_K, row = t.row + box * 64;
        const int contiguous = is_k_major(side) ? k : row, strided = is_k_major(side) ? row : k;
        if (multicast_blocks > 1)
          tma_load_multicast(to + (u32)box * BOX_BYTES, t.map, contiguous, strided, t.matrix, full, ranks);
        else
          tma_load(to + (u32)box * BOX_BYTES, t.map, contiguous, strided, t.matrix, full, x->read_once);
      }
    }
    first = k_tile - end;
    if (work.next_tile >= p->tiles) break;
    work = work_of(p, role, work.next_tile, false);
    t = operand_tile_of(p, side, work.place);
  }
  if (side == 1 && first < p->output_maps)
    prefetch_tensormap(&p->d_maps[first]); /* in time for the last tile */
  /* The block has to outlive its peers' last arrivals at its barriers. */
  ROLLED for (; first < p->stages && p->peers > 1 && side == 0; first += 2, pipeline_advance(p, &s, 2)) {
    mbarrier_wait(empty_barrier(barriers, s.stage), s.parity);
  }
}

#endif
