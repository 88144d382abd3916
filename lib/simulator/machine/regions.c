#include "simulator/machine/regions.h"

#include "simulator/machine/report.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FRONT = 6 }; /* a kernel works on a few regions at a time, and they are kept first in the list */

tilebed_status tb_regions_add(tb_regions *regions, const void *memory, size_t bytes, tb_region_kind kind) {
  if (regions->count == regions->capacity) {
    const size_t capacity = 2 * regions->capacity + 16;
    tb_buffer *items = realloc(regions->items, capacity * sizeof *items);
    if (!items) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory to list %zu regions", capacity);
    regions->items = items;
    regions->capacity = capacity;
  }
  regions->items[regions->count++] = (tb_buffer){(uintptr_t)memory, bytes, kind, regions->added++, false};
  return TILEBED_OK;
}

void tb_regions_remove(tb_regions *regions, const void *memory) {
  tb_buffer *newest = NULL;
  for (size_t i = 0; i < regions->count; i++) {
    tb_buffer *region = &regions->items[i];
    if (region->start == (uintptr_t)memory && (!newest || region->age > newest->age)) newest = region;
  }
  if (newest) *newest = regions->items[--regions->count];
}

static bool contains(const tb_buffer *region, uint64_t address, uint64_t bytes) {
  const uint64_t offset = address - region->start;
  return offset < region->bytes && bytes <= region->bytes - offset;
}

const tb_buffer *tb_regions_find(tb_regions *regions, uint64_t address, uint64_t bytes, bool writes) {
  for (size_t i = 0; i < regions->count; i++) {
    const tb_buffer *region = &regions->items[i];
    if (!contains(region, address, bytes) || (writes && region->kind < TB_WRITABLE)) continue;
    if (i < FRONT) return region;
    const tb_buffer found = *region;
    tb_buffer *front = &regions->items[regions->promoted++ % FRONT];
    regions->items[i] = *front;
    *front = found;
    return front;
  }
  return NULL;
}

static uint64_t distance(const tb_buffer *region, uint64_t address, uint64_t bytes) {
  if (address < region->start) return region->start - address;
  return contains(region, address, bytes) ? 0 : address + bytes - (region->start + region->bytes);
}

const tb_buffer *tb_regions_require(const tb_warp *warp, uint32_t lane, uint64_t address, uint64_t bytes,
                                    bool writes) {
  tb_regions *regions = warp->machine->job.regions;
  const tb_buffer *nearest = tb_regions_find(regions, address, bytes, writes);
  if (nearest) return nearest;
  const char *verb = writes ? "writes" : "reads";
  for (size_t i = 0; i < regions->count; i++)
    if (!nearest || distance(&regions->items[i], address, bytes) < distance(nearest, address, bytes))
      nearest = &regions->items[i];
  if (!nearest || distance(nearest, address, bytes) >> 40)
    tb_fault(TB_RULE_OUT_OF_RANGE, warp, lane,
             "%s %" PRIu64 " bytes of global memory at %#" PRIx64
             ", far from any buffer; operands must be in the device's memory, as from tilebed_allocate",
             verb, bytes, address);
  const bool inside = contains(nearest, address, bytes);
  tb_fault(inside ? TB_RULE_READ_ONLY : TB_RULE_OUT_OF_RANGE, warp, lane,
           "%s %" PRIu64 " bytes at offset %" PRId64 " of the %s global buffer, which has %zu bytes", verb,
           bytes, (int64_t)(address - nearest->start), inside ? "read-only" : "nearest", nearest->bytes);
}
