/* Accesses to global memory, with a shadow of what the launch may write, which finds races between any
 * threads. */
#ifndef TB_SIMULATOR_GLOBAL_H
#define TB_SIMULATOR_GLOBAL_H

#include "simulator/machine/regions.h"
#include "simulator/machine/undefined.h"

void tb_global_check_alignment(const tb_warp *warp, uint32_t lane, uint64_t address, uint32_t alignment);

/* As tb_memory_read and tb_memory_write, at any alignment. They report an access outside the regions. */
bool tb_global_read(const tb_actor *actor, uint64_t address, uint32_t bytes, void *data, uint8_t *origins);
void tb_global_write(const tb_actor *actor, uint64_t address, uint32_t bytes, const void *data,
                     const uint8_t *origins);
/* Reads `bytes` aligned bytes for each lane, all within `region`, as far as the launch has written none of
 * them. Returns the lanes that are left for tb_global_read. */
uint32_t tb_global_read_lanes(const tb_actor *actor, const tb_buffer *region, uint32_t lanes,
                              const uint64_t *addresses, uint32_t bytes, uint8_t *data);

/* Gives the accesses of a bulk store, whose stamp has the time TB_UNFINISHED, the warp's present time. */
void tb_global_finish_store(tb_warp *warp, uint64_t address, uint32_t bytes, tb_stamp stamp);

/* TMA caches tensor maps. One that this launch has written must be acquired by a fence before it is used. */
void tb_global_acquire_map(tb_warp *warp, uint32_t lane, uint64_t address);
void tb_global_check_map(tb_warp *warp, uint32_t lane, uint64_t address);

/* Forgets all accesses. */
void tb_global_start(tb_machine *machine);
/* Gives every byte that the launch wrote its old value back. */
void tb_global_undo(tb_machine *machine);
/* Counts what the kernels before it touched as its own, for a next kernel that may overlap them all. The
 * launch cannot be undone afterwards. */
void tb_global_keep_earlier(tb_machine *machine);
/* Reports an undefined value that the launch stored, unless it was read again: partial sums may hold junk. */
void tb_global_check_stored(tb_machine *machine);

#endif
