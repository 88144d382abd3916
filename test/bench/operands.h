/* A benchmark's memory. There are several sets of operands, and successive calls take them in turn, so that
 * no call finds its data in the L2 cache. */
#ifndef TB_BENCH_OPERANDS_H
#define TB_BENCH_OPERANDS_H

#include "bench/benchmark.h"

enum { TB_MAX_SETS = 256 };

/* Memory that one benchmark after another uses. It only grows. */
typedef struct {
  tb_device *device; /* NULL for the host */
  void *memory;
  size_t bytes;
} tb_arena;

/* Points into itself, so it is never copied. */
typedef struct {
  const tb_benchmark *benchmark;
  void *memory;
  int count;
  tb_call sets[TB_MAX_SETS]; /* C is D */
  /* The peer's view of the same memory. Where it needs several GEMMs for one call, a pointer array is given
   * as a strided batch, which it runs faster. */
  tb_call peer_sets[TB_MAX_SETS];
  tb_problem parts[TB_PARTS]; /* the calls' alpha and beta point here */
  char *a;                    /* each set's A in turn */
  size_t a_bytes;             /* of one set */
  uint32_t alignment;         /* bytes, up to 256, that divide the address of each set's A, B and D */
  bool fits_in_cache;         /* the sets are too small to evict one another, so L2 must be flushed */
} tb_operands;

/* Lays the operands out, but does not fill them. Borrows from `benchmark`. Fails with TILEBED_OUT_OF_MEMORY
 * if they do not fit. */
tilebed_status tb_operands_place(tb_arena *arena, const tb_benchmark *benchmark, int most_sets, void *stream,
                                 tb_operands *operands);

/* For filling and verifying, all the sets together are seen as one strided batch on the default stream.
 * Groups differ in size, so each group is a batch of its own, which has that group of every set. */
int tb_operands_slices(const tb_operands *operands);
tb_call tb_operands_slice(const tb_operands *operands, int slice);

/* A call like any set's, at made-up addresses: fit for planning, but never to be run. It points into `parts`.
 */
tb_call tb_planning_call(const tb_benchmark *benchmark, tb_problem parts[TB_PARTS]);
void tb_arena_release(tb_arena *arena);

#endif
