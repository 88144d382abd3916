/* Takes the place of present/ where the build finds no cuBLAS headers. */
#include "testbed/cublas/cublas.h"
#include "testbed/cublas/subject.h"

#include "base/error.h"

tilebed_status tb_cublas_available(void) {
  return TB_FAIL(TILEBED_UNSUPPORTED,
                 "this tilebed was built without cuBLAS's headers; install the full CUDA "
                 "Toolkit, and build again in an empty folder");
}

tilebed_status tb_cublas_open(const tb_cublas_options *options, tb_peer **peer) {
  (void)options;
  *peer = NULL;
  return tb_cublas_available();
}

tilebed_status tb_cublas_routine_subject(int index, tilebed_subject *declared) {
  (void)index, (void)declared;
  return tb_cublas_available();
}
