/* Division by a run-time value, through a multiplier from the host. It serves on the path from a launch to
 * its first load.
 */
#ifndef TB_KERNELS_SCHEDULER_FAST_DIVISOR_H
#define TB_KERNELS_SCHEDULER_FAST_DIVISOR_H

#include "common.h"

DEVICE int divide(int number, fast_divisor by) { return (int)((u64)(u32)number * by.multiplier >> by.shift); }

#endif
