/* The direct family's tiles, programs and launches. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "config/operation.h"
#include "config/program.h"
#include "families/direct/direct.h"
#include "plan/parameters.h"
#include "plan/repack.h"

/* In a long batch, a block prefetches for one that starts this many bytes, or about a microsecond, later. */
enum { PREFETCH_LEAD_BYTES = 2 << 20 };

/* clang-format off */
static const tb_tile tiles[] = {
  /* operation, devices, class, inputs, m, n, k bytes, second shape, stages, uses, presets, intermediate n */
  {&tb_gemm, 80, TB_LATER, TB_MMA,  TB_HALVES,         16, 16, 32, {16, 16, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 80, TB_LATER, TB_MMA,  TB_HALVES,         16, 48, 32, {16, 48, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 80, TB_LATER, TB_MMA,  TB_HALVES,         16, 40, 32, {16, 40, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 80, TB_LATER, TB_MMA,  TB_HALVES,         32, 32, 32, {32, 32, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 80, TB_LATER, TB_MMA,  TB_HALVES,         16, 24, 32, {16, 24, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 80, TB_LATER, TB_MMA,  TB_INT8 | TB_TF32, 16, 16, 32, {16, 16, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 80, TB_LATER, TB_MMA,  TB_INT8 | TB_TF32, 16, 32, 64, {16, 32, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 90, TB_LATER, TB_MMA,  TB_F64,            16, 16, 64, {16, 16, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 90, TB_LATER, TB_MMA,  TB_F64,            16, 40, 32, {16, 40, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 90, TB_LATER, TB_MMA,  TB_F64,            32, 16, 64, {32, 16, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 90, TB_LATER, TB_MMA,  TB_F64,            16, 24, 32, {16, 24, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 90, 90,       TB_MMA,  TB_F32,            16, 40, 16, {16, 40, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 90, 90,       TB_MMA,  TB_F32,            16, 24, 32, {16, 24, 1}, 0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 80, TB_LATER, TB_SIMT, TB_HALVES,          4,  4,  8, {4, 4, 1},   0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 80, TB_LATER, TB_SIMT, TB_INT8,            4,  4,  4, {4, 4, 1},   0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 80, TB_LATER, TB_SIMT, TB_F32 | TB_S32,    4,  4, 16, {4, 4, 1},   0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 80, TB_LATER, TB_SIMT, TB_F32,             1,  4, 16, {1, 4, 1},   0, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm, 80, TB_LATER, TB_SIMT, TB_F64,             2,  2, 32, {2, 2, 1},   0, TB_STRIDED | TB_ARRAYS, 0, 0},
};
/* clang-format on */

static bool program_of(const tb_config *c, tb_phase phase, tb_program *program, tb_block_shape *block) {
  if (phase != TB_MAINLOOP) return tb_helper_program(c, phase, program, block);
  const tb_geometry g = tb_geometry_of(c);
  /* It has no use for narrow accumulators. */
  tb_start_program(program, "direct/gemm.c", "tilebed_direct", c, &g, tb_wide_accumulator_type(c->types));
  tb_program_define_number(program, "SEVERAL_TILES", tb_direct_takes_several_tiles(c, &g));
  *block = (tb_block_shape){g.threads, g.shared_bytes};
  return true;
}

static tilebed_status make_plan(tb_launch_plan *plan) {
  const tb_decision *d = &plan->decision;
  const schedule_parameters *s = &plan->schedule;
  if (d->config.kind == TB_MMA && !tb_key_fits_32_bits(&plan->key))
    return TB_FAIL(TILEBED_UNSUPPORTED, "a direct tensor_op kernel needs m, n and k below 2^31 - 8192");
  TB_TRY(tb_plan_repack(plan));
  TB_TRY(tb_schedule_tiles(&plan->key, &d->config, tb_plan_workers(plan), &plan->schedule));
  tb_direct_plan_rounds(plan);
  plan->blocks[TB_MAINLOOP] = s->staged_matrices
                                  ? tb_divide_up(plan->key.count, s->staged_matrices)
                                  : tb_divide_up(s->tiles, DIRECT_THREADS / d->geometry.mma_threads);
  return TILEBED_OK;
}

static tilebed_status lower(const tb_binding *binding, tb_launch_list *list) {
  const tb_launch_plan *plan = &binding->loaded->plan;
  gemm_parameters p = tb_gemm_parameters(binding, 0);
  if (!tb_key_is_small(&plan->key)) tb_prefetch_operands(plan, PREFETCH_LEAD_BYTES, &p);
  tb_add_repack(binding, &p, list);
  tb_add_launch(list, binding, TB_MAINLOOP, &p, sizeof p);
  return TILEBED_OK;
}

const tb_family tb_direct = {.option = "direct",
                             .tiles = tiles,
                             .tile_count = TB_COUNT(tiles),
                             .needs_no_repack = true,
                             .sizes_shared_memory = true,
                             .has_no_second_shape = true,
                             .complete = tb_direct_complete,
                             .geometry = tb_direct_geometry,
                             .program = program_of,
                             .plan = make_plan,
                             .describe = tb_direct_describe,
                             .lower = lower};
