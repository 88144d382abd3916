/* Groups of asynchronous copies, which cp.async and bulk stores keep alike. */
#ifndef TB_SIMULATOR_COPY_H
#define TB_SIMULATOR_COPY_H

#include "simulator/instructions/access.h"
#include "simulator/machine/warp.h"

/* Adds an operation on the block's own shared or tensor memory to the open group of each of its lanes. The
 * caller fills in their offsets. */
tb_pending *tb_add_pending(tb_warp *warp, tb_async_groups *groups, uint32_t lanes, tb_stamp stamp,
                           uint32_t bytes);
/* Waits until the lanes have at most `left` committed groups in flight; -1 covers the open group too. */
void tb_finish_groups(tb_warp *warp, tb_async_groups *groups, uint32_t lanes, int64_t left);
/* Notes bytes of global memory that the open group of the stamp's lane writes, until a wait covers it. */
void tb_add_global_store(tb_warp *warp, uint64_t address, uint32_t bytes, tb_stamp stamp);
/* Decodes commit_group and wait_group, or returns false. */
bool tb_decode_group_control(tb_decoder *decoder, tb_instruction *op, bool bulk);

#endif
