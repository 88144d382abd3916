/* Loads, stores and copies. Shared memory is addressed by 32-bit offsets. `bytes` is a constant power of
 * two up to 16, and the memory's address is a multiple of it; `registers` is a thread's own variable. */
#ifndef TB_ISA_GPU_MEMORY_H
#define TB_ISA_GPU_MEMORY_H

/* The block's shared memory starts here, at a multiple of 1024. */
DEVICE u32 shared_base(void) {
  extern __shared__ __attribute__((aligned(1024))) u8 shared_memory[];
  return (u32)__cvta_generic_to_shared(shared_memory);
}

#define LOAD_AS(type)                          \
  if (bytes == sizeof(type)) {                 \
    const type value = *(const type *)address; \
    memcpy(registers, &value, sizeof(type));   \
  }
#define STORE_AS(type)                       \
  if (bytes == sizeof(type)) {               \
    type value;                              \
    memcpy(&value, registers, sizeof(type)); \
    *(type *)address = value;                \
  }

DEVICE void load_generic(void *registers, const void *address,
                         int bytes){LOAD_AS(u8) LOAD_AS(u16) LOAD_AS(u32) LOAD_AS(uint2) LOAD_AS(uint4)}

DEVICE void store_generic(void *address, const void *registers,
                          int bytes){STORE_AS(u8) STORE_AS(u16) STORE_AS(u32) STORE_AS(uint2) STORE_AS(uint4)}

DEVICE void load_global(void *registers, const void *address, int bytes) {
  __builtin_assume(__isGlobal(address));
  load_generic(registers, address, bytes);
}

/* Zero-extended by the load itself, so that no instruction waits for it before its first use. */
DEVICE u32 load_global_u16(const u16 *address) {
  u32 value;
  asm volatile("ld.global.u16 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}

DEVICE void store_global(void *address, const void *registers, int bytes) {
  __builtin_assume(__isGlobal(address));
  store_generic(address, registers, bytes);
}

DEVICE void atomic_min(u64 *address, u64 value) {
  asm volatile("red.global.min.u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
}

DEVICE void load_shared(void *registers, u32 address, int bytes) {
  load_generic(registers, __cvta_shared_to_generic(address), bytes);
}

DEVICE void store_shared(u32 address, const void *registers, int bytes) {
  store_generic(__cvta_shared_to_generic(address), registers, bytes);
}

/* Reads `address` in the shared memory of the cluster's block `rank`, which must not have exited. */
DEVICE void load_shared_cluster(void *registers, u32 address, int rank, int bytes) {
#if TARGET_ARCH >= 90
  load_generic(registers, __cluster_map_shared_rank(__cvta_shared_to_generic(address), rank), bytes);
#else
  load_shared(registers, address, bytes);
#endif
}

/* A hint to bring the line that holds a readable address into L2. */
DEVICE void prefetch_global(const void *address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

#ifndef FETCH_BYTES
#define FETCH_BYTES 128 /* that L2 fetches around a copy */
#endif
#define FETCHED ".L2::" STRING(FETCH_BYTES) "B"

#define CP_ASYNC(level, size)                                                                      \
  if (bytes == size)                                                                               \
  asm volatile("cp.async." level ".shared.global" FETCHED " [%0], [%1], " #size ", %2;" ::"r"(to), \
               "l"(from), "r"(valid)                                                               \
               : "memory")

/* cp.async, from SM80: copies `valid` bytes and fills the rest of `bytes` (4, 8 or 16) with zeros. `from` is
 * aligned to `bytes` even where `valid` is 0 and nothing is read. */
DEVICE void cp_async(u32 to, const void *from, int bytes, int valid) {
  CP_ASYNC("cg", 16);
  CP_ASYNC("ca", 8);
  CP_ASYNC("ca", 4);
}

#define CP_ASYNC_IF(level, size)                                                                       \
  if (bytes == size)                                                                                   \
  asm volatile("{ .reg .pred p, q; setp.ne.u32 p, %2, 0; setp.eq.u32 q, %3, 0;\n"                      \
               "@p cp.async." level ".shared.global" FETCHED " [%0], [%1], " #size ", q; }" ::"r"(to), \
               "l"(from), "r"((u32)wanted), "r"((u32)inside)                                           \
               : "memory")

/* If `wanted`, a whole copy, or one of zeros where `from` is not `inside`. Being no branch, it can be
 * scheduled in among arithmetic. */
DEVICE void cp_async_if(bool wanted, u32 to, const void *from, int bytes, bool inside) {
  CP_ASYNC_IF("cg", 16);
  CP_ASYNC_IF("ca", 8);
  CP_ASYNC_IF("ca", 4);
}

DEVICE void cp_async_commit_group(void) { asm volatile("cp.async.commit_group;" ::: "memory"); }
/* Waits until at most the thread's `pending` newest groups are unfinished. */
#define cp_async_wait_group(pending) asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")

#define LDMATRIX(suffix)                                                                      \
  if (count == 1)                                                                             \
    asm volatile("ldmatrix.sync.aligned.m8n8.x1" suffix ".shared.b16 {%0}, [%1];"             \
                 : "=r"(r[0])                                                                 \
                 : "r"(row)                                                                   \
                 : "memory");                                                                 \
  else if (count == 2)                                                                        \
    asm volatile("ldmatrix.sync.aligned.m8n8.x2" suffix ".shared.b16 {%0, %1}, [%2];"         \
                 : "=r"(r[0]), "=r"(r[1])                                                     \
                 : "r"(row)                                                                   \
                 : "memory");                                                                 \
  else                                                                                        \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" suffix ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])                             \
                 : "r"(row)                                                                   \
                 : "memory")

/* ldmatrix, from SM75: a warp loads `count` (1, 2 or 4) matrices of 8 x 8 16-bit values. Lane 8j + i gives
 * the address of row i of matrix j. Lane l gets row l / 4, columns 2 (l % 4) and the next, in r[j]. */
DEVICE void ldmatrix(u32 *r, u32 row, int count) { LDMATRIX(""); }
DEVICE void ldmatrix_trans(u32 *r, u32 row, int count) { LDMATRIX(".trans"); }

/* stmatrix, from SM90: the inverse of ldmatrix for four matrices. */
DEVICE void stmatrix(u32 row, const u32 *r) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row), "r"(r[0]),
               "r"(r[1]), "r"(r[2]), "r"(r[3])
               : "memory");
}

DEVICE void stmatrix_trans(u32 row, const u32 *r) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row), "r"(r[0]),
               "r"(r[1]), "r"(r[2]), "r"(r[3])
               : "memory");
}

#endif
