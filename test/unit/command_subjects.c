/* Other people's GEMMs through the command: loading them, surviving them and explaining their failures. */
#include "base/arithmetic.h"
#include "common/shell.h"
#include "common/shim.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define CHECK_FAULTY TILEBED "check --subject '" TB_FAULTY_SUBJECT "' --level quick "

/* Expects the failure, then runs its first replay line from another folder: it must fail with the fault, and
 * pass without. Returns the report, which lasts until the next call. */
static const char *report_of(const char *fault, const char *options) {
  static char report[1 << 16];
  const tb_shell_result result = tb_shell("cp '" TB_FAULTY_SUBJECT "' \"it's \\$mine.so\"; FAULT=%s " TILEBED
                                          "check --subject \"it's \\$mine.so\" --level quick %s",
                                          fault, options);
  EXPECT_EXIT(result, 1, "\n0 passed, 1 failed, 0 skipped\n");
  snprintf(report, sizeof report, "%s", result.output);

  const char *replay = strstr(report, "replay: ");
  ASSERT_THAT(replay, "%s", report);
  replay += strlen("replay: ");
  const int length = (int)strcspn(replay, "\n");
  EXPECT_EXIT(tb_shell("cd /; FAULT=%s %.*s", fault, length, replay), 1, "0 passed, 1 failed");
  EXPECT_EXIT(tb_shell("cd /; %.*s", length, replay), 0, "1 passed, 0 failed");
  return report;
}

TEST(Subjects, a_crash_is_shrunk_and_the_sweep_goes_on) {
  const char *report = report_of("crash", "");
  EXPECT_CONTAINS(report, "The crash check rejected");
  EXPECT_CONTAINS(report, "signal 9");
  EXPECT_CONTAINS(report, "x5:");
  EXPECT(!strstr(report, "not run"));
}

TEST(Subjects, exiting_with_success_is_a_crash) {
  EXPECT_CONTAINS(report_of("exit", ""), "only when k is 0");
}

TEST(Subjects, a_hang_is_cut_short) {
  const tb_shell_result result = tb_shell("FAULT=hang " CHECK_FAULTY "--timeout 1 --replay m=2,n=2,k=0");
  EXPECT_EXIT(result, 1, "The hang check rejected 1 problem");
  EXPECT_CONTAINS(result.output, "--timeout 1 --replay");
}

TEST(Subjects, a_refusal_is_a_failure) { EXPECT_CONTAINS(report_of("refuse", ""), "x21x"); }

TEST(Subjects, a_fault_in_the_last_tiles_is_named_and_drawn) {
  const char *report = report_of("last_tiles", "");
  EXPECT_CONTAINS(report, "1x1x1");
  EXPECT_CONTAINS(report, "only when m leaves a partial tile; only the last row of tiles\n");
  EXPECT_CONTAINS(report, "................|................|.\n      ----------------+----------------+-\n  "
                          "    ################|");
}

TEST(Subjects, a_fault_that_needs_padding_is_named) {
  EXPECT_CONTAINS(report_of("padding", ""), "only with padding in A");
}

TEST(Subjects, a_fault_that_needs_beta_zero_is_named) {
  EXPECT_CONTAINS(report_of("reads_c", ""), "only when beta is 0");
}

TEST(Subjects, a_fault_that_varies_is_named) {
  EXPECT_CONTAINS(report_of("varies", ""), "pattern: varies between runs");
}

TEST(Subjects, a_fault_that_needs_earlier_calls_replays_them) {
  const char *report = report_of("wears_out", "");
  EXPECT_CONTAINS(report, "needs the calls before it");
  EXPECT_CONTAINS(report, "--count");
}

TEST(Subjects, cannot_write_in_the_report) {
  const tb_shell_result result = tb_shell("FAULT=chatter " CHECK_FAULTY "--count 3 2>/dev/null");
  EXPECT_EXIT(result, 0, "\n1 passed, 0 failed, 0 skipped\n");
  EXPECT(!strstr(result.output, "9 failed"));
}

TEST(Subjects, the_page_stands_alone_and_keeps_names_as_text) {
  EXPECT_EXIT(tb_shell("FAULT=last_tiles " CHECK_FAULTY "--report new/folder"), 1, "");
  const char *page = tb_shell("cat new/folder/index.html").output;
  EXPECT_CONTAINS(page, "&#60;b&#62;it&#39;s faulty");
  EXPECT_CONTAINS(page, "<svg");
  EXPECT_CONTAINS(page, "only the last row of tiles");
  EXPECT_CONTAINS(page, "--replay");
  EXPECT(!strstr(page, "<b>it") && !strstr(page, "src=") && !strstr(page, "http"));
}

/* The heading appears once the subject is open, and the subject then hangs until the signal. */
TEST(Subjects, an_interrupted_run_reports_and_leaves_no_worker) {
  const tb_shell_result result = tb_shell(
      "FAULT=hang " CHECK_FAULTY "--timeout 600 --report stopped >log & command=$!; "
      "until grep -qs Checking log || ! kill -0 $command; do sleep 0.1; done; "
      "worker=$(cat /proc/$command/task/*/children); kill -TERM $command; wait $command; status=$?; "
      "cat log stopped/index.html; test -n \"$worker\" && ! kill -0 $worker 2>/dev/null && exit $status");
  EXPECT_EXIT(result, 143, "Stopped early, with 1 unfinished.\n0 passed, 0 failed, 0 skipped\n");
  EXPECT_CONTAINS(result.output, "UNFINISHED");
}

TEST(Subjects, the_wrong_library_gets_a_plain_message) {
  EXPECT_EXIT(tb_shell(TILEBED "check --cblas absent.so"), 2, "cannot load absent.so");
  EXPECT_EXIT(tb_shell(TILEBED "check --cblas '" TB_FAULTY_SUBJECT "'"), 2,
              "neither cblas_sgemm nor cblas_dgemm");
  EXPECT_EXIT(tb_shell(TILEBED "check --subject '" TB_NAIVE_CBLAS "'"), 2,
              "does not export tilebed_subject_under_test");
  EXPECT_EXIT(tb_shell(TILEBED "check --cblas '" TB_NAIVE_CBLAS "' cblas_dgemm"), 3,
              "no subject that matches");
  EXPECT_EXIT(tb_shell("FAULT=crash_on_load " CHECK_FAULTY), 3,
              "while loading the library, the process was ended by signal 9");
}

TEST(Cblas, a_naive_loop_passes) {
  EXPECT_EXIT(tb_shell(TILEBED "check --cblas '" TB_NAIVE_CBLAS "'"), 0, "\n1 passed, 0 failed, 0 skipped\n");
}

TEST(Cblas, both_spellings_of_a_transpose_are_tried) {
  EXPECT_EXIT(tb_shell("FORGET_CONJUGATE=1 " TILEBED "check --cblas '" TB_NAIVE_CBLAS "' --level quick"), 1,
              "FAIL  cblas_sgemm");
}

static void check_installed_blas(const void *path) {
  if (access(path, R_OK) != 0) SKIP("%s is not installed", (const char *)path);
  EXPECT_EXIT(tb_shell(TILEBED "check --jobs 1 --cblas %s", (const char *)path), 0,
              "\n2 passed, 0 failed, 0 skipped\n");
}

TEST_GENERATOR(installed_blas) {
  static const char *const libraries[][2] = {{"netlib_passes", TB_SYSTEM_LIBRARIES "/blas/libblas.so.3"},
                                             {"openblas_passes", TB_SYSTEM_LIBRARIES "/libopenblas.so.0"},
                                             {"blis_passes", TB_SYSTEM_LIBRARIES "/libblis.so.4"}};
  for (size_t i = 0; i < TB_COUNT(libraries); ++i)
    tb_test_register(&(tb_test){
        .suite = "Cblas", .name = libraries[i][0], .run = check_installed_blas, .context = libraries[i][1]});
}
