/* Timing candidates against each other on one benchmark, and verifying what they computed.
 *
 * A GPU's clock drifts with its power draw. So times are comparable only within one comparison, where the
 * candidates' samples alternate. */
#ifndef TB_BENCH_COMPARISON_H
#define TB_BENCH_COMPARISON_H

#include "bench/results.h"
#include "bench/timer.h"
#include "reference/device.h"

/* The device, timer and memory that one benchmark after another uses. */
typedef struct {
  tilebed_handle *handle; /* NULL on the host, where only a subject is timed */
  tb_timer *timer;
  double budget_us; /* how long to time each candidate of a final comparison */
  bool quick;       /* samples are short, and the peer's results are not verified */
  const tb_kernel *elementwise;
  tb_arena arena;
  tb_device_reference reference;
  tb_operands operands; /* the present benchmark's */
} tb_bench_context;

/* One way to compute the benchmark: a kernel of ours, an algorithm of the peer's, or a subject. */
typedef struct {
  tb_sample sample;
  tb_timing
      timing; /* from the latest comparison; its status stays TB_UNVERIFIED until a check has been made */
} tb_candidate;

/* Screening takes a few samples, to choose the candidates for the final comparison. */
typedef enum { TB_SCREENING, TB_FINAL } tb_stage;

/* Borrows the handle and the timer. */
void tb_context_open(tb_bench_context *context, tilebed_handle *handle, tb_timer *timer, double budget_us);
void tb_context_close(tb_bench_context *context);
/* Places a benchmark's operands, and fills them with random values. */
tilebed_status tb_context_load(tb_bench_context *context, const tb_benchmark *benchmark);

/* Makes a candidate of another library's GEMMs: warms them up, chooses the sample's length and records it.
 * After a success, the candidate must be released before the next benchmark is loaded. */
tilebed_status tb_prepare_peer(tb_bench_context *context, const tb_peer_gemm steps[TB_MOST_STEPS],
                               tb_candidate *candidate);
/* The same for our own call, which is named for the kernel that it runs. `choice` is as in tb_sample. */
tilebed_status tb_prepare_ours(tb_bench_context *context, const tilebed_choice *choice,
                               tb_candidate *candidate);
void tb_release(tb_bench_context *context, tb_candidate *candidate);

/* Times the candidates, and sorts them with the fastest first. Beside a subject, every sample of a final
 * comparison gets new data and is checked, so a candidate may come out as TB_WRONG. */
tilebed_status tb_compare(tb_bench_context *context, tb_stage stage, tb_candidate **candidates, int count);

/* Runs the candidate on data whose products are exact, checks every set's result, and sets its status to
 * TB_VERIFIED or TB_WRONG. This overwrites the random values, so it comes after the comparisons. */
tilebed_status tb_verify(tb_bench_context *context, tb_candidate *candidate);

#endif
