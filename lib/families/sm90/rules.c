/* Which SM90 configurations are legal, and their defaults. */
#include "config/rules.h"
#include "base/error.h"
#include "families/sm90/sm90.h"

enum { MOST_REGISTERS = 248, SPARE_REGISTERS = 24 /* that a consumer needs besides its accumulators */ };

static tilebed_status check_cluster(const tb_config *c, const tb_geometry *g) {
  const int blocks = c->cluster.m * c->cluster.n;
  TB_REQUIRE(c->cluster.k == 1 && blocks <= 16,
             "the cluster " TB_SHAPE " must be 1 deep and have at most 16 blocks", TB_SIDES(c->cluster));
  TB_REQUIRE(blocks == 1 || g->loads_by_tma,
             "only plain and strided products load by TMA, so this kernel's cluster must be 1x1x1");
  for (tb_side side = TB_A; side <= TB_B; side++) {
    const tb_tile_geometry *t = &g->operands[side];
    TB_REQUIRE(
        t->strided_extent % (8 * t->multicast) == 0,
        "the %d stored rows of %s's tile must divide into multiples of 8 among the %d blocks that share it",
        t->strided_extent, side == TB_A ? "A" : "B", t->multicast);
    TB_REQUIRE(g->loads_by_tma || t->k_major == tb_is_k_major(side, tb_input_layout(c, side)),
               "wgmma needs %s here, and a kernel that loads without TMA cannot transpose on the way",
               side == TB_A ? "row-major A" : "column-major B");
  }
  return TILEBED_OK;
}

tilebed_status tb_sm90_complete(tb_config *c) {
  const int bytes = tb_type_bytes(tb_sm90_mma_types(c).a),
            depth = (c->operation->has_sparse_a ? 64 : 32) / bytes;
  TB_REQUIRE(c->arch == 90, "only SM90 has wgmma");
  TB_REQUIRE((bytes <= 2 && tb_type_bits(c->types.a) >= 8) || c->types.a == TILEBED_TF32,
             "wgmma has no form for %s%s", tb_type_name(c->types.a),
             c->types.a == TILEBED_F32 ? " (f32 never means tf32)" : "");
  TB_REQUIRE(c->tile.m % 64 == 0 && c->tile.m <= 256, "the tile's m is %d, but must be 64, 128, 192 or 256",
             c->tile.m);
  const int step = tb_type_is_integer(c->types.a) && c->tile.n > 32 ? 16 : 8;
  TB_REQUIRE(c->tile.n % step == 0 && c->tile.n <= 256,
             "the tile's n is %d, but must be a multiple of %d up to 256", c->tile.n, step);
  TB_REQUIRE(c->tile.k % depth == 0 && c->tile.k <= 256,
             "the tile's k is %d, but must be a multiple of %d up to 256", c->tile.k, depth);
  TB_REQUIRE(!c->operation->has_sparse_a || 4 * depth % c->tile.k == 0,
             "the tile's k is %d, but with a sparse A must be %d, %d or %d", c->tile.k, depth, 2 * depth,
             4 * depth);

  c->warp = (tb_shape){c->tile.m == 256 ? 128 : 64, c->tile.n, c->tile.k};
  tb_shape instruction = {64, c->tile.n, depth};
  /* Promotion needs a second set of accumulators as big as one instruction's. */
  if (tb_sm90_promotes(c) && (c->warp.m / 64 + 1) * c->tile.n > 384 && c->tile.n % 16 == 0)
    instruction.n /= 2;
  TB_REQUIRE(!c->instruction.m || tb_same_shape(c->instruction, instruction),
             "the instruction for this tile is " TB_SHAPE ", not " TB_SHAPE, TB_SIDES(instruction),
             TB_SIDES(c->instruction));
  c->instruction = instruction;
  TB_TRY(tb_choose_stages(c, 8));
  const tb_sm90_geometry own = tb_sm90_lay_out(c);
  TB_TRY(check_cluster(c, &own.common));
  return tb_check_resources(
      c, &own.common, (own.consumer_registers ? own.consumer_registers : MOST_REGISTERS) - SPARE_REGISTERS);
}
