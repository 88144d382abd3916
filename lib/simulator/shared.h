/* A block's shared memory and its shadow, which finds reads of nothing, races and missing fences.
 *
 * These functions check an access and stamp it. Callers move the data, at once or when the schedule says. */
#ifndef TB_SIMULATOR_SHARED_H
#define TB_SIMULATOR_SHARED_H

#include "simulator/clock.h"

enum { TB_CELL_BYTES = 16 };

/* The shadow of 16 bytes. It knows the last write of every byte, but only two reads: the latest, and the one
 * before it that came from another warp. Dropping reads can hide a race, never invent one. */
struct tb_cell {
  tb_stamp write; /* of all 16 bytes, unless `splits` is set */
  tb_stamp reads[2];
  uint16_t read_bytes[2]; /* as masks */
  uint32_t splits : 3;    /* narrower writes have halved it this many times; block->pieces has their stamps */
  uint32_t verified : 29; /* the serial of a clock that covers all its writes */
};

void tb_shared_resize(tb_block *block, uint32_t bytes);
/* Marks everything unwritten. */
void tb_shared_reset(tb_block *block);
void tb_shared_destroy(tb_block *block);

static inline uint8_t *tb_shared_data(const tb_block *block, uint32_t address) {
  return block->shared + (address - TB_SHARED_BASE);
}

/* Where a tensor copy or a wgmma finds `address`, with a swizzle `width` bytes wide; 16 means none. */
static inline uint32_t tb_swizzle(uint32_t address, uint32_t width) {
  return address ^ (address >> 3 & (width - TB_CELL_BYTES));
}

void tb_shared_check_address(const tb_thread *thread, uint32_t address, uint32_t bytes, uint32_t alignment);

/* Accesses of 1, 2, 4, 8 or 16 aligned bytes by the thread itself. They return where the data is. */
const uint8_t *tb_shared_read(const tb_thread *thread, tb_block *block, uint32_t address, uint32_t bytes);
uint8_t *tb_shared_write(const tb_thread *thread, uint32_t address, uint32_t bytes, tb_stamp stamp);
/* Gives the cp.async that is in flight to `address` the time at which it was waited for. */
void tb_shared_finish_write(tb_block *block, uint32_t address, uint32_t bytes, uint32_t time);

/* Accesses of whole cells through the async proxy, which the thread starts. */
void tb_shared_read_async(const tb_thread *thread, uint32_t address, uint32_t bytes, tb_stamp stamp);
void tb_shared_write_async(const tb_thread *thread, tb_block *block, uint32_t address, uint32_t bytes,
                           tb_stamp stamp);
/* Gives the read that is in flight with this stamp the time at which it was waited for. */
void tb_shared_finish_read(tb_block *block, uint32_t address, uint32_t bytes, tb_stamp stamp, uint32_t time);

#endif
