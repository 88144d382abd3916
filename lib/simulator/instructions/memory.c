/* Loads, stores and prefetches. */
#include "simulator/instructions/access.h"

#include "simulator/machine/flags.h"

/* ---- Loads and stores ---- */

/* A flag is compared. So a volatile load of what is only computed with is of data, and may not race. A plain
 * load that only gives a compare-and-swap its first guess may. */
static tb_access_kind kind_of_load(const tb_instruction *op) {
  if (op->flags & TB_IS_STRONG) return op->uses == TB_COMPUTED_WITH ? TB_PLAIN : TB_STRONG;
  return op->uses & TB_EXPECTED_BY_CAS ? TB_STRONG : TB_PLAIN;
}

static void load(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  const tb_access_kind kind = kind_of_load(op);
  tb_warp_access access;
  tb_access_start(&access, warp, op->operands[op->results], op->variant);
  tb_load_lanes(tb_actor_now(warp, 0, kind), op->space, lanes, &access);
  tb_access_to_registers(warp, &access, lanes, op->operands, op->results, op->type);
  if (!(op->flags & TB_IS_STRONG) || kind != TB_STRONG) return;
  const uint32_t first = tb_first_lane(lanes);
  TB_EACH_LANE(lane, lanes)
    tb_flags_read(warp, lane, tb_flag_at(warp, lane, op->space, access.addresses[lane]));
  tb_note_poll(warp, lanes, access.addresses[first], tb_value(warp, op->operands[0], first));
}

/* The usual load of a kernel's parameter, which is the same for all lanes. */
TB_VECTORISED static void load_parameter(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  const uint64_t offset =
      tb_address(warp, op->operands[op->results], 0) - (uintptr_t)warp->machine->parameters;
  if (offset >= TB_MAX_PARAMETER_BYTES || offset + op->variant > warp->machine->job.parameter_bytes) {
    load(warp, op, lanes);
    return;
  }
  const uint32_t bytes = tb_scalar_bytes(op->type);
  for (uint32_t i = 0; i < op->results; i++) {
    uint64_t value, wide[TB_LANES];
    uint32_t narrow[TB_LANES];
    memcpy(&value, (const char *)warp->machine + offsetof(tb_machine, parameters) + offset + i * bytes,
           sizeof value);
    value = tb_extend(value, 8 * (int)bytes, tb_is_signed(op->type));
    if (op->operands[i].bytes == 8) {
      TB_ALL_LANES(lane) wide[lane] = value;
      tb_set_lanes(warp, op->operands[i], lanes, wide, 8);
    } else {
      TB_ALL_LANES(lane) narrow[lane] = (uint32_t)value;
      tb_set_lanes(warp, op->operands[i], lanes, narrow, 4);
    }
  }
}

static void store(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  tb_warp_access access;
  tb_access_start(&access, warp, op->operands[0], op->variant);
  tb_access_from_registers(warp, &access, lanes, op->operands + 1, op->variant / tb_scalar_bytes(op->type));
  tb_store_lanes(tb_actor_now(warp, 0, op->flags & TB_IS_STRONG ? TB_STRONG : TB_PLAIN), op->space, lanes,
                 &access);
  if (!(op->flags & TB_IS_STRONG)) return;
  if (op->flags & TB_RELEASES) tb_flags_fence(warp, lanes, op->flags & TB_BEYOND_BLOCK);
  const struct tb_release *released = NULL;
  TB_EACH_LANE(lane, lanes)
    tb_flags_write(warp, lanes, tb_flag_at(warp, lane, op->space, access.addresses[lane]), false, &released);
}

/* Leaves the bytes of each lane's access in the variant, and returns the count of its registers. */
static uint32_t take_shape(tb_decoder *decoder, tb_instruction *op) {
  op->flags = tb_take_ordering(decoder);
  op->is_block_scoped = !(op->flags & TB_BEYOND_BLOCK);
  op->space = (uint8_t)tb_take_space(decoder);
  const uint32_t count = 1u << (1 + tb_take_choice(decoder, "v2 v4 v8"));
  op->type = (uint8_t)tb_take_type(decoder);
  op->variant = count * tb_scalar_bytes(op->type);
  if (!op->variant || op->variant > TB_MOST_ACCESS_BYTES) tb_refuse(decoder, "it has no form for this type");
  op->flow = TB_ACTS;
  return count;
}

static void decode_load(tb_decoder *decoder, tb_instruction *op) {
  op->is_non_coherent = tb_take(decoder, "nc");
  const bool fetches_again = tb_take(decoder, "cv"), has_policy = tb_take_cache_hints(decoder);
  const uint32_t count = take_shape(decoder, op);
  if (fetches_again) op->flags |= TB_IS_STRONG; /* so it serves to poll a flag */
  if (tb_take_results(decoder, op->type) != count) tb_refuse(decoder, "its vector has the wrong length");
  const bool is_parameter = tb_has_parameter_address(decoder);
  op->space = (uint8_t)tb_take_address(decoder, op->space);
  if (has_policy) tb_take_input(decoder, TB_B64);
  op->control = op->flags & TB_IS_STRONG ? TB_MAY_WAIT : TB_STRAIGHT;
  op->run = is_parameter && op->type != TB_B128 ? load_parameter : load;
}

static void decode_store(tb_decoder *decoder, tb_instruction *op) {
  if (tb_take(decoder, "async")) {
    tb_decode_async_store(decoder, op);
    return;
  }
  const bool has_policy = tb_take_cache_hints(decoder);
  const uint32_t count = take_shape(decoder, op);
  op->space = (uint8_t)tb_take_address(decoder, op->space);
  if (tb_take_data(decoder, op->type) != count) tb_refuse(decoder, "its vector has the wrong length");
  if (has_policy) tb_take_input(decoder, TB_B64);
  op->run = store;
}

/* ---- Hints ---- */

/* A GPU ignores a prefetch from nowhere. Our own kernels make none, so that one shows a fault in their
 * arithmetic. */
static void prefetch(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, warp->machine->job.strict ? lanes : 0)
    tb_regions_require(warp, lane, tb_address(warp, op->operands[0], lane), 1, false);
}

static void decode_prefetch(tb_decoder *decoder, tb_instruction *op) {
  tb_take_cache_hints(decoder);
  tb_take(decoder, "L1 L2 tensormap");
  tb_take_address(decoder, tb_take_space(decoder));
  op->flow = TB_ACTS;
  op->run = prefetch;
}

static void create_policy(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, lanes) tb_set_value(warp, op->operands[0], lane, 0);
}

static void decode_createpolicy(tb_decoder *decoder, tb_instruction *op) {
  if (!tb_take(decoder, "fractional")) tb_refuse(decoder, NULL);
  tb_take_cache_hints(decoder);
  tb_take(decoder, "L2::evict_unchanged");
  tb_take_result(decoder, tb_take_type(decoder));
  if (tb_has_operand(decoder)) tb_take_input(decoder, TB_F32);
  op->run = create_policy;
}

const tb_opcode tb_memory_opcodes[] = {{"ld", decode_load, 0, 0},
                                       {"ldu", decode_load, 0, 0},
                                       {"st", decode_store, 0, 0},
                                       {"prefetch", decode_prefetch, 0, 0},
                                       {"prefetchu", decode_prefetch, 0, 0},
                                       {"createpolicy", decode_createpolicy, 0, 80},
                                       {0}};
