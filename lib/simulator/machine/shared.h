/* A block's shared memory and its shadow, which finds reads of nothing, races and missing fences. Tensor
 * memory is kept in the same way.
 *
 * Data moves when an instruction is issued, even an asynchronous one: stamps say when it may be relied on. */
#ifndef TB_SIMULATOR_SHARED_H
#define TB_SIMULATOR_SHARED_H

#include "simulator/machine/undefined.h"

/* Makes it `bytes` long and unwritten. */
void tb_memory_start(tb_memory *memory, tb_block *block, tb_arena *arena, const char *name, uint32_t bytes);

/* A place in the shared memory of some block of the cluster. */
typedef struct {
  tb_memory *memory;
  uint32_t offset;
} tb_shared_place;

/* Finds an address of any space that can name shared memory, or reports the lane. */
tb_shared_place tb_shared_find(tb_warp *warp, uint32_t lane, tb_state_space space, uint64_t address,
                               uint32_t bytes, uint32_t alignment);
/* Reports the lane unless the cluster has a block of this rank that is running. */
tb_block *tb_find_peer(tb_warp *warp, uint32_t lane, uint32_t rank);
/* Notes that a block must outlive this access, if it is another's. */
void tb_visit_peer(tb_warp *warp, uint32_t lane, tb_block *block);

/* A swizzle exchanges atoms within lines of `width` bytes. With a width of 16 there is none. */
typedef struct {
  uint32_t width;
  bool wide_atoms; /* of 32 bytes, and not 16 */
} tb_swizzling;

/* Where a tensor copy or a tensor core finds `address`. */
static inline uint32_t tb_swizzle(uint32_t address, tb_swizzling s) {
  return address ^ (address >> (3 - s.wide_atoms) & (s.width - (16u << s.wide_atoms)));
}

/* An access is of 1 or 2 aligned bytes, or of whole words. The caller takes the data from memory->data. True
 * if any byte is undefined; only then are `origins` filled in. */
bool tb_memory_read(const tb_actor *actor, tb_memory *memory, uint32_t offset, uint32_t bytes,
                    uint8_t *origins);
/* `origins` is NULL if all bytes are defined. */
void tb_memory_write(const tb_actor *actor, tb_memory *memory, uint32_t offset, uint32_t bytes,
                     const void *data, const uint8_t *origins);

/* The same for the lanes of a warp, each with `bytes` bytes (4, 8 or 16) of `data`, as far as nothing is
 * undefined or out of the ordinary. They return the lanes that are left for the calls above. */
uint32_t tb_memory_read_lanes(const tb_actor *actor, tb_memory *memory, uint32_t lanes,
                              const uint32_t *offsets, uint32_t bytes, uint8_t *data);
uint32_t tb_memory_write_lanes(const tb_actor *actor, tb_memory *memory, uint32_t lanes,
                               const uint32_t *offsets, uint32_t bytes, const uint8_t *data);

/* Gives the accesses to whole words that are in flight with this stamp the time at which they were waited
 * for. */
void tb_memory_finish_write(tb_memory *memory, uint32_t offset, uint32_t bytes, tb_stamp stamp,
                            uint32_t time);
void tb_memory_finish_read(tb_memory *memory, uint32_t offset, uint32_t bytes, tb_stamp stamp, uint32_t time);

#endif
