/* The life of a launch: clusters start one after another, and their threads run to their ends. */
#include "simulator/machine.h"

#include "simulator/clock.h"
#include "simulator/multiply.h"
#include "simulator/report.h"
#include "simulator/scheduler.h"
#include "simulator/shared.h"
#include "simulator/twins.h"

#include "base/arithmetic.h"

#include <stdlib.h>
#include <string.h>

_Thread_local tb_machine *tb_gpu;

static void finish_warp(const tb_thread *last) {
  tb_gpu->live_warps--;
  if (--last->block->live_warps == 0) {
    tb_mbarriers_check_exit(last);
    tb_peer_check_exit(last);
  }
  tb_barriers_excuse(last->warp);
}

static void thread_body(void) {
  tb_gpu->job.entry->run(tb_gpu->job.parameters);

  tb_thread *thread = tb_gpu->running;
  tb_copies_check_exit(thread);
  tb_tma_check_exit(thread);
  tb_wgmma_check_exit(thread);
  tb_clock_publish(&thread->block->departed, thread);
  tb_retire(thread);
  if (!thread->warp->live) finish_warp(thread);
  tb_leave(thread);
}

static void *allocate_zeroed(size_t bytes) {
  void *memory = calloc(1, bytes);
  if (!memory) tb_report_no_memory();
  return memory;
}

/* Grows the machine to fit the job. */
static void reserve(tb_machine *gpu) {
  if (!gpu->operands) gpu->operands = allocate_zeroed(sizeof *gpu->operands);
  for (int rank = 0; rank < gpu->job.cluster; rank++) {
    if (!gpu->blocks[rank]) gpu->blocks[rank] = allocate_zeroed(sizeof(tb_block));
    tb_shared_resize(gpu->blocks[rank], (uint32_t)gpu->job.shape.shared_bytes);
  }
  if (gpu->thread_count <= gpu->thread_capacity) return;
  gpu->threads = tb_reallocate(gpu->threads, (size_t)gpu->thread_count * sizeof *gpu->threads);
  for (; gpu->thread_capacity < gpu->thread_count; gpu->thread_capacity++) {
    tb_thread *thread = &gpu->threads[gpu->thread_capacity];
    *thread = (tb_thread){0};
    if (!tb_fiber_create(&thread->fiber, thread_body)) tb_report_no_memory();
  }
}

static void start_thread(tb_thread *thread, tb_warp *warp, tb_block *block, tb_clock *clock) {
  thread->warp = warp;
  thread->block = block;
  thread->clock = clock;
  thread->site = tb_gpu->job.entry->site;
  thread->agent = (int)(thread - tb_gpu->threads);
  thread->time = 1;
  thread->after_earlier_kernels = !tb_gpu->job.overlap;
  thread->wgmma_fenced = false;
  thread->fenced_serial = UINT32_MAX;
  thread->products = thread->product_groups = thread->fences = 0;
  thread->awaited = NULL;
  tb_queue_clear(&thread->copies);
  tb_queue_clear(&thread->stores);
  tb_fiber_rewind(&thread->fiber);
}

static void start_warpgroup(tb_warpgroup *warpgroup, tb_warp *warps) {
  warpgroup->warps = warps;
  warpgroup->arrived_warps = warpgroup->wanted_registers = 0;
  tb_queue_clear(&warpgroup->products);
  for (int i = 0; i < TB_MAX_ACCUMULATORS; i++) warpgroup->accumulators[i].instruction = NULL;
}

static void start_warp(tb_block *block, int index, tb_clock *clock) {
  tb_warp *warp = &block->warps[index];
  const int number = (int)(warp - tb_gpu->warps);
  *warp = (tb_warp){.lanes = &tb_gpu->threads[number * TB_LANES],
                    .live = UINT32_MAX,
                    .runnable = UINT32_MAX,
                    .warpgroup = &block->warpgroups[index / TB_WARPGROUP_WARPS],
                    .index = index,
                    .tensor_agent = tb_tensor_agent(number)};
  if (index % TB_WARPGROUP_WARPS == 0) start_warpgroup(warp->warpgroup, warp);
  for (int lane = 0; lane < TB_LANES; lane++) start_thread(&warp->lanes[lane], warp, block, clock);
}

static void start_block(int rank, int index, tb_clock *clock) {
  tb_block *block = tb_gpu->blocks[rank];
  block->index = index;
  block->rank = rank;
  block->warps = &tb_gpu->warps[rank * tb_gpu->warps_per_block];
  block->live_warps = tb_gpu->warps_per_block;
  block->mbarrier_count = 0;
  block->departed = NULL;
  memset(block->barriers, 0, sizeof block->barriers);
  memset(block->visits, 0, (size_t)tb_gpu->warp_count * sizeof *block->visits);
  tb_shared_reset(block);
  tb_registers_reset(block);
  for (int warp = 0; warp < tb_gpu->warps_per_block; warp++) start_warp(block, warp, clock);
}

static void run_cluster(tb_machine *gpu, int first_block) {
  gpu->live_warps = gpu->warp_count;
  gpu->cluster_barrier = (tb_barrier){0};
  gpu->cluster_started = false;
  tb_queue_clear(&gpu->loads);
  tb_clock *blank = tb_clocks_reset(gpu->thread_count);
  for (int rank = 0; rank < gpu->job.cluster; rank++) start_block(rank, first_block + rank, blank);

  do tb_run_threads();
  while (tb_tma_finish_load());
  if (gpu->live_warps) tb_report_deadlock();
}

static void driver_body(void) {
  tb_machine *gpu = tb_gpu;
  reserve(gpu);
  const int clusters = gpu->job.blocks / gpu->job.cluster;
  const bool backwards = tb_random_below(2);
  for (int i = 0; i < clusters; i++) run_cluster(gpu, (backwards ? clusters - 1 - i : i) * gpu->job.cluster);
  tb_fiber_abandon(&gpu->driver, &gpu->host);
}

tilebed_status tb_machine_run(tb_machine *machine, const tb_job *job) {
  machine->job = *job;
  machine->early = job->seed & 1;
  machine->random = job->seed * 0x9e3779b97f4a7c15u;
  machine->thread_count = job->shape.threads * job->cluster;
  machine->warp_count = machine->thread_count / TB_LANES;
  machine->warps_per_block = job->shape.threads / TB_LANES;
  machine->running = NULL;
  machine->status = TILEBED_OK;
  tb_gpu = machine;
  tb_fiber_rewind(&machine->driver);
  tb_fiber_switch(&machine->host, &machine->driver);
  return machine->status;
}

tb_machine *tb_machine_create(void) {
  tb_machine *machine = calloc(1, sizeof *machine);
  if (machine && tb_fiber_create(&machine->driver, driver_body)) return machine;
  free(machine);
  return NULL;
}

static void destroy_block(tb_block *block) {
  for (size_t i = 0; i < TB_COUNT(block->warpgroups); i++) {
    free(block->warpgroups[i].products.items);
    for (int j = 0; j < TB_MAX_ACCUMULATORS; j++) free(block->warpgroups[i].accumulators[j].sums);
  }
  tb_shared_destroy(block);
  free(block);
}

void tb_machine_destroy(tb_machine *machine) {
  for (int i = 0; i < machine->thread_capacity; i++) {
    tb_fiber_destroy(&machine->threads[i].fiber);
    free(machine->threads[i].copies.items);
    free(machine->threads[i].stores.items);
  }
  for (int rank = 0; rank < TB_MAX_CLUSTER && machine->blocks[rank]; rank++)
    destroy_block(machine->blocks[rank]);
  tb_clocks_destroy(&machine->clocks);
  tb_fiber_destroy(&machine->driver);
  free(machine->threads);
  free(machine->loads.items);
  free(machine->operands);
  free(machine);
}
