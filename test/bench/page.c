/* Results as a page: the ratios by class, a roofline for each input type, and the table. */
#include "bench/formats.h"

#include "bench/plot.h"
#include "testbed/report/html.h"

#include <math.h>
#include <string.h>

static const char style[] =
    "<style>svg.plot{height:auto;outline:none;shape-rendering:auto}.plot "
    "text{font-size:12px;fill:currentColor}"
    ".plot .grid{stroke:#8883}.plot .rule{stroke:currentColor;fill:none}.plot "
    ".mean{stroke:currentColor;stroke-width:3}"
    ".plot .ours{fill:#2a78d6;fill-opacity:.7}.plot .loss{fill:#d6452a;fill-opacity:.8}"
    ".plot .peer{fill:transparent;stroke:#d98a00;stroke-width:1.5}"
    ".rows{overflow-x:auto}.rows table{font-size:13px;white-space:nowrap}"
    ".rows .number{text-align:right}</style>\n";

static void write_label(FILE *file, const tb_benchmark *benchmark) {
  char label[TB_LABEL_BYTES];
  tb_benchmark_label(benchmark, label);
  tb_html_text(label, file);
}

static void draw_point(FILE *file, const char *kind, double x, double y, const tb_benchmark *benchmark,
                       double value, const char *unit) {
  fprintf(file, "<circle class=\"%s\" cx=\"%.1f\" cy=\"%.1f\" r=\"3.5\"><title>", kind, x, y);
  write_label(file, benchmark);
  fprintf(file, ": %.4g%s</title></circle>\n", value, unit);
}

/* ---- Ratios ---- */

static void draw_class(FILE *file, const tb_bench_results *results, const tb_class_summary *summary,
                       const tb_axis *x, double middle) {
  fprintf(file, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"end\">", x->from - 8, middle + 4);
  tb_html_text(summary->name, file);
  fprintf(file, "</text><text x=\"%.1f\" y=\"%.1f\">mean %.2f, median %.2f, worst %.2f</text>\n", x->to + 8,
          middle + 4, summary->ratio, summary->median, tb_result_ratio(summary->worst));
  int drawn = 0;
  for (size_t at = 0; at < results->count; at++) {
    const tb_bench_result *result = &results->items[at];
    const double ratio = tb_result_ratio(result);
    if (ratio == 0 || strcmp(result->benchmark->class_name, summary->name) != 0) continue;
    const double y =
        middle + 16 * ((drawn++ + 0.5) / summary->compared - 0.5); /* so that none hides another */
    draw_point(file, ratio < 1 ? "loss" : "ours", tb_axis_position(x, ratio), y, result->benchmark, ratio,
               "x");
  }
  fprintf(file, "<path class=\"mean\" d=\"M%.1f %.1fv24\"/>\n", tb_axis_position(x, summary->ratio),
          middle - 12);
}

static void draw_ratios(FILE *file, const tb_bench_results *results) {
  enum { ROW_HEIGHT = 32 };
  int classes;
  tb_overall_ratio(results, &classes);
  if (classes == 0) return;
  tb_axis x = {.from = 150, .to = 670};
  const tb_axis y = {.from = classes * ROW_HEIGHT, .to = 0};
  tb_axis_cover(&x, 1);
  for (size_t at = 0; at < results->count; at++)
    if (tb_result_ratio(&results->items[at]) > 0) tb_axis_cover(&x, tb_result_ratio(&results->items[at]));
  fputs("<h2>Against cuBLAS</h2>\n<p>A dot is a problem, and a bar is its class's geometric mean. Right of "
        "the line, "
        "tilebed is faster. Problems that cuBLAS refuses are left out.</p>\n",
        file);
  fprintf(file,
          "<svg class=\"plot\" role=\"img\" aria-label=\"Ratios by class\" width=\"900\" viewBox=\"0 0 900 "
          "%.0f\">\n",
          y.from + 42);
  tb_plot_x_axis(file, &x, &y, "cuBLAS's time over tilebed's");
  fprintf(file, "<path class=\"rule\" d=\"M%.1f 0V%.1f\"/>\n", tb_axis_position(&x, 1), y.from);
  int row = 0;
  tb_class_summary summary;
  for (size_t cursor = 0; tb_next_class(results, &cursor, &summary);)
    if (summary.compared) draw_class(file, results, &summary, &x, (row++ + 0.5) * ROW_HEIGHT);
  fputs("</svg>\n", file);
}

/* ---- Rooflines ---- */

static double intensity_of(const tb_benchmark *benchmark) {
  return tb_problem_flops(&benchmark->problem) / tb_problem_bytes(&benchmark->problem);
}

/* Even indices give the peer's timings, and odd ones ours. NULL for one that does not belong in this plot. */
static const tb_timing *plotted(const tb_bench_results *results, size_t index, tilebed_type input) {
  const tb_bench_result *result = &results->items[index / 2];
  const tb_timing *timing = index % 2 ? &result->ours : &result->peer;
  return result->benchmark->problem.types.a == input && timing->status == TB_VERIFIED ? timing : NULL;
}

static void draw_roofline(FILE *file, const tb_bench_results *results, tilebed_type input) {
  tb_axis x = {.from = 62, .to = 415}, y = {.from = 250, .to = 24};
  double best = 0;
  for (size_t index = 0; index < 2 * results->count; index++) {
    const tb_benchmark *benchmark = results->items[index / 2].benchmark;
    const tb_timing *timing = plotted(results, index, input);
    if (!timing) continue;
    tb_axis_cover(&x, intensity_of(benchmark));
    tb_axis_cover(&y, tb_tflops(benchmark, timing));
    best = fmax(best, tb_tflops(benchmark, timing));
  }
  if (best == 0) return;
  const double slope = results->bandwidth / 1e12, ridge = best / slope;
  tb_axis_cover(&x, ridge);
  tb_axis_cover(&y, x.low * slope);
  fprintf(file,
          "<svg class=\"plot\" role=\"img\" aria-label=\"Roofline for %s\" width=\"440\" viewBox=\"0 0 440 "
          "295\">\n",
          tb_type_name(input));
  fprintf(file, "<text x=\"%.0f\" y=\"14\" font-weight=\"bold\">%s inputs: best %.4g TFLOP/s</text>\n",
          x.from, tb_type_name(input), best);
  tb_plot_x_axis(file, &x, &y, "operations per byte");
  tb_plot_y_axis(file, &x, &y, "TFLOP/s");
  fprintf(file, "<path class=\"rule\" d=\"M%.1f %.1fL%.1f %.1fH%.1f\"/>\n", x.from,
          tb_axis_position(&y, x.low * slope), tb_axis_position(&x, ridge), tb_axis_position(&y, best), x.to);
  for (size_t index = 0; index < 2 * results->count; index++) {
    const tb_benchmark *benchmark = results->items[index / 2].benchmark;
    const tb_timing *timing = plotted(results, index, input);
    if (!timing) continue;
    const double rate = tb_tflops(benchmark, timing);
    draw_point(file, index % 2 ? "ours" : "peer", tb_axis_position(&x, intensity_of(benchmark)),
               tb_axis_position(&y, rate), benchmark, rate, " TFLOP/s");
  }
  fputs("</svg>\n", file);
}

/* ---- The table ---- */

static void write_time(FILE *file, const tb_timing *timing) {
  fputs("<td class=\"number\">", file);
  if (tb_timed(timing)) fprintf(file, "%.2f", timing->us);
  if (timing->status != TB_VERIFIED) fprintf(file, " %s", tb_result_status_name(timing->status));
}

static void write_row(FILE *file, const tb_bench_results *results, const tb_bench_result *result) {
  const bool verified = result->ours.status == TB_VERIFIED;
  fputs("<tr><td>", file);
  tb_html_text(result->benchmark->class_name, file);
  fputs("<td>", file);
  write_label(file, result->benchmark);
  write_time(file, &result->ours);
  fputs("<td class=\"number\">", file);
  if (verified) fprintf(file, "%.2f", tb_tflops(result->benchmark, &result->ours));
  if (results->peer) {
    write_time(file, &result->peer);
    fputs("<td class=\"number\">", file);
    if (tb_result_ratio(result) > 0) fprintf(file, "%.2f", tb_result_ratio(result));
  }
  if (result->benchmark->subject) write_time(file, &result->subject);
  fputs("<td>", file);
  tb_html_text(verified ? tb_short_kernel_name(result->ours.name) : result->ours.note, file);
  fputc('\n', file);
}

static void write_table(FILE *file, const tb_bench_results *results) {
  fputs("<h2>Every problem</h2>\n<div class=\"rows\"><table>\n"
        "<tr><th>Class<th>Problem<th class=\"number\">&micro;s<th class=\"number\">TFLOP/s",
        file);
  if (results->peer) fputs("<th class=\"number\">cuBLAS &micro;s<th class=\"number\">Ratio", file);
  if (results->count && results->items->benchmark->subject)
    fputs("<th class=\"number\">Subject &micro;s", file);
  fputs("<th>Kernel\n", file);
  for (size_t at = 0; at < results->count; at++) write_row(file, results, &results->items[at]);
  fputs("</table></div>\n", file);
}

static void draw_plots(FILE *file, const tb_bench_results *results) {
  fputs("<p>", file);
  tb_html_text(results->device, file);
  if (results->peer) fprintf(file, ", against %s", results->peer);
  fputs(". Point at a dot to see its problem.</p>\n", file);
  draw_ratios(file, results);
  fprintf(file,
          "<h2>Rooflines</h2>\n<p>Blue dots are tilebed%s. The slope is the memory's rated %.2f TB/s, and "
          "the flat "
          "roof is the best rate that this run saw for the type.</p>\n",
          results->peer ? ", and amber rings cuBLAS" : "", results->bandwidth / 1e12);
  for (int input = TB_FIRST_TYPE; input <= TB_LAST_TYPE; input++)
    draw_roofline(file, results, (tilebed_type)input);
}

void tb_results_page(FILE *file, const tb_bench_results *results) {
  tb_html_begin(file, "tilebed bench");
  fputs(style, file);
  if (results->device) draw_plots(file, results);
  write_table(file, results);
}
