/* The complex GEMMs and the level-3 routines of other libraries, as subjects. CBLAS, Fortran's BLAS and
 * cuBLAS take the same arguments in the same order, and differ only in how they pass them. */
#ifndef TB_TESTBED_OPS_BLAS_ROUTINE_H
#define TB_TESTBED_OPS_BLAS_ROUTINE_H

#include "testbed/ops/level3.h"

typedef enum { TB_CBLAS, TB_FORTRAN, TB_CUBLAS } tb_blas_convention;

enum { TB_BLAS_ROUTINES = 24, TB_BLAS_NAME_BYTES = 8 };

typedef struct {
  tb_op_subject_context op; /* first, for tb_subject_foreign */
  tb_blas_convention convention;
  void *function;
} tb_blas_routine;

/* Of routine number `index`, such as "zherk". */
void tb_blas_routine_name(int index, char name[TB_BLAS_NAME_BYTES]);

/* Fills in `routine`, and declares a subject that has it as its context. Its name is left to the caller. */
tilebed_subject tb_blas_routine_subject(int index, tb_blas_convention convention, void *function,
                                        tb_blas_routine *routine);

/* Returns cuBLAS's status, or 0. Only cuBLAS has a `handle`, whose stream and pointer mode the caller has
 * set.
 */
int tb_blas_routine_call(const tb_blas_routine *routine, const tb_call *call, void *handle);

#endif
