/* The report on one kernel reads:
 *
 *     ptxas info    : Function properties for gemm
 *     ptxas         .     24 bytes stack frame, 20 bytes spill stores, 20 bytes spill loads
 *     ptxas info    : Used 168 registers, used 2 barriers
 */
#include "compile/report.h"

#include "base/error.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The number that stands before the first `words` in `text`, or -1. */
static int number_before(const char *text, const char *words) {
  const char *end = strstr(text, words), *start = end;
  if (!end) return -1;
  while (start > text && isdigit((unsigned char)start[-1])) start--;
  return start < end ? (int)strtol(start, NULL, 10) : -1;
}

tilebed_status tb_read_report(const char *log, const char *entry, tb_binary *binary) {
  char heading[256];
  snprintf(heading, sizeof heading, "Function properties for %s\n", entry);
  const char *report = strstr(log, heading);
  if (!report) return TB_FAIL(TILEBED_COMPILE_ERROR, "the program has no kernel named %s", entry);
  const int stack = number_before(report, " bytes stack frame");
  const int spills = number_before(report, " bytes spill stores");
  binary->registers = number_before(report, " registers");
  if (stack < 0 || spills < 0 || binary->registers < 0)
    return TB_FAIL(TILEBED_COMPILE_ERROR, "the assembler's report has an unknown form:\n%s", report);
  binary->spill_bytes = stack + spills;
  /* Every message on serialised wgmma or an ignored setmaxnreg has these words. */
  binary->serialised = strstr(log, "Potential Performance Loss") != NULL;
  return TILEBED_OK;
}
