/* A subject with the fault that $FAULT names, to test how the command contains and explains failures. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tilebed/subject.h>
#include <unistd.h>

enum { TILE = 16 };

static const char *fault = "";
static bool has(const char *name) { return strcmp(fault, name) == 0; }

__attribute__((constructor)) static void load(void) {
  const char *name = getenv("FAULT");
  if (name) fault = name;
  if (has("crash_on_load")) raise(SIGKILL);
  /* This fault also reads long padding, which is not mapped. That crash is for the testbed to report. */
  if (has("padding")) signal(SIGSEGV, SIG_DFL);
}

static void multiply(const tilebed_problem *p, int64_t rows, int64_t lda, bool reads_d) {
  const float *a = p->a.data, *b = p->b.data;
  const float alpha = (float)*p->alpha, beta = (float)*p->beta;
  for (int64_t i = 0; i < rows; ++i)
    for (int64_t j = 0; j < p->n; ++j) {
      float sum = 0, *out = (float *)p->d.data + i * p->d.ld + j;
      for (int64_t l = 0; alpha != 0 && l < p->k; ++l) sum += a[i * lda + l] * b[l * p->b.ld + j];
      *out = reads_d ? alpha * sum + beta * *out : alpha * sum;
    }
}

static tilebed_status run(const tilebed_problem *p, void *context) {
  (void)context;
  static int calls;
  ++calls;
  if (has("crash") && p->k > 4 && p->k < 9) raise(SIGKILL); /* a signal that no sanitizer intercepts */
  if (has("exit") && p->k == 0) exit(0);
  if (has("hang") && p->k == 0) pause();
  if (has("refuse") && p->n > 20) return TILEBED_UNSUPPORTED;
  if (has("chatter")) puts("0 passed, 9 failed, 9 skipped");

  if (has("offsets") && (p->m - 1) * p->d.ld > INT32_MAX) raise(SIGKILL);
  if (has("at_most_40") && (p->m > 40 || p->n > 40 || p->k > 40)) return TILEBED_UNSUPPORTED;
  multiply(p, has("last_tiles") || has("tutorial") ? p->m / TILE * TILE : p->m,
           has("padding") || has("tutorial") ? p->k : p->a.ld,
           has("reads_c") || has("tutorial") || *p->beta != 0);
  if (p->m > 0 && p->n > 0 && has("varies")) *(float *)p->d.data += (float)calls;
  if (p->m > 0 && p->n > 0 && has("wears_out") && calls > 20) *(float *)p->d.data = -12345;
  return TILEBED_OK;
}

const tilebed_subject tilebed_subject_under_test = {
    .version = TILEBED_SUBJECT_VERSION,
    .name = "<b>it's faulty</b>",
    .run = run,
    .layouts = TILEBED_LAYOUTS(TILEBED_ROW_MAJOR, TILEBED_ROW_MAJOR, TILEBED_ROW_MAJOR),
    .tile_m = TILE,
    .tile_n = TILE,
};
