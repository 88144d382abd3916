#include <tilebed/prepare.h>

#include "api/shapes.h"
#include "base/error.h"
#include "dispatch/plan_cache.h"

typedef struct {
  tilebed_handle *handle;
  tb_loader loader;
  tilebed_problem problem;
} sweep;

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

static tilebed_status prepare_shape(const void *context, tb_sizes sizes, tb_program_set *programs) {
  const sweep *s = context;
  tilebed_problem p = s->problem;
  tb_op_args args;
  p.m = sizes.m, p.n = sizes.n, p.k = sizes.k, p.batch.count = sizes.count;
  TB_TRY(tb_plain_args(&p, &args));
  if (tb_main_args(&args)->empty) return TILEBED_OK;
  if (!programs) return tb_plan_for(s->handle, s->loader.device, &args, &(tb_loaded_plan){0});
  tb_launch_plan plan;
  TB_TRY(tb_likely_plan(s->handle, s->loader.device, &args, &plan));
  return tb_gather_programs(&s->loader, &plan, programs);
}

tilebed_status tilebed_prepare(tilebed_handle *handle, const tilebed_problem *problem,
                               const tilebed_shapes *shapes) {
  TB_REQUIRE(handle && problem && shapes, "%s is NULL", !handle ? "handle" : !problem ? "problem" : "shapes");
  tb_device *device;
  TB_TRY(tb_device_for_stream(handle->device, problem->stream, &device));
  sweep s = {handle, tb_loader_for(handle, device, problem), .problem = *problem};
  move_apart(&s.problem);
  const tb_sizes own = {problem->m, problem->n, problem->k, problem->batch.count};
  return tb_prepare_shapes(device, shapes, own, prepare_shape, &s);
}
