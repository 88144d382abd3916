/* Bulk and tensor copies (TMA), their reductions, and st.async. */
#include "simulator/instructions/atomic.h"
#include "simulator/instructions/copy.h"
#include "simulator/instructions/formats.h"
#include "simulator/instructions/tensor_map.h"

#include "base/arithmetic.h"

enum { PIECE_BYTES = 16, SHARED_ALIGNMENT = 128, MOST_ROW_BYTES = 2048 };
enum { MULTICASTS = 1, REDUCES = 2, PAIRS = 4, FROM_SHARED = 8, IM2COL = 16, FOUR_ROWS = 32 };

/* ---- Boxes ---- */

/* What one copy moves, as rows that follow each other in shared memory. A plain bulk copy has no map. */
typedef struct {
  tb_tensor_map map;
  int64_t start[TB_MOST_RANK];
  int64_t offsets[TB_MOST_RANK]; /* of the filter's tap, in im2col mode */
  uint32_t row_bytes, rows, bytes;
  tb_swizzling swizzle;
  tb_scalar type;
  bool is_tensor;
  bool lists_rows; /* in a gather or a scatter, whose coordinates are a column and four rows */
} box;

/* The bytes `first` up to `end` of a row lie in the tensor, from `address` on. */
typedef struct {
  uint64_t address;
  uint32_t first, end;
} span;

/* In im2col mode a row is a pixel. The rows step through the box between the map's corners, along the width
 * first and on into the next image, and each is then moved by the offsets. */
static int64_t last_pixel(const tb_tensor_map *map, uint32_t dimension) {
  return (int64_t)map->extents[dimension] - 1 + map->upper_corner[dimension - 1];
}

static void take_offsets(tb_warp *warp, const tb_instruction *op, uint32_t lane, box *b) {
  const uint32_t spatial = b->map.rank - 2u;
  for (uint32_t i = 1; i <= spatial; i++) {
    b->offsets[i] = (uint16_t)tb_value(warp, op->operands[op->variant + i - 1], lane);
    if (b->offsets[i] >> 16 / spatial)
      tb_fault(TB_RULE_BAD_OPERAND, warp, lane, "gives the im2col offset %d, but at rank %u one has %u bits",
               (int)b->offsets[i], b->map.rank, 16 / spatial);
    if (b->start[i] < b->map.lower_corner[i - 1] || b->start[i] > last_pixel(&b->map, i))
      tb_fault(TB_RULE_BAD_OPERAND, warp, lane,
               "starts an im2col box at %d in dimension %u, outside its map's corners %d and %d",
               (int)b->start[i], i, b->map.lower_corner[i - 1], (int)last_pixel(&b->map, i));
  }
}

/* Takes dimension i's share of `*row`, and leaves the rest for the next. */
static int64_t take_coordinate(const box *b, uint32_t i, uint32_t *row) {
  if (b->lists_rows) return b->start[1 + *row];
  const int64_t step = b->map.element_strides[i], steps = *row;
  if (!b->map.pixels) {
    *row /= b->map.box[i];
    return b->start[i] + steps % b->map.box[i] * step;
  }
  if (i + 1 == b->map.rank) return b->start[i] + steps * step;
  const int64_t lower = b->map.lower_corner[i - 1], last = last_pixel(&b->map, i);
  const int64_t wrapped = steps - ((last - b->start[i]) / step + 1), period = (last - lower) / step + 1;
  *row = wrapped < 0 ? 0 : (uint32_t)(1 + wrapped / period);
  return b->offsets[i] + (wrapped < 0 ? b->start[i] + steps * step : lower + wrapped % period * step);
}

/* `global` is the operand of the address or the map. Coordinates follow it, and for a plain copy `size` is
 * given. */
static box box_of(tb_warp *warp, const tb_instruction *op, uint32_t lane, const tb_operand *global,
                  const tb_operand *size) {
  const uint64_t address = tb_address(warp, *global, lane);
  if (!op->input_type) {
    const uint32_t bytes = tb_word(warp, *size, lane);
    if (bytes % PIECE_BYTES)
      tb_fault(TB_RULE_BAD_OPERAND, warp, lane, "copies %u bytes, which is no multiple of 16", bytes);
    tb_global_check_alignment(warp, lane, address, PIECE_BYTES);
    return (box){.map.base = address,
                 .row_bytes = MOST_ROW_BYTES,
                 .rows = (uint32_t)tb_divide_up(bytes, MOST_ROW_BYTES),
                 .bytes = bytes,
                 .swizzle.width = PIECE_BYTES,
                 .type = op->type};
  }
  box b = {
      .map = tb_read_tensor_map(warp, lane, address), .is_tensor = true, .lists_rows = op->flags & FOUR_ROWS};
  if (b.lists_rows && (b.map.rank != 2 || b.map.box[1] != 1))
    tb_fault(TB_RULE_BAD_OPERAND, warp, lane,
             "lists four rows, which takes a map of rank 2 whose box has one row");
  if (!b.lists_rows && b.map.rank != op->input_type)
    tb_fault(TB_RULE_BAD_OPERAND, warp, lane, "gives %u coordinates to a tensor map of rank %u",
             op->input_type, b.map.rank);
  if (!b.map.pixels != !(op->flags & IM2COL))
    tb_fault(TB_RULE_BAD_OPERAND, warp, lane, "uses a tensor map that was encoded for the %s mode",
             b.map.pixels ? "im2col" : "tile");
  b.type = tb_map_element(&b.map);
  b.swizzle = tb_map_swizzle(&b.map);
  b.row_bytes = b.map.box[0] * tb_scalar_bytes(b.type);
  for (uint32_t i = 0; i < op->input_type; i++) b.start[i] = (int32_t)tb_word(warp, global[1 + i], lane);
  uint64_t rows = b.lists_rows ? 4 : 1;
  for (uint32_t i = 1; i < b.map.rank; i++)
    rows *= b.map.box[i] = (uint16_t)tb_divide_up(b.map.box[i], b.map.element_strides[i]);
  if (b.map.pixels) rows = b.map.pixels, take_offsets(warp, op, lane, &b);
  b.rows = (uint32_t)TB_MIN(rows, 1 << 20); /* which is more than shared memory holds */
  b.bytes = b.rows * b.row_bytes;
  if (b.start[0] * tb_scalar_bytes(b.type) % PIECE_BYTES)
    tb_fault(TB_RULE_MISALIGNED, warp, lane,
             "starts a box at element %d, which is not a multiple of 16 bytes", (int)b.start[0]);
  return b;
}

static span span_of(const box *b, uint32_t row, bool stores) {
  if (!b->is_tensor)
    return (span){b->map.base + (uint64_t)row * b->row_bytes, 0,
                  TB_MIN(b->row_bytes, b->bytes - row * b->row_bytes)};
  uint64_t address = b->map.base;
  for (uint32_t i = 1; i < b->map.rank; i++) {
    const uint64_t coordinate = (uint64_t)take_coordinate(b, i, &row);
    if (coordinate >= b->map.extents[i]) return (span){0};
    address += coordinate * b->map.stride_bytes[i - 1];
  }
  const int64_t element = tb_scalar_bytes(b->type), start = b->start[0] * element,
                length = (int64_t)b->map.extents[0] * element;
  /* A store is clipped only in whole pieces, and so overwrites whatever follows a ragged row. */
  const int64_t limit = stores ? tb_round_up(length, PIECE_BYTES) : length;
  const int64_t first = TB_MAX(-start, 0), end = TB_MIN(limit - start, b->row_bytes);
  return first < end ? (span){address + (uint64_t)(start + first), (uint32_t)first, (uint32_t)end}
                     : (span){0};
}

/* A row that is narrower than its swizzle still takes that much room. */
static uint32_t pitch_of(const box *b) { return TB_MAX(b->row_bytes, b->swizzle.width); }
static uint32_t room_of(const box *b) { return b->is_tensor ? b->rows * pitch_of(b) : b->bytes; }
static uint32_t bytes_in_row(const box *b, uint32_t row) {
  return TB_MIN(b->row_bytes, b->bytes - row * b->row_bytes);
}

static tb_shared_place find_room(tb_warp *warp, uint32_t lane, tb_state_space space, tb_operand address,
                                 const box *b) {
  return tb_shared_find(warp, lane, space, tb_address(warp, address, lane), room_of(b),
                        b->is_tensor ? SHARED_ALIGNMENT : PIECE_BYTES);
}

/* ---- Loads ---- */

/* To nearest even, as an H100 does it. */
static void round_to_tf32(uint8_t *data, uint32_t bytes) {
  for (tb_u32 *x = (tb_u32 *)data; x < (tb_u32 *)(data + bytes); x++)
    *x = (*x & 0x7fffffffu) > 0x7f800000u ? 0x7fffe000u : (*x + 0xfffu + (*x >> 13 & 1)) & 0xffffe000u;
}

static bool read_row(const tb_actor *actor, const box *b, uint32_t row, uint8_t *data, uint8_t *origins) {
  const span inside = span_of(b, row, false);
  const uint32_t bytes = inside.end - inside.first;
  if (bytes < b->row_bytes)
    for (uint32_t at = 0; at < b->row_bytes; at += 2)
      memcpy(data + at, &(uint16_t){b->map.fill ? 0x7ff7 : 0}, 2);
  if (!bytes) return false;
  const bool undefined =
      tb_global_read(actor, inside.address, bytes, data + inside.first, origins + inside.first);
  if (b->map.type == TB_MAP_TF32 || b->map.type == TB_MAP_TF32_FTZ) round_to_tf32(data + inside.first, bytes);
  if (undefined) memset(origins, 0, inside.first), memset(origins + inside.end, 0, b->row_bytes - inside.end);
  return undefined;
}

static void load_into(const tb_actor *actor, tb_shared_place place, const box *b) {
  for (uint32_t row = 0; row < b->rows; row++) {
    _Alignas(16) uint8_t data[MOST_ROW_BYTES], origins[MOST_ROW_BYTES];
    const bool undefined = read_row(actor, b, row, data, origins);
    const uint32_t bytes = bytes_in_row(b, row), step = b->swizzle.width == PIECE_BYTES ? bytes : PIECE_BYTES;
    for (uint32_t at = 0; at < bytes; at += step)
      tb_memory_write(actor, place.memory, tb_swizzle(place.offset + row * pitch_of(b) + at, b->swizzle),
                      step, data + at, undefined ? origins + at : NULL);
  }
}

static void copy_between_blocks(tb_warp *warp, const tb_instruction *op, uint32_t lane) {
  const uint32_t bytes = tb_word(warp, op->operands[2], lane);
  if (bytes % PIECE_BYTES)
    tb_fault(TB_RULE_BAD_OPERAND, warp, lane, "copies %u bytes, which is no multiple of 16", bytes);
  const tb_shared_place to =
      tb_shared_find(warp, lane, op->space, tb_address(warp, op->operands[0], lane), bytes, PIECE_BYTES);
  const tb_shared_place from =
      tb_shared_find(warp, lane, TB_SHARED, tb_address(warp, op->operands[1], lane), bytes, PIECE_BYTES);
  const tb_actor actor =
      tb_mbarrier_start_copy(warp, lane, tb_mbarrier_of(warp, lane, op->space, op->operands[3]), bytes);
  warp->block->visits[warp->agent] = actor.stamp; /* the source must outlive the copy */
  for (uint32_t at = 0; at < bytes; at += PIECE_BYTES) {
    uint8_t data[PIECE_BYTES], origins[PIECE_BYTES];
    const bool undefined = tb_memory_read(&actor, from.memory, from.offset + at, PIECE_BYTES, origins);
    memcpy(data, from.memory->data + from.offset + at, PIECE_BYTES);
    tb_memory_write(&actor, to.memory, to.offset + at, PIECE_BYTES, data, undefined ? origins : NULL);
  }
}

static uint32_t offset_count(const tb_instruction *op) {
  return op->flags & IM2COL ? op->input_type - 2u : 0;
}

/* A multicast lands at the same offsets in each block. With .cta_group::2, each copy credits the barrier in
 * that block of its own pair which is even or odd as the given barrier's is. */
static void load_from_global(tb_warp *warp, const tb_instruction *op, uint32_t lane) {
  const tb_operand *barrier_operand = op->operands + 2 + (op->input_type ? op->input_type : 1);
  const box b = box_of(warp, op, lane, op->operands + 1, op->operands + 2);
  const tb_shared_place to = find_room(warp, lane, op->space, op->operands[0], &b);
  const tb_shared_place signal = tb_shared_find(warp, lane, op->flags & PAIRS ? TB_CLUSTER_SHARED : op->space,
                                                tb_address(warp, *barrier_operand, lane), 8, 8);
  TB_EACH_LANE(rank, op->flags & MULTICASTS ? tb_word(warp, barrier_operand[1 + offset_count(op)], lane)
                                            : 1u << to.memory->block->rank) {
    tb_block *block = tb_find_peer(warp, lane, rank), *signalled = signal.memory->block;
    if (op->flags & MULTICASTS)
      signalled = op->flags & PAIRS ? tb_find_peer(warp, lane, (rank & ~1u) | (signalled->rank & 1)) : block;
    tb_mbarrier *barrier = tb_mbarrier_at(warp, lane, (tb_shared_place){&signalled->shared, signal.offset});
    const tb_actor actor = tb_mbarrier_start_copy(warp, lane, barrier, b.bytes);
    load_into(&actor, (tb_shared_place){&block->shared, to.offset}, &b);
  }
}

static void finish_if_early(tb_warp *warp) {
  while (warp->machine->early && tb_finish_transfer(warp->cluster)) {
  }
}

static void load(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, lanes)
    (op->flags & FROM_SHARED ? copy_between_blocks : load_from_global)(warp, op, lane);
  finish_if_early(warp);
}

/* ---- Stores ---- */

static void write_piece(const tb_actor *actor, tb_scalar type, uint64_t address, const uint8_t *data,
                        uint8_t *origins) {
  const tb_instruction *op = actor->warp->op;
  uint8_t old[PIECE_BYTES], old_origins[PIECE_BYTES];
  if (op->flags & REDUCES) {
    if (tb_global_read(actor, address, PIECE_BYTES, old, old_origins) && !origins) origins = old_origins;
    tb_apply_atomic(op->variant, type, true, PIECE_BYTES, old, data, NULL);
    data = old;
  }
  tb_global_write(actor, address, PIECE_BYTES, data, origins);
}

static void store(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  const tb_stamp stamp = tb_make_stamp(TB_BULK, warp->agent, TB_UNFINISHED, op->site);
  TB_EACH_LANE(lane, lanes) {
    const box b = box_of(warp, op, lane, op->operands, op->operands + 2);
    const tb_shared_place from = find_room(warp, lane, TB_SHARED, op->operands[1 + op->input_type], &b);
    for (uint32_t i = 0; i < op->input_type; i++)
      if (b.start[i] < 0)
        tb_fault(TB_RULE_BAD_OPERAND, warp, lane, "stores a box at the negative coordinate %d",
                 (int)b.start[i]);
    const tb_actor actor = {.warp = warp, .lane = lane, .stamp = stamp | lane << TB_LANE_SHIFT};
    tb_actor writer = actor;
    writer.stamp = tb_stamp_with_kind(actor.stamp, op->flags & REDUCES ? TB_STRONG : TB_PLAIN);
    for (uint32_t row = 0; row < b.rows; row++) {
      const span inside = span_of(&b, row, true);
      for (uint32_t at = 0; at < inside.end; at += PIECE_BYTES) {
        const uint32_t offset = tb_swizzle(from.offset + row * pitch_of(&b) + at, b.swizzle);
        uint8_t origins[PIECE_BYTES];
        const bool undefined = tb_memory_read(&actor, from.memory, offset, PIECE_BYTES, origins);
        write_piece(&writer, b.type, inside.address + at, from.memory->data + offset,
                    undefined ? origins : NULL);
      }
      if (inside.end) tb_add_global_store(warp, inside.address, inside.end, writer.stamp);
    }
    const uint32_t room =
        (uint32_t)tb_round_up(room_of(&b), b.swizzle.width == PIECE_BYTES ? PIECE_BYTES : SHARED_ALIGNMENT);
    tb_add_pending(warp, &warp->bulk_stores, 1u << lane, stamp, room)->offsets[lane] = from.offset;
  }
}

static void prefetch(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, lanes) {
    const box b = box_of(warp, op, lane, op->operands, op->operands + 1);
    if (!b.is_tensor && warp->machine->job.strict) tb_regions_require(warp, lane, b.map.base, b.bytes, false);
  }
}

/* ---- Decoding. `input_type` holds the number of coordinates, which is 0 for a plain copy. ---- */

static void take_global_side(tb_decoder *decoder, const tb_instruction *op) {
  if (!op->input_type)
    tb_take_address(decoder, TB_GLOBAL);
  else if (tb_take_tensor_address(decoder) != op->input_type)
    tb_refuse(decoder, "it has the wrong number of coordinates");
}

/* For loads, `variant` is the number of the first offset's operand. */
static void decode_offsets(tb_decoder *decoder, tb_instruction *op) {
  if (!(op->flags & IM2COL)) return;
  op->variant = op->count;
  if (tb_take_data(decoder, TB_B16) != offset_count(op))
    tb_refuse(decoder, "it has the wrong number of offsets");
}

static void decode_load(tb_decoder *decoder, tb_instruction *op, tb_state_space from) {
  if (!tb_take(decoder, "mbarrier::complete_tx::bytes") || op->flags & REDUCES ||
      (from != TB_GLOBAL && op->input_type))
    tb_refuse(decoder, NULL);
  if (from == TB_GLOBAL && tb_take(decoder, "multicast::cluster")) op->flags |= MULTICASTS;
  if (tb_take_choice(decoder, "cta_group::1 cta_group::2") == 1) op->flags |= PAIRS;
  if (from != TB_GLOBAL) op->flags |= FROM_SHARED;
  tb_take_address(decoder, op->space);
  take_global_side(decoder, op);
  if (!op->input_type) tb_take_input(decoder, TB_U32);
  tb_take_address(decoder, op->space);
  decode_offsets(decoder, op);
  if (op->flags & MULTICASTS) tb_take_input(decoder, TB_B16);
  op->run = load;
}

static void decode_store(tb_decoder *decoder, tb_instruction *op) {
  if (!tb_take(decoder, "bulk_group") || op->flags & IM2COL) tb_refuse(decoder, NULL);
  if (op->flags & REDUCES) op->variant = tb_take_atomic(decoder);
  if (op->flags & REDUCES && !op->input_type) op->type = (uint8_t)tb_take_type(decoder);
  if (op->flags & REDUCES && !op->input_type &&
      (tb_scalar_bytes(op->type) < 2 || tb_scalar_bytes(op->type) > 8))
    tb_refuse(decoder, "it has no form for this type");
  take_global_side(decoder, op);
  tb_take_address(decoder, TB_SHARED);
  if (!op->input_type) tb_take_input(decoder, TB_U32);
  op->run = store;
}

void tb_decode_bulk_copy(tb_decoder *decoder, tb_instruction *op) {
  tb_require_arch(decoder, 90);
  if (tb_decode_group_control(decoder, op, true)) return;
  if (tb_take(decoder, "im2col::w im2col::w::128 im2col_no_offs"))
    tb_refuse(decoder, "of the im2col modes it has only the plain loads");
  if (tb_take(decoder, "reduce")) op->flags |= REDUCES;
  if (tb_take(decoder, "tensor")) {
    op->input_type = (uint8_t)(1 + tb_take_choice(decoder, "1d 2d 3d 4d 5d"));
    if (!op->input_type) tb_refuse(decoder, "it names no rank");
    if (tb_take_choice(decoder, "tile im2col") == 1) op->flags |= IM2COL;
    if (op->input_type == 2 && !op->flags && tb_take(decoder, "tile::gather4 tile::scatter4")) {
      tb_require_arch(decoder, 100);
      op->flags = FOUR_ROWS;
      op->input_type = 1 + 4;
    }
  }
  const bool has_policy = tb_take_cache_hints(decoder);
  op->space = (uint8_t)tb_take_space(decoder);
  const tb_state_space from = tb_take_space(decoder);
  if (tb_take(decoder, "prefetch") && tb_take(decoder, "L2")) {
    take_global_side(decoder, op);
    if (!op->input_type) tb_take_input(decoder, TB_U32);
    decode_offsets(decoder, op);
    op->run = prefetch;
  } else if (op->space == TB_GLOBAL && from == TB_SHARED) {
    decode_store(decoder, op);
  } else if ((op->space == TB_SHARED || op->space == TB_CLUSTER_SHARED) &&
             (from == TB_GLOBAL || from == TB_SHARED)) {
    decode_load(decoder, op, from);
  } else {
    tb_refuse(decoder, NULL);
  }
  if (has_policy) tb_take_input(decoder, TB_B64);
}

/* ---- st.async ---- */

static void store_async(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  tb_warp_access access;
  tb_access_start(&access, warp, op->operands[0], op->variant);
  tb_access_from_registers(warp, &access, lanes, op->operands + 1, op->count - 2u);
  TB_EACH_LANE(lane, lanes) {
    const tb_shared_place to =
        tb_shared_find(warp, lane, op->space, access.addresses[lane], access.bytes, access.bytes);
    const tb_actor actor = tb_mbarrier_start_copy(
        warp, lane, tb_mbarrier_of(warp, lane, op->space, op->operands[op->count - 1]), access.bytes);
    tb_memory_write(&actor, to.memory, to.offset, access.bytes, access.data + lane * access.bytes,
                    access.undefined >> lane & 1 ? access.origins + lane * access.bytes : NULL);
  }
  finish_if_early(warp);
}

void tb_decode_async_store(tb_decoder *decoder, tb_instruction *op) {
  tb_require_arch(decoder, 90);
  tb_take_ordering(decoder);
  if (!tb_take(decoder, "mbarrier::complete_tx::bytes")) tb_refuse(decoder, NULL);
  const uint32_t count = 1u << (1 + tb_take_choice(decoder, "v2 v4"));
  const tb_scalar type = tb_take_type(decoder);
  op->variant = count * tb_scalar_bytes(type);
  op->space = (uint8_t)tb_take_address(decoder, tb_take_space(decoder));
  if (tb_take_data(decoder, type) != count || tb_scalar_bytes(type) < 4 || op->variant > PIECE_BYTES)
    tb_refuse(decoder, "it has no form for this type");
  tb_take_address(decoder, op->space);
  op->flow = TB_ACTS;
  op->run = store_async;
}
