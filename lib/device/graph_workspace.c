#include "device/graph_workspace.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "device/allocation.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
  SMALLEST_BLOCK_BYTES = 256 << 10,
  MOST_OVERSIZE =
      4, /* a small call does not tie up a spare block that is more than this many times its size */
  FLAG_AREAS_PER_SLAB = 128
};

typedef struct tb_graph_block {
  struct tb_graph_block *next;
  tb_allocation memory;
  size_t bytes;
  CUdeviceptr flags;
  cuuint64_t capture_id;
  CUgraphNode last_user; /* NULL while the block is borrowed, or if the node is not known */
  atomic_int holders;    /* of this record: the list, and the graph until it is destroyed */
} block;

/* Zeroing flags outside the graph means waiting for a memset, so one memset prepares those of many blocks. */
typedef struct tb_flag_slab {
  struct tb_flag_slab *next;
  tb_allocation memory;
  size_t areas_taken;
} flag_slab;

/* ---- Flags ---- */

static tilebed_status zero_now(const tb_driver *driver, CUdeviceptr address, size_t bytes) {
  CUstream stream;
  TB_TRY(TB_CUDA(driver, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
  tilebed_status status = TB_CUDA(driver, cuMemsetD8Async, address, 0, bytes, stream);
  if (status == TILEBED_OK) status = TB_CUDA(driver, cuStreamSynchronize, stream);
  driver->cuStreamDestroy(stream);
  return status;
}

static tilebed_status add_slab(tb_graph_workspaces *spaces) {
  const size_t bytes = (size_t)FLAG_AREAS_PER_SLAB * TB_WORKSPACE_FLAG_BYTES;
  tb_allocation memory;
  TB_TRY(tb_allocation_create(spaces->driver, bytes, &memory));
  flag_slab *slab = malloc(sizeof *slab);
  const tilebed_status status = slab ? zero_now(spaces->driver, memory.address, bytes)
                                     : TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  if (status != TILEBED_OK) {
    tb_allocation_free(spaces->driver, memory);
    free(slab);
    return status;
  }
  *slab = (flag_slab){.next = spaces->slabs, .memory = memory};
  spaces->slabs = slab;
  return TILEBED_OK;
}

/* ---- A block's life ---- */

/* The driver calls this too, from a thread of its own, perhaps after the handle has been destroyed. */
static void drop_holder(void *record) {
  block *b = record;
  if (atomic_fetch_sub(&b->holders, 1) == 1) free(b);
}

/* That call may even come after a dlclose, so the shared object that holds this code must stay mapped. */
static void pin_this_code(void) {
  Dl_info self;
  if (dladdr((void *)drop_holder, &self)) dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static bool is_spare(const block *b) { return atomic_load(&b->holders) == 1; }

static tilebed_status give_to_graph(const tb_driver *driver, block *b, const tb_capture *capture) {
  CUuserObject object;
  TB_TRY(TB_CUDA(driver, cuUserObjectCreate, &object, b, drop_holder, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  atomic_fetch_add(&b->holders, 1);
  b->capture_id = capture->id;
  b->last_user = NULL;
  const tilebed_status status = TB_CUDA(driver, cuGraphRetainUserObject, capture->graph, object, 1, 0);
  driver->cuUserObjectRelease(object, 1);
  return status;
}

static bool free_spare_blocks(tb_graph_workspaces *spaces) {
  bool freed = false;
  for (block **link = &spaces->blocks, *b; (b = *link);) {
    if (is_spare(b)) {
      *link = b->next;
      tb_allocation_free(spaces->driver, b->memory);
      drop_holder(b);
      freed = true;
    } else {
      link = &b->next;
    }
  }
  return freed;
}

/* Blocks that were too small stay allocated. Doubling holds their total below the newest one's size. */
static size_t size_for_new_block(const tb_graph_workspaces *spaces, const tb_capture *capture, size_t bytes) {
  size_t size = bytes;
  for (const block *b = spaces->blocks; b; b = b->next)
    if (b->bytes < bytes && (is_spare(b) || b->capture_id == capture->id)) size = TB_MAX(size, 2 * b->bytes);
  return size;
}

static tilebed_status add_block(tb_graph_workspaces *spaces, const tb_capture *capture, size_t bytes) {
  if (spaces->slabs->areas_taken == FLAG_AREAS_PER_SLAB) TB_TRY(add_slab(spaces));
  block *b = malloc(sizeof *b);
  if (!b) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  *b = (block){.bytes = size_for_new_block(spaces, capture, bytes), .holders = 1};
  tilebed_status status = tb_allocation_create(spaces->driver, b->bytes, &b->memory);
  if (status == TILEBED_OUT_OF_MEMORY && (free_spare_blocks(spaces) || b->bytes > bytes)) {
    b->bytes = bytes;
    status = tb_allocation_create(spaces->driver, b->bytes, &b->memory);
  }
  if (status != TILEBED_OK) {
    free(b);
    return status;
  }
  b->flags = spaces->slabs->memory.address + spaces->slabs->areas_taken++ * TB_WORKSPACE_FLAG_BYTES;
  b->next = spaces->blocks;
  spaces->blocks = b;
  return TILEBED_OK;
}

/* ---- Choosing a block ---- */

static bool is_candidate(const block *b, const tb_capture *capture, size_t bytes) {
  return b->capture_id == capture->id && b->last_user && b->bytes >= bytes;
}

/* One of the graph's own blocks whose last user is ordered before this call, or NULL. */
static tilebed_status find_finished_block(const tb_graph_workspaces *spaces, const tb_capture *capture,
                                          size_t bytes, block **found) {
  *found = NULL;
  size_t count = 0, index;
  for (const block *b = spaces->blocks; b; b = b->next) count += is_candidate(b, capture, bytes);
  if (count == 0) return TILEBED_OK;
  CUgraphNode *users = calloc(count, sizeof(CUgraphNode)), *next = users;
  if (!users) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  for (const block *b = spaces->blocks; b; b = b->next)
    if (is_candidate(b, capture, bytes)) *next++ = b->last_user;
  const tilebed_status status = tb_capture_find_ancestor(spaces->driver, capture, users, count, &index);
  free(users);
  for (block *b = spaces->blocks; b && !*found; b = b->next)
    if (is_candidate(b, capture, bytes) && index-- == 0) *found = b;
  return status;
}

static block *smallest_spare_block(const tb_graph_workspaces *spaces, size_t bytes) {
  block *best = NULL;
  for (block *b = spaces->blocks; b; b = b->next)
    if (is_spare(b) && b->bytes >= bytes && b->bytes / MOST_OVERSIZE <= bytes &&
        (!best || b->bytes < best->bytes))
      best = b;
  return best;
}

static tilebed_status choose_block(tb_graph_workspaces *spaces, const tb_capture *capture, size_t bytes,
                                   block **chosen) {
  TB_TRY(find_finished_block(spaces, capture, bytes, chosen));
  if (*chosen) return TILEBED_OK;
  *chosen = smallest_spare_block(spaces, bytes);
  if (!*chosen) {
    TB_TRY(add_block(spaces, capture, bytes));
    *chosen = spaces->blocks;
  }
  return give_to_graph(spaces->driver, *chosen, capture);
}

tilebed_status tb_graph_workspaces_borrow(tb_graph_workspaces *spaces, CUstream stream,
                                          const tb_capture *capture, size_t bytes, tb_workspace *workspace) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, pin_this_code);
  block *b;
  const CUstreamCaptureMode mode = tb_driver_relax_capture(spaces->driver);
  pthread_mutex_lock(&spaces->lock);
  const tilebed_status status = choose_block(spaces, capture, TB_MAX(bytes, SMALLEST_BLOCK_BYTES), &b);
  if (status == TILEBED_OK) {
    b->last_user = NULL;
    *workspace = (tb_workspace){.memory = (void *)b->memory.address,
                                .flags = (void *)b->flags,
                                .owner = b,
                                .stream = stream,
                                .captured = true};
  }
  pthread_mutex_unlock(&spaces->lock);
  tb_driver_restore_capture(spaces->driver, mode);
  return status;
}

/* The borrower's last launch is now the stream's only dependency. If it is not, a launch has failed, and this
 * graph does not use the block again. */
void tb_graph_workspaces_return(tb_graph_workspaces *spaces, const tb_workspace *workspace) {
  block *b = workspace->owner;
  tb_capture capture;
  if (tb_capture_of(spaces->driver, workspace->stream, &capture) != TILEBED_OK ||
      capture.dependency_count != 1)
    return;
  pthread_mutex_lock(&spaces->lock);
  b->last_user = capture.dependencies[0];
  pthread_mutex_unlock(&spaces->lock);
}

tilebed_status tb_graph_workspaces_create(tb_graph_workspaces *spaces, const tb_driver *driver) {
  *spaces = (tb_graph_workspaces){.driver = driver, .lock = PTHREAD_MUTEX_INITIALIZER};
  return add_slab(spaces);
}

/* There is always a slab, and freeing it is what waits for the context. */
void tb_graph_workspaces_destroy(tb_graph_workspaces *spaces) {
  for (flag_slab *slab; (slab = spaces->slabs);) {
    spaces->slabs = slab->next;
    tb_allocation_free(spaces->driver, slab->memory);
    free(slab);
  }
  for (block *b; (b = spaces->blocks);) {
    spaces->blocks = b->next;
    tb_allocation_free(spaces->driver, b->memory);
    drop_holder(b);
  }
}
