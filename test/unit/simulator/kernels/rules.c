/* Small kernels that are right as they stand, and break one of the simulator's rules for each FAULT that they
 * name. They have two warpgroups, a cluster of two, and a tensor of 8 lines of 128 bytes. */
#include "probe_kernel.h"

#define FAULT(number) (p->arguments[0] == (number))

enum { BOX_BYTES = 1024, BARRIER = 16384 };

DEVICE void addresses(const probe_parameters *p) {
  u32 word = input_word(p, FAULT(1) ? 256 : 255);
  load_global(&word, p->in + (FAULT(2) ? 2 : 0), 4);
  store_global(FAULT(3) ? (u8 *)p->in : p->out, &word, 4);
  store_shared(shared_base() + 4 * thread_index() + (FAULT(4) ? 1 << 20 : 0), &word, 4);
  store_shared(shared_base() + 4 * thread_index() + (FAULT(5) ? 1 : 0), &word, 4);
  load_shared(&word, shared_base() + 4 * thread_index() + (FAULT(6) ? 4096 : 0), 4);
  cp_async(shared_base() + 4 * thread_index(), p->in, 4, FAULT(7) ? 5 : 0);
  cp_async_commit_group();
  cp_async_wait_group(0);
}
PROBE(addresses)

/* Single bytes, so that neighbours share a word without racing. */
DEVICE void ordering(const probe_parameters *p) {
  const u32 mine = shared_base() + thread_index();
  u8 byte = 1;
  store_shared(mine, &byte, 1);
  if (!FAULT(1)) warp_sync();
  warp_shuffle(0, 0);
  load_shared(&byte, mine ^ 1, 1);
  block_sync();
  load_shared(&byte, mine ^ 32, 1);
  if (!FAULT(2)) bar_sync(1 + thread_index() / 64, 64);
  store_shared(mine, &byte, 1);
  if (FAULT(3)) store_shared(shared_base() + 4096, &byte, 1);
}
PROBE(ordering)

DEVICE void copies(const probe_parameters *p) {
  const u32 mine = 4 * thread_index();
  cp_async(shared_base() + mine, p->in + mine, 4, 4);
  if (!FAULT(1)) cp_async_commit_group();
  cp_async_wait_group(FAULT(2) ? 1 : 0);
  block_sync();
  output_word(p, thread_index(), shared_word(mine ^ 4));
  if (!FAULT(3)) warp_sync();
  warp_shuffle(0, 0);
  cp_async(shared_base() + mine, p->in, 4, 4);
  cp_async_commit_group();
  if (!FAULT(4)) cp_async_wait_group(0);
}
PROBE(copies)

DEVICE void loads(const probe_parameters *p) {
  const u32 full = shared_base() + BARRIER, empty = full + 8;
  if (thread_index() == 0) {
    mbarrier_init(full, FAULT(1) ? 0 : 1);
    mbarrier_init(empty, FAULT(2) ? THREADS : THREADS - 1);
    if (!FAULT(3)) fence_mbarrier_init();
  }
  if (!FAULT(4)) block_sync();
  for (int round = 0; round < 2; round++) {
    if (thread_index() == 0) {
      mbarrier_wait(empty, round ^ 1);
      mbarrier_arrive_expect_tx(full, FAULT(5) ? 2 * BOX_BYTES : BOX_BYTES);
      tma_load(shared_base() + (FAULT(6) ? 64 : 0), &p->map, FAULT(7) ? 1 : 0, 0, 0, full, false);
    } else if (round == 0 || !FAULT(8)) {
      mbarrier_wait(full, round);
      if (FAULT(9)) mbarrier_arrive(empty);
      output_word(p, thread_index(), shared_word(4 * thread_index()));
      if (!FAULT(9)) mbarrier_arrive(empty);
    }
  }
}
PROBE(loads)

DEVICE void counts(const probe_parameters *p) {
  if (thread_index() != 0) return;
  const u32 barrier = shared_base() + BARRIER;
  mbarrier_init(barrier, 1);
  fence_mbarrier_init();
  tma_load(shared_base(), FAULT(1) ? (const tensor_map *)p->in : &p->map, 0, 0, 0, barrier, false);
  tma_load(shared_base() + BOX_BYTES, &p->map, 0, 0, 0, barrier, false);
  mbarrier_arrive_expect_tx(barrier, FAULT(2) ? BOX_BYTES : 2 * BOX_BYTES);
  if (FAULT(3)) mbarrier_arrive(barrier);
  if (!FAULT(4)) mbarrier_wait(barrier, 0);
  output_word(p, 0, shared_word(0));
  if (FAULT(5)) store_shared(barrier, &barrier, 4);
  while (FAULT(6)) fence_proxy_async();
}
PROBE(counts)

DEVICE void stores(const probe_parameters *p) {
  if (thread_index() >= 32) return;
  for (int round = 0; round < 2; round++) {
    if (FAULT(1)) fence_proxy_async();
    for (int at = 4 * thread_index(); at < BOX_BYTES; at += 128) set_shared_word(at, round);
    if (!FAULT(1) && (!FAULT(2) || thread_index() == 0)) fence_proxy_async();
    if (!FAULT(3)) warp_sync();
    if (elect_one()) {
      tma_store(shared_base(), &p->map, 0, 0, 0);
      bulk_commit_group();
      if (!FAULT(4) || round == 0) bulk_wait_group_read(FAULT(5) ? 1 : 0);
    }
    warp_sync();
  }
}
PROBE(stores)

DEVICE void products(const probe_parameters *p) {
  const u64 operand = 1ull << 62 | 64ull << 32 | shared_base() / 16;
  for (int at = 4 * thread_index(); at < 8192; at += 4 * THREADS) set_shared_word(at, 0);
  if (!FAULT(1)) fence_proxy_async();
  block_sync();
  accumulator_register d[D_REGISTERS] = {0};
  for (int round = 0; round < 2; round++) {
    if (!FAULT(2) || round == 0) wgmma_fence();
    wgmma(d, operand + (FAULT(3) ? thread_index() / 32 % 4 * 2 : 0), operand | (u64)FAULT(4) << 49, true);
    wgmma_commit_group();
    if (FAULT(5)) d[1] = 0;
    if (FAULT(6)) store_global(p->out, d, 4);
    if (FAULT(7)) return;
    wgmma_wait_group(0);
  }
  if (!FAULT(8)) block_sync();
  if (thread_index() < 32) store_shared(shared_base() + 4096 + 4 * thread_index(), d, 4);
}
PROBE(products)

DEVICE void registers(const probe_parameters *p) {
  if (thread_index() < 128) setmaxnreg_dec(FAULT(1) ? 20 : FAULT(2) ? 248 : 240);
  if (thread_index() >= 128) setmaxnreg_inc(FAULT(3) ? 64 : 256);
}
PROBE(registers)

DEVICE void cluster(const probe_parameters *p) {
  u32 word = 0;
  set_shared_word(4 * thread_index(), word);
  if (!FAULT(1)) cluster_sync();
  load_shared_cluster(&word, shared_base(), FAULT(2) ? 2 : 1 - block_index() % 2, 4);
  if (!FAULT(3)) cluster_sync();
}
PROBE(cluster)

/* One thread's wait serves all that follow it. */
DEVICE void overlap(const probe_parameters *p) {
  if (thread_index() == 0 && !FAULT(1)) grid_dependency_wait();
  block_sync();
  store_global(p->out + 4 * thread_index(), p->arguments, 4);
}
PROBE(overlap)

DEVICE void collectives(const probe_parameters *p) {
  if (FAULT(1) && thread_index() % 2) warp_sync();
  if (FAULT(2) && thread_index() == 5) return;
  warp_shuffle(0, 0);
  bar_sync(FAULT(3) ? 16 : 1, FAULT(4) && thread_index() < 128 ? 2 * THREADS : THREADS);
  if (FAULT(5) && thread_index() >= 128) bar_sync(2, THREADS);
  block_sync();
}
PROBE(collectives)
