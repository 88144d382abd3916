/* The forms in which results are written. The table and the CSV grow row by row, so that a run which is cut
 * short keeps what it has measured. */
#ifndef TB_BENCH_FORMATS_H
#define TB_BENCH_FORMATS_H

#include "bench/problem_file.h"
#include "bench/results.h"

/* The end of a kernel's name, without the types and layouts: "simt_f32_128x128x8_32x64x1". */
const char *tb_short_kernel_name(const char *name);

void tb_table_head(FILE *file, const tb_bench_results *results);
/* With `explain`, says why the kernel was chosen. */
void tb_table_row(FILE *file, const tb_bench_results *results, const tb_bench_result *result, bool explain);
void tb_table_summary(FILE *file, const tb_bench_results *results);

void tb_results_csv_head(FILE *file, tb_columns columns, bool with_subject);
void tb_results_csv_row(FILE *file, tb_columns columns, const tb_bench_result *result);

/* Google Benchmark's schema. */
void tb_results_json(FILE *file, const tb_bench_results *results);
/* A self-contained HTML page. */
void tb_results_page(FILE *file, const tb_bench_results *results);

#endif
