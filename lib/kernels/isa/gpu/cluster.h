/* How the blocks of a cluster, from SM90 on, hand each other data without waiting for each other. */
#ifndef TB_KERNELS_ISA_GPU_CLUSTER_H
#define TB_KERNELS_ISA_GPU_CLUSTER_H

DEVICE int cluster_rank(void) {
  int rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

/* The two halves of a cluster barrier. It publishes nothing but mbarriers, after fence_mbarrier_init. */
DEVICE void cluster_arrive_relaxed(void) { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
DEVICE void cluster_wait(void) { asm volatile("barrier.cluster.wait.acquire;" ::: "memory"); }

/* st.async: writes four values to `address` in the cluster's block `rank`, and credits their 16 bytes to its
 * mbarrier at `barrier`. */
DEVICE void store_async(u32 address, const f32 *values, u32 barrier, int rank) {
  asm volatile("{ .reg .b32 to, barrier; mapa.shared::cluster.u32 to, %0, %2; mapa.shared::cluster.u32 "
               "barrier, %1, %2;\n"
               "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [to], {%3, %4, %5, %6}, "
               "[barrier]; }" ::"r"(address),
               "r"(barrier), "r"(rank), "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3])
               : "memory");
}

#endif
