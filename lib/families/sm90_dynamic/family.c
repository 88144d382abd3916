/* The dynamic families' tiles, programs and plans. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "config/operation.h"
#include "config/program.h"
#include "families/sm90_dynamic/dynamic.h"
#include "plan/repack.h"

/* Each row is a program, under the name of its widest tile. */
/* clang-format off */
static const tb_tile tiles[] = {
  {&tb_gemm, 90, 90, TB_WGMMA, TB_HALVES,  64, 192, 128, {1, 1, 1}, 0, TB_STRIDED | TB_COLUMN_MAJOR, 0, 0},
  {&tb_gemm, 90, 90, TB_WGMMA, TB_HALVES, 128, 256, 128, {1, 1, 1}, 0, TB_STRIDED | TB_COLUMN_MAJOR, 0, 0},
  {&tb_gemm, 90, 90, TB_WGMMA, TB_HALVES, 192, 200, 128, {1, 1, 1}, 0, TB_STRIDED | TB_COLUMN_MAJOR, 0, 0},
  {&tb_gemm, 90, 90, TB_WGMMA, TB_HALVES, 256, 168, 128, {1, 1, 1}, 0, TB_STRIDED | TB_COLUMN_MAJOR, 0, 0}};
static const tb_tile pingpong_tiles[] = {
  {&tb_gemm, 90, 90, TB_WGMMA, TB_HALVES, 128, 192, 128, {1, 1, 1}, 0, TB_STRIDED | TB_COLUMN_MAJOR, 0, 0}};
/* clang-format on */

static tb_config widest_of(const tb_config *config) {
  tb_config c = *config;
  c.tile.n = tb_dynamic_variant_of(config)->widest;
  c.cluster = (tb_shape){1, 1, 1};
  c.stages = c.instruction.m = 0;
  tb_dynamic_complete(&c);
  return c;
}

static bool program_of(const tb_config *c, tb_phase phase, tb_program *program, tb_block_shape *block) {
  if (phase != TB_MAINLOOP) return phase == TB_PREPASS && tb_helper_program(c, phase, program, block);
  const tb_dynamic_variant *v = tb_dynamic_variant_of(c);
  tb_geometry g = tb_geometry_of(c);
  *block = (tb_block_shape){g.threads, g.shared_bytes};
  const tb_config widest = widest_of(c);
  g.blocks_per_sm = v->consumers == 1 ? 2 : 1;
  tb_start_program(program, "sm90_dynamic/gemm.c", "tilebed_sm90_dynamic", &widest, &g, TILEBED_F32);
  tb_program_define_number(program, "CAN_SPLIT_K", v->splits_k);
  tb_program_define_number(program, "WARP_M", v->warp_m);
  tb_program_define_number(program, "CONSUMERS", v->consumers);
  tb_program_define_number(program, "PINGPONG", v->pingpong);
  tb_program_define_number(program, "PRODUCER_REGISTERS", v->producer_registers);
  tb_program_define_number(program, "CONSUMER_REGISTERS", v->consumer_registers);
  return true;
}

/* Stream-K shares out the last wave together with the one before it, so that no tile has more than two parts.
 * A split-K through the workspace is the same with shares that stay within their tiles. */
static tilebed_status make_plan(tb_launch_plan *plan) {
  const tb_split split = plan->decision.split;
  if (split != TB_SPLIT_STREAM && split != TB_SPLIT_IN_WORKSPACE) return tb_plan_repack_and_schedule(plan);
  plan->decision.split = TB_SPLIT_NONE;
  TB_TRY(tb_plan_repack_and_schedule(plan));
  schedule_parameters *s = &plan->schedule;
  const tb_config *c = &plan->decision.config;
  const int flags = TB_WORKSPACE_FLAG_BYTES / (int)sizeof(u32);
  const int64_t workers = tb_plan_workers(plan), splits = TB_MIN(plan->decision.splits, workers / s->tiles);
  const int64_t shared = s->tiles < workers ? s->tiles : s->tiles % workers + workers;
  if (s->k_tiles < 2 || (split == TB_SPLIT_STREAM ? s->tiles % workers == 0 : splits < 2) ||
      plan->resident * tb_dynamic_variant_of(c)->consumers > flags || 4 * workers * s->k_tiles > INT32_MAX)
    return TILEBED_OK;
  const int64_t share = split == TB_SPLIT_STREAM ? tb_divide_up(shared * s->k_tiles, workers)
                                                 : tb_divide_up(s->k_tiles, splits);
  s->data_parallel_tiles -= (int)shared;
  s->k_tiles_per_worker = (int)share;
  if (split == TB_SPLIT_IN_WORKSPACE) s->k_tiles_per_split = (int)tb_round_up(s->k_tiles, share);
  plan->blocks[TB_MAINLOOP] =
      (s->data_parallel_tiles ? workers : tb_divide_up(shared * s->k_tiles_per_split, share)) * plan->cluster;
  plan->decision.split = split;
  plan->uses_flags = true;
  return tb_plan_reserve(plan, plan->blocks[TB_MAINLOOP], c->tile.m * tb_round_up(c->tile.n, 64) * 4,
                         &plan->partial_sums_at);
}

#define FUNCTIONS                                                                        \
  .adapt = tb_dynamic_adapt, .shipped_form = widest_of, .complete = tb_dynamic_complete, \
  .geometry = tb_dynamic_geometry, .program = program_of, .plan = make_plan,             \
  .describe = tb_dynamic_describe, .reduces_in_launch = true, .lower = tb_dynamic_lower

const tb_family tb_sm90_dynamic = {.option = "dynamic",
                                   .tiles = tiles,
                                   .tile_count = TB_COUNT(tiles),
                                   .sizes_shared_memory = true,
                                   FUNCTIONS};
const tb_family tb_sm90_dynamic_pingpong = {.option = "dynamic_pingpong",
                                            .remark = "pingpong",
                                            .tiles = pingpong_tiles,
                                            .tile_count = TB_COUNT(pingpong_tiles),
                                            .sizes_shared_memory = true,
                                            FUNCTIONS};
