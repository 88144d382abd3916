/* Compiles many programs side by side. */
#ifndef TB_COMPILE_PARALLEL_H
#define TB_COMPILE_PARALLEL_H

#include "compile/compile.h"

/* The cores that this process may run on. */
int tb_usable_cores(void);

/* Calls `job` once with each index below `count`, in order, on `threads` threads or on one for each core if
 * that is 0. The caller's thread is one of them, and the others have ended when this returns. After a failure
 * no further job starts, and the first failure is returned. */
tilebed_status tb_parallel_for(size_t count, int threads, tilebed_status (*job)(size_t index, void *context),
                               void *context);

typedef struct {
  tb_program program;
  int arch;
  bool ptx_only;    /* call tb_compile_ptx, which is all that the simulator needs, and leave `binary` empty */
  tb_binary binary; /* the result */
} tb_compile_job;

/* Runs the jobs as tb_parallel_for does. The results also land in the cache. Whatever the status, the caller
 * frees every job's binary. */
tilebed_status tb_compile_all(tb_compile_job *jobs, size_t count, int threads);

#endif
