/* Twins of the barriers. Lanes first meet in their warp; the warp then arrives as one, as on hardware. */
#include "simulator/twins.h"

#include "simulator/clock.h"
#include "simulator/report.h"
#include "simulator/scheduler.h"

/* Lets the waiting warps go if there are `expected` of them. */
static void open_if_full(tb_barrier *barrier, int expected) {
  if (barrier->arrived_warps == 0 || barrier->arrived_warps < expected) return;
  for (tb_warp *warp = tb_gpu->warps; warp < tb_gpu->warps + tb_gpu->warp_count; warp++) {
    if (warp->barrier != barrier) continue;
    warp->barrier = NULL;
    tb_clock_adopt(warp, barrier->arrived);
    tb_wake(warp);
  }
  tb_clock_drop(barrier->arrived);
  *barrier = (tb_barrier){0};
  if (barrier == &tb_gpu->cluster_barrier) tb_gpu->cluster_started = true;
}

static void arrive(tb_warp *warp, tb_barrier *barrier, int expected) {
  tb_clock_publish_warp(&barrier->arrived, warp);
  warp->barrier = barrier;
  barrier->arrived_warps++;
  open_if_full(barrier, expected);
}

void tb_barriers_excuse(const tb_warp *warp) {
  tb_block *block = warp->lanes->block;
  open_if_full(&block->barriers[0], block->live_warps);
  open_if_full(&tb_gpu->cluster_barrier, tb_gpu->live_warps);
}

static void complete_warp_sync(tb_warp *warp) {
  tb_clock *gathered = NULL;
  tb_clock_publish_warp(&gathered, warp);
  tb_clock_adopt(warp, gathered);
  tb_clock_drop(gathered);
  tb_wake(warp);
}

static void warp_sync(const char *site) {
  static const tb_collective sync = {"warp_sync", TB_ANY_SITES, complete_warp_sync};
  tb_meet(tb_thread_at(site), &sync, 0);
}

static void complete_block_sync(tb_warp *warp) {
  tb_block *block = warp->lanes->block;
  arrive(warp, &block->barriers[0], block->live_warps);
}

static void block_sync(const char *site) {
  static const tb_collective sync = {"block_sync", TB_SAME_SITE, complete_block_sync};
  tb_meet(tb_thread_at(site), &sync, 0);
}

static void complete_group_sync(tb_warp *warp) {
  const int number = (int)(warp->meeting.uniform % TB_NAMED_BARRIERS);
  const int warps = (int)(warp->meeting.uniform / TB_NAMED_BARRIERS);
  tb_barrier *barrier = &warp->lanes->block->barriers[number];
  if (barrier->arrived_warps && barrier->expected_warps != warps)
    tb_report(TB_RULE_DIVERGENCE, &warp->lanes[__builtin_ctz(warp->live)],
              "expects %d threads at barrier %d, where others expect %d", warps * TB_LANES, number,
              barrier->expected_warps * TB_LANES);
  barrier->expected_warps = warps;
  arrive(warp, barrier, warps);
}

static void group_sync(int barrier, int threads, const char *site) {
  static const tb_collective sync = {"group_sync", TB_SAME_SITE, complete_group_sync};
  tb_thread *thread = tb_thread_at(site);
  if (barrier < 1 || barrier >= TB_NAMED_BARRIERS || threads <= 0 || threads % TB_LANES != 0)
    tb_report(TB_RULE_BAD_OPERAND, thread,
              "calls group_sync(%d, %d), which takes a barrier from 1 to 15 and whole warps", barrier,
              threads);
  tb_meet(thread, &sync, (uint64_t)(threads / TB_LANES) * TB_NAMED_BARRIERS + (uint64_t)barrier);
}

static void complete_cluster_sync(tb_warp *warp) {
  arrive(warp, &tb_gpu->cluster_barrier, tb_gpu->live_warps);
}

static void cluster_sync(const char *site) {
  static const tb_collective sync = {"cluster_sync", TB_ANY_SITES, complete_cluster_sync};
  tb_meet(tb_thread_at(site), &sync, 0);
}

const tb_barrier_calls tb_barrier_twins = {
    .warp_sync = warp_sync,
    .block_sync = block_sync,
    .group_sync = group_sync,
    .cluster_sync = cluster_sync,
};
