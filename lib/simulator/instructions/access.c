#include "simulator/instructions/access.h"

#include "base/arithmetic.h"

#include <inttypes.h>

/* ---- Modifiers ---- */

tb_state_space tb_take_space(tb_decoder *decoder) {
  static const tb_state_space spaces[] = {TB_GENERIC, TB_GLOBAL, TB_GLOBAL, TB_GLOBAL,         TB_GLOBAL,
                                          TB_GLOBAL,  TB_SHARED, TB_SHARED, TB_CLUSTER_SHARED, TB_LOCAL};
  return spaces[1 +
                tb_take_choice(
                    decoder,
                    "global const param param::entry param::func shared shared::cta shared::cluster local")];
}

bool tb_take_cache_hints(tb_decoder *decoder) {
  while (tb_take(
      decoder, "ca cg cs lu wb wt L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last "
               "L1::no_allocate L2::evict_normal L2::evict_first L2::evict_last L2::64B L2::128B L2::256B")) {
  }
  return tb_take(decoder, "L2::cache_hint");
}

uint32_t tb_take_ordering(tb_decoder *decoder) {
  const int semantics = tb_take_choice(decoder, "weak volatile relaxed acquire release acq_rel sc");
  const int scope = tb_take_choice(decoder, "cta cluster gpu gl sys");
  return (semantics >= 1 ? TB_IS_STRONG : 0u) | (semantics >= 4 ? TB_RELEASES : 0u) |
         (scope ? TB_BEYOND_BLOCK : 0u);
}

/* ---- Registers ---- */

void tb_get_bytes(const tb_warp *warp, tb_operand operand, uint32_t lane, void *to, uint32_t bytes) {
  const uint64_t value[] = {tb_value(warp, operand, lane),
                            operand.bytes == 16 ? tb_value(warp, tb_upper_half(operand), lane) : 0};
  memcpy(to, value, bytes);
}

void tb_set_bytes(tb_warp *warp, tb_operand operand, uint32_t lane, const void *from, uint32_t bytes,
                  bool is_signed) {
  uint64_t value[2] = {0};
  memcpy(value, from, bytes);
  tb_set_value(warp, operand, lane, tb_extend(value[0], 8 * (int)TB_MIN(bytes, 8), is_signed));
  if (operand.bytes == 16) tb_set_value(warp, tb_upper_half(operand), lane, value[1]);
}

static bool are_words(const tb_operand *registers, uint32_t count, uint32_t bytes) {
  for (uint32_t i = 0; i < count; i++)
    if (registers[i].bytes != 4) return false;
  return bytes == 4 * count && count <= 4;
}

TB_INLINE void spread(tb_warp *warp, const tb_u32 *data, uint32_t lanes, const tb_operand *registers,
                      uint32_t count) {
  uint32_t words[4][TB_LANES];
  TB_ALL_LANES(lane)
    for (uint32_t i = 0; i < count; i++) words[i][lane] = data[lane * count + i];
  for (uint32_t i = 0; i < count; i++) tb_set_lanes(warp, registers[i], lanes, words[i], 4);
}

TB_VECTORISED static void to_registers(tb_warp *warp, const tb_warp_access *access, uint32_t lanes,
                                       const tb_operand *registers, uint32_t count, tb_scalar type) {
  const tb_u32 *words = (const tb_u32 *)access->data;
  const uint32_t bytes = tb_scalar_bytes(type);
  if (are_words(registers, count, access->bytes)) {
    if (count == 1) tb_set_lanes(warp, registers[0], lanes, words, 4);
    if (count == 2) spread(warp, words, lanes, registers, 2);
    if (count == 4) spread(warp, words, lanes, registers, 4);
    return;
  }
  for (uint32_t i = 0; i < count; i++) {
    const uint8_t *first = access->data + i * bytes;
    uint64_t values[TB_LANES];
    uint32_t narrow[TB_LANES];
    if (bytes == 16) {
      TB_EACH_LANE(lane, lanes)
        tb_set_bytes(warp, registers[i], lane, first + lane * access->bytes, bytes, false);
      continue;
    }
    /* This reads on into what follows each value, which for the last is the origins. */
    TB_ALL_LANES(lane) memcpy(&values[lane], (const char *)access + i * bytes + lane * access->bytes, 8);
    TB_ALL_LANES(lane)
      narrow[lane] = (uint32_t)(values[lane] = tb_extend(values[lane], 8 * (int)bytes, tb_is_signed(type)));
    if (registers[i].bytes == 8)
      tb_set_lanes(warp, registers[i], lanes, values, 8);
    else
      tb_set_lanes(warp, registers[i], lanes, narrow, 4);
  }
}

void tb_access_to_registers(tb_warp *warp, const tb_warp_access *access, uint32_t lanes,
                            const tb_operand *registers, uint32_t count, tb_scalar type) {
  const uint32_t bytes = tb_scalar_bytes(type);
  to_registers(warp, access, lanes, registers, count, type);
  TB_EACH_LANE(lane, lanes & access->undefined)
    for (uint32_t i = 0; i < count; i++)
      tb_mark_from_origins(warp, registers[i], lane, access->origins + lane * access->bytes + i * bytes,
                           bytes);
}

TB_INLINE void interleave(const tb_warp *warp, tb_u32 *restrict data, const tb_operand *registers,
                          uint32_t count) {
  uint32_t words[4][TB_LANES];
  for (uint32_t i = 0; i < count; i++) memcpy(words[i], tb_words(warp, registers[i]), sizeof words[i]);
  TB_ALL_LANES(lane)
    for (uint32_t i = 0; i < count; i++) data[lane * count + i] = words[i][lane];
}

TB_VECTORISED static void from_registers(const tb_warp *warp, tb_warp_access *access, uint32_t lanes,
                                         const tb_operand *registers, uint32_t count) {
  const uint32_t bytes = access->bytes / count;
  if (are_words(registers, count, access->bytes)) {
    if (count == 1) interleave(warp, (tb_u32 *)access->data, registers, 1);
    if (count == 2) interleave(warp, (tb_u32 *)access->data, registers, 2);
    if (count == 4) interleave(warp, (tb_u32 *)access->data, registers, 4);
    return;
  }
  TB_EACH_LANE(lane, lanes)
    for (uint32_t i = 0; i < count; i++)
      tb_get_bytes(warp, registers[i], lane, access->data + lane * access->bytes + i * bytes, bytes);
}

void tb_access_from_registers(const tb_warp *warp, tb_warp_access *access, uint32_t lanes,
                              const tb_operand *registers, uint32_t count) {
  const uint32_t bytes = access->bytes / count;
  from_registers(warp, access, lanes, registers, count);
  TB_EACH_LANE(lane, warp->marks ? lanes : 0) {
    tb_mark any = 0;
    for (uint32_t i = 0; i < count; i++) any |= warp->marks[registers[i].slot][lane];
    for (uint32_t i = 0; i < count && any; i++)
      if (tb_mark_to_origins(warp, registers[i], lane, access->origins + lane * access->bytes + i * bytes,
                             bytes))
        access->undefined |= 1u << lane;
  }
}

TB_VECTORISED static void find_addresses(uint64_t *restrict addresses, const tb_warp *warp,
                                         tb_operand address) {
  const tb_u64 *wide = tb_register(warp, address);
  const tb_u32 *narrow = tb_register(warp, address);
  if (address.bytes == 8) {
    TB_ALL_LANES(lane) addresses[lane] = wide[lane] + (uint64_t)(int64_t)address.offset;
  } else {
    TB_ALL_LANES(lane) addresses[lane] = narrow[lane] + (uint32_t)address.offset;
  }
}

void tb_access_start(tb_warp_access *access, const tb_warp *warp, tb_operand address, uint32_t bytes) {
  access->bytes = bytes;
  access->undefined = 0;
  find_addresses(access->addresses, warp, address);
}

/* ---- One lane ---- */

static tb_actor lane_actor(tb_actor actor, uint32_t lane) {
  actor.lane = lane;
  actor.stamp = tb_stamp_with_lane(actor.stamp, lane);
  return actor;
}

static size_t local_place(const tb_warp *warp, uint32_t lane, uint64_t address, uint32_t bytes) {
  const uint32_t offset = (uint32_t)address, frame = warp->machine->job.code->local_bytes;
  if ((uint64_t)offset + bytes > frame)
    tb_fault(TB_RULE_OUT_OF_RANGE, warp, lane,
             "touches %u bytes at offset %d of its local memory, which has %u bytes", bytes, (int32_t)offset,
             frame);
  if (offset & (bytes - 1))
    tb_fault(TB_RULE_MISALIGNED, warp, lane, "uses local offset %u, which must be a multiple of %u", offset,
             bytes);
  return (size_t)lane * frame + offset;
}

static bool load_lane(const tb_actor *actor, tb_state_space space, uint64_t address, uint32_t bytes,
                      uint8_t *data, uint8_t *origins) {
  tb_warp *warp = actor->warp;
  if (space == TB_GENERIC) space = tb_space_of(address);
  if (space == TB_GLOBAL) {
    tb_global_check_alignment(warp, actor->lane, address, bytes);
    return tb_global_read(actor, address, bytes, data, origins);
  }
  if (space == TB_LOCAL) {
    const size_t place = local_place(warp, actor->lane, address, bytes);
    memcpy(data, warp->local + place, bytes);
    if (warp->local_origins) memcpy(origins, warp->local_origins + place, bytes);
    return warp->local_origins;
  }
  const tb_shared_place place = tb_shared_find(warp, actor->lane, space, address, bytes, bytes);
  tb_visit_peer(warp, actor->lane, place.memory->block);
  memcpy(data, place.memory->data + place.offset, bytes);
  return tb_memory_read(actor, place.memory, place.offset, bytes, origins);
}

static void store_lane(const tb_actor *actor, tb_state_space space, uint64_t address, uint32_t bytes,
                       const uint8_t *data, const uint8_t *origins) {
  tb_warp *warp = actor->warp;
  if (space == TB_GENERIC) space = tb_space_of(address);
  if (space == TB_GLOBAL) {
    tb_global_check_alignment(warp, actor->lane, address, bytes);
    tb_global_write(actor, address, bytes, data, origins);
  } else if (space == TB_LOCAL) {
    const size_t place = local_place(warp, actor->lane, address, bytes);
    memcpy(warp->local + place, data, bytes);
    if (origins && !warp->local_origins)
      warp->local_origins =
          tb_arena_take(&warp->cluster->arena, (size_t)warp->machine->job.code->local_bytes * TB_LANES);
    for (uint32_t i = 0; i < bytes && warp->local_origins; i++)
      warp->local_origins[place + i] = origins ? origins[i] : 0;
  } else {
    const tb_shared_place place = tb_shared_find(warp, actor->lane, space, address, bytes, bytes);
    tb_visit_peer(warp, actor->lane, place.memory->block);
    tb_memory_write(actor, place.memory, place.offset, bytes, data, origins);
  }
}

/* ---- Whole warps ---- */

/* The least and greatest address, and whether all are aligned. */
typedef struct {
  uint64_t least, greatest;
  bool aligned;
} extent;

TB_INLINE extent extent_of(const tb_warp_access *access, uint32_t lanes) {
  const uint64_t first = access->addresses[tb_first_lane(lanes)];
  uint64_t least = first, greatest = first, bits = 0;
  TB_ALL_LANES(lane) {
    const uint64_t address =
        first ^ ((first ^ access->addresses[lane]) & -(uint64_t)((lanes & tb_lane_bits[lane]) != 0));
    least = TB_MIN(least, address);
    greatest = TB_MAX(greatest, address);
    bits |= address;
  }
  return (extent){least, greatest, !(bits & (access->bytes - 1))};
}

/* Whether all lanes make accesses of 4 to 16 bytes within their own block's shared memory; and where. */
TB_INLINE bool find_own_offsets(const tb_warp *warp, tb_state_space space, uint32_t lanes,
                                const tb_warp_access *access, uint32_t *offsets) {
  const uint32_t start = warp->block->rank << TB_RANK_SHIFT | TB_SHARED_START,
                 room = warp->block->shared.bytes;
  if (space == TB_GLOBAL || space == TB_LOCAL || access->bytes < 4 || access->bytes > 16 ||
      room < access->bytes)
    return false;
  const uint32_t last = room - access->bytes, low_bits = access->bytes - 1;
  uint32_t outside = 0;
  TB_ALL_LANES(lane) {
    const uint32_t offset = offsets[lane] = (uint32_t)access->addresses[lane] - start;
    outside |= tb_lane_bits[lane] & -(uint32_t)((offset > last) | ((offset & low_bits) != 0));
  }
  if (space == TB_GENERIC)
    TB_ALL_LANES(lane)
      outside |= access->addresses[lane] >> 32 != TB_SHARED_WINDOW >> 32 ? tb_lane_bits[lane] : 0;
  return !(outside & lanes);
}

/* Each of these two returns the lanes that it leaves to be done one by one. */
TB_VECTORISED static uint32_t load_together(const tb_actor *actor, tb_state_space space, uint32_t lanes,
                                            tb_warp_access *access) {
  tb_warp *warp = actor->warp;
  uint32_t offsets[TB_LANES];
  if (find_own_offsets(warp, space, lanes, access, offsets))
    return tb_memory_read_lanes(actor, &warp->block->shared, lanes, offsets, access->bytes, access->data);
  if (space != TB_GLOBAL && space != TB_GENERIC) return lanes;
  const extent e = extent_of(access, lanes);
  const tb_buffer *region =
      e.aligned && e.greatest < TB_SHARED_WINDOW
          ? tb_regions_find(warp->machine->job.regions, e.least, e.greatest - e.least + access->bytes, false)
          : NULL;
  return region ? tb_global_read_lanes(actor, region, lanes, access->addresses, access->bytes, access->data)
                : lanes;
}

TB_VECTORISED static uint32_t store_together(const tb_actor *actor, tb_state_space space, uint32_t lanes,
                                             const tb_warp_access *access) {
  uint32_t offsets[TB_LANES];
  if (!find_own_offsets(actor->warp, space, lanes, access, offsets)) return lanes;
  return (lanes & access->undefined) |
         tb_memory_write_lanes(actor, &actor->warp->block->shared, lanes & ~access->undefined, offsets,
                               access->bytes, access->data);
}

void tb_load_lanes(tb_actor actor, tb_state_space space, uint32_t lanes, tb_warp_access *access) {
  const uint32_t bytes = access->bytes;
  TB_EACH_LANE(lane, load_together(&actor, space, lanes, access)) {
    actor = lane_actor(actor, lane);
    if (load_lane(&actor, space, access->addresses[lane], bytes, access->data + lane * bytes,
                  access->origins + lane * bytes))
      access->undefined |= 1u << lane;
  }
}

void tb_store_lanes(tb_actor actor, tb_state_space space, uint32_t lanes, const tb_warp_access *access) {
  const uint32_t bytes = access->bytes;
  TB_EACH_LANE(lane, store_together(&actor, space, lanes, access)) {
    actor = lane_actor(actor, lane);
    store_lane(&actor, space, access->addresses[lane], bytes, access->data + lane * bytes,
               access->undefined >> lane & 1 ? access->origins + lane * bytes : NULL);
  }
}

/* ---- Synchronisation ---- */

const void *tb_flag_at(tb_warp *warp, uint32_t lane, tb_state_space space, uint64_t address) {
  if (space == TB_GENERIC) space = tb_space_of(address);
  if (space == TB_LOCAL) return NULL;
  if (space == TB_GLOBAL) return (const void *)(uintptr_t)address;
  const tb_shared_place place = tb_shared_find(warp, lane, space, address, 1, 1);
  /* Later clusters get the same host memory. */
  return (const void *)((uintptr_t)(place.memory->data + place.offset) ^
                        (uintptr_t)(warp->cluster->index % 0xffff + 1) << 48);
}

void tb_note_poll(tb_warp *warp, uint32_t lanes, uint64_t address, uint64_t value) {
  __typeof__(*warp->polls) *last = &warp->polls[warp->op->site % TB_POLLS];
  address ^= (uint64_t)warp->op->site << 48;
  if (last->address == address && last->value == value) {
    warp->dozing |= lanes;
    warp->machine->polled = true;
  }
  last->address = address;
  last->value = value;
}

tb_mbarrier *tb_mbarrier_of(tb_warp *warp, uint32_t lane, tb_state_space space, tb_operand address) {
  return tb_mbarrier_at(warp, lane, tb_shared_find(warp, lane, space, tb_address(warp, address, lane), 8, 8));
}
