/* What a run of the benchmark found, and its means. */
#ifndef TB_BENCH_RESULTS_H
#define TB_BENCH_RESULTS_H

#include "bench/benchmark.h"

enum { TB_NOTE_BYTES = 512 };

typedef enum {
  TB_NOT_ASKED,
  TB_REFUSED,
  TB_NO_ROOM,     /* in the device's memory */
  TB_CALL_FAILED, /* any other error */
  TB_WRONG,       /* this and the rest have a time */
  TB_UNVERIFIED,
  TB_VERIFIED
} tb_result_status;

typedef struct {
  tb_result_status status;
  double us;     /* for one call: the median over the samples */
  double spread; /* of the samples: the interquartile range over the median */
  int64_t calls; /* that were timed */
  char name[TB_NAME_BYTES];
  char note[TB_NOTE_BYTES]; /* what went wrong, or else why this kernel ran */
} tb_timing;

typedef struct {
  const tb_benchmark *benchmark;
  tb_timing ours, peer, subject;
} tb_bench_result;

typedef struct {
  const char *device; /* NULL where only a subject on the host is timed */
  const char *peer;   /* NULL if there is none */
  double bandwidth;   /* as in tb_timer */
  tb_bench_result *items;
  size_t count;
} tb_bench_results;

/* Means are geometric, over our verified results; 0 where there is none. */
typedef struct {
  const char *name;
  int problems, verified;
  int compared, refused; /* by the peer */
  double tflops, gb_per_s, ratio;
  double median;                /* of the ratios */
  const tb_bench_result *worst; /* by ratio; NULL if nothing was compared */
} tb_class_summary;

/* How many problems a run completed, and how many went wrong. */
typedef struct {
  size_t passed, failed;
} tb_tally;

/* Sorts the values. */
double tb_median(double *values, int count);
static inline bool tb_timed(const tb_timing *timing) { return timing->status >= TB_WRONG; }
/* One or two words: "refused". */
const char *tb_result_status_name(tb_result_status status);
double tb_tflops(const tb_benchmark *benchmark, const tb_timing *timing);
double tb_gb_per_s(const tb_benchmark *benchmark, const tb_timing *timing);
/* The peer's time over ours. It is 0, and stays out of the means, unless ours is verified and the peer has a
 * time. A wrong result of the peer's is reported, but its time still counts against us. */
double tb_result_ratio(const tb_bench_result *result);

/* Summarises the next class, in order of first appearance; false after the last. Start `*cursor` at 0. */
bool tb_next_class(const tb_bench_results *results, size_t *cursor, tb_class_summary *summary);
/* The geometric mean of the classes' ratios, so that each class counts alike, and how many have one. */
double tb_overall_ratio(const tb_bench_results *results, int *classes);

#endif
