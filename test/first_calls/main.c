/* tilebed-first-calls [--prepare]: what the first call of each shape costs the host.
 *
 * It takes the four linear layers of Llama 3 8B in bf16 through every number of tokens from 1 to 2048, and
 * times each call of tilebed_gemm on an idle GPU. With --prepare, tilebed_prepare comes first. Point
 * TILEBED_CACHE_DIR at an empty folder to include the compiler.
 */
#include <tilebed/prepare.h>

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LAYERS = 4, TOKENS = 2048, WIDEST = 28672, DEEPEST = 14336, CALLS = LAYERS * TOKENS };
static const int64_t layers[LAYERS][2] = {{6144, 4096}, {4096, 4096}, {WIDEST, 4096}, {4096, DEEPEST}};

/* Loading a compiled kernel takes less than this, and compiling one takes more. */
static const double STALL_SECONDS = 0.1;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void check(tilebed_status status) {
  if (status != TILEBED_OK) errx(EXIT_FAILURE, "%s", tilebed_last_error());
}

/* y = x W', on memory that has room for the largest layer. */
static tilebed_problem layer_problem(int layer, int64_t tokens, void *const memory[3]) {
  return (tilebed_problem){.m = tokens,
                           .n = layers[layer][0],
                           .k = layers[layer][1],
                           .a = {.data = memory[0], .type = TILEBED_BF16},
                           .b = {.data = memory[1], .layout = TILEBED_COLUMN_MAJOR},
                           .d = {.data = memory[2]}};
}

static int by_value(const void *x, const void *y) {
  return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

static void report(double seconds[CALLS]) {
  qsort(seconds, CALLS, sizeof *seconds, by_value);
  int quick = CALLS;
  double stalled = 0, total = 0;
  while (quick > 0 && seconds[quick - 1] > STALL_SECONDS) stalled += seconds[--quick];
  for (int call = 0; call < CALLS; call++) total += seconds[call];
  printf("%d calls took the host %.2f s, of which %d stalls took %.2f s\n", CALLS, total, CALLS - quick,
         stalled);
  printf("a new shape: median %.1f us, 90th percentile %.1f us, 99th %.1f us\n", 1e6 * seconds[CALLS / 2],
         1e6 * seconds[CALLS * 9 / 10], 1e6 * seconds[CALLS * 99 / 100]);
}

int main(int argc, char **argv) {
  const bool prepares = argc == 2 && strcmp(argv[1], "--prepare") == 0;
  if (argc > 1 + prepares) errx(2, "usage: tilebed-first-calls [--prepare]");
  const size_t elements[3] = {(size_t)TOKENS * DEEPEST, (size_t)WIDEST * 4096, (size_t)TOKENS * WIDEST};
  tilebed_handle *handle;
  void *memory[3];
  check(tilebed_create(&handle, &(tilebed_options){.device = "gpu"}));
  for (int i = 0; i < 3; i++) check(tilebed_allocate(handle, &memory[i], 2 * elements[i]));

  const double before = now();
  for (int layer = 0; layer < LAYERS && prepares; layer++) {
    const tilebed_problem problem = layer_problem(layer, 0, memory);
    check(tilebed_prepare(handle, &problem, &(tilebed_shapes){.m = {.first = 1, .last = TOKENS}}));
  }
  if (prepares) printf("tilebed_prepare took %.2f s\n", now() - before);

  static double seconds[CALLS];
  for (int call = 0; call < CALLS; call++) {
    const tilebed_problem problem = layer_problem(call % LAYERS, 1 + call / LAYERS, memory);
    const double start = now();
    check(tilebed_gemm(handle, &problem));
    seconds[call] = now() - start;
    if (seconds[call] > STALL_SECONDS) printf("call %d stalled for %.2f s\n", call + 1, seconds[call]);
    check(tilebed_synchronize(handle, NULL));
  }
  report(seconds);
  for (int i = 0; i < 3; i++) tilebed_free(handle, memory[i]);
  tilebed_destroy(handle);
  return 0;
}
