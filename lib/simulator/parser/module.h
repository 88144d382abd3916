/* What a PTX module declares: its variables, and where its functions are. Bodies are decoded when they are
 * wanted (decoder.h), so a module may hold kernels that the simulator cannot run. */
#ifndef TB_SIMULATOR_MODULE_H
#define TB_SIMULATOR_MODULE_H

#include "simulator/machine/code.h"
#include "simulator/parser/lexer.h"

/* The limits of what is read. docs/simulator.md lists them. */
enum {
  TB_MOST_PTX_BYTES = 1 << 29,
  TB_MOST_VARIABLE_BYTES = 1 << 28, /* in a module */
  TB_MOST_LOCAL_BYTES = 1 << 16,    /* of a thread */
  TB_MOST_STATIC_SHARED_BYTES = 1 << 18,
  TB_MOST_INSTRUCTIONS = 1 << 20, /* in a kernel, with its calls inlined */
  TB_MOST_SLOTS = 1 << 14,        /* 32-bit registers and constants that are live together */
  TB_MOST_DEPTH = 64              /* of braces and calls */
};

typedef enum {
  TB_GLOBAL_VARIABLE,
  TB_CONSTANT_VARIABLE,
  TB_SHARED_VARIABLE,
  TB_LOCAL_VARIABLE,
  TB_KERNEL_PARAMETER,
  TB_REGISTER,
  TB_REGISTER_RANGE,
  TB_VECTOR_REGISTER, /* whose elements, such as v.x, may be used, and not the whole */
  TB_LABEL,
  TB_BRANCH_TARGETS,
  TB_FUNCTION,
  TB_ENTRY
} tb_name_kind;

typedef struct tb_name {
  tb_name_kind kind;
  tb_token token;
  tb_scalar type;
  uint32_t bytes, alignment;
  bool is_external; /* it has no storage or body here */
  uint64_t value;   /* an address, an offset, a register's number, a count of registers or an instruction */
  tb_lexer rest;    /* of a function: from its name's results on; of branch targets: from the first */
  void *decoded;    /* an entry's, for the module's user */
  struct tb_name *older;
} tb_name;

typedef struct {
  tb_arena arena;
  tb_escape escape;
  int target_arch;
  char target_suffix; /* 'a' for this architecture alone, 'f' for its family, or none */
  tb_map names, files;
  tb_name *newest;
  size_t variable_bytes;
} tb_module;

/* `module` is zeroed, and afterwards its arena must be freed, even on failure. */
tilebed_status tb_module_read(tb_module *module, const char *text, size_t bytes);
/* NULL if there is none. */
tb_name *tb_module_find(const tb_module *module, tb_token token);

/* For declarations, here and in bodies. The first reads what lies between the state space and the name, and
 * the second the name and its dimensions. */
tb_name tb_read_variable_type(tb_lexer *lexer, tb_name_kind kind);
void tb_read_variable_name(tb_lexer *lexer, tb_name *variable);
/* Allocates a .global or .const variable, and reads its initialiser if it has one. */
void tb_define_variable(tb_module *module, tb_lexer *lexer, tb_name *variable);
void tb_read_file_directive(tb_module *module, tb_lexer *lexer);
/* TB_SCALAR_COUNT if it is none. */
tb_scalar tb_scalar_named(tb_token token);

#endif
