/* How a launch ends early, and the words that say why. */
#ifndef TB_SIMULATOR_REPORT_H
#define TB_SIMULATOR_REPORT_H

#include "simulator/machine/clock.h"

/* An access by any cluster of the launch. */
typedef struct {
  tb_stamp stamp;
  uint32_t cluster;
} tb_deed;

static inline tb_deed tb_own_deed(const tb_warp *warp, tb_stamp stamp) {
  return (tb_deed){stamp, warp->cluster->index};
}

typedef struct {
  char text[512];
} tb_phrase;

/* "gemm.cu:12 (from gemm.cu:88)", or the line of PTX where there is no line information. */
tb_phrase tb_describe_place(const tb_machine *machine, const tb_instruction *op);
/* "gemm.cu:12: thread 5 of block 0", for a deed of a warp's. */
tb_phrase tb_describe_author(const tb_machine *machine, tb_deed deed);
/* "the cp.async by thread 5 of block 0 at gemm.cu:12" */
tb_phrase tb_describe_deed(const tb_machine *machine, tb_deed deed);

const tb_instruction *tb_instruction_of(const tb_machine *machine, tb_stamp stamp);
/* Equal for the instructions that one line of source became. */
uint64_t tb_place_key(const tb_instruction *op);

/* Ends the launch with "simulator: RULE: " and the rest. */
_Noreturn void tb_stop(tb_machine *machine, tb_rule rule, const char *format, ...) TB_PRINTF(3, 4);
/* The same with "FILE:LINE: thread T of block B " before the rest, for the warp's latest instruction. */
_Noreturn void tb_fault(tb_rule rule, const tb_warp *warp, uint32_t lane, const char *format, ...)
    TB_PRINTF(4, 5);
/* The same for an earlier deed of a warp in this one's cluster. */
_Noreturn void tb_fault_at(tb_rule rule, const tb_warp *warp, tb_stamp stamp, const char *format, ...)
    TB_PRINTF(4, 5);
/* Ends the launch with TILEBED_UNSUPPORTED, for an operand that asks for what the simulator lacks. */
_Noreturn void tb_lack(const tb_warp *warp, const char *what);
/* Says who waits for what. */
_Noreturn void tb_report_deadlock(tb_machine *machine);

#endif
