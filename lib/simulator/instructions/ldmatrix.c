/* ldmatrix, stmatrix and movmatrix, on 8 x 8 matrices of 16-bit values. Lanes 8j to 8j + 7 give the addresses
 * of the rows of matrix j, whose 128 bytes in a row are just the 32 lanes of register j. */
#include "simulator/instructions/access.h"

enum { ROW_BYTES = 16, MATRIX_BYTES = 128 };

TB_INLINE void transpose(void *matrix) {
  uint16_t from[64], to[64];
  memcpy(from, matrix, sizeof from);
  for (size_t row = 0; row < 8; row++)
#pragma GCC unroll 8
    for (size_t column = 0; column < 8; column++) to[8 * row + column] = from[8 * column + row];
  memcpy(matrix, to, sizeof to);
}

static uint32_t giving_lanes(uint32_t matrices) { return UINT32_MAX >> (TB_LANES - 8 * matrices); }

/* Fills in the origins of all rows, or of none. */
static void complete_origins(tb_warp_access *access, uint32_t lanes) {
  TB_EACH_LANE(lane, access->undefined ? lanes & ~access->undefined : 0)
    memset(access->origins + lane * access->bytes, 0, access->bytes);
}

/* Blackwell transposes bytes too: it loads 16 x 16 of them into two registers, and stores 16 x 8 from one. */
static void transpose_bytes(uint8_t *matrices, uint32_t registers, bool stores) {
  uint8_t from[4 * MATRIX_BYTES];
  memcpy(from, matrices, registers * MATRIX_BYTES);
  for (uint32_t at = 0; at < registers * MATRIX_BYTES; at++) {
    const uint32_t j = at / MATRIX_BYTES, g = at / 16 % 8, q = at / 4 % 4, byte = at % 4;
    if (stores)
      matrices[j * MATRIX_BYTES + (2 * q + byte % 2) * ROW_BYTES + g + byte / 2 * 8] = from[at];
    else
      matrices[at] = from[j / 2 * 2 * MATRIX_BYTES + (4 * q + byte) * ROW_BYTES + g + j % 2 * 8];
  }
}

TB_VECTORISED static void transpose_all(const tb_instruction *op, tb_warp_access *access,
                                        uint32_t registers) {
  for (int part = 0; part <= (access->undefined != 0); part++) {
    uint8_t *matrices = part ? access->origins : access->data;
    if (op->type == TB_B8) transpose_bytes(matrices, registers, !op->results);
    for (uint32_t j = 0; j < registers && op->type == TB_B16; j++) transpose(matrices + j * MATRIX_BYTES);
  }
}

/* A warp executes these as one, and other kernels count on that to order them with its other accesses. PTX
 * makes no such promise, so for our own each row is touched by the lane that gave its address. */
static tb_actor actor_of(tb_warp *warp) {
  return tb_actor_now(warp, 0, warp->machine->job.strict ? TB_PLAIN : TB_COLLECTIVE);
}

static void to_registers(tb_warp *warp, const tb_instruction *op, tb_warp_access *access) {
  if (op->flags) transpose_all(op, access, op->results);
  for (uint32_t j = 0; j < op->results; j++) {
    memcpy(tb_register(warp, op->operands[j]), access->data + j * MATRIX_BYTES, MATRIX_BYTES);
    TB_EACH_LANE(lane, access->undefined ? UINT32_MAX : 0)
      tb_mark_from_origins(warp, op->operands[j], lane, access->origins + j * MATRIX_BYTES + 4 * lane, 4);
  }
}

static void from_registers(const tb_warp *warp, const tb_operand *registers, uint32_t matrices,
                           tb_warp_access *access) {
  for (uint32_t j = 0; j < matrices; j++) {
    memcpy(access->data + j * MATRIX_BYTES, tb_register(warp, registers[j]), MATRIX_BYTES);
    TB_EACH_LANE(lane, warp->marks ? UINT32_MAX : 0)
      if (tb_mark_to_origins(warp, registers[j], lane, access->origins + j * MATRIX_BYTES + 4 * lane, 4))
        access->undefined = UINT32_MAX;
  }
}

static void load_matrices(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  tb_warp_access access;
  lanes = giving_lanes(op->results);
  tb_access_start(&access, warp, op->operands[op->results], ROW_BYTES);
  tb_load_lanes(actor_of(warp), op->space, lanes, &access);
  complete_origins(&access, lanes);
  to_registers(warp, op, &access);
}

static void store_matrices(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  tb_warp_access access;
  const uint32_t matrices = op->count - 1u;
  lanes = giving_lanes(matrices);
  tb_access_start(&access, warp, op->operands[0], ROW_BYTES);
  from_registers(warp, op->operands + 1, matrices, &access);
  if (op->flags) transpose_all(op, &access, matrices);
  tb_store_lanes(actor_of(warp), op->space, lanes, &access);
}

static void move_matrix(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)lanes;
  tb_warp_access access;
  access.undefined = 0;
  from_registers(warp, op->operands + 1, 1, &access);
  if (warp->marks) access.undefined = UINT32_MAX;
  to_registers(warp, op, &access);
}

enum { LOAD, STORE, MOVE };

static void decode(tb_decoder *decoder, tb_instruction *op) {
  static tb_handler *const handlers[] = {load_matrices, store_matrices, move_matrix};
  op->type = (uint8_t)tb_take_type(decoder);
  op->flags = tb_take(decoder, "trans");
  const bool of_bytes = op->type == TB_B8 && op->flags && op->variant != MOVE;
  if (!tb_take(decoder, "sync") || (op->type != TB_B16 && !of_bytes) ||
      !tb_take(decoder, !of_bytes             ? "m8n8"
                        : op->variant == LOAD ? "m16n16"
                                              : "m16n8"))
    tb_refuse(decoder, "it has only 8 x 8 matrices of 16 bits, and transposed ones of bytes");
  if (of_bytes) tb_require_arch(decoder, 100);
  tb_take(decoder, "aligned");
  const int doublings = tb_take_choice(decoder, "x1 x2 x4");
  uint32_t registers = op->variant == STORE ? 0 : tb_take_results(decoder, TB_B32);
  if (op->variant != MOVE) op->space = (uint8_t)tb_take_address(decoder, tb_take_space(decoder));
  if (op->variant != LOAD) registers = tb_take_data(decoder, TB_B32);
  if (registers > 4 ||
      registers != 1u << ((doublings < 0 ? 0 : doublings) + (of_bytes && op->variant == LOAD)) ||
      (op->variant == MOVE && op->count != 2))
    tb_refuse(decoder, "its vector has the wrong length");
  op->control = TB_WHOLE_WARP;
  op->flow = op->variant == MOVE ? TB_TRACKS : TB_ACTS;
  op->run = handlers[op->variant];
}

const tb_opcode tb_ldmatrix_opcodes[] = {
    {"ldmatrix", decode, LOAD, 75}, {"stmatrix", decode, STORE, 90}, {"movmatrix", decode, MOVE, 75}, {0}};
