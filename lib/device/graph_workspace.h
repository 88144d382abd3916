/* Workspace for calls that a graph captures.
 *
 * A block belongs to one graph. A call may take it again only if the graph's edges order that call after the
 * block's last user. So serial calls share a block and parallel branches never do, whichever streams and
 * threads captured them.
 *
 * The graph gets no memory node or memset node. It holds a user object, which tells us when its last copy is
 * gone. Its blocks then serve later captures, because freeing them would wait for the device.
 *
 * One of these serves one context, which must be current for each call but the destroying one. */
#ifndef TB_DEVICE_GRAPH_WORKSPACE_H
#define TB_DEVICE_GRAPH_WORKSPACE_H

#include "device/capture.h"
#include "device/device.h"

#include <pthread.h>

typedef struct {
  const tb_driver *driver;
  pthread_mutex_t lock; /* guards the rest */
  struct tb_graph_block *blocks;
  struct tb_flag_slab *slabs; /* the newest first */
} tb_graph_workspaces;

tilebed_status tb_graph_workspaces_create(tb_graph_workspaces *spaces, const tb_driver *driver);
/* Waits for all work in the context, if it still exists. Unlike cuCtxSynchronize, that invalidates no
 * capture. */
void tb_graph_workspaces_destroy(tb_graph_workspaces *spaces);

tilebed_status tb_graph_workspaces_borrow(tb_graph_workspaces *spaces, CUstream stream,
                                          const tb_capture *capture, size_t bytes, tb_workspace *workspace);
void tb_graph_workspaces_return(tb_graph_workspaces *spaces, const tb_workspace *workspace);

#endif
