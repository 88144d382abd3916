#include "testbed/ops/complex.h"

#include "reference/numbers.h"
#include "reference/planar.h"

#include <math.h>

/* ---- Scalars ---- */

/* 0 times infinity is NaN, but a kernel may as well leave out the term. */
tilebed_status tb_check_complex_scalars(const tb_problem *problem) {
  TB_REQUIRE(problem->data != TB_DATA_SPECIAL || ((problem->alpha != 0 || problem->alpha_i == 0) &&
                                                  (problem->beta != 0 || problem->beta_i == 0)),
             "with special data, no scalar is purely imaginary");
  return TILEBED_OK;
}

tb_problem tb_imaginary_part(const tb_problem *problem) {
  tb_problem imaginary = *problem;
  imaginary.alpha = problem->alpha_i, imaginary.alpha_i = problem->alpha;
  imaginary.beta = problem->beta_i, imaginary.beta_i = problem->beta;
  return imaginary;
}

void tb_set_scalar_parts(tb_problem *problem, tb_part part, const tb_problem *from) {
  *(part == TB_MAIN ? &problem->alpha : &problem->alpha_i) = from->alpha;
  *(part == TB_MAIN ? &problem->beta : &problem->beta_i) = from->beta;
}

/* Real, imaginary or both. A 0 mostly stays one, since it has a path of its own. */
static void make_complex(tb_builder *builder, double random, double *real, double *imaginary) {
  const bool special = builder->problem.data == TB_DATA_SPECIAL;
  if (*real == 0 ? special || tb_chance(builder, 75) : !special && tb_chance(builder, 30)) return;
  *imaginary = random == 0 ? -1 : random;
  if (!special && tb_chance(builder, 15)) *real = 0;
}

void tb_make_scalars_complex(tb_builder *builder, const tb_builder *spare) {
  make_complex(builder, spare->problem.alpha, &builder->problem.alpha, &builder->problem.alpha_i);
  make_complex(builder, spare->problem.beta, &builder->problem.beta, &builder->problem.beta_i);
}

/* ---- Reference and error bound ---- */

static tb_planes planes_of(const tb_product *p, tb_operand operand, bool live) {
  tb_view (*view_of)(const tb_buffers *, tb_operand, int64_t) = live ? tb_buffers_live : tb_buffers_image;
  return (tb_planes){view_of(&p->buffers[TB_MAIN], operand, p->index),
                     view_of(&p->buffers[TB_OTHER], operand, p->index)};
}

tilebed_status tb_sum_complex(const tb_product *p, bool on_device, double *sums) {
  const tb_problem *problem = &p->buffers->problem;
  const tb_planes d = {tb_view_of_doubles(sums, p->n), tb_view_of_doubles(sums + p->m * p->n, p->n)};
  const tb_reference_planar args = {p->m,
                                    p->n,
                                    p->k,
                                    on_device ? planes_of(p, TB_A, true) : (tb_planes){p->a[0], p->a[1]},
                                    planes_of(p, TB_B, on_device),
                                    .d = d,
                                    problem->conjugate_a,
                                    problem->conjugate_b,
                                    .alpha = {1, 0}};
  return on_device ? tb_device_planar(&p->oracle->reference, &args, 1)
                   : tb_host_status(tb_host_planar(&args, 1));
}

static double term(double weight, double value) { return weight == 0 ? 0 : weight * value; }

/* Multiplies both planes by alpha; or where they are errors, finds the most that that makes of them. */
static void rotate(const tb_product *p, double *values, bool are_errors) {
  const tb_data_plan *plan = &p->buffers->plan;
  const double real = are_errors ? fabs(plan->alpha) : plan->alpha,
               imaginary = are_errors ? fabs(plan->alpha_i) : plan->alpha_i;
  for (int64_t i = 0, area = p->m * p->n; values && i < area; i++) {
    const double x = values[i], y = values[area + i];
    values[i] = term(real, x) + term(imaginary, are_errors ? y : -y);
    values[area + i] = term(real, y) + term(imaginary, x);
  }
}

void tb_apply_complex_alpha(const tb_product *p) {
  rotate(p, p->want, false);
  rotate(p, p->bound, true);
  rotate(p, p->typical, true);
}

void tb_add_complex_source(const tb_product *p) {
  const tb_data_plan *plan = &p->buffers->plan;
  const int64_t area = p->m * p->n;
  for (int times_i = 0; times_i < 2; times_i++) {
    const double weight = times_i ? plan->beta_i : plan->beta;
    if (weight == 0) continue;
    for (int plane = 0; plane < 2; plane++)
      tb_read_matrix(tb_buffers_image(&p->buffers[plane ^ times_i], TB_C, p->index), p->m, p->n,
                     p->source + plane * area);
    for (int64_t i = 0; times_i && i < area; i++) p->source[i] = -p->source[i];
    tb_add_source(p, weight);
  }
}
