/* The GEMMs and level-3 routines of a BLAS library as subjects: CBLAS's or Fortran's, with 32-bit or 64-bit
 * integers. */
#ifndef TB_TESTBED_WORKER_CBLAS_H
#define TB_TESTBED_WORKER_CBLAS_H

#include <tilebed/subject.h>

/* Number `index` among those that `library` (from dlopen) exports under a
 * usual name; TILEBED_UNSUPPORTED after the last. The subject's name lasts until the next call. */
tilebed_status tb_blas_subject(void *library, int index, tilebed_subject *declared);
/* The routine with this symbol, whose spelling gives its type and interface; else TILEBED_UNSUPPORTED. */
tilebed_status tb_blas_subject_named(void *library, const char *symbol, tilebed_subject *declared);

#endif
