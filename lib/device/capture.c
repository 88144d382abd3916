#include "device/capture.h"

#include "base/error.h"

#include <search.h>
#include <stdlib.h>

tilebed_status tb_capture_of(const tb_driver *driver, CUstream stream, tb_capture *capture) {
  CUstreamCaptureStatus status;
  tb_capture c = {0};
  TB_TRY(driver->cuStreamGetCaptureInfo_v3
             ? TB_CUDA(driver, cuStreamGetCaptureInfo_v3, stream, &status, &c.id, &c.graph, &c.dependencies,
                       &c.edges, &c.dependency_count)
             : TB_CUDA(driver, cuStreamGetCaptureInfo_v2, stream, &status, &c.id, &c.graph, &c.dependencies,
                       &c.dependency_count));
  if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
    return TB_FAIL(TILEBED_DEVICE_ERROR, "an earlier error has invalidated the stream's graph capture");
  *capture = status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? c : (tb_capture){0};
  return TILEBED_OK;
}

/* A driver that knows no edge data leaves `edges` as it is. */
static tilebed_status get_dependencies(const tb_driver *driver, CUgraphNode node, CUgraphNode *nodes,
                                       tb_edge_data *edges, size_t *count) {
  return driver->cuGraphNodeGetDependencies_v2
             ? TB_CUDA(driver, cuGraphNodeGetDependencies_v2, node, nodes, edges, count)
             : TB_CUDA(driver, cuGraphNodeGetDependencies_v1, node, nodes, count);
}

tb_captured_kernel tb_capture_last_kernel(const tb_driver *driver, const tb_capture *capture) {
  CUgraphNodeType type;
  CUDA_KERNEL_NODE_PARAMS parameters = {0};
  CUgraphNode before;
  tb_edge_data edge = {0};
  if (capture->dependency_count != 1 || driver->cuGraphNodeGetType(*capture->dependencies, &type) ||
      type != CU_GRAPH_NODE_TYPE_KERNEL)
    return (tb_captured_kernel){0};
  /* A question that fails leaves its zeros, which cost nothing but speed. */
  driver->cuGraphKernelNodeGetParams(*capture->dependencies, &parameters);
  get_dependencies(driver, *capture->dependencies, &before, &edge, &(size_t){1});
  return (tb_captured_kernel){parameters.func, edge.type == TB_EDGE_PROGRAMMATIC};
}

/* ---- A breadth-first search against the direction of the edges ---- */

typedef struct {
  CUgraphNode *queue;
  size_t length, capacity;
  void *seen; /* a tsearch tree of the nodes in `queue` */
} search;

/* A programmatic edge orders its nodes as a stream orders two kernels under PDL. Any other edge that leaves
 * from a special port only says that its source has started. */
static bool orders_completion(tb_edge_data edge) {
  return edge.from_port == 0 || edge.type == TB_EDGE_PROGRAMMATIC;
}

static int compare_addresses(const void *left, const void *right) {
  return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

static void keep_node(void *node) { (void)node; }

static tilebed_status enqueue(search *s, const CUgraphNode *nodes, const tb_edge_data *edges, size_t count) {
  if (s->length + count > s->capacity) {
    s->capacity = 2 * (s->length + count);
    CUgraphNode *larger = realloc(s->queue, s->capacity * sizeof(CUgraphNode));
    if (!larger) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
    s->queue = larger;
  }
  for (size_t i = 0; i < count; i++) {
    if ((edges && !orders_completion(edges[i])) || tfind(nodes[i], &s->seen, compare_addresses)) continue;
    if (!tsearch(nodes[i], &s->seen, compare_addresses))
      return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
    s->queue[s->length++] = nodes[i];
  }
  return TILEBED_OK;
}

static tilebed_status enqueue_dependencies(const tb_driver *driver, search *s, CUgraphNode node) {
  size_t count = 0;
  TB_TRY(get_dependencies(driver, node, NULL, NULL, &count));
  if (count == 0) return TILEBED_OK;
  CUgraphNode *nodes = calloc(count, sizeof(CUgraphNode) + sizeof(tb_edge_data));
  if (!nodes) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  tb_edge_data *edges = (tb_edge_data *)(nodes + count);
  tilebed_status status = get_dependencies(driver, node, nodes, edges, &count);
  if (status == TILEBED_OK) status = enqueue(s, nodes, edges, count);
  free(nodes);
  return status;
}

static size_t index_of(CUgraphNode node, const CUgraphNode *nodes, size_t count) {
  size_t index = 0;
  while (index < count && nodes[index] != node) index++;
  return index;
}

tilebed_status tb_capture_find_ancestor(const tb_driver *driver, const tb_capture *capture,
                                        const CUgraphNode *nodes, size_t count, size_t *index) {
  *index = count;
  if (count == 0) return TILEBED_OK;
  search s = {0};
  tilebed_status status = enqueue(&s, capture->dependencies, capture->edges, capture->dependency_count);
  for (size_t next = 0; status == TILEBED_OK && next < s.length; next++) {
    *index = index_of(s.queue[next], nodes, count);
    if (*index < count) break;
    status = enqueue_dependencies(driver, &s, s.queue[next]);
  }
  tdestroy(s.seen, keep_node);
  free(s.queue);
  return status;
}
