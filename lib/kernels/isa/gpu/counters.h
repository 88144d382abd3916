/* Counters in global memory, through which the blocks of a grid signal each other. */
#ifndef TB_ISA_GPU_COUNTERS_H
#define TB_ISA_GPU_COUNTERS_H

#include "isa/gpu/flags.h"

/* Adds 1, or goes back to 0 from `last`. The first form also releases the writes that are ordered before it.
 */
DEVICE void red_inc_release(u32 *counter, u32 last) {
  asm volatile("red.release.gpu.global.inc.u32 [%0], %1;" ::"l"(counter), "r"(last) : "memory");
}

DEVICE void red_inc(u32 *counter, u32 last) {
  asm volatile("red.relaxed.gpu.global.inc.u32 [%0], %1;" ::"l"(counter), "r"(last) : "memory");
}

DEVICE void red_max(u32 *address, u32 value) {
  asm volatile("red.relaxed.gpu.global.max.u32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
}

#endif
