/* The device interface on top of the machine. It imitates a GPU with few multiprocessors, so that small
 * problems go round a persistent kernel's loop. */
#include "simulator/simulator.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "simulator/global.h"
#include "simulator/module.h"
#include "simulator/twins.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  MULTIPROCESSORS = 4,
  L2_BYTES = 4 << 20,
  ALLOCATION_ALIGNMENT = 256,
  MOST_PARAMETER_BYTES = 4096,
  FIRST_CLUSTER_ARCH = 90,
  WORKSPACE_POISON = 0xff /* NaN in every floating type */
};

static const struct {
  int arch, shared_kib;
} architectures[] = {{70, 96},  {72, 96}, {75, 64},  {80, 163},  {86, 99},
                     {87, 163}, {89, 99}, {90, 227}, {100, 227}, {120, 99}};

typedef struct kernel {
  tb_module module;
  tb_block_shape shape;
  struct kernel *next;
} kernel;

typedef struct {
  tb_device device;
  pthread_mutex_t lock; /* held for the whole of a launch, so launches take turns as on one stream */
  tb_machine *machine;
  tb_regions regions;
  kernel *kernels;
  uint64_t seed;
} simulator;

static simulator *lock(tb_device *device) {
  simulator *self = (simulator *)device;
  pthread_mutex_lock(&self->lock);
  return self;
}

static void unlock(simulator *self) { pthread_mutex_unlock(&self->lock); }

void tb_simulator_set_schedule(tb_device *device, uint64_t seed) {
  simulator *self = lock(device);
  self->seed = seed;
  unlock(self);
}

/* ---- Memory ---- */

tilebed_status tb_simulator_expose(tb_device *device, const void *memory, size_t bytes, bool writable) {
  simulator *self = lock(device);
  const tilebed_status status = tb_regions_add(&self->regions, memory, bytes, writable);
  unlock(self);
  return status;
}

void tb_simulator_hide(tb_device *device, const void *memory) {
  simulator *self = lock(device);
  tb_regions_remove(&self->regions, memory);
  unlock(self);
}

static tilebed_status allocate(tb_device *device, size_t bytes, void **memory) {
  void *block;
  if (posix_memalign(&block, ALLOCATION_ALIGNMENT, TB_MAX(bytes, 1)) != 0)
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "the simulator cannot allocate %zu bytes", bytes);
  const tilebed_status status = tb_simulator_expose(device, block, bytes, true);
  if (status == TILEBED_OK)
    *memory = block;
  else
    free(block);
  return status;
}

static void release(tb_device *device, void *memory) {
  if (memory) tb_simulator_hide(device, memory);
  free(memory);
}

static tilebed_status copy(tb_device *device, void *to, const void *from, size_t bytes) {
  (void)device;
  if (bytes) memmove(to, from, bytes);
  return TILEBED_OK;
}

/* Fresh each time, so that it is exactly as long as asked and holds nothing of an earlier call. */
static tilebed_status borrow_workspace(tb_device *device, void *stream, size_t bytes,
                                       tb_workspace *workspace) {
  (void)stream;
  *workspace = (tb_workspace){0};
  TB_TRY(allocate(device, bytes, &workspace->memory));
  memset(workspace->memory, WORKSPACE_POISON, bytes);
  return TILEBED_OK;
}

static void return_workspace(tb_device *device, tb_workspace *workspace) {
  release(device, workspace->memory);
  *workspace = (tb_workspace){0};
}

static tilebed_status encode_tensor_map(tb_device *device, const tb_tensor_shape *shape, void *map) {
  if (device->info.arch < FIRST_CLUSTER_ARCH)
    return TB_FAIL(TILEBED_UNSUPPORTED, "tensor maps need SM90, but this is SM%d", device->info.arch);
  return tb_tma_encode(shape, map);
}

/* ---- Kernels ---- */

static tilebed_status load(tb_device *device, const tb_program *program, tb_block_shape shape,
                           const tb_kernel **handle) {
  if (shape.threads < 1 || shape.threads > TB_MAX_WARPS * TB_LANES || shape.threads % TB_LANES != 0)
    return TB_FAIL(TILEBED_UNSUPPORTED, "a block has %d threads, but must have 1 to 32 whole warps",
                   shape.threads);
  if (shape.shared_bytes < 0 || shape.shared_bytes > device->info.shared_bytes_per_block)
    return TB_FAIL(TILEBED_UNSUPPORTED, "a block needs %d bytes of shared memory, but SM%d has %d",
                   shape.shared_bytes, device->info.arch, device->info.shared_bytes_per_block);
  tb_module module;
  TB_TRY(tb_module_load(program, device->info.arch, &module));
  kernel *loaded = malloc(sizeof *loaded);
  if (!loaded) {
    tb_module_unload(&module);
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory to load %s", program->file);
  }
  *module.entry->calls = (tb_calls){tb_thread_twins, tb_barrier_twins, tb_memory_twins, tb_mbarrier_twins,
                                    tb_tma_twins,    tb_mma_twins,     tb_wmma_twins,   tb_wgmma_twins};
  simulator *self = lock(device);
  *loaded = (kernel){module, shape, self->kernels};
  self->kernels = loaded;
  unlock(self);
  *handle = (const tb_kernel *)loaded;
  return TILEBED_OK;
}

static tilebed_status check_cluster(const tb_device *device, int cluster) {
  const int most = device->info.arch < FIRST_CLUSTER_ARCH ? 1 : TB_MAX_CLUSTER;
  if (cluster <= most) return TILEBED_OK;
  return TB_FAIL(TILEBED_UNSUPPORTED, "a cluster has %d blocks, but SM%d allows %d", cluster,
                 device->info.arch, most);
}

/* One block to a multiprocessor, however small, but always a whole cluster. */
static tilebed_status resident_blocks(tb_device *device, const tb_launch *request, int *blocks) {
  TB_TRY(check_cluster(device, request->cluster));
  const int size = TB_MAX(request->cluster, 1);
  *blocks = TB_MAX(MULTIPROCESSORS / size, 1) * size;
  return TILEBED_OK;
}

static tilebed_status check_launch(const tb_job *job, const tb_launch *request) {
  const tb_entry *entry = job->entry;
  if (request->blocks < 1 || request->blocks > INT32_MAX || request->blocks % job->cluster != 0)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                   "a launch has %" PRId64 " blocks, but must have 1 to 2^31 - 1, in "
                   "whole clusters of %d",
                   request->blocks, job->cluster);
  if (job->shape.threads > entry->threads)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "a block has %d threads, but the kernel at %s allows %d",
                   job->shape.threads, entry->site, entry->threads);
  if (request->parameter_bytes < entry->parameter_bytes || request->parameter_bytes > MOST_PARAMETER_BYTES)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                   "a launch has %zu bytes of parameters, but the kernel at %s takes %zu, "
                   "and the most is %d",
                   request->parameter_bytes, entry->site, entry->parameter_bytes, MOST_PARAMETER_BYTES);
  return TILEBED_OK;
}

static tilebed_status launch(tb_device *device, const tb_launch *request) {
  const kernel *loaded = (const kernel *)request->kernel;
  _Alignas(128) char parameters[MOST_PARAMETER_BYTES];
  tb_job job = {.entry = loaded->module.entry,
                .shape = loaded->shape,
                .blocks = (int)request->blocks,
                .cluster = TB_MAX(request->cluster, 1),
                .overlap = request->overlap && device->info.arch >= FIRST_CLUSTER_ARCH,
                .parameters = parameters};
  job.shape.shared_bytes += request->extra_shared_bytes;
  TB_TRY(check_cluster(device, job.cluster));
  TB_TRY(check_launch(&job, request));
  memcpy(parameters, request->parameters, request->parameter_bytes);

  simulator *self = lock(device);
  job.seed = self->seed;
  job.regions = &self->regions;
  const tilebed_status status = tb_machine_run(self->machine, &job);
  unlock(self);
  return status;
}

/* A launch is over when it returns. */
static tilebed_status synchronize(tb_device *device, void *stream) {
  (void)device, (void)stream;
  return TILEBED_OK;
}

/* ---- The device ---- */

static void close_device(tb_device *device) {
  simulator *self = (simulator *)device;
  for (kernel *loaded = self->kernels, *next; loaded; loaded = next) {
    next = loaded->next;
    tb_module_unload(&loaded->module);
    free(loaded);
  }
  tb_machine_destroy(self->machine);
  pthread_mutex_destroy(&self->lock);
  free(self->regions.items);
  free(self);
}

static const tb_device_calls calls = {
    .close = close_device,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .synchronize = synchronize,
    .load = load,
    .resident_blocks = resident_blocks,
    .encode_tensor_map = encode_tensor_map,
    .launch = launch,
    .borrow_workspace = borrow_workspace,
    .return_workspace = return_workspace,
};

tilebed_status tb_simulator_open(int arch, tb_device **device) {
  size_t known = 0;
  while (known < TB_COUNT(architectures) && architectures[known].arch != arch) known++;
  if (known == TB_COUNT(architectures))
    return TB_FAIL(TILEBED_NO_DEVICE,
                   "the simulator has no architecture %d; it has 70, 72, 75, 80, 86, 87, 89, 90, 100 and 120",
                   arch);

  simulator *self = calloc(1, sizeof *self);
  if (self) self->machine = tb_machine_create();
  if (!self || !self->machine) {
    free(self);
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for a simulator");
  }
  pthread_mutex_init(&self->lock, NULL);
  self->device = (tb_device){.calls = &calls,
                             .info = {.simulated = true,
                                      .arch = arch,
                                      .multiprocessors = MULTIPROCESSORS,
                                      .shared_bytes_per_block = architectures[known].shared_kib << 10,
                                      .l2_bytes = L2_BYTES}};
  snprintf(self->device.info.name, sizeof self->device.info.name, "SM%d simulator", arch);
  *device = &self->device;
  return TILEBED_OK;
}
