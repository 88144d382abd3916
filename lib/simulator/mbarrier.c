/* Twins of the mbarrier instructions. A barrier's 8 bytes hold its index in the block's table. */
#include "simulator/twins.h"

#include "simulator/report.h"
#include "simulator/scheduler.h"
#include "simulator/shared.h"

enum { MBARRIER_BYTES = 8, LARGEST_COUNT = (1 << 20) - 1 };

static void init(uint32_t address, int arrivals, const char *site) {
  const tb_thread *thread = tb_thread_at(site);
  tb_block *block = thread->block;
  if (arrivals < 1 || arrivals > LARGEST_COUNT)
    tb_report(TB_RULE_MBARRIER, thread, "makes an mbarrier expect %d arrivals, not 1 to 2^20 - 1", arrivals);
  if (block->mbarrier_count == TB_MAX_MBARRIERS)
    tb_report(TB_RULE_LIMIT, thread, "needs more than the %d mbarriers that a block can have",
              TB_MAX_MBARRIERS);

  const int index = block->mbarrier_count++;
  const tb_stamp stamp = tb_stamp_now(thread, TB_MBARRIER);
  *tb_shared_write(thread, address, MBARRIER_BYTES, stamp) = (uint8_t)index;
  block->mbarriers[index] = (tb_mbarrier){.address = address,
                                          .agent = tb_mbarrier_agent(block->rank, index),
                                          .initialised = stamp,
                                          .arrivals = arrivals,
                                          .missing_arrivals = arrivals};
}

static void init_fence(void) {
  const tb_thread *thread = tb_gpu->running;
  for (int i = 0; i < thread->block->mbarrier_count; i++) {
    tb_mbarrier *barrier = &thread->block->mbarriers[i];
    if (tb_follows(thread, barrier->initialised)) barrier->fenced = true;
  }
}

/* `from_outside` is for tensor copies and other blocks, which see the initialisation only through its fence.
 */
static tb_mbarrier *find(const tb_thread *thread, tb_block *block, uint32_t address, bool from_outside) {
  tb_shared_check_address(thread, address, MBARRIER_BYTES, MBARRIER_BYTES);
  const int index = *tb_shared_data(block, address);
  if (index >= block->mbarrier_count || block->mbarriers[index].address != address)
    tb_report(TB_RULE_MBARRIER, thread,
              "uses shared offset %u of block %d, where no mbarrier has been initialised",
              address - TB_SHARED_BASE, block->index);
  tb_mbarrier *barrier = &block->mbarriers[index];
  if (!tb_follows(thread, barrier->initialised))
    tb_report(TB_RULE_MBARRIER, thread, "uses an mbarrier with no barrier since %s",
              tb_describe(barrier->initialised).text);
  if (from_outside && !barrier->fenced)
    tb_report(TB_RULE_MBARRIER, thread, "uses an mbarrier with no mbarrier_init_fence since %s",
              tb_describe(barrier->initialised).text);
  return barrier;
}

static void end_phase_if_complete(tb_block *block, tb_mbarrier *barrier) {
  if (barrier->missing_arrivals || barrier->missing_bytes) return;
  if (barrier->copies_in_flight)
    tb_report(
        TB_RULE_MBARRIER, tb_author(barrier->last_arrival),
        "completes the arrivals of a phase that ends while %s is in flight: too few bytes were announced",
        tb_describe(barrier->last_copy).text);
  barrier->missing_arrivals = barrier->arrivals;
  barrier->arrived->times[barrier->agent] = ++barrier->phase;
  tb_clock_drop(barrier->completed);
  barrier->completed = tb_clock_copy(barrier->arrived);
  for (int warp = 0; warp < tb_gpu->warps_per_block; warp++) {
    block->warps[warp].runnable |= barrier->waiting[warp];
    barrier->waiting[warp] = 0;
  }
}

static void arrive_at(tb_thread *thread, tb_block *block, uint32_t address, int expected_bytes) {
  tb_mbarrier *barrier = find(thread, block, address, block != thread->block);
  if (barrier->missing_arrivals == 0)
    tb_report(TB_RULE_MBARRIER, thread,
              "arrives at an mbarrier that has all %d arrivals of its phase already", barrier->arrivals);
  if (expected_bytes < 0 || expected_bytes > LARGEST_COUNT - barrier->missing_bytes)
    tb_report(TB_RULE_MBARRIER, thread, "announces %d bytes; an mbarrier counts 0 to 2^20 - 1",
              expected_bytes);
  tb_peer_visit(thread, block);
  barrier->last_arrival = tb_stamp_now(thread, TB_PLAIN);
  tb_clock_publish(&barrier->arrived, thread);
  barrier->missing_bytes += expected_bytes;
  barrier->missing_arrivals--;
  end_phase_if_complete(block, barrier);
}

static void arrive(uint32_t address, int expected_bytes, const char *site) {
  tb_thread *thread = tb_thread_at(site);
  arrive_at(thread, thread->block, address, expected_bytes);
}

static void arrive_after_copies(uint32_t address, const char *site) {
  tb_copies_finish(tb_thread_at(site));
  arrive(address, 0, site);
}

static void arrive_peer(uint32_t address, int rank, const char *site) {
  tb_thread *thread = tb_thread_at(site);
  arrive_at(thread, tb_peer(thread, rank), address, 0);
}

static void wait_for_phase(uint32_t address, int parity, const char *site) {
  tb_thread *thread = tb_thread_at(site);
  tb_mbarrier *barrier = find(thread, thread->block, address, false);
  if (parity != 0 && parity != 1)
    tb_report(TB_RULE_BAD_OPERAND, thread, "waits for parity %d, not 0 or 1", parity);
  thread->awaited = barrier;
  while (barrier->phase % 2 == (uint32_t)parity) {
    barrier->waiting[thread->warp->index] |= 1u << tb_lane(thread);
    tb_sleep(thread);
  }
  thread->awaited = NULL;
  if (barrier->completed) tb_clock_acquire(thread, barrier->completed);
}

tb_mbarrier *tb_mbarrier_start_copy(const tb_thread *thread, tb_block *block, uint32_t address) {
  tb_mbarrier *barrier = find(thread, block, address, true);
  barrier->copies_in_flight++;
  barrier->last_copy = tb_make_stamp(TB_TMA_LOAD, barrier->agent, barrier->phase + 1, thread->site);
  return barrier;
}

void tb_mbarrier_finish_copy(tb_block *block, tb_mbarrier *barrier, int bytes) {
  barrier->copies_in_flight--;
  barrier->missing_bytes -= bytes;
  end_phase_if_complete(block, barrier);
}

void tb_mbarriers_check_exit(const tb_thread *last) {
  const tb_block *block = last->block;
  for (int i = 0; i < block->mbarrier_count; i++)
    if (!tb_clock_covers(block->departed, block->mbarriers[i].last_copy))
      tb_report(TB_RULE_EXIT_IN_FLIGHT, last,
                "is the last to exit, and no thread of its block has waited for %s",
                tb_describe(block->mbarriers[i].last_copy).text);
}

const tb_mbarrier_calls tb_mbarrier_twins = {
    .init = init,
    .init_fence = init_fence,
    .arrive = arrive,
    .arrive_after_copies = arrive_after_copies,
    .arrive_peer = arrive_peer,
    .wait = wait_for_phase,
};
