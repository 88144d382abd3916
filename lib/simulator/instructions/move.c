/* mov, and the instructions that convert addresses. */
#include "simulator/instructions/access.h"
#include "simulator/instructions/lanewise.h"

#include "simulator/machine/report.h"

/* ---- mov ---- */

TB_LANEWISE(mov32, tb_u32, A)
TB_LANEWISE(mov64, tb_u64, A)
TB_LANEWISE(pack_halves, tb_u32, (A & 0xffff) | B << 16)
TB_LANEWISE_OF(pack_words, tb_u64, tb_u32, tb_u32, tb_u32, A | (uint64_t)B << 32)

static void mov_predicate(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  tb_set_predicate(warp, op->operands[0], lanes, tb_predicate(warp, op->operands[1]));
}

TB_VECTORISED static void unpack_two(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  const tb_u32 *words = tb_register(warp, op->operands[2]);
  uint32_t lower[TB_LANES], upper[TB_LANES];
  if (op->operands[2].bytes == 8) {
    TB_ALL_LANES(lane) lower[lane] = words[2 * lane], upper[lane] = words[2 * lane + 1];
  } else {
    TB_ALL_LANES(lane) lower[lane] = words[lane], upper[lane] = words[lane] >> 16;
  }
  tb_set_lanes(warp, op->operands[0], lanes, lower, 4);
  tb_set_lanes(warp, op->operands[1], lanes, upper, 4);
}

/* The inputs, side by side, are cut into the results. */
static void regroup(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  const uint32_t bytes = tb_scalar_bytes(op->type), inputs = op->count - op->results;
  TB_EACH_LANE(lane, lanes) {
    uint8_t whole[16];
    for (uint32_t i = 0; i < inputs; i++)
      tb_get_bytes(warp, op->operands[op->results + i], lane, whole + i * bytes / inputs, bytes / inputs);
    for (uint32_t i = 0; i < op->results; i++)
      tb_set_bytes(warp, op->operands[i], lane, whole + i * bytes / op->results, bytes / op->results, false);
  }
}

static void read_clock(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, lanes) tb_set_value(warp, op->operands[0], lane, warp->machine->instructions);
}

static tb_scalar part_type(tb_decoder *decoder, tb_scalar whole) {
  const uint32_t parts = tb_vector_length(decoder);
  if (parts <= 1) return whole;
  if ((parts != 2 && parts != 4) || tb_scalar_bytes(whole) < parts)
    tb_refuse(decoder, "its vector does not divide its type");
  return TB_B8 + (tb_scalar)__builtin_ctz(tb_scalar_bytes(whole) / parts);
}

static void decode_mov(tb_decoder *decoder, tb_instruction *op) {
  const tb_scalar type = op->type = (uint8_t)tb_take_type(decoder);
  const uint32_t bytes = tb_scalar_bytes(type), results = tb_take_results(decoder, part_type(decoder, type));
  if (type != TB_PRED && !bytes) tb_refuse(decoder, "it has no form for this type");
  if (tb_take_clock(decoder)) {
    op->control = TB_MAY_WAIT; /* which brings the count of instructions up to date */
    op->flow = TB_ACTS;
    op->run = read_clock;
    return;
  }
  const uint32_t inputs = tb_take_data(decoder, part_type(decoder, type));
  op->is_copy = true;
  op->flow = bytes == 16 ? TB_MIXES : op->count == 2 ? TB_BYTES : TB_MOVES;
  op->run = regroup;
  if (type == TB_PRED) op->run = mov_predicate;
  if (op->count == 2 && tb_widths_are(decoder, op, "nn")) op->run = mov32;
  if (op->count == 2 && tb_widths_are(decoder, op, "ww")) op->run = mov64;
  if (results == 1 && inputs == 2 && bytes == 4 && tb_widths_are(decoder, op, "nnn")) op->run = pack_halves;
  if (results == 1 && inputs == 2 && bytes == 8 && tb_widths_are(decoder, op, "wnn")) op->run = pack_words;
  if (results == 2 && inputs == 1 && bytes >= 4 && tb_widths_are(decoder, op, bytes == 8 ? "nnw" : "nnn"))
    op->run = unpack_two;
}

/* ---- Addresses ---- */

static uint64_t window_of(tb_state_space space) {
  return space == TB_GLOBAL ? 0 : space == TB_LOCAL ? TB_LOCAL_WINDOW : TB_SHARED_WINDOW;
}

TB_LANEWISE(to_generic, tb_u64, A + window_of(op->space))
TB_LANEWISE(from_generic, tb_u64, A - window_of(op->space))

/* Triton keeps the address of a kernel's parameter in 32 bits, so only those are taken. */
static void parameter_to_generic(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  const uint64_t first = (uintptr_t)warp->machine->parameters;
  TB_EACH_LANE(lane, lanes) {
    tb_set_value(warp, op->operands[0], lane,
                 first + (uint32_t)(tb_value(warp, op->operands[1], lane) - first));
  }
}

static void decode_cvta(tb_decoder *decoder, tb_instruction *op) {
  op->run = tb_take(decoder, "to") ? from_generic : to_generic;
  const bool of_parameter = op->run == to_generic && tb_take(decoder, "param param::entry");
  if (of_parameter) op->run = parameter_to_generic;
  op->space = (uint8_t)(of_parameter ? TB_GLOBAL : tb_take_space(decoder));
  if (!tb_take(decoder, "u64") || op->space == TB_GENERIC)
    tb_refuse(decoder, "it must name a space and have 64 bits");
  tb_take_operands(decoder, TB_U64, 1);
}

static void isspacep(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, lanes) {
    const uint64_t address = tb_value(warp, op->operands[1], lane);
    tb_state_space space = tb_space_of(address);
    if (space == TB_CLUSTER_SHARED && op->space == TB_SHARED &&
        (uint32_t)address >> TB_RANK_SHIFT == warp->block->rank)
      space = TB_SHARED;
    tb_set_value(warp, op->operands[0], lane, space == op->space);
  }
}

static void decode_isspacep(tb_decoder *decoder, tb_instruction *op) {
  if (tb_take(decoder, "const param param::entry")) tb_refuse(decoder, "it keeps constants in global memory");
  op->space = (uint8_t)tb_take_space(decoder);
  tb_take_result(decoder, TB_PRED);
  tb_take_input(decoder, TB_U64);
  op->run = isspacep;
}

/* A rank that no cluster has stays one, so that an access through it is reported. */
static uint64_t compute_mapa(const tb_instruction *op, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  (void)c, (void)d;
  const uint64_t rank = UINT64_C(0xff) << TB_RANK_SHIFT;
  return op->variant ? (a & ~rank) | (b < 0xff ? b << TB_RANK_SHIFT : rank) : (a & rank) >> TB_RANK_SHIFT;
}

static void decode_mapa(tb_decoder *decoder, tb_instruction *op) {
  tb_take(decoder, "shared::cluster");
  const tb_scalar type = tb_take_type(decoder);
  tb_take_result(decoder, op->variant ? type : TB_U32);
  tb_take_input(decoder, type);
  if (op->variant) tb_take_input(decoder, TB_U32);
  op->compute = compute_mapa;
  op->run = tb_compute_each_lane;
}

const tb_opcode tb_move_opcodes[] = {{"mov", decode_mov, 0, 0},           {"cvta", decode_cvta, 0, 0},
                                     {"isspacep", decode_isspacep, 0, 0}, {"mapa", decode_mapa, 1, 90},
                                     {"getctarank", decode_mapa, 0, 90},  {0}};
