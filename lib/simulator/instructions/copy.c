/* cp.async, and the groups that it is waited for in. */
#include "simulator/instructions/copy.h"

enum { MOST_PENDING = 1 << 16 };
enum { BULK = 1, WAITS_FOR_WRITES = 2 };

/* ---- Groups ---- */

tb_pending *tb_add_pending(tb_warp *warp, tb_async_groups *groups, uint32_t lanes, tb_stamp stamp,
                           uint32_t bytes) {
  if (groups->pending.count == MOST_PENDING)
    tb_fault(TB_RULE_LIMIT, warp, tb_first_lane(lanes), "has %d copies in flight, and seems never to wait",
             MOST_PENDING);
  tb_pending *copy = tb_list_add(&warp->cluster->arena, &groups->pending, sizeof *copy);
  copy->stamp = stamp;
  copy->lanes = lanes;
  copy->bytes = bytes;
  memcpy(copy->groups, groups->groups, sizeof copy->groups);
  return copy;
}

void tb_finish_groups(tb_warp *warp, tb_async_groups *groups, uint32_t lanes, int64_t left) {
  tb_pending *all = groups->pending.items;
  const bool in_shared = groups == &warp->copies || groups == &warp->bulk_stores;
  tb_memory *memory = in_shared ? &warp->block->shared : &warp->block->tensor_memory;
  void (*const finish)(tb_memory *, uint32_t, uint32_t, tb_stamp, uint32_t) =
      groups == &warp->copies || groups == &warp->tensor_stores ? tb_memory_finish_write
                                                                : tb_memory_finish_read;
  uint32_t kept = 0;
  for (tb_pending *copy = all; copy < all + groups->pending.count; copy++) {
    uint32_t covered = 0;
    TB_ALL_LANES(lane)
      covered |=
          (int32_t)(groups->groups[lane] - copy->groups[lane]) > (int32_t)left ? tb_lane_bits[lane] : 0;
    TB_EACH_LANE(lane, covered &= lanes & copy->lanes)
      finish(memory, copy->offsets[lane], copy->bytes, copy->stamp | lane << TB_LANE_SHIFT, warp->time);
    if ((copy->lanes &= ~covered)) all[kept++] = *copy;
  }
  groups->pending.count = kept;
}

typedef struct {
  uint64_t address;
  tb_stamp stamp;
  uint32_t bytes, group;
} global_store;

void tb_add_global_store(tb_warp *warp, uint64_t address, uint32_t bytes, tb_stamp stamp) {
  *(global_store *)tb_list_add(&warp->cluster->arena, &warp->global_stores, sizeof(global_store)) =
      (global_store){address, stamp, bytes, warp->bulk_stores.groups[tb_stamp_lane(stamp)]};
}

static void finish_global_stores(tb_warp *warp, uint32_t lanes, int32_t left) {
  global_store *all = warp->global_stores.items;
  uint32_t kept = 0;
  for (uint32_t i = 0; i < warp->global_stores.count; i++) {
    const uint32_t lane = tb_stamp_lane(all[i].stamp);
    if (lanes >> lane & 1 && (int32_t)(warp->bulk_stores.groups[lane] - all[i].group) > left)
      tb_global_finish_store(warp, all[i].address, all[i].bytes, all[i].stamp);
    else
      all[kept++] = all[i];
  }
  warp->global_stores.count = kept;
}

static tb_async_groups *groups_of(tb_warp *warp, const tb_instruction *op) {
  return op->flags & BULK ? &warp->bulk_stores : &warp->copies;
}

static void commit_group(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  uint32_t *groups = groups_of(warp, op)->groups;
  TB_ALL_LANES(lane) groups[lane] += (lanes & tb_lane_bits[lane]) != 0;
}

static void wait_group(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  tb_finish_groups(warp, groups_of(warp, op), lanes, (int32_t)op->variant);
  if (op->flags & WAITS_FOR_WRITES) finish_global_stores(warp, lanes, (int32_t)op->variant);
}

bool tb_decode_group_control(tb_decoder *decoder, tb_instruction *op, bool bulk) {
  const int form = tb_take_choice(decoder, "commit_group wait_group wait_all");
  if (form < 0) return false;
  if (bulk) op->flags = tb_take(decoder, "read") ? BULK : BULK | WAITS_FOR_WRITES;
  op->variant = form == 1 ? (uint16_t)tb_take_immediate(decoder) : UINT32_MAX;
  op->run = form ? wait_group : commit_group;
  return true;
}

/* ---- cp.async ---- */

/* The third operand is how many of the bytes to copy, or a predicate that says to copy none. Zeros fill the
 * rest. */
static void copy_async(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  const uint32_t bytes = op->variant;
  const tb_operand size = op->operands[2];
  tb_warp_access access;
  tb_access_start(&access, warp, op->operands[1], bytes);
  memset(access.data, 0, TB_LANES * bytes);
  uint32_t whole = 0;
  if (size.bytes)
    TB_ALL_LANES(lane) whole |= tb_words(warp, size)[lane] == bytes ? tb_lane_bits[lane] : 0;
  else
    whole = ~tb_predicate(warp, size);
  if (lanes & whole) tb_load_lanes(tb_actor_now(warp, 0, TB_PLAIN), TB_GLOBAL, lanes & whole, &access);
  TB_EACH_LANE(lane, lanes & ~whole) {
    const uint32_t valid = size.bytes ? tb_word(warp, size, lane) : 0, at = lane * bytes;
    if (valid > bytes) tb_fault(TB_RULE_BAD_OPERAND, warp, lane, "copies %u bytes of %u", valid, bytes);
    if (valid || warp->machine->job.strict)
      tb_global_check_alignment(warp, lane, access.addresses[lane], bytes);
    if (!valid) continue;
    const tb_actor actor = tb_actor_now(warp, lane, TB_PLAIN);
    memset(access.origins + at, 0, bytes);
    if (tb_global_read(&actor, access.addresses[lane], valid, access.data + at, access.origins + at))
      access.undefined |= 1u << lane;
  }

  const uint32_t undefined = access.undefined;
  tb_access_start(&access, warp, op->operands[0], bytes);
  access.undefined = undefined;
  const tb_stamp stamp = tb_make_stamp(TB_COPY, warp->agent, TB_UNFINISHED, op->site);
  tb_store_lanes((tb_actor){.warp = warp, .stamp = stamp}, TB_SHARED, lanes, &access);
  tb_pending *copy = tb_add_pending(warp, &warp->copies, lanes, stamp, bytes);
  TB_ALL_LANES(lane)
    copy->offsets[lane] = (uint32_t)access.addresses[lane] % (1u << TB_RANK_SHIFT) - TB_SHARED_START;
}

static void decode_copy_async(tb_decoder *decoder, tb_instruction *op) {
  const bool has_policy = tb_take_cache_hints(decoder);
  if (!tb_take(decoder, "shared shared::cta") || !tb_take(decoder, "global")) tb_refuse(decoder, NULL);
  tb_take_address(decoder, TB_SHARED);
  tb_take_address(decoder, TB_GLOBAL);
  const int64_t bytes = tb_take_immediate(decoder);
  if (bytes != 4 && bytes != 8 && bytes != 16) tb_refuse(decoder, "it copies 4, 8 or 16 bytes");
  op->variant = (uint32_t)bytes;
  if (tb_operands_left(decoder) > has_policy)
    tb_take_input(decoder, tb_has_predicate(decoder) ? TB_PRED : TB_U32);
  else
    tb_add_constant(decoder, TB_U32, op->variant);
  if (has_policy) tb_take_input(decoder, TB_B64);
  op->run = copy_async;
}

static void decode_cp(tb_decoder *decoder, tb_instruction *op) {
  op->flow = TB_ACTS;
  if (!tb_take(decoder, "async"))
    tb_refuse(decoder, NULL);
  else if (tb_take(decoder, "bulk"))
    tb_decode_bulk_copy(decoder, op);
  else if (tb_take(decoder, "mbarrier"))
    tb_decode_copy_arrival(decoder, op);
  else if (!tb_decode_group_control(decoder, op, false))
    decode_copy_async(decoder, op);
}

const tb_opcode tb_copy_opcodes[] = {{"cp", decode_cp, 0, 80}, {0}};
