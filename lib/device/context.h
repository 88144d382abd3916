/* The state behind a GPU's tb_device, for the files of this folder. Each CUDA context that calls arrive in
 * has a tb_device of its own, and they share one tb_gpu. */
#ifndef TB_DEVICE_CONTEXT_H
#define TB_DEVICE_CONTEXT_H

#include "device/graph_workspace.h"
#include "device/stream_workspace.h"

#include <stdatomic.h>

typedef struct tb_context tb_context;

typedef struct {
  tb_driver driver;
  CUdevice id;
  tb_context *primary;
  tb_stream_workspaces stream_workspaces;
  pthread_mutex_t lock;           /* guards `libraries`, each context's `kernels`, and adding to `contexts` */
  _Atomic(tb_context *) contexts; /* only grows, so it is read without the lock */
  struct tb_library *libraries;
} tb_gpu;

/* The user may destroy a context at any time after its work, so closing never uses `handle`. */
struct tb_context {
  tb_device base;
  tb_gpu *gpu;
  tb_context *next;
  CUcontext handle;
  unsigned long long id; /* the driver reuses handles, but not ids */
  CUdevice device;       /* if it is not gpu->id, the record only remembers that, and holds nothing */
  tb_kernel *kernels;
  tb_graph_workspaces graph_workspaces;
};

static inline tb_context *tb_context_of(const tb_device *device) { return (tb_context *)device; }

#endif
