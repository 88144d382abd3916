/* mma.sync. */
#include "simulator/instructions/mma.h"

#include "base/arithmetic.h"
#include "simulator/instructions/formats.h"
#include "simulator/instructions/sparse.h"

#include <math.h>

enum { SATURATES = 1, A_BY_COLUMNS = 2, B_BY_ROWS = 4, XORS = 8, ORDERED = 16, SELECTOR_SHIFT = 5 };

/* The variant holds the number of A's registers. A sparse product's metadata follows C. */
static const tb_operand *a_of(const tb_instruction *op) { return op->operands + op->results; }
static const tb_operand *b_of(const tb_instruction *op) { return a_of(op) + op->variant; }
static const tb_operand *c_of(const tb_instruction *op) {
  return op->operands + op->count - op->shape.sparse -
         tb_sum_registers(op->shape.m, op->shape.n, op->shape.c_type);
}

/* Replaces the words of `rows` rows by their lower or upper four 4-bit values, as bytes. */
static void widen_nibbles(uint32_t *to, const uint32_t *from, uint32_t rows, uint32_t upper, bool is_signed) {
  for (uint32_t row = 0; row < rows; row++) {
    const uint32_t nibbles = from[row] >> 4 * upper & 0x0f0f0f0fu;
    to[row] = nibbles | (is_signed ? (nibbles & 0x08080808u) * 0x1e : 0);
  }
}

static void add_products(const tb_instruction *op, const tb_mma_shape *shape, tb_mma_operands *operands) {
  if (op->flags & SATURATES)
    tb_multiply_saturating(shape, operands);
  else
    tb_multiply(shape, TB_MMA_CORE, operands, operands->sums);
}

static void add_products_of_nibbles(const tb_instruction *op, tb_mma_operands *operands) {
  uint32_t a[TB_SPARSE_WORDS][16], b[TB_SPARSE_WORDS][8];
  tb_mma_shape bytes = op->shape;
  bytes.k /= 2;
  bytes.a_type = bytes.b_type = TB_S8;
  for (uint32_t upper = 0; upper < 2; upper++) {
    for (uint32_t word = 0; word < bytes.k / 4u; word++) {
      if (!upper)
        memcpy(a[word], operands->a[word], sizeof *a), memcpy(b[word], operands->b[word], sizeof *b);
      widen_nibbles(operands->a[word], a[word], 16, upper, op->shape.a_type == TB_S4);
      widen_nibbles(operands->b[word], b[word], 8, upper, op->shape.b_type == TB_S4);
    }
    add_products(op, &bytes, operands);
  }
}

static void add_population_counts(const tb_instruction *op, tb_mma_operands *operands) {
  for (uint32_t word = 0; word < op->shape.k / 32u; word++)
    for (uint32_t at = 0; at < op->shape.m * 8u; at++) {
      const uint32_t a = operands->a[word][at / 8], b = operands->b[word][at % 8];
      operands->sums[at] += (uint32_t)__builtin_popcount(op->flags & XORS ? a ^ b : a & b);
    }
}

static void multiply(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)lanes;
  const tb_mma_shape *shape = &op->shape;
  const uint32_t bits = (uint32_t)tb_scalars[shape->a_type].bits, words = shape->k * bits / 32;
  tb_mma_operands *operands = tb_fresh_operands(warp);
  tb_gather_fragment(warp, a_of(op), false, 0, shape->m, words >> shape->sparse, operands);
  if (shape->sparse)
    tb_expand_sparse(warp, op->operands[op->count - 1], op->flags >> SELECTOR_SHIFT, op->flags & ORDERED, 0,
                     operands);
  tb_gather_fragment(warp, b_of(op), true, 0, shape->n, words, operands);
  tb_sums_from_registers(warp, c_of(op), shape->c_type, shape->m, shape->n, operands->sums);
  if (bits == 1)
    add_population_counts(op, operands);
  else if (bits == 4)
    add_products_of_nibbles(op, operands);
  else
    add_products(op, shape, operands);
  tb_sums_to_registers(warp, op->operands, shape->d_type, shape->m, shape->n, operands->sums);
  tb_mark_sums(warp, shape, op->operands, c_of(op), operands->row_origins, operands->column_origins);
}

/* A chain of fused multiply-adds in rising k. Here a register's tile is 8 rows by 4 values. */
TB_VECTORISED static void multiply_f64(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)lanes;
  const uint32_t halves = op->shape.m / 8u;
  double sums[4][TB_LANES];
  for (uint32_t i = 0; i < 2 * halves; i++) {
    memcpy(sums[i], tb_register(warp, c_of(op)[i]), sizeof sums[i]);
    for (uint32_t k = 0; k < op->shape.k; k++) {
      const tb_f64 *a = tb_register(warp, a_of(op)[k / 4 * halves + i / 2]),
                   *b = tb_register(warp, b_of(op)[k / 4]);
      double column[4];
      for (size_t q = 0; q < 4; q++) column[q] = b[8 * q + 4 * (i % 2) + k % 4];
      for (size_t g = 0; g < 8; g++)
        for (size_t q = 0; q < 4; q++)
          sums[i][4 * g + q] = __builtin_fma(a[4 * g + k % 4], column[q], sums[i][4 * g + q]);
    }
  }
  if (warp->marks) {
    tb_mma_operands *operands = tb_fresh_operands(warp); /* for the origins alone, so one tile at a time */
    for (uint32_t i = 0; i < op->shape.k / 4u; i++) {
      tb_gather_fragment(warp, a_of(op) + i * halves, false, 0, op->shape.m, 4, operands);
      tb_gather_fragment(warp, b_of(op) + i, true, 0, 8, 4, operands);
    }
    tb_mark_sums(warp, &op->shape, op->operands, c_of(op), operands->row_origins, operands->column_origins);
  }
  for (uint32_t i = 0; i < 2 * halves; i++) tb_set_lanes(warp, op->operands[i], UINT32_MAX, sums[i], 8);
}

/* ---- Volta's m8n8k4: four products, each by lanes 4p to 4p + 3 and the four that are 16 further on ---- */

typedef struct {
  uint32_t bits;
  uint8_t origin;
} element;

static element element_of(const tb_warp *warp, const tb_operand *registers, uint32_t lane, uint32_t index,
                          bool half) {
  const tb_operand operand = registers[half ? index / 2 : index];
  const tb_mark mark = warp->marks ? warp->marks[operand.slot][lane] : 0;
  const uint32_t bits = tb_word(warp, operand, lane), shift = half ? index % 2 * 2 : 0;
  return (element){half ? bits >> 8 * shift & 0xffff : bits,
                   mark >> shift & (half ? 3 : 15) ? tb_mark_origin(mark) : 0};
}

/* Where the member's sum `i` lies in its product's 8 x 8. */
static uint32_t quad_place(uint32_t member, uint32_t i, bool half) {
  return half ? member * 8 + i : ((member & 5) + (i & 2)) * 8 + (i & 5) + (member & 2);
}

/* An H100's tensor cores lack this shape, and it uses plain f32 arithmetic. */
static uint32_t quad_sum(const tb_mma_operands *operands, uint32_t row, uint32_t column) {
  float products[4];
  for (uint32_t k = 0; k < 4; k++)
    products[k] = tb_half_to_float(operands->a[k / 2][row] >> k % 2 * 16) *
                  tb_half_to_float(operands->b[k / 2][column] >> k % 2 * 16);
  const float sum = (products[0] + products[1]) + (products[2] + products[3]);
  return tb_canonical_bits(sum + tb_float_from_bits(operands->sums[8 * row + column]));
}

static void multiply_quads(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)lanes;
  const bool half_c = op->shape.c_type == TB_F16, half_d = op->shape.d_type == TB_F16;
  for (uint32_t product = 0; product < 4; product++) {
    tb_mma_operands *operands = tb_fresh_operands(warp);
    uint8_t origins[64];
    for (uint32_t word = 0; word < 2; word++)
      memset(operands->a[word], 0, 32), memset(operands->b[word], 0, 32);
    for (uint32_t member = 0; member < 8; member++) {
      const uint32_t lane = 4 * product + member % 4 + member / 4 * 16;
      for (uint32_t i = 0; i < 8; i++) {
        const bool is_b = i >= 4, across = op->flags & (is_b ? B_BY_ROWS : A_BY_COLUMNS);
        const uint32_t row = across ? (member & 4) + i % 4 : member, k = across ? member % 4 : i % 4;
        const element x = element_of(warp, is_b ? b_of(op) : a_of(op), lane, i % 4, true);
        uint8_t *origin = (is_b ? operands->column_origins : operands->row_origins) + row;
        (is_b ? operands->b[k / 2] : operands->a[k / 2])[row] |= x.bits << k % 2 * 16;
        *origin = TB_MAX(*origin, x.origin);
        const element c = element_of(warp, op->operands + op->count - (half_c ? 4 : 8), lane, i, half_c);
        operands->sums[quad_place(member, i, half_c)] =
            half_c ? tb_float_bits(tb_half_to_float(c.bits)) : c.bits;
        origins[quad_place(member, i, half_c)] = c.origin;
      }
    }
    for (uint32_t at = 0; at < 64; at++) operands->sums[at] = quad_sum(operands, at / 8, at % 8);
    for (uint32_t at = 0; at < 64; at++) {
      const uint32_t member = at / 8, i = at % 8, lane = 4 * product + member % 4 + member / 4 * 16;
      const uint32_t place = quad_place(member, i, half_d), sum = operands->sums[place];
      const uint8_t inputs = TB_MAX(operands->row_origins[place / 8], operands->column_origins[place % 8]);
      const tb_operand d = op->operands[half_d ? i / 2 : i];
      const bool is_upper = half_d && i % 2;
      const uint32_t bits = half_d ? tb_half_from_double(tb_float_from_bits(sum)) : sum;
      tb_set_value(warp, d, lane, is_upper ? tb_word(warp, d, lane) | bits << 16 : bits);
      if (!warp->marks) continue;
      const tb_mark mark = tb_make_mark(TB_MAX(inputs, origins[place]), !half_d ? 15 : is_upper ? 12 : 3);
      tb_mark *kept = &warp->marks[d.slot][lane];
      *kept = is_upper ? (tb_mark)(TB_MAX(*kept, mark) | (*kept & 3) | (mark & 12)) : mark;
    }
  }
}

/* ---- Decoding ---- */

void tb_take_mma_shape(tb_decoder *decoder, tb_instruction *op) {
  uint32_t sizes[3];
  if (!tb_take_numbers(decoder, "m#n#k#", sizes)) tb_refuse(decoder, "it names no shape");
  op->shape = (tb_mma_shape){.m = (uint16_t)sizes[0], .n = (uint16_t)sizes[1], .k = (uint16_t)sizes[2]};
  if (!tb_take(decoder, "sync")) tb_refuse(decoder, "it needs .sync");
  tb_take(decoder, "aligned");
  op->control = TB_WHOLE_WARP;
  op->flow = TB_TRACKS;
  op->multiplies_matrices = true;
}

static bool types_agree(const tb_mma_shape *s) {
  const bool float_sums =
      (s->d_type == TB_F32 || s->d_type == TB_F16) && (s->c_type == TB_F32 || s->c_type == TB_F16);
  switch (s->a_type) {
  case TB_F64: return s->b_type == TB_F64 && s->c_type == TB_F64 && s->d_type == TB_F64;
  case TB_F16:
  case TB_BF16:
  case TB_TF32: return s->b_type == s->a_type && float_sums;
  case TB_E4M3:
  case TB_E5M2:
    return (s->b_type == TB_E4M3 || s->b_type == TB_E5M2) && float_sums && s->m == 16 && s->n == 8;
  case TB_S8:
  case TB_U8: return (s->b_type == TB_S8 || s->b_type == TB_U8) && s->c_type == TB_S32 && s->d_type == TB_S32;
  case TB_S4:
  case TB_U4:
    return (s->b_type == TB_S4 || s->b_type == TB_U4) && s->c_type == TB_S32 && s->d_type == TB_S32 &&
           s->m <= 16 && s->n == 8;
  case TB_B1:
    return s->b_type == TB_B1 && s->c_type == TB_S32 && s->d_type == TB_S32 && s->m <= 16 && s->n == 8;
  default: return false;
  }
}

void tb_decode_product(tb_decoder *decoder, tb_instruction *op) {
  const tb_mma_shape *s = &op->shape;
  const bool wide = s->a_type == TB_F64, quads = s->a_type == TB_F16 && s->m == 8 && s->n == 8 && s->k == 4;
  const uint32_t a_bits = s->k * (uint32_t)tb_scalars[s->a_type].bits >> s->sparse,
                 words = wide ? s->k : a_bits / 32, share = quads ? 4 : 1;
  const bool shaped = wide ? (s->m == 8 || s->m == 16) && s->n == 8 && words && words <= 16 && words % 4 == 0
                           : quads || ((words == 4 || words == 8) && words * 32 == a_bits && s->m &&
                                       s->m <= 32 && s->m % 8 == 0 && s->n && s->n <= 32 && s->n % 8 == 0);
  const bool may_be_sparse = s->m == 16 && s->n == 8 && !wide && s->a_type != TB_B1;
  if (!shaped || !types_agree(s) || (s->sparse && !may_be_sparse))
    tb_refuse(decoder, "it has no such shape for these types");
  if (s->d_type == TB_S32 && tb_take(decoder, "satfinite")) op->flags |= SATURATES;
  if (wide) tb_take(decoder, "rn");
  if (s->a_type == TB_B1) {
    const int operation = tb_take_choice(decoder, "and xor");
    if (operation < 0 || !tb_take(decoder, "popc")) tb_refuse(decoder, "it needs .and.popc or .xor.popc");
    if (operation == 1) op->flags |= XORS;
  }

  const tb_scalar type = wide ? TB_F64 : TB_B32;
  bool fits = tb_take_results(decoder, type) == share * tb_sum_registers(s->m, s->n, s->d_type);
  fits &= (op->variant = tb_take_data(decoder, type)) >= share * s->m * words / TB_LANES;
  fits &= tb_take_data(decoder, type) >= share * s->n * (words << s->sparse) / TB_LANES;
  fits &= tb_take_data(decoder, type) == share * tb_sum_registers(s->m, s->n, s->c_type);
  if (!fits) tb_refuse(decoder, "a fragment has the wrong number of registers");
  if (s->sparse) op->flags |= tb_take_metadata(decoder, s) << SELECTOR_SHIFT;
  op->run = wide ? multiply_f64 : quads ? multiply_quads : multiply;
}

static void decode_mma(tb_decoder *decoder, tb_instruction *op) {
  if (tb_take(decoder, "block_scale")) tb_refuse(decoder, "it lacks block-scaled products");
  const int sparsity = tb_take_choice(decoder, "sp sp::ordered_metadata");
  tb_take_mma_shape(decoder, op);
  op->shape.sparse = sparsity >= 0;
  if (op->shape.sparse) tb_require_arch(decoder, 80);
  if (sparsity == 1) op->flags |= ORDERED;
  tb_take(decoder, "kind::f8f6f4");
  if (tb_take_choice(decoder, "row col") == 1) op->flags |= A_BY_COLUMNS;
  if (tb_take_choice(decoder, "row col") == 0) op->flags |= B_BY_ROWS;
  op->shape.d_type = (uint8_t)tb_take_type(decoder);
  op->shape.a_type = (uint8_t)tb_take_type(decoder);
  op->shape.b_type = (uint8_t)tb_take_type(decoder);
  op->shape.c_type = (uint8_t)tb_take_type(decoder);
  tb_decode_product(decoder, op);
  if (op->flags & (A_BY_COLUMNS | B_BY_ROWS) && op->run != multiply_quads)
    tb_refuse(decoder, "its layouts must be .row.col");
}

const tb_opcode tb_mma_opcodes[] = {{"mma", decode_mma, 0, 70}, {0}};
