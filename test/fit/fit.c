/* Levenberg-Marquardt on the constants' logarithms, which keeps them positive.
 *
 * What is minimised has three parts. The first is the squared errors of the estimates' logarithms. A choice
 * depends on how a problem's candidates differ, so most of their common error is taken out, and those that
 * are or seem nearly the quickest count most. The second is the time that each problem's choice loses, made
 * smooth by giving each candidate a chance that falls steeply with its estimate. The third is a weak pull
 * towards the start, which holds the constants that the timings say little of. */
#include "fit/fit.h"

#include "base/arithmetic.h"

#include <math.h>

enum { CONSTANTS = sizeof(tb_cost_constants) / sizeof(double), MOST_CANDIDATES = 256 };

static const double COMMON_ERROR_REMOVED = 0.7, SLOWNESS_POWER = 2, SHARPNESS = 50, LOSS_WEIGHT = 2.5,
                    PULL = 0.01;
static const double LEAST_LOSS = 1e-3; /* keeps the square root smooth where a choice loses nothing */

typedef union {
  tb_cost_constants named;
  double at[CONSTANTS];
} constants;

/* Fills in a residual for each candidate, and then one for the choice. Returns how many there are. */
static size_t find_residuals(const tb_timings *timings, const tb_timed_problem *p, const constants *c,
                             const double *weights, double *residuals) {
  const tb_timing *t = timings->items + p->first;
  const size_t count = TB_MIN(p->count, MOST_CANDIDATES);
  double common = 0, weight = 0, chances = 0, loss = 0, least = INFINITY;
  for (size_t i = 0; i < count; i++) {
    residuals[i] = log(tb_model_us(&t[i].plan, &t[i].block, &tb_timed_device, &c->named));
    least = fmin(least, residuals[i]);
  }
  for (size_t i = 0; i < count; i++) {
    const double chance = exp(SHARPNESS * (least - residuals[i]));
    chances += chance, loss += chance * (t[i].us / p->quickest_us - 1);
    residuals[i] -= log(t[i].us);
    common += weights[i] * residuals[i], weight += weights[i];
  }
  for (size_t i = 0; i < count; i++)
    residuals[i] = (residuals[i] - COMMON_ERROR_REMOVED * common / weight) * weights[i];
  residuals[count] = LOSS_WEIGHT * sqrt(loss / chances + LEAST_LOSS);
  return count + 1;
}

/* The normal equations of a step, whose last column is the gradient. Its last entry is the sum of squares. */
typedef double equations[CONSTANTS + 1][CONSTANTS + 1];

/* With `first` at CONSTANTS, it finds only the sum of squares. */
static void add_problem(const tb_timings *timings, const tb_timed_problem *p, const constants *c, int first,
                        equations e) {
  const double nudge = 1e-4;
  double weights[MOST_CANDIDATES], columns[CONSTANTS + 1][MOST_CANDIDATES + 1];
  for (size_t i = 0; i < TB_MIN(p->count, MOST_CANDIDATES); i++)
    weights[i] = pow(p->quickest_us / timings->items[p->first + i].us, SLOWNESS_POWER);
  const size_t rows = find_residuals(timings, p, c, weights, columns[CONSTANTS]);
  for (int j = first; j < CONSTANTS; j++) {
    constants nudged = *c;
    nudged.at[j] *= exp(nudge);
    find_residuals(timings, p, &nudged, weights, columns[j]);
    for (size_t row = 0; row < rows; row++)
      columns[j][row] = (columns[j][row] - columns[CONSTANTS][row]) / nudge;
  }
  for (int i = first; i <= CONSTANTS; i++)
    for (int j = i; j <= CONSTANTS; j++) {
      double sum = 0;
      for (size_t row = 0; row < rows; row++) sum += columns[i][row] * columns[j][row];
      e[j][i] = e[i][j] += sum;
    }
}

static void set_up(const tb_timings *timings, const constants *start, const constants *c, int first,
                   equations e) {
  for (int i = 0; i <= CONSTANTS; i++)
    for (int j = 0; j <= CONSTANTS; j++) e[i][j] = 0;
  for (size_t i = 0; i < timings->problem_count; i++)
    add_problem(timings, &timings->problems[i], c, first, e);
  for (int j = 0; j < CONSTANTS; j++) {
    const double moved = log(c->at[j] / start->at[j]);
    e[j][j] += PULL, e[j][CONSTANTS] += PULL * moved, e[CONSTANTS][CONSTANTS] += PULL * moved * moved;
  }
}

/* By Gauss-Jordan elimination, which needs no pivoting as the matrix is positive definite. */
static constants take_step(equations undamped, double damping, constants c) {
  equations e;
  for (int i = 0; i < CONSTANTS; i++)
    for (int j = 0; j <= CONSTANTS; j++) e[i][j] = undamped[i][j] + (i == j) * damping;
  for (int pivot = 0; pivot < CONSTANTS; pivot++) {
    for (int j = CONSTANTS; j >= pivot; j--) e[pivot][j] /= e[pivot][pivot];
    for (int i = 0; i < CONSTANTS; i++)
      for (int j = CONSTANTS; j >= pivot && i != pivot; j--) e[i][j] -= e[i][pivot] * e[pivot][j];
  }
  for (int j = 0; j < CONSTANTS; j++) c.at[j] *= exp(-e[j][CONSTANTS]);
  return c;
}

tb_cost_constants tb_fit(const tb_timings *timings, const tb_cost_constants *start, int steps) {
  enum { TRIES = 8 };
  const constants first = {*start};
  constants best = first;
  equations here, there;
  double damping = 1;
  for (bool improved = true; improved && steps > 0; steps--) {
    set_up(timings, &first, &best, 0, here);
    improved = false;
    for (int try = 0; try < TRIES && !improved; try++) {
      const constants next = take_step(here, damping, best);
      set_up(timings, &first, &next, CONSTANTS, there);
      improved = there[CONSTANTS][CONSTANTS] < here[CONSTANTS][CONSTANTS];
      if (improved) best = next;
      damping *= improved ? 0.3 : 4;
    }
  }
  return best.named;
}
