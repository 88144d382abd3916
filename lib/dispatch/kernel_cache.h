/* A handle's loaded kernels, and how many blocks of each the device runs at once. The device knows both, but
 * asking it takes longer than the rest of a new shape's planning. */
#ifndef TB_DISPATCH_KERNEL_CACHE_H
#define TB_DISPATCH_KERNEL_CACHE_H

#include "base/memo.h"
#include "device/program_set.h"
#include "plan/plan.h"

typedef struct {
  tb_memo *kernels, *occupancies;
} tb_kernel_cache;

/* False if there is no memory. It must be destroyed either way. */
bool tb_kernel_cache_create(tb_kernel_cache *cache);
void tb_kernel_cache_destroy(tb_kernel_cache *cache);

/* Where one call's kernels come from and go to. */
typedef struct {
  tb_kernel_cache *cache;
  tb_device *device;
  tb_sources overlay;
  const char *epilogue; /* the caller's source, or NULL */
} tb_loader;

/* Whether an earlier call has loaded the kernel for this phase of the plan. */
bool tb_recall_kernel(const tb_loader *loader, const tb_launch_plan *plan, tb_phase phase,
                      const tb_kernel **kernel);
/* Compiles it first if need be. */
tilebed_status tb_load_kernel(const tb_loader *loader, const tb_launch_plan *plan, tb_phase phase,
                              const tb_kernel **kernel);
/* Adds the programs of all the plan's phases to the set. */
tilebed_status tb_gather_programs(const tb_loader *loader, const tb_launch_plan *plan, tb_program_set *set);

/* As tb_device_calls.resident_blocks. */
tilebed_status tb_resident_blocks(const tb_loader *loader, const tb_launch *launch, int *blocks);

#endif
