/* The dynamic families' cost model, against the timings that it was fitted to. */
#include "common/shim.h"
#include "fit/timings.h"

#include <stdio.h>
#include <stdlib.h>

TEST(CostModel, chooses_nearly_the_quickest_of_the_recorded_timings) {
  FILE *unpacked = popen("gzip -dc '" TB_SOURCE_DIR "/test/fit/h100.csv.gz'", "r");
  ASSERT(unpacked);
  char path[32];
  snprintf(path, sizeof path, "/dev/fd/%d", fileno(unpacked));
  tb_timings timings;
  const tilebed_status status = tb_timings_read(path, &timings);
  EXPECT_EQ(pclose(unpacked), 0);
  EXPECT_THAT(status == TILEBED_OK, "%s", tilebed_last_error());
  const tb_regret regret = tb_timings_regret(&timings, &tb_dynamic_fitted);
  free(timings.items);
  EXPECT(regret.problems >= 200);
  EXPECT_THAT(regret.mean < 0.045, "choices are %.1f%% off the quickest", 100 * regret.mean);
  EXPECT_THAT(regret.error < 0.11, "estimates err by %.1f%%", 100 * regret.error);
}
