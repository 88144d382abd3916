/* How the blocks of a direct kernel deal out a batch: see direct.c. */
#ifndef TB_PLAN_ROUNDS_H
#define TB_PLAN_ROUNDS_H

#include "plan/route.h"

/* Fills in that part of the schedule, and the shared memory that it leaves unused. */
void tb_plan_rounds(tb_route *route);

#endif
