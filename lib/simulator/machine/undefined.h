/* Undefined values, which travel until they are dropped or used.
 *
 * Correct kernels read junk: on a ragged tile they multiply rows that nothing wrote, and drop the products at
 * a predicated store. So a read of unwritten memory, or one that races, is not yet an error. Its bytes get an
 * origin, the number of a description of that read, which goes with them through registers and memory. It is
 * reported where it reaches global memory, an address, or a branch that has effects. Where origins meet the
 * largest wins, and races have larger numbers than reads of unwritten memory. */
#ifndef TB_SIMULATOR_UNDEFINED_H
#define TB_SIMULATOR_UNDEFINED_H

#include "simulator/machine/report.h"

/* TB_NEVER_WRITTEN is found only in memory: a read turns it into an origin of its own. */
enum { TB_NEVER_WRITTEN = 1, TB_FIRST_RACE_ORIGIN = 96 };

/* One lane of a register has a mark: 0, or an origin in the upper byte and the undefined bytes in the lower.
 */
static inline tb_mark tb_make_mark(uint32_t origin, uint32_t bytes) {
  return (tb_mark)(origin && bytes ? origin << 8 | bytes : 0);
}
static inline uint8_t tb_mark_origin(tb_mark mark) { return (uint8_t)(mark >> 8); }
static inline uint32_t tb_all_bytes(tb_operand operand) {
  return operand.bytes >= 8 ? 0xff : operand.bytes ? (1u << operand.bytes) - 1 : 1;
}

/* The origin for a conflict of this kind between these two lines of source; `other` may be 0. If it is new,
 * `*fresh` points to where the caller must describe it, and is otherwise NULL. */
uint8_t tb_origin_for(tb_machine *machine, tb_rule rule, tb_stamp own, tb_stamp other, tb_origin **fresh);

/* The marks of a register, which the warp gets now if it had none. */
tb_mark *tb_marks_of(tb_warp *warp, tb_operand operand);
/* Between one lane of a register and the origins of `bytes` bytes of memory. */
void tb_mark_from_origins(tb_warp *warp, tb_operand operand, uint32_t lane, const uint8_t *origins,
                          uint32_t bytes);
bool tb_mark_to_origins(const tb_warp *warp, tb_operand operand, uint32_t lane, uint8_t *origins,
                        uint32_t bytes);

/* Comes before each instruction of a warp that has marks. It reports uses, and marks the results. `active`
 * are the lanes that reach the instruction, and `lanes` those whose guard is true. */
void tb_track_undefined(tb_warp *warp, const tb_instruction *op, uint32_t active, uint32_t lanes);

/* Our own kernels may not race at all, even where they drop the value. */
void tb_report_if_strict(tb_machine *machine, uint8_t origin);
/* `use` completes "the value reaches". */
_Noreturn void tb_report_use(tb_machine *machine, uint8_t origin, const char *use);

/* A read that a write comes after without being ordered is a suspect: its value has already gone its way. So
 * the launch is run again in the same order, and this time the read is undefined. `place` names the word. */
void tb_add_suspect(tb_machine *machine, uint64_t place, tb_stamp read, tb_deed write);
/* NULL unless the read is one. */
const tb_deed *tb_find_suspect(const tb_machine *machine, uint64_t place, tb_stamp read);

#endif
