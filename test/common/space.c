#include "common/space.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "device/gpu.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MARGIN = 8 * TB_SPACE_UNIT };

tilebed_status tb_memory_allocate(tb_device *device, size_t bytes, void **memory) {
  if (device) return device->calls->allocate(device, bytes, memory);
  *memory = aligned_alloc(256, (size_t)tb_round_up((int64_t)bytes + 1, 256));
  return *memory ? TILEBED_OK
                 : TB_FAIL(TILEBED_OUT_OF_MEMORY, "the testbed cannot allocate %zu bytes", bytes);
}

void tb_memory_release(tb_device *device, void *memory) {
  if (device)
    device->calls->release(device, memory);
  else
    free(memory);
}

static int by_beginning(const void *x, const void *y) {
  const int64_t first = ((const tb_byte_range *)x)->begin, second = ((const tb_byte_range *)y)->begin;
  return (first > second) - (first < second);
}

int64_t tb_join_ranges(tb_byte_range *ranges, int64_t count) {
  qsort(ranges, (size_t)count, sizeof *ranges, by_beginning);
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i++)
    if (kept > 0 && ranges[i].begin <= ranges[kept - 1].end)
      ranges[kept - 1].end = TB_MAX(ranges[kept - 1].end, ranges[i].end);
    else
      ranges[kept++] = ranges[i];
  return kept;
}

static tb_byte_range widened(tb_byte_range range, int64_t unit) {
  return (tb_byte_range){range.begin / unit * unit, tb_round_up(range.end, unit)};
}

static size_t length_of(tb_byte_range range) { return (size_t)(range.end - range.begin); }
static size_t reserved_bytes(const tb_space *space) { return (size_t)space->bytes + 2 * MARGIN; }

tilebed_status tb_space_set_writable(const tb_space *space, tb_byte_range range, bool writable) {
  range = widened(range, sysconf(_SC_PAGESIZE));
  if (mprotect(space->base + range.begin, length_of(range), PROT_READ | (writable ? PROT_WRITE : 0)) == 0)
    return TILEBED_OK;
  return TB_FAIL(TILEBED_OUT_OF_MEMORY, "cannot map %zu bytes: %s", length_of(range), strerror(errno));
}

static tilebed_status open_on_host(tb_space *space, int64_t count) {
  char *reserved = mmap(NULL, reserved_bytes(space), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved == MAP_FAILED)
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "cannot reserve %zu bytes of address space: %s",
                   reserved_bytes(space), strerror(errno));
  space->base = reserved + MARGIN;
  /* Page faults would take most of a large problem's time. */
  if (count == 1 && space->mapped->end - space->mapped->begin > MARGIN)
    madvise(space->base, (size_t)space->bytes, MADV_HUGEPAGE);
  for (; space->mapped_count < count; space->mapped_count++)
    TB_TRY(tb_space_set_writable(space, space->mapped[space->mapped_count], true));
  return TILEBED_OK;
}

static tilebed_status map_next_on_gpu(tb_space *space) {
  const tb_driver *driver = tb_gpu_driver(space->gpu);
  const tb_byte_range range = space->mapped[space->mapped_count];
  const CUdeviceptr address = (CUdeviceptr)(space->base + range.begin);
  const CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = tb_gpu_id(space->gpu)};
  const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
  const CUmemAccessDesc access = {.location = location, .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle memory;
  TB_TRY(TB_CUDA(driver, cuMemCreate, &memory, length_of(range), &properties, 0));
  const tilebed_status status = TB_CUDA(driver, cuMemMap, address, length_of(range), 0, memory, 0);
  driver->cuMemRelease(memory); /* the mapping keeps it alive */
  TB_TRY(status);
  space->mapped_count++;
  return TB_CUDA(driver, cuMemSetAccess, address, length_of(range), &access, 1);
}

static tilebed_status open_on_gpu(tb_space *space, int64_t count) {
  CUcontext previous = tb_gpu_enter(space->gpu);
  CUdeviceptr reserved;
  tilebed_status status = TB_CUDA(tb_gpu_driver(space->gpu), cuMemAddressReserve, &reserved,
                                  reserved_bytes(space), TB_SPACE_UNIT, 0, 0);
  if (status == TILEBED_OK) space->base = (char *)reserved + MARGIN;
  while (status == TILEBED_OK && space->mapped_count < count) status = map_next_on_gpu(space);
  tb_gpu_leave(space->gpu, previous);
  return status;
}

static void close_on_gpu(const tb_space *space) {
  const tb_driver *driver = tb_gpu_driver(space->gpu);
  CUcontext previous = tb_gpu_enter(space->gpu);
  for (int64_t i = 0; i < space->mapped_count; i++)
    driver->cuMemUnmap((CUdeviceptr)(space->base + space->mapped[i].begin), length_of(space->mapped[i]));
  driver->cuMemAddressFree((CUdeviceptr)(space->base - MARGIN), reserved_bytes(space));
  tb_gpu_leave(space->gpu, previous);
}

tilebed_status tb_space_open(tb_space *space, tb_device *gpu, int64_t bytes, const tb_byte_range *ranges,
                             int64_t count) {
  *space = (tb_space){.gpu = gpu, .bytes = bytes, .mapped = calloc((size_t)count, sizeof *ranges)};
  if (!space->mapped) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "the testbed is out of memory");
  const int64_t unit = gpu ? TB_SPACE_UNIT : sysconf(_SC_PAGESIZE);
  for (int64_t i = 0; i < count; i++) space->mapped[i] = widened(ranges[i], unit);
  count = tb_join_ranges(space->mapped, count);
  return gpu ? open_on_gpu(space, count) : open_on_host(space, count);
}

void tb_space_close(tb_space *space) {
  if (space->base && space->gpu) close_on_gpu(space);
  if (space->base && !space->gpu) munmap(space->base - MARGIN, reserved_bytes(space));
  free(space->mapped);
  *space = (tb_space){0};
}
