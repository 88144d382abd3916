/* Logic, shifts, bit fields and byte permutations. */
#include "simulator/instructions/lanewise.h"

#include "base/arithmetic.h"

/* ---- Logic ---- */

enum { AND, OR, XOR, NOT };

TB_LANEWISE(and32, tb_u32, (A & B))
TB_LANEWISE(and64, tb_u64, (A & B))
TB_LANEWISE(or32, tb_u32, A | B)
TB_LANEWISE(or64, tb_u64, A | B)
TB_LANEWISE(xor32, tb_u32, A ^ B)
TB_LANEWISE(xor64, tb_u64, A ^ B)
TB_LANEWISE(not32, tb_u32, ~A)
TB_LANEWISE(not64, tb_u64, ~A)

static void predicate_logic(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  const uint32_t x = tb_predicate(warp, op->operands[1]);
  const uint32_t y = op->variant == NOT ? UINT32_MAX : tb_predicate(warp, op->operands[2]);
  tb_set_predicate(warp, op->operands[0], lanes,
                   op->variant == AND  ? x & y
                   : op->variant == OR ? x | y
                                       : x ^ y);
}

static void decode_logic(tb_decoder *decoder, tb_instruction *op) {
  static tb_handler *const handlers[][2] = {{and32, and64}, {or32, or64}, {xor32, xor64}, {not32, not64}};
  const tb_scalar type = tb_take_type(decoder);
  tb_take_operands(decoder, type, op->variant == NOT ? 1 : 2);
  const bool wide = tb_widths_are(decoder, op, "www");
  if (type != TB_PRED && !wide && !tb_widths_are(decoder, op, "nnn"))
    tb_refuse(decoder, "its registers differ in width");
  op->run = type == TB_PRED ? predicate_logic : handlers[op->variant][wide];
  op->flow = op->variant == AND || (op->variant == OR && type == TB_PRED) ? TB_MASKS : TB_BYTES;
}

TB_INLINE uint32_t look_up(uint32_t table, uint32_t a, uint32_t b, uint32_t c) {
  uint32_t result = 0;
#pragma GCC unroll 8
  for (uint32_t i = 0; i < 8; i++)
    result |= -(table >> i & 1) & (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
  return result;
}

TB_LANEWISE(lop3, tb_u32, look_up(op->flags, A, B, C))

static void decode_lop3(tb_decoder *decoder, tb_instruction *op) {
  tb_take(decoder, "b32");
  tb_take_operands(decoder, TB_B32, 3);
  op->flags = (uint32_t)tb_take_immediate(decoder);
  op->flow = TB_BYTES;
  op->run = lop3;
}

/* ---- Shifts and fields ---- */

enum { SHL, SHR, SHF, BFE, BFI, PRMT, POPC, CLZ, BREV, BFIND, CNOT, BMSK, SZEXT };
enum { CLAMPS = 1, LEFT = 2, COUNTS_SHIFT = 4 };

TB_LANEWISE(shl32, tb_u32, (A << (B & 31)) & -(uint32_t)(B < 32))
TB_LANEWISE(shr_u32, tb_u32, (A >> (B & 31)) & -(uint32_t)(B < 32))
TB_LANEWISE_OF(shr_s32, tb_s32, tb_s32, tb_u32, tb_u32, A >> TB_MIN(B, 31))
TB_LANEWISE_OF(shl64, tb_u64, tb_u64, tb_u32, tb_u32, (A << (uint64_t)(B & 63)) & -(uint64_t)(B < 64))
TB_LANEWISE_OF(shr_u64, tb_u64, tb_u64, tb_u32, tb_u32, (A >> (uint64_t)(B & 63)) & -(uint64_t)(B < 64))
TB_LANEWISE_OF(shr_s64, tb_s64, tb_s64, tb_u32, tb_u32, A >> (uint64_t)TB_MIN(B, 63))

TB_INLINE uint32_t permute(uint32_t low, uint32_t high, uint32_t selector) {
  uint32_t result = 0;
#pragma GCC unroll 4
  for (uint32_t i = 0; i < 4; i++, selector >>= 4) {
    const uint32_t byte = (selector & 4 ? high : low) >> (selector & 3) * 8;
    result |= ((selector & 8 ? -(byte >> 7 & 1) : byte) & 0xff) << 8 * i;
  }
  return result;
}

TB_LANEWISE(prmt, tb_u32, permute(A, B, C))

static uint64_t low_bits(uint64_t count) { return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1; }

static uint64_t extract(uint64_t x, uint64_t first, uint64_t length, uint64_t bits, bool is_signed) {
  if (!length) return 0;
  const uint64_t fill = is_signed ? -(x >> TB_MIN(first + length - 1, bits - 1) & 1) : 0;
  const uint64_t kept = first < bits ? low_bits(TB_MIN(length, bits - first)) : 0;
  return (x >> first % 64 & kept) | (fill & ~kept);
}

static uint64_t compute(const tb_instruction *op, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  /* The selectors of prmt's modes f4e, b4e, rc8, ecl, ecr and rc16. */
  static const uint16_t selectors[][4] = {{0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
                                          {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
                                          {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  const uint64_t bits = (uint64_t)tb_scalars[op->type].bits;
  const bool is_signed = tb_is_signed(op->type), clamps = op->flags & CLAMPS;
  const uint64_t x = tb_extend(a, (int)bits, is_signed);
  switch (op->variant) {
  case SHL: return b >= bits ? 0 : x << b;
  case SHR: return is_signed ? (uint64_t)((int64_t)x >> TB_MIN(b, 63)) : b >= bits ? 0 : x >> b;
  case SHF:
    c = clamps ? TB_MIN(c, 32) : c % 32;
    return op->flags & LEFT ? (b << 32 | a) << c >> 32 : (b << 32 | a) >> c;
  case BFE: return extract(x, b & 0xff, c & 0xff, bits, is_signed);
  case BFI: {
    const uint64_t field = (c & 0xff) < bits ? low_bits(d & 0xff) << c % 64 : 0;
    return (a << c % 64 & field) | (b & ~field);
  }
  case PRMT: return permute((uint32_t)a, (uint32_t)b, selectors[op->flags][c % 4]);
  case POPC: return (uint64_t)__builtin_popcountll(x);
  case CLZ: return x ? (uint64_t)__builtin_clzll(x) + bits - 64 : bits;
  case BREV: {
    uint64_t reversed = 0;
    for (uint64_t i = 0; i < bits; i++) reversed = reversed << 1 | (x >> i & 1);
    return reversed;
  }
  case BFIND: {
    const uint64_t rest = is_signed && (int64_t)x < 0 ? ~x : x;
    if (!rest) return UINT32_MAX;
    const uint64_t top = 63 - (uint64_t)__builtin_clzll(rest);
    return op->flags & COUNTS_SHIFT ? bits - 1 - top : top;
  }
  case CNOT: return !x;
  case BMSK: return clamps ? (a < 32 ? low_bits(b) << a : 0) : low_bits(b % 32) << a % 32;
  default: return clamps && b >= 32 ? x : extract(x, 0, b % 32, bits, is_signed);
  }
}

static tb_handler *common_form(const tb_decoder *decoder, const tb_instruction *op) {
  const int bits = tb_scalars[op->type].bits;
  const bool wide = bits == 64;
  if (op->variant > SHR || !tb_widths_are(decoder, op, wide ? "wwn" : "nnn")) return tb_compute_each_lane;
  if (op->variant == SHL) return wide ? shl64 : shl32;
  if (bits < 32) return tb_compute_each_lane;
  return tb_is_signed(op->type) ? (wide ? shr_s64 : shr_s32) : (wide ? shr_u64 : shr_u32);
}

static void decode_field(tb_decoder *decoder, tb_instruction *op) {
  /* For each variant: inputs of the type, and further ones of 32 bits that direct them. */
  static const struct {
    int data, others;
  } inputs[] = {[SHL] = {1, 1},  [SHR] = {1, 1},  [SHF] = {2, 1},  [BFE] = {1, 2},  [BFI] = {2, 2},
                [PRMT] = {2, 1}, [POPC] = {1, 0}, [CLZ] = {1, 0},  [BREV] = {1, 0}, [BFIND] = {1, 0},
                [CNOT] = {1, 0}, [BMSK] = {0, 2}, [SZEXT] = {1, 1}};
  const tb_scalar type = op->type = (uint8_t)tb_take_type(decoder);
  if (tb_scalars[type].bits < 16 || tb_scalars[type].bits > 64)
    tb_refuse(decoder, "it has no form for this type");
  const int mode = op->variant == PRMT ? tb_take_choice(decoder, "f4e b4e rc8 ecl ecr rc16") : 0;
  if (op->variant == PRMT) op->flags = (uint32_t)TB_MAX(mode, 0);
  if (op->variant == SHF && tb_take_choice(decoder, "r l") == 1) op->flags |= LEFT;
  if (op->variant != PRMT && tb_take_choice(decoder, "wrap clamp") == 1) op->flags |= CLAMPS;
  if (op->variant == BFIND && tb_take(decoder, "shiftamt")) op->flags |= COUNTS_SHIFT;

  tb_take_result(decoder, op->variant == POPC || op->variant == CLZ || op->variant == BFIND ? TB_B32 : type);
  for (int i = 0; i < inputs[op->variant].data; i++) tb_take_input(decoder, type)->is_data = true;
  for (int i = 0; i < inputs[op->variant].others; i++) tb_take_input(decoder, TB_B32);
  op->flow = op->variant <= PRMT ? TB_MOVES : TB_MIXES;
  op->compute = compute;
  op->run = mode < 0 ? prmt : common_form(decoder, op);
}

const tb_opcode tb_bit_opcodes[] = {{"and", decode_logic, AND, 0},
                                    {"or", decode_logic, OR, 0},
                                    {"xor", decode_logic, XOR, 0},
                                    {"not", decode_logic, NOT, 0},
                                    {"lop3", decode_lop3, 0, 0},
                                    {"shl", decode_field, SHL, 0},
                                    {"shr", decode_field, SHR, 0},
                                    {"shf", decode_field, SHF, 0},
                                    {"bfe", decode_field, BFE, 0},
                                    {"bfi", decode_field, BFI, 0},
                                    {"prmt", decode_field, PRMT, 0},
                                    {"popc", decode_field, POPC, 0},
                                    {"clz", decode_field, CLZ, 0},
                                    {"brev", decode_field, BREV, 0},
                                    {"bfind", decode_field, BFIND, 0},
                                    {"cnot", decode_field, CNOT, 0},
                                    {"bmsk", decode_field, BMSK, 0},
                                    {"szext", decode_field, SZEXT, 0},
                                    {0}};
