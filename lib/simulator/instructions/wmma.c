/* wmma. PTX leaves its fragments opaque, and these are laid out as mma's. An H100 does the same for a 16 x 16
 * accumulator of f16. */
#include "simulator/instructions/mma.h"

#include "base/arithmetic.h"

enum { A, B, ACCUMULATOR };
enum { MOST_BYTES = 1024, PIECE_BYTES = 16 };

/* A matrix as fragments see it: B has a row for each n. In memory, either rows or columns are contiguous
 * lines. */
typedef struct {
  uint32_t rows, columns, element_bytes;
  bool by_rows;
  uint8_t data[MOST_BYTES], origins[MOST_BYTES]; /* its lines, with no gaps */
  bool undefined;
} matrix;

static void describe(matrix *x, const tb_instruction *op) {
  x->rows = op->variant == B ? op->shape.n : op->shape.m;
  x->columns = op->variant == ACCUMULATOR ? op->shape.n : op->shape.k;
  x->element_bytes = tb_scalar_bytes(op->type);
  x->by_rows = op->flags;
  x->undefined = false;
}

static uint32_t registers_of(const matrix *x) {
  return x->rows * x->columns * x->element_bytes / TB_LANES / TB_MAX(x->element_bytes, 4);
}

/* Moves the matrix from or to memory in 16-byte pieces. */
static void transfer(tb_warp *warp, const tb_instruction *op, matrix *x, bool stores) {
  const tb_operand address = op->operands[op->results], stride = op->operands[op->count - 1];
  TB_ALL_LANES(lane)
    if (tb_value(warp, address, lane) != tb_value(warp, address, 0) ||
        tb_word(warp, stride, lane) != tb_word(warp, stride, 0))
      tb_fault(TB_RULE_DIVERGENCE, warp, lane, "gives wmma another address or stride than lane 0 does");
  const uint32_t line_bytes = (x->by_rows ? x->columns : x->rows) * x->element_bytes,
                 total = x->rows * x->columns * x->element_bytes;
  const int64_t stride_bytes = (int64_t)(int32_t)tb_word(warp, stride, 0) * x->element_bytes;
  tb_warp_access access;
  access.bytes = TB_MIN(line_bytes, PIECE_BYTES);
  if (stride_bytes % access.bytes)
    tb_fault(TB_RULE_MISALIGNED, warp, 0, "gives wmma a stride of %lld bytes, which must be a multiple of %u",
             (long long)stride_bytes, access.bytes);
  for (uint32_t done = 0; done < total; done += TB_LANES * access.bytes) {
    const uint32_t bytes = TB_MIN(total - done, TB_LANES * access.bytes),
                   lanes = UINT32_MAX >> (TB_LANES - bytes / access.bytes);
    TB_ALL_LANES(lane) {
      const uint32_t at = done + lane * access.bytes;
      access.addresses[lane] =
          tb_address(warp, address, 0) + (uint64_t)(at / line_bytes * stride_bytes) + at % line_bytes;
    }
    access.undefined = stores && x->undefined ? lanes : 0;
    if (stores) {
      memcpy(access.data, x->data + done, bytes);
      memcpy(access.origins, x->origins + done, bytes);
      tb_store_lanes(tb_actor_now(warp, 0, TB_COLLECTIVE), op->space, lanes, &access);
      continue;
    }
    tb_load_lanes(tb_actor_now(warp, 0, TB_COLLECTIVE), op->space, lanes, &access);
    memcpy(x->data + done, access.data, bytes);
    memset(x->origins + done, 0, bytes);
    TB_EACH_LANE(lane, access.undefined)
      memcpy(x->origins + done + lane * access.bytes, access.origins + lane * access.bytes, access.bytes);
    x->undefined |= access.undefined != 0;
  }
}

/* Where each lane's first element of a register lies in the matrix. Its others follow, `*step` bytes apart.
 */
static void find_elements(const matrix *x, const tb_instruction *op, uint32_t index, uint32_t *places,
                          uint32_t *step) {
  const bool in_pairs = op->variant == ACCUMULATOR && x->element_bytes >= 4;
  const uint32_t per_lane = op->variant == ACCUMULATOR ? 2 : TB_MAX(4 / x->element_bytes, 1);
  const tb_tile_place tile =
      tb_place_of_tile(op->variant == B, x->rows, x->columns / per_lane, in_pairs ? index / 2 : index);
  const uint32_t row_step = x->element_bytes * (x->by_rows ? x->columns : 1);
  *step = x->element_bytes * (x->by_rows ? 1 : x->rows);
  TB_ALL_LANES(lane)
    places[lane] = (tile.row + lane / 4) * row_step +
                   ((tile.word + lane % 4) * per_lane + (in_pairs ? index % 2 : 0)) * *step;
}

TB_INLINE void pick(uint8_t *to, const uint8_t *from, uint32_t step, uint32_t element_bytes) {
  for (uint32_t i = 0; i < TB_MAX(4 / element_bytes, 1); i++)
    memcpy(to + i * element_bytes, from + i * step, element_bytes);
}

static void load(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)lanes;
  matrix x;
  describe(&x, op);
  transfer(warp, op, &x, false);
  const uint32_t bytes = TB_MAX(x.element_bytes, 4);
  for (uint32_t i = 0; i < op->results; i++) {
    uint32_t places[TB_LANES], step;
    find_elements(&x, op, i % registers_of(&x), places, &step);
    uint8_t *to = tb_register(warp, op->operands[i]), origins[8];
    if (x.element_bytes == 2)
      TB_ALL_LANES(lane) pick(to + 4 * lane, x.data + places[lane], step, 2);
    else
      TB_ALL_LANES(lane) pick(to + bytes * lane, x.data + places[lane], step, x.element_bytes);
    TB_EACH_LANE(lane, x.undefined ? UINT32_MAX : 0) {
      pick(origins, x.origins + places[lane], step, x.element_bytes);
      tb_mark_from_origins(warp, op->operands[i], lane, origins, bytes);
    }
  }
}

static void store(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)lanes;
  matrix x;
  describe(&x, op);
  const uint32_t bytes = TB_MAX(x.element_bytes, 4);
  for (uint32_t i = 0; i < registers_of(&x); i++) {
    uint32_t places[TB_LANES], step;
    find_elements(&x, op, i, places, &step);
    TB_ALL_LANES(lane) {
      uint8_t data[8], origins[8] = {0};
      tb_get_bytes(warp, op->operands[1 + i], lane, data, bytes);
      if (warp->marks) x.undefined |= tb_mark_to_origins(warp, op->operands[1 + i], lane, origins, bytes);
      for (uint32_t at = 0, place = places[lane]; at < bytes; at += x.element_bytes, place += step) {
        memcpy(x.data + place, data + at, x.element_bytes);
        memcpy(x.origins + place, origins + at, x.element_bytes);
      }
    }
  }
  transfer(warp, op, &x, true);
}

static void decode_transfer(tb_decoder *decoder, tb_instruction *op, bool stores) {
  const int which = tb_take_choice(decoder, stores ? "d" : "a b c"),
            layout = tb_take_choice(decoder, "row col");
  if (which < 0 || layout < 0) tb_refuse(decoder, NULL);
  op->variant = stores ? ACCUMULATOR : (uint32_t)which;
  op->flags = (layout == 0) != (op->variant == B);
  op->type = (uint8_t)tb_take_type(decoder);
  matrix x;
  describe(&x, op);
  const uint32_t row_bytes = x.columns * x.element_bytes, tile_bytes = op->variant == ACCUMULATOR
                                                                           ? 8 * x.element_bytes
                                                                           : 4 * TB_MAX(x.element_bytes, 4);
  if (!x.element_bytes || x.element_bytes > 8 || (op->variant == ACCUMULATOR && x.element_bytes < 2) ||
      x.rows < 8 || x.rows & (x.rows - 1) || row_bytes < tile_bytes || row_bytes & (row_bytes - 1) ||
      x.rows * row_bytes > MOST_BYTES)
    tb_refuse(decoder, "it has no such shape for this type");
  const tb_scalar type = x.element_bytes == 8 ? TB_B64 : TB_B32;
  uint32_t registers = stores ? 0 : tb_take_results(decoder, type);
  op->space = (uint8_t)tb_take_address(decoder, tb_take_space(decoder));
  if (stores) registers = tb_take_data(decoder, type);
  if (registers < registers_of(&x)) tb_refuse(decoder, "its fragment has too few registers");
  if (tb_has_operand(decoder))
    tb_take_input(decoder, TB_S32);
  else
    tb_add_constant(decoder, TB_S32, x.by_rows ? x.columns : x.rows);
  op->flow = TB_ACTS;
  op->run = stores ? store : load;
}

static void decode_wmma(tb_decoder *decoder, tb_instruction *op) {
  const int form = tb_take_choice(decoder, "load store mma");
  if (form < 0) tb_refuse(decoder, NULL);
  tb_take_mma_shape(decoder, op);
  if (form < 2) {
    decode_transfer(decoder, op, form == 1);
    return;
  }
  tb_take(decoder, "row col");
  tb_take(decoder, "row col");
  op->shape.d_type = (uint8_t)tb_take_type(decoder);
  const uint8_t second = (uint8_t)tb_take_type(decoder);
  const bool names_inputs = tb_has_type(decoder);
  op->shape.a_type = names_inputs ? second : (uint8_t)TB_F16;
  op->shape.b_type = (uint8_t)(names_inputs ? tb_take_type(decoder) : TB_F16);
  op->shape.c_type = names_inputs ? (uint8_t)tb_take_type(decoder) : second;
  tb_decode_product(decoder, op);
}

const tb_opcode tb_wmma_opcodes[] = {{"wmma", decode_wmma, 0, 70}, {0}};
