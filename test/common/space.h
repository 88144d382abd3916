/* A span of addresses, on the host or a GPU, of which only chosen ranges have memory behind them. Touching
 * the rest, or the margins on either side, faults. */
#ifndef TB_COMMON_SPACE_H
#define TB_COMMON_SPACE_H

#include "device/device.h"

enum { TB_SPACE_UNIT = 2 << 20 }; /* a GPU maps memory in pieces of this size */

typedef struct {
  int64_t begin, end;
} tb_byte_range;

typedef struct {
  tb_device *gpu; /* NULL for the host */
  char *base;
  int64_t bytes;
  tb_byte_range *mapped;
  int64_t mapped_count;
} tb_space;

/* The device if it is a real GPU; NULL for the simulator, and for the host's NULL. */
static inline tb_device *tb_as_gpu(tb_device *device) {
  return device && !device->info.simulated ? device : NULL;
}

/* Plain memory, on a device or with NULL on the host. */
tilebed_status tb_memory_allocate(tb_device *device, size_t bytes, void **memory);
void tb_memory_release(tb_device *device, void *memory);

/* Sorts the ranges and joins those that touch. Returns how many remain. */
int64_t tb_join_ranges(tb_byte_range *ranges, int64_t count);

/* `bytes` is a multiple of TB_SPACE_UNIT. Closing is safe after a failure, and on a zeroed space. */
tilebed_status tb_space_open(tb_space *space, tb_device *gpu, int64_t bytes, const tb_byte_range *ranges,
                             int64_t count);
void tb_space_close(tb_space *space);

/* For the pages of a mapped range on the host. */
tilebed_status tb_space_set_writable(const tb_space *space, tb_byte_range range, bool writable);

#endif
