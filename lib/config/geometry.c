#include "config/geometry.h"

#include "base/arithmetic.h"
#include "config/instructions.h"
#include "kernels/parameters.h"

#include <math.h>

enum {
  SM_REGISTERS = 65536,
  BLOCK_RESERVE_BYTES = 1024, /* shared memory that the hardware keeps for each block */
  /* Registers besides sums and fragments that keep each part of a kernel from spilling. */
  MAINLOOP_REGISTERS = 32,
  EPILOGUE_REGISTERS = 40,
  DESTINATION_REGISTERS = 8,
  SENDING_REGISTERS = 40,
  TMA_REGISTERS = 40,
  SMALL_STASH_BYTES = 40 * 1024 /* worth having, so that a cluster can divide k, even if no stage needs it */
};

static int lowest_bit(int value) { return value & -value; }
static int round_up(int value, int unit) { return (int)tb_round_up(value, unit); }

/* The least odd multiple of `unit` that holds `bytes`: lines this far apart start in different banks. */
static int spread(int bytes, int unit) { return round_up(bytes, unit) | unit; }

tilebed_type tb_sum_type(tb_types types) {
  return types.accumulator == TILEBED_F16 ? TILEBED_F32 : types.accumulator;
}

tb_types tb_fed_types(const tb_config *c) {
  tb_types types = c->types;
  if (c->split) types.a = types.b = types.a == TILEBED_S32 ? TILEBED_U8 : TILEBED_F16;
  return types;
}

int tb_held_sum_bytes(const tb_config *c) {
  return tb_widens_to_f64(c) ? 8 : tb_type_bytes(c->types.accumulator);
}

bool tb_is_k_major(tb_side side, tilebed_layout layout) {
  return layout == TILEBED_INTERLEAVED_32 || (layout == TILEBED_ROW_MAJOR) == (side == TB_A);
}

/* TMA needs a tensor map, which the host can make only for a matrix whose address it knows, and aligned
 * lines, which only a plain product's operands are repacked to get. */
bool tb_loads_by_tma(const tb_config *c) { return c->kind == TB_WGMMA && tb_config_prepares(c); }

bool tb_promotes_sums(const tb_config *c) {
  return c->kind != TB_SIMT && (tb_type_is_fp8(c->types.a) || (c->split && c->types.a == TILEBED_F32));
}

static tb_tile_geometry tile_geometry(const tb_config *c, tb_side side) {
  const int extent = side == TB_A ? c->tile.m : c->tile.n, bytes = tb_type_bytes(tb_fed_types(c).a);
  tb_tile_geometry t = {.k_major = tb_is_k_major(side, side == TB_A ? c->a_layout : c->b_layout),
                        .sharers = side == TB_A ? c->cluster.n : c->cluster.m};
  /* wgmma transposes only 16-bit types, and only whole swizzle widths of them. Registers can do it for an A
   * whose sums are not promoted. */
  const bool transposes = bytes == 2 ? extent % 16 == 0
                                     : side == TB_A && !tb_promotes_sums(c) && c->warp.m == 64 &&
                                           c->tile.k % (8 * t.sharers) == 0;
  if (c->kind == TB_WGMMA && (!transposes || c->split)) t.k_major = true;
  t.lines = t.k_major ? extent : c->tile.k;
  t.line_bytes = (t.k_major ? c->tile.k : extent) * bytes;
  if (c->kind == TB_WGMMA) {
    t.pitch = TB_MIN(lowest_bit(t.line_bytes), 128);
    t.bytes = round_up(t.lines * t.line_bytes, 1024);
  } else if (c->kind == TB_SIMT && !(t.k_major && bytes * c->instruction.k == 16)) {
    /* MN-major in shared memory. Only a transposing copy needs padding. */
    const int row_bytes = extent * bytes * c->instruction.k;
    t.pitch = t.k_major ? spread(row_bytes, 16) : round_up(row_bytes, 16);
    t.bytes = c->tile.k / c->instruction.k * t.pitch;
  } else { /* ldmatrix reads 16 bytes of each line at once, and plain fragment loads 32 */
    t.pitch = spread(t.line_bytes, bytes == 8 || (bytes == 4 && !t.k_major) ? 32 : 16);
    t.bytes = t.lines * t.pitch;
  }
  return t;
}

/* The grid of lanes that leaves each thread the fewest operands to load for its sums. */
static int simt_lanes_m(tb_shape warp) {
  int best = 0, fewest = 0;
  for (int lanes_m = 1; lanes_m <= 32; lanes_m *= 2) {
    if (warp.m % lanes_m || warp.n % (32 / lanes_m)) continue;
    const int operands = warp.m / lanes_m + warp.n / (32 / lanes_m);
    if (!best || operands < fewest) best = lanes_m, fewest = operands;
  }
  return best;
}

/* For the epilogue, which then takes smaller patches. */
static bool has_few_spare_registers(const tb_config *c, const tb_geometry *g) {
  const int sums = c->warp.m * c->warp.n / g->team;
  const bool long_epilogue = tb_type_bytes(c->types.d) == 1 || c->d_layout == TILEBED_COLUMN_MAJOR;
  if (g->planes == 2 || (c->kind == TB_WGMMA && c->tile.m > 64 && sums >= 64 && long_epilogue)) return true;
  if (c->kind == TB_WGMMA && c->tile.m == 192 && tb_loads_by_tma(c)) return true;
  return sums > 128 || (sums == 128 && (c->operation > TB_GEMM_BATCHED || g->a_in_registers));
}

static void shape_patches(const tb_config *c, tb_geometry *g) {
  const bool row_major = c->d_layout != TILEBED_COLUMN_MAJOR;
  if (c->direct) {
    g->patch_m = c->tile.m / (c->kind == TB_MMA ? 8 : 1);
    g->patch_n = c->tile.n / (c->kind == TB_MMA ? 4 : 1);
  } else if (c->kind == TB_SIMT) {
    const int longest_run = 16 / TB_MAX(4, c->instruction.k * tb_type_bytes(c->types.a)),
              lanes_n = 32 / g->lanes_m;
    g->patch_m = TB_MIN(lowest_bit(c->warp.m), g->lanes_m * longest_run);
    g->patch_n = TB_MIN(lowest_bit(c->warp.n), lanes_n * longest_run);
  } else if (c->kind == TB_WMMA) {
    g->patch_m = c->instruction.m;
    g->patch_n = c->instruction.n;
  } else {
    g->patch_m = TB_MIN(lowest_bit(c->warp.m), 16);
    g->patch_n = TB_MIN(lowest_bit(c->warp.n), has_few_spare_registers(c, g) ? 16 : 32);
  }
  g->patch_pitch = spread((row_major ? g->patch_n : g->patch_m) * tb_type_bytes(c->types.accumulator), 16);
  g->patch_bytes = (row_major ? g->patch_m : g->patch_n) * g->patch_pitch;
  g->patches = c->warp.m / (c->kind == TB_WGMMA ? 4 : 1) / g->patch_m * (c->warp.n / g->patch_n);
  const int widest = 16 / TB_MAX(2, tb_type_bytes(c->types.d));
  const int comb = g->patch_m * g->patch_n / (c->direct ? 1 : 32);
  g->vector = TB_MIN(TB_MIN(widest, comb), lowest_bit(row_major ? g->patch_n : g->patch_m));
}

static int fitting_blocks(const tb_config *c, const tb_geometry *g, int registers) {
  const int by_registers = SM_REGISTERS / 4 / 32 / round_up(registers, 8) * 4 / (g->threads / 32);
  const int by_memory =
      (tb_arch_shared_bytes(c->arch) + BLOCK_RESERVE_BYTES) / (g->shared_bytes + BLOCK_RESERVE_BYTES);
  const int by_threads =
      TB_MIN(1024 / g->threads, c->arch == 90 ? 32 : 16); /* what any device that runs it allows */
  return TB_MAX(1, TB_MIN(by_registers, TB_MIN(by_memory, by_threads)));
}

int tb_shared_bytes_for_fewer_than(int blocks, const tb_device_info *device) {
  return (device->shared_bytes_per_block + BLOCK_RESERVE_BYTES) / blocks - BLOCK_RESERVE_BYTES + 1;
}

static int middle_bytes(const tb_config *c, const tb_geometry *g) {
  return (int)tb_divide_up(c->middle, c->tile.k) * g->operands[TB_A].bytes;
}

static int epilogue_registers(const tb_config *c, const tb_geometry *g) {
  const int comb = g->patch_m * g->patch_n / (c->direct ? 1 : 32);
  const int values = 2 * g->planes * comb * tb_type_bytes(tb_sum_type(c->types)) / 4;
  return EPILOGUE_REGISTERS + values + (g->planes - 1) * 16;
}

static void lay_out_direct(const tb_config *c, tb_geometry *g) {
  const int sum = TB_MAX(4, tb_held_sum_bytes(c)), input = g->team > 1 ? tb_type_bytes(c->types.a) : sum;
  const int held = (c->tile.m * c->tile.n * sum + (c->tile.m + c->tile.n) * c->tile.k * input) / 4 / g->team;
  g->threads = DIRECT_THREADS;
  g->blocks_per_sm = fitting_blocks(c, g, TB_MAX(held + MAINLOOP_REGISTERS, epilogue_registers(c, g)));
  g->several_tiles = g->team > 1 && (c->tile.m * c->tile.n <= 16 * g->team || g->blocks_per_sm <= 2);
  /* The most that it may stage, which leaves an H100 room for those blocks, and for three at least. A launch
   * takes only what it needs. */
  const int share = (tb_arch_shared_bytes(90) + BLOCK_RESERVE_BYTES) / TB_MAX(g->blocks_per_sm, 3);
  g->shared_bytes = TB_MIN(share - BLOCK_RESERVE_BYTES, tb_arch_shared_bytes(c->arch));
}

static void lay_out_multistage(const tb_config *c, tb_geometry *g) {
  const int all_patches = g->warps * g->patches * g->patch_bytes;
  const bool whole = g->warps_k > 1 || (g->can_split_k && c->arch >= 80 && all_patches <= SMALL_STASH_BYTES);
  g->threads = g->warps * 32;
  g->middle_at =
      TB_MAX(c->stages * g->stage_bytes, whole ? all_patches : g->warps * g->planes * g->patch_bytes);
  g->shared_bytes = g->middle_at + middle_bytes(c, g);
  g->can_slice = g->can_split_k && all_patches <= g->middle_at;

  const int step_bytes = c->instruction.k * tb_type_bytes(c->types.a);
  int fragments = (c->warp.m + c->warp.n) * step_bytes / 128;
  if (c->kind == TB_WMMA || tb_widens_to_f64(c)) fragments *= 2;
  if (c->kind == TB_SIMT)
    fragments = (c->warp.m / g->lanes_m + c->warp.n * g->lanes_m / 32) * round_up(step_bytes, 4) / 4;
  const int held = c->arch < 80 ? g->stage_bytes / 4 / g->threads : 0;
  const int mainloop = g->planes * (2 * fragments + MAINLOOP_REGISTERS) + held;
  /* With few sums, a tile's destination is held throughout. */
  const int sums = g->sum_registers + (g->sum_registers <= 32 ? DESTINATION_REGISTERS : 0);
  g->blocks_per_sm = fitting_blocks(c, g, sums + TB_MAX(mainloop, epilogue_registers(c, g)));
}

static bool stores_in_boxes(const tb_config *c) {
  return c->d_layout != TILEBED_COLUMN_MAJOR && c->tile.n % 16 == 0 &&
         c->tile.n * tb_type_bytes(c->types.d) % 32 == 0;
}

/* The producer gives up registers where several consumers have the multiprocessor to themselves, and where
 * two blocks with one consumer each share it. The second is then the next launch's, starting up. */
static void share_hopper_registers(const tb_config *c, tb_geometry *g) {
  const int groups = g->warps / 4, half = SM_REGISTERS / 2 / g->threads;
  const bool tma = tb_loads_by_tma(c);
  const int fragments =
      g->a_in_registers ? c->warp.m * c->tile.k * tb_type_bytes(c->types.a) / 4 / 128 + 8 : 0;
  const int needed = g->sum_registers + TB_MAX(epilogue_registers(c, g), fragments + SENDING_REGISTERS);
  const bool pairs = tma && groups == 1 && fitting_blocks(c, g, needed) <= 2 &&
                     needed <= 2 * half - TMA_REGISTERS && fitting_blocks(c, g, half) == 2;
  g->blocks_per_sm = pairs ? 2 : fitting_blocks(c, g, needed);
  if (!pairs && (groups == 1 || g->blocks_per_sm > 1)) return;
  g->producer_registers = tma                                            ? groups == 3 ? 32 : TMA_REGISTERS
                          : g->sum_registers <= 64                       ? 104
                          : g->planes == 2 || !g->operands[TB_B].k_major ? 88
                                                                         : 72;
  const int even_share = SM_REGISTERS / g->blocks_per_sm / g->threads / 8 * 8;
  g->consumer_registers = (even_share * (groups + 1) - g->producer_registers) / groups / 8 * 8;
  if (tma && !g->promote && groups == 2 && g->sum_registers <= 128)
    g->spare_registers = TB_MAX(g->consumer_registers - g->sum_registers - fragments - SENDING_REGISTERS, 0);
}

static void lay_out_hopper(const tb_config *c, tb_geometry *g) {
  const int groups = g->warps / 4;
  /* Three consumers have few registers, and need a small stash to leave room for a fourth stage. */
  const bool cramped = groups == 3 && c->tile.n > 128;
  if (stores_in_boxes(c))
    g->store_bytes = TB_MIN(lowest_bit(c->tile.n * tb_type_bytes(c->types.d)), cramped ? 64 : 128);
  g->threads = (groups + 1) * 128;
  g->stash_at = c->stages * g->stage_bytes;
  const int half_of_rows = c->warp.m / 4 * c->tile.n * tb_type_bytes(c->types.d) / 2;
  const int parcel_bytes = TB_MIN(half_of_rows, cramped ? 1024 : groups == 1 && c->stages >= 6 ? 4096 : 2048);
  if (g->store_bytes) g->parcel_boxes = 1 << ilogb(TB_MAX(1, parcel_bytes / (16 * g->store_bytes)));
  g->warp_stash_bytes =
      round_up(TB_MAX(g->planes * g->patch_bytes, 2 * g->parcel_boxes * 16 * g->store_bytes), 1024);
  g->middle_at = g->stash_at + g->warps * g->warp_stash_bytes;
  g->barriers_at = g->middle_at + middle_bytes(c, g);
  g->shared_bytes = g->barriers_at + 16 * c->stages;
  g->can_slice = g->can_split_k && c->cluster.m * c->cluster.n == 1 &&
                 c->tile.m * c->tile.n * tb_type_bytes(c->types.accumulator) <= g->stash_at;
  share_hopper_registers(c, g);
}

tb_geometry tb_geometry_of(const tb_config *c) {
  tb_geometry g = {.operands = {tile_geometry(c, TB_A), tile_geometry(c, TB_B)},
                   .planes = tb_is_planar(c->operation) ? 2 : 1,
                   .parts = tb_type_bytes(c->types.a) / tb_type_bytes(tb_fed_types(c).a),
                   .warps_k = c->tile.k / c->warp.k,
                   .lanes_m = c->kind == TB_SIMT ? simt_lanes_m(c->warp) : 0,
                   .promote = tb_promotes_sums(c),
                   .can_split_k = c->operation <= TB_GEMM_BATCHED && !c->direct};
  g.a_in_registers = c->kind == TB_WGMMA && !g.operands[TB_A].k_major && tb_type_bytes(c->types.a) != 2;
  const int team = g.team = c->kind == TB_WGMMA ? 128 : c->direct && c->kind == TB_SIMT ? 1 : 32;
  const int sum_bytes = TB_MAX(tb_held_sum_bytes(c), c->kind == TB_SIMT ? 4 : 2);
  g.stage_bytes = g.planes * (g.operands[TB_A].bytes + g.operands[TB_B].bytes);
  g.warps = c->tile.m / c->warp.m * (c->tile.n / c->warp.n) * g.warps_k * (team / 32);
  g.sum_registers = g.planes * c->warp.m * c->warp.n * sum_bytes / 4 / team;
  if (g.promote) g.sum_registers += c->instruction.m * c->instruction.n / team;
  shape_patches(c, &g);
  if (c->kind == TB_WGMMA)
    lay_out_hopper(c, &g);
  else if (c->direct)
    lay_out_direct(c, &g);
  else
    lay_out_multistage(c, &g);
  return g;
}
