/* atom and red. */
#include "simulator/instructions/atomic.h"

#include "base/arithmetic.h"
#include "simulator/instructions/formats.h"
#include "simulator/machine/flags.h"

#include <math.h>

tb_atomic tb_take_atomic(tb_decoder *decoder) {
  const int operation = tb_take_choice(decoder, "add min max inc dec and or xor exch cas");
  if (operation < 0) tb_refuse(decoder, "it names no operation");
  tb_take(decoder, "noftz");
  return (tb_atomic)operation;
}

static uint64_t apply_to_floats(tb_atomic operation, tb_scalar type, bool flushes, uint64_t old,
                                uint64_t operand) {
  double x = tb_decode_float(old, type), y = tb_decode_float(operand, type);
  if (flushes) x = tb_flush(x, type), y = tb_flush(y, type);
  const double result = operation == TB_ATOMIC_ADD   ? x + y
                        : operation == TB_ATOMIC_MIN ? fmin(x, y)
                                                     : fmax(x, y);
  return tb_encode_float(flushes ? tb_flush(result, type) : result, type, TB_NEAREST, false);
}

static uint64_t apply(tb_atomic operation, tb_scalar type, uint64_t x, uint64_t y, uint64_t replacement) {
  const int bits = tb_scalars[type].bits;
  const bool is_less =
      tb_is_signed(type) ? (int64_t)tb_extend(x, bits, true) < (int64_t)tb_extend(y, bits, true) : x < y;
  switch (operation) {
  case TB_ATOMIC_ADD: return x + y;
  case TB_ATOMIC_MIN: return is_less ? x : y;
  case TB_ATOMIC_MAX: return is_less ? y : x;
  case TB_ATOMIC_INC: return x >= y ? 0 : x + 1;
  case TB_ATOMIC_DEC: return x == 0 || x > y ? y : x - 1;
  case TB_ATOMIC_AND: return x & y;
  case TB_ATOMIC_OR: return x | y;
  case TB_ATOMIC_XOR: return x ^ y;
  case TB_ATOMIC_EXCH: return y;
  default: return x == y ? replacement : x;
  }
}

void tb_apply_atomic(tb_atomic operation, tb_scalar type, bool flushes, uint32_t bytes, uint8_t *values,
                     const uint8_t *operands, const uint8_t *replacements) {
  type = tb_scalars[type].element;
  const uint32_t step = tb_scalar_bytes(type);
  for (uint32_t at = 0; at + step <= bytes; at += step) {
    uint64_t x = 0, y = 0, z = 0;
    memcpy(&x, values + at, step);
    memcpy(&y, operands + at, step);
    if (replacements) memcpy(&z, replacements + at, step);
    x = tb_is_float(type) && operation <= TB_ATOMIC_MAX
            ? apply_to_floats(operation, type, flushes && type == TB_F32, x, y)
            : apply(operation, type, x, y, z);
    memcpy(values + at, &x, step);
  }
}

/* The operands are the results if any, the address, and the values. `input_type` holds the length of a
 * vector. */
static void atomic(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  const uint32_t count = op->input_type, bytes = count * tb_scalar_bytes(op->type);
  const tb_operand *values = op->operands + op->results + 1;
  tb_warp_access old, given, replacements;
  tb_access_start(&old, warp, op->operands[op->results], bytes);
  tb_access_start(&given, warp, op->operands[op->results], bytes);
  tb_access_from_registers(warp, &given, lanes, values, count);
  tb_access_start(&replacements, warp, op->operands[op->results], bytes);
  tb_access_from_registers(warp, &replacements, lanes, op->variant == TB_ATOMIC_CAS ? values + 1 : values,
                           count);
  if (op->flags & TB_RELEASES) tb_flags_fence(warp, lanes, op->flags & TB_BEYOND_BLOCK);

  bool changed = false;
  const struct tb_release *released = NULL;
  TB_EACH_LANE(lane, lanes) {
    const uint32_t at = lane * bytes;
    const uint64_t address = old.addresses[lane];
    const tb_actor actor = tb_actor_now(warp, lane, TB_STRONG);
    tb_load_lanes(actor, op->space, 1u << lane, &old);
    uint8_t fresh[TB_MOST_ACCESS_BYTES];
    const bool is_global =
        op->space == TB_GLOBAL || (op->space == TB_GENERIC && tb_space_of(address) == TB_GLOBAL);
    tb_apply_atomic(op->variant, op->type, is_global, bytes, memcpy(fresh, old.data + at, bytes),
                    given.data + at, replacements.data + at);
    const bool differs = memcmp(fresh, old.data + at, bytes) != 0;
    changed |= differs;
    memcpy(given.data + at, fresh, bytes);
    if (old.undefined >> lane & 1 && op->variant != TB_ATOMIC_EXCH) {
      if (!(given.undefined >> lane & 1)) memset(given.origins + at, 0, bytes);
      for (uint32_t i = at; i < at + bytes; i++) given.origins[i] = TB_MAX(old.origins[i], given.origins[i]);
      given.undefined |= 1u << lane;
    }
    tb_store_lanes(actor, op->space, 1u << lane, &given);
    if (tb_is_float(op->type)) continue;
    const void *flag = tb_flag_at(warp, lane, op->space, address);
    if (op->results) tb_flags_read(warp, lane, flag);
    if (differs) tb_flags_write(warp, lanes, flag, true, &released);
  }
  if (!op->results) return;
  TB_EACH_LANE(lane, warp->marks ? lanes : 0)
    for (uint32_t i = 0; i < count; i++) warp->marks[op->operands[i].slot][lane] = 0;
  tb_access_to_registers(warp, &old, lanes, op->operands, count, op->type);
  const uint32_t first = tb_first_lane(lanes);
  if (!changed && !tb_is_float(op->type))
    tb_note_poll(warp, lanes, old.addresses[first], tb_value(warp, op->operands[0], first));
}

static void decode_atomic(tb_decoder *decoder, tb_instruction *op) {
  const bool returns = op->variant, has_policy = tb_take_cache_hints(decoder);
  op->flags = tb_take_ordering(decoder);
  op->is_block_scoped = !(op->flags & TB_BEYOND_BLOCK);
  op->space = (uint8_t)tb_take_space(decoder);
  op->variant = tb_take_atomic(decoder);
  const uint32_t count = op->input_type = (uint8_t)(1u << (1 + tb_take_choice(decoder, "v2 v4 v8")));
  op->type = (uint8_t)tb_take_type(decoder);
  const uint32_t bytes = tb_scalar_bytes(op->type);
  if (bytes < 2 || bytes > 8 || count * bytes > 16 || (op->variant == TB_ATOMIC_CAS && count > 1))
    tb_refuse(decoder, "it has no form for this type");
  if (returns && tb_take_results(decoder, op->type) != count)
    tb_refuse(decoder, "its vector has the wrong length");
  op->space = (uint8_t)tb_take_address(decoder, op->space);
  if (tb_take_data(decoder, op->type) != count) tb_refuse(decoder, "its vector has the wrong length");
  op->is_compare_and_swap = op->variant == TB_ATOMIC_CAS;
  if (op->is_compare_and_swap) tb_take_input(decoder, op->type);
  if (has_policy) tb_take_input(decoder, TB_B64);
  op->control = TB_MAY_WAIT;
  op->flow = TB_TRACKS;
  op->run = atomic;
}

const tb_opcode tb_atomic_opcodes[] = {{"atom", decode_atomic, 1, 0}, {"red", decode_atomic, 0, 0}, {0}};
