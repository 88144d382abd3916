/* What the decoder's own files share. */
#ifndef TB_SIMULATOR_STATE_H
#define TB_SIMULATOR_STATE_H

#include "simulator/parser/decoder.h"

enum { TB_MOST_MODIFIERS = 20 };

/* A register as PTX names it, or a preset. */
typedef struct {
  uint8_t bytes;
  bool is_preset;
  tb_preset_kind kind;
  uint64_t value;
} tb_virtual;

struct tb_decoder {
  tb_module *module;
  tb_arena *scratch;
  tb_lexer lexer;
  tb_map opcodes;
  tb_ptx_kernel kernel;

  tb_list instructions; /* whose `operands` are not yet set */
  tb_list operands, operand_virtuals, guard_virtuals;
  tb_list virtuals;
  tb_map presets;
  tb_list branches, locations;
  tb_map location_numbers, latest_locations;

  /* Names are looked up in the current scope and its parents, and then in the module. */
  tb_map names;
  tb_list scope_parents;
  uint32_t scope, depth, statements;
  tb_map shared_offsets;
  uint32_t shared_bytes, dynamic_alignment, group_scratch_end;
  uint32_t local_top;
  uint32_t location, call_location;
  tb_name *return_label; /* NULL in the kernel's own body */

  /* The instruction that is being decoded. */
  tb_instruction *op;
  tb_token modifiers[TB_MOST_MODIFIERS]; /* those that are taken become empty */
  uint32_t modifier_count;
};

tb_name *tb_declare_name(tb_decoder *decoder, const tb_name *name);
/* NULL if there is none. */
tb_name *tb_find_name(tb_decoder *decoder, uint32_t scope, tb_token token);
uint32_t tb_add_virtual(tb_decoder *decoder, tb_virtual virtual);
uint32_t tb_preset_virtual(tb_decoder *decoder, tb_preset_kind kind, uint64_t value, uint32_t bytes);
/* The predicate that is next in the text. */
uint32_t tb_take_guard(tb_decoder *decoder);

/* Decodes the entry's parameters, directives and body. */
void tb_decode_entry(tb_decoder *decoder);
/* Fills in each instruction's `uses` and `stored_tensor_load`. It needs their operands and sites. */
void tb_follow_dataflow(tb_decoder *decoder);
/* Gives every operand its slot, and fills in the code's presets and slots. */
void tb_allocate_slots(tb_decoder *decoder, tb_code *code);

#endif
