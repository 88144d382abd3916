#include "simulator/scheduler.h"

#include "simulator/report.h"

#include <string.h>

int tb_random_below(int limit) {
  tb_gpu->random = tb_gpu->random * 6364136223846793005u + 1442695040888963407u;
  return (int)((tb_gpu->random >> 32) * (uint64_t)limit >> 32);
}

/* Draws a warp that can run, and an order for its lanes. */
static tb_warp *draw_warp(tb_machine *gpu) {
  int index = tb_random_below(gpu->warp_count);
  for (int tried = 0; !gpu->warps[index].runnable; index = index + 1 == gpu->warp_count ? 0 : index + 1)
    if (++tried == gpu->warp_count) return NULL;
  gpu->first_lane = tb_random_below(TB_LANES);
  gpu->lanes_descend = tb_random_below(2);
  return &gpu->warps[index];
}

/* Makes the next thread the running one, from `warp` if it can. The driver's turn comes when there is none.
 */
static inline tb_fiber *choose_next(tb_warp *warp) {
  tb_machine *gpu = tb_gpu;
  if (!warp || !warp->runnable) warp = draw_warp(gpu);
  if (!warp) {
    gpu->running = NULL;
    return &gpu->driver;
  }
  const uint32_t turned = warp->runnable >> gpu->first_lane | warp->runnable << (-gpu->first_lane & 31);
  const int steps = gpu->lanes_descend ? 31 - __builtin_clz(turned) : __builtin_ctz(turned);
  gpu->running = &warp->lanes[(gpu->first_lane + steps) & (TB_LANES - 1)];
  return &gpu->running->fiber;
}

void tb_run_threads(void) {
  tb_fiber *next = choose_next(NULL);
  if (next != &tb_gpu->driver) tb_fiber_switch(&tb_gpu->driver, next);
}

void tb_sleep(tb_thread *thread) {
  thread->warp->runnable &= ~(1u << tb_lane(thread));
  tb_fiber_switch(&thread->fiber, choose_next(thread->warp));
}

/* Two copies of one line's text need not have one address. */
static __attribute__((noinline)) void check_agreement(const tb_thread *thread, tb_meeting mine,
                                                      const tb_meeting *theirs, const char *who) {
  const bool same_site = mine.collective->attendance == TB_ANY_SITES || strcmp(mine.site, theirs->site) == 0;
  if (mine.collective != theirs->collective || !same_site)
    tb_report(TB_RULE_DIVERGENCE, thread, "executes %s while others of its %s are in %s at %s",
              mine.collective->name, who, theirs->collective->name, theirs->site);
  if (mine.uniform != theirs->uniform)
    tb_report(TB_RULE_DIVERGENCE, thread, "gives %s other operands than the rest of its %s",
              mine.collective->name, who);
}

static void complete(tb_warp *warp) {
  const tb_collective *collective = warp->meeting.collective;
  if (collective->attendance == TB_ALL_LANES && warp->live != UINT32_MAX)
    tb_report(TB_RULE_DIVERGENCE, &warp->lanes[__builtin_ctz(warp->live)],
              "executes %s, which needs all 32 lanes, but lane %d has exited", collective->name,
              __builtin_ctz(~warp->live));
  warp->arrived = warp->runnable = 0;
  collective->complete(warp);
}

void tb_meet(tb_thread *thread, const tb_collective *collective, uint64_t uniform) {
  tb_warp *warp = thread->warp;
  const tb_meeting mine = {collective, thread->site, uniform};
  if (!warp->arrived)
    warp->meeting = mine;
  else if (warp->meeting.collective != collective || warp->meeting.site != mine.site ||
           warp->meeting.uniform != uniform)
    check_agreement(thread, mine, &warp->meeting, "warp");

  warp->arrived |= 1u << tb_lane(thread);
  if (warp->arrived == warp->live) {
    complete(warp);
    if (warp->runnable) return;
  }
  tb_sleep(thread);
}

void tb_require_warpgroup(const tb_thread *thread) {
  if ((thread->warp->index | (TB_WARPGROUP_WARPS - 1)) >= tb_gpu->warps_per_block)
    tb_report(TB_RULE_DIVERGENCE, thread,
              "executes a warpgroup's instruction, but is not in a whole warpgroup");
}

bool tb_meet_warpgroup(tb_warp *warp) {
  tb_warpgroup *warpgroup = warp->warpgroup;
  tb_require_warpgroup(warp->lanes);
  if (warpgroup->arrived_warps == 0) warpgroup->meeting = warp->meeting;
  check_agreement(warp->lanes, warp->meeting, &warpgroup->meeting, "warpgroup");
  warpgroup->arrived_warps = (warpgroup->arrived_warps + 1) % TB_WARPGROUP_WARPS;
  return warpgroup->arrived_warps == 0;
}

void tb_wake_warpgroup(const tb_warpgroup *warpgroup) {
  for (int warp = 0; warp < TB_WARPGROUP_WARPS; warp++) tb_wake(&warpgroup->warps[warp]);
}

void tb_retire(tb_thread *thread) {
  tb_warp *warp = thread->warp;
  warp->live &= ~(1u << tb_lane(thread));
  warp->runnable &= warp->live;
  if (warp->arrived && warp->arrived == warp->live) complete(warp);
}

void tb_leave(tb_thread *thread) { tb_fiber_abandon(&thread->fiber, choose_next(thread->warp)); }
