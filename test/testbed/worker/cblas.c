/* Integers are always passed as 64 bits. On the little-endian machines that CUDA runs on, a library with
 * 32-bit integers reads their low halves, from a register, a stack slot or through Fortran's pointer alike.
 */
#include "testbed/worker/cblas.h"

#include "base/arithmetic.h"
#include "testbed/ops/blas_routine.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { CBLAS_ROW_MAJOR = 101, CBLAS_COLUMN_MAJOR = 102, CBLAS_NO_TRANSPOSE = 111 };

typedef void cblas_sgemm(int64_t order, int64_t transpose_a, int64_t transpose_b, int64_t m, int64_t n,
                         int64_t k, float alpha, const void *a, int64_t lda, const void *b, int64_t ldb,
                         float beta, void *c, int64_t ldc);
typedef void cblas_dgemm(int64_t order, int64_t transpose_a, int64_t transpose_b, int64_t m, int64_t n,
                         int64_t k, double alpha, const void *a, int64_t lda, const void *b, int64_t ldb,
                         double beta, void *c, int64_t ldc);
/* The last two are the lengths of the strings, which Fortran passes unseen. */
typedef void fortran_gemm(const char *transpose_a, const char *transpose_b, const int64_t *m,
                          const int64_t *n, const int64_t *k, const void *alpha, const void *a,
                          const int64_t *lda, const void *b, const int64_t *ldb, const void *beta, void *c,
                          const int64_t *ldc, size_t, size_t);

/* 0 for an input that is stored in C's order, or else 1 or 2: a real matrix's transpose and its conjugate
 * transpose are the same. A size's parity picks one, so that both are tried and a replay picks the same. */
static int transposition(const tilebed_problem *p, const tilebed_input *input, int64_t size) {
  return input->layout == p->d.layout ? 0 : size % 2 ? 1 : 2;
}

static tilebed_status run_cblas(const tilebed_problem *p, void *function) {
  const int order = p->d.layout == TILEBED_ROW_MAJOR ? CBLAS_ROW_MAJOR : CBLAS_COLUMN_MAJOR;
  const int transpose_a = CBLAS_NO_TRANSPOSE + transposition(p, &p->a, p->n),
            transpose_b = CBLAS_NO_TRANSPOSE + transposition(p, &p->b, p->m);
  if (p->d.type == TILEBED_F32)
    ((cblas_sgemm *)function)(order, transpose_a, transpose_b, p->m, p->n, p->k, (float)*p->alpha, p->a.data,
                              p->a.ld, p->b.data, p->b.ld, (float)*p->beta, p->d.data, p->d.ld);
  else
    ((cblas_dgemm *)function)(order, transpose_a, transpose_b, p->m, p->n, p->k, *p->alpha, p->a.data,
                              p->a.ld, p->b.data, p->b.ld, *p->beta, p->d.data, p->d.ld);
  return TILEBED_OK;
}

/* Fortran's C is column-major, so a row-major one is computed as its transpose, B' A'. The letters may be in
 * either case. */
static tilebed_status run_fortran(const tilebed_problem *p, void *function) {
  const bool swap = p->d.layout == TILEBED_ROW_MAJOR, single = p->d.type == TILEBED_F32;
  const tilebed_input *a = swap ? &p->b : &p->a, *b = swap ? &p->a : &p->b;
  const char *letters = p->k % 2 ? "NTC" : "ntc";
  const float alpha = (float)*p->alpha, beta = (float)*p->beta;
  ((fortran_gemm *)function)(letters + transposition(p, a, p->n), letters + transposition(p, b, p->m),
                             swap ? &p->n : &p->m, swap ? &p->m : &p->n, &p->k,
                             single ? (const void *)&alpha : p->alpha, a->data, &a->ld, b->data, &b->ld,
                             single ? (const void *)&beta : p->beta, p->d.data, &p->d.ld, 1, 1);
  return TILEBED_OK;
}

static tilebed_status routine_named(void *library, const char *symbol, tilebed_subject *declared) {
  static tb_blas_routine routines[TB_BLAS_ROUTINES];
  void *function = dlsym(library, symbol);
  for (int index = 0; function && index < TB_BLAS_ROUTINES; index++) {
    char name[TB_BLAS_NAME_BYTES];
    tb_blas_routine_name(index, name);
    const char *found = strcasestr(symbol, name);
    if (!found) continue;
    *declared = tb_blas_routine_subject(index, strcasestr(symbol, "cblas") ? TB_CBLAS : TB_FORTRAN, function,
                                        &routines[index]);
    declared->name = symbol;
    declared->features = TILEBED_HAS_THREAD_SAFETY;
    if (strstr(found, "64")) declared->max_size = 0;
    return TILEBED_OK;
  }
  return TILEBED_UNSUPPORTED;
}

tilebed_status tb_blas_subject_named(void *library, const char *symbol, tilebed_subject *declared) {
  const char *single = strcasestr(symbol, "sgemm"), *routine = single ? single : strcasestr(symbol, "dgemm");
  void *function = routine ? dlsym(library, symbol) : NULL;
  if (!function) return routine_named(library, symbol, declared);
  *declared = (tilebed_subject){.version = TILEBED_SUBJECT_VERSION,
                                .name = symbol,
                                .run = strcasestr(symbol, "cblas") ? run_cblas : run_fortran,
                                .context = function,
                                .a = single ? TILEBED_F32 : TILEBED_F64,
                                .limits = TILEBED_DIVIDES_BY_ALPHA,
                                .features = TILEBED_HAS_THREAD_SAFETY,
                                .max_size = strstr(routine, "64") ? 0 : INT32_MAX};
  return TILEBED_OK;
}

/* The first of a routine's usual names, CBLAS's before Fortran's. The others mostly lead to the same code. */
static tilebed_status usual_subject(void *library, const char *routine, tilebed_subject *declared) {
  static const char *const spellings[][2] = {
      {"cblas_", ""}, {"cblas_", "64_"}, {"cblas_", "_64"}, {"scipy_cblas_", ""}, {"scipy_cblas_", "64_"},
      {"", "_"},      {"", "_64_"},      {"", "_64"},       {"scipy_", "_"},      {"scipy_", "_64_"}};
  static char symbol[32];
  for (size_t i = 0; i < TB_COUNT(spellings); i++) {
    snprintf(symbol, sizeof symbol, "%s%s%s", spellings[i][0], routine, spellings[i][1]);
    if (tb_blas_subject_named(library, symbol, declared) == TILEBED_OK) return TILEBED_OK;
  }
  return TILEBED_UNSUPPORTED;
}

tilebed_status tb_blas_subject(void *library, int index, tilebed_subject *declared) {
  for (int i = -2; i < TB_BLAS_ROUTINES; i++) {
    char routine[TB_BLAS_NAME_BYTES] = {i == -2 ? 's' : 'd', 'g', 'e', 'm', 'm'};
    if (i >= 0) tb_blas_routine_name(i, routine);
    if (usual_subject(library, routine, declared) == TILEBED_OK && index-- == 0) return TILEBED_OK;
  }
  return TILEBED_UNSUPPORTED;
}
