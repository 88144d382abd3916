/* From a configuration to the source files and defines of its kernels. */
#include "config/geometry.h"
#include "config/rules.h"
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

/* What finish.h needs. */
static void define_output(tb_program *program, const tb_config *c, const tb_geometry *g) {
  static const char *const batchings[] = {[TILEBED_SINGLE] = "BATCH_STRIDED",
                                          [TILEBED_STRIDED] = "BATCH_STRIDED",
                                          [TILEBED_ARRAY] = "BATCH_ARRAY",
                                          [TILEBED_GROUPED] = "BATCH_GROUPED"};
  tb_program_define(program, "BATCHING", batchings[tb_batching_of(c->operation)]);
  tb_program_define_number(program, "PARAMETER_SETS", g->planes == 2 || c->middle ? 2 : 1);
  tb_program_define_number(program, "PLANES", g->planes);
  tb_program_define_number(program, "LIMBS", g->parts);
  tb_program_define_number(program, "INTERMEDIATE_N", c->middle);
  tb_program_define_number(program, "INTERLEAVED", c->d_layout == TILEBED_INTERLEAVED_32);
  tb_program_define(program, "WIDE_ACCUMULATOR_TYPE", tb_type_name(tb_sum_type(c->types)));
  tb_program_define(program, "SCALAR_TYPE", tb_type_name(tb_scalar_type(c->types)));
  tb_program_define(program, "D_TYPE", tb_type_name(c->types.d));
  tb_program_define_number(program, "D_ROW_MAJOR", c->d_layout != TILEBED_COLUMN_MAJOR);
  tb_program_define_number(program, "EPI_TILE_M", g->patch_m);
  tb_program_define_number(program, "EPI_TILE_N", g->patch_n);
  tb_program_define_number(program, "EPI_TILE_THREADS", c->direct ? 1 : 32);
  tb_program_define_number(program, "VECTOR", g->vector);
}

static void define_inputs(tb_program *program, const tb_config *c, const tb_geometry *g) {
  tb_program_define(program, "A_TYPE", tb_type_name(tb_fed_types(c).a));
  tb_program_define(program, "B_TYPE", tb_type_name(tb_fed_types(c).b));
  tb_program_define_number(program, "A_K_MAJOR", g->operands[TB_A].k_major);
  tb_program_define_number(program, "B_K_MAJOR", g->operands[TB_B].k_major);
  define_shape(program, "TILE", c->tile);
  tb_program_define_number(program, "ARCH", c->arch);
  tb_program_define_number(program, "BLOCKS_PER_SM", g->blocks_per_sm);
}

static void define_mainloop(tb_program *program, const tb_config *c, const tb_geometry *g) {
  define_shape(program, "WARP", c->warp);
  tb_program_define_number(program, "CLUSTER_M", c->cluster.m);
  tb_program_define_number(program, "CLUSTER_N", c->cluster.n);
  tb_program_define_number(program, "WARPS_K", g->warps_k);
  tb_program_define_number(program, "THREADS", g->threads);
  tb_program_define_number(program, "LOADER_THREADS", c->kind == TB_WGMMA ? 128 : g->threads);
  tb_program_define_number(program, "PROMOTES_ACCUMULATORS", g->promote);
  tb_program_define_number(program, "CONJUGATE_A", c->conjugate_a);
  tb_program_define_number(program, "CONJUGATE_B", c->conjugate_b);
  tb_program_define_number(program, "STAGES", c->stages);
  tb_program_define_number(program, "STAGE_BYTES", g->stage_bytes);
  tb_program_define_number(program, "INTERMEDIATE_AT", g->middle_at);
  tb_program_define_number(program, "A_BYTES", g->operands[TB_A].bytes);
  tb_program_define_number(program, "A_PITCH", g->operands[TB_A].pitch);
  tb_program_define_number(program, "B_PITCH", g->operands[TB_B].pitch);
  tb_program_define_number(program, "EPI_TILE_PITCH", g->patch_pitch);
  tb_program_define_number(program, "EPI_TILE_BYTES", g->patch_bytes);
  tb_program_define_number(program, "EPI_TILES", g->patches);
}

static void define_hopper(tb_program *program, const tb_config *c, const tb_geometry *g) {
  tb_program_define_number(program, "LOADS_BY_TMA", tb_loads_by_tma(c));
  tb_program_define_number(program, "MATRIX_WGMMA", 1);
  /* Groups and arrays stream long rows, and gain 4% from this. */
  if (c->operation == TB_GEMM_ARRAY || c->operation == TB_GEMM_GROUPED)
    tb_program_define_number(program, "FETCH_BYTES", 256);
  tb_program_define_number(program, "A_IN_REGISTERS", g->a_in_registers);
  tb_program_define_number(program, "PRODUCER_REGISTERS", g->producer_registers);
  tb_program_define_number(program, "CONSUMER_REGISTERS", g->consumer_registers);
  tb_program_define_number(program, "STORE_BYTES", g->store_bytes);
  tb_program_define_number(program, "STORE_STAGE_BOXES", g->parcel_boxes);
  tb_program_define_number(program, "SPARE_REGISTERS", g->spare_registers);
  tb_program_define_number(program, "EPI_SMEM_AT", g->stash_at);
  tb_program_define_number(program, "WARP_EPI_SMEM_BYTES", g->warp_stash_bytes);
  tb_program_define_number(program, "BARRIERS_AT", g->barriers_at);
}

void tb_config_program(const tb_config *config, tb_program *program) {
  const tb_geometry g = tb_geometry_of(config);
  *program = config->kind == TB_WGMMA ? (tb_program){.file = "hopper.c", .entry = "tilebed_hopper"}
                                      : (tb_program){.file = "multistage.c", .entry = "tilebed_multistage"};
  if (config->direct) *program = (tb_program){.file = "direct.c", .entry = "tilebed_direct"};
  program->blocks_per_sm = g.producer_registers ? 1 : g.blocks_per_sm; /* their split allows no fewer */
  /* PTX 8.4 brought fp8 mma, and wgmma on one signed and one unsigned operand. */
  if (config->kind == TB_MMA ? tb_type_is_fp8(tb_fed_types(config).a) && !config->direct
                             : config->kind == TB_WGMMA && tb_type_is_integer(config->types.a) &&
                                   config->types.a != config->types.b)
    program->oldest_nvrtc = 1204;
  define_output(program, config, &g);
  define_inputs(program, config, &g);
  define_shape(program, "INSTRUCTION", config->instruction);
  /* A direct kernel has no use for narrow sums. */
  tb_program_define(program, "ACCUMULATOR_TYPE",
                    tb_type_name(config->direct ? tb_sum_type(config->types) : config->types.accumulator));
  tb_program_define_number(program, "MMA_THREADS", g.team);
  if (config->direct)
    tb_program_define_number(program, "SEVERAL_TILES", g.several_tiles);
  else
    define_mainloop(program, config, &g);
  switch (config->kind) {
  case TB_SIMT: tb_program_define_number(program, "LANES_M", g.lanes_m); break;
  case TB_WMMA: tb_program_define_number(program, "MATRIX_WMMA", 1); break;
  case TB_MMA: tb_program_define_number(program, "MATRIX_MMA", 1); break;
  case TB_WGMMA: define_hopper(program, config, &g); break;
  }
}

tb_config tb_config_fallback(const tb_config *config) {
  tb_config plain = {.arch = 90,
                     .kind = TB_MMA,
                     .types = config->types,
                     .a_layout = config->a_layout,
                     .b_layout = config->b_layout,
                     .d_layout = config->d_layout,
                     .tile = {128, 128, 32},
                     .warp = {32, 64, 32}};
  tb_config_complete(&plain);
  return plain;
}

static bool preparation(const tb_config *config, tb_program *program, tb_block_shape *block) {
  if (config->split) {
    *program = (tb_program){.file = "split.c", .entry = "tilebed_split"};
    *block = (tb_block_shape){LIMBS_THREADS, LIMBS_SHARED_BYTES};
    tb_program_define_number(program, "LIMBS", tb_geometry_of(config).parts);
  } else {
    *program = (tb_program){.file = "repack.c", .entry = "tilebed_repack"};
    *block = (tb_block_shape){REPACK_THREADS, 0};
    tb_program_define_number(program, "ELEMENT_BYTES", tb_type_bytes(config->types.a));
  }
  return tb_config_prepares(config);
}

bool tb_config_phase(const tb_config *config, tb_phase phase, tb_program *program, tb_block_shape *block) {
  if (phase == TB_PREPARE) return preparation(config, program, block);
  if (phase == TB_REDUCE) {
    const tb_geometry g = tb_geometry_of(config);
    *program = (tb_program){.file = "reduce.c", .entry = "tilebed_reduce"};
    *block = (tb_block_shape){REDUCE_THREADS, 0};
    define_output(program, config, &g);
    return g.can_split_k;
  }
  if (phase == TB_FALL_BACK && !(config->split && config->types.a == TILEBED_F32)) return false;
  const tb_config multiplier = phase == TB_FALL_BACK ? tb_config_fallback(config) : *config;
  tb_config_program(&multiplier, program);
  *block = tb_config_block(&multiplier);
  return true;
}

tb_block_shape tb_config_block(const tb_config *config) {
  const tb_geometry g = tb_geometry_of(config);
  return (tb_block_shape){g.threads, g.shared_bytes};
}
