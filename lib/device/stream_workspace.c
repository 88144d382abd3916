#include "device/stream_workspace.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "device/allocation.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { SMALLEST_BLOCK_BYTES = 1 << 20 };

/* The driver reuses the handles of streams and contexts, and one handle stands for every thread's or
 * context's default stream, so a block knows both by id. */
typedef struct {
  unsigned long long context_id, id;
} stream_key;

typedef struct tb_stream_block {
  struct tb_stream_block *next;
  stream_key owner;
  tb_allocation memory; /* the flags, and then `bytes`; a pool's memory has no buffer id */
  size_t bytes;
  bool kept;            /* if not, it is freed when it is returned */
  atomic_bool borrowed; /* set only under the lock */
} block;

static bool is_idle_block_of(const block *b, stream_key owner) {
  return b->owner.id == owner.id && b->owner.context_id == owner.context_id && !atomic_load(&b->borrowed);
}

/* Either way, work that is still queued on the stream keeps the memory until it ends. */
static void free_block(const tb_stream_workspaces *spaces, block *b, CUstream stream) {
  if (spaces->pool)
    spaces->driver->cuMemFreeAsync(b->memory.address, stream);
  else
    tb_allocation_free(spaces->driver, b->memory);
  free(b);
}

static void free_outgrown_blocks(tb_stream_workspaces *spaces, stream_key owner, CUstream stream) {
  for (block **link = &spaces->kept, *b; (b = *link);) {
    if (is_idle_block_of(b, owner)) {
      *link = b->next;
      free_block(spaces, b, stream);
    } else {
      link = &b->next;
    }
  }
}

static bool can_keep(const tb_stream_workspaces *spaces, size_t bytes) {
  int count = 1;
  for (const block *b = spaces->kept; b; b = b->next, count++) bytes += b->bytes;
  return count <= TB_MOST_KEPT_BLOCKS && bytes <= TB_MOST_KEPT_BYTES;
}

static tilebed_status new_block(tb_stream_workspaces *spaces, stream_key owner, CUstream stream, size_t bytes,
                                block **result) {
  const tb_driver *driver = spaces->driver;
  free_outgrown_blocks(spaces, owner, stream);
  block *b = malloc(sizeof *b);
  if (!b) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  bytes = TB_MAX(bytes, SMALLEST_BLOCK_BYTES);
  *b = (block){.next = spaces->kept, .owner = owner, .bytes = bytes, .kept = can_keep(spaces, bytes)};
  const size_t total = TB_WORKSPACE_FLAG_BYTES + bytes;
  tilebed_status status =
      spaces->pool ? TB_CUDA(driver, cuMemAllocFromPoolAsync, &b->memory.address, total, spaces->pool, stream)
                   : tb_allocation_create(driver, total, &b->memory);
  if (status != TILEBED_OK) {
    free(b);
    return status;
  }
  status = TB_CUDA(driver, cuMemsetD8Async, b->memory.address, 0, TB_WORKSPACE_FLAG_BYTES, stream);
  if (status != TILEBED_OK) {
    free_block(spaces, b, stream);
    return status;
  }
  if (b->kept) spaces->kept = b;
  *result = b;
  return TILEBED_OK;
}

tilebed_status tb_stream_workspaces_borrow(tb_stream_workspaces *spaces, unsigned long long context_id,
                                           CUstream stream, size_t bytes, tb_workspace *workspace) {
  stream_key owner = {.context_id = context_id};
  TB_TRY(TB_CUDA(spaces->driver, cuStreamGetId, stream, &owner.id));
  tilebed_status status = TILEBED_OK;
  pthread_mutex_lock(&spaces->lock);
  block *b = spaces->kept;
  while (b && !(is_idle_block_of(b, owner) && b->bytes >= bytes)) b = b->next;
  if (!b) {
    const CUstreamCaptureMode mode = tb_driver_relax_capture(spaces->driver);
    status = new_block(spaces, owner, stream, bytes, &b);
    tb_driver_restore_capture(spaces->driver, mode);
  }
  if (status == TILEBED_OK) {
    atomic_store(&b->borrowed, true);
    char *flags = (char *)b->memory.address;
    *workspace = (tb_workspace){
        .memory = flags + TB_WORKSPACE_FLAG_BYTES, .flags = flags, .owner = b, .stream = stream};
  }
  pthread_mutex_unlock(&spaces->lock);
  return status;
}

void tb_stream_workspaces_return(tb_stream_workspaces *spaces, const tb_workspace *workspace) {
  block *b = workspace->owner;
  if (b->kept) {
    atomic_store(&b->borrowed, false);
    return;
  }
  const CUstreamCaptureMode mode = tb_driver_relax_capture(spaces->driver);
  free_block(spaces, b, workspace->stream);
  tb_driver_restore_capture(spaces->driver, mode);
}

void tb_stream_workspaces_create(tb_stream_workspaces *spaces, const tb_driver *driver, CUdevice device) {
  *spaces = (tb_stream_workspaces){.driver = driver, .lock = PTHREAD_MUTEX_INITIALIZER};
  const CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
  CUmemoryPool pool;
  if (driver->cuMemPoolCreate(&pool, &properties) != CUDA_SUCCESS) return; /* as on a fractional vGPU */
  spaces->pool = pool;
  /* By default a pool gives its memory back at each synchronisation, and makes streams wait for each other to
   * save some. Both cost only time, so a refusal is no failure. */
  driver->cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX});
  driver->cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &(int){0});
}

void tb_stream_workspaces_destroy(tb_stream_workspaces *spaces) {
  for (block *b; (b = spaces->kept);) {
    spaces->kept = b->next;
    if (spaces->pool)
      spaces->driver->cuMemFree(b->memory.address); /* its stream may no longer exist */
    else
      tb_allocation_free(spaces->driver, b->memory);
    free(b);
  }
  if (spaces->pool) spaces->driver->cuMemPoolDestroy(spaces->pool);
}
