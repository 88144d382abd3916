/* Logarithmic axes. */
#include "bench/plot.h"

#include "base/arithmetic.h"

#include <math.h>

void tb_axis_cover(tb_axis *axis, double value) {
  const double margin = 1.15;
  axis->low = axis->low == 0 ? value / margin : fmin(axis->low, value / margin);
  axis->high = fmax(axis->high, value * margin);
}

double tb_axis_position(const tb_axis *axis, double value) {
  return axis->from + (axis->to - axis->from) * log(value / axis->low) / log(axis->high / axis->low);
}

/* The first tick above `value`. The wider the axis, the fewer ticks a decade has. */
static double next_tick(const tb_axis *axis, double value) {
  static const struct {
    double step, widest_span;
  } ticks[] = {{1.1, 2}, {1.25, 8}, {1.5, 8}, {2, 300}, {3, 8}, {5, 300}, {7, 8}, {9, 2}};
  const double span = axis->high / axis->low, above = value * 1.001, decade = pow(10, floor(log10(above)));
  for (size_t at = 0; at < TB_COUNT(ticks); at++)
    if (span < ticks[at].widest_span && ticks[at].step * decade > above) return ticks[at].step * decade;
  return 10 * decade;
}

void tb_plot_x_axis(FILE *file, const tb_axis *x, const tb_axis *y, const char *title) {
  for (double tick = x->low; (tick = next_tick(x, tick)) < x->high;) {
    const double at = tb_axis_position(x, tick);
    fprintf(file, "<path class=\"grid\" d=\"M%.1f %.1fV%.1f\"/>", at, y->from, y->to);
    fprintf(file, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"middle\">%g</text>\n", at, y->from + 16, tick);
  }
  fprintf(file, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"middle\">%s</text>\n", (x->from + x->to) / 2,
          y->from + 34, title);
}

void tb_plot_y_axis(FILE *file, const tb_axis *x, const tb_axis *y, const char *title) {
  for (double tick = y->low; (tick = next_tick(y, tick)) < y->high;) {
    const double at = tb_axis_position(y, tick);
    fprintf(file, "<path class=\"grid\" d=\"M%.1f %.1fH%.1f\"/>", x->from, at, x->to);
    fprintf(file, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"end\">%g</text>\n", x->from - 6, at + 4, tick);
  }
  fprintf(file, "<text transform=\"translate(12 %.1f) rotate(-90)\" text-anchor=\"middle\">%s</text>\n",
          (y->from + y->to) / 2, title);
}
