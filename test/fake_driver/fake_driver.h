/* A driver with two SM90 devices that run nothing. It enforces the rules on contexts, graph capture and
 * shared memory, counts what is held, and fails on demand: things that a real GPU shows seldom or never. */
#ifndef TB_FAKE_DRIVER_FAKE_DRIVER_H
#define TB_FAKE_DRIVER_FAKE_DRIVER_H

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>

/* The library exports one of these as `tb_fake`. */
typedef struct {
  int version;
  CUresult init_result;
  const char *name; /* of the devices; NULL for an H100's */
  bool lacks_pools;
  atomic_int until_failure; /* counts down in each call that takes a resource; the one that reaches 0 fails */

  atomic_int held; /* contexts, libraries, pools, allocations and user objects */
  atomic_int allocations_made, modules_loaded, launches, memsets;
  atomic_int device_waits; /* calls for which a real driver waits until the context is idle */
  atomic_int
      violations; /* uses of a destroyed context or of freed memory, and calls that invalidate a capture */
  _Atomic(CUcontext) last_context; /* of the latest launch, as are the next four */
  atomic_uint last_blocks;
  atomic_size_t bytes_held;
  atomic_uint last_cluster, last_overlap, last_shared_bytes;
} tb_fake_state;

/* What the tests need of a driver beyond tb_driver. The library exports one of these as `tb_fake_user`. */
typedef struct {
  /* A context of the user's own, or with fewer than 132 multiprocessors a green one. Like the driver's, its
   * handle may be that of one that was destroyed. */
  CUcontext (*create_context)(CUdevice device, int multiprocessors);
  void (*destroy_context)(CUcontext context);
  /* Makes `stream` take part in the capture of `origin`, with these nodes as its dependencies. */
  void (*join_capture)(CUstream stream, CUstream origin, const CUgraphNode *nodes, size_t count);
  /* Captures a kernel that starts on its dependencies' `port`: 0 for their completion, 1 for their PDL
   * trigger and 2 for their launch. */
  CUgraphNode (*capture_kernel)(CUstream stream, int port);
} tb_fake_user_calls;

#endif
