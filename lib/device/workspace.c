#include "device/workspace.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { SMALLEST_BLOCK_BYTES = 1 << 20 };

/* Whom a block serves. The driver reuses stream handles, and one handle means each thread's own default
 * stream, but it never repeats an id. */
typedef struct {
  CUstream stream;
  unsigned long long stream_id;
  CUgraph graph; /* the one being captured, or NULL */
  cuuint64_t capture_id;
} tenant;

struct tb_block {
  tb_block *next;
  tenant tenant;
  CUdeviceptr memory;
  size_t bytes;
  bool listed;          /* if not, it is freed when it is returned */
  atomic_bool borrowed; /* set only under the lock */
  atomic_int holders;   /* of this record: the workspaces, and for a captured block its graph */
};

/* The driver calls this too, from a thread that may make no CUDA call, perhaps after the device has closed.
 */
static void let_go(void *record) {
  tb_block *block = record;
  if (atomic_fetch_sub(&block->holders, 1) == 1) free(block);
}

/* Asking a capturing stream for its id is an error. Within one capture the handle serves instead. */
static unsigned long long id_within_capture(CUstream stream) {
  return stream == CU_STREAM_PER_THREAD ? (uintptr_t)pthread_self() : (uintptr_t)stream;
}

static tilebed_status identify(const tb_driver *driver, CUstream stream, tenant *who) {
  CUstreamCaptureStatus capture;
  *who = (tenant){.stream = stream, .stream_id = id_within_capture(stream)};
  TB_TRY(TB_CUDA(driver, cuStreamGetCaptureInfo_v2, stream, &capture, &who->capture_id, &who->graph, NULL,
                 NULL));
  if (capture == CU_STREAM_CAPTURE_STATUS_ACTIVE) return TILEBED_OK;
  if (capture == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
    return TB_FAIL(TILEBED_DEVICE_ERROR, "the stream is capturing a graph that an earlier error has spoiled");
  *who = (tenant){.stream = stream};
  return TB_CUDA(driver, cuStreamGetId, stream, &who->stream_id);
}

static bool is_idle_block_of(const tb_block *block, const tenant *who) {
  return block->tenant.stream_id == who->stream_id && block->tenant.capture_id == who->capture_id &&
         !atomic_load(&block->borrowed);
}

/* ---- Eager calls ---- */

/* The pool frees in stream order, so work that is still queued keeps the outgrown memory. */
static void free_outgrown_blocks(tb_workspaces *spaces, const tenant *who) {
  for (tb_block **link = &spaces->kept, *block; (block = *link);) {
    if (is_idle_block_of(block, who)) {
      *link = block->next;
      spaces->driver->cuMemFreeAsync(block->memory, who->stream);
      let_go(block);
    } else {
      link = &block->next;
    }
  }
}

static bool can_keep(const tb_workspaces *spaces, size_t bytes) {
  int count = 1;
  for (const tb_block *block = spaces->kept; block; block = block->next, count++) bytes += block->bytes;
  return count <= TB_MOST_KEPT_BLOCKS && bytes <= TB_MOST_KEPT_BYTES;
}

static tilebed_status allocate_for_stream(tb_workspaces *spaces, tb_block *block) {
  free_outgrown_blocks(spaces, &block->tenant);
  TB_TRY(TB_CUDA(spaces->driver, cuMemAllocFromPoolAsync, &block->memory, block->bytes, spaces->pool,
                 block->tenant.stream));
  block->listed = can_keep(spaces, block->bytes);
  return TILEBED_OK;
}

/* ---- Captured calls ---- */

static void free_blocks_of_dead_graphs(tb_workspaces *spaces) {
  for (tb_block **link = &spaces->captured, *block; (block = *link);) {
    if (atomic_load(&block->holders) == 1 && !atomic_load(&block->borrowed)) {
      *link = block->next;
      spaces->driver->cuMemFree(block->memory);
      let_go(block);
    } else {
      link = &block->next;
    }
  }
}

static tilebed_status tie_to_graph(const tb_driver *driver, tb_block *block) {
  CUuserObject object;
  TB_TRY(TB_CUDA(driver, cuUserObjectCreate, &object, block, let_go, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  atomic_fetch_add(&block->holders, 1);
  const tilebed_status status = TB_CUDA(driver, cuGraphRetainUserObject, block->tenant.graph, object, 1, 0);
  driver->cuUserObjectRelease(object, 1);
  return status;
}

static tilebed_status allocate_for_graph(tb_workspaces *spaces, tb_block *block) {
  free_blocks_of_dead_graphs(spaces);
  /* The graph keeps its outgrown blocks too. Doubling holds their total below the newest one's size. */
  for (const tb_block *other = spaces->captured; other; other = other->next)
    if (is_idle_block_of(other, &block->tenant)) block->bytes = TB_MAX(block->bytes, 2 * other->bytes);
  TB_TRY(TB_CUDA(spaces->driver, cuMemAlloc, &block->memory, block->bytes));
  const tilebed_status status = tie_to_graph(spaces->driver, block);
  if (status != TILEBED_OK) spaces->driver->cuMemFree(block->memory);
  block->listed = true;
  return status;
}

/* ---- Both ---- */

static tilebed_status new_block(tb_workspaces *spaces, const tenant *who, size_t bytes, tb_block **result) {
  tb_block *block = malloc(sizeof *block);
  if (!block) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  *block = (tb_block){.tenant = *who, .bytes = TB_MAX(bytes, SMALLEST_BLOCK_BYTES), .holders = 1};
  const CUstreamCaptureMode mode = tb_driver_relax_capture(spaces->driver);
  const tilebed_status status =
      who->graph ? allocate_for_graph(spaces, block) : allocate_for_stream(spaces, block);
  tb_driver_restore_capture(spaces->driver, mode);
  if (status != TILEBED_OK) {
    let_go(block);
    return TB_FAIL(status, "no workspace of %zu bytes: %s", bytes, tilebed_last_error());
  }
  *result = block;
  return TILEBED_OK;
}

static tilebed_status take_block(tb_workspaces *spaces, const tenant *who, size_t bytes,
                                 tb_workspace *workspace) {
  tb_block **list = who->graph ? &spaces->captured : &spaces->kept, *block = *list;
  while (block && !(is_idle_block_of(block, who) && block->bytes >= bytes)) block = block->next;
  if (!block) {
    TB_TRY(new_block(spaces, who, bytes, &block));
    if (block->listed) {
      block->next = *list;
      *list = block;
    }
  }
  atomic_store(&block->borrowed, true);
  *workspace = (tb_workspace){.memory = (void *)block->memory, .owner = block};
  return TILEBED_OK;
}

tilebed_status tb_workspaces_borrow(tb_workspaces *spaces, CUstream stream, size_t bytes,
                                    tb_workspace *workspace) {
  tenant who;
  TB_TRY(identify(spaces->driver, stream, &who));
  pthread_mutex_lock(&spaces->lock);
  const tilebed_status status = take_block(spaces, &who, bytes, workspace);
  pthread_mutex_unlock(&spaces->lock);
  return status;
}

void tb_workspaces_return(tb_workspaces *spaces, const tb_workspace *workspace) {
  tb_block *block = workspace->owner;
  if (block->listed) {
    atomic_store(&block->borrowed, false);
    return;
  }
  const CUstreamCaptureMode mode = tb_driver_relax_capture(spaces->driver);
  spaces->driver->cuMemFreeAsync(block->memory, block->tenant.stream);
  tb_driver_restore_capture(spaces->driver, mode);
  let_go(block);
}

tilebed_status tb_workspaces_create(tb_workspaces *spaces, const tb_driver *driver, CUdevice device) {
  *spaces = (tb_workspaces){.driver = driver, .lock = PTHREAD_MUTEX_INITIALIZER};
  const CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
  TB_TRY(TB_CUDA(driver, cuMemPoolCreate, &spaces->pool, &properties));
  /* By default a pool gives its memory back at each synchronisation, and makes streams wait for each other to
   * save some. Both cost only time, so a refusal is no failure. */
  driver->cuMemPoolSetAttribute(spaces->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX});
  driver->cuMemPoolSetAttribute(spaces->pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &(int){0});
  return TILEBED_OK;
}

static void free_list(const tb_driver *driver, tb_block *list) {
  for (tb_block *block; (block = list);) {
    list = block->next;
    driver->cuMemFree(block->memory);
    let_go(block);
  }
}

void tb_workspaces_destroy(tb_workspaces *spaces) {
  free_list(spaces->driver, spaces->kept);
  free_list(spaces->driver, spaces->captured);
  spaces->driver->cuMemPoolDestroy(spaces->pool);
}
