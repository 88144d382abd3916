#include "fake_driver.h"

#include "base/arithmetic.h"
#include "device/driver.h"

#include <elf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, misc-unused-parameters): cuda.h's
// prototypes
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum {
  DEVICES = 2,
  MULTIPROCESSORS = 132,
  GREEN_CLUSTER = 4,
  MOST_DEPENDENCIES = 4,
  ALIGNMENT = 256,
  SHARED_BYTES_WITHOUT_OPT_IN = 48 * 1024
};

tb_fake_state tb_fake = {.version = CUDA_VERSION};

/* The first are the devices' primary contexts. An id of 0 marks a free one. */
static struct CUctx_st {
  CUdevice device;
  unsigned long long id;
  int multiprocessors;
} contexts[8] = {{0, 1, MULTIPROCESSORS}, {1, 2, MULTIPROCESSORS}};

struct CUlib_st {
  struct CUfunc_st {
    unsigned long long context_id;
    int shared_bytes;
  } functions[TB_COUNT(contexts)];
};

typedef struct {
  size_t count;
  CUgraphNode nodes[MOST_DEPENDENCIES];
} node_set;

struct CUgraphNode_st {
  CUgraphNode next; /* in its graph */
  node_set dependencies;
  tb_edge_data edge;   /* from each of them */
  CUfunction function; /* NULL for a user's kernel */
};

struct CUuserObject_st {
  void *data;
  CUhostFn destroy;
  unsigned references;
};

struct CUgraph_st {
  cuuint64_t capture_id;
  CUgraphNode nodes;
  size_t object_count;
  CUuserObject objects[16];
};

static struct CUstream_st {
  unsigned long long id;
  CUcontext context;
  CUgraph capture;
  node_set dependencies;
} default_stream;
static _Thread_local struct CUstream_st threads_stream;

static atomic_ullong last_id = DEVICES;
static atomic_int captures_under_way;
static _Thread_local CUcontext current;
static _Thread_local CUstreamCaptureMode capture_mode;

#define REQUIRE(condition, error) \
  if (!(condition)) return CUDA_ERROR_##error
#define SET(output, value) (*(output) = (value), CUDA_SUCCESS)

static bool spared(void) { return atomic_fetch_sub(&tb_fake.until_failure, 1) != 1; }
static bool obeyed(bool rule) {
  if (!rule) tb_fake.violations++;
  return rule;
}

static bool spoils_no_capture(void) {
  return obeyed(!captures_under_way || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED);
}

static CUresult hold(void) {
  REQUIRE(spoils_no_capture(), STREAM_CAPTURE_UNSUPPORTED);
  REQUIRE(spared(), OUT_OF_MEMORY);
  tb_fake.held++;
  return CUDA_SUCCESS;
}

static CUstream resolve(CUstream stream) {
  if (stream != CU_STREAM_PER_THREAD) return stream ? stream : &default_stream;
  if (!threads_stream.id) threads_stream.id = ++last_id;
  return &threads_stream;
}

static CUresult drop(void *memory) {
  free(memory);
  tb_fake.held--;
  return CUDA_SUCCESS;
}

/* ---- Devices and contexts ---- */

CUresult cuDriverGetVersion(int *version) { return SET(version, tb_fake.version); }
CUresult cuInit(unsigned flags) { return tb_fake.init_result; }
CUresult cuGetErrorName(CUresult error, const char **name) { return SET(name, "CUDA_ERROR_FAKE"); }

CUresult cuGetErrorString(CUresult error, const char **text) {
  return SET(text, error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "refused");
}

CUresult cuDeviceGetCount(int *count) { return SET(count, DEVICES); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return SET(device, ordinal); }

CUresult cuDeviceGetName(char *name, int bytes, CUdevice device) {
  snprintf(name, (size_t)bytes, "%s %d", tb_fake.name ? tb_fake.name : "fake H100", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return SET(value, 9);
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return SET(value, 0);
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return SET(value, MULTIPROCESSORS);
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return SET(value, 232448);
  case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return SET(value, 50 << 20);
  case CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO: return SET(value, 2);
  case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return SET(value, 1980000);
  case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return SET(value, 2619000);
  case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return SET(value, 5120);
  default: return CUDA_ERROR_NOT_SUPPORTED;
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  *context = &contexts[device];
  return hold();
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return drop(NULL); }
CUresult cuCtxGetCurrent(CUcontext *context) { return SET(context, current); }
CUresult cuCtxSetCurrent(CUcontext context) {
  REQUIRE(obeyed(!context || context->id), CONTEXT_IS_DESTROYED);
  return SET(&current, context);
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) { return SET(id, context->id); }

/* In any capture mode, this invalidates the context's captures. */
CUresult cuCtxSynchronize(void) {
  tb_fake.device_waits++;
  return obeyed(!captures_under_way) ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult get_resource(CUcontext context, tb_sm_resource *resource, int type) __asm__("cuCtxGetDevResource");
CUresult get_resource(CUcontext context, tb_sm_resource *resource, int type) {
  return SET(resource,
             ((tb_sm_resource){.count = (unsigned)context->multiprocessors, .coscheduled = GREEN_CLUSTER}));
}

CUresult cuCtxGetDevice(CUdevice *device) {
  return current ? SET(device, current->device) : CUDA_ERROR_INVALID_CONTEXT;
}

/* ---- Memory: host memory behind a header ---- */

typedef struct allocation {
  struct allocation *next;
  size_t bytes;
  unsigned long long id;
  CUcontext owner; /* NULL for a pool's memory */
} allocation;

static allocation *allocations;
static pthread_mutex_t allocations_lock = PTHREAD_MUTEX_INITIALIZER;

static CUdeviceptr address_of(const allocation *a) { return (CUdeviceptr)a + ALIGNMENT; }

/* With the lock held. */
static allocation **link_to(CUdeviceptr address) {
  allocation **link = &allocations;
  while (*link && address_of(*link) != address) link = &(*link)->next;
  return link;
}

static CUresult allocate(CUdeviceptr *address, size_t bytes, CUcontext owner) {
  REQUIRE(current, INVALID_CONTEXT);
  const CUresult result = hold();
  if (result != CUDA_SUCCESS) return result;
  allocation *a = aligned_alloc(ALIGNMENT, ALIGNMENT + (size_t)tb_round_up((int64_t)bytes, ALIGNMENT));
  memset((void *)address_of(a), 0xff, TB_MIN(bytes, 1 << 19)); /* so that nothing is zero by luck */
  pthread_mutex_lock(&allocations_lock);
  *a = (allocation){allocations, bytes, ++last_id, owner};
  allocations = a;
  pthread_mutex_unlock(&allocations_lock);
  tb_fake.bytes_held += bytes;
  tb_fake.allocations_made++;
  return SET(address, address_of(a));
}

/* A green context's memory belongs to the primary context. */
CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  REQUIRE(current, INVALID_CONTEXT);
  return allocate(address, bytes,
                  current->multiprocessors < MULTIPROCESSORS ? &contexts[current->device] : current);
}

static CUresult unlink_and_free(allocation **link) {
  allocation *a = *link;
  *link = a->next;
  tb_fake.bytes_held -= a->bytes;
  return drop(a);
}

CUresult cuMemFree(CUdeviceptr address) {
  REQUIRE(spoils_no_capture(), STREAM_CAPTURE_UNSUPPORTED);
  pthread_mutex_lock(&allocations_lock);
  allocation **link = link_to(address);
  if (*link && (*link)->owner) tb_fake.device_waits++;
  const CUresult result = obeyed(*link) ? unlink_and_free(link) : CUDA_ERROR_INVALID_VALUE;
  pthread_mutex_unlock(&allocations_lock);
  return result;
}

// NOLINTNEXTLINE(readability-non-const-parameter): cuda.h's prototype
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address) {
  REQUIRE(count == 1 && *attributes == CU_POINTER_ATTRIBUTE_BUFFER_ID, NOT_SUPPORTED);
  pthread_mutex_lock(&allocations_lock);
  const allocation *a = *link_to(address);
  *(unsigned long long *)*values = a ? a->id : 0;
  pthread_mutex_unlock(&allocations_lock);
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream) {
  REQUIRE(!resolve(stream)->capture, NOT_SUPPORTED); /* it would add a memset node */
  REQUIRE(spared(), OUT_OF_MEMORY);
  memset((void *)address, value, bytes);
  tb_fake.memsets++;
  return CUDA_SUCCESS;
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  memmove((void *)to, (void *)from, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
  REQUIRE(!tb_fake.lacks_pools && spoils_no_capture(), NOT_SUPPORTED);
  tb_fake.held++;
  return SET(pool, (CUmemoryPool)&allocations);
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) { return drop(NULL); }
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) { return cuMemFree(address); }

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream) {
  REQUIRE(!resolve(stream)->capture, NOT_SUPPORTED); /* it would add a memory node */
  REQUIRE(pool, INVALID_VALUE);
  return allocate(address, bytes, NULL);
}

/* ---- Kernels ---- */

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options, void **values,
                           unsigned count) {
  REQUIRE(memcmp(image, ELFMAG, SELFMAG) == 0, INVALID_IMAGE);
  const CUresult result = hold();
  if (result != CUDA_SUCCESS) return result;
  *library = malloc(sizeof **library);
  return SET(*library, (struct CUlib_st){0});
}

CUresult cuLibraryUnload(CUlibrary library) {
  REQUIRE(spoils_no_capture(), STREAM_CAPTURE_UNSUPPORTED);
  return drop(library);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
  return SET(kernel, (CUkernel)library);
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
  REQUIRE(current, INVALID_CONTEXT);
  REQUIRE(spoils_no_capture(), STREAM_CAPTURE_UNSUPPORTED);
  REQUIRE(spared(), OUT_OF_MEMORY);
  *function = &((CUlibrary)kernel)->functions[current - contexts];
  tb_fake.modules_loaded++;
  tb_fake.device_waits++;
  return SET(*function, ((struct CUfunc_st){current->id, SHARED_BYTES_WITHOUT_OPT_IN}));
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) function->shared_bytes = value;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t bytes) {
  const size_t fitting = 228 * 1024 / (bytes + 1024);
  return SET(blocks, fitting < 4 ? (int)fitting : 4);
}

CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction function, const CUlaunchConfig *config) {
  return SET(clusters, 120 / (int)config->attrs[0].value.clusterDim.x);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *base,
                                const cuuint64_t *extents, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill) {
  return current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *base,
                                 const cuuint64_t *extents, const cuuint64_t *strides, const int *lower,
                                 const int *upper, cuuint32_t channels, cuuint32_t pixels,
                                 const cuuint32_t *steps, CUtensorMapInterleave interleave,
                                 CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                 CUtensorMapFloatOOBfill fill) {
  return current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static CUgraphNode capture_kernel(CUstream handle, int port) {
  CUstream stream = resolve(handle);
  CUgraphNode node = aligned_alloc(ALIGNMENT, ALIGNMENT); /* the tests make malloc fail */
  *node = (struct CUgraphNode_st){stream->capture->nodes,
                                  stream->dependencies,
                                  {.from_port = (unsigned char)port, .type = port == 1},
                                  NULL};
  stream->dependencies = (node_set){1, {node}};
  return stream->capture->nodes = node;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **extra) {
  CUstream stream = resolve(config->hStream);
  REQUIRE(current && function->context_id == current->id, INVALID_CONTEXT);
  REQUIRE(!stream->context || stream->context == current, INVALID_HANDLE);
  REQUIRE((int)config->sharedMemBytes <= function->shared_bytes, INVALID_VALUE);
  tb_fake.last_cluster = tb_fake.last_overlap = 0;
  for (const CUlaunchAttribute *a = config->attrs; a < config->attrs + config->numAttrs; a++) {
    if (a->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) tb_fake.last_cluster = a->value.clusterDim.x;
    if (a->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) tb_fake.last_overlap = 1;
  }
  REQUIRE(current->multiprocessors == MULTIPROCESSORS || tb_fake.last_cluster <= GREEN_CLUSTER,
          INVALID_CLUSTER_SIZE);
  if (stream->capture) capture_kernel(config->hStream, (int)tb_fake.last_overlap)->function = function;
  tb_fake.last_context = current;
  tb_fake.last_blocks = config->gridDimX;
  tb_fake.last_shared_bytes = config->sharedMemBytes;
  tb_fake.launches++;
  return CUDA_SUCCESS;
}

/* ---- Streams and graphs ---- */

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  *stream = malloc(sizeof **stream);
  return SET(*stream, ((struct CUstream_st){.id = ++last_id, .context = current ? current : contexts}));
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) { return SET(context, stream->context); }

CUresult cuStreamDestroy(CUstream stream) {
  free(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) { return CUDA_SUCCESS; }
CUresult cuStreamGetId(CUstream stream, unsigned long long *id) {
  REQUIRE(!resolve(stream)->capture, STREAM_CAPTURE_UNSUPPORTED); /* in every capture mode */
  return SET(id, resolve(stream)->id);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  const CUstreamCaptureMode previous = capture_mode;
  capture_mode = *mode;
  return SET(mode, previous);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  captures_under_way++;
  stream->dependencies.count = 0;
  stream->capture = malloc(sizeof *stream->capture);
  return SET(stream->capture, (struct CUgraph_st){.capture_id = ++last_id});
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  captures_under_way--;
  *graph = stream->capture;
  return SET(&stream->capture, NULL);
}

/* cuda.h's versions differ in what they declare of the next four, so these take their symbols by name. */
CUresult capture_info_v3(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                         const CUgraphNode **dependencies, const tb_edge_data **edges,
                         size_t *count) __asm__("cuStreamGetCaptureInfo_v3");
CUresult capture_info_v2(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                         const CUgraphNode **dependencies,
                         size_t *count) __asm__("cuStreamGetCaptureInfo_v2");
CUresult dependencies_v2(CUgraphNode node, CUgraphNode *nodes, tb_edge_data *edges,
                         size_t *count) __asm__("cuGraphNodeGetDependencies_v2");
CUresult dependencies_v1(CUgraphNode node, CUgraphNode *nodes,
                         size_t *count) __asm__("cuGraphNodeGetDependencies");

CUresult capture_info_v2(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                         const CUgraphNode **dependencies, size_t *count) {
  CUstream stream = resolve(handle);
  if (!stream->capture) return SET(status, CU_STREAM_CAPTURE_STATUS_NONE);
  *graph = stream->capture;
  *id = stream->capture->capture_id;
  *dependencies = stream->dependencies.nodes;
  *count = stream->dependencies.count;
  return SET(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

CUresult capture_info_v3(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                         const CUgraphNode **dependencies, const tb_edge_data **edges, size_t *count) {
  static const tb_edge_data plain[MOST_DEPENDENCIES];
  *edges = plain;
  return capture_info_v2(handle, status, id, graph, dependencies, count);
}

CUresult dependencies_v2(CUgraphNode node, CUgraphNode *nodes, tb_edge_data *edges, size_t *count) {
  REQUIRE(!nodes || edges || !node->edge.from_port, UNKNOWN); /* CUDA_ERROR_LOSSY_QUERY, from CUDA 12.3 on */
  for (size_t i = 0; nodes && i < TB_MIN(*count, node->dependencies.count); i++) {
    nodes[i] = node->dependencies.nodes[i];
    if (edges) edges[i] = node->edge;
  }
  return SET(count, node->dependencies.count);
}

CUresult dependencies_v1(CUgraphNode node, CUgraphNode *nodes, size_t *count) {
  return dependencies_v2(node, nodes, NULL, count);
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
  return SET(type, CU_GRAPH_NODE_TYPE_KERNEL);
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *parameters) {
  return SET(parameters, (CUDA_KERNEL_NODE_PARAMS){.func = node->function});
}

CUresult cuUserObjectCreate(CUuserObject *object, void *data, CUhostFn destroy, unsigned references,
                            unsigned flags) {
  const CUresult result = hold();
  if (result != CUDA_SUCCESS) return result;
  *object = malloc(sizeof **object);
  return SET(*object, ((struct CUuserObject_st){data, destroy, references}));
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned count) {
  if ((object->references -= count) > 0) return CUDA_SUCCESS;
  object->destroy(object->data);
  return drop(object);
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags) {
  REQUIRE(spared() && graph->object_count < TB_COUNT(graph->objects), OUT_OF_MEMORY);
  object->references++;
  return SET(&graph->objects[graph->object_count++], object);
}

CUresult cuGraphDestroy(CUgraph graph) {
  for (size_t i = 0; i < graph->object_count; i++) cuUserObjectRelease(graph->objects[i], 1);
  for (CUgraphNode node; (node = graph->nodes); free(node)) graph->nodes = node->next;
  free(graph);
  return CUDA_SUCCESS;
}

/* ---- What a user's program does ---- */

static CUcontext create_context(CUdevice device, int multiprocessors) {
  CUcontext context = contexts;
  while (context->id) context++;
  *context = (struct CUctx_st){device, ++last_id, multiprocessors};
  return context;
}

static void destroy_context(CUcontext context) {
  pthread_mutex_lock(&allocations_lock);
  for (allocation **link = &allocations; *link;) {
    if ((*link)->owner == context)
      unlink_and_free(link);
    else
      link = &(*link)->next;
  }
  pthread_mutex_unlock(&allocations_lock);
  context->id = 0;
  if (current == context) current = NULL;
}

static void join_capture(CUstream handle, CUstream origin, const CUgraphNode *nodes, size_t count) {
  CUstream stream = resolve(handle);
  stream->capture = origin->capture;
  stream->dependencies.count = count;
  for (size_t i = 0; i < count; i++) stream->dependencies.nodes[i] = nodes[i];
}

const tb_fake_user_calls tb_fake_user = {create_context, destroy_context, join_capture, capture_kernel};
// NOLINTEND(readability-inconsistent-declaration-parameter-name, misc-unused-parameters)
