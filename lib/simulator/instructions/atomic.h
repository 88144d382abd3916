/* Read-modify-write operations, which atomics and bulk reductions share. */
#ifndef TB_SIMULATOR_ATOMIC_H
#define TB_SIMULATOR_ATOMIC_H

#include "simulator/instructions/access.h"

typedef enum {
  TB_ATOMIC_ADD,
  TB_ATOMIC_MIN,
  TB_ATOMIC_MAX,
  TB_ATOMIC_INC,
  TB_ATOMIC_DEC,
  TB_ATOMIC_AND,
  TB_ATOMIC_OR,
  TB_ATOMIC_XOR,
  TB_ATOMIC_EXCH,
  TB_ATOMIC_CAS
} tb_atomic;

tb_atomic tb_take_atomic(tb_decoder *decoder);
/* Updates `bytes` bytes of elements of `type`. Only a compare-and-swap has `replacements`. */
void tb_apply_atomic(tb_atomic operation, tb_scalar type, bool flushes, uint32_t bytes, uint8_t *values,
                     const uint8_t *operands, const uint8_t *replacements);

#endif
