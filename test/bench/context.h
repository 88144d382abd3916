/* What `bench` and `tune` both set up before they time anything: a GPU, compiled kernels and output files. */
#ifndef TB_BENCH_CONTEXT_H
#define TB_BENCH_CONTEXT_H

#include "bench/comparison.h"
#include "bench/options.h"

#include <stdio.h>

/* A context with a handle and a timer of its own, on the requested GPU. `tuning_file` may be NULL. */
tilebed_status tb_context_open_gpu(const tb_bench_options *shared, const char *tuning_file,
                                   tb_bench_context **context);
void tb_context_destroy(tb_bench_context *context);
/* After a kernel faults, a CUDA context refuses all further work. If that has happened, says so in `table`.
 */
bool tb_context_is_alive(const tb_bench_context *context, FILE *table);

/* Has the kernels for a workload compiled and loaded, with `choice` (which may be NULL) for its own. A
 * failure is left for the timed run to meet. */
void tb_compile_ahead(tilebed_handle *handle, const tb_workload *workload, const tilebed_choice *choice);
/* Calls `work` with each index below `count`, on all the cores. */
void tb_in_parallel(size_t count, void (*work)(size_t index, const void *argument), const void *argument);

/* With `path` NULL, gives NULL. */
tilebed_status tb_output_open(const char *path, FILE **file);
/* Takes NULL too. Complains, and returns false, if anything could not be written. */
bool tb_output_close(const char *path, FILE *file);

#endif
