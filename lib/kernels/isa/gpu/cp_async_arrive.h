/* An arrival at an mbarrier that waits for cp.async, from SM80. */
#ifndef TB_ISA_GPU_CP_ASYNC_ARRIVE_H
#define TB_ISA_GPU_CP_ASYNC_ARRIVE_H

/* Arrives once the thread's earlier cp.async copies have landed. It does not publish ordinary stores. */
DEVICE void cp_async_mbarrier_arrive_noinc(u32 barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(barrier) : "memory");
}

#endif
