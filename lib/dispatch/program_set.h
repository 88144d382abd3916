/* The programs that many plans need, each once, so that they can be compiled side by side. */
#ifndef TB_DISPATCH_PROGRAM_SET_H
#define TB_DISPATCH_PROGRAM_SET_H

#include "dispatch/kernel_cache.h"

typedef struct {
  tb_launch_plan plan; /* the first that needed it */
  tb_phase phase;
  tb_digest digest;
  int uses;
} tb_needed_program;

/* Start it at zero, and free `items`. */
typedef struct {
  tb_needed_program *items;
  size_t count;
} tb_program_set;

tilebed_status tb_program_set_add(tb_program_set *set, const tb_launch_plan *plan);
/* Adds those that the dispatcher chooses for problems like `key` in other sizes, the commonest first. */
tilebed_status tb_program_set_add_neighbours(tb_program_set *set, const tb_problem_key *key,
                                             const tb_device_info *device);
/* Leaves only the first `most` of those that are not compiled yet. */
void tb_program_set_keep_uncompiled(tb_program_set *set, const tb_loader *loader, size_t most);
/* `threads` is as in tb_parallel_for. */
tilebed_status tb_program_set_load(const tb_program_set *set, const tb_loader *loader, int threads);

#endif
