/* The multistage family's tiles, programs and launches. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "config/operation.h"
#include "config/program.h"
#include "families/multistage/multistage.h"
#include "plan/parameters.h"
#include "plan/repack.h"

/* clang-format off */
static const tb_tile tiles[] = {
  /* operation, devices, class, inputs, m, n, k bytes, second shape, stages, uses, presets, intermediate n */
  {&tb_gemm,   80,  TB_LATER, TB_MMA,  TB_HALVES | TB_INT8 | TB_TF32, 128, 128,  64, {64, 64, 1}, 4, TB_STRIDED | TB_ARRAYS | TB_INTERLEAVED, TB_LARGE | TB_HUGE, 0},
  {&tb_gemm,   80,  TB_LATER, TB_MMA,  TB_HALVES | TB_INT8 | TB_TF32, 128, 128,  64, {64, 32, 1}, 4, TB_GROUPS, TB_LARGE | TB_HUGE, 0},
  {&tb_gemm,   80,  TB_LATER, TB_MMA,  TB_HALVES | TB_INT8 | TB_TF32,  64,  64, 128, {32, 32, 1}, 3, TB_ANY_BATCH | TB_INTERLEAVED, TB_MEDIUM, 0},
  {&tb_gemm,   80,  TB_LATER, TB_MMA,  TB_HALVES | TB_INT8 | TB_TF32,  32,  32, 128, {16, 16, 1}, 4, TB_ANY_BATCH, TB_SMALL | TB_WIDE, 0},
  {&tb_gemm,   80,  TB_LATER, TB_MMA,  TB_HALVES | TB_INT8 | TB_TF32,  16,  16,  32, {16, 16, 1}, 2, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm,   80,  TB_LATER, TB_MMA,  TB_HALVES | TB_INT8 | TB_TF32, 128,  16, 128, {32, 16, 1}, 4, TB_STRIDED | TB_COLUMN_MAJOR, TB_TALL, 0},
  {&tb_gemm,   89,  TB_LATER, TB_MMA,  TB_FP8,                   128,  64,  64, {64, 32, 1}, 4, TB_ANY_BATCH, TB_MEDIUM | TB_LARGE | TB_HUGE, 0},
  {&tb_gemm,   89,  TB_LATER, TB_MMA,  TB_FP8,                    32,  32, 128, {16, 16, 1}, 4, TB_ANY_BATCH, TB_SMALL | TB_TALL | TB_WIDE, 0},
  {&tb_gemm,   90,  TB_LATER, TB_MMA,  TB_F64,                   128, 128, 128, {32, 64, 1}, 4, TB_STRIDED, TB_HUGE, 0},
  {&tb_gemm,   90,  TB_LATER, TB_MMA,  TB_F64,                   128,  96, 128, {32, 48, 1}, 4, TB_STRIDED, 0, 0},
  {&tb_gemm,   90,  TB_LATER, TB_MMA,  TB_F64,                   128,  64, 128, {32, 32, 1}, 4, TB_STRIDED, TB_LARGE, 0},
  {&tb_gemm,   90,  TB_LATER, TB_MMA,  TB_F64,                    80,  80, 128, {16, 80, 1}, 3, TB_STRIDED, 0, 0},
  {&tb_gemm,   90,  TB_LATER, TB_MMA,  TB_F64,                    64,  64, 128, {32, 32, 1}, 3, TB_ANY_BATCH, TB_MEDIUM, 0},
  {&tb_gemm,   90,  TB_LATER, TB_MMA,  TB_F64,                    64,  64, 128, {32, 32, 2}, 4, TB_STRIDED, 0, 0},
  {&tb_gemm,   90,  TB_LATER, TB_MMA,  TB_F64,                    64,  32, 128, {32, 16, 1}, 4, TB_STRIDED, TB_WIDE, 0},
  {&tb_gemm,   90,  TB_LATER, TB_MMA,  TB_F64,                    64,  32, 256, {32, 16, 1}, 3, TB_STRIDED, 0, 0},
  {&tb_gemm,   90,  TB_LATER, TB_MMA,  TB_F64,                    32,  64, 256, {16, 32, 1}, 3, TB_STRIDED, 0, 0},
  {&tb_gemm,   90,  TB_LATER, TB_MMA,  TB_F64,                    48,  48, 128, {16, 48, 1}, 3, TB_STRIDED, 0, 0},
  {&tb_gemm,   90,  TB_LATER, TB_MMA,  TB_F64,                    32,  32, 256, {16, 16, 1}, 4, TB_ANY_BATCH, TB_SMALL, 0},
  {&tb_gemm,   90,  TB_LATER, TB_MMA,  TB_F64,                    32,  32, 256, {16, 32, 1}, 2, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm,   90,  TB_LATER, TB_MMA,  TB_F64,                    16,  16, 128, {16, 16, 1}, 2, TB_STRIDED | TB_ARRAYS, 0, 0},
  {&tb_gemm,   90,  TB_LATER, TB_MMA,  TB_F64,                    64,   8, 256, {16, 8, 1},  4, TB_STRIDED | TB_COLUMN_MAJOR, TB_TALL, 0},
  {&tb_gemm,   80,  89,       TB_MMA,  TB_F64,                    64,  64, 128, {32, 32, 1}, 4, TB_ANY_BATCH, TB_MEDIUM | TB_LARGE | TB_HUGE, 0},
  {&tb_gemm,   80,  89,       TB_MMA,  TB_F64,                    32,  16, 256, {8, 16, 1},  4, TB_STRIDED | TB_COLUMN_MAJOR, TB_SMALL | TB_TALL | TB_WIDE, 0},
  {&tb_gemm,   90,  90,       TB_MMA,  TB_F32,                   128, 128, 128, {32, 64, 1}, 3, TB_STRIDED, TB_LARGE | TB_HUGE, 0},
  {&tb_gemm,   90,  90,       TB_MMA,  TB_F32,                    64,  64, 128, {32, 32, 1}, 3, TB_ANY_BATCH, TB_MEDIUM | TB_LARGE, 0},
  {&tb_gemm,   90,  90,       TB_MMA,  TB_F32,                    64,  64,  64, {32, 32, 1}, 4, TB_STRIDED, 0, 0},
  {&tb_gemm,   90,  90,       TB_MMA,  TB_F32,                    64,  32, 128, {32, 16, 1}, 4, TB_STRIDED, 0, 0},
  {&tb_gemm,   90,  90,       TB_MMA,  TB_F32,                    48,  64, 128, {48, 16, 1}, 4, TB_STRIDED, 0, 0},
  {&tb_gemm,   90,  90,       TB_MMA,  TB_F32,                    48,  48, 128, {16, 48, 1}, 3, TB_STRIDED, 0, 0},
  {&tb_gemm,   90,  90,       TB_MMA,  TB_F32,                    32,  48, 128, {16, 48, 2}, 4, TB_STRIDED, 0, 0},
  {&tb_gemm,   90,  90,       TB_MMA,  TB_F32,                    32,  32, 256, {32, 16, 4}, 3, TB_STRIDED, 0, 0},
  {&tb_gemm,   90,  90,       TB_MMA,  TB_F32,                    32,  32, 128, {16, 32, 2}, 4, TB_ANY_BATCH, TB_SMALL | TB_WIDE, 0},
  {&tb_gemm,   90,  90,       TB_MMA,  TB_F32,                    64,   8, 256, {16, 8, 1},  4, TB_STRIDED | TB_COLUMN_MAJOR, TB_TALL, 0},
  {&tb_gemm,   90,  90,       TB_MMA,  TB_F32,                    32,   8, 512, {16, 8, 2},  4, TB_STRIDED | TB_COLUMN_MAJOR, 0, 0},
  {&tb_gemm,   80,  TB_LATER, TB_SIMT, TB_F32 | TB_S32,          128, 128,  64, {32, 64, 1}, 3, TB_ANY_BATCH, TB_LARGE | TB_HUGE, 0},
  {&tb_gemm,   80,  TB_LATER, TB_SIMT, TB_S32,                    64, 128,  64, {32, 64, 1}, 3, TB_STRIDED, 0, 0},
  {&tb_gemm,   80,  TB_LATER, TB_SIMT, TB_F32 | TB_S32,           64,  64,  64, {32, 32, 1}, 4, TB_ANY_BATCH, TB_MEDIUM, 0},
  {&tb_gemm,   80,  TB_LATER, TB_SIMT, TB_F32 | TB_S32,           32,  32, 128, {16, 32, 2}, 4, TB_ANY_BATCH, TB_SMALL | TB_WIDE, 0},
  {&tb_gemm,   80,  TB_LATER, TB_SIMT, TB_F32,                   128,  16, 128, {32, 16, 1}, 3, TB_STRIDED | TB_COLUMN_MAJOR, 0, 0},
  {&tb_gemm,   80,  TB_LATER, TB_SIMT, TB_F32 | TB_S32,          128,   4, 128, {32, 4, 1},  4, TB_STRIDED | TB_COLUMN_MAJOR, TB_TALL, 0},
  {&tb_gemm,   80,  TB_LATER, TB_SIMT, TB_F32 | TB_S32,           32,   4, 512, {32, 4, 4},  4, TB_STRIDED | TB_COLUMN_MAJOR, TB_TALL, 0},
  {&tb_gemm,   80,  TB_LATER, TB_SIMT, TB_F32 | TB_S32,           32,   4, 512, {32, 4, 4},  4, TB_STRIDED | TB_COLUMN_MAJOR | TB_DEEP_SIMT, 0, 0},
  {&tb_gemm,   80,  TB_LATER, TB_MMA,  TB_INT4 | TB_B1,          128, 128,  64, {64, 32, 1}, 4, TB_STRIDED, TB_LARGE | TB_HUGE, 0},
  {&tb_gemm,   80,  TB_LATER, TB_MMA,  TB_INT4 | TB_B1,           64,  64,  64, {32, 32, 1}, 4, TB_ANY_BATCH, TB_SMALL | TB_MEDIUM, 0},
  {&tb_gemm,   75,  75,       TB_MMA,  TB_INT4,                   64,  64,  64, {32, 32, 1}, 0, TB_ANY_BATCH, 0, 0},
  {&tb_gemm,   75,  75,       TB_MMA,  TB_F16 | TB_INT8,         128, 128,  64, {64, 32, 1}, 0, TB_STRIDED, TB_LARGE | TB_HUGE, 0},
  {&tb_gemm,   75,  75,       TB_MMA,  TB_F16 | TB_INT8,          64,  64,  64, {32, 32, 1}, 0, TB_ANY_BATCH | TB_INTERLEAVED, TB_SMALL | TB_MEDIUM | TB_TALL | TB_WIDE, 0},
  {&tb_gemm,   70,  72,       TB_WMMA, TB_F16,                   128, 128,  64, {64, 32, 1}, 0, TB_STRIDED, TB_LARGE | TB_HUGE, 0},
  {&tb_gemm,   70,  72,       TB_WMMA, TB_F16,                    64,  64,  64, {32, 32, 1}, 0, TB_ANY_BATCH, TB_SMALL | TB_MEDIUM | TB_TALL | TB_WIDE, 0},
  {&tb_gemm,   70,  75,       TB_SIMT, TB_F32 | TB_S32,          128, 128,  32, {32, 64, 1}, 0, TB_STRIDED, TB_LARGE | TB_HUGE, 0},
  {&tb_gemm,   70,  75,       TB_SIMT, TB_F32 | TB_S32 | TB_F64 | TB_TF32 | TB_BF16,  64,  64,  32, {32, 32, 1}, 0, TB_ANY_BATCH, TB_SMALL | TB_MEDIUM | TB_TALL | TB_WIDE, 0},
  {&tb_gemm,   70,  72,       TB_SIMT, TB_INT8,                   64,  64,  32, {32, 32, 1}, 0, TB_ANY_BATCH | TB_INTERLEAVED, 0, 0},
  {&tb_gemm,   70,  88,       TB_SIMT, TB_FP8,                    64,  64,   8, {32, 32, 1}, 0, TB_ANY_BATCH, 0, 0},
};
/* clang-format on */

bool tb_multistage_program(const tb_config *c, tb_phase phase, tb_program *program, tb_block_shape *block) {
  static const char *const headers[] = {[TB_SIMT] = "multistage/warp_simt.h",
                                        [TB_WMMA] = "multistage/warp_wmma.h",
                                        [TB_MMA] = "multistage/warp_mma.h"};
  if (phase != TB_MAINLOOP) return tb_helper_program(c, phase, program, block);
  const tb_geometry g = tb_geometry_of(c);
  tb_start_program(program, "multistage/gemm.c", "tilebed_multistage", c, &g, c->types.accumulator);
  tb_define_pipeline(program, c, &g, headers[c->kind], g.threads);
  if (c->kind == TB_SIMT) tb_program_define_number(program, "LANES_M", tb_simt_lanes_m(c->warp));
  if (tb_mirrored_pitch(c)) tb_program_define_number(program, "A_MIRRORED_PITCH", tb_mirrored_pitch(c));
  *block = (tb_block_shape){g.threads, g.shared_bytes};
  return true;
}

tilebed_status tb_multistage_lower(const tb_binding *binding, tb_launch_list *list) {
  multistage_parameters p;
  for (int set = 0; set < tb_parameter_sets(binding->args->operation); set++)
    p.gemm[set] = tb_gemm_parameters(binding, set);
  tb_add_repack(binding, p.gemm, list);
  tb_add_launch(list, binding, TB_MAINLOOP, &p, sizeof p);
  tb_add_reduction(binding, p.gemm, list);
  return TILEBED_OK;
}

const tb_family tb_multistage = {.default_classes = 1 << TB_SIMT | 1 << TB_WMMA | 1 << TB_MMA,
                                 .tiles = tiles,
                                 .tile_count = TB_COUNT(tiles),
                                 .complete = tb_multistage_complete,
                                 .geometry = tb_multistage_geometry,
                                 .program = tb_multistage_program,
                                 .plan = tb_plan_repack_and_schedule,
                                 .lower = tb_multistage_lower};
