/* Names to configurations and back.
 *
 *     SM<arch>_Device_<Operation>_<A><l>_<B><l>_<D><l>_<class>_<accumulator>_<tile>[_<second>[_<instruction>]]
 *
 * Options may follow, and letter case does not matter.
 */
#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"
#include "config/name_reader.h"
#include "config/respell.h"
#include "config/rules.h"
#include "config/unsupported.h"

#include <stdio.h>
#include <string.h>

/* CUTLASS's, for what Gemm decides at run time. */
static const char *const other_gemms[] = {"GemmUniversal", "GemmSplitK", "GemmSplitKSerial",
                                          "GemmSplitKParallel", "GemmStreamK"};

static void take_options(const char **at, tb_config *c, char ignored[TB_NAME_BYTES]) {
  const char *before;
  do {
    before = *at;
    tb_take_remarks(at, ignored);
    if (!c->stages) tb_take_number(at, "stages", &c->stages);
    if (!c->intermediate_n) tb_take_number(at, "middle", &c->intermediate_n);
    for (int i = 0; i < TB_OPTIONS; i++) {
      const char *word = c->operation->options[i].word;
      if (word && !c->options[i] && !tb_take_number(at, word, &c->options[i]))
        c->options[i] = tb_take_word(at, word);
    }
    for (const tb_family *const *family = tb_families; *family && !c->family; family++)
      if ((*family)->option && tb_take_word(at, (*family)->option)) c->family = *family;
  } while (before != *at);
}

static bool take_operation_word(const char **at, const tb_operation *operation, tb_config *c) {
  c->operation = operation;
  for (c->batching = TILEBED_SINGLE; c->batching <= TILEBED_GROUPED; c->batching++)
    if (operation->words[c->batching] && tb_take_word(at, operation->words[c->batching])) return true;
  return false;
}

/* Takes the word and the operands of the first operation that has its own grammar and accepts them. */
static bool take_own_grammar(const char **at, tb_config *c, char ignored[TB_NAME_BYTES]) {
  const size_t ignored_before = strlen(ignored);
  for (const tb_operation *const *operation = tb_operations; *operation; operation++) {
    const char *rest = *at;
    tb_config tried = *c;
    tried.operation = *operation;
    if ((*operation)->read_operands &&
        ((*operation)->names_own_word || take_operation_word(&rest, *operation, &tried)) &&
        (*operation)->read_operands(&rest, &tried, ignored)) {
      *at = rest, *c = tried;
      return true;
    }
    ignored[ignored_before] = '\0';
  }
  return false;
}

static bool take_operation(const char **at, tb_config *c, char ignored[TB_NAME_BYTES]) {
  for (const tb_operation *const *operation = tb_operations; *operation; operation++)
    if (!(*operation)->read_operands && take_operation_word(at, *operation, c)) return true;
  c->operation = &tb_gemm, c->batching = TILEBED_SINGLE;
  for (size_t i = 0; i < TB_COUNT(other_gemms); i++)
    if (tb_ignore_word(at, other_gemms[i], ignored)) return true;
  return false;
}

/* These two return what should have come at `*at`, or NULL if all was read. */
static const char *read_usual_grammar(const char **at, tb_config *c, char ignored[TB_NAME_BYTES]) {
  if (!take_operation(at, c, ignored))
    return "an operation, such as Gemm, GemmBatched, GemmArray or GemmGrouped, with operands that suit it";
  if (!tb_take_matrix(at, &c->types.a, &c->a_layout, &c->conjugate_a) ||
      !tb_take_matrix(at, &c->types.b, &c->b_layout, &c->conjugate_b) ||
      !tb_take_matrix(at, &c->types.d, &c->d_layout, NULL))
    return "a type (f64, f32, tf32, f16, bf16, e4m3, e5m2, s32, s8, u8) and a layout (n, t, i; for complex "
           "inputs c, h), as in f16t";
  tb_take_remarks(at, ignored);
  if (!tb_take_class(at, &c->kind)) return "a class: simt, wmma_tensor_op, tensor_op or tensor_op_gmma";
  tb_take_remarks(at, ignored);
  return tb_take_element_type(at, &c->types.accumulator, 0) ? NULL : "the accumulator's type, such as f32";
}

static const char *read_name(const char **at, tb_config *c, char ignored[TB_NAME_BYTES]) {
  if (!tb_take_number(at, "SM", &c->arch)) return "an architecture such as SM80";
  if (!tb_take_word(at, "Device")) return "\"Device\"";
  const char *expected = take_own_grammar(at, c, ignored) ? NULL : read_usual_grammar(at, c, ignored);
  if (expected) return expected;
  if (c->arch == 70 && c->kind == TB_MMA) c->kind = TB_WMMA;
  const tilebed_batching named = c->batching;
  const bool is_gemm = c->operation == &tb_gemm && named == TILEBED_SINGLE;
  if (is_gemm && tb_take_word(at, "ptr_array")) c->batching = TILEBED_ARRAY;
  if (is_gemm && tb_take_word(at, "group_gemm")) c->batching = TILEBED_GROUPED;
  tb_take_remarks(at, ignored);
  if (!tb_take_shape(at, &c->tile)) return "a tile such as 128x128x32";
  if (tb_take_shape(at, tb_names_cluster(c->kind) ? &c->cluster : &c->warp))
    tb_take_shape(at, &c->instruction);
  if (c->batching != named &&
      c->cluster.m * c->cluster.n > 1) { /* CUTLASS multicasts in those two, and we cannot */
    tb_ignore_word(&(const char *){"the cluster"}, "the cluster", ignored);
    c->cluster = (tb_shape){0};
  }
  take_options(at, c, ignored);
  if (!c->family) c->family = tb_default_family(c->kind);
  return **at ? "the end of the name, or an option such as stages4" : NULL;
}

/* Completes the configuration in the family that one of its ignored words selects, if there is one. That word
 * is then not ignored. */
static bool complete_by_remark(tb_config *config, char ignored[TB_NAME_BYTES]) {
  for (const tb_family *const *family = tb_families; *family && !config->family->option; family++) {
    char *word = (*family)->remark ? strstr(ignored, (*family)->remark) : NULL;
    tb_config c = *config;
    c.family = *family;
    if (!word || tb_config_complete(&c) != TILEBED_OK) continue;
    const char *rest = word + strlen((*family)->remark);
    if (*rest)
      rest += strlen(", ");
    else if (word > ignored)
      word -= strlen(", ");
    memmove(word, rest, strlen(rest) + 1);
    *config = c;
    return true;
  }
  return false;
}

tilebed_status tb_config_parse(const char *name, tb_config *config) {
  TB_REQUIRE(strnlen(name, TB_NAME_BYTES) < TB_NAME_BYTES,
             "%.40s...: a kernel's name may have at most %d characters", name, TB_NAME_BYTES - 1);
  tb_config written = {0};
  char ignored[TB_NAME_BYTES] = "", respelled[TB_NAME_BYTES];
  const char *at = tb_respell(name, respelled, ignored), *expected = read_name(&at, &written, ignored);
  *config = written;
  if (!expected && (complete_by_remark(config, ignored) || tb_config_complete(config) == TILEBED_OK))
    return TILEBED_OK;

  const bool mixed = !expected && !written.operation->checks_own_types &&
                     written.types.a != written.types.b &&
                     !tb_types_multiply(written.types.a, written.types.b);
  const char *lacking = mixed ? TB_MIXED_INPUTS : tb_unsupported_feature(name);
  if (lacking) return TB_FAIL(TILEBED_UNSUPPORTED, "%s: unsupported: tilebed has no %s", name, lacking);
  TB_REQUIRE(!expected,
             "%s: expected %s at \"%s\"; a legal name is "
             "SM80_Device_Gemm_f32n_f32t_f32t_simt_f32_128x128x8_32x64x1",
             name, expected, at);
  char rule[256], nearest_name[TB_NAME_BYTES];
  tb_config nearest;
  snprintf(rule, sizeof rule, "%s", tilebed_last_error());
  TB_REQUIRE(tb_config_nearest(&written, &nearest), "%s: %s", name, rule);
  tb_config_name(&nearest, nearest_name);
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "%s: %s; the nearest legal name is %s", name, rule, nearest_name);
}

void tb_config_ignored_words(const char *name, char words[TB_NAME_BYTES]) {
  words[0] = '\0';
  char respelled[TB_NAME_BYTES];
  name = tb_respell(name, respelled, words);
  tb_config config = {0};
  if (!read_name(&name, &config, words)) complete_by_remark(&config, words);
}

static void write_operands(const tb_config *c, char text[TB_NAME_BYTES]) {
  snprintf(text, TB_NAME_BYTES, "%s%c_%s%c_%s%c_%s_%s", tb_type_name(c->types.a),
           tb_layout_letter(c->a_layout, c->conjugate_a), tb_type_name(c->types.b),
           tb_layout_letter(c->b_layout, c->conjugate_b), tb_type_name(c->types.d),
           tb_layout_letter(c->d_layout, false), tb_class_name(c->kind), tb_type_name(c->types.accumulator));
}

static void append_shape(char name[TB_NAME_BYTES], tb_shape shape) {
  tb_append(name, TB_NAME_BYTES, "_" TB_SHAPE, TB_SIDES(shape));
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
  const bool names_instruction = !has_defaults || !tb_same_shape(usual.instruction, c->instruction);
  tb_shape second = tb_names_cluster(c->kind) ? c->cluster : c->warp;
  if (c->kind == TB_SIMT && second.k == c->tile.k) second.k = 1;
  char operands[TB_NAME_BYTES];
  (c->operation->write_operands ? c->operation->write_operands : write_operands)(c, operands);

  name[0] = '\0';
  tb_append(name, TB_NAME_BYTES, "SM%d_Device_%s%s%s", c->arch, c->operation->words[c->batching],
            c->operation->names_own_word ? "" : "_", operands);
  append_shape(name, c->tile);
  if (!c->family->has_no_second_shape || names_instruction) append_shape(name, second);
  if (names_instruction) append_shape(name, c->instruction);
  if (!has_defaults || usual.stages != c->stages) tb_append(name, TB_NAME_BYTES, "_stages%d", c->stages);
  if (widest.intermediate_n != c->intermediate_n)
    tb_append(name, TB_NAME_BYTES, "_middle%d", c->intermediate_n);
  for (int i = 0; i < TB_OPTIONS && c->operation->options[i].word; i++) {
    if (c->options[i]) tb_append(name, TB_NAME_BYTES, "_%s", c->operation->options[i].word);
    if (c->options[i] > 1) tb_append(name, TB_NAME_BYTES, "%d", c->options[i]);
  }
  if (c->family->option) tb_append(name, TB_NAME_BYTES, "_%s", c->family->option);
}
