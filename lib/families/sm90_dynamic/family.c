/* The dynamic families' tiles, programs and plans. */
#include "base/arithmetic.h"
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
  if (phase != TB_MAINLOOP) return tb_helper_program(c, phase, program, block);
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

#define FUNCTIONS                                                                              \
  .adapt = tb_dynamic_adapt, .shipped_form = widest_of, .complete = tb_dynamic_complete,       \
  .geometry = tb_dynamic_geometry, .program = program_of, .plan = tb_plan_repack_and_schedule, \
  .estimate_us = tb_dynamic_estimate_us, .lower = tb_dynamic_lower

const tb_family tb_sm90_dynamic = {.option = "dynamic",
                                   .tiles = tiles,
                                   .tile_count = TB_COUNT(tiles),
                                   .sizes_shared_memory = true,
                                   FUNCTIONS};
const tb_family tb_sm90_dynamic_pingpong = {.option = "dynamic_pingpong",
                                            .tiles = pingpong_tiles,
                                            .tile_count = TB_COUNT(pingpong_tiles),
                                            .sizes_shared_memory = true,
                                            FUNCTIONS};
