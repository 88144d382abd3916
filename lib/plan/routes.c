#include "plan/routes.h"

#include "base/error.h"
#include "compile/user_epilogue.h"
#include "plan/choose.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tb_remembered_route {
  tb_task task;
  char kernel[TB_NAME_BYTES]; /* as the caller forced it, or "" */
  tb_loaded_route loaded;
};

static tilebed_status load(tilebed_handle *handle, const tb_config *config, tb_phase phase,
                           const char *epilogue, tb_loaded_route *loaded) {
  tb_program program;
  tb_block_shape block;
  void *memory = NULL;
  tb_config_phase(config, phase, &program, &block);
  program.overlay = handle->overlay;
  if (epilogue && phase != TB_PREPARE) TB_TRY(tb_program_add_epilogue(&program, epilogue, &memory));
  const tilebed_status status =
      handle->device->calls->load(handle->device, &program, block, &loaded->kernels[phase]);
  free(memory);
  return status;
}

/* Only a loaded kernel tells how many of its blocks the device runs at once. Where that is fewer than the
 * choice counted on, it is made again. */
static tilebed_status choose_and_load(tilebed_handle *handle, const tb_task *task, const tb_config *forced,
                                      const char *epilogue, tb_loaded_route *loaded) {
  tb_device *device = handle->device;
  for (tb_surprises surprises = {0};;) {
    tb_winner winner;
    TB_TRY(tb_choose(task, forced, &device->info, &surprises, &winner));
    tb_residence found = {winner.decision.config, tb_decision_cluster(&winner.decision, task), 0};
    *loaded = (tb_loaded_route){.estimated_us = winner.estimated_us, .weighed = winner.weighed};
    TB_TRY(load(handle, &found.config, TB_MULTIPLY, epilogue, loaded));
    TB_TRY(
        device->calls->resident_blocks(device, loaded->kernels[TB_MULTIPLY], found.cluster, &found.blocks));
    const bool surprising = found.blocks && found.blocks < winner.expected_blocks && !device->info.simulated;
    if (!surprising || surprises.count == TB_MOST_SURPRISES)
      return tb_route_make(task, &winner.decision, found.blocks, &loaded->route);
    surprises.items[surprises.count++] = found;
  }
}

static tilebed_status make_route(tilebed_handle *handle, const tb_task *task, const char *kernel,
                                 const char *epilogue, tb_loaded_route *loaded) {
  tb_config forced;
  if (kernel) TB_TRY(tb_config_parse(kernel, &forced));
  TB_TRY(choose_and_load(handle, task, kernel ? &forced : NULL, epilogue, loaded));
  const tb_config config = tb_route_config(&loaded->route);
  for (tb_phase phase = 0; phase < TB_PHASES; phase++)
    if (phase != TB_MULTIPLY && loaded->route.blocks[phase])
      TB_TRY(load(handle, &config, phase, epilogue, loaded));
  return TILEBED_OK;
}

/* A tuning file speaks only of plain products, and only where the caller made no choice. One of its entries
 * that does not suit this problem's strides, or this release, gives way to the dispatcher. So does one that
 * would split f32 unasked. */
static bool make_tuned_route(tilebed_handle *handle, const tilebed_problem *problem, tb_task task,
                             tb_loaded_route *loaded) {
  const tilebed_choice *asked = &problem->choice;
  tilebed_choice tuned;
  if (task.form != TB_FORM_PLAIN || task.math || asked->kernel || asked->tiling || asked->split_k ||
      asked->stream_k || !tb_tuning_find(handle->tuning, handle->device->info.arch, problem, &tuned))
    return false;
  task.tiling = tuned.tiling, task.split_k = tuned.split_k, task.stream_k = tuned.stream_k;
  loaded->tuned = make_route(handle, &task, tuned.kernel, problem->epilogue.source, loaded) == TILEBED_OK &&
                  !(loaded->route.decision.config.split && task.types.a == TILEBED_F32);
  return loaded->tuned;
}

static tb_remembered_route **set_of(tilebed_handle *handle, const tb_task *task, const char *kernel) {
  const uint64_t multiplier = 0x9e3779b97f4a7c15u;
  uint64_t words[sizeof *task / sizeof(uint64_t)], hash = 0;
  memcpy(words, task, sizeof words);
  for (size_t i = 0; i < sizeof words / sizeof *words; i++)
    hash = (hash ^ hash >> 32 ^ words[i]) * multiplier;
  for (; *kernel; kernel++) hash = (hash ^ (unsigned char)*kernel) * multiplier;
  return handle->routes[(hash >> 40) % TB_ROUTE_SETS];
}

static bool recall(tilebed_handle *handle, tb_remembered_route **set, const tb_task *task, const char *kernel,
                   tb_loaded_route *loaded) {
  bool found = false;
  pthread_mutex_lock(&handle->lock);
  for (int way = 0; way < TB_ROUTE_WAYS && set[way] && !found; way++) {
    found = memcmp(&set[way]->task, task, sizeof *task) == 0 && strcmp(set[way]->kernel, kernel) == 0;
    if (found) *loaded = set[way]->loaded;
  }
  pthread_mutex_unlock(&handle->lock);
  return found;
}

/* Without memory for it, the route is simply chosen again next time. */
static void remember(tilebed_handle *handle, tb_remembered_route **set, const tb_task *task,
                     const char *kernel, const tb_loaded_route *loaded) {
  tb_remembered_route *entry = malloc(sizeof *entry);
  if (!entry) return;
  *entry = (tb_remembered_route){.task = *task, .loaded = *loaded};
  snprintf(entry->kernel, sizeof entry->kernel, "%s", kernel);
  pthread_mutex_lock(&handle->lock);
  free(set[TB_ROUTE_WAYS - 1]);
  for (int way = TB_ROUTE_WAYS - 1; way > 0; way--) set[way] = set[way - 1];
  set[0] = entry;
  pthread_mutex_unlock(&handle->lock);
}

/* The lock is not held while kernels compile, so that one thread's first call does not stall the others. */
tilebed_status tb_route_for(tilebed_handle *handle, const tb_order *order, tb_loaded_route *loaded) {
  const tb_task task = tb_task_of(order);
  const tilebed_problem *p = &tb_order_main(order)->problem;
  const char *forced = p->choice.kernel, *kernel = forced ? forced : "";
  tb_remembered_route **set = set_of(handle, &task, kernel);
  if (recall(handle, set, &task, kernel, loaded)) return TILEBED_OK;
  if (!make_tuned_route(handle, p, task, loaded))
    TB_TRY(make_route(handle, &task, forced, p->epilogue.source, loaded));
  remember(handle, set, &task, kernel, loaded);
  return TILEBED_OK;
}

void tb_forget_routes(tilebed_handle *handle) {
  for (int set = 0; set < TB_ROUTE_SETS; set++)
    for (int way = 0; way < TB_ROUTE_WAYS; way++) free(handle->routes[set][way]);
}
