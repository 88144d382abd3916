/* An SM90 kernel for 16-bit types whose tile width, cluster and stages are run-time values, so that one
 * program can fit its tiles to any problem.
 *
 * It is persistent and warp-specialised, as sm90/mainloop.h is. Two producer warps fill a pipeline by TMA,
 * one with A and one with B. Each consumer warpgroup multiplies WARP_M rows: of the same tile as the others,
 * or with PINGPONG, of every other tile, so that one's epilogue runs under the other's mainloop. wgmma's
 * width is part of the instruction, so there is a k loop for each width, and a switch picks one.
 *
 * The blocks that share an operand take turns: each loads whole k tiles for all of them. That works at any
 * width.
 */
#include "sm90_dynamic/epilogue.h"

#include "isa/gpu/wgmma_widths.h"

enum {
  BOX_BYTES = 64 * 128 /* 64 rows by TILE_K */,
  FIRST_TURN_BARRIER = FIRST_WARPGROUP_BARRIER + CONSUMERS
};

/* Each stage has two mbarriers. `full` completes a phase when A's and B's tiles have landed, and `empty` when
 * every consumer warp of the blocks that multicast to each other has finished with the stage. */
typedef struct {
  int stage, parity;
} pipeline_state;

DEVICE void pipeline_advance(const dynamic_parameters *p, pipeline_state *s) {
  if (++s->stage == p->stages) s->stage = 0, s->parity ^= 1;
}

DEVICE u32 full_barrier(u32 barriers, int stage) { return barriers + (u32)stage * 16; }
DEVICE u32 empty_barrier(u32 barriers, int stage) { return full_barrier(barriers, stage) + 8; }

/* With alpha = 0, A and B are not read. */
DEVICE int k_tiles_to_multiply(const dynamic_parameters *p, const block_role *role) {
  return scalar_value(&p->gemm.alpha) == 0 ? 0 : role->k_tiles;
}

/* ---- Producer ---- */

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
  const operand_tile t = {&p->maps[side][is_last ? x->last_map : 0], tile * x->extent,
                          x->is_batched ? coord.matrix : 0, is_last ? x->last_bytes : x->bytes};
  return t;
}

/* A K-major tile is one box, and an MN-major one has a box for each 64 rows. */
DEVICE bool is_k_major(int side) { return side ? B_K_MAJOR : A_K_MAJOR; }
DEVICE int box_count(int side, const operand_tile *t) {
  return is_k_major(side) ? 1 : quotient(t->bytes, BOX_BYTES);
}

DEVICE void produce(const dynamic_parameters *p, const block_role *role, int side, operand_tile t) {
  const dynamic_operand *x = &p->operands[side];
  const u32 barriers = shared_base() + (u32)p->barriers_at;
  const int sharers = 1 << (side ? p->log2_cluster_m : p->log2_cluster_n),
            turn = side ? role->row : role->column;
  const u16 ranks = (u16)(x->multicast_ranks
                          << (role->first_peer + (side ? role->column << p->log2_cluster_m : role->row)));
  pipeline_state s = {0, 1}; /* the phase before a barrier's first counts as complete */
  grid_dependency_wait();
  const int k_end = role->k_begin + k_tiles_to_multiply(p, role);
  for (int tile = role->worker;;) {
    ROLLED for (int k_tile = role->k_begin; k_tile < k_end; k_tile++, pipeline_advance(p, &s)) {
      const u32 full = full_barrier(barriers, s.stage),
                to = shared_base() + (u32)(s.stage * p->stage_bytes + x->offset);
      mbarrier_wait(empty_barrier(barriers, s.stage), s.parity);
      mbarrier_arrive_expect_tx(full, t.bytes);
      if ((k_tile & (sharers - 1)) != turn) continue;
      ROLLED for (int box = 0; box < box_count(side, &t); box++) {
        const int k = k_tile * TILE_K, row = t.row + box * 64;
        const int contiguous = is_k_major(side) ? k : row, strided = is_k_major(side) ? row : k;
        if (sharers > 1)
          tma_load_multicast(to + (u32)box * BOX_BYTES, t.map, contiguous, strided, t.matrix, full, ranks);
        if (sharers == 1)
          tma_load(to + (u32)box * BOX_BYTES, t.map, contiguous, strided, t.matrix, full, x->read_once);
      }
    }
    if ((tile += p->workers) >= p->tiles) break;
    t = operand_tile_of(p, side, coord_of(p, role, tile));
  }
  /* The block has to outlive its peers' last arrivals at its barriers. */
  ROLLED for (int i = 0; i < p->stages && role->peers > 1 && side == 0; i++, pipeline_advance(p, &s)) {
    mbarrier_wait(empty_barrier(barriers, s.stage), s.parity);
  }
}

/* ---- Consumer ---- */

/* Both operands are swizzled 128 bytes wide. `start` is the address of the instruction's rows in the stage.
 */
DEVICE u64 descriptor(u32 start, bool k_major, int step) {
  const u32 leading = k_major ? 1 : BOX_BYTES / 16, stride = 8 * 128 / 16;
  return (u64)(1u << 30 | stride) << 32 |
         (start / 16 + (leading << 16) + (u32)step * (k_major ? 32 : 16 * 128) / 16);
}

typedef struct {
  u32 a, b, barriers; /* addresses; the first two are in stage 0 */
  int peer;           /* the block at whose `empty` barriers this lane arrives, or -1 */
} consumer;

/* Comes before each tile's k loop, so that these values take no registers during the epilogue. */
DEVICE consumer consumer_of(const dynamic_parameters *p, const block_role *role, int warpgroup) {
  const u32 base = (u32)uniform((int)shared_base()),
            in_block = base % 0x40000; /* a descriptor has 18 bits of an address */
  const int lane = modulo(thread_in_warpgroup(), 32);
  const consumer self = {in_block + (u32)first_row_of(warpgroup) * 128, in_block + (u32)p->operands[1].offset,
                         base + (u32)p->barriers_at, lane < role->peers ? role->first_peer + lane : -1};
  return self;
}

DEVICE void release_stage(const consumer *self, int stage) {
  if (self->peer >= 0) mbarrier_arrive_cluster(empty_barrier(self->barriers, stage), self->peer);
}

/* One stage's wgmmas stay in flight while the next stage's are issued. `width` is a constant. */
DEVICE void k_loop(const dynamic_parameters *p, const consumer *self, pipeline_state *s, accumulators *acc,
                   int k_tiles, int next_turn, int width) {
  int previous = -1;
  fence_accumulators(acc);
  ROLLED do {
    const u32 offset = (u32)(s->stage * p->stage_bytes);
    mbarrier_wait(full_barrier(self->barriers, s->stage), s->parity);
    wgmma_fence();
    UNROLL for (int i = 0; i < TILE_K / INSTRUCTION_K * INSTRUCTIONS_M; i++) {
      const int step = i / INSTRUCTIONS_M, rows = i % INSTRUCTIONS_M;
      wgmma_of_width(acc->at[rows], descriptor(self->a + offset + (u32)rows * BOX_BYTES, A_K_MAJOR, step),
                     descriptor(self->b + offset, B_K_MAJOR, step), width);
    }
    wgmma_commit_group();
    wgmma_wait_group(1);
    if (previous >= 0) release_stage(self, previous);
    previous = s->stage;
    pipeline_advance(p, s);
  }
  while (--k_tiles > 0)
    ;
  if (PINGPONG && next_turn) bar_arrive(next_turn, 256);
  wgmma_wait_group(0);
  fence_accumulators(acc);
  release_stage(self, previous);
}

#define K_LOOP_CASE(width)                                                        \
  case (width) / 8:                                                               \
    if ((width) <= TILE_N) k_loop(p, &self, &s, &acc, k_tiles, next_turn, width); \
    break;

/* Passes over the stages of the other consumer's tile. */
DEVICE void pipeline_skip(const dynamic_parameters *p, pipeline_state *s, int k_tiles) {
  const int rounds = quotient(s->stage + k_tiles, p->stages);
  s->stage += k_tiles - rounds * p->stages;
  s->parity ^= rounds & 1;
}

DEVICE void consume(const dynamic_parameters *p, const block_role *role, int warpgroup) {
  pipeline_state s = {0, 0};
  grid_dependency_wait();
  launch_dependents();
  const int k_tiles = uniform(k_tiles_to_multiply(p, role)),
            first = role->worker + (PINGPONG ? warpgroup * p->workers : 0);
  for (int tile = first; tile < p->tiles; tile += (PINGPONG ? 2 : 1) * p->workers) {
    const epilogue_plan e = plan_epilogue(p, role, tile, warpgroup);
    accumulators acc = {0};
    fence_accumulators(&acc);
    if (PINGPONG && tile != role->worker && k_tiles > 0) {
      pipeline_skip(p, &s, k_tiles);
      bar_sync(FIRST_TURN_BARRIER + warpgroup, 256);
    }
    const consumer self = consumer_of(p, role, warpgroup);
    const int next_turn = tile + p->workers >= p->tiles ? 0 : FIRST_TURN_BARRIER + (warpgroup ^ 1);
    switch (k_tiles > 0 ? p->operands[1].extent / 8 : 0) { EACH_WIDTH(K_LOOP_CASE) }
    epilogue(p, role, &e, warpgroup, &acc);
  }
  finish_stores();
}

/* ---- Entry ---- */

DEVICE void gemm(const dynamic_parameters *p) {
  const int warp = warp_index(), side = warp & 1;
  const block_role role = role_of_block(p);
  operand_tile first = {NULL, 0, 0, 0};
  if (warp >= 4 * CONSUMERS) {
    first = operand_tile_of(p, side, coord_of(p, &role, role.worker));
    if (p->k_tiles > 0 && lane_index() == 0) prefetch_tensormap(first.map);
  } else { /* a warp initialises one mbarrier at a time, so they share the work */
    ROLLED for (int stage = warp; stage < p->stages; stage += 4 * CONSUMERS) {
      const u32 barriers = shared_base() + (u32)p->barriers_at;
      if (!elect_one()) continue;
      mbarrier_init(full_barrier(barriers, stage), 2);
      mbarrier_init(empty_barrier(barriers, stage), (PINGPONG ? 4 : 4 * CONSUMERS) * role.peers);
      fence_mbarrier_init();
    }
  }
  if (role.peers > 1)
    cluster_sync();
  else
    block_sync();
  if (warp >= 4 * CONSUMERS) {
    setmaxnreg_dec(PRODUCER_REGISTERS);
    if (!elect_one()) return;
    if (warp < 4 * CONSUMERS + 2) produce(p, &role, side, first);
    if (warp == 4 * CONSUMERS + 2 && p->has_d_map) prefetch_tensormap(&p->d_map);
    if (warp == 4 * CONSUMERS + 3 && p->has_tile_map) prefetch_tensormap(&p->tile_map);
  } else {
    setmaxnreg_inc(CONSUMER_REGISTERS);
    consume(p, &role, quotient(warp, 4));
  }
}

KERNEL(tilebed_sm90_dynamic, gemm, dynamic_parameters, 128 * (CONSUMERS + 1), BLOCKS_PER_SM)
