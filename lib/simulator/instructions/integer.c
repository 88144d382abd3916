/* Integer arithmetic. */
#include "simulator/instructions/arithmetic.h"
#include "simulator/instructions/lanewise.h"

#include "base/arithmetic.h"

enum { HIGH = 1, WIDE = 2, SATURATES = 4, RELU = 8, CARRY_IN = 16, CARRY_OUT = 32 };
enum { CARRYING = 0x100 }; /* in a row's variant */

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

static int128 value_of(uint64_t raw, tb_scalar type) {
  const uint64_t extended = tb_extend(raw, tb_scalars[type].bits, tb_is_signed(type));
  return tb_is_signed(type) ? (int128)(int64_t)extended : (int128)extended;
}

static uint64_t product(const tb_instruction *op, int128 x, int128 y) {
  int shift = tb_scalars[op->type].bits;
  if (op->variant == TB_MUL24 || op->variant == TB_MAD24) {
    x = (int64_t)tb_extend((uint64_t)x, 24, tb_is_signed(op->type));
    y = (int64_t)tb_extend((uint64_t)y, 24, tb_is_signed(op->type));
    shift = 16;
  }
  return (uint64_t)((uint128)x * (uint128)y >> (op->flags & HIGH ? shift : 0));
}

static uint64_t compute_element(const tb_instruction *op, tb_scalar type, uint64_t a, uint64_t b,
                                uint64_t c) {
  const int128 x = value_of(a, type), y = value_of(b, type);
  int128 result;
  switch ((tb_arithmetic)op->variant) {
  case TB_ADD: result = x + y; break;
  case TB_SUB: result = x - y; break;
  case TB_DIV: result = y ? x / y : -1; break;
  case TB_REM: result = y ? x % y : -1; break;
  case TB_NEG: result = -x; break;
  case TB_ABS: result = x < 0 ? -x : x; break;
  case TB_LESSER: result = TB_MIN(x, y); break;
  case TB_GREATER: result = TB_MAX(x, y); break;
  case TB_SAD: result = (x < y ? y - x : x - y) + c; break;
  default:
    result = op->flags & SATURATES ? (int128)(int32_t)product(op, x, y) + (int32_t)c : product(op, x, y) + c;
  }
  if (op->flags & SATURATES) result = TB_MAX(TB_MIN(result, INT32_MAX), INT32_MIN);
  return op->flags & RELU && result < 0 ? 0 : (uint64_t)result;
}

static uint64_t compute(const tb_instruction *op, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  (void)d;
  const tb_scalar element = tb_scalars[op->type].element;
  const uint64_t lower = compute_element(op, element, a, b, c);
  return element == op->type ? lower
                             : (lower & 0xffff) | compute_element(op, element, a >> 16, b >> 16, 0) << 16;
}

static void add_with_carry(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  const int bits = tb_scalars[op->type].bits;
  TB_EACH_LANE(lane, lanes) {
    uint64_t x = tb_value(warp, op->operands[1], lane), y = tb_value(warp, op->operands[2], lane);
    if (op->variant == TB_MAD) {
      x = tb_extend(product(op, value_of(x, op->type), value_of(y, op->type)), bits, false);
      y = tb_value(warp, op->operands[3], lane);
    }
    const uint32_t carry = op->flags & CARRY_IN ? warp->carry >> lane & 1 : 0;
    const uint128 sum = op->variant == TB_SUB ? (uint128)x - y - carry : (uint128)x + y + carry;
    tb_set_value(warp, op->operands[0], lane, (uint64_t)sum);
    if (op->flags & CARRY_OUT)
      warp->carry = (warp->carry & ~(1u << lane)) | (uint32_t)(sum >> bits & 1) << lane;
  }
}

TB_LANEWISE(add32, tb_u32, A + B)
TB_LANEWISE(add64, tb_u64, A + B)
TB_LANEWISE(sub32, tb_u32, A - B)
TB_LANEWISE(sub64, tb_u64, A - B)
TB_LANEWISE(mul32, tb_u32, (A * B))
TB_LANEWISE(mul64, tb_u64, (A * B))
TB_LANEWISE(mad32, tb_u32, (A * B + C))
TB_LANEWISE(mad64, tb_u64, (A * B + C))
TB_LANEWISE(neg32, tb_u32, -A)
TB_LANEWISE(neg64, tb_u64, -A)
TB_LANEWISE(min_s32, tb_s32, TB_MIN(A, B))
TB_LANEWISE(max_s32, tb_s32, TB_MAX(A, B))
TB_LANEWISE(min_u32, tb_u32, TB_MIN(A, B))
TB_LANEWISE(max_u32, tb_u32, TB_MAX(A, B))
TB_LANEWISE(min_s64, tb_s64, TB_MIN(A, B))
TB_LANEWISE(max_s64, tb_s64, TB_MAX(A, B))
TB_LANEWISE(mul_high_u32, tb_u32, ((uint64_t)A * B >> 32))
TB_LANEWISE(mul_high_s32, tb_s32, ((int64_t)A * B >> 32))
TB_LANEWISE(div_u32, tb_u32, B ? A / B : UINT32_MAX)
TB_LANEWISE(rem_u32, tb_u32, B ? A % B : UINT32_MAX)
TB_LANEWISE(div_s32, tb_s32, B ? (int64_t)A / B : -1)
TB_LANEWISE(rem_s32, tb_s32, B ? (int64_t)A % B : -1)
TB_LANEWISE_OF(mul_wide_s32, tb_s64, tb_s32, tb_s32, tb_s32, ((int64_t)A * B))
TB_LANEWISE_OF(mul_wide_u32, tb_u64, tb_u32, tb_u32, tb_u32, ((uint64_t)A * B))
TB_LANEWISE_OF(mad_wide_s32, tb_u64, tb_s32, tb_s32, tb_u64, ((uint64_t)((int64_t)A * B) + C))
TB_LANEWISE_OF(mad_wide_u32, tb_u64, tb_u32, tb_u32, tb_u64, ((uint64_t)A * B + C))

static tb_handler *common_form(const tb_decoder *decoder, const tb_instruction *op) {
  static const struct {
    tb_arithmetic operation;
    uint32_t flags;
    tb_scalar type; /* TB_B32 and TB_B64 where only the registers' widths matter */
    const char *widths;
    tb_handler *run;
  } forms[] = {{TB_ADD, 0, TB_B32, "nnn", add32},
               {TB_ADD, 0, TB_B64, "www", add64},
               {TB_SUB, 0, TB_B32, "nnn", sub32},
               {TB_SUB, 0, TB_B64, "www", sub64},
               {TB_MUL, 0, TB_B32, "nnn", mul32},
               {TB_MUL, 0, TB_B64, "www", mul64},
               {TB_MAD, 0, TB_B32, "nnnn", mad32},
               {TB_MAD, 0, TB_B64, "wwww", mad64},
               {TB_NEG, 0, TB_B32, "nn", neg32},
               {TB_NEG, 0, TB_B64, "ww", neg64},
               {TB_LESSER, 0, TB_S32, "nnn", min_s32},
               {TB_GREATER, 0, TB_S32, "nnn", max_s32},
               {TB_LESSER, 0, TB_U32, "nnn", min_u32},
               {TB_GREATER, 0, TB_U32, "nnn", max_u32},
               {TB_LESSER, 0, TB_S64, "www", min_s64},
               {TB_GREATER, 0, TB_S64, "www", max_s64},
               {TB_MUL, HIGH, TB_U32, "nnn", mul_high_u32},
               {TB_MUL, HIGH, TB_S32, "nnn", mul_high_s32},
               {TB_DIV, 0, TB_U32, "nnn", div_u32},
               {TB_REM, 0, TB_U32, "nnn", rem_u32},
               {TB_DIV, 0, TB_S32, "nnn", div_s32},
               {TB_REM, 0, TB_S32, "nnn", rem_s32},
               {TB_MUL, WIDE, TB_S32, "wnn", mul_wide_s32},
               {TB_MUL, WIDE, TB_U32, "wnn", mul_wide_u32},
               {TB_MAD, WIDE, TB_S32, "wnnw", mad_wide_s32},
               {TB_MAD, WIDE, TB_U32, "wnnw", mad_wide_u32}};
  for (size_t i = 0; i < TB_COUNT(forms) && !tb_is_pair(op->type); i++)
    if (forms[i].operation == op->variant && forms[i].flags == op->flags &&
        (forms[i].type == op->type || forms[i].type <= TB_B64) && tb_widths_are(decoder, op, forms[i].widths))
      return forms[i].run;
  return tb_compute_each_lane;
}

static void decode_arithmetic(tb_decoder *decoder, tb_instruction *op) {
  const tb_scalar type = op->type = (uint8_t)tb_take_type(decoder);
  if (tb_is_float(type) && op->variant < TB_REM) {
    tb_decode_floating(decoder, op);
    return;
  }
  const int bits = tb_scalars[type].bits;
  if (type < TB_U16 || tb_is_float(type) || bits < 16) tb_refuse(decoder, "it has no form for this type");
  op->flags = (op->variant & CARRYING ? CARRY_IN : 0u) | (tb_take(decoder, "cc") ? CARRY_OUT : 0u);
  op->variant &= ~(uint32_t)CARRYING;
  const bool multiplies = op->variant == TB_MUL || op->variant == TB_MAD || op->variant >= TB_MUL24;
  const int part = multiplies ? tb_take_choice(decoder, "lo hi wide") : 0;
  op->flags |= (uint32_t)TB_MAX(part, 0);
  if (type == TB_S32 && tb_take(decoder, "sat")) op->flags |= SATURATES;
  if (tb_take(decoder, "relu")) op->flags |= RELU;
  if (op->flags & WIDE && bits == 64) tb_refuse(decoder, "it has no form for this type");

  const tb_scalar result = op->flags & WIDE ? (bits == 16 ? TB_B32 : TB_B64) : type;
  tb_take_result(decoder, result);
  for (int i = 0; i < tb_input_count(op->variant); i++) tb_take_input(decoder, i == 2 ? result : type);
  op->compute = compute;
  op->flow = tb_is_pair(type) ? TB_HALVES : TB_MIXES;
  op->run = op->flags & (CARRY_IN | CARRY_OUT) ? add_with_carry : common_form(decoder, op);
  if (op->run == add_with_carry && op->variant != TB_ADD && op->variant != TB_SUB && op->variant != TB_MAD)
    tb_refuse(decoder, "it has no form with a carry");
}

/* ---- Dot products ---- */

enum { A_SIGNED = 1, B_SIGNED = 2, UPPER_BYTES = 4 };

/* Part `index`, of `bits` bits, widened with its sign if `sign` is 1. */
TB_INLINE uint32_t part_of(uint32_t word, uint32_t index, uint32_t bits, uint32_t sign) {
  const uint32_t top = sign << (bits - 1);
  return ((word >> index * bits & ((1u << bits) - 1)) ^ top) - top;
}

TB_INLINE uint32_t dot(uint32_t a, uint32_t b, uint32_t sum, uint32_t flags, uint32_t count) {
#pragma GCC unroll 4
  for (uint32_t i = 0; i < count; i++)
    sum += part_of(a, i, 32 / count, flags & A_SIGNED) *
           part_of(b >> (flags & UPPER_BYTES) * 4, i, 8, flags >> 1 & 1);
  return sum;
}

TB_LANEWISE(dp4a, tb_u32, dot(A, B, C, op->flags, 4))
TB_LANEWISE(dp2a, tb_u32, dot(A, B, C, op->flags, 2))

static void decode_dot(tb_decoder *decoder, tb_instruction *op) {
  op->flags = tb_take_choice(decoder, "u32 s32") == 1 ? A_SIGNED : 0;
  op->flags |= tb_take_choice(decoder, "u32 s32") == 1 ? B_SIGNED : 0;
  if (op->variant == 2 && tb_take_choice(decoder, "lo hi") == 1) op->flags |= UPPER_BYTES;
  tb_take_operands(decoder, TB_B32, 3);
  op->run = op->variant == 2 ? dp2a : dp4a;
}

const tb_opcode tb_integer_opcodes[] = {{"add", decode_arithmetic, TB_ADD, 0},
                                        {"sub", decode_arithmetic, TB_SUB, 0},
                                        {"mul", decode_arithmetic, TB_MUL, 0},
                                        {"mad", decode_arithmetic, TB_MAD, 0},
                                        {"div", decode_arithmetic, TB_DIV, 0},
                                        {"rem", decode_arithmetic, TB_REM, 0},
                                        {"neg", decode_arithmetic, TB_NEG, 0},
                                        {"abs", decode_arithmetic, TB_ABS, 0},
                                        {"min", decode_arithmetic, TB_LESSER, 0},
                                        {"max", decode_arithmetic, TB_GREATER, 0},
                                        {"sad", decode_arithmetic, TB_SAD, 0},
                                        {"mul24", decode_arithmetic, TB_MUL24, 0},
                                        {"mad24", decode_arithmetic, TB_MAD24, 0},
                                        {"addc", decode_arithmetic, TB_ADD | CARRYING, 0},
                                        {"subc", decode_arithmetic, TB_SUB | CARRYING, 0},
                                        {"madc", decode_arithmetic, TB_MAD | CARRYING, 0},
                                        {"dp4a", decode_dot, 4, 0},
                                        {"dp2a", decode_dot, 2, 0},
                                        {0}};
