/* From a configuration to the source files and defines of its kernels. */
#include "config/program.h"

#include "config/family.h"
#include "kernels/parameters.h"

#include <stdio.h>

static void define_shape(tb_program *program, const char *prefix, tb_shape shape) {
  const int sides[] = {shape.m, shape.n, shape.k};
  for (int i = 0; i < 3; i++) {
    char name[24];
    snprintf(name, sizeof name, "%s_%c", prefix, "MNK"[i]);
    tb_program_define_number(program, name, sides[i]);
  }
}

static void define_epilogue(tb_program *program, const tb_config *c, const tb_geometry *g) {
  static const char *const batchings[] = {[TILEBED_SINGLE] = "BATCH_STRIDED",
                                          [TILEBED_STRIDED] = "BATCH_STRIDED",
                                          [TILEBED_ARRAY] = "BATCH_ARRAY",
                                          [TILEBED_GROUPED] = "BATCH_GROUPED"};
  tb_program_define(program, "BATCHING", batchings[c->batching]);
  tb_program_define_number(program, "PARAMETER_SETS", tb_parameter_sets(c->operation));
  tb_program_define_number(program, "PLANES", g->planes);
  tb_program_define_number(program, "INTERMEDIATE_N", c->intermediate_n);
  tb_program_define_number(program, "INTERLEAVED", c->d_layout == TILEBED_INTERLEAVED_32);
  tb_program_define(program, "WIDE_ACCUMULATOR_TYPE", tb_type_name(tb_wide_accumulator_type(c->types)));
  tb_program_define(program, "SCALAR_TYPE", tb_type_name(tb_scalar_type(c->types)));
  tb_program_define(program, "D_TYPE", tb_type_name(c->types.d));
  tb_program_define_number(program, "D_ROW_MAJOR", c->d_layout != TILEBED_COLUMN_MAJOR);
  tb_program_define_number(program, "EPI_TILE_M", g->epi_tile_m);
  tb_program_define_number(program, "EPI_TILE_N", g->epi_tile_n);
  tb_program_define_number(program, "EPI_TILE_THREADS", g->epi_tile_threads);
  tb_program_define_number(program, "VECTOR", g->vector);
  for (int i = 0; i < TB_OPTIONS && c->operation->options[i].define; i++)
    tb_program_define_number(program, c->operation->options[i].define, c->options[i]);
  if (c->operation->define) c->operation->define(c, program);
}

void tb_start_program(tb_program *program, const char *file, const char *entry, const tb_config *c,
                      const tb_geometry *g, tilebed_type accumulator) {
  static const char *const instructions[TB_CLASSES] = {
      [TB_WMMA] = "MATRIX_WMMA", [TB_MMA] = "MATRIX_MMA", [TB_WGMMA] = "MATRIX_WGMMA"};
  *program = (tb_program){.file = file, .entry = entry, .blocks_per_sm = g->blocks_per_sm};
  define_epilogue(program, c, g);
  for (tb_side side = TB_A; side <= TB_B; side++) {
    const tb_tile_geometry *x = &g->operands[side];
    tb_program_define(program, side == TB_A ? "A_TYPE" : "B_TYPE", tb_type_name(x->type));
    tb_program_define_number(program, side == TB_A ? "A_BITS" : "B_BITS", tb_type_bits(x->type));
    tb_program_define_number(program, side == TB_A ? "A_K_MAJOR" : "B_K_MAJOR", x->k_major);
  }
  define_shape(program, "TILE", c->tile);
  define_shape(program, "INSTRUCTION", c->instruction);
  tb_program_define(program, "ACCUMULATOR_TYPE", tb_type_name(accumulator));
  tb_program_define_number(program, "ARCH", c->arch);
  tb_program_define_number(program, "BLOCKS_PER_SM", g->blocks_per_sm);
  tb_program_define_number(program, "MMA_THREADS", g->mma_threads);
  /* PTX 8.4 brought fp8 mma, and wgmma on one signed and one unsigned operand. */
  if (c->kind == TB_MMA ? tb_type_is_fp8(c->types.a)
                        : c->kind == TB_WGMMA && tb_type_is_integer(c->types.a) && c->types.a != c->types.b)
    program->oldest_nvrtc = 1204;
  if (instructions[c->kind]) tb_program_define_number(program, instructions[c->kind], 1);
}

void tb_define_pipeline(tb_program *program, const tb_config *c, const tb_geometry *g, const char *mma_header,
                        int loader_threads) {
  tb_program_define(program, "MMA_HEADER", mma_header);
  define_shape(program, "WARP", c->warp);
  tb_program_define_number(program, "CLUSTER_M", c->cluster.m);
  tb_program_define_number(program, "CLUSTER_N", c->cluster.n);
  tb_program_define_number(program, "WARPS_K", g->warps_k);
  tb_program_define_number(program, "THREADS", g->threads);
  tb_program_define_number(program, "LOADER_THREADS", loader_threads);
  tb_program_define_number(program, "PROMOTES_ACCUMULATORS", g->promotes);
  tb_program_define_number(program, "CONJUGATE_A", c->conjugate_a);
  tb_program_define_number(program, "CONJUGATE_B", c->conjugate_b);
  tb_program_define_number(program, "STAGES", c->stages);
  tb_program_define_number(program, "STAGE_BYTES", g->stage_bytes);
  tb_program_define_number(program, "INTERMEDIATE_AT", g->intermediate_at);
  tb_program_define_number(program, "A_BYTES", g->operands[TB_A].bytes);
  tb_program_define_number(program, "A_PITCH", g->operands[TB_A].pitch);
  tb_program_define_number(program, "B_PITCH", g->operands[TB_B].pitch);
  tb_program_define_number(program, "EPI_TILE_PITCH", g->epi_tile_pitch);
  tb_program_define_number(program, "EPI_TILE_BYTES", g->epi_tile_bytes);
  tb_program_define_number(program, "EPI_TILES", g->epi_tiles);
}

bool tb_helper_program(const tb_config *config, tb_phase phase, tb_program *program, tb_block_shape *block) {
  if (phase == TB_PREPASS) {
    *program = (tb_program){.file = "prepass/repack.c", .entry = "tilebed_repack"};
    *block = (tb_block_shape){REPACK_THREADS, 0};
    tb_program_define_number(program, "A_ELEMENT_BYTES", tb_type_bytes(config->types.a));
    tb_program_define_number(program, "B_ELEMENT_BYTES", tb_type_bytes(config->types.b));
    return tb_config_repacks(config);
  }
  const tb_geometry g = tb_geometry_of(config);
  *program = (tb_program){.file = "epilogue/reduce.c", .entry = "tilebed_reduce"};
  *block = (tb_block_shape){REDUCE_THREADS, 0};
  define_epilogue(program, config, &g);
  return phase == TB_REDUCE && g.can_split_k;
}

bool tb_config_phase(const tb_config *config, tb_phase phase, tb_program *program, tb_block_shape *block) {
  return config->family->program(config, phase, program, block);
}

void tb_config_program(const tb_config *config, tb_program *program) {
  tb_config_phase(config, TB_MAINLOOP, program, &(tb_block_shape){0});
}

tb_config tb_shipped_form(const tb_config *config) {
  return config->family->shipped_form ? config->family->shipped_form(config) : *config;
}
