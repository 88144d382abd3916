/* cuBLAS as subjects of the testbed, one for each combination of types, and for each level-3 routine. */
#ifndef TB_TESTBED_CUBLAS_SUBJECT_H
#define TB_TESTBED_CUBLAS_SUBJECT_H

#include <tilebed/subject.h>

/* Fails with TILEBED_UNSUPPORTED past the last, or where cuBLAS cannot be loaded. The GPU is first touched by
 * `run`, which must always be called in the same CUDA context. */
tilebed_status tb_cublas_subject(int index, tilebed_subject *declared);
/* The same for those that come after the real GEMMs. */
tilebed_status tb_cublas_routine_subject(int index, tilebed_subject *declared);

#endif
