/* Two kinds of failure: errors that a GPU would give the program too, and the simulator's own reports. */
#include "cudart/cudart.h"

#include "base/arithmetic.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- The runtime's errors ---- */

static _Thread_local struct {
  cudaError_t unread; /* what cudaGetLastError will give */
  cudaError_t latest; /* of which `text` tells */
  bool was_launch;
  char text[512];
} refusal;

static const struct {
  cudaError_t error;
  const char *name, *text;
} known[] = {
#define ERROR(name, text) \
  { name, #name, text }
    ERROR(cudaSuccess, "no error"),
    ERROR(cudaErrorInvalidValue, "invalid argument"),
    ERROR(cudaErrorMemoryAllocation, "out of memory"),
    ERROR(cudaErrorInvalidConfiguration, "invalid configuration argument"),
    ERROR(cudaErrorInvalidSymbol, "invalid device symbol"),
    ERROR(cudaErrorMissingConfiguration, "__global__ function call is not configured"),
    ERROR(cudaErrorInvalidDeviceFunction, "invalid device function"),
    ERROR(cudaErrorInvalidDevice, "invalid device ordinal"),
    ERROR(cudaErrorInvalidResourceHandle, "invalid resource handle"),
    ERROR(cudaErrorSymbolNotFound, "named symbol not found"),
    ERROR(cudaErrorFileNotFound, "file not found"),
    ERROR(cudaErrorLaunchOutOfResources, "too many resources requested for launch"),
    ERROR(cudaErrorNotSupported, "operation not supported"),
    ERROR(cudaErrorInvalidClusterSize, "invalid cluster size"),
#undef ERROR
};

static const char *describe(cudaError_t error, bool by_name) {
  for (size_t i = 0; i < TB_COUNT(known); i++)
    if (known[i].error == error) return by_name ? known[i].name : known[i].text;
  return "unrecognized error code";
}

void tb_cudart_set_last_error(cudaError_t error) {
  tb_cudart_explain(error);
  refusal.unread = error;
}

void tb_cudart_explain(cudaError_t error) {
  refusal.latest = error;
  refusal.was_launch = false;
  snprintf(refusal.text, sizeof refusal.text, "%s (%.400s)", describe(error, false), tilebed_last_error());
}

void tb_cudart_note_refused_launch(void) {
  refusal.was_launch = true;
  if (!tb_cudart_keeps_reports()) fprintf(stderr, "tilebed: a launch was refused: %s\n", refusal.text);
}

cudaError_t cudaPeekAtLastError(void) { return refusal.unread; }

cudaError_t cudaGetLastError(void) {
  const cudaError_t error = refusal.unread;
  refusal.unread = cudaSuccess;
  return error;
}

const char *cudaGetErrorName(cudaError_t error) { return describe(error, true); }

/* Programs print this, so for the thread's latest error it gives the cause as well. */
const char *cudaGetErrorString(cudaError_t error) {
  return error != cudaSuccess && error == refusal.latest ? refusal.text : describe(error, false);
}

/* ---- The simulator's reports ---- */

enum { EXIT_BROKEN_RULE = 1, EXIT_CANNOT_SIMULATE = 3 }; /* as the tilebed command's statuses */

static atomic_bool keeping;
static void (*leave_subject)(void);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic tilebed_status kept_status;
static char kept_text[TB_MESSAGE_BYTES];

void tb_cudart_keep_reports(void (*leave)(void)) { leave_subject = leave, keeping = true; }
bool tb_cudart_keeps_reports(void) { return keeping; }
bool tb_cudart_is_halted(void) { return kept_status != TILEBED_OK; }

/* `tilebed simulate` reads the file, in case this process is not the one that it started. */
static _Noreturn void stop(int exit_status) {
  const char *path = getenv("TILEBED_STOPS_FILE");
  FILE *stops = path ? fopen(path, "a") : NULL;
  if (stops) fputc(exit_status, stops), fclose(stops);
  _exit(exit_status);
}

void tb_cudart_halt(tilebed_status status) {
  pthread_mutex_lock(&lock);
  if (!keeping) {
    fflush(stdout);
    fprintf(stderr, "tilebed: %s\n", tilebed_last_error());
    stop(status == TILEBED_DEVICE_ERROR ? EXIT_BROKEN_RULE : EXIT_CANNOT_SIMULATE);
  }
  if (kept_status == TILEBED_OK) {
    kept_status = status;
    snprintf(kept_text, sizeof kept_text, "%s", tilebed_last_error());
  }
  pthread_mutex_unlock(&lock);
}

cudaError_t tb_cudart_lacks(const char *call) {
  const cudaError_t error = TB_REFUSE(cudaErrorNotSupported, "the simulator's CUDA %d runtime lacks %s",
                                      CUDART_VERSION / 1000, call);
  tb_cudart_halt(TILEBED_UNSUPPORTED);
  leave_subject();
  return error;
}

tilebed_status tb_cudart_collect(bool subject_failed) {
  tb_cudart_await_kernels();
  pthread_mutex_lock(&lock);
  tilebed_status status = atomic_exchange(&kept_status, TILEBED_OK);
  if (status != TILEBED_OK) tb_set_error("%s", kept_text);
  pthread_mutex_unlock(&lock);
  if (status == TILEBED_OK && (subject_failed ? refusal.latest : refusal.unread && refusal.was_launch))
    status = TB_FAIL(TILEBED_INVALID_ARGUMENT, "CUDA refused a %s: %s",
                     refusal.was_launch ? "launch" : "call", refusal.text);
  memset(&refusal, 0, sizeof refusal);
  return status;
}
