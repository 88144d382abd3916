/* Instructions that pass values between the lanes of a warp. They order no access to memory. */
#include "simulator/instructions/atomic.h"

#include <stdio.h>

/* The last operand of each is the set of lanes that take part. */
static void take_members(tb_decoder *decoder, tb_instruction *op, tb_handler *run, tb_flow flow) {
  if (!tb_take(decoder, "sync")) tb_refuse(decoder, "it needs .sync");
  tb_take_input(decoder, TB_B32);
  op->control = TB_MEMBERS;
  op->flow = (uint8_t)flow;
  op->run = run;
}

static uint32_t members_of(const tb_warp *warp, const tb_instruction *op, uint32_t lanes, uint32_t lane) {
  return tb_word(warp, op->operands[op->count - 1], lane) & lanes;
}

/* ---- shfl ---- */

enum { UP, DOWN, BUTTERFLY, INDEX };

static tb_mark absent_mark(tb_warp *warp, uint32_t lane, uint32_t source) {
  const tb_stamp stamp = tb_stamp_now(warp, lane, TB_PLAIN);
  tb_origin *fresh;
  const uint8_t origin = tb_origin_for(warp->machine, TB_RULE_DIVERGENCE, stamp, 0, &fresh);
  if (fresh)
    snprintf(fresh->text, sizeof fresh->text, "%s shuffles from lane %u, which takes no part",
             tb_describe_author(warp->machine, tb_own_deed(warp, stamp)).text, source);
  return tb_make_mark(origin, 15);
}

static void shuffle(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  const tb_u32 *values = tb_words(warp, op->operands[2]);
  const tb_u32 *steps = tb_words(warp, op->operands[3]), *limits = tb_words(warp, op->operands[4]);
  uint32_t results[TB_LANES] = {0}, valid = 0;
  tb_mark marks[TB_LANES], any = 0;
  TB_EACH_LANE(lane, lanes) {
    const int own = (int)lane, step = (int)(steps[lane] & 31), segment = (int)(limits[lane] >> 8 & 31);
    const int limit = (own & segment) | ((int)(limits[lane] & 31) & ~segment);
    const int wanted = op->variant == UP          ? own - step
                       : op->variant == DOWN      ? own + step
                       : op->variant == BUTTERFLY ? own ^ step
                                                  : (own & segment) | (step & ~segment);
    const bool inside = op->variant == UP ? wanted >= limit : wanted <= limit;
    const uint32_t source = inside ? (uint32_t)wanted : lane;
    valid |= (uint32_t)inside << lane;
    results[lane] = values[source];
    marks[lane] = !(lanes >> source & 1) ? absent_mark(warp, lane, source)
                  : warp->marks          ? warp->marks[op->operands[2].slot][source]
                                         : 0;
    any |= marks[lane];
  }
  tb_set_lanes(warp, op->operands[0], lanes, results, 4);
  tb_set_predicate(warp, op->operands[1], lanes, valid);
  TB_EACH_LANE(lane, any || warp->marks ? lanes : 0) {
    tb_marks_of(warp, op->operands[0])[lane] = marks[lane];
    tb_marks_of(warp, op->operands[1])[lane] = 0;
  }
}

static void decode_shuffle(tb_decoder *decoder, tb_instruction *op) {
  const int mode = tb_take_choice(decoder, "up down bfly idx");
  if (mode < 0 || !tb_take(decoder, "b32")) tb_refuse(decoder, NULL);
  op->variant = (uint32_t)mode;
  tb_take_result(decoder, TB_B32);
  tb_take_second_result(decoder);
  tb_take_input(decoder, TB_B32)->is_data = true;
  tb_take_input(decoder, TB_B32);
  tb_take_input(decoder, TB_B32);
  take_members(decoder, op, shuffle, TB_TRACKS);
}

/* ---- Votes and reductions ---- */

enum { ALL, ANY, UNIFORM, BALLOT };

static void vote(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  const uint32_t votes = tb_predicate(warp, op->operands[1]);
  TB_EACH_LANE(lane, lanes) {
    const uint32_t members = members_of(warp, op, lanes, lane), ayes = votes & members;
    const uint32_t answers[] = {ayes == members, ayes != 0, ayes == members || !ayes, ayes};
    tb_set_value(warp, op->operands[0], lane, answers[op->variant]);
  }
}

static void decode_vote(tb_decoder *decoder, tb_instruction *op) {
  const int mode = tb_take_choice(decoder, "all any uni ballot");
  if (mode < 0) tb_refuse(decoder, NULL);
  op->variant = (uint32_t)mode;
  tb_take_result(decoder, tb_take_type(decoder));
  tb_take_input(decoder, TB_PRED);
  take_members(decoder, op, vote, TB_ACTS);
}

static void match(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  uint64_t values[TB_LANES];
  uint32_t members[TB_LANES];
  TB_ALL_LANES(lane)
    values[lane] = tb_value(warp, op->operands[2], lane), members[lane] = members_of(warp, op, lanes, lane);
  TB_EACH_LANE(lane, lanes) {
    uint32_t equal = 0;
    TB_ALL_LANES(other) equal |= (uint32_t)(values[other] == values[lane]) << other & members[lane];
    tb_set_value(warp, op->operands[0], lane, op->variant == ANY || equal == members[lane] ? equal : 0);
    tb_set_value(warp, op->operands[1], lane, equal == members[lane]);
  }
}

static void decode_match(tb_decoder *decoder, tb_instruction *op) {
  op->variant = tb_take_choice(decoder, "all any") == 1 ? ANY : ALL;
  tb_take_result(decoder, TB_B32);
  tb_take_second_result(decoder);
  tb_take_input(decoder, tb_take_type(decoder));
  take_members(decoder, op, match, TB_ACTS);
}

enum { OF_MAGNITUDES = 1, KEEPS_NAN = 2 };

static void reduce(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  const uint32_t infinity = 0x7f800000, nan = INT32_MAX,
                 kept_bits = op->flags & OF_MAGNITUDES ? INT32_MAX : UINT32_MAX;
  uint32_t results[TB_LANES] = {0};
  const tb_u32 *values = tb_words(warp, op->operands[1]);
  TB_EACH_LANE(lane, lanes) {
    bool has_nan = false;
    results[lane] = values[lane] & kept_bits;
    TB_EACH_LANE(other, members_of(warp, op, lanes, lane)) {
      const uint32_t value = values[other] & kept_bits;
      has_nan |= (value & INT32_MAX) > infinity;
      if (other != lane)
        tb_apply_atomic(op->variant, op->type, false, 4, (uint8_t *)&results[lane], (const uint8_t *)&value,
                        NULL);
    }
    if (has_nan && op->flags & KEEPS_NAN) results[lane] = nan;
  }
  tb_set_lanes(warp, op->operands[0], lanes, results, 4);
}

static void decode_redux(tb_decoder *decoder, tb_instruction *op) {
  op->variant = tb_take_atomic(decoder);
  op->type = (uint8_t)tb_take_type(decoder);
  if (tb_scalars[op->type].bits != 32) tb_refuse(decoder, "it has no form for this type");
  if (op->type == TB_F32 && tb_take(decoder, "abs")) op->flags |= OF_MAGNITUDES;
  if (op->type == TB_F32 && tb_take(decoder, "NaN")) op->flags |= KEEPS_NAN;
  tb_take_result(decoder, op->type);
  tb_take_input(decoder, op->type);
  take_members(decoder, op, reduce, TB_ACTS);
}

/* ---- Which lanes are there ---- */

static void elect(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, lanes) {
    const uint32_t leader = tb_first_lane(members_of(warp, op, lanes, lane) | 1u << lane);
    tb_set_value(warp, op->operands[0], lane, leader);
    tb_set_value(warp, op->operands[1], lane, leader == lane);
  }
}

static void decode_elect(tb_decoder *decoder, tb_instruction *op) {
  tb_take_result(decoder, TB_B32);
  tb_take_second_result(decoder);
  take_members(decoder, op, elect, TB_ACTS);
}

static void activemask(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, lanes) tb_set_value(warp, op->operands[0], lane, lanes);
}

static void decode_activemask(tb_decoder *decoder, tb_instruction *op) {
  tb_take_result(decoder, tb_take_type(decoder));
  op->run = activemask;
}

const tb_opcode tb_warp_opcodes[] = {{"shfl", decode_shuffle, 0, 0},
                                     {"vote", decode_vote, 0, 0},
                                     {"match", decode_match, 0, 0},
                                     {"redux", decode_redux, 0, 80},
                                     {"elect", decode_elect, 0, 90},
                                     {"activemask", decode_activemask, 0, 0},
                                     {0}};
