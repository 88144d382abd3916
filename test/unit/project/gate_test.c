/* CTest as a merge gate. These run a second CTest over this suite's own registration script. */
#include "common/shell.h"
#include "common/shim.h"

#define SMALL "SM80_Device_Gemm_f32n_f32t_f32t_simt_f32_64x64x8_32x64x1"

static tb_shell_result ctest(const char *environment, const char *arguments) {
  tb_shell_write("CTestTestfile.cmake", "include([=[" TB_TEST_SCRIPT "]=])\n");
  return tb_shell(
      "unset TILEBED_GATE TILEBED_GATE_WITNESS CTEST_RESOURCE_GROUP_0_GPUS; ctest() { %s '" TB_CTEST
      "' \"$@\"; }; names() { ctest -N \"$@\" | sed -n 's/^ *Test *#[0-9]*: //p' | sort; }; %s",
      environment, arguments);
}

TEST(Gating, the_cases_in_ctest_are_those_that_the_command_lists) {
  EXPECT_EXIT(ctest("", "names -L '^case$' -LE dispatcher >tests; " TILEBED
                        "list | sort | comm -13 tests - >missing; test ! -s missing"),
              0, "");
  EXPECT_STREQ(ctest("", "names -R '^" SMALL "$' -L sm80 -L gemm").output, SMALL "\n");
  EXPECT_EXIT(ctest("", "names -L sm90 >labelled; names -R ^SM90_ | cmp - labelled && test -s labelled"), 0,
              "");
}

TEST(Gating, the_sample_is_small_and_has_every_word_of_the_cases) {
  /* Less the tiles, the layouts' letters, the numbers of options, and the words that a canonical name drops.
   */
  EXPECT_EXIT(ctest("", "words() { tr _ '\\n' | grep -v '[0-9]x[0-9]' | "
                        "grep -vxE 'align[0-9]+|tensorop|warpspecialized|[lr]s|nu|un' | "
                        "sed -E '/^(stages|middle)/d; s/([0-9])[a-z]$/\\1/' | sort -u; }; "
                        "names -R '^SM[0-9]' >all; names -R '^SM[0-9]' -LE extended >sample; "
                        "words <all >expected; words <sample | diff expected - && "
                        "test $(($(wc -l <sample) * 4)) -lt $(wc -l <all) && cat expected"),
              0, "SM90");
}

/* A renamed suite would otherwise drop out of the GPU gate or the sanitizer's run in silence. The package's
 * tests are registered elsewhere. */
TEST(Gating, every_name_in_a_presets_filter_selects_a_test) {
  EXPECT_EXIT(ctest("",
                    "names >all; grep -oP '\"include\": {\"name\": \"\\K[^\"]*' '" TB_SOURCE_DIR
                    "/CMakePresets.json' | "
                    "sed 's/^^(//; s/)\\[.]$//' | tr '|' '\\n' | grep -v Package >parts && "
                    "while read -r part; do grep -qE \"$part\" all || ! echo \"$part\" || exit; done <parts"),
              0, "");
}

TEST(Gating, shards_cover_every_case_once) {
  EXPECT_EXIT(ctest("TILEBED_GATE=sim",
                    "for i in 1 2 3; do names -I $i,,3; done | grep -v '^Gate\\.' | sort >shards; "
                    "names | grep -v '^Gate\\.' | cmp - shards && test -s shards"),
              0, "");
}

TEST(Gating, passes_when_a_case_passed) {
  EXPECT_EXIT(ctest("TILEBED_GATE=sim", "ctest -R '^" SMALL "$'"), 0, "Gate.some_case_passed");
}

TEST(Gating, fails_when_no_case_ran) {
  EXPECT_EXIT(ctest("TILEBED_GATE=sim", "ctest -R CaseList.expands --output-on-failure"), 8,
              "No case passed on the sim");
}

TEST(Gating, fails_without_a_gpu) {
  EXPECT_EXIT(ctest("TILEBED_GATE=gpu CUDA_VISIBLE_DEVICES=", "ctest -R '^" SMALL "$'"), 8,
              "Gate.has_a_gpu (Failed)");
}

/* The simulator cannot build a kernel without NVRTC. */
TEST(Gating, junit_carries_the_replay_line) {
  const tb_shell_result result =
      ctest("TILEBED_GATE=sim TILEBED_CACHE_DIR=$PWD/empty TILEBED_NVRTC=/dev/null",
            "ctest -R '^" SMALL "$' --output-junit junit.xml >log; cat junit.xml");
  EXPECT_EXIT(result, 0, " check " SMALL " --device sim --level gate --seed ");
}

/* The fake driver has two GPUs. It runs no kernel, so the cases fail, but they say where. */
TEST(Gating, spreads_cases_over_the_gpus) {
  const tb_shell_result result =
      ctest("TILEBED_GATE=gpu LD_LIBRARY_PATH=$(dirname '" TB_FAKE_DRIVER "')",
            "ctest -j 2 --output-on-failure -R '^SM80.*f32n_f32t_f32t_simt_f32_64x(64|128)x8_32x64x1$'");
  EXPECT_EXIT(result, 8, "--device gpu:0");
  EXPECT_CONTAINS(result.output, "--device gpu:1");
}

TEST(Gating, a_case_that_the_device_cannot_run_is_skipped_not_passed) {
  EXPECT_EXIT(ctest("TILEBED_DEVICE=sim:80", "ctest -L sm90 -I 1,1"), 0, "(Skipped)");
}
