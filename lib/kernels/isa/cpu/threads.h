/* Twins of gpu/threads.h. */
#ifndef TB_ISA_CPU_THREADS_H
#define TB_ISA_CPU_THREADS_H

DEVICE int thread_index(void) { return tb_twin.thread.thread_index(); }
DEVICE int block_index(void) { return tb_twin.thread.block_index(); }
DEVICE int block_count(void) { return tb_twin.thread.block_count(); }

#define block_sync() tb_twin.barrier.block_sync(TWIN_SITE)
#define warp_sync() tb_twin.barrier.warp_sync(TWIN_SITE)
#define bar_sync(number, threads) tb_twin.barrier.group_sync(number, threads, TWIN_SITE)
#define cluster_sync() tb_twin.barrier.cluster_sync(TWIN_SITE)

DEVICE int tb_warp_shuffle(int value, int lane, const char *site) {
  tb_twin.thread.warp_shuffle(&value, lane, site);
  return value;
}
#define warp_shuffle(value, lane) tb_warp_shuffle(value, lane, TWIN_SITE)
DEVICE int opaque(int value) { return value; }

/* Launches run one after another, so no later kernel is waiting to start. */
DEVICE void launch_dependents(void) {}
DEVICE void grid_dependency_wait(void) { tb_twin.thread.wait_for_earlier_kernels(); }

#define setmaxnreg_dec(count) tb_twin.thread.release_registers(count, TWIN_SITE)
#define setmaxnreg_inc(count) tb_twin.thread.acquire_registers(count, TWIN_SITE)

#endif
