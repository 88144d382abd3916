/* The rules that every configuration must keep. Families and operations add their own. */
#include "config/rules.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"
#include "config/instructions.h"

enum { MOST_SIDE = 512, MOST_STAGES = 32 };

const char *tb_class_name(tb_class kind) {
  static const char *const names[] = {[TB_SIMT] = "simt",
                                      [TB_WMMA] = "wmma_tensor_op",
                                      [TB_MMA] = "tensor_op",
                                      [TB_WGMMA] = "tensor_op_gmma"};
  return names[kind];
}

const tb_family *tb_default_family(tb_class kind) {
  const tb_family *const *family = tb_families;
  while (!((*family)->default_classes >> kind & 1)) family++;
  return *family;
}

tilebed_status tb_choose_instruction(tb_config *c) {
  TB_REQUIRE(tb_type_bits(c->types.a) == tb_type_bits(c->types.b),
             "%s instructions multiply types of one width, not %s by %s", tb_class_name(c->kind),
             tb_type_name(c->types.a), tb_type_name(c->types.b));
  if (c->kind == TB_SIMT) {
    const bool deep = c->instruction.k == 4 && c->operation->splits_k &&
                      (c->types.a == TILEBED_F32 || c->types.a == TILEBED_S32);
    const tb_shape only = {1, 1, deep || tb_type_family(c->types.a) == TILEBED_S8 ? 4 : 1};
    TB_REQUIRE(!c->instruction.m || tb_same_shape(c->instruction, only),
               "the simt instruction for %s is " TB_SHAPE ", not " TB_SHAPE, tb_type_name(c->types.a),
               TB_SIDES(only), TB_SIDES(c->instruction));
    c->instruction = only;
    return TILEBED_OK;
  }
  char known[64] = "";
  tb_shape shape;
  for (int i = 0; tb_instruction_shape(c, i, &shape); i++) {
    if (c->instruction.m ? tb_same_shape(shape, c->instruction)
                         : tb_divides(shape, c->warp.m ? c->warp : c->tile)) {
      c->instruction = shape;
      return TILEBED_OK;
    }
    tb_append(known, sizeof known, "%s" TB_SHAPE, i ? ", " : "", TB_SIDES(shape));
  }
  TB_REQUIRE(*known, "SM%d has no %s instruction for %s%s", c->arch, tb_class_name(c->kind),
             tb_type_name(c->types.a), c->types.a == TILEBED_F32 ? " (f32 never means tf32)" : "");
  TB_REQUIRE(c->instruction.m, "the %s tile " TB_SHAPE " must be a multiple of an instruction: %s",
             c->warp.m ? "warp's" : "block's", TB_SIDES(c->warp.m ? c->warp : c->tile), known);
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "the instruction " TB_SHAPE " is not one of SM%d's for %s: %s",
                 TB_SIDES(c->instruction), c->arch, tb_type_name(c->types.a), known);
}

tilebed_status tb_choose_stages(tb_config *c, int usual) {
  TB_REQUIRE(c->stages != 1 && c->stages <= MOST_STAGES, "there must be 2 to %d stages, not %d", MOST_STAGES,
             c->stages);
  const int most_bytes = tb_arch_shared_bytes(c->arch);
  if (!c->stages)
    for (c->stages = usual; c->stages > 2 && tb_geometry_of(c).shared_bytes > most_bytes;) c->stages--;
  return TILEBED_OK;
}

tilebed_status tb_check_resources(const tb_config *c, const tb_geometry *g, int most_accumulator_registers) {
  TB_REQUIRE(g->accumulator_registers <= most_accumulator_registers,
             "a thread would need %d registers for its accumulators, but may use at most %d",
             g->accumulator_registers, most_accumulator_registers);
  TB_REQUIRE(g->shared_bytes <= tb_arch_shared_bytes(c->arch),
             "with %d stages a block needs %d bytes of shared memory, but SM%d allows %d", c->stages,
             g->shared_bytes, c->arch, tb_arch_shared_bytes(c->arch));
  return TILEBED_OK;
}

static tilebed_status complete_operation(tb_config *c) {
  const tb_operation *operation = c->operation;
  TB_REQUIRE(operation->planes == 2 || !(c->conjugate_a || c->conjugate_b),
             "only complex kernels have the layouts c and h");
  TB_REQUIRE(operation->products == 2 || !c->intermediate_n,
             "only a kernel for two products has the option middle");
  TB_TRY(tb_layouts_check(c->types, c->a_layout, c->b_layout, c->d_layout));
  TB_REQUIRE(c->a_layout != TILEBED_INTERLEAVED_32 ||
                 (operation->interleaves && c->batching == TILEBED_SINGLE && c->kind != TB_WMMA &&
                  c->tile.k % 32 == 0),
             "the layout i is for single real products, not on wmma, whose tile's k is a multiple of 32");
  return operation->complete ? operation->complete(c) : TILEBED_OK;
}

tilebed_status tb_config_complete(tb_config *c) {
  TB_REQUIRE(tb_arch_shared_bytes(c->arch),
             "the architecture is SM%d, but must be SM70, 75, 80, 86, 89 or 90", c->arch);
  if (!c->operation->checks_own_types) TB_TRY(tb_types_check(c->types));
  TB_REQUIRE(
      TB_MAX(c->tile.m, TB_MAX(c->tile.n, c->tile.k * TB_MIN(tb_type_bits(c->types.a), 8) / 8)) <= MOST_SIDE,
      "no side of the tile " TB_SHAPE " may be more than %d; where values share bytes, k counts in bytes",
      TB_SIDES(c->tile), MOST_SIDE);
  TB_TRY(complete_operation(c));
  if (!c->cluster.m) c->cluster = (tb_shape){1, 1, 1};
  return c->family->complete(c);
}

tb_kernel_traits tb_config_traits(const tb_config *c) {
  const tb_geometry g = tb_geometry_of(c);
  const bool takes_batches = c->operation->products == 1 && !c->family->takes_no_batches;
  return (tb_kernel_traits){c->batching == TILEBED_SINGLE && takes_batches ? TILEBED_STRIDED : c->batching,
                            g.math, g.can_split_k || g.can_cluster_split};
}

tilebed_status tb_config_runs_on(const tb_config *config, const tb_device_info *device) {
  if (device->arch < config->arch || (config->kind == TB_WGMMA && device->arch != 90))
    return TB_FAIL(TILEBED_UNSUPPORTED, "the kernel needs SM%d's instructions, and %s is SM%d", config->arch,
                   device->name, device->arch);
  const int cluster = config->cluster.m * config->cluster.n;
  if (device->max_cluster_blocks && cluster > device->max_cluster_blocks)
    return TB_FAIL(TILEBED_UNSUPPORTED, "the kernel needs clusters of %d blocks, and this context allows %d",
                   cluster, device->max_cluster_blocks);
  const int needed = tb_geometry_of(config).shared_bytes;
  if (needed > device->shared_bytes_per_block)
    return TB_FAIL(TILEBED_UNSUPPORTED, "the kernel needs %d bytes of shared memory, and %s allows %d",
                   needed, device->name, device->shared_bytes_per_block);
  return TILEBED_OK;
}
