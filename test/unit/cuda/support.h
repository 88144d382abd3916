/* What the tests of CUDA subjects and programs share. */
#ifndef TB_UNIT_CUDA_SUPPORT_H
#define TB_UNIT_CUDA_SUPPORT_H

#include "common/shell.h"
#include "common/shim.h"

#include <stdlib.h>
#include <unistd.h>

/* For use inside a format. */
#define NVCC "'" TB_NVCC "' "
#define CHECK_ON_SIMULATOR TILEBED "check --device sim "
#define CUDA_TEST_FILE(name) "'" TB_SOURCE_DIR "/test/unit/cuda/" name "' "

/* Skips the test without nvcc, and otherwise has the command use the build's. */
static inline void need_nvcc(void) {
  if (access(TB_NVCC, X_OK) != 0) SKIP("nvcc is not installed");
  setenv("CUDACXX", TB_NVCC, 1);
}

/* For a test that loads the stand-in runtime into a program that nvcc built. */
static inline void need_plain_build(void) {
  need_nvcc();
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  SKIP("a sanitized library cannot be loaded into a plain program");
#endif
}

#endif
