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

/* The address that `address` has in the cluster's block `rank`, for the instructions below. */
DEVICE u32 address_in_block(u32 address, int rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

/* Reads four values of a block that must not have exited. */
DEVICE void load_from_block(f32 *values, u32 address) {
  asm volatile("ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(values[0]), "=f"(values[1]), "=f"(values[2]), "=f"(values[3])
               : "r"(address)
               : "memory");
}

/* st.async: writes four values to another block, and credits their 16 bytes to an mbarrier there. */
DEVICE void store_async(u32 address, const f32 *values, u32 barrier) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%2, %3, %4, %5}, [%1];" ::"r"(
          address),
      "r"(barrier), "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3])
      : "memory");
}

#endif
