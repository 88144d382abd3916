/* Plots on logarithmic axes, as inline SVG. */
#ifndef TB_BENCH_PLOT_H
#define TB_BENCH_PLOT_H

#include <stdio.h>

/* Set `from` and `to`, then tb_axis_cover each value. */
typedef struct {
  double from, to; /* in the picture */
  double low, high;
} tb_axis;

/* Widens the axis so that a positive value lies inside it, with a margin. */
void tb_axis_cover(tb_axis *axis, double value);
double tb_axis_position(const tb_axis *axis, double value);

/* Grid lines across the other axis, their numbers, and the axis's title. */
void tb_plot_x_axis(FILE *file, const tb_axis *x, const tb_axis *y, const char *title);
void tb_plot_y_axis(FILE *file, const tb_axis *x, const tb_axis *y, const char *title);

#endif
