/* cvt. */
#include "simulator/instructions/formats.h"
#include "simulator/instructions/lanewise.h"

#include "base/arithmetic.h"

#include <math.h>

enum { FLUSHES = 1, SATURATES = 2, RELU = 4, STAYS_FINITE = 8, TO_WHOLE = 16 };

__extension__ typedef __int128 int128;

static uint64_t clamp_to(int128 value, tb_scalar type) {
  const int128 end = (int128)1 << (tb_scalars[type].bits - tb_is_signed(type)),
               least = tb_is_signed(type) ? -end : 0;
  return (uint64_t)TB_MAX(TB_MIN(value, end - 1), least);
}

static int128 integer_of(uint64_t raw, tb_scalar type) {
  const uint64_t extended = tb_extend(raw, tb_scalars[type].bits, tb_is_signed(type));
  return tb_is_signed(type) ? (int128)(int64_t)extended : (int128)extended;
}

/* For a format narrower than f64: bits beyond a double's only set its last. */
static double integer_to_odd(int128 value) {
  uint64_t magnitude = (uint64_t)(value < 0 ? -value : value);
  if (magnitude >> 53) magnitude = (magnitude & ~UINT64_C(0x7ff)) | (magnitude & 0x7ff ? 0x800 : 0);
  return value < 0 ? -(double)magnitude : (double)magnitude;
}

/* Most conversions give the one canonical NaN. These are the others, on an H100. */
static bool keeps_payload(const tb_instruction *op, uint64_t raw, uint64_t *result) {
  if (op->rounding == TB_NEAREST_AWAY) {
    *result = (raw & 0xffffe000u) - (op->flags & STAYS_FINITE ? 0x2000 : 0);
    return true;
  }
  const int bits = tb_scalars[op->type].bits, fraction_bits = op->type == TB_F32   ? 23
                                                              : op->type == TB_F16 ? 10
                                                                                   : 7;
  const uint64_t quiet = (UINT64_C(1) << (bits - 1)) - (UINT64_C(1) << (fraction_bits - 1));
  *result = raw >> 63 << (bits - 1) | quiet | raw << 12 >> (64 - fraction_bits);
  return op->input_type == TB_F64 && op->type != TB_F64 && !(op->flags & SATURATES);
}

static uint64_t convert(const tb_instruction *op, uint64_t raw) {
  const tb_scalar from = tb_scalars[op->input_type].element, to = tb_scalars[op->type].element;
  double x;
  if (tb_is_float(from)) {
    x = tb_decode_float(raw, from);
    uint64_t nan;
    if (isnan(x) && tb_is_float(to) && keeps_payload(op, raw, &nan)) return nan;
    if (op->flags & FLUSHES && from == TB_F32) x = tb_flush(x, from);
    if (op->flags & TO_WHOLE) x = nearbyint(x);
    if (!tb_is_float(to) && isnan(x))
      return from == TB_F64 || tb_scalars[to].bits == 64
                 ? tb_extend(UINT64_C(1) << (tb_scalars[to].bits - 1), tb_scalars[to].bits, tb_is_signed(to))
                 : 0;
    if (!tb_is_float(to)) return clamp_to((int128)TB_MAX(TB_MIN(x, 0x1p65), -0x1p65), to);
  } else {
    const int128 value = integer_of(raw, from);
    if (!tb_is_float(to))
      return op->flags & SATURATES ? clamp_to(value, to) : (uint64_t)integer_of((uint64_t)value, to);
    if (!value) return 0; /* to which a host that rounds down may give a sign */
    x = to != TB_F64 ? integer_to_odd(value) : value < 0 ? (double)(int64_t)value : (double)(uint64_t)value;
  }
  if (op->flags & SATURATES) x = x > 0 ? TB_MIN(x, 1) : 0;
  if (op->flags & RELU && x <= 0) x = 0;
  const uint64_t bits = tb_encode_float(x, to, op->rounding, op->flags & STAYS_FINITE);
  return op->flags & FLUSHES && to == TB_F32 && !(bits & 0x7f800000) ? bits & 0x80000000 : bits;
}

static uint64_t compute(const tb_instruction *op, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  (void)c, (void)d;
  if (!tb_is_pair(op->type)) return convert(op, a);
  const int bits = tb_scalars[op->type].bits / 2;
  if (tb_is_pair(op->input_type))
    return convert(op, a) | convert(op, a >> tb_scalars[op->input_type].bits / 2) << bits;
  return convert(op, b) | convert(op, a) << bits;
}

/* Between integers, the flags say how many bits of the input count, and the variant whether the last is a
 * sign. */
TB_INLINE uint32_t extend32(const tb_instruction *op, uint32_t x) {
  const uint32_t sign = op->variant << (op->flags - 1);
  return ((x & UINT32_MAX >> (32 - op->flags)) ^ sign) - sign;
}

TB_LANEWISE(narrow_to_narrow, tb_u32, extend32(op, A))
TB_LANEWISE_OF(wide_to_narrow, tb_u32, tb_u64, tb_u32, tb_u32, extend32(op, (uint32_t)A))
TB_LANEWISE_OF(signed_to_wide, tb_s64, tb_u32, tb_u32, tb_u32, (int32_t)extend32(op, A))
TB_LANEWISE_OF(unsigned_to_wide, tb_u64, tb_u32, tb_u32, tb_u32, extend32(op, A))

#define CONVERSION(name, to, from, expression) TB_LANEWISE_OF(name, to, from, from, from, expression)
CONVERSION(f16_to_f32, tb_u32, tb_u32, tb_canonical_bits(tb_half_to_float(A)))
CONVERSION(bf16_to_f32, tb_u32, tb_u32, A << 16)
CONVERSION(s32_to_f32, tb_f32, tb_s32, A)
CONVERSION(f64_to_f32, tb_f32, tb_f64, A)
CONVERSION(f32_to_f64, tb_f64, tb_f32, A)
CONVERSION(f32_to_f16, tb_u32, tb_f32, tb_half_from_double(A))
CONVERSION(f32_to_bf16, tb_u32, tb_f32, tb_bfloat_from_float(A))
CONVERSION(f32_to_f16x2, tb_u32, tb_f32, tb_half_from_double(A) << 16 | tb_half_from_double(B))
CONVERSION(f32_to_bf16x2, tb_u32, tb_f32, tb_bfloat_from_float(A) << 16 | tb_bfloat_from_float(B))

static tb_handler *common_float_form(const tb_decoder *decoder, const tb_instruction *op) {
  static const struct {
    tb_scalar to, from;
    const char *widths;
    tb_handler *run;
  } forms[] = {{TB_F32, TB_F16, "nn", f16_to_f32},       {TB_F32, TB_BF16, "nn", bf16_to_f32},
               {TB_F32, TB_S32, "nn", s32_to_f32},       {TB_F32, TB_F64, "nw", f64_to_f32},
               {TB_F64, TB_F32, "wn", f32_to_f64},       {TB_F16, TB_F32, "nn", f32_to_f16},
               {TB_BF16, TB_F32, "nn", f32_to_bf16},     {TB_F16X2, TB_F32, "nnn", f32_to_f16x2},
               {TB_BF16X2, TB_F32, "nnn", f32_to_bf16x2}};
  for (size_t i = 0; i < TB_COUNT(forms) && !op->flags && op->rounding == TB_NEAREST; i++)
    if (forms[i].to == op->type && forms[i].from == op->input_type &&
        tb_widths_are(decoder, op, forms[i].widths))
      return forms[i].run;
  return tb_compute_each_lane;
}

/* The narrower of the two types decides how the value is extended. */
static tb_handler *common_integer_form(const tb_decoder *decoder, tb_instruction *op) {
  const tb_scalar from = op->input_type, to = op->type;
  const tb_scalar deciding = tb_scalars[from].bits < tb_scalars[to].bits ? from : to;
  const bool fills_register = tb_scalar_bytes(to) == tb_operand_at(decoder, 0)->bytes;
  if (tb_scalars[deciding].bits > 32 || (deciding != to && !fills_register) ||
      tb_widths_are(decoder, op, "ww"))
    return tb_compute_each_lane;
  op->flags = (uint32_t)tb_scalars[deciding].bits;
  op->variant = tb_is_signed(deciding);
  if (tb_widths_are(decoder, op, "wn")) return op->variant ? signed_to_wide : unsigned_to_wide;
  return tb_widths_are(decoder, op, "nw") ? wide_to_narrow : narrow_to_narrow;
}

static uint64_t compute_pack(const tb_instruction *op, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  (void)d;
  const int bits = tb_scalars[op->type].bits;
  return c << 2 * bits | tb_extend(clamp_to((int32_t)a, op->type), bits, false) << bits |
         tb_extend(clamp_to((int32_t)b, op->type), bits, false);
}

static void decode_pack(tb_decoder *decoder, tb_instruction *op) {
  const int bits = tb_scalars[op->type].bits;
  if (!tb_take(decoder, "sat") || op->input_type != TB_S32 || tb_is_float(op->type) || bits < 4 || bits > 16)
    tb_refuse(decoder, "it has no form for this type");
  tb_take_operands(decoder, TB_B32, tb_take(decoder, "b32") ? 3 : 2);
  op->flow = bits == 4 ? TB_MIXES : TB_PACKS;
  op->compute = compute_pack;
  op->run = tb_compute_each_lane;
}

/* ue8m0, the type of MX scales, is an f32's exponent alone. 0 stands for 2^-127, and 255 for NaN. */
static uint64_t to_scale(const tb_instruction *op, uint64_t f32_bits) {
  const uint32_t magnitude = (uint32_t)f32_bits & INT32_MAX, least = 0x400000, infinity = 0x7f800000;
  if (magnitude > infinity) return UINT8_MAX;
  const uint32_t exponent = (magnitude + (op->rounding == TB_UP && magnitude > least ? 0x7fffff : 0)) >> 23;
  return TB_MIN(exponent, op->flags & STAYS_FINITE ? UINT8_MAX - 1u : UINT8_MAX);
}

static uint64_t from_scale(uint64_t scale) { return scale == UINT8_MAX ? 0x7fff : scale ? scale << 7 : 0x40; }

static uint64_t compute_scales(const tb_instruction *op, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  (void)c, (void)d;
  if (op->rounding == TB_NEAREST) return from_scale(a & 0xff) | from_scale(a >> 8 & 0xff) << 16;
  if (op->input_type == TB_BF16X2) b = a << 16, a &= 0xffff0000;
  return to_scale(op, a) << 8 | to_scale(op, b);
}

/* Only the conversion from scales rounds to nearest. */
static void decode_scales(tb_decoder *decoder, tb_instruction *op) {
  tb_require_arch(decoder, 100);
  const tb_scalar other = op->type = op->input_type = (uint8_t)tb_take_type(decoder);
  const int rounding = tb_take_choice(decoder, "rn rz rm rp");
  if (rounding < 0 || rounding == TB_DOWN ||
      (other != TB_BF16X2 && (other != TB_F32 || rounding == TB_NEAREST)))
    tb_refuse(decoder, "it has no form for these types");
  op->rounding = (uint8_t)rounding;
  op->flags = tb_take(decoder, "satfinite") ? STAYS_FINITE : 0;
  tb_take_result(decoder, rounding == TB_NEAREST ? other : TB_B16);
  tb_take_input(decoder, rounding == TB_NEAREST ? TB_B16 : other);
  if (other == TB_F32) tb_take_input(decoder, other);
  op->compute = compute_scales;
  op->run = tb_compute_each_lane;
}

static void decode_cvt(tb_decoder *decoder, tb_instruction *op) {
  if (tb_take(decoder, "ue8m0x2")) {
    decode_scales(decoder, op);
    return;
  }
  const tb_scalar to = op->type = (uint8_t)tb_take_type(decoder),
                  from = op->input_type = (uint8_t)tb_take_type(decoder);
  if (tb_take(decoder, "pack")) {
    decode_pack(decoder, op);
    return;
  }
  if (to < TB_U8 || from < TB_U8 || to == TB_S4 || from == TB_S4 || (tb_is_pair(to) && !tb_is_float(to)) ||
      to == TB_F32X2 || (tb_is_pair(from) && (!tb_is_pair(to) || !tb_is_float(from))))
    tb_refuse(decoder, "it has no form for these types");
  const int whole = tb_take_choice(decoder, "rni rzi rmi rpi"),
            rounding = tb_take_choice(decoder, "rn rz rm rp rna");
  op->rounding = (uint8_t)TB_MAX(TB_MAX(whole, rounding), 0);
  op->flags = (whole >= 0 ? TO_WHOLE : 0u) | (tb_take(decoder, "ftz") ? FLUSHES : 0u) |
              (tb_take(decoder, "sat") ? SATURATES : 0u) | (tb_take(decoder, "relu") ? RELU : 0u) |
              (tb_take(decoder, "satfinite") ? STAYS_FINITE : 0u);
  const bool packs = tb_is_pair(to) && !tb_is_pair(from),
             moves = !tb_is_float(to) && !tb_is_float(from) && !op->flags;
  tb_take_result(decoder, to);
  tb_take_input(decoder, from)->is_data = moves;
  if (packs) tb_take_input(decoder, from);
  op->flow = packs ? TB_PACKS : moves ? TB_MOVES : TB_MIXES;
  op->compute = compute;
  op->run = moves ? common_integer_form(decoder, op) : common_float_form(decoder, op);
}

const tb_opcode tb_convert_opcodes[] = {{"cvt", decode_cvt, 0, 0}, {0}};
