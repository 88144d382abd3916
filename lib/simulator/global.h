/* Global memory is the host's own. Kernels may touch the regions listed here, to the byte. */
#ifndef TB_SIMULATOR_GLOBAL_H
#define TB_SIMULATOR_GLOBAL_H

#include "simulator/machine.h"

typedef struct {
  uintptr_t start;
  size_t bytes;
  bool writable;
  uint64_t age; /* larger for those added later */
} tb_region;

/* Regions may overlap, and are in no particular order. A zeroed list is empty. */
struct tb_regions {
  tb_region *items;
  size_t count, capacity;
  uint64_t added;
  size_t promoted;
};

tilebed_status tb_regions_add(tb_regions *regions, const void *memory, size_t bytes, bool writable);
/* Removes the newest region that starts at `memory`, if there is one. */
void tb_regions_remove(tb_regions *regions, const void *memory);

/* Each reports the thread unless it may make this access now. */
void tb_global_check_alignment(const tb_thread *thread, const void *address, int alignment);
void tb_global_check_range(const tb_thread *thread, const void *address, size_t bytes, bool writes);
/* The range, and that earlier kernels are over. */
void tb_global_check(const tb_thread *thread, const void *address, size_t bytes, bool writes);

#endif
