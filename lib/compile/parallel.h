/* Compiles many programs side by side. */
#ifndef TB_COMPILE_PARALLEL_H
#define TB_COMPILE_PARALLEL_H

#include "compile/compile.h"

typedef struct {
  tb_program program;
  int arch;
  bool ptx_only;    /* call tb_compile_ptx, which is all that the simulator needs, and leave `binary` empty */
  tb_binary binary; /* the result */
} tb_compile_job;

/* Runs the jobs on `threads` threads, or on one for each core if that is 0. The results also land in the
 * cache. After a failure no further job starts, and the first
 * failure is returned. Whatever the status, the caller frees every job's binary. */
tilebed_status tb_compile_all(tb_compile_job *jobs, size_t count, int threads);

#endif
