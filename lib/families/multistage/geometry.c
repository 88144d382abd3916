/* The threads, registers and shared memory of a multistage kernel. */
#include "base/arithmetic.h"
#include "config/sparse.h"
#include "families/multistage/level3.h"
#include "families/multistage/multistage.h"

enum {
  /* Registers besides accumulators and fragments that keep the mainloop from spilling, and that hold a tile's
     place in D. */
  MAINLOOP_REGISTERS = 32,
  OUTPUT_TILE_REGISTERS = 8,
  /* Shared memory for a whole tile's accumulators that is worth having even if the stages need less, so that
     a cluster can divide k. */
  SMALL_EPILOGUE_BYTES = 40 * 1024
};

/* Of a value of `type`, or of a pair where real and imaginary parts are interleaved. */
static int element_bytes(const tb_config *c, tilebed_type type) {
  return tb_type_bytes(type) * (1 + c->operation->interleaves_parts);
}

/* The bytes of each stored row that lanes read in one pass over shared memory's banks. ldmatrix takes 16, and
 * plain fragment loads 32, or 64 where four lanes each take 16 along k. */
static int bytes_read_together(int bytes, bool k_major) {
  if (bytes == 16 && k_major) return 64;
  return bytes >= 8 || (bytes == 4 && !k_major) ? 32 : 16;
}

static tb_tile_geometry tile_in_layout(const tb_config *c, tb_side side, bool k_major) {
  const tilebed_type type = tb_input_type(c->types, side);
  const int bytes = element_bytes(c, type);
  tb_tile_geometry t = tb_operand_tile(c, side, type, k_major);
  t.contiguous_bytes *= 1 + c->operation->interleaves_parts;
  t.contiguous_bytes >>= tb_is_compressed(c, side);
  if (c->kind == TB_SIMT && !(t.k_major && tb_type_bytes(type) * c->instruction.k == 16)) {
    /* MN-major in shared memory. Only a transposing copy needs padding. */
    const int row_bytes = (side == TB_A ? c->tile.m : c->tile.n) * bytes * c->instruction.k;
    t.pitch = t.k_major ? tb_conflict_free_pitch(row_bytes, 16) : (int)tb_round_up(row_bytes, 16);
    t.bytes = c->tile.k / c->instruction.k * t.pitch;
  } else {
    t.pitch = tb_conflict_free_pitch(t.contiguous_bytes, bytes_read_together(bytes, t.k_major));
    t.bytes = t.strided_extent * t.pitch + tb_metadata_bytes(c, side);
  }
  return t;
}

/* SIMT has one layout in shared memory, whichever the operand has. */
int tb_mirrored_pitch(const tb_config *c) {
  const bool is_symmetric = c->family == &tb_multistage_level3 && tb_has_square_a(tb_routine_of(c)) &&
                            tb_routine_of(c) != TILEBED_TRMM;
  return is_symmetric && c->kind != TB_SIMT ? tile_in_layout(c, TB_A, !tb_is_k_major(TB_A, c->a_layout)).pitch
                                            : 0;
}

static tb_tile_geometry operand_tile(const tb_config *c, tb_side side) {
  tb_tile_geometry t = tile_in_layout(c, side, tb_is_k_major(side, tb_input_layout(c, side)));
  if (side == TB_A) t.bytes = TB_MAX(t.bytes, tb_mirrored_pitch(c) * (t.k_major ? c->tile.k : c->tile.m));
  return t;
}

/* The grid of lanes that leaves each thread the fewest operands to load for its sums. */
int tb_simt_lanes_m(tb_shape warp) {
  int best = 0, fewest = 0;
  for (int lanes_m = 1; lanes_m <= 32; lanes_m *= 2) {
    if (warp.m % lanes_m || warp.n % (32 / lanes_m)) continue;
    const int operands = warp.m / lanes_m + warp.n / (32 / lanes_m);
    if (!best || operands < fewest) best = lanes_m, fewest = operands;
  }
  return best;
}

static void set_epilogue_tile(const tb_config *c, tb_geometry *g) {
  if (c->kind == TB_SIMT) {
    const int longest_run = 16 / TB_MAX(4, c->instruction.k * element_bytes(c, c->types.a)),
              lanes_m = tb_simt_lanes_m(c->warp);
    tb_set_epilogue_tile(c, g, TB_MIN(tb_power_of_two_in(c->warp.m), lanes_m * longest_run),
                         TB_MIN(tb_power_of_two_in(c->warp.n), 32 / lanes_m * longest_run), 32);
  } else if (c->kind == TB_WMMA) {
    tb_set_epilogue_tile(c, g, c->instruction.m, c->instruction.n, 32);
  } else {
    /* Rounding f64 once to 16 bits takes many registers. */
    tb_set_tensor_epilogue_tile(c, g, c->types.a == TILEBED_F64 && tb_type_bytes(c->types.d) == 2);
  }
}

static int thread_registers(const tb_config *c, const tb_geometry *g) {
  const int step_bytes = (int)tb_bytes_of(c->types.a, c->instruction.k);
  int fragments = (c->warp.m + c->warp.n) * step_bytes / 128;
  if (c->kind == TB_WMMA || tb_widens_to_f64(c)) fragments *= 2;
  if (c->kind == TB_SIMT) {
    const int lanes_m = tb_simt_lanes_m(c->warp);
    fragments = (c->warp.m / lanes_m + c->warp.n * lanes_m / 32) * (int)tb_round_up(step_bytes, 4) / 4;
  }
  const int held = c->arch < 80 ? g->stage_bytes / 4 / g->threads : 0;
  const int mainloop = g->planes * (2 * fragments + MAINLOOP_REGISTERS) + held;
  /* With few accumulators, a tile's place in D is held throughout. */
  return g->accumulator_registers + (g->accumulator_registers <= 32 ? OUTPUT_TILE_REGISTERS : 0) +
         TB_MAX(mainloop, tb_epilogue_registers(c, g));
}

tb_geometry tb_multistage_geometry(const tb_config *c) {
  const bool promotes = c->kind != TB_SIMT && tb_type_is_fp8(c->types.a);
  tb_geometry g = tb_start_geometry(c, operand_tile(c, TB_A), operand_tile(c, TB_B), 32, promotes);
  set_epilogue_tile(c, &g);
  if (c->operation->interleaves_parts) {
    g.stage_bytes /= g.planes;
    g.vector = TB_MIN(g.vector, 16 / element_bytes(c, c->types.d));
  }
  const int tile_bytes = g.warps * g.planes * g.epi_tiles * g.epi_tile_bytes;
  const bool stages_whole_tile =
      g.warps_k > 1 || (g.can_split_k && c->arch >= 80 && tile_bytes <= SMALL_EPILOGUE_BYTES);
  g.threads = g.warps * 32;
  g.intermediate_at = TB_MAX(c->stages * g.stage_bytes,
                             stages_whole_tile ? tile_bytes : g.warps * g.planes * g.epi_tile_bytes);
  g.shared_bytes = g.intermediate_at + tb_intermediate_bytes(c, &g);
  g.can_cluster_split = g.can_split_k && tile_bytes <= g.intermediate_at;
  g.blocks_per_sm = tb_fitting_blocks(c, &g, thread_registers(c, &g));
  return g;
}
