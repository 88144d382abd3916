/* Flags in global memory, by which blocks signal each other. */
#ifndef TB_KERNELS_ISA_GPU_FLAGS_H
#define TB_KERNELS_ISA_GPU_FLAGS_H

/* Sets the flag, after all that the thread has written or seen written. */
DEVICE void store_release(u32 *flag, u32 value) {
  asm volatile("st.release.gpu.global.u32 [%0], %1;" ::"l"(flag), "r"(value) : "memory");
}

DEVICE u32 load_acquire(const u32 *flag) {
  u32 value;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
  return value;
}

#endif
