/* The mbarriers of SM80 to SM89, under the names that tma.h documents. They count arrivals only, and a wait
 * has to poll. */
#ifndef TB_ISA_GPU_MBARRIER_SM80_H
#define TB_ISA_GPU_MBARRIER_SM80_H

DEVICE void mbarrier_init(u32 barrier, int arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/* Without clusters, the block's barrier is enough to publish one. */
DEVICE void fence_mbarrier_init(void) {}

DEVICE void mbarrier_arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier) : "memory");
}

DEVICE void cp_async_mbarrier_arrive(u32 barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(barrier) : "memory");
  mbarrier_arrive(barrier);
}

DEVICE void mbarrier_wait(u32 barrier, int parity) {
  asm volatile("{ .reg .pred done;\n"
               "retry: mbarrier.test_wait.parity.shared.b64 done, [%0], %1;\n"
               "@!done nanosleep.u32 20;\n"
               "@!done bra retry; }" ::"r"(barrier),
               "r"(parity)
               : "memory");
}

#endif
