/* Words that CUTLASS's names carry to pick among its mainloops, schedules, alignments and epilogues. Each
 * tilebed kernel takes all of those at run time, so they select nothing. */
#ifndef TB_CONFIG_REMARKS_H
#define TB_CONFIG_REMARKS_H

#include <stddef.h>

extern const char *const tb_remarks[];
extern const size_t tb_remark_count;

#endif
