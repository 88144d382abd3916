/* Small kernels that are right as they stand, and break one of the simulator's rules for each FAULT that they
 * name. They have two warpgroups, a cluster of two, and a tensor of 8 lines of 128 bytes. */
#include "probe_kernel.h"

#define FAULT(number) (p->arguments[0] == (number))

enum { BOX_BYTES = 1024, BARRIER = 16384 };

DEVICE void addresses(const probe_parameters *p) {
  u32 word;
  load_global(&word, p->in + (FAULT(2) ? 2 : 0), 4);
  word += input_word(p, FAULT(1) ? 256 : 255);
  store_global(FAULT(3) ? (u8 *)p->in : p->out, &word, 4);
  store_shared(shared_base() + 4 * thread_index() + (FAULT(4) ? 1 << 20 : 0), &word, 4);
  store_shared(shared_base() + 4 * thread_index() + (FAULT(5) ? 1 : 0), &word, 4);
  load_shared(&word, shared_base() + 4 * thread_index() + (FAULT(6) ? 4096 : 0), 4);
  output_word(p, 1, word);
  cp_async(shared_base() + 4 * thread_index(), p->in, 4, FAULT(7) ? 5 : 0);
  cp_async_commit_group();
  cp_async_wait_group(0);
}
PROBE(addresses)

/* Single bytes, so that neighbours share a word without racing. */
DEVICE void ordering(const probe_parameters *p) {
  const u32 mine = shared_base() + thread_index();
  u8 byte = 1, first, second;
  store_shared(mine, &byte, 1);
  if (!FAULT(1)) warp_sync();
  warp_shuffle(0, 0);
  load_shared(&first, mine ^ 1, 1);
  block_sync();
  load_shared(&second, mine ^ 32, 1);
  if (!FAULT(2)) bar_sync(1 + thread_index() / 64, 64);
  byte = 2;
  store_shared(mine, &byte, 1);
  set_shared_word(4096, FAULT(3) ? thread_index() : 7);
  block_sync();
  output_word(p, thread_index(), first + second + shared_word(4096));
}
PROBE(ordering)

DEVICE void copies(const probe_parameters *p) {
  const u32 mine = 4 * thread_index();
  cp_async(shared_base() + mine, p->in + mine, 4, 4);
  if (!FAULT(1)) cp_async_commit_group();
  cp_async_wait_group(1);
  if (!FAULT(2)) cp_async_wait_group(0);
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
  mbarrier_wait(barrier, 0);
  while (FAULT(6)) fence_proxy_async();
}
PROBE(counts)

DEVICE void stores(const probe_parameters *p) {
  if (thread_index() >= 32 || block_index() > 0) return;
  for (int round = 0; round < 2; round++) {
    if (FAULT(1)) fence_proxy_async();
    for (int at = 4 * thread_index(); at < BOX_BYTES; at += 128) set_shared_word(at, round + 1);
    if (!FAULT(1) && (!FAULT(2) || thread_index() == 0)) fence_proxy_async();
    if (!FAULT(3)) warp_sync();
    if (elect_one()) {
      tma_store(shared_base(), &p->map, 0, 8 * round, 0);
      bulk_commit_group();
      bulk_wait_group_read(1);
      if ((!FAULT(4) && !FAULT(5)) || round == FAULT(5)) bulk_wait_group_read(0);
    }
    if (!FAULT(6)) warp_sync();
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
    if (FAULT(9)) store_global(p->out, d, 4);
    if (!FAULT(10)) wgmma_commit_group();
    if (FAULT(5)) asm volatile("add.f32 %0, %0, %0;" : "+f"(d[1]));
    if (FAULT(6)) store_global(p->out, d, 4);
    if (FAULT(7)) return;
    block_sync();
    wgmma_wait_group(0);
    fence_operands(d, D_REGISTERS);
    d[0] += 1;
  }
  store_global(p->out + 4 * thread_index(), d, 4);
  if (!FAULT(8)) block_sync();
  if (thread_index() < 32) store_shared(shared_base() + 4096 + 4 * thread_index(), d, 4);
}
PROBE(products)

DEVICE void registers(const probe_parameters *p) {
  if (FAULT(1)) setmaxnreg_dec(20);
  if (thread_index() < 128 && !FAULT(2)) setmaxnreg_dec(240);
  if (FAULT(3)) setmaxnreg_inc(64);
  if (thread_index() >= 128) setmaxnreg_inc(256);
}
PROBE(registers)

DEVICE void cluster(const probe_parameters *p) {
  u32 word = 0;
  set_shared_word(4 * thread_index(), word);
  if (!FAULT(1)) cluster_sync();
  load_shared_cluster(&word, shared_base(), FAULT(2) ? 2 : 1 - block_index() % 2, 4);
  output_word(p, 0, word);
  if (!FAULT(3)) cluster_sync();
}
PROBE(cluster)

/* One thread's wait serves all that follow it. */
DEVICE void overlap(const probe_parameters *p) {
  if (FAULT(2)) launch_dependents();
  if (thread_index() == 0 && !FAULT(1)) grid_dependency_wait();
  block_sync();
  store_global(p->out + 4 * thread_index(), p->arguments, 4);
}
PROBE(overlap)

DEVICE void collectives(const probe_parameters *p) {
  if (FAULT(1) && thread_index() % 2) warp_sync();
  if (FAULT(2) && thread_index() == 5) return;
  output_word(p, 0, warp_shuffle(0, 5));
  bar_sync(FAULT(3) ? 16 : 1, FAULT(4) && thread_index() < 128 ? 2 * THREADS : THREADS);
  if (FAULT(5) && thread_index() >= 128) bar_sync(2, THREADS);
  block_sync();
}
PROBE(collectives)

/* Block 0 hands a word to block 2, which is in another cluster, through the flag that follows it. */
DEVICE void handover(const probe_parameters *p) {
  u32 *words = (u32 *)p->out;
  if (block_index() == 0) {
    if (thread_index() == 70) words[0] = 42;
    if (!FAULT(1)) block_sync();
    if (!FAULT(2)) __threadfence();
    if (thread_index() == 0 && !FAULT(3)) atomicExch(words + 1, 1);
  } else if (block_index() == 2) {
    while (thread_index() == 0 && !FAULT(4) && *(volatile u32 *)(words + 1) != 1) {
    }
    block_sync();
    words[2 + thread_index() / 2] = words[0];
  }
  if (FAULT(5) && thread_index() == 0) words[255] = block_index();
  if (FAULT(6) && grid_thread() == 0) words[254] = 0;
  if (thread_index() == 0) atomicAdd(words + 254, 1);
}
PROBE(handover)

/* Junk may be read, multiplied, packed beside a value, and passed through shared memory, if it is then
 * dropped. So may a value that is read while another warp overwrites it. */
DEVICE void junk(const probe_parameters *p) {
  const u32 mine = 4 * thread_index();
  const f32 unwritten = __uint_as_float(shared_word(8192 + mine));
  set_shared_word(mine, pack_f16(1, erff(unwritten)));
  block_sync();
  const u32 pair = shared_word(mine ^ 128);
  if (FAULT(1)) output_word(p, thread_index(), pair >> 16);
  if (FAULT(2)) output_word(p, 0, input_word(p, (int)(pair >> 30)));
  if (FAULT(3) && pair >> 16 != 5) block_sync();
  if (!FAULT(1)) output_word(p, thread_index(), pair & 0xffff);
  block_sync();
  const u32 racing = shared_word(mine ^ 128);
  set_shared_word(mine, thread_index());
  if (FAULT(4)) output_word(p, thread_index(), racing & 0xffff);
  if (FAULT(5)) __trap();
}
PROBE(junk)
