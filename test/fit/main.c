/* tilebed-fit TIMINGS.csv... > fitted.c: fits the constants of lib/plan/cost_constants.h, starting from those
 * that it was built with. */
#include "fit/fit.h"

#include <stdio.h>

enum { STEPS = 30 };

static void report(const char *when, const tb_timings *timings, const tb_cost_constants *constants) {
  const tb_regret r = tb_timings_regret(timings, constants);
  fprintf(
      stderr,
      "%s: on %zu problems, choices are %.1f%% off the quickest (worst %.0f%%); estimates err by %.1f%%\n",
      when, timings->problem_count, 100 * r.mean, 100 * r.worst, 100 * r.error);
}

#define PRINT_CONSTANT(name) printf("    ." #name " = %.4g,\n", fitted.name);

int main(int argc, char **argv) {
  tb_timings timings = {0};
  tilebed_status status = TILEBED_OK;
  for (int i = 1; i < argc && status == TILEBED_OK; i++) status = tb_timings_read(argv[i], &timings);
  if (argc < 2 || status != TILEBED_OK) {
    fprintf(stderr, "tilebed-fit: %s\n",
            argc < 2 ? "give one or more files of timings" : tilebed_last_error());
    tb_timings_free(&timings);
    return 2;
  }
  report("before", &timings, &tb_fitted);
  const tb_cost_constants fitted = tb_fit(&timings, &tb_fitted, STEPS);
  report("after", &timings, &fitted);
  printf("/* Written by tilebed-fit. */\n#include \"plan/cost_constants.h\"\n\n"
         "const tb_cost_constants tb_fitted = {\n");
  TB_COST_CONSTANTS(PRINT_CONSTANT)
  printf("};\n");
  tb_timings_free(&timings);
  return 0;
}
