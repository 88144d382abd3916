/* What loads are for. Some idioms of correct and of faulty kernels differ only in where a loaded value goes,
 * so this follows values through the virtual registers, which a compiler seldom uses twice. It ignores the
 * flow of control, and does not follow a value through memory. */
#include "simulator/parser/state.h"

#include "base/arithmetic.h"

static uint8_t uses_by(const tb_instruction *op, uint32_t input) {
  if (op->is_compare_and_swap && input == op->results + 1u) return TB_EXPECTED_BY_CAS;
  if (op->flow >= TB_ACTS) return op->multiplies_matrices ? TB_COMPUTED_WITH : 0;
  if (op->results && !op->operands[0].bytes) return TB_COMPARED;
  return !op->is_copy && tb_is_float(op->type) ? TB_COMPUTED_WITH : 0;
}

/* Backwards, and twice, so that a use at the top of a loop reaches a load at its end. */
static void find_uses(tb_decoder *decoder) {
  tb_instruction *all = decoder->instructions.items;
  uint8_t *uses = tb_arena_take(decoder->scratch, decoder->virtuals.count + 1u);
  for (int pass = 0; pass < 2; pass++) {
    const uint32_t *virtuals =
        (const uint32_t *)decoder->operand_virtuals.items + decoder->operand_virtuals.count;
    for (uint32_t pc = decoder->instructions.count; pc--;) {
      tb_instruction *op = &all[pc];
      virtuals -= op->count;
      for (uint32_t i = 0; i < op->results; i++) op->uses |= uses[virtuals[i]];
      for (uint32_t i = op->results; i < op->count; i++)
        uses[virtuals[i]] |= uses_by(op, i) | (op->flow < TB_ACTS ? op->uses : 0);
    }
  }
}

static void find_stored_tensor_loads(tb_decoder *decoder) {
  tb_instruction *all = decoder->instructions.items;
  uint16_t *sources = tb_arena_take(decoder->scratch, (decoder->virtuals.count + 1u) * sizeof *sources);
  const uint32_t *virtuals = decoder->operand_virtuals.items;
  for (tb_instruction *op = all; op < all + decoder->instructions.count; virtuals += op++->count) {
    uint16_t source = 0;
    for (uint32_t i = op->results; i < op->count; i++) source = TB_MAX(source, sources[virtuals[i]]);
    if (op->site && !op->results) op->stored_tensor_load = source;
    for (uint32_t i = 0; i < op->results; i++)
      sources[virtuals[i]] = op->loads_tensor_memory ? op->site : source;
  }
}

void tb_follow_dataflow(tb_decoder *decoder) {
  find_uses(decoder);
  find_stored_tensor_loads(decoder);
}
