#include "dispatch/plan_cache.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "compile/user_epilogue.h"
#include "dispatch/choose.h"

#include <stdlib.h>

static const double SHORT_KERNEL_US = 12;

typedef struct {
  tb_problem_key key;
  tb_digest kernel;        /* of the name that the caller forced, or zeros */
  const tb_device *device; /* each context has its own kernels and multiprocessors */
} plan_key;

tb_memo *tb_plan_cache_create(void) { return tb_memo_create(sizeof(plan_key), sizeof(tb_loaded_plan)); }

static tilebed_status load(tilebed_handle *handle, tb_device *device, const tb_config *config, tb_phase phase,
                           const char *epilogue, tb_loaded_plan *loaded) {
  tb_program program;
  tb_block_shape block;
  void *memory = NULL;
  tb_config_phase(config, phase, &program, &block);
  program.overlay = handle->overlay;
  if (epilogue && phase != TB_PREPASS)
    TB_TRY(tb_program_add_epilogue(&program, epilogue, tb_scalar_type(config->types), &memory));
  const tilebed_status status = device->calls->load(device, &program, block, &loaded->kernels[phase]);
  free(memory);
  return status;
}

/* Only a loaded kernel tells how many of its blocks the device runs at once. Where that is fewer than the
 * choice counted on, it is made again. */
static tilebed_status choose_and_load(tilebed_handle *handle, tb_device *device, const tb_problem_key *key,
                                      const tb_config *forced, const char *epilogue, tb_loaded_plan *loaded) {
  for (tb_occupancies measured = {0};;) {
    tb_winner winner;
    TB_TRY(tb_choose(key, forced, &device->info, &measured, &winner));
    tb_occupancy found = {winner.decision.config, tb_decision_cluster(&winner.decision, key), 0};
    *loaded = (tb_loaded_plan){.estimated_us = winner.estimated_us, .weighed = winner.weighed};
    TB_TRY(load(handle, device, &found.config, TB_MAINLOOP, epilogue, loaded));
    const tb_launch launch = {.kernel = loaded->kernels[TB_MAINLOOP], .cluster = found.cluster};
    TB_TRY(device->calls->resident_blocks(device, &launch, &found.blocks));
    const bool fewer = found.blocks && found.blocks < winner.expected_blocks && !device->info.simulated;
    if (!fewer || measured.count == TB_MOST_OCCUPANCIES)
      return tb_make_plan(key, &winner.decision, found.blocks, &loaded->plan);
    measured.items[measured.count++] = found;
  }
}

/* Two grids on the same multiprocessors let a short kernel start up under the one before. Those that follow a
 * repack have idle multiprocessors for that. */
static bool gains_from_room(const tb_loaded_plan *loaded) {
  return loaded->estimated_us < SHORT_KERNEL_US && !loaded->plan.blocks[TB_PREPASS];
}

/* A PDL launch takes places as they come free, so where a grid leaves some empty, one multiprocessor
 * may get three blocks while another gets one. Shared memory that nothing uses keeps each to its share. */
static tilebed_status spread_blocks(tb_device *device, tb_loaded_plan *loaded) {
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
    TB_TRY(device->calls->resident_blocks(device, &launch, &resident));
    if (resident < blocks) continue;
    r->extra_shared_bytes = launch.extra_shared_bytes;
    break;
  }
  return TILEBED_OK;
}

static tilebed_status make_plan(tilebed_handle *handle, tb_device *device, const tb_problem_key *key,
                                const char *kernel, const char *epilogue, tb_loaded_plan *loaded) {
  tb_config forced;
  if (kernel) TB_TRY(tb_config_parse(kernel, &forced));
  TB_TRY(choose_and_load(handle, device, key, kernel ? &forced : NULL, epilogue, loaded));
  TB_TRY(spread_blocks(device, loaded));
  tb_config config = loaded->plan.decision.config;
  if (config.family
          ->has_own_prepass) /* its other kernels read the problem's operands, whatever the name says */
    config.a_layout = loaded->plan.key.inputs[TB_A].layout,
    config.b_layout = loaded->plan.key.inputs[TB_B].layout;
  for (tb_phase phase = 0; phase < TB_PHASES; phase++)
    if (phase != TB_MAINLOOP && loaded->plan.blocks[phase])
      TB_TRY(load(handle, device, &config, phase, epilogue, loaded));
  return TILEBED_OK;
}

/* A tuning file speaks only of plain products, and only where the caller made no choice. One of its entries
 * that does not suit this problem's strides, or this release, gives way to the dispatcher. So does one that
 * would split f32 unasked. */
static bool make_tuned_plan(tilebed_handle *handle, tb_device *device, const tilebed_problem *problem,
                            tb_problem_key key, const char **named, tb_loaded_plan *loaded) {
  const tilebed_choice *asked = &problem->choice;
  tilebed_choice tuned;
  if (!key.operation->is_tunable || key.math || asked->kernel || asked->tiling || asked->split_k ||
      asked->stream_k || !tb_tuning_find(handle->tuning, device->info.arch, problem, &tuned))
    return false;
  *named = tuned.kernel;
  key.tiling = tuned.tiling, key.split_k = tuned.split_k, key.stream_k = tuned.stream_k;
  loaded->tuned =
      make_plan(handle, device, &key, tuned.kernel, problem->epilogue.source, loaded) == TILEBED_OK &&
      !loaded->plan.decision.geometry.math;
  return loaded->tuned;
}

/* No lock is held while kernels compile, so that one thread's first call does not stall the others. */
tilebed_status tb_plan_for(tilebed_handle *handle, tb_device *device, const tb_op_args *op,
                           tb_loaded_plan *loaded) {
  const tilebed_problem *p = &tb_main_args(op)->problem;
  plan_key key = {.key = tb_key_of(op), .device = device};
  if (p->choice.kernel) tb_digest_add_text(&key.kernel, p->choice.kernel);
  if (tb_memo_recall(handle->plans, &key, loaded)) return TILEBED_OK;
  const char *named = NULL;
  if (!make_tuned_plan(handle, device, p, key.key, &named, loaded)) {
    TB_TRY(make_plan(handle, device, &key.key, p->choice.kernel, p->epilogue.source, loaded));
    loaded->unused_tuned = named;
  }
  tb_memo_keep(handle->plans, &key, loaded);
  return TILEBED_OK;
}
