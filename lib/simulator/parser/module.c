#include "simulator/parser/module.h"

#include "base/arithmetic.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ALIGNMENT = 1 << 14, VARIABLE_GAP = 256 };

tb_scalar tb_scalar_named(tb_token token) {
  tb_scalar type = 0;
  while (type < TB_SCALAR_COUNT && !tb_token_is(token, tb_scalars[type].name)) type++;
  return type;
}

tb_name *tb_module_find(const tb_module *module, tb_token token) {
  return (tb_name *)(uintptr_t)tb_map_get(&module->names, tb_token_hash(token), 0);
}

/* A definition replaces a declaration, and is not replaced by one. */
static void declare(tb_module *module, const tb_name *name) {
  if (name->is_external && tb_module_find(module, name->token)) return;
  tb_name *kept = tb_arena_take(&module->arena, sizeof *kept);
  *kept = *name;
  kept->older = module->newest;
  module->newest = kept;
  tb_map_set(&module->arena, &module->names, tb_token_hash(name->token), 0, (uintptr_t)kept);
}

/* ---- Variables ---- */

tb_name tb_read_variable_type(tb_lexer *lexer, tb_name_kind kind) {
  tb_name variable = {.kind = kind, .type = TB_SCALAR_COUNT};
  uint32_t elements = 1;
  for (bool of_pointee = false; *lexer->token.text == '.';) {
    const tb_token word = tb_next_token(lexer);
    const tb_scalar type = tb_scalar_named((tb_token){word.text + 1, word.length - 1});
    if (type != TB_SCALAR_COUNT) {
      variable.type = type;
    } else if (tb_token_is(word, ".align")) {
      const uint32_t alignment = tb_expect_count(lexer, MOST_ALIGNMENT, "an alignment");
      if (!of_pointee) variable.alignment = alignment;
    } else if (tb_token_is(word, ".attribute")) {
      while (lexer->token.length && !tb_skip(lexer, ")")) tb_next_token(lexer);
    } else if (tb_token_is(word, ".v2") || tb_token_is(word, ".v4")) {
      elements = (uint32_t)(word.text[2] - '0');
      if (kind == TB_REGISTER) variable.kind = TB_VECTOR_REGISTER;
    } else if (tb_token_is(word, ".ptr")) {
      of_pointee = true;
    } else if (!of_pointee) {
      tb_reject(lexer, TILEBED_UNSUPPORTED, "the simulator lacks %.*s in a declaration", (int)word.length,
                word.text);
    }
  }
  if (variable.type == TB_SCALAR_COUNT) tb_reject_token(lexer, "a type");
  variable.bytes = elements * tb_scalar_bytes(variable.type);
  variable.alignment = TB_MAX(variable.alignment, TB_MAX(variable.bytes, 1));
  if (variable.alignment & (variable.alignment - 1))
    tb_reject(lexer, TILEBED_COMPILE_ERROR, "an alignment of %u is no power of two", variable.alignment);
  return variable;
}

void tb_read_variable_name(tb_lexer *lexer, tb_name *variable) {
  variable->token = tb_expect_name(lexer);
  while (tb_skip(lexer, "[")) {
    const uint32_t most = TB_MOST_VARIABLE_BYTES / TB_MAX(variable->bytes, 1);
    variable->bytes *= *lexer->token.text == ']' ? 0 : tb_expect_count(lexer, most, "an array's length");
    tb_expect_token(lexer, "]");
  }
}

/* A number, or the address of a variable with an offset. A function's address is 0, since it cannot be
 * called. */
static uint64_t read_initial_value(const tb_module *module, tb_lexer *lexer, tb_scalar type) {
  if (!tb_is_name(lexer->token)) {
    const tb_literal literal = tb_expect_literal(lexer);
    if (literal.kind != TB_INTEGER_LITERAL || !tb_skip(lexer, "("))
      return tb_literal_bits(literal, tb_scalar_bytes(type), tb_is_float(type));
    if (!literal.bits || !tb_is_name(lexer->token)) tb_reject_token(lexer, "a mask and an address");
    const uint64_t part =
        (read_initial_value(module, lexer, type) & literal.bits) >> __builtin_ctzll(literal.bits);
    tb_expect_token(lexer, ")");
    return part;
  }
  const bool generic = tb_skip(lexer, "generic");
  if (generic) tb_expect_token(lexer, "(");
  const tb_name *name = tb_module_find(module, lexer->token);
  if (!name) tb_reject_token(lexer, "the name of an earlier variable");
  tb_next_token(lexer);
  if (generic) tb_expect_token(lexer, ")");
  return name->value + (*lexer->token.text == '+' ? tb_expect_literal(lexer).bits : 0);
}

void tb_define_variable(tb_module *module, tb_lexer *lexer, tb_name *variable) {
  const uint32_t element = TB_MIN(tb_scalar_bytes(variable->type), sizeof(uint64_t));
  module->variable_bytes += variable->bytes + variable->alignment;
  if (module->variable_bytes > TB_MOST_VARIABLE_BYTES)
    tb_reject(lexer, TILEBED_UNSUPPORTED, "a module's variables may have %d bytes", TB_MOST_VARIABLE_BYTES);
  char *memory = tb_arena_take(&module->arena, variable->bytes + variable->alignment + VARIABLE_GAP);
  memory += -(uintptr_t)memory & (variable->alignment - 1);
  variable->value = (uintptr_t)memory;
  if (!tb_skip(lexer, "=")) return;
  size_t depth = 0, used = 0;
  do {
    for (; tb_skip(lexer, "{"); depth++)
      if (depth) tb_reject(lexer, TILEBED_UNSUPPORTED, "the simulator lacks nested initialisers");
    const uint64_t value = read_initial_value(module, lexer, variable->type);
    if (used + element > variable->bytes)
      tb_reject(lexer, TILEBED_COMPILE_ERROR, "an initialiser is longer than its variable");
    memcpy(memory + used, &value, element);
    used += element;
  } while (depth && tb_skip(lexer, ","));
  if (depth) tb_expect_token(lexer, "}");
}

static void read_variables(tb_module *module, tb_lexer *lexer, tb_name_kind kind, bool is_external) {
  const tb_name common = tb_read_variable_type(lexer, kind);
  do {
    tb_name variable = common;
    variable.is_external = is_external;
    tb_read_variable_name(lexer, &variable);
    if (kind != TB_SHARED_VARIABLE && !is_external) tb_define_variable(module, lexer, &variable);
    declare(module, &variable);
  } while (tb_skip(lexer, ","));
  tb_expect_token(lexer, ";");
}

/* ---- Other declarations ---- */

static void skip_parentheses(tb_lexer *lexer) {
  if (!tb_skip(lexer, "(")) return;
  while (lexer->token.length && !tb_skip(lexer, ")")) tb_next_token(lexer);
}

static void read_function(tb_module *module, tb_lexer *lexer, tb_name_kind kind) {
  tb_name function = {.kind = kind, .rest = *lexer};
  skip_parentheses(lexer);
  function.token = tb_expect_name(lexer);
  skip_parentheses(lexer);
  while (lexer->token.length && *lexer->token.text != '{' && *lexer->token.text != ';')
    if (tb_token_is(tb_next_token(lexer), ".pragma"))
      while (lexer->token.length && !tb_skip(lexer, ";")) tb_next_token(lexer);
  function.is_external = tb_skip(lexer, ";");
  if (!function.is_external) tb_skip_braces(lexer);
  declare(module, &function);
}

void tb_read_file_directive(tb_module *module, tb_lexer *lexer) {
  const uint32_t number = tb_expect_count(lexer, UINT32_MAX, "a file's number");
  tb_token name = {0};
  while (*lexer->token.text == '"' && lexer->token.length >= 2)
    name = tb_next_token(lexer); /* after its folder */
  if (!name.text) tb_reject_token(lexer, "a file's name");
  tb_map_set(&module->arena, &module->files, number, 0,
             (uintptr_t)tb_token_copy(&module->arena, (tb_token){name.text + 1, name.length - 2}));
  while (tb_skip(lexer, ",")) tb_expect_literal(lexer);
}

static void read_target(tb_module *module, tb_lexer *lexer) {
  do {
    const tb_token word = tb_expect_name(lexer);
    if (strncmp(word.text, "sm_", 3) != 0) continue;
    char *end;
    module->target_arch = (int)TB_MIN(strtoul(word.text + 3, &end, 10), 9999);
    if (*end == 'a' || *end == 'f') module->target_suffix = *end;
  } while (tb_skip(lexer, ","));
}

static void read_declaration(tb_module *module, tb_lexer *lexer) {
  const bool is_external = tb_skip(lexer, ".extern");
  (void)(tb_skip(lexer, ".visible") || tb_skip(lexer, ".weak") || tb_skip(lexer, ".common"));
  if (tb_skip(lexer, ".version")) {
    tb_expect_literal(lexer);
  } else if (tb_skip(lexer, ".target")) {
    read_target(module, lexer);
  } else if (tb_skip(lexer, ".address_size")) {
    if (tb_expect_literal(lexer).bits != 64)
      tb_reject(lexer, TILEBED_UNSUPPORTED, "addresses must have 64 bits");
  } else if (tb_skip(lexer, ".file")) {
    tb_read_file_directive(module, lexer);
  } else if (tb_skip(lexer, ".section")) {
    tb_next_token(lexer);
    tb_skip_braces(lexer);
  } else if (tb_skip(lexer, ".pragma") || tb_skip(lexer, ".alias")) {
    while (lexer->token.length && !tb_skip(lexer, ";")) tb_next_token(lexer);
  } else if (tb_skip(lexer, ".entry")) {
    read_function(module, lexer, TB_ENTRY);
  } else if (tb_skip(lexer, ".func")) {
    read_function(module, lexer, TB_FUNCTION);
  } else if (tb_skip(lexer, ".global")) {
    read_variables(module, lexer, TB_GLOBAL_VARIABLE, is_external);
  } else if (tb_skip(lexer, ".const")) {
    read_variables(module, lexer, TB_CONSTANT_VARIABLE, is_external);
  } else if (tb_skip(lexer, ".shared")) {
    read_variables(module, lexer, TB_SHARED_VARIABLE, is_external);
  } else {
    tb_reject_token(lexer, "a declaration");
  }
}

tilebed_status tb_module_read(tb_module *module, const char *text, size_t bytes) {
  if (bytes > TB_MOST_PTX_BYTES)
    return TB_FAIL(TILEBED_UNSUPPORTED, "a PTX module has %zu bytes, but the most is %d", bytes,
                   TB_MOST_PTX_BYTES);
  module->arena.escape = &module->escape;
  if (setjmp(module->escape.target)) return module->escape.status;
  tb_lexer lexer;
  tb_lexer_start(&lexer, tb_token_copy(&module->arena, (tb_token){text, bytes}), &module->escape);
  while (lexer.token.length) read_declaration(module, &lexer);
  if (!module->target_arch) tb_reject_token(&lexer, "a .target directive");
  return TILEBED_OK;
}
