/* SM90's mbarriers and tensor copies. `barrier` is the shared address of an mbarrier's 8 bytes. */
#ifndef TB_ISA_GPU_TMA_H
#define TB_ISA_GPU_TMA_H

/* True in one lane of a converged warp: the same lane each time. */
DEVICE bool elect_one(void) {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0;
}

DEVICE void mbarrier_init(u32 barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/* Goes between mbarrier_init and the block or cluster barrier that publishes it. */
DEVICE void fence_mbarrier_init(void) { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

DEVICE void mbarrier_arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/* Arrives, but keeps the phase open until the thread's earlier cp.async copies have landed. */
DEVICE void cp_async_mbarrier_arrive(u32 barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
  mbarrier_arrive(barrier);
}

/* Arrives at the barrier with this address in the cluster's block `rank`, which may be the caller's. */
DEVICE void mbarrier_arrive_cluster(u32 barrier, int rank) {
  asm volatile("{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;\n"
               "mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(barrier),
               "r"(rank)
               : "memory");
}

/* Announces `bytes` of tensor copies, then arrives. */
DEVICE void mbarrier_arrive_expect_tx(u32 barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

/* Returns once the current phase's parity is not `parity`. */
DEVICE void mbarrier_wait(u32 barrier, int parity) {
  asm volatile("{ .reg .pred done;\n"
               "retry: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
               "@!done bra retry; }" ::"r"(barrier),
               "r"(parity)
               : "memory");
}

/* Makes this thread's writes to shared memory visible to the wgmma and tensor copies that are ordered after
 * it. */
DEVICE void fence_proxy_async(void) { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/* The reader's half of that fence, which costs nothing. It is enough for the cp.async copies that the thread
 * has waited for, but not for ordinary stores. */
DEVICE void fence_proxy_async_acquire(void) {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("fence.proxy.async::generic.acquire.sync_restrict::shared::cluster.cluster;" ::: "memory");
#else
  fence_proxy_async();
#endif
}

DEVICE void prefetch_tensormap(const tensor_map *map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

/* What createpolicy gives for evict_first and evict_normal: L2 gives up what is read only `once` before the
 * rest. Do not pass it to cp.async, for which CUDA 13.0's assembler then emits an illegal instruction at
 * times. */
DEVICE u64 cache_policy(bool once) { return once ? 0x12f0000000000000ull : 0x1000000000000000ull; }

/* Loads the box that starts at element `x` of line `line` of matrix `matrix`, and credits its bytes. */
DEVICE void tma_load(u32 to, const tensor_map *map, int x, int line, int matrix, u32 barrier, bool once) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
               "[%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
               "l"(map), "r"(x), "r"(line), "r"(matrix), "r"(barrier), "l"(cache_policy(once))
               : "memory");
}

/* The same, to the same addresses in each block whose rank's bit is set in `ranks`. */
DEVICE void tma_load_multicast(u32 to, const tensor_map *map, int x, int line, int matrix, u32 barrier,
                               u16 ranks) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
               ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
               "l"(map), "r"(x), "r"(line), "r"(matrix), "r"(barrier), "h"(ranks)
               : "memory");
}

/* Where an im2col box starts, in a map with three spatial axes, and the offsets that move each of its pixels.
 * Width comes first. */
typedef struct {
  int channel, pixel[3], image;
  u16 offsets[3];
} im2col_box;

#define IM2COL_TEXT "cp.async.bulk.tensor.5d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
#define IM2COL_OPERANDS_TEXT " [%0], [%1, {%2, %3, %4, %5, %6}], [%7], {%8, %9, %10}"
#define IM2COL_OPERANDS                                                                               \
  "r"(to), "l"(map), "r"(b.channel), "r"(b.pixel[0]), "r"(b.pixel[1]), "r"(b.pixel[2]), "r"(b.image), \
      "r"(barrier), "h"(b.offsets[0]), "h"(b.offsets[1]), "h"(b.offsets[2])

DEVICE void tma_load_im2col(u32 to, const tensor_map *map, im2col_box b, u32 barrier) {
  asm volatile(IM2COL_TEXT IM2COL_OPERANDS_TEXT ";" ::IM2COL_OPERANDS : "memory");
}

DEVICE void tma_load_im2col_multicast(u32 to, const tensor_map *map, im2col_box b, u32 barrier, u16 ranks) {
  asm volatile(IM2COL_TEXT ".multicast::cluster" IM2COL_OPERANDS_TEXT ", %11;" ::IM2COL_OPERANDS, "h"(ranks)
               : "memory");
}

/* Loads a run of memory whose address and length are multiples of 16, and credits its bytes. */
DEVICE void bulk_load(u32 to, const void *from, int bytes, u32 barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
      "l"(from), "r"(bytes), "r"(barrier)
      : "memory");
}

/* A hint to bring the box of a tma_load into L2. */
DEVICE void tma_prefetch(const tensor_map *map, int x, int line, int matrix) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(map), "r"(x), "r"(line),
               "r"(matrix)
               : "memory");
}

/* The same for a run of readable memory whose address and length are multiples of 16. */
DEVICE void bulk_prefetch(const void *first, int bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(bytes) : "memory");
}

/* Drops what is out of range, but only in whole 16-byte pieces. */
DEVICE void tma_store(u32 from, const tensor_map *map, int x, int line, int matrix) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%2, %3, %4}], [%0];" ::"r"(from),
               "l"(map), "r"(x), "r"(line), "r"(matrix)
               : "memory");
}

DEVICE void bulk_commit_group(void) { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }
/* Waits until at most the thread's `pending` newest groups of stores are still reading shared memory. */
#define bulk_wait_group_read(pending) \
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(pending) : "memory")

#endif
