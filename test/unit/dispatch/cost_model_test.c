/* The cost model and the screening, against recorded timings and the problems that they are of. */
#include "base/arithmetic.h"
#include "base/text_file.h"
#include "common/shim.h"
#include "dispatch/catalogue.h"
#include "dispatch/choose.h"
#include "dispatch/kernel_cache.h"
#include "fit/fit.h"

#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tb_timings recorded_timings(void) {
  FILE *unpacked = popen("gzip -dc '" TB_SOURCE_DIR "/test/fit/h100.csv.gz'", "r");
  ASSERT(unpacked);
  char path[32];
  snprintf(path, sizeof path, "/dev/fd/%d", fileno(unpacked));
  tb_timings timings = {0};
  const tilebed_status status = tb_timings_read(path, &timings);
  EXPECT_EQ(pclose(unpacked), 0);
  ASSERT_THAT(status == TILEBED_OK, "%s", tilebed_last_error());
  return timings;
}

TEST(CostModel, chooses_nearly_the_quickest_of_the_recorded_timings) {
  tb_timings timings = recorded_timings();
  const tb_regret regret = tb_timings_regret(&timings, &tb_fitted);
  EXPECT(timings.problem_count >= 3800);
  EXPECT_THAT(regret.mean < 0.031, "choices are %.1f%% off the quickest", 100 * regret.mean);
  EXPECT_THAT(regret.error < 0.13, "estimates err by %.1f%%", 100 * regret.error);
  tb_timings_free(&timings);
}

TEST(CostModel, is_fitted_again_from_a_poor_start) {
  tb_timings timings = recorded_timings();
  timings.count = timings.problems[timings.problem_count = 150].first;
  tb_cost_constants poor = tb_fitted;
  poor.l2_latency *= 3, poor.reduction /= 5, poor.l2_bandwidth *= 2;
  const tb_cost_constants fitted = tb_fit(&timings, &poor, 4);
  const double usual = tb_timings_regret(&timings, &tb_fitted).mean;
  EXPECT(tb_timings_regret(&timings, &poor).mean > 1.5 * usual);
  EXPECT(tb_timings_regret(&timings, &fitted).mean < 1.1 * usual);
  tb_timings_free(&timings);
}

static void keep_least(const tb_launch_plan *plan, double estimated_us, void *least) {
  (void)plan;
  *(double *)least = fmin(*(double *)least, estimated_us);
}

TEST(CostModel, loses_little_to_the_screening) {
  tb_timings timings = recorded_timings();
  double loss = 0, worst = 0;
  for (const tb_timed_problem *p = timings.problems; p < timings.problems + timings.problem_count; p++) {
    tb_winner winner;
    double least = INFINITY;
    ASSERT_OK(tb_choose(&p->key, NULL, &tb_timed_device, NULL, &winner));
    tb_visit_plans(&p->key, NULL, &tb_timed_device, keep_least, &least);
    loss += (winner.estimated_us / least - 1) / (double)timings.problem_count;
    worst = fmax(worst, winner.estimated_us / least - 1);
  }
  EXPECT_THAT(loss < 0.005 && worst < 0.35, "it loses %.2f%%, and at worst %.0f%%", 100 * loss, 100 * worst);
  tb_timings_free(&timings);
}

/* Whether the preset `package` precompiles the program of this phase, through one of its patterns. */
static bool is_packaged(const tb_launch_plan *plan, tb_phase phase, const char *patterns) {
  char name[TB_NAME_BYTES], pattern[256];
  tb_config shipped = tb_shipped_form(&plan->decision.config);
  tb_config_name(&shipped, name);
  tb_program needed, built;
  tb_block_shape block;
  if (!tb_catalogue_contains(&shipped) || tb_config_parse(name, &shipped) != TILEBED_OK ||
      !tb_config_phase(&plan->decision.config, phase, &needed, &block) ||
      !tb_config_phase(&shipped, phase, &built, &block) ||
      !tb_digest_equal(tb_program_digest(&needed), tb_program_digest(&built)))
    return false;
  for (int length; sscanf(patterns, "%*[;\"]%255[^;\"\n]%n", pattern, &length) == 1; patterns += length)
    if (fnmatch(pattern, name, FNM_CASEFOLD) == 0) return true;
  return false;
}

/* The four layers of Llama 3 8B, as in tilebed-first-calls. */
TEST(CostModel, keeps_a_sweep_of_tokens_to_a_few_packaged_programs) {
  static const int64_t layers[][2] = {{6144, 4096}, {4096, 4096}, {28672, 4096}, {4096, 14336}};
  char *presets;
  ASSERT_OK(tb_read_text_file(TB_SOURCE_DIR "/CMakePresets.json", 1 << 20, &presets));
  const char *patterns = strstr(presets, "\"TILEBED_KERNELS\": ");
  ASSERT(patterns);
  patterns += strlen("\"TILEBED_KERNELS\": ");
  tb_program_set programs = {0};
  for (int call = 0; call < 4 * 2048; call++) {
    const tb_problem_key key = {
        .operation = &tb_gemm,
        .m = 1 + call / 4,
        .n = layers[call % 4][0],
        .k = layers[call % 4][1],
        .count = 1,
        .types = tb_types_with_defaults((tb_types){.a = TILEBED_BF16}),
        .batching = TILEBED_STRIDED,
        .inputs = {{TILEBED_ROW_MAJOR, .alignment = 128}, {TILEBED_COLUMN_MAJOR, .alignment = 128}},
        .d = {TILEBED_ROW_MAJOR, .alignment = 128}};
    tb_winner winner;
    ASSERT_OK(tb_choose(&key, NULL, &tb_timed_device, NULL, &winner));
    const size_t known = programs.count;
    ASSERT_OK(tb_gather_programs(&(tb_loader){0}, &winner.plan, &programs));
    for (tb_phase phase = 0; phase < TB_PHASES && programs.count > known; phase++)
      EXPECT_THAT(!winner.plan.blocks[phase] || is_packaged(&winner.plan, phase, patterns),
                  "%lld tokens need a program that is not packaged", (long long)key.m);
  }
  EXPECT_THAT(programs.count <= 24, "the sweep needs %zu programs", programs.count);
  tb_program_set_free(&programs);
  free(presets);
}
