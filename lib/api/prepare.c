/* tilebed_prepare makes two passes over the shapes. The first gathers the programs that their plans need, to
 * compile them side by side. The second plans each shape as a call would, which loads whatever a kernel's
 * real occupancy then changes. */
#include <tilebed/prepare.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "dispatch/plan_cache.h"
#include "dispatch/program_set.h"

#include <inttypes.h>
#include <stdlib.h>

enum { M, N, K, COUNT, SIZES };

typedef struct {
  tilebed_problem problem;
  tilebed_range ranges[SIZES];
  int64_t lengths[SIZES], shapes;
} sweep;

static tilebed_status take_range(sweep *s, int size, tilebed_range range, int64_t own) {
  static const char *const names[SIZES] = {"m", "n", "k", "count"};
  const bool is_unset = !range.first && !range.last && !range.step;
  TB_REQUIRE(is_unset || (range.first >= 0 && range.last >= range.first && range.step >= 0),
             "shapes.%s runs from %" PRId64 " to %" PRId64 " in steps of %" PRId64
             ", but none of these may be negative, nor last less than first",
             names[size], range.first, range.last, range.step);
  if (is_unset) range.first = range.last = own;
  range.step = TB_MAX(range.step, 1);
  s->ranges[size] = range;
  s->lengths[size] = TB_MIN((range.last - range.first) / range.step, TILEBED_MOST_SHAPES) + 1;
  s->shapes *= s->lengths[size];
  TB_REQUIRE(s->shapes <= TILEBED_MOST_SHAPES, "shapes has more than %d shapes; give its ranges larger steps",
             TILEBED_MOST_SHAPES);
  return TILEBED_OK;
}

/* An address with the alignment of `pointer`, too far from any other slot's for a shape to reach it. */
static void *far_apart(const void *pointer, uintptr_t slot) {
  return (void *)(slot << 56 | (uintptr_t)pointer % 256);
}

/* The caller's buffers need not be large enough for every shape, so the checks must not see them overlap. */
static void move_apart(tilebed_problem *p) {
  p->a.data = far_apart(p->a.data, 1), p->b.data = far_apart(p->b.data, 2);
  p->c.data = far_apart(p->c.data, 3), p->d.data = far_apart(p->d.data, 4);
  if (!p->batch.groups && p->batch.kind == TILEBED_GROUPED) p->batch.groups = far_apart(NULL, 5);
  p->workspace = NULL, p->workspace_bytes = 0;
}

static tilebed_status make_sweep(const tilebed_problem *problem, const tilebed_shapes *shapes, sweep *s) {
  *s = (sweep){.problem = *problem, .shapes = 1};
  move_apart(&s->problem);
  TB_REQUIRE(shapes->threads >= 0, "shapes.threads is %" PRId32 ", but must not be negative",
             shapes->threads);
  TB_TRY(take_range(s, M, shapes->m, problem->m));
  TB_TRY(take_range(s, N, shapes->n, problem->n));
  TB_TRY(take_range(s, K, shapes->k, problem->k));
  return take_range(s, COUNT, shapes->count, problem->batch.count);
}

static tilebed_status args_of(const sweep *s, int64_t shape, tb_op_args *args) {
  tilebed_problem p = s->problem;
  int64_t *const sizes[SIZES] = {&p.m, &p.n, &p.k, &p.batch.count};
  for (int size = 0; size < SIZES; shape /= s->lengths[size++])
    *sizes[size] = s->ranges[size].first + shape % s->lengths[size] * s->ranges[size].step;
  const tilebed_status status = tb_plain_args(&p, args);
  if (status == TILEBED_OK) return status;
  return TB_FAIL(status, "%s, in the shape %" PRId64 "x%" PRId64 "x%" PRId64, tilebed_last_error(), p.m, p.n,
                 p.k);
}

static tilebed_status gather_programs(tilebed_handle *handle, tb_device *device, const sweep *s,
                                      tb_program_set *programs) {
  for (int64_t shape = 0; shape < s->shapes; shape++) {
    tb_op_args args;
    tb_launch_plan plan;
    TB_TRY(args_of(s, shape, &args));
    if (tb_main_args(&args)->empty) continue;
    TB_TRY(tb_likely_plan(handle, device, &args, &plan));
    TB_TRY(tb_program_set_add(programs, &plan));
  }
  return TILEBED_OK;
}

static tilebed_status plan_each(tilebed_handle *handle, tb_device *device, const sweep *s) {
  for (int64_t shape = 0; shape < s->shapes; shape++) {
    tb_op_args args;
    tb_loaded_plan loaded;
    TB_TRY(args_of(s, shape, &args));
    if (!tb_main_args(&args)->empty) TB_TRY(tb_plan_for(handle, device, &args, &loaded));
  }
  return TILEBED_OK;
}

tilebed_status tilebed_prepare(tilebed_handle *handle, const tilebed_problem *problem,
                               const tilebed_shapes *shapes) {
  TB_REQUIRE(handle && problem && shapes, "%s is NULL", !handle ? "handle" : !problem ? "problem" : "shapes");
  sweep s;
  tb_device *device;
  TB_TRY(make_sweep(problem, shapes, &s));
  TB_TRY(tb_device_for_stream(handle->device, problem->stream, &device));
  const tb_loader loader = tb_loader_for(handle, device, problem);
  tb_program_set programs = {0};
  tilebed_status status = gather_programs(handle, device, &s, &programs);
  if (status == TILEBED_OK) status = tb_program_set_load(&programs, &loader, shapes->threads);
  free(programs.items);
  TB_TRY(status);
  return plan_each(handle, device, &s);
}
