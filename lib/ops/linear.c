/* The linear layers of language models. lib/linear checks, plans and launches them; the descriptor here only
 * gives their kernels names. */
#include "api/shapes.h"
#include "base/error.h"
#include "config/operation.h"
#include "dispatch/ahead.h"
#include "dispatch/plan_cache.h"
#include "linear/plan.h"

#include <stdio.h>

static tilebed_status complete(tb_config *c) {
  TB_TRY(tb_linear_check_types(c->types.a, c->types.b, c->types.d));
  TB_REQUIRE(c->types.accumulator == TILEBED_F32 && c->a_layout == TILEBED_ROW_MAJOR &&
                 c->b_layout == TILEBED_COLUMN_MAJOR && c->d_layout == TILEBED_ROW_MAJOR,
             "a Linear kernel has the layouts t, n and t, and the accumulator f32");
  TB_REQUIRE(!c->family->option, "a Linear kernel has no option %s", c->family->option);
  c->family = &tb_linear_family;
  return TILEBED_OK;
}

const tb_operation tb_linear = {.name = "linear",
                                .words = {[TILEBED_SINGLE] = "Linear"},
                                .planes = 1,
                                .products = 1,
                                .checks_own_types = true,
                                .complete = complete};

static tilebed_status forced_tile(const tb_linear_args *args, const tb_device *device, tb_linear_tile *tile) {
  const char *name = args->problem.kernel;
  const tb_linear_traits *t = &args->traits;
  tb_config config;
  TB_TRY(tb_config_parse(name, &config));
  if (config.operation != &tb_linear || config.types.a != t->x || config.types.b != t->w ||
      config.types.d != t->y)
    return TB_FAIL(TILEBED_UNSUPPORTED, "%s is no Linear kernel for an x of %s, a W of %s and a y of %s",
                   name, tb_type_name(t->x), tb_type_name(t->w), tb_type_name(t->y));
  *tile = tb_linear_tile_of(&config);
  return tb_config_runs_on(&config, &device->info);
}

static tilebed_status choose(const tb_linear_args *args, const tb_device *device, tb_linear_plan *plan) {
  const tb_linear_key key = tb_linear_key_of(args);
  tb_linear_tile tile;
  if (args->problem.kernel) TB_TRY(forced_tile(args, device, &tile));
  return tb_linear_choose(&key, args->problem.kernel ? &tile : NULL, &device->info, plan);
}

typedef struct {
  tilebed_handle *handle;
  tb_device *device;
  const tb_linear_args *args;
} first_call;

static tilebed_status gather_for_shape(const void *context, int64_t m, int64_t n, int64_t k,
                                       tb_program_set *set) {
  const first_call *c = context;
  tb_linear_args args = *c->args;
  tb_linear_plan plan;
  args.problem.m = m, args.problem.n = n, args.problem.k = k;
  TB_TRY(choose(&args, c->device, &plan));
  return tb_linear_gather_program(c->handle->overlay, &args.traits, &plan, set);
}

static void compile_ahead(const first_call *c, const tb_linear_plan *plan) {
  const tilebed_linear_problem *p = &c->args->problem;
  tb_first_call call = {p->m, p->n, p->k, true, .gather = gather_for_shape, c};
  tb_digest_add(&call.kind, &c->args->traits, sizeof c->args->traits);
  tb_program_set programs = {0};
  tb_linear_gather_program(c->handle->overlay, &c->args->traits, plan, &programs);
  tb_compile_ahead(c->handle, c->device, &call, &programs);
}

static tilebed_status plan_for(tilebed_handle *handle, tb_device *device, const tb_linear_args *args,
                               tb_linear_plan *plan) {
  union {
    char bytes[TB_OWN_KEY_BYTES];
    struct {
      const tb_operation *operation;
      const tb_device *device;
      tb_digest kernel; /* of the name that the caller forced, or zeros */
      tb_linear_key problem;
    };
  } key = {{0}};
  union {
    char bytes[TB_OWN_PLAN_BYTES];
    tb_linear_plan plan;
  } kept = {{0}};
  _Static_assert(sizeof key == sizeof key.bytes && sizeof kept == sizeof kept.bytes, "both fit the cache");
  key.operation = &tb_linear, key.device = device, key.problem = tb_linear_key_of(args);
  if (args->problem.kernel) tb_digest_add_text(&key.kernel, args->problem.kernel);
  if (!tb_memo_recall(handle->own_plans, &key, &kept)) {
    TB_TRY(choose(args, device, &kept.plan));
    if (!args->problem.kernel) compile_ahead(&(first_call){handle, device, args}, &kept.plan);
    TB_TRY(tb_linear_load(device, handle->overlay, &args->traits, &kept.plan));
    tb_memo_keep(handle->own_plans, &key, &kept);
  }
  *plan = kept.plan;
  return TILEBED_OK;
}

tilebed_status tilebed_linear(tilebed_handle *handle, const tilebed_linear_problem *problem) {
  TB_REQUIRE(handle, "handle is NULL");
  tb_linear_args args;
  TB_TRY(tb_linear_args_make(problem, &args));
  if (!problem->m || !problem->n) return TILEBED_OK;
  tb_device *device;
  tb_linear_plan plan;
  TB_TRY(tb_device_for_stream(handle->device, problem->stream, &device));
  TB_TRY(plan_for(handle, device, &args, &plan));
  return tb_linear_launch(device, &args, &plan);
}

tilebed_status tilebed_linear_describe(tilebed_handle *handle, const tilebed_linear_problem *problem,
                                       tilebed_plan_info *info) {
  static _Thread_local char name[TB_NAME_BYTES], reason[160];
  TB_REQUIRE(handle && info, "%s is NULL", handle ? "info" : "handle");
  tb_linear_args args;
  TB_TRY(tb_linear_args_make(problem, &args));
  *info = (tilebed_plan_info){.kernel = "", .reason = "y has no elements"};
  if (!problem->m || !problem->n) return TILEBED_OK;
  tb_device *device;
  tb_linear_plan plan;
  TB_TRY(tb_device_for_stream(handle->device, problem->stream, &device));
  TB_TRY(choose(&args, device, &plan));
  const tb_config config = tb_linear_config(&tb_linear, &args.traits, &plan.tile);
  tb_config_name(&config, name);
  char split[64] = "k is not split";
  if (plan.cluster_splits > 1)
    snprintf(split, sizeof split, "k is split %d ways inside a cluster", plan.cluster_splits);
  if (plan.most_shared_tiles)
    snprintf(split, sizeof split, "the last wave's k is split up to %d ways", plan.most_splits);
  snprintf(reason, sizeof reason, "about %.1f us by the cost model; %d blocks with %d stages; %s",
           plan.estimated_us, plan.workers * tb_linear_cluster(&plan), plan.geometry.stages, split);
  *info = (tilebed_plan_info){name, reason, tb_linear_workspace_bytes(&args.traits, &plan), 1};
  return TILEBED_OK;
}

typedef struct {
  tilebed_handle *handle;
  tb_device *device;
  const tilebed_linear_problem *problem;
} layer;

static tilebed_status prepare_shape(const void *context, tb_sizes sizes, tb_program_set *programs) {
  const layer *l = context;
  tilebed_linear_problem p = *l->problem;
  tb_linear_args args;
  tb_linear_plan plan;
  p.m = sizes.m, p.n = sizes.n, p.k = sizes.k, p.experts.count = sizes.count;
  TB_TRY(tb_linear_fields_make(&p, &args));
  if (!p.m || !p.n) return TILEBED_OK;
  if (!programs) return plan_for(l->handle, l->device, &args, &plan);
  TB_TRY(choose(&args, l->device, &plan));
  return tb_linear_gather_program(l->handle->overlay, &args.traits, &plan, programs);
}

tilebed_status tilebed_linear_prepare(tilebed_handle *handle, const tilebed_linear_problem *problem,
                                      const tilebed_shapes *shapes) {
  TB_REQUIRE(handle && problem && shapes, "%s is NULL", !handle ? "handle" : !problem ? "problem" : "shapes");
  tb_device *device;
  TB_TRY(tb_device_for_stream(handle->device, problem->stream, &device));
  const tb_sizes own = {problem->m, problem->n, problem->k, problem->experts.count};
  return tb_prepare_shapes(device, shapes, own, prepare_shape, &(layer){handle, device, problem});
}
