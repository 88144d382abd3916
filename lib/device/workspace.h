/* Scratch memory on a GPU. Work on one stream runs in order, so the calls of a stream can all use one block,
 * provided that only one thread at a time is queueing work on it. No call here waits for another borrower.
 *
 * Eager calls   take blocks from a stream-ordered pool. A stream keeps its block for its next call while the
 *               limits below allow; beyond them the block goes back to the pool after each call.
 * Captured calls take blocks that belong to that capture and stream. The graph gets no memory node; it holds
 *               a user object that tells us when the last copy of it is gone.
 *
 * All of these calls need the device's context to be current. */
#ifndef TB_DEVICE_WORKSPACE_H
#define TB_DEVICE_WORKSPACE_H

#include "device/device.h"
#include "device/driver.h"

#include <pthread.h>

/* Nothing tells us when a stream is destroyed, so these bound what dead streams can hold. */
enum { TB_MOST_KEPT_BLOCKS = 64, TB_MOST_KEPT_BYTES = 512 << 20 };

typedef struct tb_block tb_block;

typedef struct {
  const tb_driver *driver;
  CUmemoryPool pool;
  pthread_mutex_t lock; /* guards the lists */
  tb_block *kept, *captured;
} tb_workspaces;

tilebed_status tb_workspaces_create(tb_workspaces *spaces, const tb_driver *driver, CUdevice device);
/* The device must be idle. */
void tb_workspaces_destroy(tb_workspaces *spaces);

tilebed_status tb_workspaces_borrow(tb_workspaces *spaces, CUstream stream, size_t bytes,
                                    tb_workspace *workspace);
void tb_workspaces_return(tb_workspaces *spaces, const tb_workspace *workspace);

#endif
