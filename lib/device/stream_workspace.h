/* Workspace for eager calls, those that no graph captures. Work on one stream runs in order, so a stream
 * keeps one block for all its calls, as long as only one thread at a time is queueing work on it.
 *
 * Blocks come from a stream-ordered memory pool. Beyond the limits below, a block goes back to the pool after
 * each call. A device without pools uses cuMemAlloc and cuMemFree, and the latter waits for the device.
 *
 * One of these serves all the contexts of a GPU. Each call needs the stream's context to be current. */
#ifndef TB_DEVICE_STREAM_WORKSPACE_H
#define TB_DEVICE_STREAM_WORKSPACE_H

#include "device/device.h"
#include "device/driver.h"

#include <pthread.h>

/* Nothing tells us when a stream is destroyed, so these bound what dead streams can hold. */
enum { TB_MOST_KEPT_BLOCKS = 64, TB_MOST_KEPT_BYTES = 512 << 20 };

typedef struct {
  const tb_driver *driver;
  CUmemoryPool pool;    /* NULL if the device has none */
  pthread_mutex_t lock; /* guards `kept` */
  struct tb_stream_block *kept;
} tb_stream_workspaces;

void tb_stream_workspaces_create(tb_stream_workspaces *spaces, const tb_driver *driver, CUdevice device);
/* All work that uses the blocks must have ended. */
void tb_stream_workspaces_destroy(tb_stream_workspaces *spaces);

tilebed_status tb_stream_workspaces_borrow(tb_stream_workspaces *spaces, unsigned long long context_id,
                                           CUstream stream, size_t bytes, tb_workspace *workspace);
void tb_stream_workspaces_return(tb_stream_workspaces *spaces, const tb_workspace *workspace);

#endif
