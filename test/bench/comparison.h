/* Timing contenders against each other on one benchmark, and verifying what they computed.
 *
 * A card's clock drifts with its power draw, so contenders are only ever compared within one comparison, in
 * which their samples alternate. */
#ifndef TB_BENCH_COMPARISON_H
#define TB_BENCH_COMPARISON_H

#include "bench/results.h"
#include "bench/timer.h"
#include "reference/device.h"

/* Where comparisons are run. */
typedef struct {
  tilebed_handle *handle;
  tb_timer *timer;
  double budget_us; /* of device time, for one contender in one final */
  bool quick;       /* samples are short, and the peer's results are not verified */
  const tb_kernel *elementwise;
  tb_arena arena;
  tb_device_reference reference;
  tb_operands operands; /* the present benchmark's */
} tb_bench_context;

typedef struct {
  tb_sample sample;
  char name[TB_NAME_BYTES];
  char reason[TB_NOTE_BYTES]; /* why it was chosen, where that is known */
  double us;                  /* for one call: the median over the latest comparison's samples */
  double spread;              /* of those samples: the interquartile range over the median */
  int samples;
} tb_candidate;

typedef enum { TB_SCREENING, TB_FINAL } tb_stage;

/* Borrows the handle and the timer. */
void tb_context_open(tb_bench_context *context, tilebed_handle *handle, tb_timer *timer, double budget_us);
void tb_context_close(tb_bench_context *context);
/* Places a benchmark's operands, and fills them with random values. */
tilebed_status tb_context_load(tb_bench_context *context, const tb_benchmark *benchmark);

/* Warms a peer's contenders up, sizes their sample and records it. Fails as they do. After a success, the
 * candidate must be released before the next benchmark is loaded. */
tilebed_status tb_prepare_peer(tb_bench_context *context, const tb_contender steps[TB_MOST_STEPS],
                               tb_candidate *candidate);
/* The same for our own call, which is named for the kernel that it runs. `choice` is as in tb_sample. */
tilebed_status tb_prepare_ours(tb_bench_context *context, const tilebed_choice *choice,
                               tb_candidate *candidate);
void tb_release(tb_bench_context *context, tb_candidate *candidate);

/* Times the candidates, and sorts them with the fastest first. */
tilebed_status tb_compare(tb_bench_context *context, tb_stage kind, tb_candidate **candidates, int count);

/* Runs the candidate on data whose products are exact, and checks every set's result. If one is wrong,
 * `*right` is false and tilebed_last_error() says how. This overwrites the random values, so it comes after
 * the comparisons.
 */
tilebed_status tb_verify(tb_bench_context *context, const tb_candidate *candidate, bool *right);

#endif
