#include "simulator/instructions/lanewise.h"

#include <fenv.h>

void tb_compute_each_lane(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  static const int modes[] = {[TB_TO_ZERO] = FE_TOWARDZERO, [TB_DOWN] = FE_DOWNWARD, [TB_UP] = FE_UPWARD};
  const bool directed = op->rounding >= TB_TO_ZERO && op->rounding <= TB_UP;
  if (directed) fesetround(modes[op->rounding]);
  TB_EACH_LANE(lane, lanes) {
    uint64_t inputs[TB_MOST_PURE_OPERANDS] = {0};
    for (uint32_t i = 1; i < op->count; i++) inputs[i] = tb_value(warp, op->operands[i], lane);
    tb_set_value(warp, op->operands[0], lane, op->compute(op, inputs[1], inputs[2], inputs[3], inputs[4]));
  }
  if (directed) fesetround(FE_TONEAREST);
}

void tb_take_operands(tb_decoder *decoder, tb_scalar type, int inputs) {
  tb_take_result(decoder, type);
  while (inputs--) tb_take_input(decoder, type);
}

bool tb_widths_are(const tb_decoder *decoder, const tb_instruction *op, const char *widths) {
  for (uint32_t i = 0; i < op->count && widths[i]; i++) {
    const uint32_t bytes = tb_operand_at(decoder, i)->bytes;
    if (widths[i] == 'w' ? bytes != 8 : bytes < 1 || bytes > 4) return false;
  }
  return true;
}
