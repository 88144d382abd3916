/* Happens-before, by vector clocks.
 *
 * An agent is something that acts in a sequence: a thread, whose time steps at each synchronisation; a warp's
 * tensor core, whose time counts wgmmas; or an mbarrier, whose time counts phases and stands for the tensor
 * loads that they cover. A clock holds, for each agent, the time up to which its acts are known to be over.
 * Threads that synchronised together share one clock, so a barrier costs one vector and not one a thread.
 */
#ifndef TB_SIMULATOR_CLOCK_H
#define TB_SIMULATOR_CLOCK_H

#include "simulator/machine.h"

/* Unchanged once a thread holds it. */
struct tb_clock {
  tb_clock *next, *next_free;
  uint32_t holders;
  uint32_t serial; /* never 0 */
  uint32_t merged; /* the serial of the clock last merged in */
  uint32_t times[];
};

/* Threads are agents 0 and up; the rest follow. Earlier kernels reach time 1 when they are waited for. */
static inline int tb_tensor_agent(int warp) { return tb_gpu->thread_count + warp; }
static inline int tb_earlier_kernels_agent(void) { return tb_tensor_agent(tb_gpu->warp_count); }
static inline int tb_mbarrier_agent(int rank, int index) {
  return tb_earlier_kernels_agent() + 1 + rank * TB_MAX_MBARRIERS + index;
}

typedef enum {
  TB_NOTHING,
  TB_PLAIN,
  TB_COPY,
  TB_TMA_LOAD,
  TB_TMA_STORE,
  TB_WGMMA,
  TB_MBARRIER
} tb_access_kind;

/* A stamp packs, from the low bits up, a kind (3 bits), an agent (15), a site (20) and a time (26). Sites are
 * string constants of one small object, so their distance from the entry's own site identifies them. */
enum { TB_AGENT_SHIFT = 3, TB_SITE_SHIFT = 18, TB_TIME_SHIFT = 38, TB_SITE_BIAS = 1 << 19 };
enum { TB_UNFINISHED = (1 << 26) - 1 }; /* the time of an operation in flight, which no clock reaches */

static inline tb_stamp tb_make_stamp(tb_access_kind kind, int agent, uint32_t time, const char *site) {
  const uint64_t distance = (uintptr_t)site - (uintptr_t)tb_gpu->job.entry->site + TB_SITE_BIAS;
  return kind | (uint64_t)agent << TB_AGENT_SHIFT | distance << TB_SITE_SHIFT |
         (uint64_t)time << TB_TIME_SHIFT;
}

static inline tb_stamp tb_stamp_now(const tb_thread *thread, tb_access_kind kind) {
  return tb_make_stamp(kind, thread->agent, thread->time, thread->site);
}

static inline tb_access_kind tb_stamp_kind(tb_stamp stamp) { return (tb_access_kind)(stamp & 7); }
static inline int tb_stamp_agent(tb_stamp stamp) { return (int)(stamp >> TB_AGENT_SHIFT & 0x7fff); }
static inline uint32_t tb_stamp_time(tb_stamp stamp) { return (uint32_t)(stamp >> TB_TIME_SHIFT); }
static inline const char *tb_stamp_site(tb_stamp stamp) {
  return (const char *)((uintptr_t)tb_gpu->job.entry->site + (stamp >> TB_SITE_SHIFT & 0xfffff) -
                        TB_SITE_BIAS);
}

static inline tb_stamp tb_stamp_with_time(tb_stamp stamp, uint32_t time) {
  return (stamp & ((1ull << TB_TIME_SHIFT) - 1)) | (uint64_t)time << TB_TIME_SHIFT;
}

static inline bool tb_clock_covers(const tb_clock *clock, tb_stamp stamp) {
  return tb_stamp_time(stamp) <= clock->times[tb_stamp_agent(stamp)];
}

/* Whether what the thread does now is ordered after the stamped access. */
static inline bool tb_follows(const tb_thread *thread, tb_stamp stamp) {
  if (tb_clock_covers(thread->clock, stamp)) return true;
  const int agent = tb_stamp_agent(stamp);
  if (agent == thread->agent) return tb_stamp_time(stamp) <= thread->time;
  return agent == thread->warp->tensor_agent &&
         tb_stamp_time(stamp) <= thread->warp->warpgroup->products.head;
}

/* Takes back every clock for a new cluster, and returns one that covers nothing, with `holders` holders. */
tb_clock *tb_clocks_reset(int holders);
void tb_clocks_destroy(tb_clocks *clocks);

tb_clock *tb_clock_copy(const tb_clock *clock);
void tb_clock_drop(tb_clock *clock);

/* Starts a new stretch of the thread's time. */
void tb_clock_tick(tb_thread *thread);
/* A release: adds all that the thread has done or follows to `*gathered`, which may start as NULL. */
void tb_clock_publish(tb_clock **gathered, tb_thread *thread);
/* An acquire: from now on the thread follows all that `clock` covers. */
void tb_clock_acquire(tb_thread *thread, const tb_clock *clock);

/* The two halves of a barrier, for a warp's live lanes. Having published into `gathered`, they can share it.
 */
void tb_clock_publish_warp(tb_clock **gathered, const tb_warp *warp);
void tb_clock_adopt(const tb_warp *warp, tb_clock *gathered);

#endif
