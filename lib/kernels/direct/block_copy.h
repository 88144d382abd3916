/* A block copies a run of elements between global and shared memory, 16 bytes at a time but for its two ends.
 */
#ifndef TB_KERNELS_DIRECT_BLOCK_COPY_H
#define TB_KERNELS_DIRECT_BLOCK_COPY_H

#include "common.h"

/* A thread's part of a run, in bytes from its start. */
typedef struct {
  int first_chunk, end_of_chunks;
  int element; /* past the end if it has none */
} run_share;

DEVICE run_share share_of_run(const u8 *run, int bytes, int element_bytes) {
  const int head = MIN(-(int)((u64)run & 15) & 15, bytes), end = bytes - ((bytes - head) & 15);
  const int loose = thread_index() * element_bytes;
  const run_share share = {head + thread_index() * 16, end, loose < head ? loose : end + loose - head};
  return share;
}

/* The run's copy starts at the first address from `room` on that is aligned as the run is. */
DEVICE u32 run_address(u32 room, const u8 *run) { return room + (u32)((u64)run & 15); }

/* A run on its way to shared memory, and the thread's element from its two ends, if it has one. */
typedef struct {
  u32 copy, end; /* addresses */
  u32 element_at, element[2];
} arriving_run;

/* The copy may be read after land_ends and await_runs. */
DEVICE arriving_run fetch_run(u32 room, const u8 *run, int bytes, int element_bytes) {
  const run_share share = share_of_run(run, bytes, element_bytes);
  const u32 copy = run_address(room, run);
  arriving_run r = {copy, copy + (u32)bytes, copy + (u32)share.element, {0, 0}};
  if (share.element < bytes) load_global(r.element, run + share.element, element_bytes);
  ROLLED for (int at = share.first_chunk; at < share.end_of_chunks; at += DIRECT_THREADS * 16) {
    u32 held[4];
    if (ARCH >= 80) cp_async(copy + (u32)at, run + at, 16, 16);
    if (ARCH < 80) load_global(held, run + at, 16), store_shared(copy + (u32)at, held, 16);
  }
  return r;
}

/* Also writes `padding` zeros after the run. */
DEVICE void land_ends(const arriving_run *r, int element_bytes, int padding) {
  const u32 zero[2] = {0, 0};
  if (r->element_at < r->end) store_shared(r->element_at, r->element, element_bytes);
  if (thread_index() < padding)
    store_shared(r->end + (u32)(thread_index() * element_bytes), zero, element_bytes);
}

DEVICE void await_runs(void) {
  if (ARCH >= 80) {
    cp_async_commit_group();
    cp_async_wait_group(0);
  }
  block_sync();
}

DEVICE void send_run(u8 *run, u32 room, int bytes, int element_bytes) {
  const run_share share = share_of_run(run, bytes, element_bytes);
  const u32 copy = run_address(room, run);
  u32 held[4];
  ROLLED for (int at = share.first_chunk; at < share.end_of_chunks; at += DIRECT_THREADS * 16) {
    load_shared(held, copy + (u32)at, 16);
    store_global(run + at, held, 16);
  }
  if (share.element < bytes) {
    load_shared(held, copy + (u32)share.element, element_bytes);
    store_global(run + share.element, held, element_bytes);
  }
}

#endif
