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
/* Whether the warp may read from the region with no further check. */
bool tb_global_is_untracked(const tb_warp *warp, const tb_buffer *region);

/* Forgets all accesses. */
void tb_global_start(tb_machine *machine);
/* Gives every byte that the launch wrote its old value back. */
void tb_global_undo(tb_machine *machine);
/* Reports an undefined value that the launch stored, unless it was read again: partial sums may hold junk. */
void tb_global_check_stored(tb_machine *machine);

#endif
