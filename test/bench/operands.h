/* A workload's memory. There are several sets of operands, and successive calls take them in turn, so that no
 * call finds its data in the L2 cache. */
#ifndef TB_BENCH_OPERANDS_H
#define TB_BENCH_OPERANDS_H

#include "bench/workload.h"

enum { TB_MAX_SETS = 256 };

/* Device memory that one workload after another uses. It only grows. Start from `{.handle = handle}`. */
typedef struct {
  tilebed_handle *handle;
  void *memory;
  size_t bytes;
} tb_arena;

/* Points into itself, so it is never copied. */
typedef struct {
  const tb_workload *workload;
  void *memory;
  int count;
  tb_call sets[TB_MAX_SETS]; /* C is D */
  /* The same, but a planar batch is always strided: that is how four plain products run fastest. */
  tb_call peer_sets[TB_MAX_SETS];
  char *a;            /* each set's A in turn */
  size_t a_bytes;     /* of one set */
  double alpha, beta; /* of all of those */
  uint32_t alignment; /* bytes, up to 256, that divide the address of each set's A, B and D */
  bool fits_in_cache; /* even all the sets are too small to push one another out */
} tb_operands;

/* Lays the operands out, but does not fill them. Borrows from `workload`. Fails with TILEBED_OUT_OF_MEMORY if
 * they do not fit. */
tilebed_status tb_operands_place(tb_arena *arena, const tb_workload *workload, int most_sets, void *stream,
                                 tb_operands *operands);

/* For filling and verifying, all the sets together are cut into slices, each a strided batch on the default
 * stream: one slice, or one for each group. */
int tb_operands_slices(const tb_operands *operands);
tb_call tb_operands_slice(const tb_operands *operands, int slice);

/* A job like any set's, at made-up addresses: fit for planning, but never to be run. */
tb_call tb_operands_pretend(const tb_workload *workload);
void tb_arena_release(tb_arena *arena);

#endif
