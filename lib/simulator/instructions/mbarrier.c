/* The mbarrier instructions. The state that an arrival returns is the number of its phase. */
#include "simulator/instructions/access.h"

#include "simulator/instructions/copy.h"

enum { EXPECTS = 1, DROPS = 2, HAS_COUNT = 4, PARITY = 8, COUNTS = 16 };

static tb_shared_place place_of(tb_warp *warp, const tb_instruction *op, uint32_t lane) {
  return tb_shared_find(warp, lane, op->space, tb_address(warp, op->operands[0], lane), 8, 8);
}

static void init(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, lanes)
    tb_mbarrier_init(warp, lane, place_of(warp, op, lane), tb_word(warp, op->operands[1], lane));
}

static void invalidate(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, lanes) {
    const tb_actor actor = tb_actor_now(warp, lane, TB_PLAIN);
    const tb_shared_place place = place_of(warp, op, lane);
    tb_memory_write(&actor, place.memory, place.offset, 8, &(uint64_t){UINT64_MAX}, NULL);
  }
}

/* The lanes, of `lanes`, whose operand is the first one's. */
static uint32_t lanes_like_first(const tb_warp *warp, tb_operand operand, uint32_t lanes) {
  const uint64_t value = tb_value(warp, operand, tb_first_lane(lanes));
  uint32_t alike = 0;
  TB_EACH_LANE(lane, lanes) alike |= (uint32_t)(tb_value(warp, operand, lane) == value) << lane;
  return alike;
}

static void arrive(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  for (uint32_t group; lanes; lanes &= ~group) {
    group = lanes_like_first(warp, op->operands[1], lanes);
    tb_mbarrier *barrier = tb_mbarrier_of(warp, tb_first_lane(group), op->space, op->operands[1]);
    tb_clock_publish(warp, group, barrier->arrived);
    warp->time--; /* the arrivals belong to what was published */
    TB_EACH_LANE(lane, group) {
      const uint32_t operand = op->count > 2 ? tb_word(warp, op->operands[2], lane) : 0;
      const uint32_t arrivals = op->flags & HAS_COUNT ? operand : 1, phase = barrier->phase;
      if (op->flags & DROPS && arrivals <= (uint32_t)barrier->arrivals) barrier->arrivals -= (int)arrivals;
      tb_mbarrier_update(warp, lane, barrier, op->flags & EXPECTS ? operand : 0, arrivals);
      tb_set_value(warp, op->operands[0], lane, phase - barrier->first_phase);
    }
    warp->time++;
  }
}

static void count_bytes(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, lanes) {
    const int64_t bytes = tb_word(warp, op->operands[1], lane);
    tb_mbarrier_update(warp, lane, tb_mbarrier_of(warp, lane, op->space, op->operands[0]),
                       op->flags & EXPECTS ? bytes : -bytes, 0);
  }
}

/* Lanes whose phase is not over doze, and ask once more when they wake. At times they get their answer at
 * once, as they may on a GPU, which shows up a kernel that does not ask again. */
static void wait_for_phase(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  for (uint32_t group; lanes; lanes &= ~group) {
    group = lanes_like_first(warp, op->operands[2], lanes_like_first(warp, op->operands[1], lanes));
    const uint32_t lane = tb_first_lane(group);
    const tb_mbarrier *barrier = tb_mbarrier_of(warp, lane, op->space, op->operands[1]);
    if (barrier->block != warp->block)
      tb_fault(TB_RULE_MBARRIER, warp, lane, "waits for an mbarrier of another block");
    const uint32_t phase = tb_word(warp, op->operands[2], lane);
    if (op->flags & PARITY && phase > 1 && warp->machine->job.strict)
      tb_fault(TB_RULE_BAD_OPERAND, warp, lane, "waits for parity %u, not 0 or 1", phase);
    const bool is_over = (barrier->phase - barrier->first_phase - phase) % 2;
    if (!is_over && !(warp->woken & group) && tb_draw(warp->machine, 4)) {
      warp->awaited = barrier;
      tb_repeat_later(warp, group);
      continue;
    }
    if (is_over) tb_clock_merge(warp, warp->clock, barrier->completed);
    tb_set_predicate(warp, op->operands[0], group, is_over ? UINT32_MAX : 0);
  }
}

/* cp.async.mbarrier.arrive. The copies count as waited for, and the barrier as told so. */
static void arrive_after_copies(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  tb_finish_groups(warp, &warp->copies, lanes, -1);
  for (uint32_t group; lanes; lanes &= ~group) {
    group = lanes_like_first(warp, op->operands[0], lanes);
    tb_mbarrier *barrier = tb_mbarrier_of(warp, tb_first_lane(group), op->space, op->operands[0]);
    tb_clock_publish(warp, group, barrier->arrived);
    TB_EACH_LANE(lane, op->flags & COUNTS ? group : 0) tb_mbarrier_update(warp, lane, barrier, 0, 1);
  }
}

void tb_decode_copy_arrival(tb_decoder *decoder, tb_instruction *op) {
  if (!tb_take(decoder, "arrive")) tb_refuse(decoder, NULL);
  op->flags = tb_take(decoder, "noinc") ? COUNTS : 0;
  tb_take(decoder, "b64");
  op->space = (uint8_t)tb_take_address(decoder, tb_take_space(decoder));
  op->run = arrive_after_copies;
}

static void decode_mbarrier(tb_decoder *decoder, tb_instruction *op) {
  enum { INIT, INVALIDATE, ARRIVE, ARRIVE_DROP, TEST_WAIT, TRY_WAIT, EXPECT_TX, COMPLETE_TX };
  static tb_handler *const handlers[] = {init,           invalidate,     arrive,      arrive,
                                         wait_for_phase, wait_for_phase, count_bytes, count_bytes};
  const int form =
      tb_take_choice(decoder, "init inval arrive arrive_drop test_wait try_wait expect_tx complete_tx");
  if (form < 0) tb_refuse(decoder, NULL);
  const bool arrives = form == ARRIVE || form == ARRIVE_DROP, waits = form == TEST_WAIT || form == TRY_WAIT;
  tb_take_ordering(decoder);
  tb_take(decoder, "b64");
  if (arrives) tb_take(decoder, "noComplete");
  if (form == EXPECT_TX || (arrives && tb_take(decoder, "expect_tx"))) op->flags |= EXPECTS;
  if (form == ARRIVE_DROP) op->flags |= DROPS;
  if (waits && tb_take(decoder, "parity")) op->flags |= PARITY;

  if (arrives || waits) tb_take_result(decoder, arrives ? TB_B64 : TB_PRED);
  op->space = (uint8_t)tb_take_address(decoder, tb_take_space(decoder));
  if (arrives && !(op->flags & EXPECTS) && tb_has_operand(decoder)) op->flags |= HAS_COUNT;
  if (form != INVALIDATE && (!arrives || op->flags & (EXPECTS | HAS_COUNT)))
    tb_take_input(decoder, waits && !(op->flags & PARITY) ? TB_B64 : TB_U32);
  if (form == TRY_WAIT && tb_has_operand(decoder)) tb_take_input(decoder, TB_U32);
  op->control = waits ? TB_MAY_WAIT : TB_STRAIGHT;
  op->flow = TB_ACTS;
  op->run = handlers[form];
}

const tb_opcode tb_mbarrier_opcodes[] = {{"mbarrier", decode_mbarrier, 0, 80}, {0}};
