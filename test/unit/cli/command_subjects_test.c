/* Other people's GEMMs through the command: loading them, surviving them and explaining their failures. */
#include "cli/command.h"
#include "common/shell.h"
#include "common/shim.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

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

TEST(Subjects, a_hang_is_cut_short_and_the_sweep_goes_on) {
  const tb_shell_result result = tb_shell("FAULT=hang " CHECK_FAULTY "--timeout 1");
  EXPECT_EXIT(result, 1, "The hang check rejected");
  EXPECT(!strstr(result.output, "not run"));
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

TEST(Subjects, a_crash_at_a_huge_leading_dimension_is_named) {
  EXPECT_CONTAINS(report_of("offsets", ""), "only with a huge leading dimension");
}

TEST(Subjects, a_failure_names_the_limit_that_excuses_it) {
  EXPECT_CONTAINS(report_of("reads_c", ""), "excused by: --limits reads_c (");
  EXPECT_EXIT(tb_shell("FAULT=reads_c " CHECK_FAULTY "--limits Reads-C"), 0,
              ") for f32, layouts ttt, may read C at beta = 0; reached ");
  EXPECT_EXIT(tb_shell("FAULT=reads_c " CHECK_FAULTY "--limits reads_c --replay m=9,n=9,k=9,projected=1"), 0,
              "PASS");
  EXPECT(!strstr(report_of("varies", ""), "excused"));
}

TEST(Subjects, a_replay_line_keeps_the_domain) {
  EXPECT_CONTAINS(report_of("padding", "--multiples 2x3x4 --alignment 8"),
                  " --multiples 2x3x4 --alignment 8 ");
}

TEST(Subjects, a_crash_among_wrong_results_is_not_said_to_vary) {
  const char *report = report_of("padding", "--multiples 2x3x4 --alignment 8");
  EXPECT_CONTAINS(report, "The crash check rejected");
  EXPECT_THAT(!strstr(report, "varies"), "%s", report);
}

TEST(Subjects, the_widest_domain_is_discovered) {
  const tb_shell_result result = tb_shell("FAULT=tutorial " CHECK_FAULTY "--discover");
  EXPECT_EXIT(result, 0, "declare: --limits packed,reads_c --multiples 16x1x1\n");
  EXPECT_CONTAINS(result.output, ".limits = TILEBED_ONLY_PACKED | TILEBED_READS_C, .m_multiple = 16,\n");
  EXPECT_EXIT(tb_shell("FAULT=at_most_40 " CHECK_FAULTY "--discover"), 0, "declare: --max-size 40\n");
  EXPECT_EXIT(tb_shell(CHECK_FAULTY "--discover"), 0, "needs no further limits");
  EXPECT_EXIT(tb_shell("FAULT=varies " CHECK_FAULTY "--discover"), 1, "No limit excuses");
}

TEST(Subjects, a_bad_domain_is_refused_with_its_cause) {
  EXPECT_EXIT(tb_shell(CHECK_FAULTY "--limits paced"), 2, "alpha_one,beta_zero,packed");
  EXPECT_EXIT(tb_shell(CHECK_FAULTY "--layouts tt"), 2, "for A, B and D, not 'tt'");
  EXPECT_EXIT(tb_shell(CHECK_FAULTY "--multiples 4x4"), 2, "MxNxK");
  EXPECT_EXIT(tb_shell(CHECK_FAULTY "--alignment 24"), 2, "power of two");
  EXPECT_EXIT(tb_shell(CHECK_FAULTY "--multiples 64 --max-size 32"), 2, "max_size is 32");
  EXPECT_EXIT(tb_shell(CHECK_FAULTY "--types f64"), 2, "no subject with the types");
  EXPECT_EXIT(tb_shell(TILEBED "check --limits packed"), 2, "own kernels take no --limits");
}

TEST(Subjects, one_library_may_hold_many) {
  tb_shell_write(
      "two.c",
      "#include <tilebed/subject.h>\n"
      "static tilebed_status idle(const tilebed_problem *p, void *c) { return TILEBED_OK; }\n"
      "static const tilebed_subject x = {1, \"x[0]\", idle}, y = {1, NAME, idle, .a = TILEBED_F64};\n"
      "const tilebed_subject *const tilebed_subjects_under_test[] = {&x, &y, 0};\n");
  const char *build = "'" TB_CC "' -shared -fPIC -I '" TB_SOURCE_DIR "/lib/include' two.c -o two.so -DNAME=";
  EXPECT_STREQ(tb_shell("%s'\"y\"' && " TILEBED "list --subject two.so", build).output, "x[0]\ny\n");
  EXPECT_EXIT(tb_shell(TILEBED "check --subject two.so --replay m=1,n=1,k=1 'x[0]'"), 1, "FAIL  x[0]");
  EXPECT_EXIT(tb_shell(TILEBED "check --subject two.so --replay m=1,n=1,k=1 --types f64"), 1, "FAIL  y");
  EXPECT_EXIT(tb_shell("%s'\"x[0]\"' && " TILEBED "check --subject two.so", build), 2,
              "two of the library's subjects");
}

TEST(Subjects, work_left_on_another_stream_fails_on_a_gpu) {
  if (strncasecmp(tb_choose_device(NULL), "sim", 3) == 0) SKIP("streams overlap only on a GPU");
  const tb_shell_result result = tb_shell(
      TILEBED
      "check --cuda '" TB_SOURCE_DIR
      "/test/subjects/stream_cheats.cu' --level quick 'right*' side_stream not_joined default_stream");
  EXPECT_EXIT(result, 1, "\n2 passed, 3 failed, 0 skipped\n");
  EXPECT(!strstr(result.output, "FAIL  right"));
}

TEST(Subjects, results_are_written_as_json) {
  const tb_shell_result result = tb_shell("FAULT=reads_c " CHECK_FAULTY "--json - 2>/dev/null");
  EXPECT_EXIT(result, 1, "\"passed\": 0, \"failed\": 1,");
  EXPECT(result.output[0] == '{' && strstr(result.output, "]}]}\n"));
  EXPECT_CONTAINS(result.output, "{\"check\": \"poison\"");
  EXPECT_CONTAINS(result.output, "\"excused_by\": \"--limits reads_c\"");
  EXPECT_CONTAINS(result.output, "it'\\u005c''s faulty");
  EXPECT_EXIT(tb_shell(CHECK_FAULTY "--json absent/out.json"), 2, "cannot write absent/out.json");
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
  EXPECT_EXIT(tb_shell(TILEBED "check --cblas '" TB_NAIVE_CBLAS "' --budget 0"), 0,
              "large problems\n1 passed, 0 failed, 0 skipped\n");
}

TEST(Cblas, a_fortran_symbol_with_wide_integers_passes) {
  const tb_shell_result result =
      tb_shell(TILEBED "check --cblas '" TB_NAIVE_CBLAS "' my_sgemm_64_ --level quick");
  EXPECT_EXIT(result, 0, "for f32, all layouts, may round beta / alpha");
}

TEST(Cblas, both_spellings_of_a_transpose_are_tried) {
  EXPECT_EXIT(tb_shell("FORGET_CONJUGATE=1 " TILEBED "check --cblas '" TB_NAIVE_CBLAS "' --level quick"), 1,
              "FAIL  cblas_sgemm");
}

/* Checks the real GEMMs of one of the system's libraries at `gate`, or skips the test. */
static tb_shell_result check_installed(const char *library) {
  if (tb_shell("test -r '" TB_SYSTEM_LIBRARIES "/%s'", library).status != 0)
    SKIP("%s is not installed", library);
  return tb_shell(TILEBED "check --cblas '" TB_SYSTEM_LIBRARIES "/%s' 'cblas_[sd]gemm' --budget 0", library);
}

TEST(Cblas, netlib_passes) { EXPECT_EXIT(check_installed("blas/libblas.so.3"), 0, "\n2 passed, 0 failed"); }

TEST(Cblas, openblas_passes) { EXPECT_EXIT(check_installed("libopenblas.so.0"), 0, "\n2 passed, 0 failed"); }

/* It may fail only by the overrun that a program without the testbed shows too, and must fail where that
 * does. */
TEST(Cblas, blis_passes_unless_it_reads_past_c) {
  const bool overruns = tb_shell("ulimit -c 0; '" TB_READ_PAST_C "' libblis.so.4").status == 128 + SIGSEGV;
  const tb_shell_result result = check_installed("libblis.so.4");
  EXPECT_EXIT(result, overruns, "PASS  cblas_dgemm");
  if (overruns) EXPECT_CONTAINS(result.output, "only when buffers touch unmapped pages");
  for (const char *at = result.output; (at = strstr(at, "\n  The ")); ++at)
    EXPECT_THAT(strstr(at, "\n  The crash check") == at, "%s", result.output);
}
