#include "simulator/report.h"

#include "simulator/clock.h"
#include "simulator/scheduler.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const rule_words[] = {
    [TB_RULE_OUT_OF_RANGE] = "out-of-range",
    [TB_RULE_MISALIGNED] = "misaligned",
    [TB_RULE_READ_ONLY] = "read-only",
    [TB_RULE_BAD_OPERAND] = "bad-operand",
    [TB_RULE_UNWRITTEN] = "unwritten",
    [TB_RULE_RACE] = "race",
    [TB_RULE_EARLY_REUSE] = "early-reuse",
    [TB_RULE_MISSING_WAIT] = "missing-wait",
    [TB_RULE_STORE_BEFORE_SYNC] = "store-before-sync",
    [TB_RULE_PROXY_FENCE] = "proxy-fence",
    [TB_RULE_WGMMA_FENCE] = "wgmma-fence",
    [TB_RULE_ACCUMULATOR_IN_FLIGHT] = "accumulator-in-flight",
    [TB_RULE_MBARRIER] = "mbarrier",
    [TB_RULE_REGISTER_BUDGET] = "register-budget",
    [TB_RULE_ABSENT_PEER] = "absent-peer",
    [TB_RULE_EXIT_IN_FLIGHT] = "exit-in-flight",
    [TB_RULE_OVERLAP] = "overlap",
    [TB_RULE_DIVERGENCE] = "divergence",
    [TB_RULE_DEADLOCK] = "deadlock",
    [TB_RULE_LIMIT] = "limit",
};

static _Noreturn void stop(tilebed_status status) {
  tb_gpu->status = status;
  tb_fiber_abandon(tb_gpu->running ? &tb_gpu->running->fiber : &tb_gpu->driver, &tb_gpu->host);
}

static int index_in_block(const tb_thread *thread) {
  return thread->warp->index * TB_LANES + tb_lane(thread);
}

void tb_report(tb_rule rule, const tb_thread *thread, const char *format, ...) {
  char details[TB_MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(details, sizeof details, format, arguments);
  va_end(arguments);
  stop(TB_FAIL(TILEBED_DEVICE_ERROR, "simulator: %s: %s: thread %d of block %d %s", rule_words[rule],
               thread->site, index_in_block(thread), thread->block->index, details));
}

static bool is_live(const tb_thread *thread) { return thread->warp->live >> tb_lane(thread) & 1; }

static tb_phrase describe_wait(const tb_thread *thread) {
  tb_phrase wait;
  const tb_mbarrier *barrier = thread->awaited;
  if (barrier)
    snprintf(wait.text, sizeof wait.text,
             "at %s for phase %u of the mbarrier at %#x, which lacks %d of %d arrivals and %d bytes",
             thread->site, barrier->phase, barrier->address, barrier->missing_arrivals, barrier->arrivals,
             barrier->missing_bytes);
  else
    snprintf(wait.text, sizeof wait.text, "at %s in %s", thread->site,
             thread->warp->meeting.collective->name);
  return wait;
}

static bool wait_alike(const tb_thread *x, const tb_thread *y) {
  return is_live(y) && x->block == y->block && strcmp(describe_wait(x).text, describe_wait(y).text) == 0;
}

void tb_report_deadlock(void) {
  const tb_thread *const end = tb_gpu->threads + tb_gpu->thread_count;
  for (const tb_thread *thread = tb_gpu->threads; thread < end; thread++) {
    const tb_warpgroup *warpgroup = thread->warp->warpgroup;
    if (warpgroup->wanted_registers)
      tb_report(TB_RULE_REGISTER_BUDGET, thread,
                "waits for ever to go from %d registers to %d: its block has %d for each thread to spare",
                warpgroup->registers, warpgroup->wanted_registers,
                thread->block->free_registers / TB_WARPGROUP_THREADS);
  }

  tb_set_error("simulator: %s: no thread can go on", rule_words[TB_RULE_DEADLOCK]);
  for (const tb_thread *first = tb_gpu->threads; first < end; first++) {
    if (!is_live(first)) continue;
    const tb_thread *last = first;
    while (last + 1 < end && wait_alike(first, last + 1)) last++;
    tb_set_error("%s\n  threads %d to %d of block %d wait %s", tilebed_last_error(), index_in_block(first),
                 index_in_block(last), first->block->index, describe_wait(first).text);
    first = last;
  }
  stop(TILEBED_DEVICE_ERROR);
}

tb_phrase tb_describe(tb_stamp stamp) {
  static const char *const nouns[] = {
      [TB_PLAIN] = "access",           [TB_COPY] = "cp.async", [TB_TMA_LOAD] = "tensor load",
      [TB_TMA_STORE] = "tensor store", [TB_WGMMA] = "wgmma",   [TB_MBARRIER] = "mbarrier_init"};
  const int agent = tb_stamp_agent(stamp);
  const char *noun = nouns[tb_stamp_kind(stamp)], *site = tb_stamp_site(stamp);
  tb_phrase phrase;
  if (agent < tb_gpu->thread_count) {
    const tb_thread *thread = &tb_gpu->threads[agent];
    snprintf(phrase.text, sizeof phrase.text, "the %s by thread %d of block %d at %s", noun,
             index_in_block(thread), thread->block->index, site);
  } else if (tb_stamp_kind(stamp) == TB_WGMMA) {
    snprintf(phrase.text, sizeof phrase.text, "the %s by warp %d at %s", noun,
             tb_gpu->warps[agent - tb_tensor_agent(0)].index, site);
  } else {
    snprintf(phrase.text, sizeof phrase.text, "the %s at %s", noun, site);
  }
  return phrase;
}

const tb_thread *tb_author(tb_stamp stamp) {
  tb_thread *thread = &tb_gpu->threads[tb_stamp_agent(stamp)];
  thread->site = tb_stamp_site(stamp);
  return thread;
}

void tb_report_no_memory(void) {
  stop(TB_FAIL(TILEBED_OUT_OF_MEMORY, "the host has too little memory to simulate this launch"));
}

void *tb_reallocate(void *memory, size_t bytes) {
  memory = realloc(memory, bytes);
  if (!memory) tb_report_no_memory();
  return memory;
}
