/* The Fortran names of level-3 BLAS on top of tilebed, so that Netlib's test programs can judge it. Preload
 * it into one, with the error exits switched off in its input. It copies each call's matrices to
 * $TILEBED_DEVICE and back, padding included, and ends the program on any failure. */
#include "cublas/blas_call.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Netlib's matrices have at most 66 x 65 elements of 16 bytes. */
enum { MOST_BYTES = 1 << 17 };

static tilebed_handle *handle;
static void *buffers[3];
static long calls;

static void require(bool holds, const char *message) {
  if (holds) return;
  fprintf(stderr, "netlib_adapter: %s\n", message ? message : tilebed_last_error());
  exit(1);
}

/* A test looks for this line, to be sure that the system's BLAS did not do the work. */
static void report(void) { fprintf(stderr, "netlib_adapter: tilebed ran %ld calls\n", calls); }

static void start(void) {
  require(tilebed_create(&handle, NULL) == TILEBED_OK, NULL);
  for (int i = 0; i < 3; i++) require(tilebed_allocate(handle, &buffers[i], MOST_BYTES) == TILEBED_OK, NULL);
  atexit(report);
}

static size_t bytes_of(const tb_blas_call *call, tb_blas_matrix x, int64_t columns) {
  const size_t bytes = (size_t)(x.ld * columns * (call->type == TILEBED_F64 ? 8 : 4) << call->is_complex);
  require(bytes <= MOST_BYTES, "a matrix is too large");
  return bytes;
}

static void send(const tb_blas_call *call, tb_blas_matrix *x, int64_t columns, void *buffer) {
  require(tilebed_copy(handle, buffer, x->data, bytes_of(call, *x, columns)) == TILEBED_OK, NULL);
  x->data = buffer;
}

static void run(tb_blas_call call) {
  if (!handle) start();
  const tilebed_routine routine = call.routine;
  const bool is_update = tb_is_rank_update(routine);
  const int64_t a_columns = tb_has_square_a(routine) ? (call.side ? call.n : call.m)
                            : !call.trans_a          ? call.k
                            : is_update              ? call.n
                                                     : call.m;
  void *result = (void *)call.c.data;
  send(&call, &call.a, a_columns, buffers[0]);
  send(&call, &call.c, call.n, buffers[2]);
  if (routine == TILEBED_TRMM)
    call.b = call.c;
  else if (!tb_is_rank_k(routine))
    send(&call, &call.b, is_update ? a_columns : call.trans_b ? call.k : call.n, buffers[1]);

  require(tb_blas_call_is_legal(&call), "an argument is illegal");
  tilebed_level3_problem problem = tb_blas_problem(&call);
  const tilebed_complex alpha = tb_blas_scalar(&call, false), beta = tb_blas_scalar(&call, true);
  problem.alpha = &alpha, problem.beta = &beta;
  require(tilebed_level3(handle, &problem) == TILEBED_OK, NULL);
  require(tilebed_copy(handle, result, call.c.data, bytes_of(&call, call.c, call.n)) == TILEBED_OK, NULL);
  calls++;
}

/* The place of Fortran's letter among `letters`. */
static int flag(const char *letter, const char *letters) {
  return (int)strcspn(letters, (char[]){(char)toupper((unsigned char)*letter), '\0'});
}

typedef const char *letter;
typedef const int *integer;
typedef const void *array;

/* clang-format off */
#define ROUTINE(name, parameters, ...) \
  TILEBED_API void name parameters;    \
  void name parameters { run((tb_blas_call){__VA_ARGS__, .alpha = alpha, .a = {a, *lda, 0}, .c = {c, *ldc, 0}}); }

#define SYMMETRIC_ROUTINES(x, sy, SY, ...)                                                                        \
  ROUTINE(x##sy##rk_, (letter uplo, letter trans, integer n, integer k, array alpha, array a, integer lda,        \
                       array beta, void *c, integer ldc),                                                         \
          TILEBED_##SY##RK, __VA_ARGS__, .triangle = flag(uplo, "LU"), .trans_a = flag(trans, "NTC"), .n = *n,    \
          .k = *k, .beta = beta)                                                                                  \
  ROUTINE(x##sy##r2k_, (letter uplo, letter trans, integer n, integer k, array alpha, array a, integer lda,       \
                        array b, integer ldb, array beta, void *c, integer ldc),                                  \
          TILEBED_##SY##R2K, __VA_ARGS__, .triangle = flag(uplo, "LU"), .trans_a = flag(trans, "NTC"), .n = *n,   \
          .k = *k, .b = {b, *ldb, 0}, .beta = beta)                                                               \
  ROUTINE(x##sy##mm_, (letter side, letter uplo, integer m, integer n, array alpha, array a, integer lda,         \
                       array b, integer ldb, array beta, void *c, integer ldc),                                   \
          TILEBED_##SY##MM, __VA_ARGS__, .side = flag(side, "LR"), .triangle = flag(uplo, "LU"), .m = *m,         \
          .n = *n, .b = {b, *ldb, 0}, .beta = beta)

#define ROUTINES(x, ...)                                                                                          \
  SYMMETRIC_ROUTINES(x, sy, SY, __VA_ARGS__)                                                                      \
  ROUTINE(x##gemm_, (letter ta, letter tb, integer m, integer n, integer k, array alpha, array a, integer lda,    \
                     array b, integer ldb, array beta, void *c, integer ldc),                                     \
          TILEBED_GEMM, __VA_ARGS__, .trans_a = flag(ta, "NTC"), .trans_b = flag(tb, "NTC"), .m = *m, .n = *n,    \
          .k = *k, .b = {b, *ldb, 0}, .beta = beta)                                                               \
  ROUTINE(x##trmm_, (letter side, letter uplo, letter trans, letter diagonal, integer m, integer n, array alpha,  \
                     array a, integer lda, void *c, integer ldc),                                                 \
          TILEBED_TRMM, __VA_ARGS__, .side = flag(side, "LR"), .triangle = flag(uplo, "LU"),                      \
          .diagonal = flag(diagonal, "NU"), .trans_a = flag(trans, "NTC"), .m = *m, .n = *n)

ROUTINES(s, TILEBED_F32, false)
ROUTINES(d, TILEBED_F64, false)
ROUTINES(c, TILEBED_F32, true)
ROUTINES(z, TILEBED_F64, true)
SYMMETRIC_ROUTINES(c, he, HE, TILEBED_F32, true)
SYMMETRIC_ROUTINES(z, he, HE, TILEBED_F64, true)
/* clang-format on */
