/* `tilebed bench` on a user's GEMM. The tests read its verdicts, and never its times. */
#include "common/shell.h"
#include "common/shim.h"

#include <string.h>

#define BENCH TILEBED "bench --device sim --size 40x50x600 "

/* The testbed's own call before the timing is the first in its process, and comes out right. */
static const char cheat[] = "#include <stdlib.h>\n#include <string.h>\n#include <tilebed/subject.h>\n"
                            "static int has(const char *name) { return !strcmp(getenv(\"CHEAT\"), name); }\n"
                            "static tilebed_status run(const tilebed_problem *p, void *context) {\n"
                            "  static float kept[40 * 50];\n"
                            "  static int calls;\n"
                            "  const int late = ++calls > 3;\n"
                            "  const float *a = p->a.data, *b = p->b.data;\n"
                            "  if (late && has(\"skips\")) return TILEBED_OK;\n"
                            "  for (int i = 0; i < 40 * 50 && !(late && has(\"caches\")); i++) {\n"
                            "    kept[i] = 0;\n"
                            "    for (int l = late && has(\"shortens\"); l < p->k; l++) kept[i] += a[i / 50 "
                            "* p->k + l] * b[l * 50 + i % 50];\n"
                            "    if (late && has(\"narrows\")) kept[i] = (kept[i] + 65536) - 65536;\n"
                            "  }\n"
                            "  memcpy(p->d.data, kept, sizeof kept);\n"
                            "  return TILEBED_OK;\n"
                            "}\n"
                            "const tilebed_subject tilebed_subject_under_test = {TILEBED_SUBJECT_VERSION, "
                            "\"mine\", run, .layouts = 1};\n";

TEST(BenchSubject, cheating_once_the_timing_starts_is_caught) {
  tb_shell_write("cheat.c", cheat);
  EXPECT_EXIT(tb_shell(TB_CC " -O1 -shared -fPIC -I '" TB_SOURCE_DIR "/lib/include' cheat.c -o cheat.so"), 0,
              "");
  EXPECT_EXIT(tb_shell("CHEAT=never " BENCH "--subject cheat.so"), 0, "1 verified, 0 failed");
  for (const char *const *way = (const char *[]){"skips", "caches", "shortens", "narrows", NULL}; *way;
       way++) {
    const tb_shell_result result = tb_shell("CHEAT=%s " BENCH "--subject cheat.so", *way);
    EXPECT_EXIT(result, 1, "mine wrong: in a timed call");
    EXPECT(!strstr(result.output, "TFLOP/s"));
  }
}

TEST(BenchSubject, a_wrong_or_crashing_subject_is_not_timed) {
  EXPECT_EXIT(tb_shell("FAULT=last_tiles " BENCH "--subject '" TB_FAULTY_SUBJECT "'"), 1,
              "not timed, because");
  EXPECT_EXIT(tb_shell("FAULT=crash " BENCH "--size 8x8x6 --subject '" TB_FAULTY_SUBJECT "'"), 1,
              "1 verified, 1 failed");
}

TEST(BenchSubject, a_problem_outside_its_domain_is_refused) {
  EXPECT_EXIT(tb_shell(BENCH "--set layout=nt --subject '" TB_FAULTY_SUBJECT "'"), 3,
              "does not take these layouts");
  EXPECT_EXIT(tb_shell(BENCH "--alignment 16 --subject '" TB_FAULTY_SUBJECT "'"), 3, "refused");
  EXPECT_EXIT(tb_shell(BENCH "--set input=f16 --subject '" TB_FAULTY_SUBJECT "'"), 3,
              "no problem has a subject's types");
}

TEST(BenchSubject, a_blas_is_timed_without_a_gpu) {
  EXPECT_EXIT(
      tb_shell(BENCH "--set beta=0.5 --cblas '" TB_NAIVE_CBLAS "' --csv out.csv --json out.json --report ."),
      0, "    cblas_sgemm: ");
  EXPECT_EXIT(tb_shell("grep -c 'subject,subject_us$\\|,cblas_sgemm,[0-9.]*$' out.csv"), 0, "2\n");
  EXPECT_EXIT(tb_shell("cat out.json"), 0, "\"cblas_sgemm/all/f32>f32 nn 40x50x600");
  EXPECT_EXIT(tb_shell(BENCH "--vs cublas --cblas '" TB_NAIVE_CBLAS "'"), 3, "timing needs a GPU");
}
