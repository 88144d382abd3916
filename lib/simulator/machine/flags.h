/* Synchronisation through memory: one thread fences and writes a flag, and another reads it.
 *
 * Any atomic, volatile or relaxed access counts, but for atomics on floats, and the reader needs no fence of
 * its own. */
#ifndef TB_SIMULATOR_FLAGS_H
#define TB_SIMULATOR_FLAGS_H

#include "simulator/machine/report.h"

/* A fence, or the release half of an access. One of the block's scope alone shows nothing to other blocks. */
void tb_flags_fence(tb_warp *warp, uint32_t lanes, bool beyond_block);

/* `flag` is the host's address of the word. A write that `modifies` it keeps what earlier writes released.
 * The lanes of one instruction share `*released`, which starts as NULL. */
void tb_flags_write(tb_warp *warp, uint32_t lanes, const void *flag, bool modifies,
                    const struct tb_release **released);
void tb_flags_read(tb_warp *warp, uint32_t lane, const void *flag);

/* Whether flags order the warp after a deed of another cluster's. */
bool tb_flags_order(tb_warp *warp, tb_deed deed, bool is_read);

#endif
