/* The interpreter. Each lane has its own program counter. The lanes with the lowest run together, so lanes
 * that part at a branch meet again where its paths do, and lanes that wait leave the turn to the others. */
#ifndef TB_SIMULATOR_WARP_H
#define TB_SIMULATOR_WARP_H

#include "simulator/machine/clock.h"

static inline uint32_t tb_runnable(const tb_warp *warp) {
  return warp->live & ~(warp->parked | warp->asleep | warp->dozing);
}

/* Until it has to wait, or has had a long turn. */
void tb_warp_run(tb_warp *warp);

/* For an instruction that cannot finish yet: the lanes doze, and execute it again when they wake. */
static inline void tb_repeat_later(tb_warp *warp, uint32_t lanes) {
  warp->dozing |= lanes;
  warp->repeating |= lanes;
}

/* An operation that a warp has started and must wait for: an item of a tb_async_groups. */
typedef struct {
  tb_stamp stamp;
  uint32_t lanes, bytes;
  uint32_t offsets[TB_LANES], groups[TB_LANES];
} tb_pending;

/* A slot's user is the number of the latest wgmma that took it, shifted up, with these below. */
enum { TB_MAY_READ = 1, TB_MAY_WRITE = 2, TB_USER_SHIFT = 2 };

#endif
