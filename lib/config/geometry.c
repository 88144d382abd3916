#include "config/geometry.h"

#include "base/arithmetic.h"
#include "config/family.h"
#include "config/instructions.h"

tb_geometry tb_geometry_of(const tb_config *config) { return config->family->geometry(config); }

tilebed_type tb_wide_accumulator_type(tb_types types) {
  return types.accumulator == TILEBED_F16 ? TILEBED_F32 : types.accumulator;
}

int tb_accumulator_bytes(const tb_config *c) {
  return tb_widens_to_f64(c) ? 8 : tb_type_bytes(c->types.accumulator);
}

int tb_shared_bytes_for_fewer_than(int blocks, const tb_device_info *device) {
  return (device->shared_bytes_per_block + TB_BLOCK_RESERVE_BYTES) / blocks - TB_BLOCK_RESERVE_BYTES + 1;
}

tb_tile_geometry tb_operand_tile(const tb_config *c, tb_side side, tilebed_type type, bool k_major) {
  const int extent = side == TB_A ? c->tile.m : c->tile.n;
  return (tb_tile_geometry){.type = type,
                            .k_major = k_major,
                            .strided_extent = k_major ? extent : c->tile.k,
                            .contiguous_bytes = (k_major ? c->tile.k : extent) * tb_type_bits(type) / 8,
                            .multicast = side == TB_A ? c->cluster.n : c->cluster.m};
}

tb_geometry tb_start_geometry(const tb_config *c, tb_tile_geometry a, tb_tile_geometry b, int mma_threads,
                              bool promotes) {
  const int planes = c->operation->planes, warps_k = c->tile.k / c->warp.k;
  const int bytes = TB_MAX(tb_accumulator_bytes(c), c->kind == TB_SIMT ? 4 : 2);
  const int short_sums = promotes ? c->instruction.m * c->instruction.n / mma_threads : 0;
  return (tb_geometry){
      .operands = {a, b},
      .planes = planes,
      .stage_bytes = planes * (a.bytes + b.bytes),
      .warps = c->tile.m / c->warp.m * (c->tile.n / c->warp.n) * warps_k * (mma_threads / 32),
      .warps_k = warps_k,
      .mma_threads = mma_threads,
      .accumulator_registers = planes * c->warp.m * c->warp.n * bytes / 4 / mma_threads + short_sums,
      .promotes = promotes,
      .can_split_k = tb_config_splits_k(c)};
}

int tb_conflict_free_pitch(int bytes, int unit) { return (int)tb_round_up(bytes, unit) | unit; }

void tb_set_epilogue_tile(const tb_config *c, tb_geometry *g, int m, int n, int threads) {
  const bool row_major = c->d_layout != TILEBED_COLUMN_MAJOR;
  g->epi_tile_m = m, g->epi_tile_n = n, g->epi_tile_threads = threads;
  g->epi_tile_pitch = tb_conflict_free_pitch((row_major ? n : m) * tb_type_bytes(c->types.accumulator), 16);
  g->epi_tile_bytes = (row_major ? m : n) * g->epi_tile_pitch;
  g->epi_tiles = c->warp.m / TB_MAX(g->mma_threads / 32, 1) / m * (c->warp.n / n);
  const int widest = 16 / TB_MAX(2, tb_type_bytes(c->types.d));
  g->vector = TB_MIN(TB_MIN(widest, m * n / threads), tb_power_of_two_in(row_major ? n : m));
}

void tb_set_tensor_epilogue_tile(const tb_config *c, tb_geometry *g, bool short_of_registers) {
  const int accumulators = c->warp.m * c->warp.n / g->mma_threads;
  const bool small = short_of_registers || g->planes == 2 || accumulators > 128 ||
                     (accumulators == 128 && !tb_config_splits_k(c));
  tb_set_epilogue_tile(c, g, TB_MIN(tb_power_of_two_in(c->warp.m), 16),
                       TB_MIN(tb_power_of_two_in(c->warp.n), small ? 16 : 32), 32);
}

int tb_intermediate_bytes(const tb_config *c, const tb_geometry *g) {
  return (int)tb_divide_up(c->intermediate_n, c->tile.k) * g->operands[TB_A].bytes;
}

int tb_epilogue_registers(const tb_config *c, const tb_geometry *g) {
  enum { ADDRESS_REGISTERS = 40, SECOND_PLANE_REGISTERS = 16 };
  const int fragment = g->epi_tile_m * g->epi_tile_n / g->epi_tile_threads;
  const int values = 2 * g->planes * fragment * tb_type_bytes(tb_wide_accumulator_type(c->types)) / 4;
  return ADDRESS_REGISTERS + values + (g->planes - 1) * SECOND_PLANE_REGISTERS;
}

int tb_fitting_blocks(const tb_config *c, const tb_geometry *g, int registers) {
  const int by_registers = TB_SM_REGISTERS / 4 / 32 / (int)tb_round_up(registers, 8) * 4 / (g->threads / 32);
  const int by_memory =
      (tb_arch_shared_bytes(c->arch) + TB_BLOCK_RESERVE_BYTES) / (g->shared_bytes + TB_BLOCK_RESERVE_BYTES);
  /* What any device that runs the kernel allows. */
  const int by_threads = TB_MIN(1024 / g->threads, c->arch == 90 ? 32 : 16);
  return TB_MAX(1, TB_MIN(by_registers, TB_MIN(by_memory, by_threads)));
}
