/* The device interface on top of the machine, for our own kernels. It imitates a GPU with few
 * multiprocessors, so that small problems go round a persistent kernel's loop. */
#include "simulator/simulator.h"

#include "base/arithmetic.h"
#include "compile/compile.h"
#include "simulator/instructions/tensor_map.h"
#include "simulator/ptx.h"
#include "simulator/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  DEFAULT_MULTIPROCESSORS = 4,
  MOST_MULTIPROCESSORS = 256,
  L2_BYTES = 4 << 20,
  ALLOCATION_ALIGNMENT = 256,
  PATIENCE = 1 << 30,
  WORKSPACE_POISON = 0xff /* NaN in every floating type */
};

static const struct {
  int arch, shared_kib;
} architectures[] = {{70, 96},  {72, 96}, {75, 64},  {80, 163},  {86, 99},
                     {87, 163}, {89, 99}, {90, 227}, {100, 227}, {120, 99}};

struct tb_kernel {
  tb_digest digest; /* of its program */
  tb_block_shape shape;
  const tb_ptx_kernel *code;
  tb_kernel *next;
};

/* A workspace's flags. */
typedef struct tb_loan {
  _Alignas(ALLOCATION_ALIGNMENT) uint8_t flags[TB_WORKSPACE_FLAG_BYTES];
  struct tb_loan *next;
} loan;

void tb_simulator_set_schedule(tb_device *device, uint64_t seed) {
  tb_simulator *self = tb_simulator_lock(device);
  self->seed = seed;
  tb_simulator_unlock(self);
}

void tb_simulator_set_patience(tb_device *device, uint64_t instructions) {
  tb_simulator *self = tb_simulator_lock(device);
  self->patience = instructions;
  tb_simulator_unlock(self);
}

void tb_simulator_skip_kernels(tb_device *device, bool skips) {
  tb_simulator *self = tb_simulator_lock(device);
  self->skips_kernels = skips;
  tb_simulator_unlock(self);
}

/* ---- Memory ---- */

tilebed_status tb_simulator_expose(tb_device *device, const void *memory, size_t bytes, bool writable) {
  tb_simulator *self = tb_simulator_lock(device);
  const tilebed_status status =
      tb_regions_add(&self->regions, memory, bytes, writable ? TB_WRITABLE : TB_READ_ONLY);
  tb_simulator_unlock(self);
  return status;
}

void tb_simulator_hide(tb_device *device, const void *memory) {
  tb_simulator *self = tb_simulator_lock(device);
  tb_regions_remove(&self->regions, memory);
  tb_simulator_unlock(self);
}

void tb_simulator_allow_junk(tb_device *device, const void *memory) {
  tb_simulator *self = tb_simulator_lock(device);
  tb_buffer *buffer = (tb_buffer *)tb_regions_find(&self->regions, (uintptr_t)memory, 1, true);
  if (buffer) buffer->allows_junk = true;
  tb_simulator_unlock(self);
}

/* Kernels may touch the first `exposed` of the bytes. */
static tilebed_status allocate_region(tb_device *device, size_t bytes, size_t exposed, void **memory) {
  void *block;
  if (posix_memalign(&block, ALLOCATION_ALIGNMENT, TB_MAX(bytes, 1)) != 0)
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "the simulator cannot allocate %zu bytes", bytes);
  const tilebed_status status = tb_simulator_expose(device, block, exposed, true);
  if (status == TILEBED_OK)
    *memory = block;
  else
    free(block);
  return status;
}

static tilebed_status allocate(tb_device *device, size_t bytes, void **memory) {
  return allocate_region(device, bytes, bytes, memory);
}

static void release(tb_device *device, void *memory) {
  if (memory) tb_simulator_hide(device, memory);
  free(memory);
}

/* Memory that kernels may not touch is the host's, whose size is unknown. */
static tilebed_status check_extent(tb_device *device, const char *name, const void *address, size_t bytes) {
  void *start;
  size_t size;
  if (!tb_ptx_find_buffer(device, address, &start, &size)) return TILEBED_OK;
  const size_t left = size - (size_t)((const char *)address - (const char *)start);
  TB_REQUIRE(bytes <= left, "bytes is %zu, but the allocation at `%s` has only %zu left", bytes, name, left);
  return TILEBED_OK;
}

static tilebed_status copy(tb_device *device, void *to, const void *from, size_t bytes) {
  TB_TRY(check_extent(device, "to", to, bytes));
  TB_TRY(check_extent(device, "from", from, bytes));
  if (bytes) memmove(to, from, bytes);
  return TILEBED_OK;
}

static void return_workspace(tb_device *device, tb_workspace *workspace) {
  tb_simulator *self = tb_simulator_lock(device);
  for (loan **link = &self->loans; *link; link = &(*link)->next)
    if (*link == workspace->flags) {
      *link = (*link)->next;
      break;
    }
  tb_simulator_unlock(self);
  release(device, workspace->memory);
  release(device, workspace->flags);
  *workspace = (tb_workspace){0};
}

/* Fresh each time, so that it is exactly as long as asked and holds nothing of an earlier call. */
static tilebed_status borrow_workspace(tb_device *device, void *stream, size_t bytes,
                                       tb_workspace *workspace) {
  (void)stream;
  *workspace = (tb_workspace){0};
  TB_TRY(allocate(device, bytes, &workspace->memory));
  memset(workspace->memory, WORKSPACE_POISON, bytes);
  const tilebed_status status =
      allocate_region(device, sizeof(loan), TB_WORKSPACE_FLAG_BYTES, &workspace->flags);
  if (status != TILEBED_OK) {
    return_workspace(device, workspace);
    return status;
  }
  tb_simulator *self = tb_simulator_lock(device);
  *(loan *)workspace->flags = (loan){.next = self->loans};
  self->loans = workspace->flags;
  tb_simulator_unlock(self);
  return TILEBED_OK;
}

static tilebed_status encode_tensor_map(tb_device *device, const tb_tensor_shape *shape, void *map) {
  if (device->info.arch < TB_FIRST_CLUSTER_ARCH)
    return TB_FAIL(TILEBED_UNSUPPORTED, "tensor maps need SM90, but this is SM%d", device->info.arch);
  const int element = shape->element_bytes, swizzle = shape->swizzle_bytes;
  TB_REQUIRE(
      element >= 1 && 8 % element == 0 && swizzle >= 32 && 128 % swizzle == 0,
      "a tensor map has element_bytes %d and swizzle_bytes %d, but takes 1, 2, 4 or 8 and 32, 64 or 128",
      element, swizzle);
  static const uint32_t types[] = {TB_MAP_U8, TB_MAP_U16, TB_MAP_U32, TB_MAP_U64};
  const tb_tensor_dimensions d = tb_dimensions_of(shape);
  tb_ptx_tensor tensor = {.base = shape->base,
                          .type =
                              shape->rounds_to_tf32 ? TB_MAP_TF32 : types[__builtin_ctz((unsigned)element)],
                          .rank = d.rank,
                          .swizzle = (uint32_t)__builtin_ctz((unsigned)swizzle / 16),
                          .pixels = shape->axes->extent ? d.box[1] : 0};
  memcpy(tensor.extents, d.extents, sizeof d.extents);
  memcpy(tensor.stride_bytes, d.stride_bytes, sizeof d.stride_bytes);
  memcpy(tensor.box, d.box, sizeof d.box);
  memcpy(tensor.element_strides, d.steps, sizeof d.steps);
  memcpy(tensor.lower_corner, d.lower_corner, sizeof d.lower_corner);
  memcpy(tensor.upper_corner, d.upper_corner, sizeof d.upper_corner);
  return tb_ptx_encode_tensor_map(&tensor, map);
}

/* ---- Kernels ---- */

static tilebed_status compile_and_decode(tb_device *device, const tb_program *program,
                                         const tb_ptx_kernel **code) {
  char *ptx = NULL;
  tb_ptx_module *module = NULL;
  TB_TRY(tb_compile_ptx(program, device->info.arch, &ptx));
  tilebed_status status = tb_ptx_load(device, ptx, strlen(ptx), &module);
  free(ptx);
  TB_TRY(status);
  status = tb_ptx_find_kernel(module, program->entry, code);
  if (status != TILEBED_OK) tb_ptx_unload(module);
  if (status == TILEBED_INVALID_ARGUMENT)
    return TB_FAIL(TILEBED_COMPILE_ERROR, "%s has no kernel named %s", program->file, program->entry);
  return status;
}

/* Sets `*handle` if the program has been loaded with this shape, and `*code` if with any. */
static void find_loaded(tb_device *device, const tb_kernel *wanted, const tb_kernel **handle,
                        const tb_ptx_kernel **code) {
  tb_simulator *self = tb_simulator_lock(device);
  for (const tb_kernel *kernel = self->kernels; kernel; kernel = kernel->next) {
    if (memcmp(&kernel->digest, &wanted->digest, sizeof kernel->digest) != 0) continue;
    *code = kernel->code;
    if (kernel->shape.threads == wanted->shape.threads &&
        kernel->shape.shared_bytes == wanted->shape.shared_bytes)
      *handle = kernel;
  }
  tb_simulator_unlock(self);
}

static tilebed_status load(tb_device *device, const tb_program *program, tb_block_shape shape,
                           const tb_kernel **handle) {
  if (shape.threads < 1 || shape.threads > TB_MAX_WARPS * TB_LANES || shape.threads % TB_LANES != 0)
    return TB_FAIL(TILEBED_UNSUPPORTED, "a block has %d threads, but must have 1 to 32 whole warps",
                   shape.threads);
  if (shape.shared_bytes < 0 || shape.shared_bytes > device->info.shared_bytes_per_block)
    return TB_FAIL(TILEBED_UNSUPPORTED, "a block needs %d bytes of shared memory, but SM%d has %d",
                   shape.shared_bytes, device->info.arch, device->info.shared_bytes_per_block);
  tb_kernel wanted = {.digest = tb_program_digest(program), .shape = shape};
  *handle = NULL;
  find_loaded(device, &wanted, handle, &wanted.code);
  if (*handle) return TILEBED_OK;
  if (!wanted.code) TB_TRY(compile_and_decode(device, program, &wanted.code));

  tb_kernel *kernel = malloc(sizeof *kernel);
  if (!kernel) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory to load %s", program->file);
  tb_simulator *self = tb_simulator_lock(device);
  *kernel = wanted;
  kernel->next = self->kernels;
  *handle = self->kernels = kernel;
  tb_simulator_unlock(self);
  return TILEBED_OK;
}

/* It runs PTX. */
static bool needs_compiling(tb_device *device, const tb_program *program, tb_block_shape shape) {
  (void)device, (void)program, (void)shape;
  return false;
}

/* One block to a multiprocessor, however small, but always a whole cluster. */
static tilebed_status resident_blocks(tb_device *device, const tb_launch *request, int *blocks) {
  const int size = TB_MAX(request->cluster, 1);
  TB_TRY(tb_simulator_check_cluster(device, (uint64_t)size));
  *blocks = TB_MAX(device->info.multiprocessors / size, 1) * size;
  return TILEBED_OK;
}

static tilebed_status check_flags_cleared(const tb_simulator *self, const char *kernel) {
  static const loan cleared;
  for (const loan *lent = self->loans; lent; lent = lent->next)
    if (memcmp(lent->flags, cleared.flags, sizeof lent->flags) != 0)
      return TB_FAIL(TILEBED_DEVICE_ERROR,
                     "simulator: flags-left-set: %s must leave its workspace's flags zero", kernel);
  return TILEBED_OK;
}

static tilebed_status launch(tb_device *device, const tb_launch *request) {
  const tb_kernel *kernel = request->kernel;
  const tb_ptx_kernel *code = kernel->code;
  TB_REQUIRE(request->blocks >= 1 && request->blocks <= INT32_MAX,
             "a launch has %" PRId64 " blocks, but must have 1 to 2^31 - 1", request->blocks);
  TB_REQUIRE(request->parameter_bytes >= code->parameter_bytes,
             "a launch has %zu bytes of parameters, but %s takes %u", request->parameter_bytes, code->name,
             code->parameter_bytes);
  const tb_ptx_launch ptx = {.kernel = code,
                             .grid = {(uint32_t)request->blocks, 1, 1},
                             .block = {(uint32_t)kernel->shape.threads, 1, 1},
                             .cluster = {(uint32_t)TB_MAX(request->cluster, 1), 1, 1},
                             .dynamic_shared_bytes =
                                 (uint32_t)(kernel->shape.shared_bytes + request->extra_shared_bytes),
                             .programmatic = request->pdl && !device->pdl_disabled,
                             .parameters = request->parameters};
  tb_simulator *self = tb_simulator_lock(device);
  tilebed_status status = tb_simulator_run(self, &ptx, request);
  if (status == TILEBED_OK) status = check_flags_cleared(self, code->name);
  for (loan *lent = self->loans; lent && status != TILEBED_OK; lent = lent->next)
    memset(lent->flags, 0, sizeof lent->flags);
  tb_simulator_unlock(self);
  return status;
}

/* A launch is over when it returns. */
static tilebed_status synchronize(tb_device *device, void *stream) {
  (void)device, (void)stream;
  return TILEBED_OK;
}

/* ---- The device ---- */

static void close_device(tb_device *device) {
  tb_simulator *self = (tb_simulator *)device;
  for (tb_kernel *kernel; (kernel = self->kernels); free(kernel)) self->kernels = kernel->next;
  while (self->modules) tb_ptx_unload(self->modules);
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
    .needs_compiling = needs_compiling,
    .resident_blocks = resident_blocks,
    .encode_tensor_map = encode_tensor_map,
    .launch = launch,
    .borrow_workspace = borrow_workspace,
    .return_workspace = return_workspace,
};

static tilebed_status count_multiprocessors(int *count) {
  const char *text = secure_getenv("TILEBED_SIM_MULTIPROCESSORS");
  *count = DEFAULT_MULTIPROCESSORS;
  if (!text || !*text) return TILEBED_OK;
  char *end;
  const long value = strtol(text, &end, 10);
  TB_REQUIRE(!*end && value >= 1 && value <= MOST_MULTIPROCESSORS,
             "TILEBED_SIM_MULTIPROCESSORS is \"%.20s\", but must be from 1 to %d", text,
             MOST_MULTIPROCESSORS);
  *count = (int)value;
  return TILEBED_OK;
}

tilebed_status tb_simulator_open(int arch, tb_device **device) {
  size_t known = 0;
  while (known < TB_COUNT(architectures) && architectures[known].arch != arch) known++;
  if (known == TB_COUNT(architectures))
    return TB_FAIL(TILEBED_NO_DEVICE,
                   "the simulator has no architecture %d; it has 70, 72, 75, 80, 86, 87, 89, 90, 100 and 120",
                   arch);
  int multiprocessors;
  TB_TRY(count_multiprocessors(&multiprocessors));

  tb_simulator *self = calloc(1, sizeof *self);
  if (self) self->machine = tb_machine_create();
  if (!self || !self->machine) {
    free(self);
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for a simulator");
  }
  self->patience = PATIENCE;
  pthread_mutex_init(&self->lock, NULL);
  self->device = (tb_device){.calls = &calls,
                             .info = {.simulated = true,
                                      .arch = arch,
                                      .multiprocessors = multiprocessors,
                                      .shared_bytes_per_block = architectures[known].shared_kib << 10,
                                      .l2_bytes = L2_BYTES,
                                      TB_H100_RATES}};
  snprintf(self->device.info.name, sizeof self->device.info.name, "SM%d simulator", arch);
  *device = &self->device;
  return TILEBED_OK;
}
