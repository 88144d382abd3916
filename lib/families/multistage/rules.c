/* Which multistage configurations are legal, and their defaults. */
#include "config/rules.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "families/multistage/multistage.h"

enum {
  MOST_ACCUMULATOR_REGISTERS = 256,
  MOST_SIMT_PRODUCTS = 8192 /* in a thread's unrolled loop; more takes minutes to compile */
};

static bool suits_a_warp(const tb_config *c, tb_shape warp) {
  return tb_divides(c->instruction, warp) && warp.m * warp.n % 32 == 0;
}

/* Halves the longer side until a warp's accumulators fit its registers and, where the tile is big enough, the
 * block has a warp for each of the multiprocessor's four schedulers. */
static tb_shape default_warp(const tb_config *c) {
  const int most = (c->operation->planes == 2 ? 4096 : 16384) / TB_MAX(4, tb_accumulator_bytes(c));
  tb_shape warp = c->tile;
  for (int warps = 1; warp.m * warp.n > most || (warps < 4 && warp.m * warp.n > 512); warps *= 2) {
    const tb_shape shorter = {warp.m / 2, warp.n, warp.k}, narrower = {warp.m, warp.n / 2, warp.k};
    const bool can_shorten = warp.m % 2 == 0 && suits_a_warp(c, shorter);
    const bool can_narrow = warp.n % 2 == 0 && suits_a_warp(c, narrower);
    if (!can_shorten && !can_narrow) break;
    warp = can_shorten && (warp.m >= warp.n || !can_narrow) ? shorter : narrower;
  }
  return warp;
}

/* 8-bit operands are transposed 16 rows at a time. */
static tilebed_status check_transposed_bytes(const tb_config *c, tb_side side) {
  const tb_shape unit = c->kind == TB_WMMA ? c->instruction : c->warp;
  const bool k_major = tb_is_k_major(side, tb_input_layout(c, side));
  TB_REQUIRE(c->kind == TB_SIMT || tb_type_bits(tb_input_type(c->types, side)) > 8 || k_major ||
                 (side == TB_A ? unit.m : unit.n) % 16 == 0,
             "with 8-bit %s, the %s must be a multiple of 16 in %s",
             side == TB_A ? "column-major A" : "row-major B",
             c->kind == TB_WMMA ? "instruction" : "warp's tile", side == TB_A ? "m" : "n");
  return TILEBED_OK;
}

tilebed_status tb_multistage_complete(tb_config *c) {
  if (c->warp.k == 1) c->warp.k = c->tile.k;
  TB_TRY(tb_choose_instruction(c));
  if (!c->warp.m) c->warp = default_warp(c);
  TB_REQUIRE(tb_divides(c->warp, c->tile),
             "the warp's tile " TB_SHAPE " must divide the block's tile " TB_SHAPE, TB_SIDES(c->warp),
             TB_SIDES(c->tile));
  TB_REQUIRE(tb_divides(c->instruction, c->warp),
             "the instruction " TB_SHAPE " must divide the warp's tile " TB_SHAPE, TB_SIDES(c->instruction),
             TB_SIDES(c->warp));
  TB_REQUIRE(suits_a_warp(c, c->warp),
             "the warp's %d x %d accumulators must divide evenly among its 32 lanes", c->warp.m, c->warp.n);
  TB_TRY(check_transposed_bytes(c, TB_A));
  TB_TRY(check_transposed_bytes(c, TB_B));
  const int64_t warps = (int64_t)(c->tile.m / c->warp.m) * (c->tile.n / c->warp.n) * (c->tile.k / c->warp.k);
  TB_REQUIRE(c->warp.k == c->tile.k || c->operation->splits_k,
             "this operation's warps cannot divide k, so the warp's k must be %d", c->tile.k);
  TB_REQUIRE(warps <= 32, "the block would have %lld warps, but may have at most 32", (long long)warps);
  const int products =
      c->warp.m * c->warp.n / 32 * (c->warp.k / (tb_type_bytes(c->types.a) == 1 ? c->instruction.k : 1));
  TB_REQUIRE(c->kind != TB_SIMT || products <= MOST_SIMT_PRODUCTS,
             "a thread would have %d products to unroll for each k tile, but may have at most %d", products,
             MOST_SIMT_PRODUCTS);
  TB_REQUIRE(c->arch >= 80 || c->stages <= 2,
             "before SM80 there is no cp.async, so there are 2 stages, not %d", c->stages);
  /* Few stages leave room for more blocks. */
  tb_config two = *c;
  two.stages = 2;
  TB_TRY(tb_choose_stages(c, c->arch < 80 ? 2 : tb_geometry_of(&two).stage_bytes < 4096 ? 4 : 3));
  const tb_geometry g = tb_geometry_of(c);
  return tb_check_resources(c, &g, MOST_ACCUMULATOR_REGISTERS);
}
