/* A benchmark is one row of a problem file: a problem of the testbed's, and how to time it. */
#ifndef TB_BENCH_BENCHMARK_H
#define TB_BENCH_BENCHMARK_H

#include "testbed/core/geometry.h"

enum {
  TB_CLASS_BYTES = 64,
  TB_LABEL_BYTES = 320,
  TB_MAX_BENCHMARKS = 10000,
  TB_MAX_GROUPS = 4096,
  TB_MAX_EXTENT = INT32_MAX /* of m, n, k and the batch */
};

typedef enum {
  TB_TIMING_GRAPH,      /* a graph of calls, back to back */
  TB_TIMING_EAGER,      /* plain calls, so that the host's time counts */
  TB_TIMING_ELEMENTWISE /* a graph in which an ordinary elementwise kernel writes each call's A first */
} tb_timing_mode;

/* A bias axis that stands for D's contiguous dimension, the only one that cuBLASLt offers. */
enum { TB_CONTIGUOUS_AXIS = TILEBED_PER_COLUMN + 1 };

/* Lists of spellings (see cell.h), by value and ending in NULL. */
extern const char *const tb_timing_words[], *const tb_activation_words[];

/* What a row leaves out stays at zero until tb_benchmark_complete. */
typedef struct {
  tb_problem problem;               /* in a grouped batch, m is the groups' mean */
  char layout[3], output_layout[2]; /* "tn" and "n", from which the problem gets its layouts */
  char class_name[TB_CLASS_BYTES];
  char kernel[TB_NAME_BYTES]; /* to force, or "" */
  tb_timing_mode timing;
  const tb_subject *subject; /* a user's GEMM to time as well, or NULL */
} tb_benchmark;

typedef struct {
  tb_benchmark *items;
  size_t count;
} tb_benchmarks;

tb_benchmark tb_benchmark_of_size(int64_t m, int64_t n, int64_t k);
/* Whether an operation's own field is a size, as `middle` is. Each such field is a column of problem files.
 */
bool tb_field_is_size(const tb_field *field);
/* Forces a kernel, which supplies what the benchmark leaves unstated. Fails with TILEBED_UNSUPPORTED, and
 * names the field, where the two disagree. */
tilebed_status tb_benchmark_force(tb_benchmark *benchmark, const char *kernel, bool in_any_layout);
/* The same for a subject, but only its types must agree. */
tilebed_status tb_benchmark_offer(tb_benchmark *benchmark, const tb_subject *subject);
/* Fills in the defaults, and fails on columns that contradict each other. The library says what else it
 * refuses when the benchmark runs. */
tilebed_status tb_benchmark_complete(tb_benchmark *benchmark);

/* For verifying: keeps the scalars that kernels treat specially, and turns any other into one that is exact.
 */
static inline double tb_exact_scalar(double value) { return value == 0 || value == 1 ? value : 2; }
/* The m of each group of a grouped batch: from 0 to about twice the mean, the same each time. */
void tb_group_rows(const tb_problem *problem, int64_t *rows);
/* "bf16>bf16/f32 tn 4096x512x4096", then whatever else of a complete benchmark is not the default. */
void tb_benchmark_label(const tb_benchmark *benchmark, char label[TB_LABEL_BYTES]);

tilebed_status tb_benchmarks_add(tb_benchmarks *list, const tb_benchmark *benchmark);
void tb_benchmarks_free(tb_benchmarks *list);

#endif
