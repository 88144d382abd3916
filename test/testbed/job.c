#include "testbed/job.h"

const char *const tb_family_names[] = {"gemm", "fused", "planar", NULL};
const char *const tb_batching_names[] = {"single", "strided", "array", "grouped", NULL};
const char *const tb_tiling_names[] = {"automatic", "small", "medium", "large", "huge", "tall", "wide", NULL};
const char *const tb_math_names[] = {"plain", "split", NULL};

tb_family tb_family_of(tb_operation operation) {
  if (operation == TB_B2B_GEMM) return TB_FUSED;
  return tb_is_planar(operation) ? TB_PLANAR : TB_PLAIN;
}

const char *tb_part_remark(tb_family family, tb_part part) {
  if (family == TB_PLANAR) return part == TB_MAIN ? " (real)" : " (imaginary)";
  return part == TB_OTHER ? " (first product)" : "";
}

/* ---- As the library takes it ---- */

static tilebed_b2b_problem as_fused(const tb_job *job) {
  tilebed_b2b_problem fused = {job->parts[TB_OTHER], job->parts[TB_MAIN]};
  fused.first.c = (tilebed_addend){0};
  fused.first.d = (tilebed_output){0};
  fused.first.beta = fused.first.device_beta = fused.first.stream = NULL;
  fused.first.accumulator = TILEBED_DEFAULT_TYPE;
  fused.first.choice = (tilebed_choice){0};
  fused.second.m = fused.second.k = 0;
  fused.second.a = (tilebed_input){0};
  return fused;
}

static tilebed_planar_input planar_input(tilebed_input real, tilebed_input imaginary, bool conjugate) {
  return (tilebed_planar_input){{real.data, real.ld, real.batch_stride},
                                {imaginary.data, imaginary.ld, imaginary.batch_stride},
                                real.type,
                                real.layout,
                                conjugate};
}

static tilebed_planar_problem as_planar(const tb_job *job, tilebed_complex scalars[2]) {
  const tilebed_problem *x = &job->parts[TB_MAIN], *y = &job->parts[TB_OTHER];
  scalars[0] = (tilebed_complex){*x->alpha, *y->alpha};
  scalars[1] = (tilebed_complex){*x->beta, *y->beta};
  return (tilebed_planar_problem){
      .m = x->m,
      .n = x->n,
      .k = x->k,
      .a = planar_input(x->a, y->a, job->conjugate_a),
      .b = planar_input(x->b, y->b, job->conjugate_b),
      .c = {{x->c.data, x->c.ld, x->c.batch_stride}, {y->c.data, y->c.ld, y->c.batch_stride}},
      .d = {{x->d.data, x->d.ld, x->d.batch_stride},
            {y->d.data, y->d.ld, y->d.batch_stride},
            x->d.type,
            x->d.layout},
      .alpha = &scalars[0],
      .beta = &scalars[1],
      .batch = x->batch,
      .sizes = job->sizes,
      .kernel = x->choice.kernel,
      .stream = x->stream};
}

tilebed_status tb_job_run(tilebed_handle *handle, const tb_job *job) {
  if (job->family == TB_PLAIN) return tilebed_gemm(handle, &job->parts[TB_MAIN]);
  if (job->family == TB_FUSED) return tilebed_b2b_gemm(handle, (tilebed_b2b_problem[]){as_fused(job)});
  tilebed_complex scalars[2];
  return tilebed_planar_gemm(handle, (tilebed_planar_problem[]){as_planar(job, scalars)});
}

tilebed_status tb_job_plan(tilebed_handle *handle, const tb_job *job, tilebed_plan **plan) {
  if (job->family == TB_PLAIN) return tilebed_plan_create(handle, &job->parts[TB_MAIN], plan);
  if (job->family == TB_FUSED)
    return tilebed_b2b_plan_create(handle, (tilebed_b2b_problem[]){as_fused(job)}, plan);
  tilebed_complex scalars[2];
  return tilebed_planar_plan_create(handle, (tilebed_planar_problem[]){as_planar(job, scalars)}, plan);
}

/* ---- As plain products ---- */

int tb_step_count(tb_family family) { return family == TB_PLAIN ? 1 : family == TB_FUSED ? 2 : 4; }

/* (x + iy)(u + iv) = (xu - yv) + i(xv + yu) */
static tilebed_problem planar_step(const tb_job *job, int step, double scalars[2]) {
  const bool plane = step / 2, of_a = step % 2, of_b = plane != of_a;
  const bool negative = (of_a && of_b) ^ (of_a && job->conjugate_a) ^ (of_b && job->conjugate_b);
  tilebed_problem problem = job->parts[plane];
  problem.a = job->parts[of_a].a;
  problem.b = job->parts[of_b].b;
  if (of_a) problem.c = (tilebed_addend){problem.d.data, problem.d.ld, problem.d.batch_stride};
  scalars[0] = *job->parts[TB_MAIN].alpha * (negative ? -1 : 1);
  scalars[1] = of_a ? 1 : *job->parts[TB_MAIN].beta;
  problem.alpha = &scalars[0];
  problem.beta = &scalars[1];
  return problem;
}

tilebed_problem tb_job_step(const tb_job *job, int step, double scalars[2]) {
  tilebed_problem problem = job->family == TB_PLANAR ? planar_step(job, step, scalars)
                                                     : job->parts[job->family == TB_FUSED && step == 0];
  problem.stream = job->parts[TB_MAIN].stream;
  return problem;
}
