/* An SM90 kernel for 16-bit types whose tile width, cluster and stages are run-time values, so that one
 * program can fit its tiles to any problem.
 *
 * It is persistent and warp-specialised, as sm90/mainloop.h is. The last warpgroup is the producer. Each
 * consumer warpgroup multiplies WARP_M rows: of the same tile as the others, or with PINGPONG, of every other
 * tile, so that one's epilogue runs under the other's mainloop. wgmma's width is part of the instruction, so
 * there is a k loop for each width, and a switch picks one.
 */
#include "sm90_dynamic/epilogue.h"
#include "sm90_dynamic/producer.h"

#include "isa/gpu/wgmma_widths.h"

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
  const consumer self = {in_block + (u32)first_row_of(warpgroup) * 128, in_block + TILE_M * 128,
                         base + (u32)p->barriers_at, lane < p->peers ? role->first_peer + lane : -1};
  return self;
}

DEVICE void release_stage(const consumer *self, int stage) {
  if (self->peer >= 0) mbarrier_arrive_cluster(empty_barrier(self->barriers, stage), self->peer);
}

/* One stage's wgmmas stay in flight while the next stage's are issued. `width` is a constant. */
DEVICE void k_loop(const dynamic_parameters *p, const consumer *self, pipeline_state *s, accumulators *acc,
                   int k_tiles, int next_turn, int width) {
  int previous = -1;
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
    pipeline_advance(p, s, 1);
  }
  while (--k_tiles > 0)
    ;
  if (PINGPONG && next_turn) bar_arrive(next_turn, 256);
  wgmma_wait_group(0);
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

DEVICE void consume(const dynamic_parameters *p, const block_role *role, block_work work, int warp) {
  const int warpgroup = quotient(warp, 4);
  pipeline_state s = {0, 0};
  if (PINGPONG && warpgroup == 1) {
    if (work.next_tile >= p->tiles) return;
    work = work_of(p, role, work.next_tile, false);
  }
  for (;;) {
    const int k_tiles = uniform(work.k_tiles);
    epilogue_plan e = plan_epilogue(p, role, &work, warp);
    const consumer self = consumer_of(p, role, warpgroup);
    accumulators acc = {0};
    fence_accumulators(&acc);
    grid_dependency_wait();
    launch_dependents();
    e.bias = load_bias(p, work.place, warpgroup);
    if (PINGPONG && work.tile != role->worker && k_tiles > 0) {
      pipeline_skip(p, &s, k_tiles);
      bar_sync(FIRST_TURN_BARRIER + warpgroup, 256);
    }
    const int next_turn = work.next_tile >= p->tiles ? 0 : FIRST_TURN_BARRIER + (warpgroup ^ 1);
    switch (k_tiles > 0 ? p->width / 8 : 0) { EACH_WIDTH(K_LOOP_CASE) }
    fence_accumulators(&acc); /* only here: a fence in every k loop is slow to compile */
    epilogue(p, role, &e, work.tile, warpgroup, &acc);
    const int next = CAN_SPLIT_K ? work.next_tile : opaque(work.tile) + (PINGPONG ? 2 : 1) * p->workers;
    if (next >= p->tiles) break;
    work = work_of(p, role, next, false);
  }
  bulk_wait_group_read(0);
}

/* What a block does before its first load is much of a short launch's time, above all in misses of the
 * instruction and constant caches. So all warps find the first tile together, while the mbarriers are
 * published. */
DEVICE void gemm(const dynamic_parameters *p) {
  const int warp = warp_index(), producer_warp = warp - 4 * CONSUMERS;
  if (producer_warp >= 0 && p->input_maps >> producer_warp & 1 && elect_one())
    prefetch_tensormap(&p->maps[0][0] + producer_warp);
  pipeline_init(p, warp);
  const block_role role = role_of_block(p);
  block_work work = work_of(p, &role, role.worker, true);
  /* Without `opaque`, the compiler would put this off until after the wait. */
  work.place.row = opaque(work.place.row), work.place.column = opaque(work.place.column);
  pipeline_await_init(p);
  if (producer_warp >= 0) {
    setmaxnreg_dec(PRODUCER_REGISTERS);
    if (producer_warp >= 2)
      produce(p, &role, work, 1, producer_warp & 1);
    else
      produce(p, &role, work, 0, producer_warp & 1);
  } else {
    setmaxnreg_inc(CONSUMER_REGISTERS);
    consume(p, &role, work, warp);
  }
}

KERNEL(tilebed_sm90_dynamic, gemm, dynamic_parameters, 128 * (CONSUMERS + 1), BLOCKS_PER_SM)
