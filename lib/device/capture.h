/* Questions about a stream capture that is under way. */
#ifndef TB_DEVICE_CAPTURE_H
#define TB_DEVICE_CAPTURE_H

#include "device/driver.h"

typedef struct {
  CUgraph graph; /* NULL if the stream is not capturing */
  cuuint64_t id; /* never reused */
  /* The nodes that the stream's next node will depend on. The driver owns these arrays, which last until the
   * next call on the stream. `edges` is NULL where all edges are plain. */
  const CUgraphNode *dependencies;
  const tb_edge_data *edges;
  size_t dependency_count;
} tb_capture;

tilebed_status tb_capture_of(const tb_driver *driver, CUstream stream, tb_capture *capture);

/* The kernel that the stream's next node will follow. */
typedef struct {
  CUfunction function;        /* NULL if that node follows anything but one kernel */
  bool has_programmatic_edge; /* from the kernel before it in turn */
} tb_captured_kernel;

tb_captured_kernel tb_capture_last_kernel(const tb_driver *driver, const tb_capture *capture);

/* Looks among `nodes` for the nearest one that the graph orders before the stream's next node, and gives its
 * index, or `count` if there is none. */
tilebed_status tb_capture_find_ancestor(const tb_driver *driver, const tb_capture *capture,
                                        const CUgraphNode *nodes, size_t count, size_t *index);

#endif
