/* A driver with two SM90 devices that run nothing. It enforces the rules on contexts, graph capture and
 * shared memory, counts what is held, and fails on demand: things that a real GPU shows seldom or never. */
#ifndef TB_FAKE_DRIVER_FAKE_DRIVER_H
#define TB_FAKE_DRIVER_FAKE_DRIVER_H

#include <cuda.h>
#include <stdatomic.h>

/* The library exports one of these as `tb_fake`. */
typedef struct {
  int version;
  CUresult init_result;
  atomic_int until_failure; /* counts down in each call that takes a resource; the one that reaches 0 fails */

  atomic_int held; /* contexts, modules, pools, allocations and user objects */
  atomic_int allocations_made, modules_loaded, launches;
  atomic_size_t bytes_held;
  atomic_uint last_cluster, last_overlap, last_shared_bytes;
} tb_fake_state;

/* What waiting for an event of the capturing stream `origin` does. */
void tb_fake_join_capture(CUstream stream, CUstream origin);

#endif
