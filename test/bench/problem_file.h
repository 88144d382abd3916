/* Problem files: a table with one benchmark a row. docs/bench.md lists the columns. */
#ifndef TB_BENCH_PROBLEM_FILE_H
#define TB_BENCH_PROBLEM_FILE_H

#include "bench/benchmark.h"

#include <stdio.h>

enum { TB_MAX_PROBLEM_FILE_BYTES = 4 << 20 };

/* Both append benchmarks as stated: each can be completed, but is not yet. `origin` starts every message.
 * The columns that are ignored are named in `notes`, unless that is NULL. */
tilebed_status tb_problem_file_parse(const char *origin, const char *text, FILE *notes, tb_benchmarks *list);
tilebed_status tb_problem_file_read(const char *path, FILE *notes, tb_benchmarks *list);

/* Takes "COLUMN=VALUE", and gives every benchmark that value. */
tilebed_status tb_benchmarks_set(tb_benchmarks *list, const char *assignment);

/* A set of columns, one bit each. */
typedef uint64_t tb_columns;

/* The usual columns, and whichever others these complete benchmarks need; never `kernel`. */
tb_columns tb_columns_for(const tb_benchmarks *list);
/* Both leave the line open for the caller's own cells. */
void tb_columns_write_header(FILE *file, tb_columns chosen);
void tb_columns_write_row(FILE *file, tb_columns chosen, const tb_benchmark *benchmark);

#endif
