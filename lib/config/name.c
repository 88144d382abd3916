/* Names to configurations and back.
 *
 *     SM<arch>_Device_<Operation>_<A><l>_<B><l>_<D><l>_<class>_<accumulator>_<tile>[_<second>[_<instruction>]]
 *
 * Options may follow, and letter case does not matter.
 */
#include "base/arithmetic.h"
#include "base/error.h"
#include "config/remarks.h"
#include "config/rules.h"
#include "config/unsupported.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* CUTLASS's, for what Gemm decides at run time. */
static const char *const other_gemms[] = {"GemmUniversal", "GemmSplitK", "GemmSplitKSerial",
                                          "GemmSplitKParallel", "GemmStreamK"};

/* Numbered by tilebed_layout, and then the conjugates of the first two. */
static const char layout_letters[] = "tnihc";
enum { FIRST_CONJUGATE = 3 };

static bool ends_word(char c) { return c == '\0' || c == '_' || c == '.'; }

/* Each take_ function moves `*at` past what it reads and the separator after it, or else leaves it alone. */
static bool take_up_to(const char **at, const char *end) {
  if (!ends_word(*end) || (*end && !end[1])) return false;
  *at = *end ? end + 1 : end;
  return true;
}

static bool take_word(const char **at, const char *word) {
  return strncasecmp(*at, word, strlen(word)) == 0 && take_up_to(at, *at + strlen(word));
}

/* Takes a word that selects nothing, and adds it to the list `ignored`. */
static bool ignore_word(const char **at, const char *word, char ignored[TB_NAME_BYTES]) {
  if (!take_word(at, word)) return false;
  const size_t length = strlen(ignored);
  snprintf(ignored + length, TB_NAME_BYTES - length, "%s%s", length ? ", " : "", word);
  return true;
}

static void take_remarks(const char **at, char ignored[TB_NAME_BYTES]) {
  for (size_t i = 0; i < tb_remark_count;) i = ignore_word(at, tb_remarks[i], ignored) ? 0 : i + 1;
}

/* Reads `prefix` and a number from 1 to 9999; returns where it ends, or NULL. */
static const char *read_number(const char *text, const char *prefix, int *number) {
  if (!text || strncasecmp(text, prefix, strlen(prefix)) != 0) return NULL;
  text += strlen(prefix);
  int value = 0;
  for (int digits = 0; digits < 4 && isdigit((unsigned char)*text); digits++)
    value = value * 10 + *text++ - '0';
  *number = value;
  return value ? text : NULL;
}

static bool take_number(const char **at, const char *prefix, int *number) {
  int value;
  const char *end = read_number(*at, prefix, &value);
  if (!end || !take_up_to(at, end)) return false;
  *number = value;
  return true;
}

static bool take_shape(const char **at, tb_shape *shape) {
  tb_shape s;
  const char *end = read_number(read_number(read_number(*at, "", &s.m), "x", &s.n), "x", &s.k);
  if (!end || !take_up_to(at, end)) return false;
  *shape = s;
  return true;
}

/* The type's name is followed by `spare` more letters. CUTLASS spells the 8-bit floats both e4m3 and fe4m3,
 * and that one f8 too.
 */
static bool take_type(const char **at, tilebed_type *type, size_t spare) {
  const char *word = *at + (strncasecmp(*at, "fe", 2) == 0);
  const size_t length = strcspn(word, "_.");
  *type = length > spare ? tb_type_from_name(word, length - spare) : TILEBED_DEFAULT_TYPE;
  if (length == 2 + spare && strncasecmp(word, "f8", 2) == 0) *type = TILEBED_E4M3;
  return *type && take_up_to(at, word + length);
}

/* Without `conjugate`, the matrix cannot be one. */
static bool take_matrix(const char **at, tilebed_type *type, tilebed_layout *layout, int *conjugate) {
  const size_t length = strcspn(*at, "_.");
  const char *letter = length ? strchr(layout_letters, tolower((unsigned char)(*at)[length - 1])) : NULL;
  if (!letter || (letter - layout_letters >= FIRST_CONJUGATE && !conjugate)) return false;
  *layout = (tilebed_layout)((letter - layout_letters) % FIRST_CONJUGATE);
  if (conjugate) *conjugate = letter - layout_letters >= FIRST_CONJUGATE;
  return take_type(at, type, 1);
}

static void take_options(const char **at, tb_config *c, char ignored[TB_NAME_BYTES]) {
  for (const char *before = NULL; before != *at;) {
    before = *at;
    take_remarks(at, ignored);
    if (!c->stages) take_number(at, "stages", &c->stages);
    if (!c->intermediate_n) take_number(at, "middle", &c->intermediate_n);
    for (const tb_family *const *family = tb_families; *family && !c->family; family++)
      if ((*family)->option && take_word(at, (*family)->option)) c->family = *family;
  }
}

static bool take_operation(const char **at, tb_config *c, char ignored[TB_NAME_BYTES]) {
  for (const tb_operation *const *operation = tb_operations; *operation; operation++) {
    c->operation = *operation;
    for (c->batching = TILEBED_SINGLE; c->batching <= TILEBED_GROUPED; c->batching++)
      if (c->operation->words[c->batching] && take_word(at, c->operation->words[c->batching])) return true;
  }
  c->operation = tb_operations[0], c->batching = TILEBED_SINGLE;
  for (size_t i = 0; i < TB_COUNT(other_gemms); i++)
    if (ignore_word(at, other_gemms[i], ignored)) return true;
  return false;
}

/* Longest first, because one class's name begins with another's. On SM70, wmma compiles to the instruction
 * that CUTLASS calls volta_tensor_op, or just tensor_op. */
static bool take_class(const char **at, tb_class *kind) {
  for (int i = TB_CLASSES - 1; i >= 0; i--) {
    *kind = (tb_class)i;
    if (take_word(at, tb_class_name(*kind))) return true;
  }
  *kind = TB_WMMA;
  return take_word(at, "volta_tensor_op");
}

/* Returns what should have come at `*at`, or NULL if the whole name was read. */
static const char *read_name(const char **at, tb_config *c, char ignored[TB_NAME_BYTES]) {
  if (!take_number(at, "SM", &c->arch)) return "an architecture such as SM80";
  if (!take_word(at, "Device")) return "\"Device\"";
  if (!take_operation(at, c, ignored))
    return "an operation, such as Gemm, GemmBatched, GemmArray or GemmGrouped";
  if (!take_matrix(at, &c->types.a, &c->a_layout, &c->conjugate_a) ||
      !take_matrix(at, &c->types.b, &c->b_layout, &c->conjugate_b) ||
      !take_matrix(at, &c->types.d, &c->d_layout, NULL))
    return "a type (f64, f32, tf32, f16, bf16, e4m3, e5m2, s32, s8, u8) and a layout (n, t, i; for complex "
           "inputs c, h), as in f16t";
  take_remarks(at, ignored);
  if (!take_class(at, &c->kind)) return "a class: simt, wmma_tensor_op, tensor_op or tensor_op_gmma";
  take_remarks(at, ignored);
  if (!take_type(at, &c->types.accumulator, 0)) return "the accumulator's type, such as f32";
  if (c->arch == 70 && c->kind == TB_MMA) c->kind = TB_WMMA;
  const tilebed_batching named = c->batching;
  const bool is_gemm = c->operation == tb_operations[0] && named == TILEBED_SINGLE;
  if (is_gemm && take_word(at, "ptr_array")) c->batching = TILEBED_ARRAY;
  if (is_gemm && take_word(at, "group_gemm")) c->batching = TILEBED_GROUPED;
  take_remarks(at, ignored);
  if (!take_shape(at, &c->tile)) return "a tile such as 128x128x32";
  if (take_shape(at, tb_names_cluster(c->kind) ? &c->cluster : &c->warp)) take_shape(at, &c->instruction);
  if (c->batching != named &&
      c->cluster.m * c->cluster.n > 1) { /* CUTLASS multicasts in those two, and we cannot */
    ignore_word(&(const char *){"the cluster"}, "the cluster", ignored);
    c->cluster = (tb_shape){0};
  }
  take_options(at, c, ignored);
  if (!c->family) c->family = tb_default_family(c->kind);
  return **at ? "the end of the name, or an option such as stages4" : NULL;
}

tilebed_status tb_config_parse(const char *name, tb_config *config) {
  if (strnlen(name, TB_NAME_BYTES) == TB_NAME_BYTES)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "%.40s...: a kernel's name may have at most %d characters", name,
                   TB_NAME_BYTES - 1);
  tb_config written = {0};
  char ignored[TB_NAME_BYTES] = "";
  const char *at = name, *expected = read_name(&at, &written, ignored);
  *config = written;
  if (!expected && tb_config_complete(config) == TILEBED_OK) return TILEBED_OK;

  const bool mixed =
      !expected && written.types.a != written.types.b && !tb_types_multiply(written.types.a, written.types.b);
  const char *lacking = mixed ? TB_MIXED_INPUTS : tb_unsupported_feature(name);
  if (lacking) return TB_FAIL(TILEBED_UNSUPPORTED, "%s: unsupported: tilebed has no %s", name, lacking);
  if (expected)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                   "%s: expected %s at \"%s\"; a legal name is "
                   "SM80_Device_Gemm_f32n_f32t_f32t_simt_f32_128x128x8_32x64x1",
                   name, expected, at);
  char rule[256], nearest_name[TB_NAME_BYTES];
  tb_config nearest;
  snprintf(rule, sizeof rule, "%s", tilebed_last_error());
  if (!tb_config_nearest(&written, &nearest)) return TB_FAIL(TILEBED_INVALID_ARGUMENT, "%s: %s", name, rule);
  tb_config_name(&nearest, nearest_name);
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "%s: %s; the nearest legal name is %s", name, rule, nearest_name);
}

void tb_config_ignored_words(const char *name, char words[TB_NAME_BYTES]) {
  words[0] = '\0';
  read_name(&name, &(tb_config){0}, words);
}

static char layout_letter(tilebed_layout layout, int conjugate) {
  return layout_letters[layout + (conjugate ? FIRST_CONJUGATE : 0)];
}

/* Leaves out the instruction, the stages and the middle where they are the defaults. */
void tb_config_name(const tb_config *c, char name[TB_NAME_BYTES]) {
  tb_config usual = *c;
  usual.instruction = (tb_shape){0};
  usual.stages = 0;
  tb_config widest = *c;
  widest.intermediate_n = 0;
  if (c->intermediate_n) c->operation->complete(&widest);
  const bool has_defaults = tb_config_complete(&usual) == TILEBED_OK;
  char instruction[40] = "", stages[24] = "", intermediate_n[24] = "", second_text[40] = "";
  if (widest.intermediate_n != c->intermediate_n)
    snprintf(intermediate_n, sizeof intermediate_n, "_middle%d", c->intermediate_n);
  if (!has_defaults || !tb_same_shape(usual.instruction, c->instruction))
    snprintf(instruction, sizeof instruction, "_%dx%dx%d", c->instruction.m, c->instruction.n,
             c->instruction.k);
  if (!has_defaults || usual.stages != c->stages) snprintf(stages, sizeof stages, "_stages%d", c->stages);
  const char *option = c->family->option;
  tb_shape second = tb_names_cluster(c->kind) ? c->cluster : c->warp;
  if (c->kind == TB_SIMT && second.k == c->tile.k) second.k = 1;
  if (!c->family->has_no_second_shape || *instruction)
    snprintf(second_text, sizeof second_text, "_%dx%dx%d", second.m, second.n, second.k);
  snprintf(name, TB_NAME_BYTES, "SM%d_Device_%s_%s%c_%s%c_%s%c_%s_%s_%dx%dx%d%s%s%s%s%s%s", c->arch,
           c->operation->words[c->batching], tb_type_name(c->types.a),
           layout_letter(c->a_layout, c->conjugate_a), tb_type_name(c->types.b),
           layout_letter(c->b_layout, c->conjugate_b), tb_type_name(c->types.d),
           layout_letter(c->d_layout, false), tb_class_name(c->kind), tb_type_name(c->types.accumulator),
           c->tile.m, c->tile.n, c->tile.k, second_text, instruction, stages, intermediate_n,
           option ? "_" : "", option ? option : "");
}
