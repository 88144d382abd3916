#include "device/program_set.h"

#include "base/error.h"
#include "compile/parallel.h"

#include <stdlib.h>

tilebed_status tb_program_set_add(tb_program_set *set, const tb_program *program, tb_block_shape block,
                                  void *memory) {
  const tb_digest digest = tb_program_digest(program);
  for (size_t i = 0; i < set->count; i++) {
    if (!tb_digest_equal(set->items[i].digest, digest)) continue;
    set->items[i].uses++;
    free(memory);
    return TILEBED_OK;
  }
  tb_needed_program *items = realloc(set->items, (set->count + 1) * sizeof *items);
  if (!items) {
    free(memory);
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no host memory for a list of programs");
  }
  set->items = items;
  items[set->count++] = (tb_needed_program){*program, block, memory, digest, 1};
  return TILEBED_OK;
}

void tb_program_set_keep_uncompiled(tb_program_set *set, tb_device *device, size_t most) {
  size_t kept = 0;
  for (const tb_needed_program *p = set->items; p < set->items + set->count; p++) {
    if (kept < most && device->calls->needs_compiling(device, &p->program, p->block))
      set->items[kept++] = *p;
    else
      free(p->memory);
  }
  set->count = kept;
}

typedef struct {
  const tb_program_set *set;
  tb_device *device;
} loading;

static tilebed_status load_one(size_t index, void *context) {
  const loading *l = context;
  const tb_needed_program *needed = &l->set->items[index];
  return l->device->calls->load(l->device, &needed->program, needed->block, &(const tb_kernel *){NULL});
}

tilebed_status tb_program_set_load(const tb_program_set *set, tb_device *device, int threads) {
  return tb_parallel_for(set->count, threads, load_one, &(loading){set, device});
}

void tb_program_set_free(tb_program_set *set) {
  for (size_t i = 0; i < set->count; i++) free(set->items[i].memory);
  free(set->items);
}
