/* Comparisons and selections. */
#include "simulator/instructions/formats.h"
#include "simulator/instructions/lanewise.h"

#include <math.h>

/* A comparison is the set of outcomes for which it holds, and lies in the instruction's flags. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8, FLUSHES = 16 };
enum { AND, OR, XOR, ALONE }; /* how it is combined with a predicate */

#define OUTCOME(x, y) ((x) < (y) ? LESS : (x) == (y) ? EQUAL : (x) > (y) ? GREATER : UNORDERED)

static bool holds(const tb_instruction *op, uint64_t a, uint64_t b, int shift) {
  const tb_scalar type = tb_scalars[op->input_type].element;
  const int bits = tb_scalars[type].bits;
  if (tb_is_signed(type))
    return OUTCOME((int64_t)tb_extend(a, bits, true), (int64_t)tb_extend(b, bits, true)) & op->flags;
  if (!tb_is_float(type)) return OUTCOME(tb_extend(a, bits, false), tb_extend(b, bits, false)) & op->flags;
  double x = tb_decode_float(a >> shift, type), y = tb_decode_float(b >> shift, type);
  if (op->flags & FLUSHES) x = tb_flush(x, type), y = tb_flush(y, type);
  return OUTCOME(x, y) & op->flags;
}

TB_INLINE uint32_t combine(const tb_instruction *op, uint32_t x, uint32_t y) {
  return op->variant == ALONE ? x : op->variant == AND ? x & y : op->variant == OR ? x | y : x ^ y;
}

/* setp's operands are two results, two values, and perhaps a predicate. */
TB_INLINE void set_predicates(tb_warp *warp, const tb_instruction *op, uint32_t lanes, uint32_t first,
                              uint32_t second) {
  const uint32_t other = op->variant == ALONE ? 0 : tb_predicate(warp, op->operands[4]);
  tb_set_predicate(warp, op->operands[0], lanes, combine(op, first, other));
  tb_set_predicate(warp, op->operands[1], lanes, combine(op, second, other));
}

static void setp(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  uint32_t first = 0, second = 0;
  TB_EACH_LANE(lane, lanes) {
    const uint64_t a = tb_value(warp, op->operands[2], lane), b = tb_value(warp, op->operands[3], lane);
    first |= (uint32_t)holds(op, a, b, 0) << lane;
    second |= (uint32_t)(tb_is_pair(op->input_type) && holds(op, a, b, 16)) << lane;
  }
  set_predicates(warp, op, lanes, first, tb_is_pair(op->input_type) ? second : ~first);
}

#define SETP(name, type, as)                                                                             \
  TB_VECTORISED static void name(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {              \
    const type *a = tb_register(warp, op->operands[2]), *b = tb_register(warp, op->operands[3]);         \
    const uint32_t less = -(op->flags & 1), equal = -(op->flags >> 1 & 1);                               \
    const uint32_t greater = -(op->flags >> 2 & 1), unordered = -(op->flags >> 3 & 1);                   \
    uint32_t result = 0;                                                                                 \
    TB_ALL_LANES(lane) {                                                                                 \
      const as x = (as)a[lane], y = (as)b[lane];                                                         \
      const uint32_t below = -(uint32_t)(x < y), same = -(uint32_t)(x == y), above = -(uint32_t)(x > y); \
      result |= tb_lane_bits[lane] & ((below & less) | (same & equal) | (above & greater) |              \
                                      (~(below | same | above) & unordered));                            \
    }                                                                                                    \
    set_predicates(warp, op, lanes, result, ~result);                                                    \
  }
SETP(setp_s16, tb_u32, int16_t)
SETP(setp_s32, tb_s32, int32_t)
SETP(setp_u32, tb_u32, uint32_t)
SETP(setp_s64, tb_s64, int64_t)
SETP(setp_u64, tb_u64, uint64_t)
SETP(setp_f32, tb_f32, float)

static void take_comparison(tb_decoder *decoder, tb_instruction *op) {
  static const uint8_t outcomes[] = {EQUAL, LESS | GREATER, LESS, LESS | EQUAL, GREATER, GREATER | EQUAL};
  int index;
  if ((index = tb_take_choice(decoder, "eq ne lt le gt ge")) >= 0)
    op->flags = outcomes[index];
  else if ((index = tb_take_choice(decoder, "equ neu ltu leu gtu geu")) >= 0)
    op->flags = outcomes[index] | UNORDERED;
  else if ((index = tb_take_choice(decoder, "lo ls hi hs")) >= 0)
    op->flags = outcomes[index + 2];
  else if ((index = tb_take_choice(decoder, "num nan")) >= 0)
    op->flags = index ? UNORDERED : LESS | EQUAL | GREATER;
  else
    tb_refuse(decoder, "it names no comparison");
  if (tb_take(decoder, "ftz")) op->flags |= FLUSHES;
  index = tb_take_choice(decoder, "and or xor");
  op->variant = index < 0 ? ALONE : (uint32_t)index;
}

static void take_compared(tb_decoder *decoder, tb_instruction *op) {
  const tb_scalar type = op->input_type = (uint8_t)tb_take_type(decoder);
  if (tb_scalars[type].bits < 16 || tb_scalars[type].bits > 64)
    tb_refuse(decoder, "it has no form for this type");
  tb_take_input(decoder, type);
  tb_take_input(decoder, type);
  if (op->variant != ALONE) tb_take_input(decoder, TB_PRED);
}

static void decode_setp(tb_decoder *decoder, tb_instruction *op) {
  static tb_handler *const common[TB_SCALAR_COUNT] = {
      [TB_S16] = setp_s16, [TB_B32] = setp_u32, [TB_U32] = setp_u32, [TB_S32] = setp_s32,
      [TB_B64] = setp_u64, [TB_U64] = setp_u64, [TB_S64] = setp_s64, [TB_F32] = setp_f32};
  take_comparison(decoder, op);
  tb_take_result(decoder, TB_PRED);
  tb_take_second_result(decoder);
  take_compared(decoder, op);
  const uint32_t bytes = tb_scalar_bytes(op->input_type);
  const bool exact = tb_operand_at(decoder, 2)->bytes == bytes && tb_operand_at(decoder, 3)->bytes == bytes;
  op->run = common[op->input_type] && exact && !(op->flags & FLUSHES) ? common[op->input_type] : setp;
}

static uint64_t compute_set(const tb_instruction *op, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  (void)d;
  const tb_scalar element = tb_scalars[op->type].element;
  const uint64_t truth = tb_is_float(element) ? tb_encode_float(1, element, TB_NEAREST, false) : UINT64_MAX;
  const uint64_t lower = combine(op, holds(op, a, b, 0), (uint32_t)c) ? truth : 0;
  if (!tb_is_pair(op->input_type)) return lower;
  return (lower & 0xffff) | (combine(op, holds(op, a, b, 16), (uint32_t)c) ? truth << 16 : 0);
}

static void decode_set(tb_decoder *decoder, tb_instruction *op) {
  take_comparison(decoder, op);
  op->type = (uint8_t)tb_take_type(decoder);
  tb_take_result(decoder, op->type);
  take_compared(decoder, op);
  op->flow = tb_is_pair(op->input_type) ? TB_HALVES : TB_MIXES;
  op->compute = compute_set;
  op->run = tb_compute_each_lane;
}

TB_LANEWISE(selp32, tb_u32,
            B ^ ((A ^ B) & -(uint32_t)((tb_predicate(warp, op->operands[3]) & tb_lane_bits[lane]) != 0)))
TB_LANEWISE(selp64, tb_u64,
            B ^ ((A ^ B) & -(uint64_t)((tb_predicate(warp, op->operands[3]) & tb_lane_bits[lane]) != 0)))

static uint64_t compute_slct(const tb_instruction *op, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  (void)d;
  return holds(op, c, 0, 0) ? a : b;
}

static void decode_selection(tb_decoder *decoder, tb_instruction *op) {
  const tb_scalar type = tb_take_type(decoder);
  op->input_type = (uint8_t)(op->variant ? tb_take_type(decoder) : TB_PRED);
  op->flags = EQUAL | GREATER | (tb_take(decoder, "ftz") ? FLUSHES : 0u);
  tb_take_result(decoder, type);
  for (int i = 0; i < 2; i++) tb_take_input(decoder, type)->is_data = true;
  tb_take_input(decoder, op->input_type);
  const bool wide = tb_widths_are(decoder, op, "www");
  if ((!wide && !tb_widths_are(decoder, op, "nnn")) ||
      (op->variant && op->input_type != TB_S32 && op->input_type != TB_F32))
    tb_refuse(decoder, "it has no form for this type");
  op->flow = TB_MOVES;
  op->compute = compute_slct;
  op->run = op->variant ? tb_compute_each_lane : wide ? selp64 : selp32;
}

static uint64_t compute_testp(const tb_instruction *op, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  (void)b, (void)c, (void)d;
  const double x = tb_decode_float(a, op->type);
  const bool subnormal = !isnan(x) && tb_flush(x, op->type) != x;
  const bool answers[] = {isfinite(x), isinf(x), !isnan(x), isnan(x), isfinite(x) && !subnormal, subnormal};
  return answers[op->variant];
}

static void decode_testp(tb_decoder *decoder, tb_instruction *op) {
  const int question = tb_take_choice(decoder, "finite infinite number notanumber normal subnormal");
  op->type = tb_take_choice(decoder, "f32 f64") == 1 ? TB_F64 : TB_F32;
  if (question < 0) tb_refuse(decoder, NULL);
  op->variant = (uint32_t)question;
  tb_take_result(decoder, TB_PRED);
  tb_take_input(decoder, op->type);
  op->compute = compute_testp;
  op->run = tb_compute_each_lane;
}

const tb_opcode tb_compare_opcodes[] = {{"setp", decode_setp, 0, 0},      {"set", decode_set, 0, 0},
                                        {"selp", decode_selection, 0, 0}, {"slct", decode_selection, 1, 0},
                                        {"testp", decode_testp, 0, 0},    {0}};
