#include "dispatch/kernel_cache.h"

#include "base/error.h"
#include "compile/user_epilogue.h"

#include <stdlib.h>

/* Neither key has padding. */
typedef struct {
  tb_config shipped_form;
  tb_digest epilogue;
  const tb_device *device;
  int64_t phase;
  tb_block_shape block; /* of the mainloop, which may differ between configurations that share a program */
} kernel_key;

typedef struct {
  const tb_kernel *kernel;
  int cluster, extra_shared_bytes;
} occupancy_key;

bool tb_kernel_cache_create(tb_kernel_cache *cache) {
  cache->kernels = tb_memo_create(sizeof(kernel_key), sizeof(tb_kernel *));
  cache->occupancies = tb_memo_create(sizeof(occupancy_key), sizeof(int64_t));
  return cache->kernels && cache->occupancies;
}

void tb_kernel_cache_destroy(tb_kernel_cache *cache) {
  tb_memo_destroy(cache->kernels);
  tb_memo_destroy(cache->occupancies);
}

/* Where a family has its own prepass, its other kernels read the problem's operands, whatever the name says.
 */
static tb_config config_for(const tb_launch_plan *plan, tb_phase phase) {
  tb_config config = plan->decision.config;
  if (config.family->has_own_prepass && phase != TB_MAINLOOP)
    config.a_layout = plan->key.inputs[TB_A].layout, config.b_layout = plan->key.inputs[TB_B].layout;
  return config;
}

static kernel_key key_for(const tb_loader *loader, const tb_launch_plan *plan, tb_phase phase) {
  const tb_config config = config_for(plan, phase);
  const tb_geometry *g = &plan->decision.geometry;
  return (kernel_key){tb_shipped_form(&config),
                      plan->key.user_epilogue,
                      loader->device,
                      phase,
                      {g->threads, g->shared_bytes}};
}

/* The caller frees `*memory` once it is done with the program. */
static tilebed_status program_for(const tb_loader *loader, const tb_launch_plan *plan, tb_phase phase,
                                  tb_program *program, tb_block_shape *block, void **memory) {
  const tb_config config = config_for(plan, phase);
  tb_config_phase(&config, phase, program, block);
  program->overlay = loader->overlay;
  *memory = NULL;
  if (!loader->epilogue || phase == TB_PREPASS) return TILEBED_OK;
  return tb_program_add_epilogue(program, loader->epilogue, tb_scalar_type(config.types), memory);
}

bool tb_recall_kernel(const tb_loader *loader, const tb_launch_plan *plan, tb_phase phase,
                      const tb_kernel **kernel) {
  const kernel_key key = key_for(loader, plan, phase);
  return tb_memo_recall(loader->cache->kernels, &key, kernel);
}

tilebed_status tb_load_kernel(const tb_loader *loader, const tb_launch_plan *plan, tb_phase phase,
                              const tb_kernel **kernel) {
  if (tb_recall_kernel(loader, plan, phase, kernel)) return TILEBED_OK;
  tb_program program;
  tb_block_shape block;
  void *memory;
  TB_TRY(program_for(loader, plan, phase, &program, &block, &memory));
  const tilebed_status status = loader->device->calls->load(loader->device, &program, block, kernel);
  free(memory);
  const kernel_key key = key_for(loader, plan, phase);
  if (status == TILEBED_OK) tb_memo_keep(loader->cache->kernels, &key, kernel);
  return status;
}

tilebed_status tb_gather_programs(const tb_loader *loader, const tb_launch_plan *plan, tb_program_set *set) {
  for (tb_phase phase = 0; phase < TB_PHASES; phase++) {
    if (!plan->blocks[phase]) continue;
    tb_program program;
    tb_block_shape block;
    void *memory;
    TB_TRY(program_for(loader, plan, phase, &program, &block, &memory));
    TB_TRY(tb_program_set_add(set, &program, block, memory));
  }
  return TILEBED_OK;
}

tilebed_status tb_resident_blocks(const tb_loader *loader, const tb_launch *launch, int *blocks) {
  const occupancy_key key = {launch->kernel, launch->cluster, launch->extra_shared_bytes};
  int64_t known;
  if (tb_memo_recall(loader->cache->occupancies, &key, &known)) {
    *blocks = (int)known;
    return TILEBED_OK;
  }
  TB_TRY(loader->device->calls->resident_blocks(loader->device, launch, blocks));
  tb_memo_keep(loader->cache->occupancies, &key, &(int64_t){*blocks});
  return TILEBED_OK;
}
