/* Who runs next, and how the threads of a warp or warpgroup execute one instruction together.
 *
 * A thread runs until it must wait. Then another lane of its warp runs, and when there is none, a warp drawn
 * from the seed. Warps thus drift as far apart as the kernel's synchronisation lets them. */
#ifndef TB_SIMULATOR_SCHEDULER_H
#define TB_SIMULATOR_SCHEDULER_H

#include "simulator/machine.h"

typedef enum {
  TB_ANY_SITES, /* the live lanes, from any line of the kernel */
  TB_SAME_SITE, /* the live lanes, from one line */
  TB_ALL_LANES  /* all 32, from one line */
} tb_attendance;

struct tb_collective {
  const char *name;
  tb_attendance attendance;
  /* Runs once every lane has arrived. They stay asleep until this, or something later, wakes them. */
  void (*complete)(tb_warp *warp);
};

/* A seeded number below `limit`. */
int tb_random_below(int limit);

/* For the driver: runs threads until none can go on. */
void tb_run_threads(void);
/* Returns once another thread has made this one runnable again. */
void tb_sleep(tb_thread *thread);
/* Takes a thread that has finished out of its warp's meetings, and later off the host thread. */
void tb_retire(tb_thread *thread);
_Noreturn void tb_leave(tb_thread *thread);

static inline void tb_wake(tb_warp *warp) { warp->runnable = warp->live; }

/* Joins the warp's other lanes in `collective`, and returns when it is over. All give the same `uniform`. */
void tb_meet(tb_thread *thread, const tb_collective *collective, uint64_t uniform);
/* From a collective's `complete`, extends the meeting to the warpgroup. True for the last warp to arrive. */
bool tb_meet_warpgroup(tb_warp *warp);
void tb_wake_warpgroup(const tb_warpgroup *warpgroup);
/* Reports a warp that lacks three others to make up a warpgroup. */
void tb_require_warpgroup(const tb_thread *thread);

#endif
