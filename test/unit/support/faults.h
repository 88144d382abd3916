/* Makes host allocations fail. The linker sends our own code's malloc, calloc, realloc, aligned_alloc, strdup
 * and free here; those inside other libraries are left alone. */
#ifndef TB_UNIT_FAULTS_H
#define TB_UNIT_FAULTS_H

#include <tilebed/tilebed.h>

/* Runs `attempt` with its thread's first allocation failing, then with its second, and so on, until it runs
 * with no failure. Each run must free all that it allocates, and must succeed or give TILEBED_OUT_OF_MEMORY
 * with a message that says "memory". Returns how many runs failed. */
int tb_fail_each_allocation(tilebed_status (*attempt)(void *context), void *context);

/* How many allocations `attempt` makes on its thread. It must succeed. */
int tb_count_allocations(tilebed_status (*attempt)(void *context), void *context);

#endif
