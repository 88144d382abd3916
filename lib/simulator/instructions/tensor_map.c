/* Tensor maps: as the host encodes them, and as kernels change them. */
#include "simulator/instructions/tensor_map.h"

#include "base/arithmetic.h"

#include <inttypes.h>

enum {
  MAP_BYTES = 128,
  MAP_ALIGNMENT = 64,
  PIECE_BYTES = 16,
  MOST_BOX = 256,
  MOST_PIXELS = 1024,
  SIGNATURE = 0x6d74
};
_Static_assert(sizeof(tb_tensor_map) <= MAP_BYTES, "a map has 128 bytes");

tb_scalar tb_map_element(const tb_tensor_map *map) {
  static const tb_scalar types[TB_MAP_TYPES] = {TB_U8,  TB_U16, TB_U32,  TB_S32, TB_U64, TB_S64, TB_F16,
                                                TB_F32, TB_F64, TB_BF16, TB_F32, TB_F32, TB_F32};
  return types[map->type];
}

enum { WIDEST_SWIZZLE = 3, SWIZZLE_OF_WIDE_ATOMS = 4 };

tb_swizzling tb_map_swizzle(const tb_tensor_map *map) {
  return (tb_swizzling){(uint32_t)PIECE_BYTES << TB_MIN(map->swizzle, WIDEST_SWIZZLE),
                        map->swizzle == SWIZZLE_OF_WIDE_ATOMS};
}

static tilebed_status check_field(const char *name, uint64_t value, uint64_t least, uint64_t most,
                                  uint64_t unit) {
  if (value >= least && value <= most && value % unit == 0) return TILEBED_OK;
  return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                 "a tensor map's %s is %" PRIu64 ", but must be a multiple of %" PRIu64 " from %" PRIu64
                 " to %" PRIu64,
                 name, value, unit, least, most);
}

/* The corners share 16 bits among the spatial dimensions. */
static tilebed_status check_im2col(const tb_ptx_tensor *tensor) {
  TB_TRY(check_field("rank", tensor->rank, 3, TB_MOST_RANK, 1));
  TB_TRY(check_field("count of pixels", tensor->pixels, 1, MOST_PIXELS, 1));
  const int reach = 1 << (16 / (tensor->rank - 2) - 1);
  for (uint32_t i = 0; i < tensor->rank - 2; i++) {
    const int lower = tensor->lower_corner[i], upper = tensor->upper_corner[i];
    TB_REQUIRE(TB_MIN(lower, upper) >= -reach && TB_MAX(lower, upper) < reach,
               "an im2col map has the corners %d and %d, but at rank %u they must be from %d to %d", lower,
               upper, tensor->rank, -reach, reach - 1);
    TB_REQUIRE((int64_t)tensor->extents[i + 1] + upper > lower,
               "an im2col map's corners %d and %d leave no pixel between them", lower, upper);
  }
  return TILEBED_OK;
}

static tilebed_status check_map(const tb_tensor_map *map) {
  if (map->type >= TB_MAP_TYPES || map->interleave || map->swizzle > SWIZZLE_OF_WIDE_ATOMS)
    return TB_FAIL(TILEBED_UNSUPPORTED, "the simulator lacks tensor maps with interleaving, 4- or 6-bit "
                                        "types, or flipped or 64-byte swizzle atoms");
  /* CUTLASS's grouped GEMMs encode a null base, and replace it on the device. */
  TB_TRY(check_field("base", map->base, 0, INT64_MAX, PIECE_BYTES));
  TB_TRY(check_field("rank", map->rank, 1, TB_MOST_RANK, 1));
  TB_TRY(check_field("fill", map->fill, 0, tb_is_float(tb_map_element(map)), 1));
  for (uint32_t i = 0; i < map->rank; i++) {
    TB_TRY(check_field("extent", map->extents[i], 1, UINT64_C(1) << 32, 1));
    if (i)
      TB_TRY(check_field("stride in bytes", map->stride_bytes[i - 1], 0, (UINT64_C(1) << 40) - PIECE_BYTES,
                         PIECE_BYTES));
    TB_TRY(check_field("box", map->box[i], 1, MOST_BOX, 1));
    TB_TRY(check_field("element stride", map->element_strides[i], 1, 8, 1));
  }
  if (map->element_strides[0] > 1)
    return TB_FAIL(TILEBED_UNSUPPORTED,
                   "the simulator lacks an element stride in a tensor map's first dimension");
  return check_field("inner box in bytes", map->box[0] * tb_scalar_bytes(tb_map_element(map)), PIECE_BYTES,
                     map->swizzle ? tb_map_swizzle(map).width : 8 * MOST_BOX, PIECE_BYTES);
}

static uint8_t narrow(uint32_t value) { return (uint8_t)TB_MIN(value, UINT8_MAX); }
static uint16_t narrow_box(uint32_t value) { return (uint16_t)TB_MIN(value, UINT16_MAX); }

tilebed_status tb_ptx_encode_tensor_map(const tb_ptx_tensor *tensor, void *memory) {
  tb_tensor_map map = {.base = (uintptr_t)tensor->base,
                       .type = narrow(tensor->type),
                       .rank = narrow(tensor->rank),
                       .interleave = narrow(tensor->interleave),
                       .swizzle = narrow(tensor->swizzle),
                       .fill = narrow(tensor->fill),
                       .signature = SIGNATURE};
  memcpy(map.stride_bytes, tensor->stride_bytes, sizeof map.stride_bytes);
  memcpy(map.extents, tensor->extents, sizeof map.extents);
  for (int i = 0; i < TB_MOST_RANK; i++) map.box[i] = i && tensor->pixels ? 1 : narrow_box(tensor->box[i]);
  if (tensor->pixels) TB_TRY(check_im2col(tensor));
  map.pixels = (uint16_t)tensor->pixels;
  for (int i = 0; i < TB_MOST_RANK - 2; i++)
    map.lower_corner[i] = (int16_t)tensor->lower_corner[i],
    map.upper_corner[i] = (int16_t)tensor->upper_corner[i];
  for (int i = 0; i < TB_MOST_RANK; i++) map.element_strides[i] = narrow(tensor->element_strides[i]);
  TB_TRY(check_field("address", (uintptr_t)memory, 1, INT64_MAX, MAP_ALIGNMENT));
  TB_TRY(check_map(&map));
  memcpy(memset(memory, 0, MAP_BYTES), &map, sizeof map);
  return TILEBED_OK;
}

/* A map is not data, so a kernel may read it before griddepcontrol.wait. */
tb_tensor_map tb_read_tensor_map(tb_warp *warp, uint32_t lane, uint64_t address) {
  tb_global_check_alignment(warp, lane, address, MAP_ALIGNMENT);
  tb_regions_require(warp, lane, address, MAP_BYTES, false);
  tb_global_check_map(warp, lane, address);
  tb_tensor_map map;
  memcpy(&map, (const void *)(uintptr_t)address, sizeof map);
  if (map.signature != SIGNATURE)
    tb_fault(TB_RULE_BAD_OPERAND, warp, lane, "uses a tensor map that was never encoded");
  const tilebed_status status = check_map(&map);
  if (status == TILEBED_UNSUPPORTED) tb_lack(warp, "this kind of tensor map");
  if (status != TILEBED_OK)
    tb_fault(TB_RULE_BAD_OPERAND, warp, lane, "uses a faulty tensor map: %s", tilebed_last_error());
  return map;
}

/* ---- The instructions ---- */

enum { ADDRESS, RANK, BOX, EXTENT, STRIDE, ELEMENT_STRIDE, TYPE, INTERLEAVE, SWIZZLE, FILL };

/* Each of 32 lanes moves one word of a map. */
static void address_words(tb_warp_access *access, uint64_t address) {
  access->bytes = 4;
  access->undefined = 0;
  TB_ALL_LANES(lane) access->addresses[lane] = address + 4 * lane;
}

static void replace_field(tb_tensor_map *map, uint32_t field, uint32_t index, uint64_t value) {
  /* PTX numbers the types in another order than the driver. */
  static const uint8_t types[] = {0, 1, 2, 3, 4, 5, 6, 7, 10, 8, 9, 11, 12};
  switch (field) {
  case ADDRESS: map->base = value; break;
  case RANK: map->rank = narrow((uint32_t)value + 1); break;
  case BOX: map->box[index] = narrow_box((uint32_t)value); break;
  case EXTENT: map->extents[index] = value; break;
  case STRIDE: map->stride_bytes[index] = value; break;
  case ELEMENT_STRIDE: map->element_strides[index] = narrow((uint32_t)value); break;
  case TYPE: map->type = value < TB_COUNT(types) ? types[value] : UINT8_MAX; break;
  case INTERLEAVE: map->interleave = narrow((uint32_t)value); break;
  case SWIZZLE: map->swizzle = narrow((uint32_t)value); break;
  default: map->fill = narrow((uint32_t)value);
  }
  map->signature = SIGNATURE; /* a kernel may build a map from zeros */
}

static void replace(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, lanes) {
    tb_warp_access access;
    tb_tensor_map map;
    const tb_actor actor = tb_actor_now(warp, lane, TB_COLLECTIVE);
    address_words(&access, tb_address(warp, op->operands[0], lane));
    tb_load_lanes(actor, op->space, UINT32_MAX, &access);
    memcpy(&map, access.data, sizeof map);
    replace_field(&map, op->variant, op->flags, tb_value(warp, op->operands[1], lane));
    memcpy(access.data, &map, sizeof map);
    tb_store_lanes(actor, op->space, UINT32_MAX, &access);
  }
}

static void copy_and_fence(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  tb_warp_access access;
  const tb_actor actor = tb_actor_now(warp, 0, TB_COLLECTIVE);
  address_words(&access, tb_address(warp, op->operands[1], 0));
  tb_load_lanes(actor, TB_SHARED, lanes, &access);
  const uint32_t undefined = access.undefined;
  address_words(&access, tb_address(warp, op->operands[0], 0));
  access.undefined = undefined;
  tb_store_lanes(actor, TB_GLOBAL, lanes, &access);
}

static void decode_tensormap(tb_decoder *decoder, tb_instruction *op) {
  op->flow = TB_ACTS;
  if (tb_take(decoder, "cp_fenceproxy")) {
    tb_take_ordering(decoder);
    while (tb_take(decoder, "global shared::cta tensormap::generic sync aligned")) {
    }
    tb_take_address(decoder, TB_GLOBAL);
    tb_take_address(decoder, TB_SHARED);
    if (tb_take_immediate(decoder) != MAP_BYTES) tb_refuse(decoder, "a map has 128 bytes");
    op->control = TB_WHOLE_WARP;
    op->run = copy_and_fence;
    return;
  }
  const int field =
      tb_take_choice(decoder, "global_address rank box_dim global_dim global_stride element_stride elemtype "
                              "interleave_layout swizzle_mode fill_mode");
  if (field < 0 || !tb_take(decoder, "replace") || !tb_take(decoder, "tile") || !tb_take(decoder, "b1024"))
    tb_refuse(decoder, NULL);
  op->variant = (uint32_t)field;
  op->space = (uint8_t)tb_take_address(decoder, tb_take_space(decoder));
  if (field >= BOX && field <= ELEMENT_STRIDE) op->flags = (uint32_t)tb_take_immediate(decoder);
  if (op->flags >= TB_MOST_RANK - (field == STRIDE ? 1u : 0u))
    tb_refuse(decoder, "a map has no such dimension");
  tb_take_input(decoder, tb_take_type(decoder));
  op->run = replace;
}

const tb_opcode tb_tensor_map_opcodes[] = {{"tensormap", decode_tensormap, 0, 90}, {0}};
