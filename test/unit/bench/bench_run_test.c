/* Whole runs of the benchmark and the tuner on the simulator. The calls and their verification are real; the
 * clock is scripted, and the peer is tilebed_gemm under other names. */
#include "api/handle.h"
#include "base/arithmetic.h"
#include "bench/bench.h"
#include "bench/measure.h"
#include "bench/problem_file.h"
#include "bench/tune.h"
#include "common/scratch.h"
#include "common/shim.h"
#include "dispatch/catalogue.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define SMALL "m,n,k\n8,8,8"

enum { OUR_US = 100, CACHE_BYTES = 512 }; /* a cache so small that a few sets outgrow it */

typedef enum { HONEST, REFUSES, SKIPS_A_SET, SKIPS_BIAS, SKIPS_ACTIVATION } conduct;

typedef struct {
  double us;
  conduct conduct;
} script;

static struct {
  tilebed_handle *handle;
  tb_bench_context context;
  tb_benchmarks benchmarks;
  script peers[3];          /* the default, then two algorithms */
  tilebed_choice favourite; /* of our choices, the one that takes half the time */
  char last_order[64];      /* the order of its samples: o for ours, and p for a peer's */
  int graphs, graphs_made;
} fixture;

static tilebed_status run_peer(const tilebed_problem *problem, void *context) {
  const script *acts = context;
  if (acts->conduct == REFUSES) return TB_FAIL(TILEBED_UNSUPPORTED, "not today");
  const tb_operands *operands = &fixture.context.operands;
  const tb_call *last = &operands->peer_sets[operands->count - 1];
  if (acts->conduct == SKIPS_A_SET &&
      problem->d.data == last->parts[tb_op_modules[last->op]->outputs - 1].d.data)
    return TILEBED_OK;
  tilebed_problem done = *problem;
  if (acts->conduct == SKIPS_BIAS) done.bias.data = NULL;
  if (acts->conduct == SKIPS_ACTIVATION) done.activation = TILEBED_IDENTITY;
  return tilebed_gemm(fixture.handle, &done);
}

static int search(tb_peer *peer, int step, const tilebed_problem *problem, uint32_t alignment,
                  tb_peer_gemm found[TB_PEER_ALGORITHMS]) {
  (void)peer, (void)step, (void)problem, (void)alignment;
  found[0] = (tb_peer_gemm){.name = "Lt1", .run = run_peer, .context = &fixture.peers[1]};
  found[1] = (tb_peer_gemm){.name = "Lt2", .run = run_peer, .context = &fixture.peers[2]};
  return 2;
}

static tb_peer peer = {
    "peer", {.name = "default", .run = run_peer, .context = &fixture.peers[0]}, search, NULL};

static tilebed_status record(tb_timer *timer, tb_sample *sample) {
  sample->graph = timer;
  fixture.graphs++;
  fixture.graphs_made++;
  return TILEBED_OK;
}

static void discard(tb_timer *timer, tb_sample *sample) { fixture.graphs -= sample->graph == timer; }

static double scripted_us(const tb_sample *sample) {
  double us = 0;
  for (int step = 0; step < TB_MOST_STEPS; step++)
    if (sample->steps[step].run) us += ((const script *)sample->steps[step].context)->us;
  if (!sample->handle) return us;
  const tilebed_choice *choice = sample->choice, *favourite = &fixture.favourite;
  const bool favoured = choice && favourite->kernel && strcmp(choice->kernel, favourite->kernel) == 0 &&
                        choice->split_k == favourite->split_k && choice->stream_k == favourite->stream_k;
  return favoured ? OUR_US / 2.0 : OUR_US;
}

/* The first sample of a final is disturbed, which a median must not show. */
static tilebed_status time_samples(tb_timer *timer, const tb_sample *const *samples, int count,
                                   double *microseconds) {
  (void)timer;
  if (count > 1) memset(fixture.last_order, 0, sizeof fixture.last_order);
  for (int at = 0; at < count; at++) {
    TB_TRY(tb_sample_call(samples[at]));
    microseconds[at] = scripted_us(samples[at]) * samples[at]->calls * (at == 0 && count >= 8 ? 50 : 1);
    if (count > 1) fixture.last_order[at] = samples[at]->handle ? 'o' : 'p';
  }
  return TILEBED_OK;
}

static void set_up(const char *problems) {
  static tb_timer timer = {.bandwidth = 1e9, .record = record, .discard = discard, .time = time_samples};
  memset(&fixture, 0, sizeof fixture);
  fixture.peers[0].us = 400, fixture.peers[1].us = 300, fixture.peers[2].us = 200;
  ASSERT_OK(tilebed_create(&fixture.handle, &(tilebed_options){.device = "sim"}));
  tb_handle_device(fixture.handle)->info.l2_bytes = CACHE_BYTES;
  tb_context_open(&fixture.context, fixture.handle, &timer, 1);
  ASSERT_OK(tb_problem_file_parse("text", problems, NULL, &fixture.benchmarks));
  for (size_t at = 0; at < fixture.benchmarks.count; at++)
    ASSERT_OK(tb_benchmark_complete(&fixture.benchmarks.items[at]));
}

static void tear_down(void) {
  EXPECT_EQ(fixture.graphs, 0);
  tb_benchmarks_free(&fixture.benchmarks);
  tb_context_close(&fixture.context);
  tilebed_destroy(fixture.handle);
}

static tb_bench_result measure(size_t row) {
  tb_bench_result result = {.benchmark = &fixture.benchmarks.items[row], .subject.status = TB_UNVERIFIED};
  tb_measure(&fixture.context, &peer, &result);
  return result;
}

TEST(BenchRun, the_peer_gets_its_best_time_in_alternation_with_ours) {
  set_up(SMALL);
  const tb_bench_result result = measure(0);
  EXPECT_THAT(result.ours.status == TB_VERIFIED, "%s", result.ours.note);
  EXPECT_THAT(result.peer.status == TB_VERIFIED, "%s", result.peer.note);
  EXPECT_STREQ(result.peer.name, "Lt2");
  EXPECT(result.ours.us == OUR_US && tb_result_ratio(&result) == 2);
  EXPECT_STREQ(fixture.last_order, "ppooppppoopp");
  tear_down();
}

TEST(BenchRun, a_peer_has_refused_only_when_all_its_algorithms_have) {
  set_up(SMALL);
  fixture.peers[0].conduct = fixture.peers[2].conduct = REFUSES;
  tb_bench_result result = measure(0);
  EXPECT(tb_result_ratio(&result) == 3);
  fixture.peers[1].conduct = REFUSES;
  result = measure(0);
  EXPECT(result.ours.status == TB_VERIFIED && result.peer.status == TB_REFUSED);
  EXPECT(tb_result_ratio(&result) == 0);
  tear_down();
}

TEST(BenchRun, every_set_of_every_kind_of_batch_is_verified) {
  set_up("m,n,k,batch,batching,alpha,beta\n7,5,3\n7,5,3,2\n7,5,3,2,array\n7,5,3,1,,0.3,0.7\n7,5,3,3,grouped");
  fixture.peers[2].conduct = SKIPS_A_SET;
  for (size_t row = 0; row < fixture.benchmarks.count; row++) {
    const tb_bench_result result = measure(row);
    EXPECT(fixture.context.operands.count > 1);
    EXPECT_THAT(result.ours.status == TB_VERIFIED, "row %zu: %s", row, result.ours.note);
    EXPECT_EQ(result.peer.status,
              result.benchmark->problem.batching == TILEBED_GROUPED ? TB_NOT_ASKED : TB_WRONG);
  }
  tear_down();
}

TEST(BenchRun, a_peer_takes_two_calls_for_a_fused_problem_and_four_for_a_planar_one) {
  set_up("operation,input,layout,m,n,k,middle,batch,batching,alpha,beta\n"
         "fused,f16,tn,7,5,70,60\nfused,s8,ii,7,35,33,40,,,3,1\n"
         "planar,f16,cn,7,5,3,,2,array\nplanar,f32,th,7,5,3,,2,,-1,0.5\nplanar,f32,hc,7,5,3");
  for (size_t row = 0; row < fixture.benchmarks.count; row++) {
    const bool fused = tb_op_modules[fixture.benchmarks.items[row].problem.op]->has_intermediate;
    fixture.peers[2].conduct = HONEST;
    const tb_bench_result result = measure(row);
    EXPECT_THAT(result.ours.status == TB_VERIFIED, "row %zu: %s", row, result.ours.note);
    EXPECT_THAT(result.peer.status == TB_VERIFIED, "row %zu: %s", row, result.peer.note);
    EXPECT_STREQ(result.peer.name, fused ? "Lt2+Lt2" : "Lt2+Lt2+Lt2+Lt2");
    EXPECT(tb_result_ratio(&result) == (fused ? 4 : 8));
    fixture.peers[2].conduct = SKIPS_A_SET;
    EXPECT_EQ(measure(row).peer.status, TB_WRONG);
  }
  tear_down();
}

TEST(BenchRun, the_sets_outgrow_the_cache_and_are_aligned_as_the_peer_is_told) {
  set_up("m,n,k,batch\n3,3,3,1\n3,3,3,2\n40,40,40,1");
  const uint32_t alignments[] = {256, 8, 256};
  tb_operands *operands = &fixture.context.operands;
  for (size_t row = 0; row < TB_COUNT(alignments); row++) {
    ASSERT_OK(tb_operands_place(&fixture.context.arena, &fixture.benchmarks.items[row], TB_MAX_SETS, NULL,
                                operands));
    EXPECT(fixture.context.arena.bytes >= 4 * CACHE_BYTES && !operands->fits_in_cache);
    EXPECT_EQ(operands->alignment, alignments[row]);
    for (int at = 0; at < operands->count; at++) {
      const tilebed_problem *set = &operands->sets[at].parts[TB_MAIN];
      EXPECT_EQ(((uintptr_t)set->a.data | (uintptr_t)set->b.data | (uintptr_t)set->d.data) % alignments[row],
                0);
    }
  }
  tb_handle_device(fixture.handle)->info.l2_bytes = 50 << 20;
  ASSERT_OK(
      tb_operands_place(&fixture.context.arena, &fixture.benchmarks.items[0], TB_MAX_SETS, NULL, operands));
  EXPECT(operands->count == TB_MAX_SETS && operands->fits_in_cache);
  tear_down();
}

TEST(BenchRun, a_bias_and_an_activation_are_verified) {
  set_up("m,n,k,output_layout,batch,beta,bias,activation\n7,5,30,t,1,0,yes,gelu\n140,5,3,n,2,1,yes,silu\n7,5,"
         "3,n,1,0,yes,relu");
  for (size_t row = 0; row < fixture.benchmarks.count; row++) {
    for (conduct acts = SKIPS_A_SET; acts <= SKIPS_ACTIVATION; acts++) {
      fixture.peers[2].conduct = acts;
      const tb_bench_result result = measure(row);
      EXPECT_THAT(result.ours.status == TB_VERIFIED, "row %zu: %s", row, result.ours.note);
      EXPECT_THAT(result.peer.status == TB_WRONG, "row %zu passed with fault %d", row, (int)acts);
    }
  }
  tear_down();
}

TEST(BenchRun, the_elementwise_kernel_leaves_a_as_it_was) {
  set_up("m,n,k,batch,timing\n7,5,3,3,elementwise");
  const tb_bench_result result = measure(0);
  EXPECT(fixture.context.elementwise);
  EXPECT_THAT(result.ours.status == TB_VERIFIED && result.peer.status == TB_VERIFIED, "%s", result.ours.note);
  tear_down();
}

TEST(BenchRun, a_quick_run_verifies_only_ours) {
  set_up(SMALL);
  fixture.context.quick = true;
  const tb_bench_result result = measure(0);
  EXPECT(result.ours.status == TB_VERIFIED && result.peer.status == TB_UNVERIFIED &&
         tb_result_ratio(&result) == 2);
  tear_down();
}

TEST(BenchRun, a_subject_on_the_device_is_timed_beside_ours_and_the_peer) {
  set_up("input,m,n,k,batch,alpha,beta\nf32,7,5,300,2,0.3,0.7\nbf16,7,5,300\ns8,7,5,30");
  script acts = {.us = 500};
  for (size_t row = 0; row < fixture.benchmarks.count; row++) {
    tb_benchmark *benchmark = &fixture.benchmarks.items[row];
    const tilebed_subject declared = {TILEBED_SUBJECT_VERSION,        "mine", run_peer, &acts, .cuda = true,
                                      .a = benchmark->problem.types.a};
    tb_subject subject;
    ASSERT_OK(tb_subject_foreign(&declared, NULL, &subject));
    ASSERT_OK(tb_benchmark_offer(benchmark, &subject));
    acts.conduct = HONEST;
    const tb_bench_result result = measure(row);
    EXPECT_THAT(result.subject.status == TB_VERIFIED && result.subject.us == 500, "%s", result.subject.note);
    EXPECT_THAT(tb_result_ratio(&result) == 2 && result.peer.status == TB_VERIFIED, "%s", result.ours.note);
    acts.conduct = SKIPS_A_SET;
    EXPECT_CONTAINS(measure(row).subject.note, "in a timed call");
  }
  tear_down();
}

TEST(BenchRun, eager_rows_record_no_graph) {
  set_up("m,n,k,timing\n8,8,8,eager");
  EXPECT_EQ(measure(0).ours.status, TB_VERIFIED);
  EXPECT_EQ(fixture.graphs_made, 0);
  tear_down();
}

TEST(BenchRun, a_problem_that_does_not_fit_is_reported_and_the_run_goes_on) {
  set_up("m,n,k\n9000000,9000000,9000000\n8,8,8");
  char table[4096], csv[4096];
  tb_bench_outputs outputs = {.table = fmemopen(table, sizeof table, "w"),
                              .csv = fmemopen(csv, sizeof csv, "w")};
  EXPECT_EQ(
      tb_bench_run(&(tb_bench_setup){.gpu = &fixture.context, .peer = &peer}, &fixture.benchmarks, &outputs)
          .passed,
      1);
  fclose(outputs.table);
  fclose(outputs.csv);
  EXPECT_CONTAINS(table, "do not fit in the device's memory");
  EXPECT_CONTAINS(table, "1 verified, 0 failed, 1 not run");
  EXPECT_CONTAINS(csv, ",200.000,2.0000,yes\n");
  tear_down();
}

static void favour_the_second(const tilebed_choice *choice, double estimated_us, void *context) {
  static char kernel[TB_NAME_BYTES];
  (void)estimated_us;
  if (++*(int *)context != 2) return;
  snprintf(kernel, sizeof kernel, "%s", choice->kernel);
  fixture.favourite = *choice;
  fixture.favourite.kernel = kernel;
}

TEST(TuneRun, records_the_fastest_candidate_for_a_handle_to_use) {
  set_up(SMALL);
  tb_problem parts[TB_PARTS];
  const tilebed_problem problem = tb_planning_call(&fixture.benchmarks.items[0], parts).parts[TB_MAIN];
  tb_catalogue_candidates(fixture.handle, &problem, favour_the_second, &(int){0});
  ASSERT(fixture.favourite.kernel);
  char path[PATH_MAX], table[4096], csv[4096];
  snprintf(path, sizeof path, "%s/file.tuning", tb_scratch_folder());
  const tb_tune_settings settings = {.candidates = 3,
                                     .level = TB_QUICK,
                                     .tuning_file = path,
                                     .table = fmemopen(table, sizeof table, "w"),
                                     .csv = fmemopen(csv, sizeof csv, "w")};
  EXPECT_EQ(tb_tune_run(&fixture.context, &fixture.benchmarks, &settings).passed, 1);
  fclose(settings.table);
  fclose(settings.csv);
  EXPECT_CONTAINS(table, "50.00 us, 2.000x the untuned speed, candidate 2 of 3");
  EXPECT_CONTAINS(csv, "timing,kernel,split_k,stream_k,rank,estimated_us,us\n");
  EXPECT_CONTAINS(csv, ",50.000\n");

  tilebed_handle *tuned;
  tilebed_plan *plan;
  ASSERT_OK(tilebed_create(&tuned, &(tilebed_options){.device = "sim", .tuning_file = path}));
  ASSERT_OK(tilebed_plan_create(tuned, &problem, &plan));
  EXPECT_STREQ(tilebed_plan_describe(plan).kernel, fixture.favourite.kernel);
  tilebed_plan_destroy(plan);
  tilebed_destroy(tuned);
  tear_down();
}
