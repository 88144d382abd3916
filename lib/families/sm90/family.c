/* The SM90 family's tiles, programs and launches. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "config/operation.h"
#include "config/program.h"
#include "families/sm90/sm90.h"
#include "plan/parameters.h"
#include "plan/repack.h"

enum { ANY_INPUT = TB_HALVES | TB_INT8 | TB_TF32 | TB_FP8 };

/* clang-format off */
static const tb_tile tiles[] = {
  /* operation, devices, class, inputs, m, n, k bytes, second shape, stages, uses, presets, intermediate n */
  {&tb_gemm,   90, 90, TB_WGMMA, ANY_INPUT,                128, 256, 128, {2, 1, 1}, 0, TB_STRIDED, TB_HUGE, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES,                256, 160, 128, {1, 2, 1}, 0, TB_STRIDED | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES,                192, 192, 128, {2, 1, 1}, 0, TB_STRIDED | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES,                192, 160, 128, {1, 2, 1}, 0, TB_STRIDED | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES,                192, 128, 128, {1, 2, 1}, 0, TB_STRIDED, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES,                192,  96, 128, {1, 2, 1}, 0, TB_STRIDED | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES,                128, 240, 128, {2, 1, 1}, 0, TB_STRIDED | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, ANY_INPUT,                128, 224, 128, {2, 1, 1}, 0, TB_STRIDED | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES,                128, 208, 128, {2, 1, 1}, 0, TB_STRIDED | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, ANY_INPUT,                128, 192, 128, {2, 1, 1}, 0, TB_STRIDED, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES,                128, 176, 128, {2, 1, 1}, 0, TB_STRIDED | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_INT8 | TB_TF32 | TB_FP8, 128, 160, 128, {2, 1, 1}, 0, TB_STRIDED, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, ANY_INPUT,                128, 144, 128, {2, 1, 1}, 0, TB_STRIDED | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, ANY_INPUT,                128, 128, 128, {2, 1, 1}, 0, TB_STRIDED, TB_LARGE, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, ANY_INPUT,                128, 128, 128, {1, 1, 1}, 0, TB_ANY_BATCH | TB_INTERLEAVED, TB_MEDIUM, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, ANY_INPUT,                128,  96, 128, {1, 1, 1}, 0, TB_STRIDED | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES,                128,  80, 128, {1, 2, 1}, 0, TB_STRIDED | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, ANY_INPUT,                128,  64, 128, {1, 2, 1}, 0, TB_STRIDED | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, ANY_INPUT,                 64, 128, 128, {1, 1, 1}, 8, TB_STRIDED | TB_COLUMN_MAJOR, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES,                 64, 192, 128, {1, 1, 1}, 0, TB_STRIDED | TB_COLUMN_MAJOR | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES,                128, 160, 128, {1, 1, 1}, 0, TB_STRIDED | TB_COLUMN_MAJOR | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES | TB_INT8,       64, 128, 128, {1, 1, 1}, 4, TB_STRIDED, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES | TB_INT8,       64,  96, 128, {1, 1, 1}, 8, TB_STRIDED | TB_COLUMN_MAJOR | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES,                 64,  80, 128, {1, 1, 1}, 5, TB_STRIDED | TB_COLUMN_MAJOR | TB_NO_HALF_D, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, ANY_INPUT,                 64,  64, 256, {1, 1, 1}, 0, TB_STRIDED | TB_COLUMN_MAJOR, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES,                 64,  48, 256, {1, 1, 1}, 0, TB_STRIDED | TB_COLUMN_MAJOR, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, ANY_INPUT,                 64,  64, 128, {1, 1, 1}, 6, TB_STRIDED | TB_COLUMN_MAJOR, TB_SMALL, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, ANY_INPUT,                 64,  32, 256, {1, 1, 1}, 4, TB_STRIDED | TB_COLUMN_MAJOR, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, ANY_INPUT,                 64,  32, 128, {1, 1, 1}, 8, TB_STRIDED | TB_COLUMN_MAJOR, TB_WIDE, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, ANY_INPUT,                 64,  16, 256, {1, 1, 1}, 5, TB_STRIDED | TB_COLUMN_MAJOR, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES,                 64,  16, 512, {1, 1, 1}, 0, TB_STRIDED | TB_COLUMN_MAJOR, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, ANY_INPUT,                128,  16, 256, {1, 1, 1}, 0, TB_STRIDED | TB_COLUMN_MAJOR, TB_TALL, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_INT8 | TB_TF32,        128, 256, 128, {2, 1, 1}, 0, TB_STRIDED | TB_COLUMN_MAJOR | TB_ONLY_COLUMN_MAJOR, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_INT8 | TB_TF32,        128, 192, 128, {2, 1, 1}, 0, TB_STRIDED | TB_COLUMN_MAJOR | TB_ONLY_COLUMN_MAJOR, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_INT8 | TB_TF32,        128, 144, 128, {2, 1, 1}, 0, TB_STRIDED | TB_COLUMN_MAJOR | TB_ONLY_COLUMN_MAJOR, 0, 0},
  {&tb_gemm,   90, 90, TB_WGMMA, TB_HALVES,                128, 256, 128, {1, 1, 1}, 0, TB_ARRAYS | TB_GROUPS, TB_HUGE, 0},
};
/* clang-format on */

static bool program_of(const tb_config *c, tb_phase phase, tb_program *program, tb_block_shape *block) {
  if (phase != TB_MAINLOOP) return tb_helper_program(c, phase, program, block);
  if (c->intermediate_n)
    tb_sm90_program(c, "sm90/b2b.c", "tilebed_sm90_b2b", program, block);
  else
    tb_sm90_program(c, "sm90/gemm.c", "tilebed_sm90", program, block);
  return true;
}

static tilebed_status lower(const tb_binding *binding, tb_launch_list *list) {
  sm90_parameters p;
  for (int set = 0; set < tb_parameter_sets(binding->args->operation); set++)
    p.gemm[set] = tb_gemm_parameters(binding, set);
  tb_add_repack(binding, p.gemm, list);
  TB_TRY(tb_sm90_add_mainloop(binding, &p, list));
  tb_add_reduction(binding, p.gemm, list);
  return TILEBED_OK;
}

const tb_family tb_sm90 = {.default_classes = 1 << TB_WGMMA,
                           .tiles = tiles,
                           .tile_count = TB_COUNT(tiles),
                           .complete = tb_sm90_complete,
                           .geometry = tb_sm90_common_geometry,
                           .program = program_of,
                           .plan = tb_plan_repack_and_schedule,
                           .describe = tb_sm90_describe,
                           .lower = lower};
