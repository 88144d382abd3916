/* The statements of a kernel: declarations, line information, labels, and instructions. Those that change the
 * flow of control are decoded here, and a call is replaced by the body of its function. */
#include "simulator/parser/state.h"

#include "base/arithmetic.h"
#include "simulator/machine/machine.h"

#include <string.h>

enum { MOST_ARGUMENTS = 256, MOST_STATEMENTS = 16 * TB_MOST_INSTRUCTIONS };

typedef struct {
  uint32_t instruction, scope;
  tb_token token;
  const tb_name *label; /* if it is known already */
} branch;

static void decode_block(tb_decoder *decoder);

static void open_scope(tb_decoder *decoder, uint32_t parent) {
  if (++decoder->depth > TB_MOST_DEPTH)
    tb_reject(&decoder->lexer, TILEBED_UNSUPPORTED,
              "braces and calls nest more than %d deep; the simulator lacks recursion", TB_MOST_DEPTH);
  decoder->scope = decoder->scope_parents.count;
  *(uint32_t *)tb_list_add(decoder->scratch, &decoder->scope_parents, sizeof parent) = parent;
}

/* ---- Declarations ---- */

static void place_in_frame(tb_decoder *decoder, tb_name *variable) {
  variable->value = (uint64_t)tb_round_up(decoder->local_top, variable->alignment);
  if (variable->value + variable->bytes > TB_MOST_LOCAL_BYTES)
    tb_reject(&decoder->lexer, TILEBED_UNSUPPORTED, "a thread may have %d bytes of local memory",
              TB_MOST_LOCAL_BYTES);
  decoder->local_top = (uint32_t)variable->value + variable->bytes;
  decoder->kernel.local_bytes = TB_MAX(decoder->kernel.local_bytes, decoder->local_top);
}

static void decode_declaration(tb_decoder *decoder, tb_name_kind kind, bool is_external) {
  tb_lexer *lexer = &decoder->lexer;
  const tb_name common = tb_read_variable_type(lexer, kind);
  do {
    tb_name name = common;
    name.is_external = is_external;
    if (kind != TB_REGISTER) {
      tb_read_variable_name(lexer, &name);
    } else {
      name.token = tb_expect_name(lexer);
      if (name.kind == TB_REGISTER && tb_skip(lexer, "<")) {
        name.kind = TB_REGISTER_RANGE;
        name.value = tb_expect_count(lexer, UINT32_MAX, "a count of registers");
        tb_expect_token(lexer, ">");
      }
    }
    if (kind == TB_LOCAL_VARIABLE) place_in_frame(decoder, &name);
    tb_declare_name(decoder, &name);
  } while (tb_skip(lexer, ","));
  tb_expect_token(lexer, ";");
}

/* The key of a file, a line and a column. */
static uint64_t take_position(tb_lexer *lexer) {
  const uint64_t file = tb_expect_count(lexer, UINT16_MAX, "a file's number");
  const uint64_t line = tb_expect_count(lexer, UINT32_MAX, "a line's number");
  return file << 48 | line << 16 | (uint16_t)tb_expect_count(lexer, UINT32_MAX, "a column's number");
}

/* "inlined_at" names the position of an earlier .loc, which may have been inlined in its turn. */
static void decode_location(tb_decoder *decoder) {
  tb_lexer *lexer = &decoder->lexer;
  const uint64_t position = take_position(lexer);
  uint32_t caller = decoder->call_location;
  while (tb_skip(lexer, ",")) {
    if (tb_skip(lexer, "inlined_at")) {
      caller = (uint32_t)tb_map_get(&decoder->latest_locations, take_position(lexer), 0);
    } else {
      tb_expect_token(lexer, "function_name");
      tb_next_token(lexer);
      if (*lexer->token.text == '+') tb_expect_literal(lexer);
    }
  }
  decoder->location = (uint32_t)tb_map_get(&decoder->location_numbers, position >> 16, caller);
  if (!decoder->location) {
    const char *file = (const char *)(uintptr_t)tb_map_get(&decoder->module->files, position >> 48, 0);
    decoder->location = decoder->locations.count;
    *(tb_location *)tb_list_add(decoder->scratch, &decoder->locations, sizeof(tb_location)) =
        (tb_location){file ? file : "?", (uint32_t)(position >> 16), caller};
    tb_map_set(decoder->scratch, &decoder->location_numbers, position >> 16, caller, decoder->location);
  }
  tb_map_set(decoder->scratch, &decoder->latest_locations, position, 0, decoder->location);
}

static void skip_statement(tb_lexer *lexer) {
  while (lexer->token.length && !tb_skip(lexer, ";")) tb_next_token(lexer);
}

static void decode_directive(tb_decoder *decoder) {
  tb_lexer *lexer = &decoder->lexer;
  const bool is_external = tb_skip(lexer, ".extern");
  if (tb_skip(lexer, ".loc"))
    decode_location(decoder);
  else if (tb_skip(lexer, ".reg"))
    decode_declaration(decoder, TB_REGISTER, false);
  else if (tb_skip(lexer, ".local") || tb_skip(lexer, ".param"))
    decode_declaration(decoder, TB_LOCAL_VARIABLE, false);
  else if (tb_skip(lexer, ".shared"))
    decode_declaration(decoder, TB_SHARED_VARIABLE, is_external);
  else if (tb_skip(lexer, ".pragma") || tb_skip(lexer, ".callprototype") || tb_skip(lexer, ".calltargets"))
    skip_statement(lexer);
  else
    tb_reject(lexer, TILEBED_UNSUPPORTED, "the simulator lacks the directive %.*s in a function",
              (int)TB_MIN(lexer->token.length, 60), lexer->token.text);
}

/* ---- Control flow ---- */

typedef struct {
  uint32_t virtual;
  bool negated;
} guard;

static guard always(tb_decoder *decoder) {
  return (guard){tb_preset_virtual(decoder, TB_CONSTANT, UINT32_MAX, 0), false};
}

static tb_instruction *add_instruction(tb_decoder *decoder, guard when, const char *text, uint32_t line) {
  if (decoder->instructions.count == TB_MOST_INSTRUCTIONS)
    tb_reject(&decoder->lexer, TILEBED_UNSUPPORTED, "a kernel may have %d instructions",
              TB_MOST_INSTRUCTIONS);
  *(uint32_t *)tb_list_add(decoder->scratch, &decoder->guard_virtuals, sizeof(uint32_t)) = when.virtual;
  decoder->op = tb_list_add(decoder->scratch, &decoder->instructions, sizeof *decoder->op);
  *decoder->op = (tb_instruction){
      .guard.negated = when.negated, .location = decoder->location, .ptx_line = line, .text = text};
  return decoder->op;
}

static void make_branch(tb_decoder *decoder, tb_control control, tb_token token, const tb_name *label) {
  decoder->op->control = (uint8_t)control;
  decoder->op->flow = TB_ACTS;
  *(branch *)tb_list_add(decoder->scratch, &decoder->branches, sizeof(branch)) =
      (branch){decoder->instructions.count - 1, decoder->scope, token, label};
}

static void resolve_branches(tb_decoder *decoder) {
  for (uint32_t i = 0; i < decoder->branches.count; i++) {
    const branch *b = (const branch *)decoder->branches.items + i;
    const tb_name *label = b->label ? b->label : tb_find_name(decoder, b->scope, b->token);
    decoder->op = (tb_instruction *)decoder->instructions.items + b->instruction;
    if (!label || label->kind != TB_LABEL) tb_refuse(decoder, "its label is not defined");
    decoder->op->target = (uint32_t)label->value;
  }
}

/* brx.idx becomes one branch for each target. */
static void decode_indexed_branch(tb_decoder *decoder, guard when) {
  tb_lexer *lexer = &decoder->lexer;
  const tb_lexer index = *lexer;
  tb_take_input(decoder, TB_U32);
  const tb_name *list = tb_find_name(decoder, decoder->scope, tb_expect_name(lexer));
  if (!list || list->kind != TB_BRANCH_TARGETS) tb_refuse(decoder, "its targets are not declared before it");
  const tb_lexer end = *lexer;
  tb_lexer targets = list->rest;
  for (uint32_t number = 0;; number++) {
    make_branch(decoder, TB_CASE, tb_expect_name(&targets), NULL);
    decoder->op->variant = number;
    if (!tb_skip(&targets, ",")) break;
    add_instruction(decoder, when, decoder->op->text, decoder->op->ptx_line);
    *lexer = index;
    tb_take_input(decoder, TB_U32);
  }
  *lexer = end;
}

typedef struct {
  const tb_name *items[MOST_ARGUMENTS];
  uint32_t count;
} argument_list;

static void take_arguments(tb_decoder *decoder, argument_list *list) {
  tb_lexer *lexer = &decoder->lexer;
  if (!tb_skip(lexer, "(")) return;
  while (!tb_skip(lexer, ")")) {
    const tb_name *name = tb_find_name(decoder, decoder->scope, tb_next_token(lexer));
    if (!name || name->kind != TB_LOCAL_VARIABLE)
      tb_refuse(decoder, "its arguments must be .param variables");
    if (list->count == MOST_ARGUMENTS) tb_refuse(decoder, "it has too many arguments");
    list->items[list->count++] = name;
    tb_skip(lexer, ",");
  }
  tb_skip(lexer, ",");
}

/* The function's parameters become other names for the caller's. */
static void bind_parameters(tb_decoder *decoder, const argument_list *list, uint32_t *bound) {
  tb_lexer *lexer = &decoder->lexer;
  if (!tb_skip(lexer, "(")) return;
  while (!tb_skip(lexer, ")")) {
    if (!tb_skip(lexer, ".param") || *bound == list->count)
      tb_refuse(decoder, "its arguments are not the function's .param variables");
    tb_name parameter = tb_read_variable_type(lexer, TB_LOCAL_VARIABLE);
    tb_read_variable_name(lexer, &parameter);
    parameter.value = list->items[(*bound)++]->value;
    tb_declare_name(decoder, &parameter);
    tb_skip(lexer, ",");
  }
}

static void inline_function(tb_decoder *decoder, const tb_name *function, const argument_list *arguments) {
  const tb_lexer caller = decoder->lexer;
  const uint32_t scope = decoder->scope, location = decoder->location, call_location = decoder->call_location;
  tb_name *const outer_return = decoder->return_label, *const end =
                                                           tb_arena_take(decoder->scratch, sizeof *end);
  end->kind = TB_LABEL;

  /* The call itself skips the body where its guard is false. */
  decoder->op->guard.negated = !decoder->op->guard.negated;
  make_branch(decoder, TB_BRANCH, function->token, end);
  open_scope(decoder, 0);
  decoder->lexer = function->rest;
  decoder->return_label = end;
  decoder->call_location = location;
  uint32_t bound = 0;
  bind_parameters(decoder, arguments, &bound);
  tb_expect_name(&decoder->lexer);
  bind_parameters(decoder, arguments, &bound);
  while (decoder->lexer.token.length && *decoder->lexer.token.text != '{') tb_next_token(&decoder->lexer);
  decode_block(decoder);
  end->value = decoder->instructions.count;

  decoder->depth--;
  decoder->lexer = caller;
  decoder->scope = scope;
  decoder->location = location;
  decoder->call_location = call_location;
  decoder->return_label = outer_return;
}

static const tb_opcode *find_opcode(const tb_decoder *decoder, tb_token name) {
  return (const tb_opcode *)(uintptr_t)tb_map_get(&decoder->opcodes, tb_token_hash(name), 0);
}

static void decode_call(tb_decoder *decoder) {
  tb_lexer *lexer = &decoder->lexer;
  argument_list arguments = {.count = 0};
  take_arguments(decoder, &arguments);
  const tb_name *function = tb_find_name(decoder, decoder->scope, tb_expect_name(lexer));
  if (!function || function->kind != TB_FUNCTION) tb_refuse(decoder, "it calls through a pointer");
  tb_skip(lexer, ",");
  take_arguments(decoder, &arguments);
  if (!function->is_external) {
    inline_function(decoder, function, &arguments);
    return;
  }
  const tb_opcode *built_in = find_opcode(decoder, function->token);
  if (!built_in || built_in->variant != arguments.count || built_in->least_arch >= 0)
    tb_reject(lexer, TILEBED_UNSUPPORTED, "the simulator lacks the external function %.*s",
              (int)TB_MIN(function->token.length, 200), function->token.text);
  for (uint32_t i = 0; i < arguments.count; i++) tb_add_constant(decoder, TB_B64, arguments.items[i]->value);
  built_in->decode(decoder, decoder->op);
}

/* ---- Instructions ---- */

/* Returns what comes before the first dot. */
static tb_token split_modifiers(tb_decoder *decoder, tb_token word) {
  const char *end = word.text + word.length, *dot = memchr(word.text, '.', word.length);
  word.length = dot ? (size_t)(dot - word.text) : word.length;
  decoder->modifier_count = 0;
  for (;;) {
    if (!dot && *decoder->lexer.token.text == '.') { /* after a space */
      const tb_token further = tb_next_token(&decoder->lexer);
      dot = further.text;
      end = dot + further.length;
    }
    if (!dot) return word;
    if (decoder->modifier_count == TB_MOST_MODIFIERS) tb_refuse(decoder, "it has too many modifiers");
    const char *start = dot + 1;
    dot = memchr(start, '.', (size_t)(end - start));
    decoder->modifiers[decoder->modifier_count++] = (tb_token){start, (size_t)((dot ? dot : end) - start)};
  }
}

static void check_modifiers_taken(tb_decoder *decoder) {
  for (uint32_t i = 0; i < decoder->modifier_count; i++)
    if (decoder->modifiers[i].length) {
      char why[80] = "it lacks the modifier .";
      strncat(why, decoder->modifiers[i].text, TB_MIN(decoder->modifiers[i].length, 48));
      tb_refuse(decoder, why);
    }
}

static void decode_instruction(tb_decoder *decoder, guard when, tb_token word, uint32_t line) {
  tb_instruction *op = add_instruction(decoder, when, word.text, line);
  const tb_token name = split_modifiers(decoder, word);
  const tb_opcode *opcode = find_opcode(decoder, name);
  if (opcode && opcode->least_arch >= 0) {
    tb_require_arch(decoder, opcode->least_arch);
    op->variant = opcode->variant;
    opcode->decode(decoder, op);
    if (op->flow < TB_ACTS && op->count > TB_MOST_PURE_OPERANDS)
      tb_refuse(decoder, "it has too many operands");
  } else {
    tb_take(decoder, "uni");
    if (tb_token_is(name, "bra")) {
      make_branch(decoder, TB_BRANCH, tb_expect_name(&decoder->lexer), NULL);
    } else if (tb_token_is(name, "brx") && tb_take(decoder, "idx")) {
      decode_indexed_branch(decoder, when);
    } else if (tb_token_is(name, "ret") && decoder->return_label) {
      make_branch(decoder, TB_BRANCH, name, decoder->return_label);
    } else if (tb_token_is(name, "ret") || tb_token_is(name, "exit")) {
      op->control = TB_EXIT;
      op->flow = TB_ACTS;
    } else if (tb_token_is(name, "call")) {
      check_modifiers_taken(decoder);
      decode_call(decoder);
    } else {
      tb_refuse(decoder, NULL);
    }
  }
  check_modifiers_taken(decoder);
  if (!tb_skip(&decoder->lexer, ";"))
    tb_refuse(decoder, "it has an operand that the simulator does not expect");
}

static void decode_statement(tb_decoder *decoder) {
  tb_lexer *lexer = &decoder->lexer;
  guard when = always(decoder);
  const bool guarded = tb_skip(lexer, "@");
  if (guarded) {
    when.negated = tb_skip(lexer, "!");
    when.virtual = tb_take_guard(decoder);
  }
  const uint32_t line = lexer->line;
  const tb_token word = tb_expect_name(lexer);
  if (guarded || !tb_skip(lexer, ":")) {
    decode_instruction(decoder, when, word, line);
  } else if (tb_skip(lexer, ".branchtargets")) {
    tb_declare_name(decoder, &(tb_name){TB_BRANCH_TARGETS, word, .rest = *lexer});
    skip_statement(lexer);
  } else {
    tb_declare_name(decoder, &(tb_name){TB_LABEL, word, .value = decoder->instructions.count});
  }
}

static void decode_block(tb_decoder *decoder) {
  tb_lexer *lexer = &decoder->lexer;
  const uint32_t scope = decoder->scope, local_top = decoder->local_top;
  tb_expect_token(lexer, "{");
  open_scope(decoder, scope);
  while (!tb_skip(lexer, "}")) {
    if (++decoder->statements > MOST_STATEMENTS)
      tb_reject(lexer, TILEBED_UNSUPPORTED, "a kernel may have %d statements", MOST_STATEMENTS);
    if (*lexer->token.text == '{')
      decode_block(decoder);
    else if (*lexer->token.text == '.')
      decode_directive(decoder);
    else if (!tb_skip(lexer, ";"))
      decode_statement(decoder);
  }
  decoder->depth--;
  decoder->scope = scope;
  decoder->local_top = local_top;
}

/* ---- The entry ---- */

static void decode_parameters(tb_decoder *decoder) {
  tb_lexer *lexer = &decoder->lexer;
  tb_ptx_kernel *kernel = &decoder->kernel;
  tb_list parameters = {0};
  for (const bool listed = tb_skip(lexer, "("); listed && !tb_skip(lexer, ")"); tb_skip(lexer, ",")) {
    tb_expect_token(lexer, ".param");
    tb_name parameter = tb_read_variable_type(lexer, TB_KERNEL_PARAMETER);
    tb_read_variable_name(lexer, &parameter);
    parameter.value = (uint64_t)tb_round_up(kernel->parameter_bytes, parameter.alignment);
    if (parameter.value + parameter.bytes > TB_MAX_PARAMETER_BYTES)
      tb_reject(lexer, TILEBED_UNSUPPORTED, "a kernel may have %d bytes of parameters",
                TB_MAX_PARAMETER_BYTES);
    kernel->parameter_bytes = (uint32_t)parameter.value + parameter.bytes;
    *(tb_ptx_parameter *)tb_list_add(&decoder->module->arena, &parameters, sizeof(tb_ptx_parameter)) =
        (tb_ptx_parameter){(uint32_t)parameter.value, parameter.bytes};
    tb_declare_name(decoder, &parameter);
  }
  kernel->parameters = parameters.items;
  kernel->parameter_count = parameters.count;
}

static tb_dim3 take_extents(tb_lexer *lexer) {
  uint32_t extents[] = {1, 1, 1};
  for (int axis = 0; axis == 0 || (axis < 3 && tb_skip(lexer, ",")); axis++)
    extents[axis] = tb_expect_count(lexer, 1024, "an extent");
  return (tb_dim3){extents[0], extents[1], extents[2]};
}

static void decode_launch_bounds(tb_decoder *decoder) {
  tb_lexer *lexer = &decoder->lexer;
  tb_ptx_kernel *kernel = &decoder->kernel;
  while (*lexer->token.text != '{') {
    if (tb_skip(lexer, ".maxntid")) {
      const tb_dim3 most = take_extents(lexer);
      kernel->max_threads = most.x * most.y * most.z;
    } else if (tb_skip(lexer, ".reqntid")) {
      kernel->required_block = take_extents(lexer);
    } else if (tb_skip(lexer, ".reqnctapercluster")) {
      kernel->required_cluster = take_extents(lexer);
    } else if (tb_skip(lexer, ".minnctapersm")) {
      kernel->min_blocks = tb_expect_count(lexer, 1024, ".minnctapersm");
    } else if (tb_skip(lexer, ".maxnreg")) {
      kernel->max_registers = tb_expect_count(lexer, 1024, ".maxnreg");
    } else if (tb_skip(lexer, ".maxclusterrank")) {
      tb_expect_literal(lexer);
    } else if (tb_skip(lexer, ".pragma")) {
      skip_statement(lexer);
    } else if (!tb_skip(lexer, ".explicitcluster")) {
      tb_reject_token(lexer, "a kernel's body, or a directive that the simulator has");
    }
  }
}

void tb_decode_entry(tb_decoder *decoder) {
  /* Scope 0 stands for the module, and location 0 for none. */
  *(uint32_t *)tb_list_add(decoder->scratch, &decoder->scope_parents, sizeof(uint32_t)) = 0;
  *(tb_location *)tb_list_add(decoder->scratch, &decoder->locations, sizeof(tb_location)) =
      (tb_location){"?", 0, 0};
  open_scope(decoder, 0);
  decoder->kernel.name = tb_token_copy(&decoder->module->arena, tb_expect_name(&decoder->lexer));
  decode_parameters(decoder);
  decode_launch_bounds(decoder);
  decode_block(decoder);
  tb_instruction *last = add_instruction(decoder, always(decoder), "exit", decoder->lexer.line);
  last->control = TB_EXIT;
  last->flow = TB_ACTS;
  resolve_branches(decoder);
}
