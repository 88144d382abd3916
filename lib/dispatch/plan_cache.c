#include "dispatch/plan_cache.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "dispatch/ahead.h"
#include "dispatch/choose.h"

static const double SHORT_KERNEL_US = 12;

typedef struct {
  tb_problem_key key;
  tb_digest kernel;        /* of the name that the caller forced, or zeros */
  const tb_device *device; /* each context has its own kernels and multiprocessors */
} plan_key;

bool tb_plan_cache_create(tilebed_handle *handle) {
  handle->plans = tb_memo_create(sizeof(plan_key), sizeof(tb_loaded_plan));
  handle->stalls = tb_memo_create(sizeof(tb_digest), 0);
  handle->own_plans = tb_memo_create(TB_OWN_KEY_BYTES, TB_OWN_PLAN_BYTES);
  return tb_kernel_cache_create(&handle->kernels) && handle->plans && handle->own_plans && handle->stalls;
}

void tb_plan_cache_destroy(tilebed_handle *handle) {
  tb_memo_destroy(handle->plans);
  tb_memo_destroy(handle->own_plans);
  tb_memo_destroy(handle->stalls);
  tb_kernel_cache_destroy(&handle->kernels);
}

/* What the dispatcher is asked: by the caller, or by a line of the tuning file. */
typedef struct {
  tb_problem_key key;
  const char *kernel;
} request;

static tilebed_status choose(const request *r, const tb_device *device, const tb_occupancies *measured,
                             tb_winner *winner) {
  tb_config forced;
  if (r->kernel) TB_TRY(tb_config_parse(r->kernel, &forced));
  return tb_choose(&r->key, r->kernel ? &forced : NULL, &device->info, measured, winner);
}

typedef struct {
  const tb_loader *loader;
  const tb_problem_key *key;
} first_call;

static tilebed_status gather_for_shape(const void *context, int64_t m, int64_t n, int64_t k,
                                       tb_program_set *set) {
  const first_call *call = context;
  tb_problem_key key = *call->key;
  tb_winner winner;
  key.m = m, key.n = n, key.k = k;
  TB_TRY(tb_choose(&key, NULL, &call->loader->device->info, NULL, &winner));
  return tb_gather_programs(call->loader, &winner.plan, set);
}

/* The shorter side of D is taken to be the number of tokens. */
static void compile_ahead(tilebed_handle *handle, const tb_loader *loader, const tb_problem_key *key,
                          const tb_launch_plan *plan) {
  const tb_problem_key kind = {.operation = key->operation,
                               .user_epilogue = key->user_epilogue,
                               .types = key->types,
                               .batching = key->batching,
                               .inputs = {{key->inputs[TB_A].layout}, {key->inputs[TB_B].layout}},
                               .d = {key->d.layout}};
  tb_first_call call = {
      key->m, key->n, key->k, key->m <= key->n, .gather = gather_for_shape, &(first_call){loader, key}};
  tb_digest_add(&call.kind, &kind, sizeof kind);
  tb_program_set programs = {0};
  tb_gather_programs(loader, plan, &programs);
  tb_compile_ahead(handle, loader->device, &call, &programs);
}

/* Only a loaded kernel tells how many of its blocks the device runs at once. Where that is fewer than the
 * choice counted on, it is made again. */
static tilebed_status choose_and_load(tilebed_handle *handle, const tb_loader *loader, const request *r,
                                      tb_loaded_plan *loaded) {
  for (tb_occupancies measured = {0};;) {
    tb_winner winner;
    TB_TRY(choose(r, loader->device, &measured, &winner));
    const tb_launch_plan *plan = &winner.plan;
    *loaded = (tb_loaded_plan){.estimated_us = winner.estimated_us, .weighed = winner.weighed};
    const tb_kernel **kernel = &loaded->kernels[TB_MAINLOOP];
    if (!tb_recall_kernel(loader, plan, TB_MAINLOOP, kernel)) {
      if (!r->kernel && r->key.operation->is_tunable) compile_ahead(handle, loader, &r->key, plan);
      TB_TRY(tb_load_kernel(loader, plan, TB_MAINLOOP, kernel));
    }
    int blocks;
    TB_TRY(tb_resident_blocks(loader, &(tb_launch){.kernel = *kernel, .cluster = plan->cluster}, &blocks));
    const bool fewer = blocks && blocks < TB_MIN(plan->blocks[TB_MAINLOOP], plan->resident) &&
                       !loader->device->info.simulated;
    if (!fewer || measured.count == TB_MOST_OCCUPANCIES)
      return tb_make_plan(&r->key, &plan->decision, blocks, &loaded->plan);
    measured.items[measured.count++] = (tb_occupancy){plan->decision.config, plan->cluster, blocks};
  }
}

/* Two grids on the same multiprocessors let a short kernel start up under the one before. Those that follow a
 * repack have idle multiprocessors for that. */
static bool gains_from_room(const tb_loaded_plan *loaded) {
  return loaded->estimated_us < SHORT_KERNEL_US && !loaded->plan.blocks[TB_PREPASS];
}

/* A PDL launch takes places as they come free, so where a grid leaves some empty, one multiprocessor
 * may get three blocks while another gets one. Shared memory that nothing uses keeps each to its share. */
static tilebed_status spread_blocks(const tb_loader *loader, tb_loaded_plan *loaded) {
  const tb_device *device = loader->device;
  tb_launch_plan *r = &loaded->plan;
  const int64_t blocks = r->blocks[TB_MAINLOOP], sms = device->info.multiprocessors;
  const int64_t least = tb_divide_up(blocks, sms), room = tb_divide_up(r->resident, sms);
  if (device->info.arch < 90 || r->decision.config.family->sizes_shared_memory ||
      (2 * least <= room && gains_from_room(loaded)))
    return TILEBED_OK;
  for (int64_t share = least; share < room; share++) {
    const int bytes = tb_shared_bytes_for_fewer_than((int)share + 1, &device->info);
    const tb_launch launch = {.kernel = loaded->kernels[TB_MAINLOOP],
                              .cluster = r->cluster,
                              .extra_shared_bytes = TB_MAX(bytes - r->decision.geometry.shared_bytes, 0)};
    int resident;
    TB_TRY(tb_resident_blocks(loader, &launch, &resident));
    if (resident < blocks) continue;
    r->extra_shared_bytes = launch.extra_shared_bytes;
    break;
  }
  return TILEBED_OK;
}

static tilebed_status make_plan(tilebed_handle *handle, const tb_loader *loader, const request *r,
                                tb_loaded_plan *loaded) {
  TB_TRY(choose_and_load(handle, loader, r, loaded));
  TB_TRY(spread_blocks(loader, loaded));
  for (tb_phase phase = 0; phase < TB_PHASES; phase++)
    if (phase != TB_MAINLOOP && loaded->plan.blocks[phase])
      TB_TRY(tb_load_kernel(loader, &loaded->plan, phase, &loaded->kernels[phase]));
  return TILEBED_OK;
}

/* A tuning file speaks only of plain products, and only where the caller made no choice. */
static bool find_tuned(const tilebed_handle *handle, const tb_device *device, const tilebed_problem *problem,
                       const tb_problem_key *key, request *r) {
  const tilebed_choice *asked = &problem->choice;
  tilebed_choice tuned;
  if (!key->operation->is_tunable || key->math || asked->kernel || asked->tiling || asked->split_k ||
      asked->stream_k || !tb_tuning_find(handle->tuning, device->info.arch, problem, &tuned))
    return false;
  *r = (request){*key, tuned.kernel};
  r->key.tiling = tuned.tiling, r->key.split_k = tuned.split_k, r->key.stream_k = tuned.stream_k;
  return true;
}

/* No lock is held while kernels compile, so that one thread's first call does not stall the others. A tuning
 * file's entry that does not suit this problem's strides, or this release, gives way to the dispatcher. So
 * does one that would split f32 unasked. */
tilebed_status tb_plan_for(tilebed_handle *handle, tb_device *device, const tb_op_args *op,
                           tb_loaded_plan *loaded) {
  const tilebed_problem *p = &tb_main_args(op)->problem;
  plan_key key = {.key = tb_key_of(op), .device = device};
  if (p->choice.kernel) tb_digest_add_text(&key.kernel, p->choice.kernel);
  if (tb_memo_recall(handle->plans, &key, loaded)) return TILEBED_OK;
  const tb_loader loader = tb_loader_for(handle, device, p);
  request tuned = {0};
  if (find_tuned(handle, device, p, &key.key, &tuned) &&
      make_plan(handle, &loader, &tuned, loaded) == TILEBED_OK && !loaded->plan.decision.geometry.math) {
    loaded->tuned = true;
  } else {
    TB_TRY(make_plan(handle, &loader, &(request){key.key, p->choice.kernel}, loaded));
    loaded->unused_tuned = tuned.kernel;
  }
  tb_memo_keep(handle->plans, &key, loaded);
  return TILEBED_OK;
}

tilebed_status tb_likely_plan(const tilebed_handle *handle, const tb_device *device, const tb_op_args *op,
                              tb_launch_plan *plan) {
  const tilebed_problem *p = &tb_main_args(op)->problem;
  const request asked = {tb_key_of(op), p->choice.kernel};
  request tuned;
  tb_winner winner;
  if (!find_tuned(handle, device, p, &asked.key, &tuned) ||
      choose(&tuned, device, NULL, &winner) != TILEBED_OK)
    TB_TRY(choose(&asked, device, NULL, &winner));
  *plan = winner.plan;
  return TILEBED_OK;
}
