/* The boundary between a kernel compiled for the CPU and lib/simulator, which includes this file too. The
 * kernel is a shared object that sees none of the library's names, so it calls through these tables.
 *
 * Calls bear the names of their wrappers. `site` is the caller's "file:line", for reports. */
#ifndef TB_ISA_CPU_CALLS_H
#define TB_ISA_CPU_CALLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TB_SHARED_BASE = 1024 };

/* A matrix instruction. The types are FORMAT numbers. */
typedef struct {
  int m, n, k;
  int a_type, b_type, sum_type;
  bool a_k_major, b_k_major;
} tb_instruction;

typedef struct {
  int (*thread_index)(void);
  int (*block_index)(void);
  int (*block_count)(void);
  void (*warp_shuffle)(int *value, int lane, const char *site);
  void (*elect_one)(bool *elected, const char *site);
  void (*wait_for_earlier_kernels)(void);
  void (*release_registers)(int count, const char *site);
  void (*acquire_registers)(int count, const char *site);
} tb_thread_calls;

typedef struct {
  void (*warp_sync)(const char *site);
  void (*block_sync)(const char *site);
  void (*group_sync)(int barrier, int threads, const char *site);
  void (*cluster_sync)(const char *site);
} tb_barrier_calls;

/* The loads return where the bytes are, so that the caller can copy them with a constant size. */
typedef struct {
  const void *(*load_global)(const void *address, int bytes, const char *site);
  const void *(*load_shared)(uint32_t address, int bytes, const char *site);
  const void *(*load_peer)(uint32_t address, int rank, int bytes, const char *site);
  void (*store_global)(void *address, const void *registers, int bytes, const char *site);
  void (*store_shared)(uint32_t address, const void *registers, int bytes, const char *site);
  void (*prefetch_global)(const void *address, const char *site);
  void (*copy_async)(uint32_t to, const void *from, int bytes, int valid, const char *site);
  void (*copy_async_commit)(void);
  void (*copy_async_wait)(int pending);
  void (*async_proxy_fence)(const char *site);
  void (*async_proxy_acquire)(const char *site);
} tb_memory_calls;

typedef struct {
  void (*init)(uint32_t barrier, int arrivals, const char *site);
  void (*init_fence)(void);
  void (*arrive)(uint32_t barrier, int expected_bytes, const char *site);
  void (*arrive_after_copies)(uint32_t barrier, const char *site);
  void (*arrive_peer)(uint32_t barrier, int rank, const char *site);
  void (*wait)(uint32_t barrier, int parity, const char *site);
} tb_mbarrier_calls;

typedef struct {
  const void *map;
  int x, line, matrix;
} tb_box;

typedef struct {
  void (*prefetch_map)(const void *map, const char *site);
  void (*prefetch)(tb_box box, const char *site);
  void (*prefetch_run)(const void *first, int bytes, const char *site);
  void (*load)(uint32_t to, tb_box box, uint32_t barrier, const char *site);
  void (*load_multicast)(uint32_t to, tb_box box, uint32_t barrier, unsigned ranks, const char *site);
  void (*store)(uint32_t from, tb_box box, const char *site);
  void (*store_commit)(void);
  void (*store_wait)(int pending);
} tb_tma_calls;

typedef struct {
  void (*load)(uint32_t *r, uint32_t row, int count, bool transposed, const char *site);
  void (*store)(uint32_t row, const uint32_t *r, const char *site);
  void (*multiply)(const tb_instruction *instruction, void *d, const void *a, const void *b,
                   const char *site);
} tb_mma_calls;

typedef struct {
  void (*load_a)(const tb_instruction *instruction, void *a, uint32_t address, int stride, const char *site);
  void (*load_b)(const tb_instruction *instruction, void *b, uint32_t address, int stride, const char *site);
  void (*store)(const tb_instruction *instruction, uint32_t address, int stride, bool row_major,
                const void *d, const char *site);
  void (*multiply)(const tb_instruction *instruction, void *d, const void *a, const void *b,
                   const char *site);
} tb_wmma_calls;

typedef struct {
  void (*fence)(void);
  void (*multiply)(const tb_instruction *instruction, void *d, uint64_t a, uint64_t b, bool accumulate,
                   bool negate, const char *site);
  void (*multiply_registers)(const tb_instruction *instruction, void *d, const uint32_t *a, uint64_t b,
                             const char *site);
  void (*commit)(void);
  void (*wait)(int pending, const char *site);
} tb_wgmma_calls;

typedef struct {
  tb_thread_calls thread;
  tb_barrier_calls barrier;
  tb_memory_calls memory;
  tb_mbarrier_calls mbarrier;
  tb_tma_calls tma;
  tb_mma_calls mma;
  tb_wmma_calls wmma;
  tb_wgmma_calls wgmma;
} tb_calls;

/* What a KERNEL line exports under the kernel's name. */
typedef struct {
  void (*run)(const void *parameters);
  tb_calls *calls; /* for the simulator to fill in */
  size_t parameter_bytes;
  int threads, blocks; /* the launch bounds */
  const char *site;
} tb_entry;

#endif
