/* Turns a kernel's text into code, with the help of a table of opcodes.
 *
 * An opcode's `decode` takes the modifiers that it understands, then the operands in order, and fills in the
 * instruction. If a modifier or an operand is left over the instruction is refused, so none is ever ignored.
 */
#ifndef TB_SIMULATOR_DECODER_H
#define TB_SIMULATOR_DECODER_H

#include "simulator/parser/module.h"
#include "simulator/ptx.h"

typedef struct tb_decoder tb_decoder;

typedef struct {
  const char
      *name; /* up to the first dot; or of an external function, whose operands are then local addresses */
  void (*decode)(tb_decoder *decoder, tb_instruction *op);
  uint32_t variant; /* that the instruction starts with */
  int least_arch;   /* -1 for a function, whose `variant` counts its results and parameters */
} tb_opcode;

typedef struct {
  tb_ptx_kernel kernel;
  tb_code code;
} tb_decoded_kernel;

/* `groups` ends with NULL, and each group with a row of zeros. The result lasts as long as the module. */
tilebed_status tb_decode_kernel(tb_module *module, const tb_name *entry, const tb_opcode *const *groups,
                                tb_decoded_kernel **kernel);

/* ---- For `decode` ---- */

/* Leaves with the instruction's text and line. `why` may be NULL. */
_Noreturn void tb_refuse(const tb_decoder *decoder, const char *why);
void tb_require_arch(const tb_decoder *decoder, int arch);

/* Modifiers are taken in any order. `words` are separated by spaces; the result counts from 0, and is -1 if
 * none is there. */
int tb_take_choice(tb_decoder *decoder, const char *words);
static inline bool tb_take(tb_decoder *decoder, const char *words) {
  return tb_take_choice(decoder, words) >= 0;
}
/* The first that is left of each kind. */
tb_scalar tb_take_type(tb_decoder *decoder);
bool tb_has_type(const tb_decoder *decoder);
/* A modifier such as "m16n8k16" or "x4", where `pattern` has # for each number. False if there is none. */
bool tb_take_numbers(tb_decoder *decoder, const char *pattern, uint32_t *numbers);

/* A register may be wider than its type. Each returns the operand, which stays in place until the next. */
tb_operand *tb_take_result(tb_decoder *decoder, tb_scalar type);
tb_operand *tb_take_input(tb_decoder *decoder, tb_scalar type);
/* A vector in braces, or else one operand. They return the count. Inputs are data. */
uint32_t tb_take_results(tb_decoder *decoder, tb_scalar type);
uint32_t tb_take_data(tb_decoder *decoder, tb_scalar type);
/* The predicate after "|", which is added as a result even if it is absent. */
void tb_take_second_result(tb_decoder *decoder);
/* "[base + offset]". Returns the space, which the name of a variable may make more precise. */
tb_state_space tb_take_address(tb_decoder *decoder, tb_state_space space);
/* "[map, {x, y}]". Returns the number of coordinates. */
uint32_t tb_take_tensor_address(tb_decoder *decoder);
int64_t tb_take_immediate(tb_decoder *decoder);
void tb_add_constant(tb_decoder *decoder, tb_scalar type, uint64_t value);

bool tb_has_operand(const tb_decoder *decoder);
uint32_t tb_operands_left(const tb_decoder *decoder);
bool tb_has_address(const tb_decoder *decoder);
bool tb_has_predicate(tb_decoder *decoder);
/* Whether the next operand is an address that names a parameter of the kernel. */
bool tb_has_parameter_address(tb_decoder *decoder);
/* How many the next operand holds in braces; 0 if it is no vector. */
uint32_t tb_vector_length(const tb_decoder *decoder);
/* Takes the next operand if it is %clock, %clock64 or %globaltimer. */
bool tb_take_clock(tb_decoder *decoder);
/* One that has been taken. */
tb_operand *tb_operand_at(const tb_decoder *decoder, uint32_t index);

#endif
