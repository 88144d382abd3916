/* The threads, registers and shared memory of an SM90 kernel, and the defines that tell it so. */
#include "base/arithmetic.h"
#include "config/program.h"
#include "config/sparse.h"
#include "families/sm90/im2col.h"
#include "families/sm90/sm90.h"

#include <math.h>

enum {
  STORING_REGISTERS =
      40,            /* besides accumulators and fragments, that a consumer needs to store a held stage */
  TMA_REGISTERS = 40 /* of a producer that loads by TMA */
};

tb_types tb_sm90_mma_types(const tb_config *c) {
  tb_types types = c->types;
  if (c->family == &tb_sm90_emulated) types.a = types.b = types.a == TILEBED_S32 ? TILEBED_U8 : TILEBED_F16;
  return types;
}

int tb_sm90_limbs(const tb_config *c) {
  return tb_type_bits(c->types.a) / tb_type_bits(tb_sm90_mma_types(c).a);
}

/* Tensor cores keep too few bits of a sum for fp8, and for emulated f32. */
bool tb_sm90_promotes(const tb_config *c) { return tb_type_is_fp8(c->types.a) || c->types.a == TILEBED_F32; }

bool tb_sm90_a_in_registers(const tb_geometry *g) {
  return !g->operands[TB_A].k_major && tb_type_bits(g->operands[TB_A].type) != 16;
}

/* Three consumers have few registers, and need a small epilogue buffer to leave room for a fourth stage. */
static bool is_cramped(const tb_config *c) { return c->tile.m == 192 && c->tile.n > 128; }

int tb_sm90_store_bytes(const tb_config *c) {
  const int row_bytes = c->tile.n * tb_type_bytes(c->types.d);
  if (c->d_layout == TILEBED_COLUMN_MAJOR || c->tile.n % 16 || row_bytes % 32) return 0;
  return TB_MIN(tb_power_of_two_in(row_bytes), is_cramped(c) ? 64 : 128);
}

/* wgmma transposes only 16-bit types, and only whole swizzle widths of them. Registers can do it for an A
 * whose accumulators are not promoted. Any other operand is made K-major by a prepass. */
static tb_tile_geometry operand_tile(const tb_config *c, tb_side side) {
  const tilebed_type type = tb_input_type(tb_sm90_mma_types(c), side);
  const bool transposes =
      tb_type_bits(type) == 16
          ? (side == TB_A ? c->tile.m : c->tile.n) % 16 == 0
          : side == TB_A && !tb_sm90_promotes(c) && c->warp.m == 64 && c->tile.k % (8 * c->cluster.n) == 0;
  tb_tile_geometry t = tb_operand_tile(c, side, type,
                                       tb_is_k_major(side, tb_input_layout(c, side)) || !transposes ||
                                           c->family->has_own_prepass);
  t.contiguous_bytes >>= tb_is_compressed(c, side);
  t.pitch = TB_MIN(tb_power_of_two_in(t.contiguous_bytes), 128);
  t.bytes = (int)tb_round_up(t.strided_extent * t.contiguous_bytes + tb_metadata_bytes(c, side), 1024);
  return t;
}

static bool is_short_of_registers(const tb_config *c, const tb_geometry *g) {
  const int accumulators = c->warp.m * c->warp.n / g->mma_threads;
  const bool long_epilogue = tb_type_bytes(c->types.d) == 1 || c->d_layout == TILEBED_COLUMN_MAJOR;
  return (c->tile.m > 64 && accumulators >= 64 && long_epilogue) || (c->tile.m == 192 && g->loads_by_tma) ||
         (accumulators == 128 && tb_sm90_a_in_registers(g));
}

/* The producer gives up registers where several consumers have the multiprocessor to themselves, and where
 * two blocks with one consumer each share it. The second is then the next launch's, starting up. */
static void share_registers(const tb_config *c, tb_sm90_geometry *own) {
  tb_geometry *g = &own->common;
  const int consumers = g->warps / 4, half = TB_SM_REGISTERS / 2 / g->threads,
            accumulators = g->accumulator_registers;
  const int fragments =
      tb_sm90_a_in_registers(g) ? c->warp.m * c->tile.k * tb_type_bytes(c->types.a) / 4 / 128 + 8 : 0;
  const int needed = accumulators + TB_MAX(tb_epilogue_registers(c, g), fragments + STORING_REGISTERS);
  const bool pairs = g->loads_by_tma && consumers == 1 && tb_fitting_blocks(c, g, needed) <= 2 &&
                     needed <= 2 * half - TMA_REGISTERS && tb_fitting_blocks(c, g, half) == 2;
  g->blocks_per_sm = pairs ? 2 : tb_fitting_blocks(c, g, needed);
  if (!pairs && (consumers == 1 || g->blocks_per_sm > 1)) return;
  const int copying_registers = accumulators <= 64                             ? 104
                                : g->planes == 2 || !g->operands[TB_B].k_major ? 88
                                                                               : 72;
  own->producer_registers = !g->loads_by_tma ? copying_registers : consumers == 3 ? 32 : TMA_REGISTERS;
  const int even_share = TB_SM_REGISTERS / g->blocks_per_sm / g->threads / 8 * 8;
  own->consumer_registers = (even_share * (consumers + 1) - own->producer_registers) / consumers / 8 * 8;
  if (g->loads_by_tma && !g->promotes && consumers == 2 && accumulators <= 128)
    own->spare_registers = TB_MAX(own->consumer_registers - accumulators - fragments - STORING_REGISTERS, 0);
}

tb_sm90_geometry tb_sm90_lay_out(const tb_config *c) {
  tb_sm90_geometry own = {
      .common = tb_start_geometry(c, operand_tile(c, TB_A), operand_tile(c, TB_B), 128, tb_sm90_promotes(c))};
  tb_geometry *g = &own.common;
  /* A tensor map needs an address that the host knows, and aligned rows, which only a repack can promise. */
  g->loads_by_tma = tb_config_repacks(c) || c->family == &tb_sm90_im2col;
  g->is_persistent = true;
  g->math = c->types.a == TILEBED_F32 ? TILEBED_MATH_SPLIT : TILEBED_MATH_PLAIN;
  tb_set_tensor_epilogue_tile(c, g, is_short_of_registers(c, g));
  const int consumers = g->warps / 4, box_bytes = 16 * tb_sm90_store_bytes(c);
  g->threads = (consumers + 1) * 128;

  const int half_of_outputs = c->warp.m / 4 * c->tile.n * tb_type_bytes(c->types.d) / 2;
  const int store_stage_bytes = TB_MIN(half_of_outputs, is_cramped(c)                      ? 1024
                                                        : consumers == 1 && c->stages >= 6 ? 4096
                                                                                           : 2048);
  if (box_bytes) own.store_stage_boxes = 1 << ilogb(TB_MAX(1, store_stage_bytes / box_bytes));
  own.epi_smem_at = c->stages * g->stage_bytes;
  own.warp_epi_smem_bytes =
      (int)tb_round_up(TB_MAX(g->planes * g->epi_tile_bytes, 2 * own.store_stage_boxes * box_bytes), 1024);
  g->intermediate_at = own.epi_smem_at + g->warps * own.warp_epi_smem_bytes;
  own.barriers_at = g->intermediate_at + tb_intermediate_bytes(c, g);
  g->shared_bytes = own.barriers_at + 16 * c->stages;
  g->can_cluster_split = g->can_split_k && c->cluster.m * c->cluster.n == 1 &&
                         c->tile.m * c->tile.n * tb_type_bytes(c->types.accumulator) <= own.epi_smem_at;
  share_registers(c, &own);
  return own;
}

tb_geometry tb_sm90_common_geometry(const tb_config *config) { return tb_sm90_lay_out(config).common; }

void tb_sm90_program(const tb_config *c, const char *file, const char *entry, tb_program *program,
                     tb_block_shape *block) {
  const tb_sm90_geometry own = tb_sm90_lay_out(c);
  const tb_geometry *g = &own.common;
  tb_start_program(program, file, entry, c, g, c->types.accumulator);
  if (own.producer_registers) program->blocks_per_sm = 1; /* setmaxnreg's shares allow no retry with fewer */
  tb_define_pipeline(program, c, g, "sm90/mma.h", 128);
  tb_program_define_number(program, "LOADS_BY_TMA", g->loads_by_tma);
  /* Groups and arrays stream long rows, and gain 4% from this. */
  if (!tb_is_strided(c->batching) && g->planes == 1) tb_program_define_number(program, "FETCH_BYTES", 256);
  tb_program_define_number(program, "A_IN_REGISTERS", tb_sm90_a_in_registers(g));
  tb_program_define_number(program, "PRODUCER_REGISTERS", own.producer_registers);
  tb_program_define_number(program, "CONSUMER_REGISTERS", own.consumer_registers);
  tb_program_define_number(program, "STORE_BYTES", tb_sm90_store_bytes(c));
  tb_program_define_number(program, "STORE_STAGE_BOXES", own.store_stage_boxes);
  tb_program_define_number(program, "SPARE_REGISTERS", own.spare_registers);
  tb_program_define_number(program, "EPI_SMEM_AT", own.epi_smem_at);
  tb_program_define_number(program, "WARP_EPI_SMEM_BYTES", own.warp_epi_smem_bytes);
  tb_program_define_number(program, "BARRIERS_AT", own.barriers_at);
  tb_sm90_define_register_epilogue(program, c);
  *block = (tb_block_shape){g->threads, g->shared_bytes};
}
