/* A host GEMM, offered to the testbed. Build and check it with:
 *     cc -O2 -shared -fPIC -I lib/include examples/subject/my_gemm.c -o my_gemm.so
 *     ./run check --subject my_gemm.so */
#include <tilebed/subject.h>

static tilebed_status run(const tilebed_problem *p, void *context) {
  (void)context;
  const float *a = p->a.data, *b = p->b.data;
  const float alpha = (float)*p->alpha, beta = (float)*p->beta;
  float *d = p->d.data;
  for (int64_t i = 0; i < p->m; ++i)
    for (int64_t j = 0; j < p->n; ++j) {
      float sum = 0; /* an alpha of 0 must not read A or B, nor a beta of 0 read D */
      for (int64_t l = 0; alpha != 0 && l < p->k; ++l) sum += a[i * p->a.ld + l] * b[l * p->b.ld + j];
      float *out = &d[i * p->d.ld + j];
      *out = beta == 0 ? alpha * sum : alpha * sum + beta * *out;
    }
  return TILEBED_OK;
}

const tilebed_subject tilebed_subject_under_test = {
    .version = TILEBED_SUBJECT_VERSION,
    .name = "my_gemm",
    .run = run,
    .a = TILEBED_F32,
    .layouts = TILEBED_LAYOUTS(TILEBED_ROW_MAJOR, TILEBED_ROW_MAJOR, TILEBED_ROW_MAJOR),
};
