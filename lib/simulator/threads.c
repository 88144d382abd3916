/* Twins that tell a thread who it is, pass values between lanes, and move registers between warpgroups. */
#include "simulator/twins.h"

#include "base/arithmetic.h"
#include "simulator/report.h"
#include "simulator/scheduler.h"

enum { MULTIPROCESSOR_REGISTERS = 65536, MOST_REGISTERS_AT_ENTRY = 248 };

static int thread_index(void) { return tb_gpu->running->warp->index * TB_LANES + tb_lane(tb_gpu->running); }
static int block_index(void) { return tb_gpu->running->block->index; }
static int block_count(void) { return tb_gpu->job.blocks; }
static void wait_for_earlier_kernels(void) { tb_gpu->running->after_earlier_kernels = true; }

static void complete_shuffle(tb_warp *warp) {
  int values[TB_LANES];
  for (int lane = 0; lane < TB_LANES; lane++) values[lane] = *(const int *)warp->lanes[lane].offer.out;
  for (int lane = 0; lane < TB_LANES; lane++)
    *(int *)warp->lanes[lane].offer.out = values[warp->lanes[lane].offer.lane & (TB_LANES - 1)];
  tb_wake(warp);
}

static void warp_shuffle(int *value, int lane, const char *site) {
  static const tb_collective shuffle = {"warp_shuffle", TB_ALL_LANES, complete_shuffle};
  tb_thread *thread = tb_thread_at(site);
  thread->offer.out = value;
  thread->offer.lane = lane;
  tb_meet(thread, &shuffle, 0);
}

static void elect_one(bool *elected, const char *site) {
  static const tb_collective election = {"elect_one", TB_ALL_LANES, tb_wake};
  tb_thread *thread = tb_thread_at(site);
  *elected = tb_lane(thread) == 0;
  tb_meet(thread, &election, 0);
}

/* The assembler gives a kernel that moves registers as many as its launch bounds allow. */
void tb_registers_reset(tb_block *block) {
  const tb_entry *entry = tb_gpu->job.entry;
  const int share = MULTIPROCESSOR_REGISTERS / (entry->threads * TB_MAX(entry->blocks, 1)) / 8 * 8;
  for (size_t i = 0; i < TB_COUNT(block->warpgroups); i++)
    block->warpgroups[i].registers = TB_MIN(share, MOST_REGISTERS_AT_ENTRY);
  block->free_registers = 0;
}

/* Grants each request that the block's pool can pay for. A release is a request with a negative price. */
static void grant_registers(tb_block *block) {
  for (int i = 0; i < tb_gpu->warps_per_block / TB_WARPGROUP_WARPS; i++) {
    tb_warpgroup *warpgroup = &block->warpgroups[i];
    const int price = (warpgroup->wanted_registers - warpgroup->registers) * TB_WARPGROUP_THREADS;
    if (!warpgroup->wanted_registers || price > block->free_registers) continue;
    block->free_registers -= price;
    warpgroup->registers = warpgroup->wanted_registers;
    warpgroup->wanted_registers = 0;
    tb_wake_warpgroup(warpgroup);
    i = -1; /* an earlier request may now be affordable */
  }
}

static void complete_request(tb_warp *warp) {
  if (!tb_meet_warpgroup(warp)) return;
  warp->warpgroup->wanted_registers = (int)warp->meeting.uniform;
  grant_registers(warp->lanes->block);
}

static void request_registers(tb_thread *thread, const tb_collective *request, int count, int direction) {
  const int held = thread->warp->warpgroup->registers;
  if (count < 24 || count > 256 || count % 8 != 0 || (count - held) * direction < 0)
    tb_report(TB_RULE_REGISTER_BUDGET, thread,
              "has %d registers and calls %s(%d); the count must be a multiple of 8 from %d to %d", held,
              request->name, count, direction < 0 ? 24 : held, direction < 0 ? held : 256);
  tb_meet(thread, request, (uint64_t)count);
}

static void release_registers(int count, const char *site) {
  static const tb_collective release = {"release_registers", TB_ALL_LANES, complete_request};
  request_registers(tb_thread_at(site), &release, count, -1);
}

static void acquire_registers(int count, const char *site) {
  static const tb_collective acquire = {"acquire_registers", TB_ALL_LANES, complete_request};
  request_registers(tb_thread_at(site), &acquire, count, 1);
}

const tb_thread_calls tb_thread_twins = {
    .thread_index = thread_index,
    .block_index = block_index,
    .block_count = block_count,
    .warp_shuffle = warp_shuffle,
    .elect_one = elect_one,
    .wait_for_earlier_kernels = wait_for_earlier_kernels,
    .release_registers = release_registers,
    .acquire_registers = acquire_registers,
};
