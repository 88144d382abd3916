#include "testbed/worker/cblas.h"

#include "base/arithmetic.h"

#include <dlfcn.h>

enum {
  CBLAS_ROW_MAJOR = 101,
  CBLAS_COLUMN_MAJOR = 102,
  CBLAS_NO_TRANSPOSE = 111,
  CBLAS_TRANSPOSE,
  CBLAS_CONJUGATE_TRANSPOSE
};

typedef void sgemm(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                   const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc);
typedef void dgemm(int order, int transpose_a, int transpose_b, int m, int n, int k, double alpha,
                   const double *a, int lda, const double *b, int ldb, double beta, double *c, int ldc);

/* CBLAS takes the order from C, and calls an input that is stored the other way transposed. Real matrices
 * have two spellings of that. A size's parity picks one, so that both are tried and a replay picks the same.
 */
static int transposition(const tilebed_problem *problem, const tilebed_input *input, int64_t size) {
  if (input->layout == problem->d.layout) return CBLAS_NO_TRANSPOSE;
  return size % 2 ? CBLAS_TRANSPOSE : CBLAS_CONJUGATE_TRANSPOSE;
}

static tilebed_status run(const tilebed_problem *p, void *function) {
  const int order = p->d.layout == TILEBED_ROW_MAJOR ? CBLAS_ROW_MAJOR : CBLAS_COLUMN_MAJOR;
  const int transpose_a = transposition(p, &p->a, p->n), transpose_b = transposition(p, &p->b, p->m);
  const int m = (int)p->m, n = (int)p->n, k = (int)p->k;
  /* BLAS wants a leading dimension of at least 1, even of an empty matrix. */
  const int lda = (int)TB_MAX(p->a.ld, 1), ldb = (int)TB_MAX(p->b.ld, 1), ldc = (int)TB_MAX(p->d.ld, 1);
  if (p->d.type == TILEBED_F32)
    ((sgemm *)function)(order, transpose_a, transpose_b, m, n, k, (float)*p->alpha, p->a.data, lda, p->b.data,
                        ldb, (float)*p->beta, p->d.data, ldc);
  else
    ((dgemm *)function)(order, transpose_a, transpose_b, m, n, k, *p->alpha, p->a.data, lda, p->b.data, ldb,
                        *p->beta, p->d.data, ldc);
  return TILEBED_OK;
}

tilebed_status tb_cblas_subject(void *library, int index, tilebed_subject *declared) {
  static const struct {
    const char *name;
    tilebed_type type;
  } routines[] = {{"cblas_sgemm", TILEBED_F32}, {"cblas_dgemm", TILEBED_F64}};

  for (size_t i = 0; i < TB_COUNT(routines); ++i) {
    void *function = dlsym(library, routines[i].name);
    if (!function || index-- > 0) continue;
    *declared = (tilebed_subject){.version = TILEBED_SUBJECT_VERSION,
                                  .name = routines[i].name,
                                  .run = run,
                                  .context = function,
                                  .a = routines[i].type,
                                  .features = TILEBED_HAS_THREAD_SAFETY,
                                  .max_size = INT32_MAX};
    return TILEBED_OK;
  }
  return TILEBED_UNSUPPORTED;
}
