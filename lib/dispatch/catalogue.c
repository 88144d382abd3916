/* The catalogue is the families' and the operations' tables of tiles, crossed with every type and layout that
 * each tile suits. */
#include "dispatch/catalogue.h"

#include "base/arithmetic.h"
#include "config/geometry.h"
#include "config/instructions.h"
#include "config/rules.h"
#include "dispatch/matches.h"

#include <string.h>

/* A place in the tables: those of the families, and then those of the operations. */
typedef struct {
  const tb_family *const *next_family;
  const tb_operation *const *next_operation;
  const tb_family *family; /* NULL in an operation's table */
  const tb_tile *tile;
  size_t left; /* rows in this table, with `tile` */
} row;

static const row before_first_row = {tb_families, tb_operations, .left = 0};

static bool next_row(row *r) {
  if (r->left) r->tile++, r->left--;
  for (; !r->left && (r->family = *r->next_family); r->next_family++)
    r->tile = r->family->tiles, r->left = r->family->tile_count;
  for (; !r->left && *r->next_operation; r->next_operation++)
    r->tile = (*r->next_operation)->tiles, r->left = (*r->next_operation)->tile_count;
  return r->left;
}

static bool serves(const tb_tile *tile, int arch) {
  return !arch || (arch >= tile->first_arch && arch <= tile->last_arch);
}

static bool takes_inputs(const tb_tile *tile, tb_types types) {
  if (!(tile->inputs >> types.a & 1)) return false;
  if (tb_type_bits(types.a) == tb_type_bits(types.b)) return !(tile->uses & TB_MIXED);
  return tile->uses & TB_MIXED && tile->inputs >> types.b & 1;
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
  const tb_types types = pattern->types;
  if (tile->uses & TB_NO_HALF_D && tb_type_bits(types.a) == 16 && tb_type_bits(types.d) == 16 &&
      types.accumulator == TILEBED_F32)
    return false;
  return tile->operation == pattern->operation && takes_inputs(tile, types) &&
         tile->uses & by_batching[pattern->batching] && tile->uses & by_layout[pattern->d_layout];
}

/* The tile's kernel with the operation, batching, types and layouts of `pattern`, if it has one. */
static bool kernel_of(const row *r, const tb_config *pattern, tb_config *c) {
  const tb_tile *tile = r->tile;
  if (!is_offered(tile, pattern)) return false;
  *c = (tb_config){.operation = pattern->operation,
                   .family = r->family ? r->family : tb_default_family(tile->kind),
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
  memcpy(c->options, pattern->options, sizeof c->options);
  if (tile->uses & TB_DEEP_SIMT) c->instruction = (tb_shape){1, 1, 4};
  if (tb_names_cluster(tile->kind))
    c->cluster = tile->second;
  else
    c->warp = (tb_shape){tile->second.m, tile->second.n, c->tile.k / tile->second.k};
  if (tb_config_complete(c) != TILEBED_OK) return false;
  /* A name whose operands would have to be transposed first is only another name for the K-major kernel. */
  const tb_geometry g = tb_geometry_of(c);
  return c->family->has_own_prepass || (g.operands[TB_A].k_major == tb_is_k_major(TB_A, c->a_layout) &&
                                        g.operands[TB_B].k_major == tb_is_k_major(TB_B, c->b_layout));
}

void tb_catalogue_match(int arch, const tb_config *pattern,
                        void (*visit)(const tb_catalogue_entry *entry, void *context), void *context) {
  tb_catalogue_entry entry;
  for (row r = before_first_row; next_row(&r);) {
    if (!serves(r.tile, arch) || !kernel_of(&r, pattern, &entry.config)) continue;
    entry.geometry = tb_geometry_of(&entry.config), entry.presets = r.tile->presets;
    visit(&entry, context);
  }
}

bool tb_catalogue_contains(const tb_config *config) {
  const tb_config wanted = tb_shipped_form(config);
  tb_config shipped;
  for (row r = before_first_row; next_row(&r);)
    if (kernel_of(&r, config, &shipped) && memcmp(&shipped, &wanted, sizeof shipped) == 0) return true;
  return false;
}

/* A visit to the variants of one row, for one type of A and one accumulator. */
typedef struct {
  row row;
  tb_catalogue_extent extent;
  void (*visit)(const char *name, void *context);
  void *context;
  tb_config covering; /* the variant of the lowest rank so far */
  uint64_t lowest_rank;
} walk;

static void visit_config(const walk *w, const tb_config *config) {
  char name[TB_NAME_BYTES];
  tb_config_name(config, name);
  w->visit(name, w->context);
}

/* The cover takes the variant of the lowest rank. That is a hash of its own row and fields alone, so a new
 * row, type or operation renames no other row's cases. */
static uint64_t rank_of(const tb_tile *tile, tb_types types, int variant) {
  const int fields[] = {tile->first_arch, tile->m,      tile->n,      tile->k_bytes,
                        (int)types.a,     (int)types.b, (int)types.d, (int)types.accumulator,
                        variant};
  uint64_t rank = 0;
  for (size_t i = 0; i < TB_COUNT(fields); i++)
    rank = (rank ^ rank >> 29 ^ (uint64_t)fields[i]) * 0x9e3779b97f4a7c15u;
  return rank;
}

static int take_digit(int *number, int base) {
  const int digit = *number % base;
  *number /= base;
  return digit;
}

/* Variants count through the layouts, batchings, conjugates and options. Returns false past the last. */
static bool set_variant(int variant, tb_config *c) {
  enum { INTERLEAVED = 8 }; /* after the eight sets of plain layouts */
  const int layouts = take_digit(&variant, INTERLEAVED + 1);
  c->a_layout = layouts & 1, c->b_layout = layouts >> 1 & 1, c->d_layout = layouts >> 2 & 1;
  if (layouts == INTERLEAVED) c->a_layout = c->b_layout = c->d_layout = TILEBED_INTERLEAVED_32;
  c->batching = (tilebed_batching)take_digit(&variant, TILEBED_GROUPED + 1);
  c->conjugate_a = take_digit(&variant, c->operation->planes);
  c->conjugate_b = take_digit(&variant, c->operation->planes);
  for (int i = 0; i < TB_OPTIONS; i++)
    c->options[i] = take_digit(&variant, TB_MAX(c->operation->options[i].values, 1));
  return variant == 0;
}

static void visit_variants(walk *w, tb_types types) {
  tb_config config, pattern = {.operation = w->row.tile->operation, .types = types};
  for (int variant = 0; set_variant(variant, &pattern); variant++) {
    const uint64_t rank = rank_of(w->row.tile, types, variant);
    if (!pattern.operation->words[pattern.batching] || rank > w->lowest_rank ||
        !kernel_of(&w->row, &pattern, &config))
      continue;
    if (w->extent == TB_CATALOGUE_ALL)
      visit_config(w, &config);
    else
      w->covering = config, w->lowest_rank = rank;
  }
}

/* With TILEBED_DEFAULT_TYPE, the accumulator is the usual one. */
static void visit_types(walk w, tilebed_type a, tilebed_type accumulator) {
  for (int b = TB_FIRST_TYPE; b <= TB_LAST_TYPE; b++)
    for (int d = TB_FIRST_TYPE; d <= TB_LAST_TYPE && tb_types_multiply(a, (tilebed_type)b); d++) {
      const tb_types types =
          tb_types_with_defaults((tb_types){a, (tilebed_type)b, (tilebed_type)d, accumulator});
      if (takes_inputs(w.row.tile, types) && tb_types_check(types) == TILEBED_OK) visit_variants(&w, types);
    }
  if (w.covering.family) visit_config(&w, &w.covering);
}

void tb_catalogue_visit(int arch, tb_catalogue_extent extent, void (*visit)(const char *name, void *context),
                        void *context) {
  walk w = {before_first_row, extent, visit, context, .lowest_rank = UINT64_MAX};
  while (next_row(&w.row))
    for (int a = TB_FIRST_TYPE; a <= TB_LAST_TYPE && serves(w.row.tile, arch); a++) {
      if (!(w.row.tile->inputs >> a & 1)) continue;
      visit_types(w, (tilebed_type)a, TILEBED_DEFAULT_TYPE);
      if (a == TILEBED_F16) visit_types(w, TILEBED_F16, TILEBED_F16);
    }
}
