/* The catalogue is the table of tiles, crossed with every operation, type and layout that each one suits. */
#include "plan/catalogue.h"

#include "base/arithmetic.h"
#include "config/geometry.h"
#include "config/rules.h"
#include "plan/tiles.h"

#include <string.h>

static bool serves(const tb_tile *tile, int arch) {
  return !arch || (arch >= tile->first_arch && arch <= tile->last_arch);
}

static bool is_offered(const tb_tile *tile, const tb_config *pattern) {
  static const unsigned by_operation[] = {[TB_GEMM] = TB_FOR_PLAIN,
                                          [TB_GEMM_ARRAY] = TB_FOR_ARRAYS,
                                          [TB_GEMM_GROUPED] = TB_FOR_GROUPS,
                                          [TB_GEMM_PLANAR] = TB_FOR_PLANAR,
                                          [TB_GEMM_PLANAR_ARRAY] = TB_FOR_PLANAR,
                                          [TB_B2B_GEMM] = TB_FOR_B2B};
  static const unsigned by_layout[] = {[TILEBED_ROW_MAJOR] = ~0u,
                                       [TILEBED_COLUMN_MAJOR] = TB_FOR_COLUMN_MAJOR,
                                       [TILEBED_INTERLEAVED_32] = TB_FOR_INTERLEAVED};
  if (tile->uses & TB_ONLY_FROM_REGISTERS &&
      (pattern->a_layout != TILEBED_COLUMN_MAJOR || pattern->d_layout != TILEBED_COLUMN_MAJOR))
    return false;
  return tile->inputs >> pattern->types.a & 1 && tile->uses & by_operation[pattern->operation] &&
         tile->uses & by_layout[pattern->d_layout];
}

/* The tile's kernel with the operation, types and layouts of `pattern`, if it has one. */
static bool kernel_of(const tb_tile *tile, const tb_config *pattern, tb_config *c) {
  if (!is_offered(tile, pattern)) return false;
  *c = (tb_config){.arch = tile->first_arch,
                   .operation = pattern->operation,
                   .kind = tile->kind,
                   .types = pattern->types,
                   .a_layout = pattern->a_layout,
                   .b_layout = pattern->b_layout,
                   .d_layout = pattern->d_layout,
                   .stages = tile->stages,
                   .middle = pattern->operation == TB_B2B_GEMM ? tile->middle : 0,
                   .conjugate_a = pattern->conjugate_a,
                   .conjugate_b = pattern->conjugate_b,
                   .split = tile->uses & TB_AS_SPLIT,
                   .direct = tile->uses & TB_AS_DIRECT};
  c->tile = (tb_shape){tile->m, tile->n, tile->k_bytes / tb_type_bytes(tb_fed_types(c).a)};
  if (tile->uses & TB_AS_DEEP) c->instruction = (tb_shape){1, 1, 4};
  if (tile->kind == TB_WGMMA) c->cluster = tile->second;
  if (tile->kind != TB_WGMMA)
    c->warp = (tb_shape){tile->second.m, tile->second.n, c->tile.k / tile->second.k};
  if (tb_config_complete(c) != TILEBED_OK) return false;
  /* A name whose operands would have to be transposed first is only another name for the K-major kernel. */
  const tb_geometry g = tb_geometry_of(c);
  return c->split || (g.operands[TB_A].k_major == tb_is_k_major(TB_A, c->a_layout) &&
                      g.operands[TB_B].k_major == tb_is_k_major(TB_B, c->b_layout));
}

void tb_catalogue_match(int arch, const tb_config *pattern,
                        void (*visit)(const tb_config *config, unsigned tilings, void *context),
                        void *context) {
  tb_config config;
  for (const tb_tile *tile = tb_tiles; tile < tb_tiles + tb_tile_count; tile++)
    if (serves(tile, arch) && kernel_of(tile, pattern, &config)) visit(&config, tile->tilings, context);
}

bool tb_catalogue_contains(const tb_config *config) {
  tb_config shipped;
  for (const tb_tile *tile = tb_tiles; tile < tb_tiles + tb_tile_count; tile++)
    if (kernel_of(tile, config, &shipped) && memcmp(&shipped, config, sizeof shipped) == 0) return true;
  return false;
}

/* For one input and accumulator: every B of the same family, D, layout and operation, by number. */
enum {
  INTERLEAVED = 8, /* the last set of layouts */
  LAYOUTS = INTERLEAVED + 1,
  OPERATIONS = TB_B2B_GEMM + 1,
  CONJUGATES = 4,
  VARIANTS = LAYOUTS * OPERATIONS * CONJUGATES * TB_LAST_TYPE * 2
};

static bool variant_of(const tb_tile *tile, tb_types types, unsigned variant, tb_config *config) {
  const unsigned layouts = variant % LAYOUTS, conjugates = variant / LAYOUTS / OPERATIONS % CONJUGATES;
  const unsigned rest = variant / LAYOUTS / OPERATIONS / CONJUGATES;
  const bool mixed = rest / TB_LAST_TYPE;
  types.d = (tilebed_type)(TB_FIRST_TYPE + rest % TB_LAST_TYPE);
  types.b = types.a;
  if (mixed && tb_type_bytes(types.a) > 1) return false;
  if (mixed) types.b = tb_type_family(types.a) == types.a ? types.a + 1 : types.a - 1;
  tb_config pattern = {.operation = (tb_operation)(variant / LAYOUTS % OPERATIONS),
                       .types = types,
                       .a_layout = (tilebed_layout)(layouts & 1),
                       .b_layout = (tilebed_layout)(layouts >> 1 & 1),
                       .d_layout = (tilebed_layout)(layouts >> 2),
                       .conjugate_a = conjugates & 1,
                       .conjugate_b = conjugates & 2};
  if (layouts == INTERLEAVED) pattern.a_layout = pattern.b_layout = pattern.d_layout = TILEBED_INTERLEAVED_32;
  if (conjugates && !tb_is_planar(pattern.operation)) return false;
  return kernel_of(tile, &pattern, config);
}

static void visit_variants(const tb_tile *tile, tb_types types, tb_catalogue_extent extent,
                           void (*visit)(const char *name, void *context), void *context) {
  /* The cover takes the first variant that exists, on a walk whose start depends on the tile and types alone,
   * so that editing one line of the table renames no other line's cases. The stride is prime to VARIANTS. */
  const unsigned start =
      (unsigned)(tile->m * 7 + tile->n * 13 + tile->first_arch) * 31 + types.a * 173 + types.accumulator * 59;
  for (unsigned i = 0; i < VARIANTS; i++) {
    tb_config config;
    if (!variant_of(tile, types, extent == TB_CATALOGUE_ALL ? i : (start + i * 251) % VARIANTS, &config))
      continue;
    char name[TB_NAME_BYTES];
    tb_config_name(&config, name);
    visit(name, context);
    if (extent == TB_CATALOGUE_COVER) return;
  }
}

void tb_catalogue_visit(int arch, tb_catalogue_extent extent, void (*visit)(const char *name, void *context),
                        void *context) {
  for (const tb_tile *tile = tb_tiles; tile < tb_tiles + tb_tile_count; tile++) {
    for (int input = TB_FIRST_TYPE; input <= TB_LAST_TYPE && serves(tile, arch); input++) {
      if (!(tile->inputs >> input & 1)) continue;
      tb_types types = tb_types_with_defaults((tb_types){.a = (tilebed_type)input});
      visit_variants(tile, types, extent, visit, context);
      types.accumulator = TILEBED_F16;
      if (input == TILEBED_F16) visit_variants(tile, types, extent, visit, context);
    }
  }
}
