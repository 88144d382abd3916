/* From a configuration to the source files and defines of its kernels. */
#include "config/geometry.h"

#include <stdio.h>
#include <string.h>

static void define_word(tb_program *program, const char *name, const char *value) {
  const size_t used = strlen(program->defines);
  snprintf(program->defines + used, sizeof program->defines - used, "%s%s=%s", used ? " " : "", name, value);
}

static void define(tb_program *program, const char *name, int value) {
  char digits[12];
  snprintf(digits, sizeof digits, "%d", value);
  define_word(program, name, digits);
}

static void define_shape(tb_program *program, const char *prefix, tb_shape shape) {
  const int sides[] = {shape.m, shape.n, shape.k};
  for (int i = 0; i < 3; i++) {
    char name[24];
    snprintf(name, sizeof name, "%s_%c", prefix, "MNK"[i]);
    define(program, name, sides[i]);
  }
}

/* What finish.h needs. */
static void define_output(tb_program *program, const tb_config *c, const tb_geometry *g) {
  static const char *const batching[] = {[TB_GEMM] = "BATCH_STRIDED",
                                         [TB_GEMM_BATCHED] = "BATCH_STRIDED",
                                         [TB_GEMM_ARRAY] = "BATCH_ARRAY",
                                         [TB_GEMM_GROUPED] = "BATCH_GROUPED"};
  define_word(program, "BATCHING", batching[c->operation]);
  define_word(program, "SUM_TYPE", tb_type_name(tb_sum_type(c->types)));
  define_word(program, "SCALAR_TYPE", tb_type_name(tb_scalar_type(c->types)));
  define_word(program, "D_TYPE", tb_type_name(c->types.d));
  define(program, "VECTOR", g->vector);
}

static void define_mainloop(tb_program *program, const tb_config *c, const tb_geometry *g) {
  define_word(program, "A_TYPE", tb_type_name(c->types.a));
  define_word(program, "B_TYPE", tb_type_name(c->types.b));
  define_word(program, "ACCUMULATOR_TYPE", tb_type_name(c->types.accumulator));
  define_shape(program, "TILE", c->tile);
  define_shape(program, "WARP", c->warp);
  define_shape(program, "INSTRUCTION", c->instruction);
  define(program, "CLUSTER_M", c->cluster.m);
  define(program, "CLUSTER_N", c->cluster.n);
  define(program, "WARPS_K", g->warps_k);
  define(program, "ARCH", c->arch);
  define(program, "THREADS", g->threads);
  define(program, "LOADER_THREADS", c->kind == TB_WGMMA ? 128 : g->threads);
  define(program, "BLOCKS_PER_SM", g->blocks_per_sm);
  define(program, "PROMOTE_SUMS", g->promote);
  define(program, "STAGES", c->stages);
  define(program, "STAGE_BYTES", g->stage_bytes);
  define(program, "A_BYTES", g->operands[TB_A].bytes);
  define(program, "A_K_MAJOR", g->operands[TB_A].k_major);
  define(program, "B_K_MAJOR", g->operands[TB_B].k_major);
  define(program, "A_PITCH", g->operands[TB_A].pitch);
  define(program, "B_PITCH", g->operands[TB_B].pitch);
  define(program, "D_ROW_MAJOR", c->d_layout == TILEBED_ROW_MAJOR);
  define(program, "PATCH_M", g->patch_m);
  define(program, "PATCH_N", g->patch_n);
  define(program, "PATCH_PITCH", g->patch_pitch);
  define(program, "PATCH_BYTES", g->patch_bytes);
  define(program, "PATCHES", g->patches);
}

static void define_hopper(tb_program *program, const tb_geometry *g) {
  define(program, "MATRIX_WGMMA", 1);
  define(program, "PRODUCER_REGISTERS", g->producer_registers);
  define(program, "CONSUMER_REGISTERS", g->consumer_registers);
  define(program, "STORE_BYTES", g->store_bytes);
  define(program, "STASH_AT", g->stash_at);
  define(program, "WARP_STASH_BYTES", g->warp_stash_bytes);
  define(program, "BARRIERS_AT", g->barriers_at);
}

void tb_config_program(const tb_config *config, tb_program *program) {
  const tb_geometry g = tb_geometry_of(config);
  *program = config->kind == TB_WGMMA ? (tb_program){.file = "hopper.c", .entry = "tilebed_hopper"}
                                      : (tb_program){.file = "multistage.c", .entry = "tilebed_multistage"};
  define_output(program, config, &g);
  define_mainloop(program, config, &g);
  switch (config->kind) {
  case TB_SIMT: define(program, "LANES_M", g.lanes_m); break;
  case TB_WMMA: define(program, "MATRIX_WMMA", 1); break;
  case TB_MMA: define(program, "MATRIX_MMA", 1); break;
  case TB_WGMMA: define_hopper(program, &g); break;
  }
}

void tb_config_reduce_program(const tb_config *config, tb_program *program) {
  const tb_geometry g = tb_geometry_of(config);
  *program = (tb_program){.file = "reduce.c", .entry = "tilebed_reduce"};
  define_output(program, config, &g);
}

void tb_config_repack_program(const tb_config *config, tb_program *program) {
  *program = (tb_program){.file = "repack.c", .entry = "tilebed_repack"};
  define(program, "ELEMENT_BYTES", tb_type_bytes(config->types.a));
}

tb_block_shape tb_config_block(const tb_config *config) {
  const tb_geometry g = tb_geometry_of(config);
  return (tb_block_shape){g.threads, g.shared_bytes};
}
