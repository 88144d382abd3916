#include "simulator/clock.h"

#include "base/arithmetic.h"
#include "simulator/report.h"
#include "simulator/vector.h"

#include <stdlib.h>
#include <string.h>

static tb_clock *new_clock(void) {
  tb_clocks *clocks = &tb_gpu->clocks;
  tb_clock *clock = clocks->free;
  if (clock) {
    clocks->free = clock->next_free;
  } else {
    clock = tb_reallocate(NULL, sizeof *clock + (size_t)clocks->capacity * sizeof *clock->times);
    clock->next = clocks->all;
    clocks->all = clock;
  }
  clock->holders = 1;
  clock->serial = ++clocks->serial;
  clock->merged = 0;
  return clock;
}

static void recycle(tb_clock *clock) {
  clock->next_free = tb_gpu->clocks.free;
  tb_gpu->clocks.free = clock;
}

void tb_clocks_destroy(tb_clocks *clocks) {
  for (tb_clock *clock = clocks->all, *next; clock; clock = next) {
    next = clock->next;
    free(clock);
  }
  *clocks = (tb_clocks){0};
}

tb_clock *tb_clocks_reset(int holders) {
  tb_clocks *clocks = &tb_gpu->clocks;
  const int agents = tb_mbarrier_agent(tb_gpu->job.cluster, 0);
  if (agents > clocks->capacity) tb_clocks_destroy(clocks);
  *clocks = (tb_clocks){.all = clocks->all, .agents = agents, .capacity = TB_MAX(agents, clocks->capacity)};
  for (tb_clock *clock = clocks->all; clock; clock = clock->next) recycle(clock);

  tb_clock *blank = new_clock();
  memset(blank->times, 0, (size_t)agents * sizeof *blank->times);
  blank->holders = (uint32_t)holders;
  return blank;
}

tb_clock *tb_clock_copy(const tb_clock *clock) {
  tb_clock *copy = new_clock();
  memcpy(copy->times, clock->times, (size_t)tb_gpu->clocks.agents * sizeof *copy->times);
  copy->merged = clock->serial;
  return copy;
}

void tb_clock_drop(tb_clock *clock) {
  if (clock && --clock->holders == 0) recycle(clock);
}

static void hold(tb_thread *thread, tb_clock *clock) {
  clock->holders++;
  tb_clock_drop(thread->clock);
  thread->clock = clock;
}

TB_VECTORISED static void merge(tb_clock *restrict into, const tb_clock *restrict from, int agents) {
  for (int agent = 0; agent < agents; agent++)
    into->times[agent] = TB_MAX(into->times[agent], from->times[agent]);
  into->merged = from->serial;
}

void tb_clock_tick(tb_thread *thread) {
  if (++thread->time == TB_UNFINISHED)
    tb_report(TB_RULE_LIMIT, thread, "has synchronised %d times, and seems to loop for ever", TB_UNFINISHED);
}

void tb_clock_publish(tb_clock **gathered, tb_thread *thread) {
  if (!*gathered) *gathered = tb_clock_copy(thread->clock);
  if ((*gathered)->merged != thread->clock->serial) merge(*gathered, thread->clock, tb_gpu->clocks.agents);
  uint32_t *times = (*gathered)->times;
  times[thread->agent] = thread->time;
  times[thread->warp->tensor_agent] = thread->warp->warpgroup->products.head;
  if (thread->after_earlier_kernels) times[tb_earlier_kernels_agent()] = 1;
  tb_clock_tick(thread);
}

void tb_clock_acquire(tb_thread *thread, const tb_clock *clock) {
  tb_clocks *clocks = &tb_gpu->clocks;
  if (clocks->joined[0] != thread->clock->serial || clocks->joined[1] != clock->serial) {
    clocks->joined[0] = thread->clock->serial;
    clocks->joined[1] = clock->serial;
    tb_clock_drop(clocks->join);
    clocks->join = tb_clock_copy(thread->clock);
    merge(clocks->join, clock, clocks->agents);
  }
  hold(thread, clocks->join);
}

void tb_clock_publish_warp(tb_clock **gathered, const tb_warp *warp) {
  for (uint32_t lanes = warp->live; lanes; lanes &= lanes - 1)
    tb_clock_publish(gathered, &warp->lanes[__builtin_ctz(lanes)]);
}

void tb_clock_adopt(const tb_warp *warp, tb_clock *gathered) {
  for (uint32_t lanes = warp->live; lanes; lanes &= lanes - 1)
    hold(&warp->lanes[__builtin_ctz(lanes)], gathered);
}
