/* What the assembler says about a kernel in NVRTC's log. */
#ifndef TB_COMPILE_REPORT_H
#define TB_COMPILE_REPORT_H

#include "compile/compile.h"

/* Fills in the binary's `registers`, `spill_bytes` and `serialised`. A log that has no report on `entry` is
 * an error, so that silence never passes for a clean kernel. */
tilebed_status tb_read_report(const char *log, const char *entry, tb_binary *binary);

#endif
