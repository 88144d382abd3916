/* SM90's bulk copy of a plain run of memory. */
#ifndef TB_ISA_GPU_BULK_LOAD_H
#define TB_ISA_GPU_BULK_LOAD_H

#include "isa/gpu/tma.h"

/* Both addresses and the length are multiples of 16. It credits its bytes as tma_load does. */
DEVICE void bulk_load(u32 to, const void *from, int bytes, u32 barrier, bool once) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
               "[%0], [%1], %2, [%3], %4;" ::"r"(to),
               "l"(from), "r"(bytes), "r"(barrier), "l"(cache_policy(once))
               : "memory");
}

#endif
