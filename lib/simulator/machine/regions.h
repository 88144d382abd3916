/* Global memory is the host's own. Kernels may touch the regions listed here, to the byte, and nothing else.
 */
#ifndef TB_SIMULATOR_REGIONS_H
#define TB_SIMULATOR_REGIONS_H

#include "simulator/machine/machine.h"

typedef enum {
  TB_CONSTANT_MEMORY, /* constants and kernel parameters, which no kernel can have written */
  TB_READ_ONLY,
  TB_WRITABLE
} tb_region_kind;

typedef struct {
  uintptr_t start;
  size_t bytes;
  tb_region_kind kind;
  uint64_t age;     /* larger for those added later */
  bool allows_junk; /* a kernel may leave undefined values in it */
} tb_buffer;

/* Regions may overlap, and are in no particular order. A zeroed list is empty. */
struct tb_regions {
  tb_buffer *items;
  size_t count, capacity;
  uint64_t added;
  size_t promoted;
};

tilebed_status tb_regions_add(tb_regions *regions, const void *memory, size_t bytes, tb_region_kind kind);
/* Removes the newest region that starts at `memory`, if there is one. */
void tb_regions_remove(tb_regions *regions, const void *memory);
/* A region that allows the access, or NULL. It stays in place until the next call. */
const tb_buffer *tb_regions_find(tb_regions *regions, uint64_t address, uint64_t bytes, bool writes);
/* The same, but reports the lane if there is none. */
const tb_buffer *tb_regions_require(const tb_warp *warp, uint32_t lane, uint64_t address, uint64_t bytes,
                                    bool writes);

#endif
