/* Results as rows: a table for the terminal, and CSV. */
#include "bench/formats.h"

#include "bench/csv.h"

#include <string.h>

enum { CLASS_WIDTH = 13, LABEL_WIDTH = 52 };

const char *tb_short_kernel_name(const char *name) {
  enum { WORDS_BEFORE_CLASS = 6 };
  const char *rest = name;
  for (int word = 0; word < WORDS_BEFORE_CLASS; word++) {
    rest = strchr(rest, '_');
    if (!rest++) return name;
  }
  return rest;
}

void tb_table_head(FILE *file, const tb_bench_results *results) {
  if (!results->device) {
    fputs("There is no GPU, so only the subject is timed.\n", file);
    return;
  }
  fprintf(file, "%s%s%s\n", results->device, results->peer ? ", against " : "",
          results->peer ? results->peer : "");
  fprintf(file, "%-*s %-*s %10s %5s %8s %6s", CLASS_WIDTH, "class", LABEL_WIDTH, "problem", "us", "+-",
          "TFLOP/s", "GB/s");
  if (results->peer) fprintf(file, " %10s %-7s %6s", "cuBLAS us", "by", "ratio");
  fputs("  kernel\n", file);
}

static void write_subject(FILE *file, const tb_bench_result *result) {
  const tb_timing *timing = &result->subject;
  fprintf(file, "    %s", result->benchmark->subject->name);
  if (timing->status != TB_VERIFIED) {
    fprintf(file, " %s: %s\n", tb_result_status_name(timing->status), timing->note);
    return;
  }
  fprintf(file, ": %.2f us +-%.1f%%, %.4g TFLOP/s", timing->us, 100 * timing->spread / 2,
          tb_tflops(result->benchmark, timing));
  if (result->ours.status == TB_VERIFIED)
    fprintf(file, ", %.3gx tilebed's speed", result->ours.us / timing->us);
  if (tb_timed(&result->peer)) fprintf(file, ", %.3gx cuBLAS's", result->peer.us / timing->us);
  fputc('\n', file);
}

void tb_table_row(FILE *file, const tb_bench_results *results, const tb_bench_result *result, bool explain) {
  const tb_timing *ours = &result->ours, *peer = &result->peer;
  char label[TB_LABEL_BYTES];
  tb_benchmark_label(result->benchmark, label);
  fprintf(file, "%-*s %-*s", CLASS_WIDTH, result->benchmark->class_name, LABEL_WIDTH, label);
  if (tb_timed(ours))
    fprintf(file, " %10.2f %4.1f%% %8.2f %6.0f", ours->us, 100 * ours->spread / 2,
            tb_tflops(result->benchmark, ours), tb_gb_per_s(result->benchmark, ours));
  else
    fprintf(file, " %10s %21s", tb_result_status_name(ours->status), "");
  if (results->peer) {
    if (tb_timed(peer))
      fprintf(file, " %10.2f %-7s", peer->us, peer->name);
    else
      fprintf(file, " %10s %7s", tb_result_status_name(peer->status), "");
    if (tb_result_ratio(result) > 0)
      fprintf(file, " %6.2f", tb_result_ratio(result));
    else
      fprintf(file, " %6s", "-");
  }
  fprintf(file, "  %s\n", tb_short_kernel_name(ours->name));
  if (result->benchmark->subject) write_subject(file, result);
  if (ours->status != TB_VERIFIED && results->device)
    fprintf(file, "    tilebed %s: %s\n", tb_result_status_name(ours->status), ours->note);
  else if (explain && results->device)
    fprintf(file, "    %s\n", ours->note);
  if (peer->status > TB_REFUSED && peer->status <= TB_WRONG)
    fprintf(file, "    cuBLAS %s: %s\n", tb_result_status_name(peer->status), peer->note);
}

static void summarise_class(FILE *file, const tb_class_summary *summary, bool with_peer) {
  fprintf(file, "%-*s %8d %8d %8.2f %6.0f", CLASS_WIDTH, summary->name, summary->problems, summary->verified,
          summary->tflops, summary->gb_per_s);
  if (with_peer) fprintf(file, " %8d", summary->refused);
  if (summary->worst) {
    char label[TB_LABEL_BYTES];
    tb_benchmark_label(summary->worst->benchmark, label);
    fprintf(file, " %6.3f %6.3f %6.3f  %s", summary->ratio, summary->median, tb_result_ratio(summary->worst),
            label);
  }
  fputc('\n', file);
}

void tb_table_summary(FILE *file, const tb_bench_results *results) {
  fputs("\nBy class. Means are geometric", file);
  if (results->peer)
    fputs(". The ratio is cuBLAS's time over ours, on the problems that it does not refuse.", file);
  fprintf(file, "\n%-*s %8s %8s %8s %6s", CLASS_WIDTH, "class", "problems", "verified", "TFLOP/s", "GB/s");
  if (results->peer) fprintf(file, " %8s %6s %6s %6s", "refused", "mean", "median", "worst");
  fputc('\n', file);
  tb_class_summary summary;
  for (size_t cursor = 0; tb_next_class(results, &cursor, &summary);)
    summarise_class(file, &summary, results->peer != NULL);
  int classes;
  const double overall = tb_overall_ratio(results, &classes);
  if (classes > 1) fprintf(file, "Mean of these %d classes' ratios: %.3f\n", classes, overall);
}

void tb_results_csv_head(FILE *file, tb_columns columns, bool with_subject) {
  tb_columns_write_header(file, columns);
  fprintf(file, ",kernel,us,tflops,gb_per_s,cublas_us,ratio,verified%s\n",
          with_subject ? ",subject,subject_us" : "");
}

static const char *verified_cell(const tb_bench_result *result) {
  if (result->ours.status == TB_WRONG) return "no";
  if (result->ours.status != TB_VERIFIED) return tb_result_status_name(result->ours.status);
  return tb_timed(&result->peer) && result->peer.status != TB_VERIFIED ? "ours only" : "yes";
}

void tb_results_csv_row(FILE *file, tb_columns columns, const tb_bench_result *result) {
  const tb_timing *ours = &result->ours, *peer = &result->peer;
  tb_columns_write_row(file, columns, result->benchmark);
  fputc(',', file);
  tb_csv_write_text(file, *ours->name ? ours->name : result->benchmark->kernel);
  if (tb_timed(ours))
    fprintf(file, ",%.3f,%.6g,%.6g,", ours->us, tb_tflops(result->benchmark, ours),
            tb_gb_per_s(result->benchmark, ours));
  else
    fputs(",,,,", file);
  if (tb_timed(peer))
    fprintf(file, "%.3f,", peer->us);
  else
    fprintf(file, "%s,", tb_result_status_name(peer->status));
  if (tb_result_ratio(result) > 0) fprintf(file, "%.4f", tb_result_ratio(result));
  fprintf(file, ",%s", verified_cell(result));
  if (result->benchmark->subject) {
    fputc(',', file);
    tb_csv_write_text(file, result->benchmark->subject->name);
    if (result->subject.status == TB_VERIFIED)
      fprintf(file, ",%.3f", result->subject.us);
    else
      fprintf(file, ",%s", tb_result_status_name(result->subject.status));
  }
  fputc('\n', file);
}
