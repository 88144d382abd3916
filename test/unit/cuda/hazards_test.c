/* Each hazard that is planted in hazards/ must be reported under the right rule, at the right lines. */
#include "base/arithmetic.h"
#include "base/text_file.h"
#include "unit/cuda/support.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define HAZARDS TB_SOURCE_DIR "/test/unit/cuda/hazards/"

typedef struct {
  const char *name;
  const char *rules; /* between spaces. Which of two applies depends on which access happens to come first. */
  const char *marks[2]; /* the report names a line with each of these in its comment */
} hazard;

static bool names_line(const char *report, const char *file, int line) {
  char place[64];
  const int length = snprintf(place, sizeof place, "%s:%d", file, line);
  for (const char *at = report; (at = strstr(at, place)); at++)
    if (!isdigit((unsigned char)at[length])) return true;
  return false;
}

static bool names_marked_line(const char *report, const char *file, const char *source, const char *mark) {
  char comment[64];
  snprintf(comment, sizeof comment, "// @%s\n", mark);
  int line = 1;
  for (const char *at = source; *at; line += *at++ == '\n')
    if (strncmp(at, comment, strlen(comment)) == 0 && names_line(report, file, line)) return true;
  return false;
}

static void expect_found(const char *file, const char *source, const hazard *planted) {
  const tb_shell_result result =
      tb_shell(CHECK_ON_SIMULATOR "--cuda '" HAZARDS "%s' %s --level quick", file, planted->name);
  if (!EXPECT_EXIT(result, 1, "simulator: ")) return;
  const char *named = strstr(result.output, "simulator: ") + strlen("simulator: ");
  char rule[64];
  snprintf(rule, sizeof rule, " %.*s ", (int)strcspn(named, ":"), named);
  EXPECT_THAT(strstr(planted->rules, rule), "expected one of%s, but got:\n%s", planted->rules, result.output);
  for (size_t i = 0; i < TB_COUNT(planted->marks) && planted->marks[i]; i++)
    EXPECT_THAT(names_marked_line(result.output, file, source, planted->marks[i]),
                "the report lacks the line @%s:\n%s", planted->marks[i], result.output);
}

static void expect_all_found(const char *file, const hazard *hazards, size_t count) {
  need_nvcc();
  ASSERT(EXPECT_EXIT(tb_shell(CHECK_ON_SIMULATOR "--cuda '" HAZARDS "%s' correct --level quick", file), 0,
                     "1 passed"));
  char path[sizeof HAZARDS + 32], *source;
  snprintf(path, sizeof path, HAZARDS "%s", file);
  ASSERT_OK(tb_read_text_file(path, 1 << 20, &source));
  for (size_t i = 0; i < count; i++) expect_found(file, source, &hazards[i]);
  free(source);
}

#define HAZARD(name, rules, ...)          \
  {                                       \
#name, " " rules " ", { __VA_ARGS__ } \
  }

TEST(Hazards, in_a_tiled_gemm) {
  static const hazard hazards[] = {
      HAZARD(no_barrier_after_loads, "race", "fill", "use"),
      HAZARD(no_barrier_after_products, "race early-reuse", "fill", "use"),
      HAZARD(barrier_for_half_the_block, "race early-reuse", "fill", "use"),
      HAZARD(syncwarp_for_syncthreads, "race", "fill", "use"),
      HAZARD(no_zeros_past_k, "unwritten", "use", "store"),
      HAZARD(reads_rows_past_m, "out-of-range", "load"),
      HAZARD(writes_rows_past_m, "out-of-range", "store"),
      HAZARD(too_little_shared_memory, "out-of-range", "fill"),
  };
  expect_all_found("tiled.cu", hazards, TB_COUNT(hazards));
}

TEST(Hazards, in_a_split_k_gemm) {
  static const hazard hazards[] = {
      HAZARD(no_syncwarp, "race", "lane_store", "lane_load"),
      HAZARD(lanes_outside_the_mask, "divergence", "shuffle"),
      HAZARD(plain_add_to_d, "global-race", "add"),
      HAZARD(zeroes_d_in_the_kernel, "global-race", "zero", "atomic"),
      HAZARD(no_threadfence, "global-race", "slice_store", "slice_load"),
      HAZARD(no_barrier_before_ticket, "global-race", "slice_store", "slice_load"),
      HAZARD(no_barrier_after_ticket, "race unwritten", "last_load"),
      HAZARD(misaligned_vector_load, "misaligned", "vector"),
  };
  expect_all_found("split_k.cu", hazards, TB_COUNT(hazards));
}

TEST(Hazards, in_a_cp_async_pipeline) {
  static const hazard hazards[] = {
      HAZARD(no_wait, "missing-wait", "copy", "read"),
      HAZARD(waits_for_too_few_groups, "missing-wait", "copy", "read"),
      HAZARD(no_commit, "missing-wait", "copy", "read"),
      HAZARD(no_empty_commits_at_the_end, "missing-wait", "copy", "read"),
      HAZARD(barrier_before_wait, "missing-wait", "copy", "read"),
      HAZARD(copies_before_barrier, "early-reuse missing-wait", "copy", "read"),
      HAZARD(copies_past_k, "out-of-range", "copy"),
      HAZARD(misaligning_padding, "misaligned", "copy"),
      HAZARD(ldmatrix_in_half_a_warp, "divergence", "read"),
      HAZARD(no_barrier_before_epilogue, "race early-reuse", "stage_sums", "read"),
      HAZARD(no_barrier_in_epilogue, "race", "stage_sums", "store"),
  };
  expect_all_found("multistage.cu", hazards, TB_COUNT(hazards));
}

TEST(Hazards, in_a_hopper_gemm) {
  static const hazard hazards[] = {
      HAZARD(no_sync_after_init, "mbarrier", "wait"),
      HAZARD(block_sync_after_init, "absent-peer", "produce"),
      HAZARD(expects_too_few_bytes, "mbarrier", "produce"),
      HAZARD(expects_too_many_bytes, "deadlock", "wait"),
      HAZARD(no_wait_for_full, "missing-wait", "wgmma", "produce"),
      HAZARD(parity_never_flips, "missing-wait", "wgmma", "produce"),
      HAZARD(no_wait_for_empty, "mbarrier", "produce"),
      HAZARD(releases_before_wgmma_ends, "early-reuse", "wgmma", "produce"),
      HAZARD(releases_own_block_only, "early-reuse mbarrier", "produce"),
      HAZARD(no_wgmma_fence, "wgmma-fence", "wgmma"),
      HAZARD(no_last_wgmma_wait, "accumulator-in-flight", "wgmma", "stage_sums"),
      HAZARD(no_proxy_fence, "proxy-fence", "store", "stage_sums"),
      HAZARD(no_barrier_before_store, "store-before-sync", "store", "stage_sums"),
      HAZARD(no_wait_for_store, "exit-in-flight", "store"),
      HAZARD(no_sync_before_exit, "absent-peer", "release"),
  };
  expect_all_found("hopper.cu", hazards, TB_COUNT(hazards));
}
