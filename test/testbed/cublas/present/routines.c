/* cuBLAS's complex GEMMs and level-3 routines, as subjects. test/subjects/cublas_departures.c shows why each
 * limit is needed. */
#include "base/error.h"
#include "testbed/cublas/present/library.h"
#include "testbed/cublas/subject.h"
#include "testbed/ops/blas_routine.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static tb_cublas_library library;

static tilebed_status run(const tb_call *call, void *routine) {
  static cublasHandle_t handle; /* one for the life of the process, as programs keep theirs */
  const tilebed_problem *p = &call->parts[TB_MAIN];
  if (!handle) TB_TRY(tb_cublas_status(&library, "cublasCreate", library.cublasCreate_v2(&handle)));
  library.cublasSetStream_v2(handle, p->stream);
  library.cublasSetPointerMode_v2(handle,
                                  p->device_alpha ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST);
  return tb_cublas_status(&library, "cuBLAS", (cublasStatus_t)tb_blas_routine_call(routine, call, handle));
}

/* A preloaded library that stands in for these functions is checked in cuBLAS's place. */
tilebed_status tb_cublas_routine_subject(int index, tilebed_subject *declared) {
  static tb_blas_routine routines[TB_BLAS_ROUTINES];
  static char names[TB_BLAS_ROUTINES][32];
  if (index >= TB_BLAS_ROUTINES) return TB_FAIL(TILEBED_UNSUPPORTED, "cuBLAS has no more subjects");
  TB_TRY(tb_cublas_library_load(&library));
  char routine[TB_BLAS_NAME_BYTES], symbol[32];
  tb_blas_routine_name(index, routine);
  snprintf(symbol, sizeof symbol, "cublas%c%s_v2", toupper(routine[0]), routine + 1);
  void *function = dlsym(RTLD_DEFAULT, symbol);
  if (!function) function = dlsym(library.loaded, symbol);
  if (!function) return TB_FAIL(TILEBED_UNSUPPORTED, "the installed cuBLAS lacks %s", symbol);

  *declared = tb_blas_routine_subject(index, TB_CUBLAS, function, &routines[index]);
  routines[index].op.run_call = run;
  snprintf(names[index], sizeof names[index], "cublas_%s", routine);
  declared->name = names[index];
  declared->cuda = true;
  declared->limits = TILEBED_ONLY_NONZERO_ALPHA | TILEBED_ONLY_POSITIVE_ZERO;
  if (strstr(routine, "2k")) declared->limits |= TILEBED_ONLY_SMALL_OFFSETS;
  if (strcmp(routine, "cher2k") == 0) declared->limits |= TILEBED_READS_C;
  declared->features = TILEBED_HAS_DEVICE_SCALARS;
  return TILEBED_OK;
}
