/* Which dynamic configurations are legal, and their threads and shared memory. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "config/instructions.h"
#include "config/rules.h"
#include "families/sm90_dynamic/dynamic.h"

enum { SHORT_K_TILES = 8, ENOUGH_STAGES = 4, TILE_K = 64, BARRIER_BYTES = 16 * DYNAMIC_MOST_STAGES };

static const tb_dynamic_variant variants[] = {
    {64, 64, 1, false, true, 192, 40, 216},   {128, 64, 2, false, true, 256, 40, 232},
    {192, 64, 3, false, false, 200, 24, 160}, {256, 128, 2, false, false, 168, 24, 240},
    {64, 64, 2, true, false, 256, 40, 232},   {128, 128, 2, true, false, 192, 24, 240}};

const tb_dynamic_variant *tb_dynamic_variant_of(const tb_config *c) {
  for (const tb_dynamic_variant *v = variants; v < variants + TB_COUNT(variants); v++)
    if (v->tile_m == c->tile.m && v->pingpong == (c->family == &tb_sm90_dynamic_pingpong)) return v;
  return NULL;
}

static int bias_bytes(const tb_dynamic_variant *v) {
  return v->consumers * TB_MAX((int)tb_round_up(v->widest, 32), v->warp_m) * 4;
}

/* All but the stages and the store buffers. */
static int reserved_bytes(const tb_dynamic_variant *v) {
  return (int)tb_round_up(BARRIER_BYTES + bias_bytes(v), 1024);
}

/* Of one store buffer for each consumer. */
static int buffer_set_bytes(const tb_config *c) {
  return tb_dynamic_variant_of(c)->consumers * EPI_TILE_ELEMENTS * tb_type_bytes(c->types.d);
}

int tb_dynamic_partial_bytes(const tb_config *c) { return c->tile.m * (int)tb_round_up(c->tile.n, 64) * 4; }

/* An MN-major operand is loaded in whole boxes of 64 rows. */
static tb_tile_geometry operand_tile(const tb_config *c, tb_side side) {
  tb_tile_geometry t =
      tb_operand_tile(c, side, tb_input_type(c->types, side), tb_is_k_major(side, tb_input_layout(c, side)));
  t.pitch = 128;
  t.bytes = t.strided_extent * (int)tb_round_up(t.contiguous_bytes, 128);
  return t;
}

static int half_of_shared_memory(void) {
  return (tb_arch_shared_bytes(90) + TB_BLOCK_RESERVE_BYTES) / 2 - TB_BLOCK_RESERVE_BYTES;
}

static int stages_in(const tb_config *c, int bytes) {
  const int stage_bytes = operand_tile(c, TB_A).bytes + operand_tile(c, TB_B).bytes;
  return TB_MIN((bytes - reserved_bytes(tb_dynamic_variant_of(c))) / stage_bytes, DYNAMIC_MOST_STAGES);
}

/* The most stages with which two blocks share a multiprocessor; 0 if their registers forbid it. */
static int stages_for_two_blocks(const tb_config *c) {
  return tb_dynamic_variant_of(c)->consumers == 1 ? stages_in(c, half_of_shared_memory()) : 0;
}

/* A block takes all of a multiprocessor's shared memory, or with one consumer and few enough stages half of
 * it. The other half is then a second block's, or lets the next launch start up. */
tb_geometry tb_dynamic_geometry(const tb_config *c) {
  const tb_dynamic_variant *v = tb_dynamic_variant_of(c);
  tb_geometry g = tb_start_geometry(c, operand_tile(c, TB_A), operand_tile(c, TB_B), 128, false);
  tb_set_epilogue_tile(c, &g, 16, 8, 32);
  g.threads = 128 * (v->consumers + 1);
  g.blocks_per_sm = c->stages <= stages_for_two_blocks(c) ? 2 : 1;
  g.shared_bytes = g.blocks_per_sm == 2 ? half_of_shared_memory() : tb_arch_shared_bytes(90);
  g.loads_by_tma = g.is_persistent = true;
  g.can_split_k = v->splits_k;
  g.can_cluster_split =
      v->splits_k && tb_dynamic_partial_bytes(c) + buffer_set_bytes(c) + reserved_bytes(v) <= g.shared_bytes;
  return g;
}

tilebed_status tb_dynamic_complete(tb_config *c) {
  TB_REQUIRE(c->arch == 90 && c->kind == TB_WGMMA && tb_config_repacks(c) && tb_type_bits(c->types.a) == 16 &&
                 (tb_type_bits(c->types.d) == 16 || c->types.d == TILEBED_F32) &&
                 c->types.accumulator == TILEBED_F32,
             "the option %s is for SM90's tensor_op_gmma kernels of Gemm and GemmBatched, with 16-bit A and "
             "B, an f32 accumulator, and a D of 16 bits or f32",
             c->family->option);
  const tb_dynamic_variant *v = tb_dynamic_variant_of(c);
  TB_REQUIRE(v, "the tile's m is %d, but must be 64, 128, 192 or 256, and 64 or 128 for dynamic_pingpong",
             c->tile.m);
  TB_REQUIRE(c->tile.n % 8 == 0 && c->tile.n <= v->widest,
             "the tile's n is %d, but must be a multiple of 8 up to %d", c->tile.n, v->widest);
  TB_REQUIRE(c->tile.k == TILE_K, "the tile's k is %d, but must be %d", c->tile.k, TILE_K);
  const int blocks = c->cluster.m * c->cluster.n;
  TB_REQUIRE(c->cluster.k == 1 && 8 % blocks == 0,
             "the cluster " TB_SHAPE " must be 1 deep and have 1, 2, 4 or 8 blocks", TB_SIDES(c->cluster));
  const tb_shape instruction = {64, c->tile.n, 16};
  TB_REQUIRE(!c->instruction.m || tb_same_shape(c->instruction, instruction),
             "the instruction for this tile is " TB_SHAPE ", not " TB_SHAPE, TB_SIDES(instruction),
             TB_SIDES(c->instruction));
  c->instruction = instruction;
  c->warp = (tb_shape){v->warp_m, c->tile.n, TILE_K};
  const int most = stages_in(c, tb_arch_shared_bytes(90));
  if (!c->stages) c->stages = most;
  TB_REQUIRE(c->stages >= 2 && c->stages <= most, "there must be 2 to %d stages, not %d", most, c->stages);
  return TILEBED_OK;
}

bool tb_dynamic_rasters_along_n(const tb_config *c) {
  return c->tile.m * c->cluster.m >= c->tile.n * c->cluster.n;
}

/* From the start: stages, store buffers, and then the barriers and the bias. A block that has one tile needs
 * no store buffers of its own; any other gives up stages for them. */
void tb_dynamic_lay_out(const tb_launch_plan *plan, dynamic_parameters *p) {
  const tb_config *c = &plan->decision.config;
  const tb_geometry *g = &plan->decision.geometry;
  const tb_dynamic_variant *v = tb_dynamic_variant_of(c);
  const int room = g->shared_bytes - reserved_bytes(v), buffer_bytes = buffer_set_bytes(c);
  const bool one_tile =
      !v->pingpong && (int64_t)plan->schedule.tiles * plan->cluster <= plan->blocks[TB_MAINLOOP];
  const int parts = v->warp_m / 64 * (int)tb_divide_up(c->tile.n, 64);
  p->stage_bytes = g->stage_bytes;
  /* Where k is short, stores take a large part of the time, and buffers for them are worth more than stages.
   */
  const int wanted = plan->schedule.k_tiles <= SHORT_K_TILES ? TB_MIN(parts, 2) : 1;
  const int with_one = (room - buffer_bytes) / g->stage_bytes,
            with_wanted = (room - wanted * buffer_bytes) / g->stage_bytes;
  p->stages = one_tile ? c->stages : TB_MIN(c->stages, TB_MAX(with_wanted, TB_MIN(with_one, ENOUGH_STAGES)));
  p->buffers = one_tile ? 0 : TB_MIN((room - p->stages * g->stage_bytes) / buffer_bytes, parts);
  p->buffers_at = room - p->buffers * buffer_bytes;
  p->last_buffers_at = plan->schedule.cluster_splits > 1 ? tb_dynamic_partial_bytes(c) : 0;
  p->last_buffers = (p->buffers_at - p->last_buffers_at) / buffer_bytes;
  p->barriers_at = room;
  p->bias_at = room + BARRIER_BYTES;
}
