/* How a launch ends early. These are called on a fiber, and return to the host with the error set. */
#ifndef TB_SIMULATOR_REPORT_H
#define TB_SIMULATOR_REPORT_H

#include "base/error.h"
#include "simulator/machine.h"

/* docs/simulator.md describes each. */
typedef enum {
  TB_RULE_OUT_OF_RANGE,
  TB_RULE_MISALIGNED,
  TB_RULE_READ_ONLY,
  TB_RULE_BAD_OPERAND,
  TB_RULE_UNWRITTEN,
  TB_RULE_RACE,
  TB_RULE_EARLY_REUSE,
  TB_RULE_MISSING_WAIT,
  TB_RULE_STORE_BEFORE_SYNC,
  TB_RULE_PROXY_FENCE,
  TB_RULE_WGMMA_FENCE,
  TB_RULE_ACCUMULATOR_IN_FLIGHT,
  TB_RULE_MBARRIER,
  TB_RULE_REGISTER_BUDGET,
  TB_RULE_ABSENT_PEER,
  TB_RULE_EXIT_IN_FLIGHT,
  TB_RULE_OVERLAP,
  TB_RULE_DIVERGENCE,
  TB_RULE_DEADLOCK,
  TB_RULE_LIMIT
} tb_rule;

/* "simulator: RULE: FILE:LINE: thread T of block B ", and then the details. */
_Noreturn void tb_report(tb_rule rule, const tb_thread *thread, const char *format, ...) TB_PRINTF(3, 4);
/* Says who waits for what. */
_Noreturn void tb_report_deadlock(void);

typedef struct {
  char text[256];
} tb_phrase;

/* "the cp.async by thread 5 of block 0 at multistage.c:88" */
tb_phrase tb_describe(tb_stamp stamp);

/* For a report on an earlier act: the thread that made the stamp, put back at its site. */
const tb_thread *tb_author(tb_stamp stamp);

_Noreturn void tb_report_no_memory(void);
/* realloc, which ends the launch if it fails. */
void *tb_reallocate(void *memory, size_t bytes);

#endif
