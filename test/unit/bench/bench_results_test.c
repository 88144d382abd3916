/* The means, and each form in which results are written. */
#include "base/arithmetic.h"
#include "bench/formats.h"
#include "common/shim.h"

#include <math.h>
#include <string.h>

#define HOSTILE "=<b>\"\\"

static char text[1 << 16];

static FILE *open_text(void) { return fmemopen(text, sizeof text, "w"); }

/* Each problem is 2e9 operations and 12e6 bytes. */
static tb_bench_results sample(void) {
  static const struct {
    const char *class_name;
    tb_result_status ours, peer;
    double peer_us;
  } rows[] = {
      {"first", TB_VERIFIED, TB_VERIFIED, 50}, {HOSTILE, TB_VERIFIED, TB_VERIFIED, 800},
      {"first", TB_VERIFIED, TB_WRONG, 800},   {"first", TB_VERIFIED, TB_REFUSED, 0},
      {"first", TB_WRONG, TB_VERIFIED, 9000},  {"alone", TB_NO_ROOM, TB_NOT_ASKED, 0},
  };
  static tb_benchmark benchmarks[TB_COUNT(rows)];
  static tb_bench_result items[TB_COUNT(rows)];
  for (size_t at = 0; at < TB_COUNT(rows); at++) {
    benchmarks[at] = tb_benchmark_of_size(1000, 1000, 1000);
    snprintf(benchmarks[at].class_name, TB_CLASS_BYTES, "%s", rows[at].class_name);
    ASSERT_OK(tb_benchmark_complete(&benchmarks[at]));
    items[at] = (tb_bench_result){
        &benchmarks[at],
        .ours = {.status = rows[at].ours, .us = 100, .calls = 7, .name = "name", .note = "why\n<"},
        .peer = {.status = rows[at].peer, .us = rows[at].peer_us, .calls = 7, .name = "Lt1"}};
  }
  return (tb_bench_results){
      .device = "card", .peer = "cuBLAS 1", .bandwidth = 3e12, .items = items, .count = TB_COUNT(rows)};
}

static bool near(double value, double expected) { return fabs(value / expected - 1) < 1e-12; }

TEST(BenchResults, refusals_and_our_wrong_results_stay_out_of_the_means) {
  const tb_bench_results results = sample();
  size_t cursor = 0;
  tb_class_summary first, second, third;
  ASSERT(tb_next_class(&results, &cursor, &first) && tb_next_class(&results, &cursor, &second) &&
         tb_next_class(&results, &cursor, &third) && !tb_next_class(&results, &cursor, &third));
  EXPECT(first.problems == 4 && first.verified == 3 && first.compared == 2 && first.refused == 1);
  EXPECT(near(first.ratio, 2) && near(first.tflops, 20) && near(first.gb_per_s, 120));
  EXPECT(first.worst == &results.items[0]);
  EXPECT(near(second.ratio, 8) && third.ratio == 0 && !third.worst);
  int classes;
  EXPECT(near(tb_overall_ratio(&results, &classes), 4) && classes == 2);
}

TEST(BenchResults, the_table_says_what_went_wrong) {
  const tb_bench_results results = sample();
  FILE *file = open_text();
  for (size_t at = 0; at < results.count; at++) tb_table_row(file, &results, &results.items[at], false);
  tb_table_summary(file, &results);
  fclose(file);
  EXPECT_CONTAINS(text, "tilebed wrong: why");
  EXPECT_CONTAINS(text, "tilebed no room: why");
  EXPECT_CONTAINS(text, "cuBLAS wrong:");
  EXPECT_CONTAINS(text, " 2.000  4.250  0.500  f32>f32 nn 1000x1000x1000\n");
  EXPECT_CONTAINS(text, "Mean of these 2 classes' ratios: 4.000");
}

TEST(BenchResults, csv) {
  const tb_bench_results results = sample();
  const tb_columns columns = tb_columns_for(&(tb_benchmarks){0});
  FILE *file = open_text();
  tb_results_csv_head(file, columns, false);
  for (size_t at = 0; at < results.count; at++) tb_results_csv_row(file, columns, &results.items[at]);
  fclose(file);
#define PROBLEM ",f32,f32,f32,nn,1000,1000,1000,1,graph,name,"
  EXPECT_STREQ(text, "class,input,output,accumulator,layout,m,n,k,batch,timing,"
                     "kernel,us,tflops,gb_per_s,cublas_us,ratio,verified\n"
                     "first" PROBLEM "100.000,20,120,50.000,0.5000,yes\n"
                     "\"'=<b>\"\"\\\"" PROBLEM "100.000,20,120,800.000,8.0000,yes\n"
                     "first" PROBLEM "100.000,20,120,800.000,8.0000,ours only\n"
                     "first" PROBLEM "100.000,20,120,refused,,yes\n"
                     "first" PROBLEM "100.000,20,120,9000.000,,no\n"
                     "alone" PROBLEM ",,,,,no room\n");
}

static int occurrences(const char *part) {
  int count = 0;
  for (const char *at = text; (at = strstr(at, part)); at++) count++;
  return count;
}

TEST(BenchResults, json_holds_the_verified_results) {
  const tb_bench_results results = sample();
  FILE *file = open_text();
  tb_results_json(file, &results);
  fclose(file);
  EXPECT_CONTAINS(text, "[\n    {\"name\": \"tilebed/first/f32>f32 nn 1000x1000x1000\", ");
  EXPECT_CONTAINS(text, "\"cublas/=<b>\\u0022\\u005c/f32>f32 nn 1000x1000x1000\"");
  EXPECT_CONTAINS(
      text, "\"iterations\": 7, \"real_time\": 100, \"cpu_time\": 100, \"time_unit\": \"us\", \"M\": 1000, "
            "\"N\": 1000, \"K\": 1000, \"num_elements\": 1000000000, \"flops\": 2e+13");
  EXPECT_EQ(occurrences("run_name"), 4 + 3);
  EXPECT_CONTAINS(text, "\"label\": \"Lt1\"}\n  ]\n}\n");
}

TEST(BenchResults, the_page_plots_each_result_and_keeps_text_as_text) {
  const tb_bench_results results = sample();
  FILE *file = open_text();
  tb_results_page(file, &results);
  fclose(file);
  EXPECT_EQ(occurrences("<svg"), 2);
  EXPECT_EQ(occurrences("class=\"loss\""), 1);
  EXPECT_EQ(occurrences("class=\"ours\""), 2 + 4);
  EXPECT_EQ(occurrences("class=\"peer\""), 3);
  EXPECT_CONTAINS(text, "mean 2.00, median 4.25, worst 0.50");
  EXPECT_EQ(occurrences("<b>") + occurrences("nan") + occurrences("http") + occurrences("<script"), 0);
}
