/* The skinny family's rules, tiles, programs and plans. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "config/program.h"
#include "config/rules.h"
#include "families/skinny/skinny.h"
#include "plan/repack.h"

enum { TILE_K = SKINNY_WARPS * SLICE_K, MOST_WAVES = 4 /* of blocks, for which it is worth weighing */ };

#define SHAPE(m, n, stages) {m, n, stages},
static const struct { int m, n, stages; } shapes[] = {EACH_SKINNY_TILE(SHAPE)};

/* The one row stands for every shape. */
static const tb_tile tiles[] = {{.operation = &tb_gemm,
                                 .first_arch = 90,
                                 .last_arch = 90,
                                 .kind = TB_MMA,
                                 .inputs = TB_HALVES,
                                 .m = 32,
                                 .n = 32,
                                 .k_bytes = 2 * TILE_K,
                                 .second = {32, 32, SKINNY_WARPS},
                                 .uses = TB_STRIDED | TB_COLUMN_MAJOR}};

/* 0 where the configuration's tile has no k loop. */
static int stages_of(const tb_config *c) {
  for (size_t i = 0; i < TB_COUNT(shapes); i++)
    if (shapes[i].m == c->tile.m && shapes[i].n == c->tile.n &&
        SKINNY_CAN_LOAD(c->tile.m, tb_is_k_major(TB_A, c->a_layout)) &&
        SKINNY_CAN_LOAD(c->tile.n, tb_is_k_major(TB_B, c->b_layout)))
      return shapes[i].stages;
  return 0;
}

static tilebed_status complete(tb_config *c) {
  TB_REQUIRE(c->arch == 90 && c->kind == TB_MMA && c->operation == &tb_gemm && tb_config_repacks(c) &&
                 tb_type_bits(c->types.a) == 16 && c->types.b == c->types.a &&
                 c->types.accumulator == TILEBED_F32,
             "the option skinny is for SM90's tensor_op kernels of Gemm and GemmBatched, with 16-bit A and "
             "B and an f32 accumulator");
  const int stages = stages_of(c);
  TB_REQUIRE(stages && c->tile.k == TILE_K,
             "the tile is " TB_SHAPE
             ", but m must be 16, 32, 48 or 64, n 8, 16 or 32, m n at most 1024, and k %d; "
             "a side of 8 or 48 needs a K-major operand",
             TB_SIDES(c->tile), TILE_K);
  const tb_shape warp = {c->tile.m, c->tile.n, SLICE_K}, instruction = {16, 8, 16};
  TB_REQUIRE((!c->warp.m || tb_same_shape(c->warp, warp)) && (!c->stages || c->stages == stages) &&
                 (!c->instruction.m || tb_same_shape(c->instruction, instruction)),
             "a skinny kernel's warp tile, instruction and stages follow from its tile");
  c->warp = warp, c->instruction = instruction, c->stages = stages;
  return TILEBED_OK;
}

static tb_geometry geometry_of(const tb_config *c) {
  tb_geometry g =
      tb_start_geometry(c, tb_operand_tile(c, TB_A, c->types.a, tb_is_k_major(TB_A, c->a_layout)),
                        tb_operand_tile(c, TB_B, c->types.b, tb_is_k_major(TB_B, c->b_layout)), 32, false);
  const bool row_major = c->d_layout == TILEBED_ROW_MAJOR;
  tb_set_epilogue_tile(c, &g, row_major ? 1 : 4, row_major ? 4 : 1, 1);
  g.threads = 32 * SKINNY_WARPS, g.blocks_per_sm = 2, g.shared_bytes = SKINNY_SHARED_BYTES;
  g.can_split_k = false, g.can_cluster_split = true;
  return g;
}

/* False where that tile has no k loop for the configuration's layouts. */
static bool change_tile(tb_config *c, int m, int n) {
  c->tile.m = c->warp.m = m, c->tile.n = c->warp.n = n;
  return (c->stages = stages_of(c)) != 0;
}

static tb_config shipped_form(const tb_config *config) {
  tb_config c = *config;
  change_tile(&c, tiles->m, tiles->n);
  return c;
}

static void adapt(const tb_config *config, const tb_problem_key *key, const tb_device_info *device,
                  void (*visit)(const tb_config *config, void *context), void *context) {
  /* Every layout has a program, so there is nothing to gain from transposing an operand first. */
  if (config->a_layout != key->inputs[TB_A].layout || config->b_layout != key->inputs[TB_B].layout) return;
  for (size_t i = 0; i < TB_COUNT(shapes); i++) {
    const int m = shapes[i].m, n = shapes[i].n;
    const double blocks =
        (double)key->count * (double)tb_divide_up(key->m, m) * (double)tb_divide_up(key->n, n);
    tb_config c = *config;
    if (blocks <= 2 * MOST_WAVES * device->multiprocessors && m < key->m + 32 && n < key->n + 16 &&
        change_tile(&c, m, n))
      visit(&c, context);
  }
}

static bool program_of(const tb_config *config, tb_phase phase, tb_program *program, tb_block_shape *block) {
  if (phase != TB_MAINLOOP) return tb_helper_program(config, phase, program, block);
  const tb_config c = shipped_form(config);
  tb_geometry g = geometry_of(&c);
  *block = (tb_block_shape){g.threads, g.shared_bytes};
  tb_start_program(program, "skinny/gemm.c", "tilebed_skinny", &c, &g, TILEBED_F32);
  return true;
}

/* The kernel loads 16 bytes of a stored row at a time. Repacking pads a row to those with zeros. */
static tilebed_status make_plan(tb_launch_plan *plan) {
  if (!tb_key_fits_32_bits(&plan->key))
    return TB_FAIL(TILEBED_UNSUPPORTED, "a skinny kernel needs m, n and k below 2^31 - 8192");
  for (tb_side side = TB_A; side <= TB_B; side++)
    plan->decision.realign[side] =
        !tb_is_aligned(plan->key.inputs[side]) || tb_key_contiguous_extent(&plan->key, side) % 8;
  return tb_plan_repack_and_schedule(plan);
}

const tb_family tb_skinny = {.option = "skinny",
                             .tiles = tiles,
                             .tile_count = TB_COUNT(tiles),
                             .sizes_shared_memory = true,
                             .has_no_second_shape = true,
                             .complete = complete,
                             .geometry = geometry_of,
                             .program = program_of,
                             .adapt = adapt,
                             .shipped_form = shipped_form,
                             .plan = make_plan,
                             .describe = tb_skinny_describe,
                             .lower = tb_skinny_lower};
