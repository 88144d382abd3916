/* The catalogue is the families' tables of tiles, crossed with every type and layout that each tile suits. */
#include "dispatch/catalogue.h"

#include "base/arithmetic.h"
#include "config/geometry.h"
#include "config/instructions.h"
#include "config/rules.h"

#include <string.h>

static bool serves(const tb_tile *tile, int arch) {
  return !arch || (arch >= tile->first_arch && arch <= tile->last_arch);
}

static bool is_offered(const tb_tile *tile, const tb_config *pattern) {
  static const unsigned by_batching[] = {
      [TILEBED_SINGLE] = TB_STRIDED, [TILEBED_ARRAY] = TB_ARRAYS, [TILEBED_GROUPED] = TB_GROUPS};
  static const unsigned by_layout[] = {[TILEBED_ROW_MAJOR] = ~0u,
                                       [TILEBED_COLUMN_MAJOR] = TB_COLUMN_MAJOR,
                                       [TILEBED_INTERLEAVED_32] = TB_INTERLEAVED};
  if (tile->uses & TB_ONLY_COLUMN_MAJOR &&
      (pattern->a_layout != TILEBED_COLUMN_MAJOR || pattern->d_layout != TILEBED_COLUMN_MAJOR))
    return false;
  return tile->operation == pattern->operation && tile->inputs >> pattern->types.a & 1 &&
         tile->uses & by_batching[pattern->batching] && tile->uses & by_layout[pattern->d_layout];
}

/* The tile's kernel with the operation, batching, types and layouts of `pattern`, if it has one. */
static bool kernel_of(const tb_family *family, const tb_tile *tile, const tb_config *pattern, tb_config *c) {
  if (!is_offered(tile, pattern)) return false;
  *c = (tb_config){.operation = pattern->operation,
                   .family = family,
                   .arch = TB_MIN(tile->first_arch, tb_archs[TB_ARCHS - 1]),
                   .batching = pattern->batching,
                   .kind = tile->kind,
                   .types = pattern->types,
                   .a_layout = pattern->a_layout,
                   .b_layout = pattern->b_layout,
                   .d_layout = pattern->d_layout,
                   .tile = {tile->m, tile->n, tile->k_bytes * 8 / tb_type_bits(pattern->types.a)},
                   .stages = tile->stages,
                   .intermediate_n = tile->intermediate_n,
                   .conjugate_a = pattern->conjugate_a,
                   .conjugate_b = pattern->conjugate_b};
  if (tile->uses & TB_DEEP_SIMT) c->instruction = (tb_shape){1, 1, 4};
  if (tb_names_cluster(tile->kind))
    c->cluster = tile->second;
  else
    c->warp = (tb_shape){tile->second.m, tile->second.n, c->tile.k / tile->second.k};
  if (tb_config_complete(c) != TILEBED_OK) return false;
  /* A name whose operands would have to be transposed first is only another name for the K-major kernel. */
  const tb_geometry g = tb_geometry_of(c);
  return family->has_own_prepass || (g.operands[TB_A].k_major == tb_is_k_major(TB_A, c->a_layout) &&
                                     g.operands[TB_B].k_major == tb_is_k_major(TB_B, c->b_layout));
}

#define EACH_TILE /* declares `family` and `tile` */                    \
  for (const tb_family *const *family = tb_families; *family; family++) \
    for (const tb_tile *tile = (*family)->tiles; tile < (*family)->tiles + (*family)->tile_count; tile++)

void tb_catalogue_match(int arch, const tb_config *pattern,
                        void (*visit)(const tb_config *config, unsigned presets, void *context),
                        void *context) {
  tb_config config;
  EACH_TILE {
    if (serves(tile, arch) && kernel_of(*family, tile, pattern, &config))
      visit(&config, tile->presets, context);
  }
}

bool tb_catalogue_contains(const tb_config *config) {
  const tb_config wanted = tb_shipped_form(config);
  tb_config shipped;
  EACH_TILE {
    if (kernel_of(*family, tile, config, &shipped) && memcmp(&shipped, &wanted, sizeof shipped) == 0)
      return true;
  }
  return false;
}

/* For one input and accumulator: every B of the same family, D, layout and operation word, by number. */
enum {
  INTERLEAVED = 8, /* the last set of layouts */
  LAYOUTS = INTERLEAVED + 1,
  WORDS = TB_OPERATION_WORDS,
  CONJUGATES = 4,
  VARIANTS = LAYOUTS * WORDS * CONJUGATES * TB_LAST_TYPE * 2
};

static bool take_operation_word(unsigned number, tb_config *c) {
  for (const tb_operation *const *operation = tb_operations; (c->operation = *operation); operation++)
    for (c->batching = TILEBED_SINGLE; c->batching <= TILEBED_GROUPED; c->batching++)
      if (c->operation->words[c->batching] && number-- == 0) return true;
  return false;
}

static bool variant_of(const tb_family *family, const tb_tile *tile, tb_types types, unsigned variant,
                       tb_config *config) {
  const unsigned layouts = variant % LAYOUTS, conjugates = variant / LAYOUTS / WORDS % CONJUGATES;
  const unsigned rest = variant / LAYOUTS / WORDS / CONJUGATES;
  const bool mixed = rest / TB_LAST_TYPE;
  types.d = (tilebed_type)(TB_FIRST_TYPE + rest % TB_LAST_TYPE);
  types.b = types.a;
  if (mixed && tb_type_bytes(types.a) > 1) return false;
  if (mixed) types.b = tb_type_family(types.a) == types.a ? types.a + 1 : types.a - 1;
  tb_config pattern = {.types = types,
                       .a_layout = (tilebed_layout)(layouts & 1),
                       .b_layout = (tilebed_layout)(layouts >> 1 & 1),
                       .d_layout = (tilebed_layout)(layouts >> 2),
                       .conjugate_a = (conjugates & 1) != 0,
                       .conjugate_b = (conjugates & 2) != 0};
  if (!take_operation_word(variant / LAYOUTS % WORDS, &pattern)) return false;
  if (layouts == INTERLEAVED) pattern.a_layout = pattern.b_layout = pattern.d_layout = TILEBED_INTERLEAVED_32;
  if (conjugates && pattern.operation->planes == 1) return false;
  return kernel_of(family, tile, &pattern, config);
}

static void visit_variants(const tb_family *family, const tb_tile *tile, tb_types types,
                           tb_catalogue_extent extent, void (*visit)(const char *name, void *context),
                           void *context) {
  /* The cover takes the first variant that exists, on a walk whose start depends on the tile and types alone,
   * so that editing one row of a table renames no other row's cases. The stride is prime to VARIANTS. */
  const unsigned start =
      (unsigned)(tile->m * 7 + tile->n * 13 + tile->first_arch) * 31 + types.a * 173 + types.accumulator * 59;
  for (unsigned i = 0; i < VARIANTS; i++) {
    tb_config config;
    if (!variant_of(family, tile, types, extent == TB_CATALOGUE_ALL ? i : (start + i * 251) % VARIANTS,
                    &config))
      continue;
    char name[TB_NAME_BYTES];
    tb_config_name(&config, name);
    visit(name, context);
    if (extent == TB_CATALOGUE_COVER) return;
  }
}

void tb_catalogue_visit(int arch, tb_catalogue_extent extent, void (*visit)(const char *name, void *context),
                        void *context) {
  EACH_TILE {
    for (int input = TB_FIRST_TYPE; input <= TB_LAST_TYPE && serves(tile, arch); input++) {
      if (!(tile->inputs >> input & 1)) continue;
      tb_types types = tb_types_with_defaults((tb_types){.a = (tilebed_type)input});
      visit_variants(*family, tile, types, extent, visit, context);
      types.accumulator = TILEBED_F16;
      if (input == TILEBED_F16) visit_variants(*family, tile, types, extent, visit, context);
    }
  }
}
