/* Which direct configurations are legal, and their threads and shared memory. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "config/instructions.h"
#include "config/rules.h"
#include "families/direct/direct.h"

enum { MAINLOOP_REGISTERS = 32 }; /* besides accumulators and inputs, that keep it from spilling */

static tilebed_status complete_threads_tile(tb_config *c) {
  const int sides = c->tile.m * c->tile.n * c->tile.k;
  TB_REQUIRE((sides & (sides - 1)) == 0 && c->tile.m * c->tile.n <= 32 && sides <= 256 && c->tile.k <= 16,
             "a direct simt tile is one thread's, so " TB_SHAPE
             " must be powers of two, with m n at most 32, k at most 16 and m n k at most 256",
             TB_SIDES(c->tile));
  c->instruction = (tb_shape){1, 1, 1};
  return TILEBED_OK;
}

static tilebed_status complete_warps_tile(tb_config *c) {
  TB_REQUIRE(!tb_type_is_fp8(c->types.a), "a direct tensor_op kernel cannot take fp8");
  TB_TRY(tb_choose_instruction(c));
  TB_REQUIRE(tb_divides(c->instruction, c->tile) && c->tile.m * c->tile.n <= 1024 &&
                 TB_MAX(c->tile.m, c->tile.n) <= 64 && c->tile.k <= 64,
             "a direct tensor_op tile is one warp's, so " TB_SHAPE
             " must be a multiple of the instruction " TB_SHAPE ", with m n at most 1024 and no side over 64",
             TB_SIDES(c->tile), TB_SIDES(c->instruction));
  return TILEBED_OK;
}

tilebed_status tb_direct_complete(tb_config *c) {
  TB_REQUIRE((c->kind == TB_SIMT || c->kind == TB_MMA) && tb_parameter_sets(c->operation) == 1 &&
                 c->batching != TILEBED_GROUPED && c->a_layout != TILEBED_INTERLEAVED_32,
             "the option direct is for simt and tensor_op kernels of Gemm, GemmBatched and GemmArray, in the "
             "layouts n and t");
  TB_TRY(c->kind == TB_SIMT ? complete_threads_tile(c) : complete_warps_tile(c));
  TB_REQUIRE((!c->warp.m || tb_same_shape(c->warp, c->tile)) && c->stages <= 1,
             "a direct kernel has no warp tile and no stages");
  c->warp = c->tile;
  c->stages = 1;
  return TILEBED_OK;
}

tb_geometry tb_direct_geometry(const tb_config *c) {
  const bool by_warps = c->kind == TB_MMA;
  tb_geometry g = tb_start_geometry(c, tb_operand_tile(c, TB_A, c->types.a, tb_is_k_major(TB_A, c->a_layout)),
                                    tb_operand_tile(c, TB_B, c->types.b, tb_is_k_major(TB_B, c->b_layout)),
                                    by_warps ? 32 : 1, false);
  tb_set_epilogue_tile(c, &g, c->tile.m / (by_warps ? 8 : 1), c->tile.n / (by_warps ? 4 : 1), 1);
  const int accumulator = TB_MAX(4, tb_accumulator_bytes(c)),
            input = by_warps ? tb_type_bytes(c->types.a) : accumulator;
  const int held =
      (c->tile.m * c->tile.n * accumulator + (c->tile.m + c->tile.n) * c->tile.k * input) / 4 / g.mma_threads;
  g.can_split_k = false;
  g.threads = DIRECT_THREADS;
  g.blocks_per_sm = tb_fitting_blocks(c, &g, TB_MAX(held + MAINLOOP_REGISTERS, tb_epilogue_registers(c, &g)));
  /* The most that it may stage, which leaves an H100 room for those blocks, and for three at least. A launch
   * takes only what it needs. */
  const int share = (tb_arch_shared_bytes(90) + TB_BLOCK_RESERVE_BYTES) / TB_MAX(g.blocks_per_sm, 3);
  g.shared_bytes = TB_MIN(share - TB_BLOCK_RESERVE_BYTES, tb_arch_shared_bytes(c->arch));
  return g;
}

bool tb_direct_takes_several_tiles(const tb_config *c, const tb_geometry *g) {
  return g->mma_threads > 1 && (c->tile.m * c->tile.n <= 16 * g->mma_threads || g->blocks_per_sm <= 2);
}
