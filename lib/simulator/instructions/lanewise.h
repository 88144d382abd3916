/* Instructions in which each lane computes one result from its own inputs. The common forms get a loop of
 * their own, which the compiler vectorises; the rest share one that calls a function for each lane. */
#ifndef TB_SIMULATOR_LANEWISE_H
#define TB_SIMULATOR_LANEWISE_H

#include "simulator/instructions/groups.h"

/* Defines a handler whose `expression` may use `op` and the inputs A, B and C, which have these types. */
#define TB_LANEWISE_OF(name, result_type, a_type, b_type, c_type, expression)               \
  TB_VECTORISED static void name(tb_warp *warp, const tb_instruction *op, uint32_t lanes) { \
    const a_type *a_ __attribute__((unused)) = tb_register(warp, op->operands[1]);          \
    const b_type *b_ __attribute__((unused)) = tb_register(warp, op->operands[2]);          \
    const c_type *c_ __attribute__((unused)) = tb_register(warp, op->operands[3]);          \
    result_type results[TB_LANES];                                                          \
    TB_ALL_LANES(lane) results[lane] = (result_type)(expression);                           \
    tb_set_lanes(warp, op->operands[0], lanes, results, sizeof *results);                   \
  }
#define TB_LANEWISE(name, type, expression) TB_LANEWISE_OF(name, type, type, type, type, expression)
#define A a_[lane]
#define B b_[lane]
#define C c_[lane]

/* The handler that calls op->compute, with the host rounding as op->rounding says. */
void tb_compute_each_lane(tb_warp *warp, const tb_instruction *op, uint32_t lanes);

/* Takes a result and `inputs` inputs, all of one type. */
void tb_take_operands(tb_decoder *decoder, tb_scalar type, int inputs);
/* Whether every register has the width that a handler of these types gives it: 4 bytes, or else 8. A
 * lowercase letter for each operand: n for narrow and w for wide. */
bool tb_widths_are(const tb_decoder *decoder, const tb_instruction *op, const char *widths);

#endif
