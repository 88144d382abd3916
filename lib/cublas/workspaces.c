/* cuBLAS cannot be asked for a handle's workspace, so the calls that set it are watched on their way there.
 */
#include "cublas/call.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct workspace {
  cublasHandle_t handle;
  void *memory;
  size_t bytes;
  struct workspace *next;
} workspace;

static workspace *workspaces;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The link that leads to the handle's record, or else the last. The caller holds the lock. */
static workspace **link_to(cublasHandle_t handle) {
  workspace **link = &workspaces;
  while (*link && (*link)->handle != handle) link = &(*link)->next;
  return link;
}

/* Without a record, tilebed uses memory of its own, so a failure to make one does no harm. */
static void record(cublasHandle_t handle, void *memory, size_t bytes) {
  pthread_mutex_lock(&lock);
  workspace **link = link_to(handle);
  if (!*link && memory) *link = calloc(1, sizeof **link);
  if (*link) **link = (workspace){handle, memory, bytes, (*link)->next};
  pthread_mutex_unlock(&lock);
}

void *tb_cublas_workspace(cublasHandle_t handle, size_t *bytes) {
  pthread_mutex_lock(&lock);
  const workspace *known = *link_to(handle);
  void *memory = known ? known->memory : NULL;
  *bytes = memory ? known->bytes : 0;
  pthread_mutex_unlock(&lock);
  return memory;
}

TILEBED_API cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *memory, size_t bytes) {
  const cublasStatus_t status = TB_CUBLAS_NEXT(cublasSetWorkspace_v2, handle, memory, bytes);
  if (status == CUBLAS_STATUS_SUCCESS) record(handle, memory, bytes);
  return status;
}

/* It also takes the handle's workspace away. */
TILEBED_API cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  record(handle, NULL, 0);
  return TB_CUBLAS_NEXT(cublasSetStream_v2, handle, stream);
}

TILEBED_API cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  pthread_mutex_lock(&lock);
  workspace **link = link_to(handle), *known = *link;
  if (known) *link = known->next;
  pthread_mutex_unlock(&lock);
  free(known);
  return TB_CUBLAS_NEXT(cublasDestroy_v2, handle);
}
