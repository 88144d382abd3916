/* Modifiers, names and operands. */
#include "simulator/parser/state.h"

#include "base/arithmetic.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_OPERANDS = 300, SHOWN_LETTERS = 200 };

void tb_refuse(const tb_decoder *decoder, const char *why) {
  const tb_instruction *op = decoder->op;
  const tb_location *all = decoder->locations.items, *at = &all[op->location];
  while (at->caller) at = &all[at->caller];
  tb_lexer lexer = decoder->lexer;
  lexer.line = op->ptx_line;
  const int length = (int)TB_MIN(strcspn(op->text, " \t\r\n;"), SHOWN_LETTERS);
  if (at->line)
    tb_reject(&lexer, TILEBED_UNSUPPORTED, "the simulator cannot run %.*s, from %s:%u%s%s", length, op->text,
              at->file, at->line, why ? ": " : "", why ? why : "");
  tb_reject(&lexer, TILEBED_UNSUPPORTED, "the simulator cannot run %.*s%s%s", length, op->text,
            why ? ": " : "", why ? why : "");
}

void tb_require_arch(const tb_decoder *decoder, int arch) {
  if (decoder->module->target_arch < arch) tb_refuse(decoder, "the module's .target is too early for it");
}

/* ---- Modifiers ---- */

int tb_take_choice(tb_decoder *decoder, const char *words) {
  for (tb_token *modifier = decoder->modifiers; modifier < decoder->modifiers + decoder->modifier_count;
       modifier++) {
    int index = 0;
    for (const char *word = words; modifier->length && *word; index++) {
      const size_t length = strcspn(word, " ");
      if (length == modifier->length && memcmp(word, modifier->text, length) == 0) {
        modifier->length = 0;
        return index;
      }
      word += length + (word[length] == ' ');
    }
  }
  return -1;
}

static uint32_t index_of_type(const tb_decoder *decoder) {
  uint32_t i = 0;
  while (i < decoder->modifier_count && tb_scalar_named(decoder->modifiers[i]) == TB_SCALAR_COUNT) i++;
  return i;
}

bool tb_has_type(const tb_decoder *decoder) { return index_of_type(decoder) < decoder->modifier_count; }

tb_scalar tb_take_type(tb_decoder *decoder) {
  const uint32_t index = index_of_type(decoder);
  if (index == decoder->modifier_count) tb_refuse(decoder, "it lacks a type that the simulator knows");
  const tb_scalar type = tb_scalar_named(decoder->modifiers[index]);
  decoder->modifiers[index].length = 0;
  return type;
}

static bool matches(tb_token modifier, const char *pattern, uint32_t *numbers) {
  const char *at = modifier.text, *end = at + modifier.length;
  for (; *pattern && at < end; pattern++) {
    if (*pattern != '#') {
      if (*at++ != *pattern) return false;
      continue;
    }
    const char *first = at;
    for (*numbers = 0; at < end && at < first + 4 && *at >= '0' && *at <= '9'; at++)
      *numbers = 10 * *numbers + (uint32_t)(*at - '0');
    if (at == first) return false;
    numbers++;
  }
  return !*pattern && at == end;
}

bool tb_take_numbers(tb_decoder *decoder, const char *pattern, uint32_t *numbers) {
  for (uint32_t i = 0; i < decoder->modifier_count; i++) {
    uint32_t found[3];
    if (!matches(decoder->modifiers[i], pattern, found)) continue;
    matches(decoder->modifiers[i], pattern, numbers);
    decoder->modifiers[i].length = 0;
    return true;
  }
  return false;
}

/* ---- Names ---- */

uint32_t tb_add_virtual(tb_decoder *decoder, tb_virtual virtual) {
  *(tb_virtual *)tb_list_add(decoder->scratch, &decoder->virtuals, sizeof virtual) = virtual;
  return decoder->virtuals.count - 1;
}

uint32_t tb_preset_virtual(tb_decoder *decoder, tb_preset_kind kind, uint64_t value, uint32_t bytes) {
  const uint64_t key = (uint64_t)kind << 8 | bytes, known = tb_map_get(&decoder->presets, key, value);
  if (known) return (uint32_t)known - 1;
  const uint32_t number = tb_add_virtual(decoder, (tb_virtual){(uint8_t)bytes, true, kind, value});
  tb_map_set(decoder->scratch, &decoder->presets, key, value, number + 1);
  return number;
}

/* A range such as %r<9> is kept under its stem, apart from other names. */
static uint64_t key_of(uint32_t scope, bool is_range) { return (uint64_t)scope << 1 | is_range; }

static tb_name *declare_in(tb_decoder *decoder, uint32_t scope, const tb_name *name) {
  tb_name *kept = tb_arena_take(decoder->scratch, sizeof *kept);
  *kept = *name;
  if (name->kind == TB_REGISTER)
    kept->value = tb_add_virtual(decoder, (tb_virtual){.bytes = (uint8_t)name->bytes});
  tb_map_set(decoder->scratch, &decoder->names, tb_token_hash(name->token),
             key_of(scope, name->kind == TB_REGISTER_RANGE), (uintptr_t)kept);
  return kept;
}

tb_name *tb_declare_name(tb_decoder *decoder, const tb_name *name) {
  return declare_in(decoder, decoder->scope, name);
}

/* Declares an element such as v.x when it is first used. NULL if the scope has no such vector. */
static tb_name *element_in(tb_decoder *decoder, uint32_t scope, tb_token token) {
  static const char letters[] = "xyzw";
  const char *letter = token.length > 2 && token.text[token.length - 2] == '.'
                           ? memchr(letters, token.text[token.length - 1], sizeof letters - 1)
                           : NULL;
  if (!letter) return NULL;
  const tb_name *vector = (tb_name *)(uintptr_t)tb_map_get(
      &decoder->names, tb_token_hash((tb_token){token.text, token.length - 2}), key_of(scope, false));
  if (!vector || vector->kind != TB_VECTOR_REGISTER) return NULL;
  const uint32_t bytes = tb_scalar_bytes(vector->type);
  if ((uint32_t)(letter - letters) * bytes >= vector->bytes) return NULL;
  return declare_in(decoder, scope, &(tb_name){TB_REGISTER, token, .bytes = bytes});
}

tb_name *tb_find_name(tb_decoder *decoder, uint32_t scope, tb_token token) {
  tb_token stem = token;
  while (stem.length && stem.text[stem.length - 1] >= '0' && stem.text[stem.length - 1] <= '9') stem.length--;
  const uint64_t hash = tb_token_hash(token);
  for (; scope; scope = ((const uint32_t *)decoder->scope_parents.items)[scope]) {
    tb_name *name = (tb_name *)(uintptr_t)tb_map_get(&decoder->names, hash, key_of(scope, false));
    if (!name) name = element_in(decoder, scope, token);
    if (name) return name;
    if (stem.length == token.length) continue;
    const tb_name *range =
        (tb_name *)(uintptr_t)tb_map_get(&decoder->names, tb_token_hash(stem), key_of(scope, true));
    if (range && strtoull(stem.text + stem.length, NULL, 10) < range->value)
      return declare_in(decoder, scope, &(tb_name){TB_REGISTER, token, .bytes = range->bytes});
  }
  return tb_module_find(decoder->module, token);
}

/* A static variable gets its place when it is first used. */
static uint32_t shared_address(tb_decoder *decoder, const tb_name *variable, uint64_t offset,
                               uint32_t bytes) {
  if (variable->is_external) {
    decoder->dynamic_alignment = TB_MAX(decoder->dynamic_alignment, variable->alignment);
    return tb_preset_virtual(decoder, TB_DYNAMIC_ADDRESS, offset, bytes);
  }
  const uint64_t key = (uintptr_t)variable->token.text;
  uint64_t place = tb_map_get(&decoder->shared_offsets, key, 0);
  if (!place) {
    place = (uint64_t)tb_round_up(TB_SHARED_START + decoder->shared_bytes, variable->alignment);
    if (place + variable->bytes > TB_MOST_STATIC_SHARED_BYTES)
      tb_refuse(decoder, "its kernel has too much shared memory");
    decoder->shared_bytes = (uint32_t)place - TB_SHARED_START + variable->bytes;
    tb_map_set(decoder->scratch, &decoder->shared_offsets, key, 0, place);
  }
  return tb_preset_virtual(decoder, TB_SHARED_ADDRESS, place - TB_SHARED_START + offset, bytes);
}

/* Cooperative groups keep their scratch in the reserved KiB, which here has no memory of its own. */
static uint32_t scratch_address(tb_decoder *decoder, uint32_t bytes) {
  static const tb_name scratch = {
      TB_SHARED_VARIABLE, {"", 0}, .bytes = TB_GROUP_SCRATCH_BYTES, .alignment = 16};
  const uint32_t address = shared_address(decoder, &scratch, 0, bytes);
  if (!decoder->group_scratch_end) decoder->group_scratch_end = decoder->shared_bytes;
  return address;
}

static uint32_t special_register(tb_decoder *decoder, tb_token token, uint32_t bytes) {
  static const struct {
    const char *name;
    tb_preset_kind kind;
    int value; /* -1 where an axis follows */
  } specials[] = {{"%tid", TB_TID, -1},
                  {"%ntid", TB_NTID, -1},
                  {"%ctaid", TB_CTAID, -1},
                  {"%nctaid", TB_NCTAID, -1},
                  {"%clusterid", TB_CLUSTERID, -1},
                  {"%nclusterid", TB_NCLUSTERID, -1},
                  {"%cluster_ctaid", TB_CLUSTER_CTAID, -1},
                  {"%cluster_nctaid", TB_CLUSTER_NCTAID, -1},
                  {"%cluster_ctarank", TB_CLUSTER_CTARANK, 0},
                  {"%cluster_nctarank", TB_CLUSTER_NCTARANK, 0},
                  {"%laneid", TB_LANEID, 0},
                  {"%warpid", TB_WARPID, 0},
                  {"%nwarpid", TB_CONSTANT, 64},
                  {"%smid", TB_SMID, 0},
                  {"%nsmid", TB_NSMID, 0},
                  {"%gridid", TB_CONSTANT, 1},
                  {"%lanemask_lt", TB_LANEMASK, 1},
                  {"%lanemask_eq", TB_LANEMASK, 2},
                  {"%lanemask_le", TB_LANEMASK, 3},
                  {"%lanemask_gt", TB_LANEMASK, 4},
                  {"%lanemask_ge", TB_LANEMASK, 6},
                  {"%envreg1", TB_GRID_BARRIER, 32},
                  {"%envreg2", TB_GRID_BARRIER, 0},
                  {"%dynamic_smem_size", TB_DYNAMIC_SMEM_SIZE, 0},
                  {"%total_smem_size", TB_TOTAL_SMEM_SIZE, 0}};
  if (tb_token_is(token, "%reserved_smem_offset_1")) return scratch_address(decoder, bytes);
  const int axis =
      token.length > 2 && token.text[token.length - 2] == '.' ? token.text[token.length - 1] - 'x' : -1;
  for (size_t i = 0; i < TB_COUNT(specials); i++) {
    if (specials[i].value >= 0 && tb_token_is(token, specials[i].name))
      return tb_preset_virtual(decoder, specials[i].kind, (uint64_t)specials[i].value, bytes);
    if (specials[i].value < 0 && axis >= 0 && axis < 3 &&
        tb_token_is((tb_token){token.text, token.length - 2}, specials[i].name))
      return tb_preset_virtual(decoder, specials[i].kind, (uint64_t)axis, bytes);
  }
  tb_reject(&decoder->lexer, TILEBED_UNSUPPORTED,
            "%.*s is not declared, nor a special register that the simulator has",
            (int)TB_MIN(token.length, SHOWN_LETTERS), token.text);
}

static uint32_t address_of(tb_decoder *decoder, const tb_name *name, uint64_t offset, uint32_t bytes) {
  if (name->kind == TB_SHARED_VARIABLE) return shared_address(decoder, name, offset, bytes);
  if (name->kind == TB_VECTOR_REGISTER) tb_refuse(decoder, "it uses a vector register whole");
  if (name->kind > TB_KERNEL_PARAMETER) tb_refuse(decoder, "it takes the address of a function or a label");
  if (name->is_external) tb_refuse(decoder, "it names a variable of another module");
  return tb_preset_virtual(decoder, name->kind == TB_KERNEL_PARAMETER ? TB_PARAMETER_ADDRESS : TB_CONSTANT,
                           name->value + offset, bytes);
}

/* ---- Operands ---- */

static uint32_t bytes_of_virtual(const tb_decoder *decoder, uint32_t virtual) {
  return ((const tb_virtual *)decoder->virtuals.items)[virtual].bytes;
}

static tb_operand *add_operand(tb_decoder *decoder, uint32_t virtual) {
  if (decoder->op->count++ == MOST_OPERANDS) tb_refuse(decoder, "it has too many operands");
  *(uint32_t *)tb_list_add(decoder->scratch, &decoder->operand_virtuals, sizeof virtual) = virtual;
  tb_operand *operand = tb_list_add(decoder->scratch, &decoder->operands, sizeof *operand);
  *operand = (tb_operand){.bytes = (uint8_t)bytes_of_virtual(decoder, virtual)};
  return operand;
}

tb_operand *tb_operand_at(const tb_decoder *decoder, uint32_t index) {
  return (tb_operand *)decoder->operands.items + decoder->operands.count - decoder->op->count + index;
}

static uint32_t fitting_register(tb_decoder *decoder, const tb_name *name, tb_scalar type) {
  if ((type == TB_PRED) != (name->bytes == 0) || name->bytes < tb_scalar_bytes(type) ||
      (name->bytes == 16) != (type == TB_B128))
    tb_refuse(decoder, "a register does not fit its type");
  return (uint32_t)name->value;
}

uint32_t tb_take_guard(tb_decoder *decoder) {
  const tb_name *name = tb_find_name(decoder, decoder->scope, decoder->lexer.token);
  if (!name || name->kind != TB_REGISTER || name->bytes) tb_reject_token(&decoder->lexer, "a predicate");
  tb_next_token(&decoder->lexer);
  return (uint32_t)name->value;
}

static void end_operand(tb_decoder *decoder) {
  const char next = *decoder->lexer.token.text;
  if (!tb_skip(&decoder->lexer, ",") && (!next || !strchr(";|}]", next)))
    tb_reject_token(&decoder->lexer, "\",\" or \";\"");
}

static tb_operand *add_sink(tb_decoder *decoder, tb_scalar type) {
  return add_operand(decoder, tb_add_virtual(decoder, (tb_virtual){.bytes = (uint8_t)tb_scalar_bytes(type)}));
}

tb_operand *tb_take_result(tb_decoder *decoder, tb_scalar type) {
  const tb_name *name = tb_find_name(decoder, decoder->scope, decoder->lexer.token);
  const bool is_sink = tb_token_is(decoder->lexer.token, "_");
  if (name && name->kind == TB_VECTOR_REGISTER) tb_refuse(decoder, "it uses a vector register whole");
  if (!is_sink && (!name || name->kind != TB_REGISTER)) tb_reject_token(&decoder->lexer, "a register");
  tb_next_token(&decoder->lexer);
  end_operand(decoder);
  decoder->op->results++;
  return is_sink ? add_sink(decoder, type) : add_operand(decoder, fitting_register(decoder, name, type));
}

void tb_take_second_result(tb_decoder *decoder) {
  if (tb_skip(&decoder->lexer, "|")) {
    tb_take_result(decoder, TB_PRED);
  } else {
    decoder->op->results++;
    add_sink(decoder, TB_PRED);
  }
}

void tb_add_constant(tb_decoder *decoder, tb_scalar type, uint64_t value) {
  const uint32_t bytes = tb_scalar_bytes(type);
  if (bytes > sizeof value) tb_refuse(decoder, "it has a constant of 128 bits");
  value = bytes ? value & UINT64_MAX >> (64 - 8 * bytes) : value ? UINT32_MAX : 0;
  add_operand(decoder, tb_preset_virtual(decoder, TB_CONSTANT, value, bytes));
}

static uint64_t take_offset(tb_lexer *lexer) {
  return *lexer->token.text == '+' || *lexer->token.text == '-' ? tb_expect_literal(lexer).bits : 0;
}

tb_operand *tb_take_input(tb_decoder *decoder, tb_scalar type) {
  tb_lexer *lexer = &decoder->lexer;
  const uint32_t bytes = tb_scalar_bytes(type);
  const bool negated = type == TB_PRED && tb_skip(lexer, "!");
  if (tb_is_name(lexer->token) && !tb_token_is(lexer->token, "WARP_SZ")) {
    const tb_token token = tb_next_token(lexer);
    const tb_name *name = tb_find_name(decoder, decoder->scope, token);
    if (name && name->kind == TB_REGISTER) {
      add_operand(decoder, fitting_register(decoder, name, type));
    } else {
      if (!bytes || bytes > 8) tb_refuse(decoder, "an operand does not fit its type");
      add_operand(decoder, name ? address_of(decoder, name, take_offset(lexer), bytes)
                                : special_register(decoder, token, bytes));
    }
  } else {
    tb_add_constant(decoder, type, tb_literal_bits(tb_expect_literal(lexer), bytes, tb_is_float(type)));
  }
  end_operand(decoder);
  tb_operand *operand = tb_operand_at(decoder, decoder->op->count - 1u);
  operand->negated = negated;
  return operand;
}

static uint32_t take_vector(tb_decoder *decoder, tb_scalar type, tb_operand *take(tb_decoder *, tb_scalar),
                            bool is_data) {
  const bool braced = tb_skip(&decoder->lexer, "{");
  uint32_t count = 0;
  do {
    take(decoder, type)->is_data = is_data;
    count++;
  } while (braced && !tb_skip(&decoder->lexer, "}"));
  if (braced) end_operand(decoder);
  return count;
}

uint32_t tb_take_results(tb_decoder *decoder, tb_scalar type) {
  return take_vector(decoder, type, tb_take_result, false);
}
uint32_t tb_take_data(tb_decoder *decoder, tb_scalar type) {
  return take_vector(decoder, type, tb_take_input, true);
}

/* Up to the closing bracket or the comma. */
static tb_state_space take_base_and_offset(tb_decoder *decoder, tb_state_space space) {
  static const tb_state_space spaces[] = {[TB_GLOBAL_VARIABLE] = TB_GLOBAL,
                                          [TB_CONSTANT_VARIABLE] = TB_GLOBAL,
                                          [TB_SHARED_VARIABLE] = TB_SHARED,
                                          [TB_LOCAL_VARIABLE] = TB_LOCAL,
                                          [TB_KERNEL_PARAMETER] = TB_GLOBAL};
  tb_lexer *lexer = &decoder->lexer;
  tb_expect_token(lexer, "[");
  if (!tb_is_name(lexer->token)) {
    tb_add_constant(decoder, TB_B64, tb_expect_literal(lexer).bits);
    return space;
  }
  const tb_name *name = tb_find_name(decoder, decoder->scope, lexer->token);
  if (!name || (name->kind == TB_REGISTER && name->bytes != 4 && name->bytes != 8))
    tb_reject_token(lexer, "a variable, or a register that holds an address");
  tb_next_token(lexer);
  const int64_t offset = (int64_t)take_offset(lexer);
  if (offset != (int32_t)offset) tb_refuse(decoder, "its offset has more than 32 bits");
  const bool is_register = name->kind == TB_REGISTER;
  add_operand(decoder, is_register ? (uint32_t)name->value : address_of(decoder, name, 0, 8))->offset =
      (int32_t)offset;
  return is_register ? space : spaces[name->kind];
}

tb_state_space tb_take_address(tb_decoder *decoder, tb_state_space space) {
  space = take_base_and_offset(decoder, space);
  tb_expect_token(&decoder->lexer, "]");
  end_operand(decoder);
  return space;
}

uint32_t tb_take_tensor_address(tb_decoder *decoder) {
  take_base_and_offset(decoder, TB_GENERIC);
  tb_expect_token(&decoder->lexer, ",");
  const uint32_t count = take_vector(decoder, TB_S32, tb_take_input, false);
  tb_expect_token(&decoder->lexer, "]");
  end_operand(decoder);
  return count;
}

int64_t tb_take_immediate(tb_decoder *decoder) {
  const uint64_t value = tb_expect_literal(&decoder->lexer).bits;
  end_operand(decoder);
  return (int64_t)value;
}

bool tb_has_operand(const tb_decoder *decoder) { return *decoder->lexer.token.text != ';'; }
bool tb_has_address(const tb_decoder *decoder) { return *decoder->lexer.token.text == '['; }

uint32_t tb_vector_length(const tb_decoder *decoder) {
  tb_lexer ahead = decoder->lexer;
  uint32_t count = tb_skip(&ahead, "{");
  while (count && ahead.token.length && *ahead.token.text != '}' && *ahead.token.text != ';')
    count += *tb_next_token(&ahead).text == ',';
  return count;
}

bool tb_take_clock(tb_decoder *decoder) {
  tb_lexer *lexer = &decoder->lexer;
  return tb_skip(lexer, "%clock") || tb_skip(lexer, "%clock64") || tb_skip(lexer, "%globaltimer");
}

bool tb_has_parameter_address(tb_decoder *decoder) {
  tb_lexer ahead = decoder->lexer;
  const tb_name *name = tb_skip(&ahead, "[") ? tb_find_name(decoder, decoder->scope, ahead.token) : NULL;
  return name && name->kind == TB_KERNEL_PARAMETER;
}

uint32_t tb_operands_left(const tb_decoder *decoder) {
  tb_lexer ahead = decoder->lexer;
  uint32_t count = tb_has_operand(decoder);
  for (int depth = 0; ahead.token.length && *ahead.token.text != ';';) {
    const char next = *tb_next_token(&ahead).text;
    depth += (next == '{' || next == '[') - (next == '}' || next == ']');
    count += next == ',' && !depth;
  }
  return count;
}

bool tb_has_predicate(tb_decoder *decoder) {
  const tb_name *name = tb_find_name(decoder, decoder->scope, decoder->lexer.token);
  return *decoder->lexer.token.text == '!' || (name && name->kind == TB_REGISTER && !name->bytes);
}
