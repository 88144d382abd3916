/* Comparisons: how long a sample is, how many are run and in what order. */
#include "bench/comparison.h"

#include "api/handle.h"
#include "base/arithmetic.h"
#include "bench/kernels/elementwise.h"
#include "bench/spot_check.h"
#include "testbed/harness/projection.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  SAMPLES_IN_BUDGET = 10,
  FEWEST_FINAL_SAMPLES = 4,
  MOST_SAMPLES = 1000,
  SCREENING_SHARE = 3,
  QUICK_CALLS = 32,
  LONG_CALL_US = 500
};

void tb_context_open(tb_bench_context *context, tilebed_handle *handle, tb_timer *timer, double budget_us) {
  tb_device *device = handle ? tb_handle_device(handle) : NULL;
  *context = (tb_bench_context){handle, timer, budget_us, .arena.device = device, .reference.device = device};
}

void tb_context_close(tb_bench_context *context) { tb_arena_release(&context->arena); }

static int most_calls(const tb_bench_context *context) { return context->quick ? QUICK_CALLS : TB_MAX_SETS; }

tilebed_status tb_context_load(tb_bench_context *context, const tb_benchmark *benchmark) {
  extern const tb_sources tb_bench_sources;
  const tb_program program = {.file = "elementwise.c", .entry = "elementwise", .overlay = tb_bench_sources};
  tb_device *device = context->reference.device;
  if (benchmark->timing == TB_TIMING_ELEMENTWISE && !context->elementwise)
    TB_TRY(device->calls->load(device, &program, (tb_block_shape){.threads = ELEMENTWISE_THREADS},
                               &context->elementwise));
  TB_TRY(tb_operands_place(&context->arena, benchmark, most_calls(context), context->timer->stream,
                           &context->operands));
  for (int slice = 0; slice < tb_operands_slices(&context->operands); slice++) {
    const tb_call call = tb_operands_slice(&context->operands, slice);
    TB_TRY(tb_fill_for_timing(&context->reference, &call, (uint64_t)slice));
    TB_TRY(tb_fill_bias(&context->reference, &call.parts[TB_MAIN]));
  }
  return TILEBED_OK;
}

static tb_call with_choice(const tb_call *call, const tilebed_choice *choice) {
  tb_call chosen = *call;
  if (choice) chosen.parts[TB_MAIN].choice = *choice;
  return chosen;
}

static tilebed_status call_ours(const tb_sample *sample, const tb_call *call) {
  return tb_op_of(call)->run(sample->handle,
                             sample->choice ? (tb_call[]){with_choice(call, sample->choice)} : call, NULL);
}

static tilebed_status call_peer(const tb_sample *sample, const tb_call *call) {
  for (int step = 0; step < TB_MOST_STEPS; step++) {
    if (!sample->steps[step].run) continue;
    double scalars[2];
    const tilebed_problem problem = tb_op_of(call)->step(call, step, scalars);
    TB_TRY(sample->steps[step].run(&problem, sample->steps[step].context));
  }
  return TILEBED_OK;
}

/* Rounding the range out to whole vectors keeps it inside the arena, whose operands start on 256 bytes. */
static tilebed_status rewrite_a(const tb_sample *sample, int set) {
  const tb_operands *operands = sample->operands;
  const size_t start = (size_t)set * operands->a_bytes, first = start / 16;
  const elementwise_parameters parameters = {operands->a + 16 * first,
                                             (long long)((start + operands->a_bytes + 15) / 16 - first), 0};
  return sample->device->calls->launch(
      sample->device, &(tb_launch){.kernel = sample->elementwise,
                                   .blocks = tb_divide_up(parameters.vectors, ELEMENTWISE_THREADS),
                                   .parameters = &parameters,
                                   .parameter_bytes = sizeof parameters,
                                   .stream = operands->sets[set].parts[TB_MAIN].stream});
}

tilebed_status tb_sample_call(const tb_sample *sample) {
  const tb_operands *operands = sample->operands;
  for (int at = 0; at < sample->calls; at++) {
    const int set = at % operands->count;
    if (sample->elementwise) TB_TRY(rewrite_a(sample, set));
    TB_TRY(sample->handle ? call_ours(sample, &operands->sets[set])
                          : call_peer(sample, &operands->peer_sets[set]));
  }
  return TILEBED_OK;
}

static tilebed_status time_sample(tb_bench_context *context, const tb_sample *sample, double *us) {
  return context->timer->time(context->timer, &sample, 1, us);
}

static tilebed_status record_sample(tb_bench_context *context, tb_sample *sample) {
  return sample->operands->benchmark->timing == TB_TIMING_EAGER
             ? TILEBED_OK
             : context->timer->record(context->timer, sample);
}

static tilebed_status warm_up(tb_bench_context *context, tb_candidate *candidate) {
  candidate->timing.status = TB_UNVERIFIED;
  candidate->sample.device = context->reference.device;
  if (context->operands.benchmark->timing == TB_TIMING_ELEMENTWISE)
    candidate->sample.elementwise = context->elementwise;
  /* The first call loads code, and the second gives a rough time. */
  TB_TRY(tb_sample_call(&candidate->sample));
  TB_TRY(time_sample(context, &candidate->sample, &candidate->timing.us));
  /* A sample is whole passes over the sets, so that the next sample does not start on what this one left
   * cached. Beside a subject it is one pass, so that no call can reuse another's result. */
  const int sets = context->operands.count,
            most_passes = context->operands.benchmark->subject ? 1 : most_calls(context) / sets;
  const double passes = context->budget_us / SAMPLES_IN_BUDGET / (candidate->timing.us * sets);
  candidate->sample.calls = sets * (int)fmax(1, fmin(round(passes), most_passes));
  TB_TRY(record_sample(context, &candidate->sample));
  /* A graph's first launch also uploads it, which a short sample would show. */
  if (!candidate->sample.graph || (context->quick && candidate->timing.us > LONG_CALL_US)) return TILEBED_OK;
  return time_sample(context, &candidate->sample, &(double){0});
}

tilebed_status tb_prepare_peer(tb_bench_context *context, const tb_peer_gemm steps[TB_MOST_STEPS],
                               tb_candidate *candidate) {
  *candidate = (tb_candidate){.sample = {&context->operands, .calls = 1}};
  for (int step = 0; step < TB_MOST_STEPS; step++) {
    const size_t used = strlen(candidate->timing.name);
    candidate->sample.steps[step] = steps[step];
    if (steps[step].run)
      snprintf(candidate->timing.name + used, sizeof candidate->timing.name - used, "%s%s", used ? "+" : "",
               steps[step].name);
  }
  return warm_up(context, candidate);
}

tilebed_status tb_prepare_ours(tb_bench_context *context, const tilebed_choice *choice,
                               tb_candidate *candidate) {
  *candidate = (tb_candidate){.sample = {&context->operands, context->handle, choice, .calls = 1}};
  const tb_call call = with_choice(&context->operands.sets[0], choice);
  tilebed_plan *plan;
  TB_TRY(tb_op_of(&call)->run(context->handle, &call, &plan));
  snprintf(candidate->timing.name, sizeof candidate->timing.name, "%s", tilebed_plan_describe(plan).kernel);
  snprintf(candidate->timing.note, sizeof candidate->timing.note, "%s", tilebed_plan_describe(plan).reason);
  tilebed_plan_destroy(plan);
  return warm_up(context, candidate);
}

void tb_release(tb_bench_context *context, tb_candidate *candidate) {
  if (candidate->sample.graph) context->timer->discard(context->timer, &candidate->sample);
}

/* ---- Verifying ---- */

typedef struct {
  tb_bench_context *context;
  const tb_sample *sample;
  double us;
} checked_run;

/* The sample computes every group of a grouped batch, although only one is checked at a time. */
static tilebed_status run_checked(const tb_call *slice, void *argument) {
  (void)slice;
  checked_run *run = argument;
  return time_sample(run->context, run->sample, &run->us);
}

/* Refills the operands, runs the sample and checks it. With `random_seed` 0, the data is exact. */
static tilebed_status check_sample(checked_run *run, uint64_t random_seed, tb_timing *timing) {
  tb_device_reference *reference = &run->context->reference;
  const tb_operands *operands = &run->context->operands;
  for (int slice = 0; slice < tb_operands_slices(operands); slice++) {
    tb_call call = tb_operands_slice(operands, slice);
    tb_verdict verdict;
    call.needs_finite_c = operands->benchmark->subject; /* whether it may read C is for `check` to say */
    if (random_seed || operands->benchmark->problem.bias || operands->benchmark->problem.activation) {
      if (run->sample->steps[0].skips_activation) call.parts[TB_MAIN].activation = TILEBED_IDENTITY;
      TB_TRY(tb_spot_check(reference, &call, random_seed, run_checked, run, &verdict));
    } else {
      TB_TRY(tb_projection_check(reference, &call, (uint64_t)slice, 0, run_checked, run, &verdict));
    }
    if (verdict.check == TB_PASSED || timing->status == TB_WRONG) continue;
    timing->status = TB_WRONG;
    snprintf(timing->note, sizeof timing->note, "%s%.400s", random_seed ? "in a timed call, " : "",
             verdict.message);
  }
  return TILEBED_OK;
}

tilebed_status tb_verify(tb_bench_context *context, tb_candidate *candidate) {
  tb_problem *problem = context->operands.parts;
  const double alpha = problem->alpha, beta = problem->beta;
  problem->alpha = tb_exact_scalar(alpha);
  problem->beta = tb_exact_scalar(beta);
  /* A recorded sample holds the old scalars, and adds to D in each pass. Then one pass stands in for it. */
  const bool replaced = problem->alpha != alpha || beta != 0;
  tb_sample sample = candidate->sample;
  if (replaced) sample.calls = context->operands.count, sample.graph = NULL;
  tilebed_status status = replaced ? record_sample(context, &sample) : TILEBED_OK;
  if (status == TILEBED_OK) status = check_sample(&(checked_run){context, &sample, 0}, 0, &candidate->timing);
  if (status == TILEBED_OK && candidate->timing.status != TB_WRONG) candidate->timing.status = TB_VERIFIED;
  if (replaced && sample.graph) context->timer->discard(context->timer, &sample);
  problem->alpha = alpha;
  problem->beta = beta;
  return status;
}

/* ---- Comparing ---- */

/* A round is one sample of each candidate. A final comparison has an even number of rounds, so that each
 * candidate runs as often before another as after it. */
static int rounds_for(const tb_bench_context *context, tb_stage stage, tb_candidate *const *candidates,
                      int count) {
  double shortest = INFINITY;
  for (int at = 0; at < count; at++)
    shortest = fmin(shortest, candidates[at]->timing.us * candidates[at]->sample.calls);
  const double affordable = fmin(context->budget_us / shortest,
                                 context->operands.benchmark->subject ? SAMPLES_IN_BUDGET : MOST_SAMPLES);
  if (stage == TB_SCREENING)
    return (int)fmax(1, fmin(round(affordable), SAMPLES_IN_BUDGET) / SCREENING_SHARE);
  return 2 * (int)round(fmax(FEWEST_FINAL_SAMPLES, affordable) / 2);
}

/* Every other round is run in reverse. */
static int place_in_order(int round, int candidate, int count) {
  return round * count + (round % 2 ? count - 1 - candidate : candidate);
}

static int compare_candidates(const void *left, const void *right) {
  const double first = (*(tb_candidate *const *)left)->timing.us,
               second = (*(tb_candidate *const *)right)->timing.us;
  return (first > second) - (first < second);
}

static void summarize(tb_candidate *candidate, double *samples, int count) {
  const double median = tb_median(samples, count);
  candidate->timing.us = median / candidate->sample.calls;
  candidate->timing.spread = (samples[count - 1 - count / 4] - samples[count / 4]) / median;
  candidate->timing.calls = (int64_t)count * candidate->sample.calls;
}

static tilebed_status run_rounds(tb_bench_context *context, bool checked, tb_candidate **candidates,
                                 int count, int rounds, const tb_sample **order, double *times) {
  for (int round = 0; round < rounds; round++)
    for (int at = 0; at < count; at++) order[place_in_order(round, at, count)] = &candidates[at]->sample;
  if (!checked) TB_TRY(context->timer->time(context->timer, order, rounds * count, times));
  for (int at = 0; checked && at < rounds * count; at++) {
    tb_candidate *candidate = (tb_candidate *)order[at]; /* a sample is its candidate's first member */
    checked_run run = {context, order[at], 0};
    TB_TRY(check_sample(&run, 1 + (uint64_t)at, &candidate->timing));
    times[at] = run.us;
  }
  for (int at = 0; at < count; at++) {
    double samples[MOST_SAMPLES];
    for (int round = 0; round < rounds; round++) samples[round] = times[place_in_order(round, at, count)];
    summarize(candidates[at], samples, rounds);
  }
  qsort(candidates, (size_t)count, sizeof(tb_candidate *), compare_candidates);
  return TILEBED_OK;
}

tilebed_status tb_compare(tb_bench_context *context, tb_stage stage, tb_candidate **candidates, int count) {
  if (count == 0) return TILEBED_OK;
  const int rounds = rounds_for(context, stage, candidates, count);
  const tb_sample **order = calloc((size_t)rounds * (size_t)count, sizeof(tb_sample *));
  double *times = calloc((size_t)rounds * (size_t)count, sizeof *times);
  const tilebed_status status =
      order && times ? run_rounds(context, stage == TB_FINAL && context->operands.benchmark->subject,
                                  candidates, count, rounds, order, times)
                     : TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for a comparison");
  free(order);
  free(times);
  return status;
}
