/* A workload: one problem to time, without its memory. */
#ifndef TB_BENCH_WORKLOAD_H
#define TB_BENCH_WORKLOAD_H

#include "testbed/core/op.h"

enum {
  TB_CLASS_BYTES = 64,
  TB_LABEL_BYTES = 192,
  TB_MAX_WORKLOADS = 10000,
  TB_MAX_GROUPS = 4096,
  TB_MAX_EXTENT = INT32_MAX /* of m, n, k and the batch */
};

typedef enum {
  TB_TIMING_GRAPH,      /* a graph of calls, back to back */
  TB_TIMING_EAGER,      /* plain calls, so that the host's time counts */
  TB_TIMING_ELEMENTWISE /* a graph in which an ordinary elementwise kernel writes each call's A first */
} tb_timing_mode;

/* Lists of spellings (see cell.h), by value and ending in NULL. */
extern const char *const tb_timing_words[], *const tb_activation_words[];

/* As the columns of a problem file. One that was not stated takes its default in tb_workload_complete. */
typedef struct {
  char class_name[TB_CLASS_BYTES];
  int op;
  tb_types types;
  char layout[3], output_layout[2]; /* "tn" and "n", in the letters of kernels' names */
  int64_t m, n, k;                  /* for a grouped batch, m is the groups' mean */
  int64_t middle;                   /* of a fused problem: the first product's n, and the second's k */
  int64_t batch;
  tilebed_batching batching;
  double alpha, beta;
  tilebed_math math;
  bool bias; /* one value for each element of D's contiguous dimension, as in cuBLASLt */
  tilebed_activation activation;
  tb_timing_mode timing;
  char kernel[TB_NAME_BYTES];
  tilebed_tiling tiling;
  int32_t split_k;
  bool stream_k;
} tb_workload;

typedef struct {
  tb_workload *items;
  size_t count;
} tb_workloads;

tb_workload tb_workload_of_size(int64_t m, int64_t n, int64_t k);
/* Forces a kernel, which supplies what the workload leaves unstated. Fails with TILEBED_UNSUPPORTED, and
 * names the field, where the two disagree. */
tilebed_status tb_workload_force(tb_workload *workload, const char *kernel, bool in_any_layout);
/* Fills in the defaults, and fails unless the library takes the problem. */
tilebed_status tb_workload_complete(tb_workload *workload);

/* The rest take a complete workload. */

/* Has every field but the operands' addresses and strides, and borrows from `workload`. A fused job has a
 * ReLU after each product. */
tb_call tb_workload_job(const tb_workload *workload);
/* The m of each of a grouped workload's `batch` groups: from 0 to about twice the mean, the same each time.
 */
void tb_workload_group_rows(const tb_workload *workload, int64_t *rows);
double tb_workload_flops(const tb_workload *workload);
/* The least that must cross the memory bus: each input read once and the output written once. */
double tb_workload_bytes(const tb_workload *workload);
/* "bf16>bf16/f32 tn 4096x512x4096", then whatever is not the default. */
void tb_workload_label(const tb_workload *workload, char label[TB_LABEL_BYTES]);

tilebed_status tb_workloads_add(tb_workloads *list, const tb_workload *workload);
void tb_workloads_free(tb_workloads *list);

#endif
