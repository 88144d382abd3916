/* tilebed-fit TIMINGS.csv > fitted.c: fits the constants of lib/families/sm90_dynamic/cost.h.
 *
 * The method is Levenberg-Marquardt on the constants' logarithms, which keeps them positive.
 */
#include "fit/timings.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { CONSTANTS = sizeof(tb_dynamic_constants) / sizeof(double), STEPS = 40 };

/* A choice depends on how a problem's candidates differ, so most of their common error is taken out, and
 * those near the quickest count most. Each problem has one more residual: the time that its choice loses,
 * made smooth by giving each candidate a chance that falls steeply with its estimate. A weak pull towards the
 * start holds the constants that the timings say little of. */
static const double COMMON_ERROR_REMOVED = 0.7, SLOWNESS_POWER = 4, PULL = 0.002, SHARPNESS = 50,
                    LOSS_WEIGHT = 1.4;

typedef union {
  tb_dynamic_constants named;
  double at[CONSTANTS];
} constants;

/* Returns their sum of squares. */
static double find_residuals(const tb_timings *timings, const constants *c, double *residuals) {
  double squares = 0, *losses = residuals + timings->count + CONSTANTS;
  for (size_t first = 0, end = 0; first < timings->count; first = end) {
    double quickest = INFINITY, sum = 0;
    for (; end < timings->count && timings->items[end].first == first; end++) {
      const tb_timing *t = &timings->items[end];
      sum += residuals[end] = log(tb_dynamic_model_us(&t->plan, &tb_timed_device, &c->named) / t->us);
      quickest = fmin(quickest, t->us);
    }
    double chances = 0, loss = 0;
    for (size_t i = first; i < end; i++) {
      const double slowness = timings->items[i].us / quickest,
                   chance = pow(exp(residuals[i]) * slowness, -SHARPNESS);
      chances += chance, loss += chance * log(slowness);
    }
    squares += pow(*losses++ = LOSS_WEIGHT * sqrt(loss / chances), 2);
    for (size_t i = first; i < end; i++) {
      residuals[i] = (residuals[i] - COMMON_ERROR_REMOVED * sum / (double)(end - first)) *
                     pow(quickest / timings->items[i].us, SLOWNESS_POWER);
      squares += residuals[i] * residuals[i];
    }
  }
  const constants start = {tb_dynamic_fitted};
  for (int j = 0; j < CONSTANTS; j++) {
    residuals[timings->count + (size_t)j] = sqrt(PULL) * log(c->at[j] / start.at[j]);
    squares += pow(residuals[timings->count + (size_t)j], 2);
  }
  return squares;
}

/* Gauss-Jordan elimination of a positive definite system, whose last column becomes the solution. */
static void solve(double system[CONSTANTS][CONSTANTS + 1]) {
  for (int pivot = 0; pivot < CONSTANTS; pivot++) {
    for (int j = CONSTANTS; j >= pivot; j--) system[pivot][j] /= system[pivot][pivot];
    for (int i = 0; i < CONSTANTS; i++)
      for (int j = CONSTANTS; j >= pivot && i != pivot; j--)
        system[i][j] -= system[i][pivot] * system[pivot][j];
  }
}

/* `columns` has room for CONSTANTS + 1 sets of `rows` residuals. */
static constants take_step(const tb_timings *timings, constants c, double damping, double *columns,
                           size_t rows) {
  const double nudge = 1e-4;
  double *residuals = columns + CONSTANTS * rows, system[CONSTANTS][CONSTANTS + 1] = {{0}};
  find_residuals(timings, &c, residuals);
  for (size_t j = 0; j < CONSTANTS; j++) {
    constants nudged = c;
    nudged.at[j] *= exp(nudge);
    find_residuals(timings, &nudged, columns + j * rows);
    for (size_t row = 0; row < rows; row++)
      columns[j * rows + row] = (columns[j * rows + row] - residuals[row]) / nudge;
  }
  for (size_t i = 0; i < CONSTANTS; i++) {
    system[i][i] = damping;
    for (size_t j = 0; j <= CONSTANTS; j++)
      for (size_t row = 0; row < rows; row++)
        system[i][j] += columns[i * rows + row] * columns[j * rows + row];
  }
  solve(system);
  for (int j = 0; j < CONSTANTS; j++) c.at[j] *= exp(-system[j][CONSTANTS]);
  return c;
}

static void report(const char *when, const tb_timings *timings, const constants *c) {
  const tb_regret r = tb_timings_regret(timings, &c->named);
  fprintf(stderr,
          "%s: on %d problems, choices are %.1f%% off the quickest (worst %.0f%%); estimates err by %.1f%%\n",
          when, r.problems, 100 * r.mean, 100 * r.worst, 100 * r.error);
}

#define PRINT_CONSTANT(name) printf("    ." #name " = %.4g,\n", best.named.name);

int main(int argc, char **argv) {
  tb_timings timings = {0};
  if (argc != 2 || tb_timings_read(argv[1], &timings) != TILEBED_OK) {
    fprintf(stderr, "tilebed-fit: %s\n", argc != 2 ? "give one file of timings" : tilebed_last_error());
    free(timings.items);
    return 2;
  }
  const size_t rows =
      timings.count + CONSTANTS + (size_t)tb_timings_regret(&timings, &tb_dynamic_fitted).problems;
  double *columns = calloc((CONSTANTS + 1) * rows, sizeof *columns), damping = 1;
  if (!columns) abort();
  constants best = {tb_dynamic_fitted};
  report("before", &timings, &best);
  for (int step = 0; step < STEPS; step++) {
    const constants next = take_step(&timings, best, damping, columns, rows);
    const bool better = find_residuals(&timings, &next, columns) < find_residuals(&timings, &best, columns);
    if (better) best = next;
    damping *= better ? 0.4 : 4;
  }
  report("after", &timings, &best);
  printf("/* Written by tilebed-fit. */\n#include \"families/sm90_dynamic/cost.h\"\n\nconst "
         "tb_dynamic_constants tb_dynamic_fitted = {\n");
  TB_DYNAMIC_CONSTANTS(PRINT_CONSTANT)
  printf("};\n");
  free(columns);
  free(timings.items);
  return 0;
}
