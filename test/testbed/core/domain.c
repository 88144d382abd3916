#include "testbed/core/domain.h"

#include "base/arithmetic.h"
#include "base/text.h"
#include "testbed/core/op.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define ADD(...) tb_append(text, TB_DOMAIN_TEXT_BYTES, __VA_ARGS__)

/* One bit of tilebed_limit or tilebed_feature. The tables are in the bits' order, and end with a zeroed row.
 */
typedef struct {
  const char *enumerator, *phrase;
} flag;

static const flag limits[] = {{"ONLY_ALPHA_ONE", "alpha = 1"},
                              {"ONLY_BETA_ZERO", "beta = 0"},
                              {"ONLY_PACKED", "packed"},
                              {"ONLY_NONEMPTY", "not empty"},
                              {"ONLY_SMALL_OFFSETS", "operands under 2 GiB"},
                              {"ONLY_NORMAL", "no subnormals"},
                              {"ONLY_FINITE", "no NaN or infinity"},
                              {"NOT_REPEATABLE", "not repeatable"},
                              {"ONLY_NONZERO_ALPHA", "alpha not 0"},
                              {"ONLY_POSITIVE_ZERO", "beta not -0"},
                              {"ROUNDS_TWICE", "may round twice"},
                              {"READS_C", "may read C at beta = 0"},
                              {"DIVIDES_BY_ALPHA", "may round beta / alpha"},
                              {"ONLY_DEFAULT_STREAM", "default stream"},
                              {"NOT_FORK_SAFE", "never called after fork()"},
                              {"NEEDS_LARGE_STACK", "never called on a 64 KiB stack"},
                              {"ONLY_COLUMN_BIAS", "a bias only by column"},
                              {"FAST_ACCUM", "fp8 sums may keep 14 bits"},
                              {0}};
static const flag features[] = {{"HAS_SEPARATE_C", "separate C"},
                                {"HAS_STRIDED", "strided batches"},
                                {"HAS_ARRAY", "pointer arrays"},
                                {"HAS_GROUPED", "groups"},
                                {"HAS_DEVICE_SCALARS", "device scalars"},
                                {"HAS_BIAS", "bias"},
                                {"HAS_SCALES", "scales"},
                                {"HAS_ACTIVATION", "activations"},
                                {"HAS_THREAD_SAFETY", "concurrent callers"},
                                {"HAS_GELU_TANH", "the tanh form of GELU"},
                                {0}};
static const char *const layout_names[] = {"ttt", "ttn", "tnt", "tnn", "ntt", "ntn", "nnt", "nnn"};

int64_t tb_least_common_multiple(int64_t x, int64_t y) {
  int64_t multiple = TB_MAX(x, 1);
  while (y > 0 && multiple % y) multiple += TB_MAX(x, 1);
  return multiple;
}

tb_types tb_domain_types(const tilebed_subject *declared) {
  return tb_types_with_defaults((tb_types){declared->a, declared->b, declared->d, declared->accumulator});
}

tilebed_status tb_domain_check_types(tb_types types) {
  if (tb_sums_in_16_bits(types) && types.accumulator == types.d && !tb_type_is_integer(types.a) &&
      types.a != TILEBED_F64)
    types.accumulator = TILEBED_F32;
  return tb_types_check(types);
}

tilebed_status tb_domain_check(const tilebed_subject *declared) {
  enum { LARGEST_TILE = 1024 };
  const struct {
    const char *name;
    int64_t value, most;
  } fields[] = {
      {"a", declared->a, TB_LAST_TYPE},
      {"b", declared->b, TB_LAST_TYPE},
      {"d", declared->d, TB_LAST_TYPE},
      {"accumulator", declared->accumulator, TB_LAST_TYPE},
      {"layouts", declared->layouts, TB_ALL_LAYOUTS},
      {"limits", declared->limits, (1 << (TB_COUNT(limits) - 1)) - 1},
      {"features", declared->features, (1 << (TB_COUNT(features) - 1)) - 1},
      {"m_multiple", declared->m_multiple, TB_MOST_MULTIPLE},
      {"n_multiple", declared->n_multiple, TB_MOST_MULTIPLE},
      {"k_multiple", declared->k_multiple, TB_MOST_MULTIPLE},
      {"alignment", declared->alignment, 256},
      {"max_size", declared->max_size, INT64_MAX},
      {"tile_m", declared->tile_m, LARGEST_TILE},
      {"tile_n", declared->tile_n, LARGEST_TILE},
      {"tile_k", declared->tile_k, LARGEST_TILE},
      {"stages", declared->stages, 32},
  };
  for (size_t i = 0; i < TB_COUNT(fields); i++)
    TB_REQUIRE(fields[i].value >= 0 && fields[i].value <= fields[i].most,
               "%s is %" PRId64 ", but must be from 0 to %" PRId64, fields[i].name, fields[i].value,
               fields[i].most);
  TB_REQUIRE((declared->alignment & (declared->alignment - 1)) == 0,
             "alignment is %d, but must be a power of two", declared->alignment);
  return tb_op_declared_by(declared) ? TILEBED_OK : tb_domain_check_types(tb_domain_types(declared));
}

void tb_domain_apply(tilebed_subject *declared, const tilebed_subject *options) {
  if (options->layouts) declared->layouts = options->layouts;
  declared->limits |= options->limits;
  declared->features |= options->features;
  if (options->m_multiple)
    declared->m_multiple = (int32_t)tb_least_common_multiple(declared->m_multiple, options->m_multiple);
  if (options->n_multiple)
    declared->n_multiple = (int32_t)tb_least_common_multiple(declared->n_multiple, options->n_multiple);
  if (options->k_multiple)
    declared->k_multiple = (int32_t)tb_least_common_multiple(declared->k_multiple, options->k_multiple);
  if (options->alignment) declared->alignment = TB_MAX(declared->alignment, options->alignment);
  if (options->max_size && (!declared->max_size || options->max_size < declared->max_size))
    declared->max_size = options->max_size;
  if (!options->tile_m) return;
  declared->tile_m = options->tile_m;
  declared->tile_n = options->tile_n;
  declared->tile_k = options->tile_k;
}

/* ---- Reading ---- */

bool tb_types_parse(const char *text, tb_types *types) {
  *types = (tb_types){0};
  tilebed_type *slots[] = {&types->a, &types->b, &types->d, &types->accumulator};
  for (size_t i = 0; i < TB_COUNT(slots) && *text; i++) {
    const size_t length = strcspn(text, ":");
    *slots[i] = tb_type_from_name(text, length);
    if (!*slots[i]) return false;
    text += length + (text[length] == ':');
  }
  *types = tb_types_with_defaults(*types);
  return !*text;
}

int tb_layouts_parse(const char *text) {
  for (int i = 0; i < (int)TB_COUNT(layout_names); i++)
    if (strcasecmp(text, layout_names[i]) == 0) return i;
  return -1;
}

/* On the command line a flag is its enumerator in lower case, without ONLY_ or HAS_. */
static const char *short_name(const char *name) {
  static const char *const prefixes[] = {"TILEBED_", "ONLY_", "HAS_"};
  for (size_t i = 0; i < TB_COUNT(prefixes); i++)
    if (strncasecmp(name, prefixes[i], strlen(prefixes[i])) == 0) name += strlen(prefixes[i]);
  return name;
}

static void add_flag_words(const flag *table, uint32_t bits, const char *before, char *text) {
  for (int i = 0; table[i].enumerator; i++) {
    if (!(bits >> i & 1)) continue;
    ADD("%s", before);
    for (const char *at = short_name(table[i].enumerator); *at; at++) ADD("%c", tolower((unsigned char)*at));
    before = ",";
  }
}

/* A list of a table's flags, or without a table of layouts. */
static tilebed_status read_bits(const char *option, const char *value, const flag *table, uint32_t *bits) {
  char text[TB_DOMAIN_TEXT_BYTES], choices[TB_DOMAIN_TEXT_BYTES] = "", *rest;
  TB_REQUIRE(snprintf(text, sizeof text, "%s", value) < (int)sizeof text, "--%s has too long a value",
             option);
  for (char *dash; (dash = strchr(text, '-'));) *dash = '_';
  for (char *word = strtok_r(text, ", |", &rest); word; word = strtok_r(NULL, ", |", &rest)) {
    int bit = table ? -1 : tb_layouts_parse(word);
    for (int i = 0; table && table[i].enumerator; i++)
      if (strcasecmp(short_name(word), short_name(table[i].enumerator)) == 0) bit = i;
    if (bit < 0 && table) add_flag_words(table, ~0u, "", choices);
    TB_REQUIRE(bit >= 0, "--%s takes a list of %s, not '%s'", option,
               table ? choices : "words such as tnt, with t (row-major) or n (column-major) for A, B and D",
               word);
    *bits |= 1u << bit;
  }
  return TILEBED_OK;
}

/* Reads `count` numbers with x between them, or one number that stands for them all. */
static tilebed_status read_numbers(const char *option, const char *value, int count, int64_t most,
                                   int64_t *numbers) {
  int found = 0;
  char *end = NULL;
  for (const char *at = value; found < count && isdigit((unsigned char)*at);
       at = end + (*end && strchr("xX,", *end))) {
    numbers[found] = strtoll(at, &end, 10);
    if (numbers[found] < 1 || numbers[found] > most) break;
    found++;
  }
  TB_REQUIRE(end && !*end && (found == count || (found == 1 && !strpbrk(value, "xX,"))),
             "--%s takes %s from 1 to %" PRId64 ", not '%s'", option,
             count == 1 ? "a whole number" : "MxNxK, each", most, value);
  for (; found < count; found++) numbers[found] = numbers[0];
  return TILEBED_OK;
}

static tilebed_status read_shape(const char *option, const char *value, int32_t *m, int32_t *n, int32_t *k) {
  int64_t sizes[3];
  TB_TRY(read_numbers(option, value, 3, TB_MOST_MULTIPLE, sizes));
  *m = (int32_t)sizes[0], *n = (int32_t)sizes[1], *k = (int32_t)sizes[2];
  return TILEBED_OK;
}

static tilebed_status read_option(tilebed_subject *domain, const char *option, const char *value) {
  if (strcmp(option, "layouts") == 0) return read_bits(option, value, NULL, &domain->layouts);
  if (strcmp(option, "limits") == 0) return read_bits(option, value, limits, &domain->limits);
  if (strcmp(option, "features") == 0) return read_bits(option, value, features, &domain->features);
  if (strcmp(option, "multiples") == 0)
    return read_shape(option, value, &domain->m_multiple, &domain->n_multiple, &domain->k_multiple);
  if (strcmp(option, "tile") == 0)
    return read_shape(option, value, &domain->tile_m, &domain->tile_n, &domain->tile_k);
  if (strcmp(option, "max-size") == 0)
    return read_numbers(option, value, 1, INT64_C(1) << 62, &domain->max_size);
  if (strcmp(option, "alignment") == 0) {
    int64_t bytes;
    TB_TRY(read_numbers(option, value, 1, 256, &bytes));
    domain->alignment = (int32_t)bytes;
    return TILEBED_OK;
  }
  tb_types types;
  TB_REQUIRE(*value && tb_types_parse(value, &types),
             "--types takes A:B:D:accumulator, as in f32 or f16:f16:f32, not '%s'", value);
  domain->a = types.a, domain->b = types.b, domain->d = types.d, domain->accumulator = types.accumulator;
  return TILEBED_OK;
}

tilebed_status tb_domain_read_option(tilebed_subject *domain, const char *option, const char *value) {
  TB_TRY(read_option(domain, option, value));
  return tb_domain_check(domain);
}

/* ---- Writing ---- */

void tb_types_format(tb_types types, char *text, size_t bytes) {
  const tb_types implied = tb_types_with_defaults((tb_types){.a = types.a});
  snprintf(text, bytes, "%s", tb_type_name(types.a));
  if (memcmp(&types, &implied, sizeof types) != 0)
    tb_append(text, bytes, ":%s:%s:%s", tb_type_name(types.b), tb_type_name(types.d),
              tb_type_name(types.accumulator));
}

static void add_layouts(uint32_t layouts, const char *before, char *text) {
  for (size_t i = 0; i < TB_COUNT(layout_names); i++)
    if (layouts >> i & 1) ADD("%s%s", before, layout_names[i]), before = ",";
}

static tb_types given_types(const tilebed_subject *domain, int32_t multiples[3]) {
  multiples[0] = TB_MAX(domain->m_multiple, 1);
  multiples[1] = TB_MAX(domain->n_multiple, 1);
  multiples[2] = TB_MAX(domain->k_multiple, 1);
  return tb_domain_types(domain);
}

void tb_domain_describe(const tilebed_subject *declared, char text[TB_DOMAIN_TEXT_BYTES]) {
  int32_t multiples[3];
  tb_types_format(given_types(declared, multiples), text, TB_DOMAIN_TEXT_BYTES);
  if (declared->layouts % TB_ALL_LAYOUTS == 0) ADD(", all layouts");
  add_layouts(declared->layouts % TB_ALL_LAYOUTS, ", layouts ", text);
  for (int i = 0; i < 3; i++)
    if (multiples[i] > 1) ADD(", %c a multiple of %d", "mnk"[i], multiples[i]);
  if (declared->max_size < INT64_MAX) ADD(", declared for sizes to %" PRId64, declared->max_size);
  if (declared->alignment > 1) ADD(", aligned to %d bytes", declared->alignment);
  for (int i = 0; limits[i].enumerator; i++)
    if (declared->limits >> i & 1) ADD(", %s", limits[i].phrase);
  for (int i = 0; features[i].enumerator; i++)
    if (declared->features >> i & 1) ADD(", with %s", features[i].phrase);
}

void tb_domain_as_options(const tilebed_subject *domain, char text[TB_DOMAIN_TEXT_BYTES]) {
  int32_t multiples[3];
  char types[48];
  tb_types_format(given_types(domain, multiples), types, sizeof types);
  text[0] = '\0';
  if (domain->a) ADD(" --types %s", types);
  add_layouts(domain->layouts, " --layouts ", text);
  add_flag_words(limits, domain->limits, " --limits ", text);
  add_flag_words(features, domain->features, " --features ", text);
  if (multiples[0] + multiples[1] + multiples[2] > 3)
    ADD(" --multiples %dx%dx%d", multiples[0], multiples[1], multiples[2]);
  if (domain->alignment) ADD(" --alignment %d", domain->alignment);
  if (domain->max_size) ADD(" --max-size %" PRId64, domain->max_size);
  if (domain->tile_m) ADD(" --tile %dx%dx%d", domain->tile_m, domain->tile_n, domain->tile_k);
}

void tb_domain_as_c(const tilebed_subject *domain, char text[TB_DOMAIN_TEXT_BYTES]) {
  static const char *const orders[] = {"TILEBED_ROW_MAJOR", "TILEBED_COLUMN_MAJOR"};
  int32_t multiples[3];
  given_types(domain, multiples);
  text[0] = '\0';
  for (uint32_t i = 0, left = domain->layouts; left; i++, left >>= 1)
    if (left & 1)
      ADD("%sTILEBED_LAYOUTS(%s, %s, %s)%s", *text ? "" : " .layouts = ", orders[i >> 2], orders[i >> 1 & 1],
          orders[i & 1], left > 1 ? " | " : ",");
  if (domain->limits) ADD(" .limits = ");
  for (uint32_t i = 0, left = domain->limits; left; i++, left >>= 1)
    if (left & 1) ADD("TILEBED_%s%s", limits[i].enumerator, left > 1 ? " | " : ",");
  for (int i = 0; i < 3; i++)
    if (multiples[i] > 1) ADD(" .%c_multiple = %d,", "mnk"[i], multiples[i]);
  if (domain->alignment) ADD(" .alignment = %d,", domain->alignment);
  if (domain->max_size) ADD(" .max_size = %" PRId64 ",", domain->max_size);
}
