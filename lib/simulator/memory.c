/* Twins of the loads, stores and cp.async copies, and the rules for touching another block of the cluster. */
#include "simulator/twins.h"

#include "simulator/global.h"
#include "simulator/report.h"
#include "simulator/shared.h"

#include <string.h>

/* ---- Peers ---- */

tb_block *tb_peer(const tb_thread *thread, int rank) {
  if (rank < 0 || rank >= tb_gpu->job.cluster)
    tb_report(TB_RULE_ABSENT_PEER, thread, "touches rank %d of a cluster of %d", rank, tb_gpu->job.cluster);
  tb_block *peer = tb_gpu->blocks[rank];
  if (peer != thread->block && !tb_gpu->cluster_started)
    tb_report(TB_RULE_ABSENT_PEER, thread,
              "touches block %d before a cluster_sync has shown that it has started", peer->index);
  if (!peer->live_warps)
    tb_report(TB_RULE_ABSENT_PEER, thread, "touches block %d, which has exited", peer->index);
  return peer;
}

void tb_peer_visit(const tb_thread *thread, tb_block *block) {
  if (block != thread->block) block->visits[thread->agent / TB_LANES] = tb_stamp_now(thread, TB_PLAIN);
}

void tb_peer_check_exit(const tb_thread *last) {
  const tb_block *block = last->block;
  for (int warp = 0; warp < tb_gpu->warp_count; warp++)
    if (!tb_clock_covers(block->departed, block->visits[warp]))
      tb_report(TB_RULE_ABSENT_PEER, last, "is the last to exit, but nothing made its block wait for %s",
                tb_describe(block->visits[warp]).text);
}

/* ---- Loads and stores ---- */

static const void *load_global(const void *address, int bytes, const char *site) {
  const tb_thread *thread = tb_thread_at(site);
  tb_global_check_alignment(thread, address, bytes);
  tb_global_check(thread, address, (size_t)bytes, false);
  return address;
}

static const void *load_shared(uint32_t address, int bytes, const char *site) {
  const tb_thread *thread = tb_thread_at(site);
  return tb_shared_read(thread, thread->block, address, (uint32_t)bytes);
}

static const void *load_peer(uint32_t address, int rank, int bytes, const char *site) {
  const tb_thread *thread = tb_thread_at(site);
  tb_block *peer = tb_peer(thread, rank);
  tb_peer_visit(thread, peer);
  return tb_shared_read(thread, peer, address, (uint32_t)bytes);
}

static void store_global(void *address, const void *registers, int bytes, const char *site) {
  const tb_thread *thread = tb_thread_at(site);
  tb_global_check_alignment(thread, address, bytes);
  tb_global_check(thread, address, (size_t)bytes, true);
  tb_wgmma_check_stored(thread, registers, bytes);
  memcpy(address, registers, (size_t)bytes);
}

static void store_shared(uint32_t address, const void *registers, int bytes, const char *site) {
  const tb_thread *thread = tb_thread_at(site);
  tb_wgmma_check_stored(thread, registers, bytes);
  memcpy(tb_shared_write(thread, address, (uint32_t)bytes, tb_stamp_now(thread, TB_PLAIN)), registers,
         (size_t)bytes);
}

static void prefetch_global(const void *address, const char *site) {
  tb_global_check_range(tb_thread_at(site), address, 1, false);
}

/* ---- cp.async ---- */

typedef struct {
  const void *from;
  const char *site;
  uint32_t to, group;
  uint32_t bytes, valid;
} async_copy;

static void move(const tb_block *block, const async_copy *copy) {
  uint8_t *to = tb_shared_data(block, copy->to);
  if (copy->valid) memcpy(to, copy->from, copy->valid);
  if (copy->valid < copy->bytes) memset(to + copy->valid, 0, copy->bytes - copy->valid);
}

static void copy_async(uint32_t to, const void *from, int bytes, int valid, const char *site) {
  tb_thread *thread = tb_thread_at(site);
  if ((bytes != 4 && bytes != 8 && bytes != 16) || valid < 0 || valid > bytes)
    tb_report(TB_RULE_BAD_OPERAND, thread, "copies %d of %d bytes; cp.async copies 0 or more of 4, 8 or 16",
              valid, bytes);
  tb_global_check_alignment(thread, from, bytes);
  if (valid) tb_global_check(thread, from, (size_t)valid, false);
  tb_shared_write(thread, to, (uint32_t)bytes, tb_make_stamp(TB_COPY, thread->agent, TB_UNFINISHED, site));

  async_copy *copy = tb_queue_push(&thread->copies, sizeof *copy);
  *copy = (async_copy){from, site, to, thread->copies.groups, (uint32_t)bytes, (uint32_t)valid};
  if (tb_gpu->early) move(thread->block, copy);
}

static void copy_async_commit(void) { tb_gpu->running->copies.groups++; }

static void finish_oldest(tb_thread *thread, const async_copy *copy) {
  if (!tb_gpu->early) move(thread->block, copy);
  tb_shared_finish_write(thread->block, copy->to, copy->bytes, thread->time);
  thread->copies.head++;
}

static void copy_async_wait(int pending) {
  tb_thread *thread = tb_gpu->running;
  const async_copy *copy;
  while ((copy = tb_queue_oldest(&thread->copies, sizeof *copy)) &&
         tb_queue_covers(&thread->copies, copy->group, pending))
    finish_oldest(thread, copy);
}

void tb_copies_finish(tb_thread *thread) {
  for (const async_copy *copy; (copy = tb_queue_oldest(&thread->copies, sizeof *copy));)
    finish_oldest(thread, copy);
}

void tb_copies_check_exit(tb_thread *thread) {
  const async_copy *copy = tb_queue_oldest(&thread->copies, sizeof *copy);
  if (copy)
    tb_report(TB_RULE_EXIT_IN_FLIGHT, tb_thread_at(copy->site), "exits without waiting for this cp.async");
}

static void async_proxy_acquire(const char *site) {
  tb_thread *thread = tb_thread_at(site);
  thread->fenced_serial = thread->clock->serial;
}

static void async_proxy_fence(const char *site) {
  tb_thread *thread = tb_thread_at(site);
  thread->fence_times[thread->fences++ % TB_REMEMBERED_FENCES] = thread->time;
  thread->fenced_serial = thread->clock->serial;
  tb_clock_tick(thread);
}

const tb_memory_calls tb_memory_twins = {
    .load_global = load_global,
    .load_shared = load_shared,
    .load_peer = load_peer,
    .store_global = store_global,
    .store_shared = store_shared,
    .prefetch_global = prefetch_global,
    .copy_async = copy_async,
    .copy_async_commit = copy_async_commit,
    .copy_async_wait = copy_async_wait,
    .async_proxy_fence = async_proxy_fence,
    .async_proxy_acquire = async_proxy_acquire,
};
