/* Rates, ratios and means. */
#include "bench/results.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *tb_result_status_name(tb_result_status status) {
  static const char *const names[] = {
      [TB_NOT_ASKED] = "",         [TB_REFUSED] = "refused", [TB_NO_ROOM] = "no room",
      [TB_CALL_FAILED] = "failed", [TB_WRONG] = "wrong",     [TB_UNVERIFIED] = "unverified",
      [TB_VERIFIED] = "verified"};
  return names[status];
}

double tb_tflops(const tb_benchmark *benchmark, const tb_timing *timing) {
  return tb_problem_flops(&benchmark->problem) / timing->us / 1e6;
}

double tb_gb_per_s(const tb_benchmark *benchmark, const tb_timing *timing) {
  return tb_problem_bytes(&benchmark->problem) / timing->us / 1e3;
}

double tb_result_ratio(const tb_bench_result *result) {
  return result->ours.status == TB_VERIFIED && tb_timed(&result->peer) ? result->peer.us / result->ours.us
                                                                       : 0;
}

static int ascending(const void *left, const void *right) {
  return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

double tb_median(double *values, int count) {
  qsort(values, (size_t)count, sizeof *values, ascending);
  return count ? (values[(count - 1) / 2] + values[count / 2]) / 2 : 0;
}

static double mean_of(double sum_of_logs, int count) { return count ? exp(sum_of_logs / count) : 0; }

static tb_class_summary summarise(const tb_bench_results *results, const char *name) {
  tb_class_summary summary = {.name = name};
  double ratios[TB_MAX_BENCHMARKS];
  for (const tb_bench_result *result = results->items; result < results->items + results->count; result++) {
    if (strcmp(result->benchmark->class_name, name) != 0) continue;
    summary.problems++;
    summary.refused += result->peer.status == TB_REFUSED;
    if (result->ours.status != TB_VERIFIED) continue;
    summary.verified++;
    summary.tflops += log(tb_tflops(result->benchmark, &result->ours));
    summary.gb_per_s += log(tb_gb_per_s(result->benchmark, &result->ours));
    const double ratio = tb_result_ratio(result);
    if (ratio == 0) continue;
    ratios[summary.compared++] = ratio;
    summary.ratio += log(ratio);
    if (!summary.worst || ratio < tb_result_ratio(summary.worst)) summary.worst = result;
  }
  summary.tflops = mean_of(summary.tflops, summary.verified);
  summary.gb_per_s = mean_of(summary.gb_per_s, summary.verified);
  summary.ratio = mean_of(summary.ratio, summary.compared);
  summary.median = tb_median(ratios, summary.compared);
  return summary;
}

static bool starts_a_class(const tb_bench_results *results, size_t at) {
  for (size_t earlier = at; earlier-- > 0;)
    if (strcmp(results->items[earlier].benchmark->class_name, results->items[at].benchmark->class_name) == 0)
      return false;
  return true;
}

bool tb_next_class(const tb_bench_results *results, size_t *cursor, tb_class_summary *summary) {
  while (*cursor < results->count && !starts_a_class(results, *cursor)) ++*cursor;
  if (*cursor == results->count) return false;
  *summary = summarise(results, results->items[(*cursor)++].benchmark->class_name);
  return true;
}

double tb_overall_ratio(const tb_bench_results *results, int *classes) {
  double sum_of_logs = 0;
  *classes = 0;
  tb_class_summary summary;
  for (size_t cursor = 0; tb_next_class(results, &cursor, &summary);) {
    if (!summary.compared) continue;
    sum_of_logs += log(summary.ratio);
    ++*classes;
  }
  return mean_of(sum_of_logs, *classes);
}
