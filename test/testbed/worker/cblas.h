/* A CBLAS library's GEMMs as subjects. */
#ifndef TB_TESTBED_WORKER_CBLAS_H
#define TB_TESTBED_WORKER_CBLAS_H

#include <tilebed/subject.h>

/* Number `index` among those of cblas_sgemm and cblas_dgemm that `library` (from dlopen) exports;
 * TILEBED_UNSUPPORTED after the last. */
tilebed_status tb_cblas_subject(void *library, int index, tilebed_subject *declared);

#endif
