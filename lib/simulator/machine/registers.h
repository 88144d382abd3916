/* A warp's registers. Bits above the width of an 8- or 16-bit register mean nothing. */
#ifndef TB_SIMULATOR_REGISTERS_H
#define TB_SIMULATOR_REGISTERS_H

#include "simulator/machine/machine.h"
#include "simulator/machine/vector.h"

#include <string.h>

/* The same slots are seen as all of these. */
typedef uint32_t tb_u32 __attribute__((may_alias));
typedef int32_t tb_s32 __attribute__((may_alias));
typedef uint64_t tb_u64 __attribute__((may_alias));
typedef int64_t tb_s64 __attribute__((may_alias));
typedef float tb_f32 __attribute__((may_alias));
typedef double tb_f64 __attribute__((may_alias));

/* 1 << lane, which vectorises better as a load. */
#define TB_FOUR_BITS(n) 1u << (n), 2u << (n), 4u << (n), 8u << (n)
static const uint32_t tb_lane_bits[TB_LANES] = {TB_FOUR_BITS(0),  TB_FOUR_BITS(4),  TB_FOUR_BITS(8),
                                                TB_FOUR_BITS(12), TB_FOUR_BITS(16), TB_FOUR_BITS(20),
                                                TB_FOUR_BITS(24), TB_FOUR_BITS(28)};

TB_INLINE void *tb_register(const tb_warp *warp, tb_operand operand) {
  return warp->registers + (size_t)operand.slot * TB_SLOT_BYTES;
}

TB_INLINE tb_u32 *tb_words(const tb_warp *warp, tb_operand operand) { return tb_register(warp, operand); }

TB_INLINE uint32_t tb_predicate(const tb_warp *warp, tb_operand operand) {
  return *tb_words(warp, operand) ^ -(uint32_t)operand.negated;
}

TB_INLINE void tb_set_predicate(tb_warp *warp, tb_operand operand, uint32_t lanes, uint32_t value) {
  *tb_words(warp, operand) = (*tb_words(warp, operand) & ~lanes) | (value & lanes);
}

/* One lane's value, widened with zeros. */
TB_INLINE uint64_t tb_value(const tb_warp *warp, tb_operand operand, uint32_t lane) {
  if (operand.bytes >= 8) return ((const tb_u64 *)tb_register(warp, operand))[lane];
  if (!operand.bytes) return tb_predicate(warp, operand) >> lane & 1;
  return tb_words(warp, operand)[lane] & UINT32_MAX >> (32 - 8 * operand.bytes);
}

TB_INLINE uint32_t tb_word(const tb_warp *warp, tb_operand operand, uint32_t lane) {
  return (uint32_t)tb_value(warp, operand, lane);
}

TB_INLINE void tb_set_value(tb_warp *warp, tb_operand operand, uint32_t lane, uint64_t value) {
  if (operand.bytes >= 8)
    ((tb_u64 *)tb_register(warp, operand))[lane] = value;
  else if (operand.bytes)
    tb_words(warp, operand)[lane] = (uint32_t)value;
  else
    tb_set_predicate(warp, operand, 1u << lane, -(uint32_t)(value & 1));
}

/* A 128-bit register is two of 64 bits, the lower first. */
TB_INLINE tb_operand tb_upper_half(tb_operand operand) {
  operand.slot = (uint16_t)(operand.slot + 2);
  return operand;
}

/* Sets `lanes` of a register from 32 values of `bytes` bytes, which is 4 or 8. */
TB_INLINE void tb_set_lanes(tb_warp *warp, tb_operand operand, uint32_t lanes, const void *values,
                            size_t bytes) {
  void *to = tb_register(warp, operand);
  if (bytes == 4) {
    tb_u32 *restrict words = to;
    const tb_u32 *restrict from = values;
    if (lanes == UINT32_MAX) {
      TB_ALL_LANES(lane) words[lane] = from[lane];
    } else {
      TB_ALL_LANES(lane)
        words[lane] ^= (words[lane] ^ from[lane]) & -(uint32_t)((lanes & tb_lane_bits[lane]) != 0);
    }
  } else {
    tb_u64 *restrict words = to;
    const tb_u64 *restrict from = values;
    if (lanes == UINT32_MAX) {
      TB_ALL_LANES(lane) words[lane] = from[lane];
    } else {
      TB_ALL_LANES(lane)
        words[lane] ^= (words[lane] ^ from[lane]) & -(uint64_t)((lanes & tb_lane_bits[lane]) != 0);
    }
  }
}

TB_INLINE uint64_t tb_address(const tb_warp *warp, tb_operand operand, uint32_t lane) {
  const uint64_t address = tb_value(warp, operand, lane) + (uint64_t)(int64_t)operand.offset;
  return operand.bytes == 8 ? address : (uint32_t)address;
}

/* The lowest `bits` bits of `value`, widened with their sign or with zeros. */
TB_INLINE uint64_t tb_extend(uint64_t value, int bits, bool is_signed) {
  value <<= 64 - bits;
  return is_signed ? (uint64_t)((int64_t)value >> (64 - bits)) : value >> (64 - bits);
}

#endif
