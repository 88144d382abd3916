/* Barriers and fences. */
#include "simulator/instructions/access.h"

#include "simulator/machine/flags.h"

/* ---- Barriers ---- */

enum { WAITS = 1, HAS_COUNT = 2 };

static void sync_warp(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)op;
  tb_clock_publish(warp, lanes, warp->clock);
}

static void block_barrier(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  const uint32_t lane = tb_first_lane(lanes), number = tb_word(warp, op->operands[op->results], lane);
  const uint32_t threads = op->flags & HAS_COUNT ? tb_word(warp, op->operands[op->results + 1], lane) : 0;
  if (number >= TB_NAMED_BARRIERS || threads % TB_LANES)
    tb_fault(TB_RULE_BAD_OPERAND, warp, lane,
             "names barrier %u and %u threads; there are barriers 0 to 15, for whole warps", number, threads);
  tb_barrier *barrier = &warp->block->barriers[number];
  if (op->results) {
    barrier->threads += (uint32_t)__builtin_popcount(lanes);
    barrier->votes += (uint32_t)__builtin_popcount(lanes & tb_predicate(warp, op->operands[op->count - 1]));
  }
  tb_barrier_arrive(warp, barrier, threads / TB_LANES, op->flags & WAITS);
}

static void cluster_arrive(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)op, (void)lanes;
  tb_cluster_arrive(warp);
}

static void cluster_wait(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)op, (void)lanes;
  tb_cluster_wait(warp);
}

static void decode_block_barrier(tb_decoder *decoder, tb_instruction *op) {
  tb_take(decoder, "cta");
  const int form = tb_take_choice(decoder, "sync arrive red");
  if (form < 0) tb_refuse(decoder, NULL);
  op->flags = form == 1 ? 0 : WAITS;
  op->variant = form == 2 ? (uint32_t)(1 + tb_take_choice(decoder, "popc and or")) : TB_NO_VOTE;
  if (form == 2) tb_take_result(decoder, tb_take_type(decoder));
  tb_take_input(decoder, TB_U32);
  if (tb_operands_left(decoder) > (form == 2)) {
    op->flags |= HAS_COUNT;
    tb_take_input(decoder, TB_U32);
  }
  if (form == 2) tb_take_input(decoder, TB_PRED);
  op->run = block_barrier;
}

/* `bar` is always aligned, so its lanes must come from one instruction; `barrier` only if it says so. */
static void decode_barrier(tb_decoder *decoder, tb_instruction *op) {
  const bool aligned = tb_take(decoder, "aligned") || op->variant;
  op->flow = TB_ACTS;
  op->control = TB_LIVE_WARP;
  op->meets_others = !aligned;
  if (tb_take(decoder, "warp")) {
    tb_take(decoder, "sync");
    tb_take_input(decoder, TB_B32);
    op->control = TB_MEMBERS;
    op->meets_others = true;
    op->run = sync_warp;
  } else if (tb_take(decoder, "cluster")) {
    tb_require_arch(decoder, 90);
    tb_take_ordering(decoder);
    op->run = tb_take_choice(decoder, "arrive wait") == 1 ? cluster_wait : cluster_arrive;
  } else {
    decode_block_barrier(decoder, op);
    op->meets_others &= !op->results;
  }
}

/* ---- Fences ---- */

static void memory_fence(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  tb_flags_fence(warp, lanes, op->flags & TB_BEYOND_BLOCK);
}

/* The acquire form serves only for what cp.async wrote. */
static void proxy_fence(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  tb_clock_publish(warp, lanes, warp->cluster->proxied_copies);
  if (!op->variant) tb_clock_publish(warp, lanes, warp->cluster->proxied);
}

static void mbarrier_init_fence(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)op;
  for (uint32_t i = 0; i < warp->block->mbarrier_count; i++) {
    tb_mbarrier *barrier = warp->block->mbarriers[i];
    const uint32_t author = tb_stamp_lane(barrier->initialised);
    const tb_actor actor = tb_actor_now(warp, lanes >> author & 1 ? author : tb_first_lane(lanes), TB_PLAIN);
    barrier->is_fenced |= tb_follows(&actor, barrier->initialised, false);
  }
}

static void acquire_tensor_map(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, lanes) tb_global_acquire_map(warp, lane, tb_address(warp, op->operands[0], lane));
}

static void unchecked_fence(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)warp, (void)op, (void)lanes;
}

static void decode_fence(tb_decoder *decoder, tb_instruction *op) {
  op->flow = TB_ACTS;
  op->variant = tb_take(decoder, "acquire");
  op->flags = tb_take_ordering(decoder);
  const bool restricted = tb_take(decoder, "sync_restrict::shared::cta sync_restrict::shared::cluster");
  if (tb_take(decoder, "mbarrier_init")) {
    op->run = mbarrier_init_fence;
  } else if (!tb_take(decoder, "proxy")) {
    op->run = restricted || op->variant ? unchecked_fence : memory_fence;
  } else if (tb_take(decoder, "async async::generic")) {
    op->run = tb_take_space(decoder) == TB_GLOBAL ? unchecked_fence : proxy_fence;
  } else if (tb_take(decoder, "tensormap::generic alias")) {
    op->run = unchecked_fence;
    if (!tb_has_operand(decoder)) return;
    tb_take_address(decoder, TB_GENERIC);
    tb_take_immediate(decoder);
    op->run = acquire_tensor_map;
  } else {
    tb_refuse(decoder, NULL);
  }
}

const tb_opcode tb_barrier_opcodes[] = {{"bar", decode_barrier, 1, 0},
                                        {"barrier", decode_barrier, 0, 0},
                                        {"fence", decode_fence, 0, 0},
                                        {"membar", decode_fence, 0, 0},
                                        {0}};
