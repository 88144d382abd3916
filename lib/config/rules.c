/* Every constraint on a configuration is stated here, once. */
#include "config/rules.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "config/geometry.h"
#include "config/instructions.h"
#include "kernels/parameters.h"

#include <stdio.h>

#define SHAPE "%dx%dx%d"
#define SIDES(shape) (shape).m, (shape).n, (shape).k

enum {
  MOST_SIDE = 512,
  MOST_STAGES = 32,
  MOST_SUM_REGISTERS = 256,
  MOST_SIMT_PRODUCTS = 8192, /* in a thread's unrolled loop; more takes minutes to compile */
  WGMMA_SPARE_REGISTERS = 24
};

const char *tb_class_name(tb_class kind) {
  static const char *const names[] = {[TB_SIMT] = "simt",
                                      [TB_WMMA] = "wmma_tensor_op",
                                      [TB_MMA] = "tensor_op",
                                      [TB_WGMMA] = "tensor_op_gmma"};
  return names[kind];
}

static bool divides(tb_shape part, tb_shape whole) {
  return whole.m % part.m == 0 && whole.n % part.n == 0 && whole.k % part.k == 0;
}

/* ---- simt, wmma_tensor_op and tensor_op ---- */

static tilebed_status choose_instruction(tb_config *c) {
  if (c->kind == TB_SIMT) {
    const bool deep = c->instruction.k == 4 && c->operation <= TB_GEMM_GROUPED &&
                      (c->types.a == TILEBED_F32 || c->types.a == TILEBED_S32);
    const tb_shape only = {1, 1, deep || tb_type_family(c->types.a) == TILEBED_S8 ? 4 : 1};
    TB_REQUIRE(!c->instruction.m || tb_same_shape(c->instruction, only),
               "the simt instruction for %s is " SHAPE ", not " SHAPE, tb_type_name(c->types.a), SIDES(only),
               SIDES(c->instruction));
    c->instruction = only;
    return TILEBED_OK;
  }
  char known[64] = "";
  size_t length = 0;
  tb_shape shape;
  for (int i = 0; tb_instruction_shape(c, i, &shape); i++) {
    if (c->instruction.m ? tb_same_shape(shape, c->instruction)
                         : divides(shape, c->warp.m ? c->warp : c->tile)) {
      c->instruction = shape;
      return TILEBED_OK;
    }
    length +=
        (size_t)snprintf(known + length, sizeof known - length, "%s" SHAPE, i ? ", " : "", SIDES(shape));
  }
  TB_REQUIRE(length, "SM%d has no %s instruction for %s%s", c->arch, tb_class_name(c->kind),
             tb_type_name(c->types.a), c->types.a == TILEBED_F32 ? " (f32 never means tf32)" : "");
  TB_REQUIRE(c->instruction.m, "the %s tile " SHAPE " must be a multiple of an instruction: %s",
             c->warp.m ? "warp's" : "block's", SIDES(c->warp.m ? c->warp : c->tile), known);
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "the instruction " SHAPE " is not one of SM%d's for %s: %s",
                 SIDES(c->instruction), c->arch, tb_type_name(c->types.a), known);
}

static bool suits_a_warp(const tb_config *c, tb_shape warp) {
  return divides(c->instruction, warp) && warp.m * warp.n % 32 == 0;
}

/* Halves the longer side until a warp's sums fit its registers and, where the tile is big enough, the block
 * has a warp for each of the multiprocessor's four schedulers. */
static tb_shape default_warp(const tb_config *c) {
  const int most = (tb_is_planar(c->operation) ? 4096 : 16384) / TB_MAX(4, tb_held_sum_bytes(c));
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
  const bool k_major = tb_is_k_major(side, side == TB_A ? c->a_layout : c->b_layout);
  TB_REQUIRE(c->kind == TB_SIMT || tb_type_bytes(c->types.a) > 1 || k_major ||
                 (side == TB_A ? unit.m : unit.n) % 16 == 0,
             "with 8-bit %s, the %s must be a multiple of 16 in %s",
             side == TB_A ? "column-major A" : "row-major B",
             c->kind == TB_WMMA ? "instruction" : "warp's tile", side == TB_A ? "m" : "n");
  return TILEBED_OK;
}

static tilebed_status complete_multistage(tb_config *c) {
  if (c->warp.k == 1) c->warp.k = c->tile.k;
  TB_TRY(choose_instruction(c));
  if (!c->warp.m) c->warp = default_warp(c);
  TB_REQUIRE(divides(c->warp, c->tile), "the warp's tile " SHAPE " must divide the block's tile " SHAPE,
             SIDES(c->warp), SIDES(c->tile));
  TB_REQUIRE(divides(c->instruction, c->warp), "the instruction " SHAPE " must divide the warp's tile " SHAPE,
             SIDES(c->instruction), SIDES(c->warp));
  TB_REQUIRE(suits_a_warp(c, c->warp), "the warp's %d x %d sums must divide evenly among its 32 lanes",
             c->warp.m, c->warp.n);
  TB_TRY(check_transposed_bytes(c, TB_A));
  TB_TRY(check_transposed_bytes(c, TB_B));
  const int64_t warps = (int64_t)(c->tile.m / c->warp.m) * (c->tile.n / c->warp.n) * (c->tile.k / c->warp.k);
  TB_REQUIRE(c->warp.k == c->tile.k || c->operation <= TB_GEMM_GROUPED,
             "the warps of a planar or back-to-back kernel cannot divide k, so the warp's k must be %d",
             c->tile.k);
  TB_REQUIRE(warps <= 32, "the block would have %lld warps, but may have at most 32", (long long)warps);
  const int products =
      c->warp.m * c->warp.n / 32 * (c->warp.k / (tb_type_bytes(c->types.a) == 1 ? c->instruction.k : 1));
  TB_REQUIRE(c->kind != TB_SIMT || products <= MOST_SIMT_PRODUCTS,
             "a thread would have %d products to unroll for each k tile, but may have at most %d", products,
             MOST_SIMT_PRODUCTS);
  TB_REQUIRE(c->arch >= 80 || c->stages <= 2,
             "before SM80 there is no cp.async, so there are 2 stages, not %d", c->stages);
  return TILEBED_OK;
}

static tilebed_status complete_threads_tile(tb_config *c) {
  const int sides = c->tile.m * c->tile.n * c->tile.k;
  TB_REQUIRE((sides & (sides - 1)) == 0 && c->tile.m * c->tile.n <= 32 && sides <= 256 && c->tile.k <= 16,
             "a direct simt tile is one thread's, so " SHAPE
             " must be powers of two, with m n at most 32, k at most 16 and m n k at most 256",
             SIDES(c->tile));
  c->instruction = (tb_shape){1, 1, 1};
  return TILEBED_OK;
}

static tilebed_status complete_warps_tile(tb_config *c) {
  TB_REQUIRE(!tb_promotes_sums(c), "a direct tensor_op kernel cannot take fp8");
  TB_TRY(choose_instruction(c));
  TB_REQUIRE(divides(c->instruction, c->tile) && c->tile.m * c->tile.n <= 1024 &&
                 TB_MAX(c->tile.m, c->tile.n) <= 64 && c->tile.k <= 64,
             "a direct tensor_op tile is one warp's, so " SHAPE
             " must be a multiple of the instruction " SHAPE ", with m n at most 1024 and no side over 64",
             SIDES(c->tile), SIDES(c->instruction));
  return TILEBED_OK;
}

static tilebed_status complete_direct(tb_config *c) {
  TB_REQUIRE((c->kind == TB_SIMT || c->kind == TB_MMA) && c->operation <= TB_GEMM_ARRAY &&
                 c->a_layout != TILEBED_INTERLEAVED_32,
             "the option direct is for simt and tensor_op kernels of Gemm, GemmBatched and GemmArray, in the "
             "layouts n and t");
  TB_TRY(c->kind == TB_SIMT ? complete_threads_tile(c) : complete_warps_tile(c));
  TB_REQUIRE((!c->warp.m || tb_same_shape(c->warp, c->tile)) && c->stages <= 1,
             "a direct kernel has no warp tile and no stages");
  c->warp = c->tile;
  c->stages = 1;
  return TILEBED_OK;
}

/* ---- tensor_op_gmma ---- */

static tilebed_status check_cluster(const tb_config *c) {
  const int blocks = c->cluster.m * c->cluster.n;
  TB_REQUIRE(c->cluster.k == 1 && blocks <= 16,
             "the cluster " SHAPE " must be 1 deep and have at most 16 blocks", SIDES(c->cluster));
  TB_REQUIRE(blocks == 1 || tb_loads_by_tma(c),
             "only plain and strided products load by TMA, so this kernel's cluster must be 1x1x1");
  TB_REQUIRE(
      !c->split || c->types.a != TILEBED_F32 ||
          (REGION_ROWS % (c->tile.m * c->cluster.m) == 0 && REGION_ROWS % (c->tile.n * c->cluster.n) == 0),
      "a split f32 kernel's cluster of tiles must divide %d x %d", REGION_ROWS, REGION_ROWS);
  const tb_geometry g = tb_geometry_of(c);
  for (tb_side side = TB_A; side <= TB_B; side++) {
    const tb_tile_geometry *t = &g.operands[side];
    TB_REQUIRE(t->lines % (8 * t->sharers) == 0,
               "the %d lines of %s's tile must divide into multiples of 8 among the %d blocks that share it",
               t->lines, side == TB_A ? "A" : "B", t->sharers);
    TB_REQUIRE(tb_loads_by_tma(c) ||
                   t->k_major == tb_is_k_major(side, side == TB_A ? c->a_layout : c->b_layout),
               "wgmma needs %s here, and a kernel that loads without TMA cannot transpose on the way",
               side == TB_A ? "row-major A" : "column-major B");
  }
  return TILEBED_OK;
}

static tilebed_status complete_hopper(tb_config *c) {
  const int bytes = tb_type_bytes(tb_fed_types(c).a), depth = 32 / bytes;
  TB_REQUIRE(c->arch == 90, "only SM90 has wgmma");
  TB_REQUIRE(bytes <= 2 || c->types.a == TILEBED_TF32, "wgmma has no form for %s%s", tb_type_name(c->types.a),
             c->types.a == TILEBED_F32 ? " (f32 never means tf32)" : "");
  TB_REQUIRE(c->tile.m % 64 == 0 && c->tile.m <= 256, "the tile's m is %d, but must be 64, 128, 192 or 256",
             c->tile.m);
  const int step = tb_type_is_integer(c->types.a) && c->tile.n > 32 ? 16 : 8;
  TB_REQUIRE(c->tile.n % step == 0 && c->tile.n <= 256,
             "the tile's n is %d, but must be a multiple of %d up to 256", c->tile.n, step);
  TB_REQUIRE(c->tile.k % depth == 0 && c->tile.k <= 256,
             "the tile's k is %d, but must be a multiple of %d up to 256", c->tile.k, depth);

  c->warp = (tb_shape){c->tile.m == 256 ? 128 : 64, c->tile.n, c->tile.k};
  tb_shape instruction = {64, c->tile.n, depth};
  /* Promotion needs a second set of sums as big as one instruction's. */
  if (tb_promotes_sums(c) && (c->warp.m / 64 + 1) * c->tile.n > 384 && c->tile.n % 16 == 0)
    instruction.n /= 2;
  TB_REQUIRE(!c->instruction.m || tb_same_shape(c->instruction, instruction),
             "the instruction for this tile is " SHAPE ", not " SHAPE, SIDES(instruction),
             SIDES(c->instruction));
  c->instruction = instruction;
  return check_cluster(c);
}

/* ---- Every class ---- */

static tilebed_status complete_b2b(tb_config *c) {
  if (!c->middle) c->middle = TB_WIDEST_MIDDLE;
  TB_TRY(tb_b2b_types_check(c->types));
  TB_REQUIRE(c->kind != TB_SIMT, "B2bGemm needs tensor cores");
  TB_REQUIRE(c->a_layout == TILEBED_INTERLEAVED_32 ||
                 (c->a_layout == TILEBED_ROW_MAJOR && c->b_layout == TILEBED_COLUMN_MAJOR &&
                  c->d_layout == TILEBED_ROW_MAJOR),
             "B2bGemm's layouts are t, n, t or i, i, i");
  TB_REQUIRE(c->middle <= TB_WIDEST_MIDDLE, "the middle is %d, but may be at most %d", c->middle,
             TB_WIDEST_MIDDLE);
  return TILEBED_OK;
}

static tilebed_status complete_operation(tb_config *c) {
  const bool planar = tb_is_planar(c->operation), b2b = c->operation == TB_B2B_GEMM;
  TB_REQUIRE(planar || !(c->conjugate_a || c->conjugate_b),
             "only planar complex kernels have the layouts c and h");
  TB_REQUIRE(b2b || !c->middle, "only B2bGemm has the option middle");
  TB_TRY(tb_layouts_check(c->types, c->a_layout, c->b_layout, c->d_layout));
  TB_REQUIRE(
      c->a_layout != TILEBED_INTERLEAVED_32 ||
          ((b2b || c->operation == TB_GEMM) && c->kind >= TB_MMA && c->tile.k % 32 == 0),
      "the layout i is for tensor_op and tensor_op_gmma kernels of Gemm and B2bGemm, whose tile's k is a "
      "multiple of 32");
  TB_REQUIRE(!c->split || (c->kind == TB_WGMMA && c->operation == TB_GEMM &&
                           (c->types.a == TILEBED_F32 || c->types.a == TILEBED_S32)),
             "the option split is for tensor_op_gmma kernels of Gemm with f32 or s32 inputs");
  if (planar) return tb_planar_types_check(c->types);
  return b2b ? complete_b2b(c) : TILEBED_OK;
}

/* wgmma takes as many as fit. The others take few, to leave room for more blocks. */
static void choose_stages(tb_config *c) {
  c->stages = 2;
  const int stage_bytes = tb_geometry_of(c).stage_bytes;
  if (c->arch >= 80) c->stages = c->kind == TB_WGMMA ? 8 : stage_bytes < 4096 ? 4 : 3;
  while (c->stages > 2 && tb_geometry_of(c).shared_bytes > tb_arch_shared_bytes(c->arch)) c->stages--;
}

static tilebed_status check_resources(const tb_config *c) {
  const tb_geometry g = tb_geometry_of(c);
  int most = MOST_SUM_REGISTERS;
  if (c->kind == TB_WGMMA) most = (g.consumer_registers ? g.consumer_registers : 248) - WGMMA_SPARE_REGISTERS;
  TB_REQUIRE(g.sum_registers <= most, "a thread would need %d registers for its sums, but may use at most %d",
             g.sum_registers, most);
  TB_REQUIRE(g.shared_bytes <= tb_arch_shared_bytes(c->arch),
             "with %d stages a block needs %d bytes of shared memory, but SM%d allows %d", c->stages,
             g.shared_bytes, c->arch, tb_arch_shared_bytes(c->arch));
  return TILEBED_OK;
}

tilebed_status tb_config_complete(tb_config *c) {
  TB_REQUIRE(tb_arch_shared_bytes(c->arch),
             "the architecture is SM%d, but must be SM70, 75, 80, 86, 89 or 90", c->arch);
  TB_TRY(tb_types_check(c->types));
  TB_REQUIRE(TB_MAX(c->tile.m, TB_MAX(c->tile.n, c->tile.k)) <= MOST_SIDE,
             "no side of the tile " SHAPE " may be more than %d", SIDES(c->tile), MOST_SIDE);
  TB_TRY(complete_operation(c));
  if (!c->cluster.m) c->cluster = (tb_shape){1, 1, 1};
  if (c->direct) return complete_direct(c);
  TB_REQUIRE(c->stages != 1 && c->stages <= MOST_STAGES, "there must be 2 to %d stages, not %d", MOST_STAGES,
             c->stages);
  TB_TRY(c->kind == TB_WGMMA ? complete_hopper(c) : complete_multistage(c));
  if (!c->stages) choose_stages(c);
  return check_resources(c);
}

tilebed_status tb_config_runs_on(const tb_config *config, const tb_device_info *device) {
  if (device->arch < config->arch || (config->kind == TB_WGMMA && device->arch != 90))
    return TB_FAIL(TILEBED_UNSUPPORTED, "the kernel needs SM%d's instructions, and %s is SM%d", config->arch,
                   device->name, device->arch);
  const int needed = tb_config_block(config).shared_bytes;
  if (needed > device->shared_bytes_per_block)
    return TB_FAIL(TILEBED_UNSUPPORTED, "the kernel needs %d bytes of shared memory, and %s allows %d",
                   needed, device->name, device->shared_bytes_per_block);
  return TILEBED_OK;
}
