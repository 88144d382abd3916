/* Twins of gpu/tma.h. */
#ifndef TB_ISA_CPU_TMA_H
#define TB_ISA_CPU_TMA_H

DEVICE bool tb_elect_one(const char *site) {
  bool elected;
  tb_twin.thread.elect_one(&elected, site);
  return elected;
}
#define elect_one() tb_elect_one(TWIN_SITE)

#define mbarrier_init(barrier, arrivals) tb_twin.mbarrier.init(barrier, arrivals, TWIN_SITE)
#define fence_mbarrier_init() tb_twin.mbarrier.init_fence()
#define mbarrier_arrive(barrier) tb_twin.mbarrier.arrive(barrier, 0, TWIN_SITE)
#define cp_async_mbarrier_arrive(barrier) tb_twin.mbarrier.arrive_after_copies(barrier, TWIN_SITE)
#define mbarrier_arrive_cluster(barrier, rank) tb_twin.mbarrier.arrive_peer(barrier, rank, TWIN_SITE)
#define mbarrier_arrive_expect_tx(barrier, bytes) tb_twin.mbarrier.arrive(barrier, bytes, TWIN_SITE)
#define mbarrier_wait(barrier, parity) tb_twin.mbarrier.wait(barrier, parity, TWIN_SITE)

#define fence_proxy_async() tb_twin.memory.async_proxy_fence(TWIN_SITE)
#define fence_proxy_async_acquire() tb_twin.memory.async_proxy_acquire(TWIN_SITE)

#define prefetch_tensormap(map) tb_twin.tma.prefetch_map(map, TWIN_SITE)
#define tma_prefetch(map, x, line, matrix) tb_twin.tma.prefetch((tb_box){map, x, line, matrix}, TWIN_SITE)
#define tma_load(to, map, x, line, matrix, barrier, once) \
  tb_twin.tma.load(to, (tb_box){map, x, line, matrix}, barrier, TWIN_SITE)
#define tma_load_multicast(to, map, x, line, matrix, barrier, ranks) \
  tb_twin.tma.load_multicast(to, (tb_box){map, x, line, matrix}, barrier, (u16)(ranks), TWIN_SITE)
#define tma_store(from, map, x, line, matrix) \
  tb_twin.tma.store(from, (tb_box){map, x, line, matrix}, TWIN_SITE)
#define bulk_prefetch(first, bytes) tb_twin.tma.prefetch_run(first, bytes, TWIN_SITE)
#define bulk_commit_group() tb_twin.tma.store_commit()
#define bulk_wait_group_read(pending) tb_twin.tma.store_wait(pending)

#endif
