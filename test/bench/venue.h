/* What `bench` and `tune` both set up before they time anything: a GPU, compiled kernels and output files. */
#ifndef TB_TESTBED_BENCH_VENUE_H
#define TB_TESTBED_BENCH_VENUE_H

#include "bench/agenda.h"
#include "bench/race.h"

#include <stdio.h>

/* A track with a handle and a timer of its own, on the requested GPU. `tuning_file` may be NULL. */
tilebed_status tb_venue_open(const tb_agenda *agenda, const char *tuning_file, tb_track **track);
void tb_venue_close(tb_track *track);
/* After a kernel faults, a CUDA context refuses all further work. If that has happened, says so in `table`.
 */
bool tb_track_is_alive(const tb_track *track, FILE *table);

/* Has the kernels for a workload compiled and loaded, with `choice` (which may be NULL) for its own. A
 * failure is left for the timed run to meet. */
void tb_compile_ahead(tilebed_handle *handle, const tb_workload *workload, const tilebed_choice *choice);
/* Calls `work` with each index below `count`, on all the cores. */
void tb_in_parallel(size_t count, void (*work)(size_t index, const void *context), const void *context);

/* With `path` NULL, gives NULL. */
tilebed_status tb_output_open(const char *path, FILE **file);
/* Takes NULL too. Complains, and returns false, if anything could not be written. */
bool tb_output_close(const char *path, FILE *file);

#endif
