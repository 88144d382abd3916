/* Floating-point arithmetic. The approximate instructions give the rounded exact value, which is within their
 * error bounds but not bit for bit a GPU's. */
#define TB_WANTS_FMA /* see vector.h */

#include "simulator/instructions/arithmetic.h"
#include "simulator/instructions/formats.h"
#include "simulator/instructions/lanewise.h"

#include "base/arithmetic.h"

#include <math.h>

enum {
  FLUSHES = 1,
  SATURATES = 2,
  RELU = 4,
  KEEPS_NAN = 8,
  XOR_SIGN = 16,
  APPROXIMATE = 32,
  MAGNITUDES = 64,
  MIXED = 128 /* all inputs but the last are of `input_type`, which is f16 or bf16 */
};

/* x y + z, where the product is exact. If the sum is not, its last bit is set, so that it rounds correctly to
 * any narrower format. */
static double fused_to_odd(double x, double y, double z) {
  const double p = x * y, sum = p + z, from_z = sum - p, error = (p - (sum - from_z)) + (z - from_z);
  if (!isfinite(sum) || error == 0 || tb_double_bits(sum) % 2) return sum;
  return nextafter(sum, error > 0 ? INFINITY : -INFINITY);
}

static double extreme(const tb_instruction *op, double x, double y) {
  const bool signs_differ = !signbit(x) != !signbit(y);
  if (op->flags & MAGNITUDES) x = fabs(x), y = fabs(y);
  if (op->flags & KEEPS_NAN && (isnan(x) || isnan(y))) return NAN;
  const bool x_is_less = x < y || (x == y && signbit(x));
  const double result = isnan(x) ? y : isnan(y) || x_is_less == (op->variant == TB_LESSER) ? x : y;
  return op->flags & XOR_SIGN && signs_differ ? -result : result;
}

static double evaluate(const tb_instruction *op, double x, double y, double z) {
  switch ((tb_arithmetic)op->variant) {
  case TB_ADD: return op->type == TB_F64 || op->rounding != TB_NEAREST ? x + y : fused_to_odd(x, 1, y);
  case TB_SUB: return op->type == TB_F64 || op->rounding != TB_NEAREST ? x - y : fused_to_odd(x, 1, -y);
  case TB_MUL: return x * y;
  case TB_MAD: return op->type == TB_F64 || op->rounding != TB_NEAREST ? fma(x, y, z) : fused_to_odd(x, y, z);
  case TB_DIV: return op->flags & APPROXIMATE && fabs(y) > 0x1p126 ? x * copysign(0, y) : x / y;
  case TB_NEG: return -x;
  case TB_ABS: return fabs(x);
  case TB_LESSER:
  case TB_GREATER: return op->count == 4 ? extreme(op, extreme(op, x, y), z) : extreme(op, x, y);
  case TB_RCP: return 1 / x;
  case TB_SQRT: return sqrt(x);
  case TB_RSQRT: return 1 / sqrt(x);
  case TB_SIN: return sin(x);
  case TB_COS: return cos(x);
  case TB_LG2: return log2(x);
  case TB_EX2: return exp2(x);
  default: return tanh(x);
  }
}

static uint64_t compute_element(const tb_instruction *op, tb_scalar type, const uint64_t *inputs, int shift) {
  double values[3] = {0};
  for (uint32_t i = 0; i < 3; i++) {
    const bool is_narrow = op->flags & MIXED && i + 2 < op->count;
    values[i] = tb_decode_float(inputs[i] >> shift, is_narrow ? op->input_type : type);
    if (op->flags & FLUSHES) values[i] = tb_flush(values[i], type);
  }
  double result = evaluate(op, values[0], values[1], values[2]);
  if (op->flags & SATURATES) result = result > 0 ? TB_MIN(result, 1) : 0;
  if (op->flags & RELU && result <= 0) result = 0;
  /* A result is flushed if it is subnormal once rounded with all its precision, which doubling leaves it. */
  if (op->flags & FLUSHES &&
      tb_flush(tb_decode_float(tb_encode_float(2 * result, type, op->rounding, false), type) / 2, type) == 0)
    result = copysign(0, result);
  return tb_encode_float(result, type, op->rounding, false);
}

static uint64_t compute(const tb_instruction *op, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  (void)d;
  const tb_scalar element = tb_scalars[op->type].element;
  const int bits = tb_scalars[element].bits;
  const uint64_t inputs[] = {a, b, c}, sign = UINT64_C(1) << (bits - 1);
  if (op->variant == TB_COPYSIGN) return (a & sign) | (b & ~sign);
  const uint64_t lower = compute_element(op, element, inputs, 0);
  return element == op->type ? lower : lower | compute_element(op, element, inputs, bits) << bits;
}

/* ---- The common forms ---- */

enum { HALF_ONE = 0x3c00, SIGN = 0x8000 };

/* With 11-bit inputs, a double rounds too finely to change the result. */
TB_INLINE uint32_t fused_half(uint32_t a, uint32_t b, uint32_t c) {
  return tb_half_from_double((double)(tb_half_to_float(a) * tb_half_to_float(b)) + tb_half_to_float(c));
}

TB_INLINE uint32_t fused_halves(uint32_t a, uint32_t b, uint32_t c) {
  return fused_half(a, b, c) | fused_half(a >> 16, b >> 16, c >> 16) << 16;
}

/* With 8-bit inputs the same holds for a sum in a float. */
TB_INLINE uint32_t add_bfloats(uint32_t a, uint32_t b) {
  return tb_bfloat_from_float(tb_float_from_bits(a << 16) + tb_float_from_bits(b << 16)) |
         tb_bfloat_from_float(tb_float_from_bits(a & 0xffff0000u) + tb_float_from_bits(b & 0xffff0000u))
             << 16;
}

TB_INLINE float keep_if(bool kept, float x) {
  return tb_float_from_bits(tb_float_bits(x) & (0x80000000u | -(uint32_t)kept));
}
TB_INLINE float flushed(float x) { return keep_if((tb_float_bits(x) & 0x7f800000u) != 0, x); }

/* As compute_element does it. */
TB_INLINE float fused_and_flushed(float a, float b, float c) {
  a = flushed(a), b = flushed(b), c = flushed(c);
  return keep_if((tb_float_bits(__builtin_fmaf(2 * a, b, 2 * c)) & INT32_MAX) >= 0x01000000u,
                 flushed(__builtin_fmaf(a, b, c)));
}

/* Floats are ordered as these integers are. */
TB_INLINE int32_t rank_of(float x) {
  return (int32_t)(tb_float_bits(x) ^ (uint32_t)((int32_t)tb_float_bits(x) >> 31) >> 1);
}
TB_INLINE float first_if(bool wins, float x, float y) { return ((wins & (x == x)) | (y != y)) ? x : y; }

#define F32_LANEWISE(name, expression) \
  TB_LANEWISE_OF(name, tb_u32, tb_f32, tb_f32, tb_f32, tb_canonical_bits(expression))
#define BOTH(half) (0x10001u * (half))
F32_LANEWISE(add_f32, A + B)
F32_LANEWISE(sub_f32, A - B)
F32_LANEWISE(mul_f32, (A * B))
F32_LANEWISE(div_f32, A / B)
F32_LANEWISE(neg_f32, -A)
F32_LANEWISE(abs_f32, fabsf(A))
F32_LANEWISE(min_f32, first_if(rank_of(A) < rank_of(B), A, B))
F32_LANEWISE(max_f32, first_if(rank_of(A) > rank_of(B), A, B))
F32_LANEWISE(fma_f32, __builtin_fmaf(A, B, C))
F32_LANEWISE(add_ftz, flushed(flushed(A) + flushed(B)))
F32_LANEWISE(mul_ftz, fused_and_flushed(A, B, -0.0f))
F32_LANEWISE(fma_ftz, fused_and_flushed(A, B, C))
TB_LANEWISE(add_f64, tb_f64, A + B)
TB_LANEWISE(sub_f64, tb_f64, A - B)
TB_LANEWISE(mul_f64, tb_f64, (A * B))
TB_LANEWISE(fma_f64, tb_f64, __builtin_fma(A, B, C))
TB_LANEWISE(add_f16, tb_u32, fused_half(A, HALF_ONE, B))
TB_LANEWISE(mul_f16, tb_u32, fused_half(A, B, SIGN))
TB_LANEWISE(fma_f16, tb_u32, fused_half(A, B, C))
TB_LANEWISE(add_f16x2, tb_u32, fused_halves(A, BOTH(HALF_ONE), B))
TB_LANEWISE(sub_f16x2, tb_u32, fused_halves(A, BOTH(HALF_ONE), B ^ BOTH(SIGN)))
TB_LANEWISE(mul_f16x2, tb_u32, fused_halves(A, B, BOTH(SIGN)))
TB_LANEWISE(fma_f16x2, tb_u32, fused_halves(A, B, C))
TB_LANEWISE(add_bf16x2, tb_u32, add_bfloats(A, B))

static tb_handler *common_form(const tb_decoder *decoder, const tb_instruction *op) {
  static const struct {
    tb_arithmetic operation;
    tb_scalar type;
    uint32_t flags;
    tb_handler *run;
  } forms[] = {{TB_ADD, TB_F32, 0, add_f32},       {TB_SUB, TB_F32, 0, sub_f32},
               {TB_MUL, TB_F32, 0, mul_f32},       {TB_DIV, TB_F32, 0, div_f32},
               {TB_NEG, TB_F32, 0, neg_f32},       {TB_ABS, TB_F32, 0, abs_f32},
               {TB_LESSER, TB_F32, 0, min_f32},    {TB_GREATER, TB_F32, 0, max_f32},
               {TB_MAD, TB_F32, 0, fma_f32},       {TB_ADD, TB_F32, FLUSHES, add_ftz},
               {TB_MUL, TB_F32, FLUSHES, mul_ftz}, {TB_MAD, TB_F32, FLUSHES, fma_ftz},
               {TB_ADD, TB_F64, 0, add_f64},       {TB_SUB, TB_F64, 0, sub_f64},
               {TB_MUL, TB_F64, 0, mul_f64},       {TB_MAD, TB_F64, 0, fma_f64},
               {TB_ADD, TB_F16, 0, add_f16},       {TB_MUL, TB_F16, 0, mul_f16},
               {TB_MAD, TB_F16, 0, fma_f16},       {TB_ADD, TB_F16X2, 0, add_f16x2},
               {TB_SUB, TB_F16X2, 0, sub_f16x2},   {TB_MUL, TB_F16X2, 0, mul_f16x2},
               {TB_MAD, TB_F16X2, 0, fma_f16x2},   {TB_ADD, TB_BF16, 0, add_bf16x2},
               {TB_ADD, TB_BF16X2, 0, add_bf16x2}};
  const bool plain = op->rounding == TB_NEAREST && op->count == 1 + tb_input_count(op->variant) &&
                     tb_widths_are(decoder, op, op->type == TB_F64 ? "wwww" : "nnnn");
  for (size_t i = 0; i < TB_COUNT(forms) && plain; i++)
    if (forms[i].operation == op->variant && forms[i].type == op->type && forms[i].flags == op->flags)
      return forms[i].run;
  return tb_compute_each_lane;
}

static void take_mixed_operands(tb_decoder *decoder, tb_instruction *op) {
  tb_require_arch(decoder, 100);
  op->input_type = (uint8_t)tb_take_type(decoder);
  if (op->type != TB_F32 || (op->input_type != TB_F16 && op->input_type != TB_BF16) ||
      (op->variant != TB_ADD && op->variant != TB_SUB && op->variant != TB_MAD))
    tb_refuse(decoder, "it has no form for these types");
  op->flags |= MIXED;
  tb_take_result(decoder, TB_F32);
  tb_take_input(decoder, op->input_type);
  if (op->variant == TB_MAD) tb_take_input(decoder, op->input_type);
  tb_take_input(decoder, TB_F32);
}

void tb_decode_floating(tb_decoder *decoder, tb_instruction *op) {
  static const struct {
    const char *word;
    uint32_t flag;
  } modifiers[] = {{"ftz", FLUSHES},      {"sat", SATURATES},  {"relu", RELU},          {"NaN", KEEPS_NAN},
                   {"xorsign", XOR_SIGN}, {"abs", MAGNITUDES}, {"approx", APPROXIMATE}, {"full", 0}};
  if (op->type < TB_F16 || op->type == TB_TF32) tb_refuse(decoder, "it has no form for this type");
  for (size_t i = 0; i < TB_COUNT(modifiers); i++)
    if (tb_take(decoder, modifiers[i].word)) op->flags |= modifiers[i].flag;
  const int rounding = tb_take_choice(decoder, "rn rz rm rp");
  op->rounding = (uint8_t)TB_MAX(rounding, 0);
  if (tb_has_type(decoder))
    take_mixed_operands(decoder, op);
  else
    tb_take_operands(decoder, op->type, tb_input_count(op->variant));
  if ((op->variant == TB_LESSER || op->variant == TB_GREATER) && tb_has_operand(decoder))
    tb_take_input(decoder, op->type);
  op->flow = tb_is_pair(op->type) ? TB_HALVES : TB_MIXES;
  op->compute = compute;
  op->run = common_form(decoder, op);
}

static void decode(tb_decoder *decoder, tb_instruction *op) {
  op->type = (uint8_t)tb_take_type(decoder);
  tb_decode_floating(decoder, op);
}

const tb_opcode tb_floating_opcodes[] = {{"fma", decode, TB_MAD, 0},
                                         {"copysign", decode, TB_COPYSIGN, 0},
                                         {"rcp", decode, TB_RCP, 0},
                                         {"sqrt", decode, TB_SQRT, 0},
                                         {"rsqrt", decode, TB_RSQRT, 0},
                                         {"sin", decode, TB_SIN, 0},
                                         {"cos", decode, TB_COS, 0},
                                         {"lg2", decode, TB_LG2, 0},
                                         {"ex2", decode, TB_EX2, 0},
                                         {"tanh", decode, TB_TANH, 75},
                                         {0}};
