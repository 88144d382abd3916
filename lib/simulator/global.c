#include "simulator/global.h"

#include "simulator/clock.h"
#include "simulator/report.h"

#include <stdlib.h>

enum { FRONT = 4 }; /* a kernel works on a few regions at a time, and they are kept first in the list */

tilebed_status tb_regions_add(tb_regions *regions, const void *memory, size_t bytes, bool writable) {
  if (regions->count == regions->capacity) {
    const size_t capacity = 2 * regions->capacity + 16;
    tb_region *items = realloc(regions->items, capacity * sizeof *items);
    if (!items) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory to list %zu regions", capacity);
    regions->items = items;
    regions->capacity = capacity;
  }
  regions->items[regions->count++] = (tb_region){(uintptr_t)memory, bytes, writable, regions->added++};
  return TILEBED_OK;
}

void tb_regions_remove(tb_regions *regions, const void *memory) {
  tb_region *newest = NULL;
  for (size_t i = 0; i < regions->count; i++) {
    tb_region *region = &regions->items[i];
    if (region->start == (uintptr_t)memory && (!newest || region->age > newest->age)) newest = region;
  }
  if (newest) *newest = regions->items[--regions->count];
}

static bool contains(const tb_region *region, uintptr_t address, size_t bytes) {
  const uintptr_t offset = address - region->start;
  return offset < region->bytes && bytes <= region->bytes - offset;
}

static uintptr_t distance(const tb_region *region, uintptr_t address, size_t bytes) {
  if (address < region->start) return region->start - address;
  return contains(region, address, bytes) ? 0 : address + bytes - (region->start + region->bytes);
}

static _Noreturn void report_range(const tb_thread *thread, uintptr_t address, size_t bytes, bool writes) {
  const tb_regions *regions = tb_gpu->job.regions;
  const char *verb = writes ? "writes" : "reads";
  const tb_region *nearest = NULL;
  for (size_t i = 0; i < regions->count; i++)
    if (!nearest || distance(&regions->items[i], address, bytes) < distance(nearest, address, bytes))
      nearest = &regions->items[i];
  if (!nearest || address == 0)
    tb_report(TB_RULE_OUT_OF_RANGE, thread, "%s %zu bytes of global memory at %p", verb, bytes,
              (void *)address);
  const bool inside = contains(nearest, address, bytes);
  tb_report(inside ? TB_RULE_READ_ONLY : TB_RULE_OUT_OF_RANGE, thread,
            "%s %zu bytes at offset %td of the %s global buffer, which has %zu bytes", verb, bytes,
            (ptrdiff_t)(address - nearest->start), inside ? "read-only" : "nearest", nearest->bytes);
}

void tb_global_check_range(const tb_thread *thread, const void *address, size_t bytes, bool writes) {
  tb_regions *regions = tb_gpu->job.regions;
  for (size_t i = 0; i < regions->count; i++) {
    const tb_region *region = &regions->items[i];
    if (!contains(region, (uintptr_t)address, bytes) || (writes && !region->writable)) continue;
    if (i >= FRONT) {
      const tb_region found = *region;
      tb_region *front = &regions->items[regions->promoted++ % FRONT];
      regions->items[i] = *front;
      *front = found;
    }
    return;
  }
  report_range(thread, (uintptr_t)address, bytes, writes);
}

void tb_global_check_alignment(const tb_thread *thread, const void *address, int alignment) {
  if ((uintptr_t)address & (uintptr_t)(alignment - 1))
    tb_report(TB_RULE_MISALIGNED, thread, "uses global address %p, which must be a multiple of %d", address,
              alignment);
}

void tb_global_check(const tb_thread *thread, const void *address, size_t bytes, bool writes) {
  if (!thread->after_earlier_kernels && !thread->clock->times[tb_earlier_kernels_agent()])
    tb_report(TB_RULE_OVERLAP, thread,
              "%s global memory before wait_for_earlier_kernels, in an overlapped launch",
              writes ? "writes" : "reads");
  tb_global_check_range(thread, address, bytes, writes);
}
