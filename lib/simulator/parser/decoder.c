#include "simulator/parser/state.h"

#include "base/arithmetic.h"

#include <string.h>

enum { MULTIPROCESSOR_REGISTERS = 65536, MOST_REGISTERS_AT_ENTRY = 248, LEAST_DYNAMIC_ALIGNMENT = 16 };

/* Moves a list into the module, where it lasts. */
static void keep(tb_decoder *decoder, tb_list *list, size_t item_bytes) {
  /* A handler may look at operands that its instruction does not have. */
  void *items = tb_arena_take(&decoder->module->arena, (list->count + TB_MOST_PURE_OPERANDS) * item_bytes);
  if (list->count) memcpy(items, list->items, list->count * item_bytes);
  list->items = items;
}

static void link_operands_and_number_sites(tb_decoder *decoder, tb_code *code) {
  tb_instruction *all = decoder->instructions.items;
  const tb_operand *operands = decoder->operands.items;
  tb_list sites = {0};
  *(uint32_t *)tb_list_add(decoder->scratch, &sites, sizeof(uint32_t)) = 0;
  for (uint32_t pc = 0; pc < decoder->instructions.count; operands += all[pc++].count) {
    all[pc].operands = operands;
    if (all[pc].flow < TB_ACTS || !all[pc].run) continue;
    if (sites.count > UINT16_MAX)
      tb_reject(&decoder->lexer, TILEBED_UNSUPPORTED,
                "a kernel may have %d instructions that do more than compute", UINT16_MAX);
    all[pc].site = (uint16_t)sites.count;
    *(uint32_t *)tb_list_add(decoder->scratch, &sites, sizeof pc) = pc;
  }
  keep(decoder, &sites, sizeof(uint32_t));
  code->sites = sites.items;
}

/* The assembler gives a kernel that moves registers as many as its launch bounds allow. */
static uint32_t entry_registers(const tb_ptx_kernel *kernel) {
  const tb_dim3 block = kernel->required_block;
  const uint64_t threads = kernel->max_threads ? kernel->max_threads : block.x * block.y * block.z;
  if (kernel->max_registers || !threads) return kernel->max_registers;
  return (uint32_t)TB_MIN(MULTIPROCESSOR_REGISTERS / (threads * TB_MAX(kernel->min_blocks, 1)) / 8 * 8,
                          MOST_REGISTERS_AT_ENTRY);
}

static tb_decoded_kernel *decode(tb_decoder *decoder, const tb_opcode *const *groups) {
  for (; *groups; groups++)
    for (const tb_opcode *opcode = *groups; opcode->name; opcode++)
      tb_map_set(decoder->scratch, &decoder->opcodes,
                 tb_token_hash((tb_token){opcode->name, strlen(opcode->name)}), 0, (uintptr_t)opcode);
  tb_decode_entry(decoder);
  keep(decoder, &decoder->instructions, sizeof(tb_instruction));
  keep(decoder, &decoder->operands, sizeof(tb_operand));
  keep(decoder, &decoder->locations, sizeof(tb_location));

  tb_decoded_kernel *decoded = tb_arena_take(&decoder->module->arena, sizeof *decoded);
  const int64_t alignment = TB_MAX(decoder->dynamic_alignment, LEAST_DYNAMIC_ALIGNMENT);
  const int64_t dynamic_start =
      decoder->dynamic_alignment
          ? tb_round_up(TB_SHARED_START + decoder->shared_bytes, alignment) - TB_SHARED_START
          : decoder->shared_bytes;
  decoded->kernel = decoder->kernel;
  decoded->kernel.static_shared_bytes = decoder->shared_bytes;
  decoded->kernel.target_arch = decoder->module->target_arch;
  decoded->code = (tb_code){.instructions = decoder->instructions.items,
                            .locations = decoder->locations.items,
                            .target_arch = decoder->module->target_arch,
                            .dynamic_shared_start = (uint32_t)dynamic_start,
                            .group_scratch_end = decoder->group_scratch_end,
                            .local_bytes = (uint32_t)tb_round_up(decoder->kernel.local_bytes, 16),
                            .entry_registers = entry_registers(&decoder->kernel)};
  link_operands_and_number_sites(decoder, &decoded->code);
  tb_follow_dataflow(decoder);
  tb_allocate_slots(decoder, &decoded->code);
  return decoded;
}

static tilebed_status try_to_decode(tb_decoder *decoder, const tb_opcode *const *groups,
                                    tb_decoded_kernel **kernel) {
  if (setjmp(decoder->module->escape.target)) return decoder->module->escape.status;
  *kernel = decode(decoder, groups);
  return TILEBED_OK;
}

tilebed_status tb_decode_kernel(tb_module *module, const tb_name *entry, const tb_opcode *const *groups,
                                tb_decoded_kernel **kernel) {
  tb_arena scratch = {.escape = &module->escape};
  tb_decoder decoder = {.module = module, .scratch = &scratch, .lexer = entry->rest};
  const tilebed_status status = try_to_decode(&decoder, groups, kernel);
  tb_arena_free(&scratch);
  return status;
}
