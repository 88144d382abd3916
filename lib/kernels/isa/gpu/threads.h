/* Who a thread is, and how threads meet. Grids, clusters and blocks are one-dimensional. */
#ifndef TB_ISA_GPU_THREADS_H
#define TB_ISA_GPU_THREADS_H

DEVICE int thread_index(void) { return threadIdx.x; }
DEVICE int block_index(void) { return blockIdx.x; }
DEVICE int block_count(void) { return gridDim.x; }

DEVICE void block_sync(void) { __syncthreads(); }
DEVICE void warp_sync(void) { __syncwarp(); }

/* Whole warps, `threads` threads in all, meet at barrier 1 to 15. */
DEVICE void bar_sync(int barrier, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

/* The same, but these warps do not wait. */
DEVICE void bar_arrive(int barrier, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

/* The value that lane `lane` passed. With a constant lane, the compiler knows the result to be uniform.
 * It orders no memory access. */
DEVICE int warp_shuffle(int value, int lane) { return __shfl_sync(0xffffffffu, value, lane); }

/* The same value, but what follows from it is not moved out of a loop. One thread may call this alone. */
DEVICE int opaque(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

/* Every thread of the cluster that has not exited meets, and sees what the others wrote to their own shared
 * memory. From CUDA 12.8 it need not wait for writes to global memory. Before SM90 a cluster is one block. */
DEVICE void cluster_sync(void) {
#if TARGET_ARCH >= 90 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;\n"
               "barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait.acquire;" ::
                   : "memory");
#elif TARGET_ARCH >= 90
  asm volatile("barrier.cluster.arrive.release;\nbarrier.cluster.wait.acquire;" ::: "memory");
#else
  __syncthreads();
#endif
}

/* Programmatic dependent launch (PDL), which starts with SM90. A thread may trigger the dependents only after
 * its own wait, or the next kernel could overtake the one before ours. */
DEVICE void launch_dependents(void) {
#if TARGET_ARCH >= 90
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

DEVICE void grid_dependency_wait(void) {
#if TARGET_ARCH >= 90
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* A warpgroup lowers or raises its registers per thread. A raise blocks until the block's pool can pay. */
#define setmaxnreg_dec(count) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count))
#define setmaxnreg_inc(count) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count))

#endif
