/* wgmma of 16-bit inputs with A in registers. */
#ifndef TB_ISA_GPU_WGMMA_REGISTERS_H
#define TB_ISA_GPU_WGMMA_REGISTERS_H

#include "isa/gpu/wgmma.h"

/* d += a b, with `a` laid out as for mma.sync, and a K-major b. Until a wait covers this, `a` must not
 * change.
 */
DEVICE void wgmma_halves_from_registers(accumulator_register *d, u32 *a, u64 b) {
  asm volatile("wgmma.mma_async.sync.aligned" WGMMA_SHAPE_TEXT(INSTRUCTION_N) WGMMA_TYPES_TEXT
               " {" ALL_ACCUMULATORS_TEXT(INSTRUCTION_N) "}, {%0, %1, %2, %3}, %4, 1, 1, 1, 0;"
               : "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3]),
                 "+l"(b)ALL_ACCUMULATORS_OPERANDS(INSTRUCTION_N));
}

#endif
