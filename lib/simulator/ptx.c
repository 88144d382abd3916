#include "simulator/ptx.h"

#include "base/arithmetic.h"
#include "simulator/instructions/groups.h"
#include "simulator/state.h"

#include <inttypes.h>
#include <stdlib.h>

struct tb_ptx_module {
  tb_module parsed;
  tb_device *device;
  tb_ptx_module *next;
};

/* ---- Modules ---- */

static bool has_storage(const tb_name *name) {
  return name->kind <= TB_CONSTANT_VARIABLE && !name->is_external;
}

tilebed_status tb_ptx_load(tb_device *device, const char *text, size_t bytes, tb_ptx_module **result) {
  tb_ptx_module *module = calloc(1, sizeof *module);
  if (!module) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory to load a module");
  module->device = device;
  tilebed_status status = tb_module_read(&module->parsed, text, bytes);

  tb_simulator *self = tb_simulator_lock(device);
  module->next = self->modules;
  self->modules = module;
  for (const tb_name *name = module->parsed.newest; name && status == TILEBED_OK; name = name->older)
    if (has_storage(name))
      status = tb_regions_add(&self->regions, (const void *)(uintptr_t)name->value, name->bytes,
                              name->kind == TB_CONSTANT_VARIABLE ? TB_CONSTANT_MEMORY : TB_WRITABLE);
  tb_simulator_unlock(self);
  if (status == TILEBED_OK)
    *result = module;
  else
    tb_ptx_unload(module);
  return status;
}

void tb_ptx_unload(tb_ptx_module *module) {
  tb_simulator *self = tb_simulator_lock(module->device);
  tb_ptx_module **link = &self->modules;
  while (*link != module) link = &(*link)->next;
  *link = module->next;
  for (const tb_name *name = module->parsed.newest; name; name = name->older)
    if (has_storage(name)) tb_regions_remove(&self->regions, (const void *)(uintptr_t)name->value);
  tb_simulator_unlock(self);
  tb_arena_free(&module->parsed.arena);
  free(module);
}

static tilebed_status check_target(const tb_module *module, int arch) {
  const int target = module->target_arch;
  const char suffix[] = {module->target_suffix, '\0'};
  if (*suffix == 'a' ? target == arch : target <= arch && (!*suffix || target / 10 == arch / 10))
    return TILEBED_OK;
  return TB_FAIL(TILEBED_UNSUPPORTED,
                 "the PTX is for sm_%d%s, which the simulated SM%d cannot run; choose the device sim:%d",
                 target, suffix, arch, target);
}

tilebed_status tb_ptx_find_kernel(tb_ptx_module *module, const char *name, const tb_ptx_kernel **kernel) {
  tb_name *entry = tb_module_find(&module->parsed, (tb_token){name, strlen(name)});
  if (!entry || entry->kind != TB_ENTRY || entry->is_external)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "the module has no kernel named %s", name);
  TB_TRY(check_target(&module->parsed, module->device->info.arch));
  tb_simulator *self = tb_simulator_lock(module->device);
  tb_decoded_kernel *decoded = entry->decoded;
  const tilebed_status status =
      decoded ? TILEBED_OK : tb_decode_kernel(&module->parsed, entry, tb_opcode_groups, &decoded);
  entry->decoded = decoded;
  tb_simulator_unlock(self);
  if (status == TILEBED_OK) *kernel = &decoded->kernel;
  return status;
}

tilebed_status tb_ptx_find_variable(tb_ptx_module *module, const char *name, void **address, size_t *bytes) {
  const tb_name *variable = tb_module_find(&module->parsed, (tb_token){name, strlen(name)});
  TB_REQUIRE(variable && has_storage(variable), "the module has no variable named %s", name);
  *address = (void *)(uintptr_t)variable->value;
  *bytes = variable->bytes;
  return TILEBED_OK;
}

bool tb_ptx_find_buffer(tb_device *device, const void *address, void **start, size_t *bytes) {
  tb_simulator *self = tb_simulator_lock(device);
  const tb_buffer *region = tb_regions_find(&self->regions, (uintptr_t)address, 1, false);
  if (region && start) *start = (void *)region->start;
  if (region && bytes) *bytes = region->bytes;
  tb_simulator_unlock(self);
  return region;
}

/* ---- Launches ---- */

/* Too large a product stays too large. */
static uint64_t volume(tb_dim3 d) { return TB_MIN((uint64_t)d.x * d.y, UINT32_MAX) * d.z; }
static bool are_equal(tb_dim3 a, tb_dim3 b) { return a.x == b.x && a.y == b.y && a.z == b.z; }

tilebed_status tb_simulator_check_cluster(const tb_device *device, uint64_t blocks) {
  const uint64_t most = device->info.arch < TB_FIRST_CLUSTER_ARCH ? 1 : TB_MAX_CLUSTER;
  if (blocks <= most) return TILEBED_OK;
  return TB_FAIL(TILEBED_UNSUPPORTED, "a cluster has %" PRIu64 " blocks, but SM%d allows %" PRIu64, blocks,
                 device->info.arch, most);
}

static tilebed_status check_launch(const tb_device *device, const tb_ptx_launch *launch, tb_dim3 cluster) {
  const tb_ptx_kernel *kernel = launch->kernel;
  const tb_dim3 grid = launch->grid, block = launch->block, required = kernel->required_block;
  const uint64_t threads = volume(block),
                 shared = (uint64_t)kernel->static_shared_bytes + launch->dynamic_shared_bytes;
  TB_REQUIRE(threads >= 1 && threads <= TB_MAX_WARPS * TB_LANES && block.z <= 64,
             "a block is %u x %u x %u, but must have 1 to 1024 threads, and at most 64 along z", block.x,
             block.y, block.z);
  TB_REQUIRE(!kernel->max_threads || threads <= kernel->max_threads,
             "a block has %" PRIu64 " threads, but %s allows %u", threads, kernel->name, kernel->max_threads);
  TB_REQUIRE(!volume(required) || are_equal(block, required), "%s requires blocks of %u x %u x %u",
             kernel->name, required.x, required.y, required.z);
  TB_REQUIRE(volume(grid) >= 1 || volume(cluster) == 1,
             "a grid has no blocks, perhaps because its cluster, or the preferred one, is larger than the "
             "simulator's %d multiprocessors; "
             "TILEBED_SIM_MULTIPROCESSORS sets their number",
             device->info.multiprocessors);
  TB_REQUIRE(volume(grid) >= 1 && volume(grid) <= INT32_MAX && grid.y <= UINT16_MAX && grid.z <= UINT16_MAX,
             "a grid is %u x %u x %u, but must have 1 to 2^31 - 1 blocks, and at most 65535 along y and z",
             grid.x, grid.y, grid.z);
  TB_TRY(tb_simulator_check_cluster(device, volume(cluster)));
  TB_REQUIRE(!volume(kernel->required_cluster) || are_equal(cluster, kernel->required_cluster),
             "%s requires another cluster than %u x %u x %u", kernel->name, cluster.x, cluster.y, cluster.z);
  TB_REQUIRE(grid.x % cluster.x == 0 && grid.y % cluster.y == 0 && grid.z % cluster.z == 0,
             "a grid of %u x %u x %u is not made of whole clusters of %u x %u x %u", grid.x, grid.y, grid.z,
             cluster.x, cluster.y, cluster.z);
  TB_REQUIRE(shared <= (uint64_t)device->info.shared_bytes_per_block,
             "a block needs %" PRIu64 " bytes of shared memory, but SM%d has %d", shared, device->info.arch,
             device->info.shared_bytes_per_block);
  return TILEBED_OK;
}

tilebed_status tb_simulator_run(tb_simulator *self, const tb_ptx_launch *launch, const tb_launch *own) {
  const tb_ptx_kernel *kernel = launch->kernel;
  tb_dim3 cluster = volume(launch->cluster) ? launch->cluster : kernel->required_cluster;
  if (!volume(cluster)) cluster = (tb_dim3){1, 1, 1};
  TB_TRY(check_launch(&self->device, launch, cluster));
  if (self->skips_kernels) return TILEBED_OK;
  const tb_grid_job job = {.code = &((const tb_decoded_kernel *)kernel)->code,
                           .grid = {launch->grid.x, launch->grid.y, launch->grid.z},
                           .block = {launch->block.x, launch->block.y, launch->block.z},
                           .cluster = {cluster.x, cluster.y, cluster.z},
                           .dynamic_shared_bytes = launch->dynamic_shared_bytes,
                           .parameters = launch->parameters,
                           .parameter_bytes = kernel->parameter_bytes,
                           .multiprocessors = self->device.info.multiprocessors,
                           .programmatic =
                               launch->programmatic && self->device.info.arch >= TB_FIRST_CLUSTER_ARCH,
                           .cooperative = launch->cooperative,
                           .strict = own != NULL,
                           .workspace = own ? (uintptr_t)own->workspace : 0,
                           .workspace_bytes = own ? own->workspace_bytes : 0,
                           .seed = self->seed,
                           .patience = self->patience,
                           .regions = &self->regions};
  return tb_machine_run(self->machine, &job);
}

tilebed_status tb_ptx_run(tb_device *device, const tb_ptx_launch *launch) {
  tb_simulator *self = tb_simulator_lock(device);
  const tilebed_status status = tb_simulator_run(self, launch, NULL);
  tb_simulator_unlock(self);
  return status;
}
