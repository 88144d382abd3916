/* Twins of the tensor copies. Every rule is checked when a copy is issued; only its data may move later. */
#include "simulator/twins.h"

#include "base/arithmetic.h"
#include "simulator/global.h"
#include "simulator/report.h"
#include "simulator/shared.h"

#include <inttypes.h>
#include <string.h>

enum { MAP_BYTES = 128, PIECE_BYTES = 16, SHARED_ALIGNMENT = 128, MOST_BOX_LINES = 256 };
static const uint64_t map_signature = 0x70616d726f736e65u;

typedef struct {
  uint64_t signature;
  tb_tensor_shape shape;
} tensor_map;
_Static_assert(sizeof(tensor_map) <= MAP_BYTES, "a map has 128 bytes");

static tilebed_status check_field(const char *name, int64_t value, int64_t least, int64_t most,
                                  int64_t unit) {
  if (value >= least && value <= most && value % unit == 0) return TILEBED_OK;
  return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                 "a tensor map's %s is %" PRId64 ", but must be a multiple of %" PRId64 " from %" PRId64
                 " to %" PRId64,
                 name, value, unit, least, most);
}

tilebed_status tb_tma_encode(const tb_tensor_shape *shape, void *map) {
  const int64_t longest = INT64_C(1) << 32, widest = (INT64_C(1) << 40) - PIECE_BYTES;
  TB_TRY(check_field("address", (intptr_t)map, 1, INT64_MAX, MAP_BYTES));
  TB_TRY(check_field("base", (intptr_t)shape->base, 1, INT64_MAX, PIECE_BYTES));
  TB_TRY(check_field("line_length", shape->line_length, 1, longest, 1));
  TB_TRY(check_field("lines", shape->lines, 1, longest, 1));
  TB_TRY(check_field("matrices", shape->matrices, 1, longest, 1));
  TB_TRY(check_field("line_stride_bytes", shape->line_stride_bytes, 0, widest, PIECE_BYTES));
  TB_TRY(check_field("matrix_stride_bytes", shape->matrix_stride_bytes, 0, widest, PIECE_BYTES));
  TB_TRY(check_field("box_lines", shape->box_lines, 1, MOST_BOX_LINES, 1));
  const int element = shape->element_bytes, swizzle = shape->swizzle_bytes;
  if (element < 1 || 8 % element != 0 || swizzle < 32 || 128 % swizzle != 0)
    return TB_FAIL(
        TILEBED_INVALID_ARGUMENT,
        "a tensor map has element_bytes %d and swizzle_bytes %d, but takes 1, 2, 4 or 8 and 32, 64 or 128",
        element, swizzle);
  memset(map, 0, MAP_BYTES);
  *(tensor_map *)map = (tensor_map){map_signature, *shape};
  return TILEBED_OK;
}

/* A box on its way between a tensor and one block's shared memory. */
typedef struct {
  tb_tensor_shape shape;
  tb_box box;
  tb_block *block;
  uint32_t address;
  bool stores;
  tb_mbarrier *barrier; /* of a load */
  tb_stamp stamp;       /* of a store, */
  uint32_t group;       /* and its group */
} transfer;

static uint32_t box_bytes(const transfer *copy) {
  return (uint32_t)(copy->shape.swizzle_bytes * copy->shape.box_lines);
}

/* The part of one of the box's lines that lies in the tensor: its bytes `first` up to `end`. */
typedef struct {
  uint8_t *global; /* of byte `first` */
  int64_t first, end;
} span;

static span span_of(const transfer *copy, int box_line) {
  const tb_tensor_shape *shape = &copy->shape;
  const int64_t line = (int64_t)copy->box.line + box_line, matrix = copy->box.matrix;
  const int64_t start = (int64_t)copy->box.x * shape->element_bytes;
  const int64_t length = shape->line_length * shape->element_bytes;
  /* A store is clipped only in whole pieces, and so overwrites whatever follows a ragged line. */
  const int64_t limit = copy->stores ? tb_round_up(length, PIECE_BYTES) : length;
  const int64_t first = TB_MAX(-start, 0), end = TB_MIN(limit - start, shape->swizzle_bytes);
  if (line < 0 || line >= shape->lines || matrix < 0 || matrix >= shape->matrices || first >= end)
    return (span){0};
  const int64_t offset =
      matrix * shape->matrix_stride_bytes + line * shape->line_stride_bytes + start + first;
  return (span){(uint8_t *)shape->base + offset, first, end};
}

/* To nearest even, as an H100 does it. */
static void round_to_tf32(uint32_t *words, uint32_t count) {
  for (uint32_t *x = words; x < words + count; x++)
    *x = (*x & 0x7fffffffu) > 0x7f800000u ? 0x7fffe000u : (*x + 0xfffu + (*x >> 13 & 1)) & 0xffffe000u;
}

static void move(const transfer *copy) {
  const uint32_t width = (uint32_t)copy->shape.swizzle_bytes;
  if (!copy->stores) memset(tb_shared_data(copy->block, copy->address), 0, box_bytes(copy));
  for (int line = 0; line < copy->shape.box_lines; line++) {
    const span inside = span_of(copy, line);
    for (int64_t byte = inside.first; byte < inside.end; byte += PIECE_BYTES) {
      const uint32_t address = tb_swizzle(copy->address + (uint32_t)line * width + (uint32_t)byte, width);
      uint8_t *shared = tb_shared_data(copy->block, address), *global = inside.global + (byte - inside.first);
      if (copy->stores)
        memcpy(global, shared, PIECE_BYTES);
      else if (byte + PIECE_BYTES <= inside.end)
        memcpy(shared, global, PIECE_BYTES);
      else
        memcpy(shared, global, (size_t)(inside.end - byte));
    }
  }
  if (!copy->stores && copy->shape.rounds_to_tf32)
    round_to_tf32((uint32_t *)tb_shared_data(copy->block, copy->address), box_bytes(copy) / 4);
}

static const tb_tensor_shape *shape_of(const tb_thread *thread, const void *map) {
  const uintptr_t offset = (uintptr_t)map - (uintptr_t)tb_gpu->job.parameters;
  tb_global_check_alignment(thread, map, MAP_BYTES / 2);
  if (offset >= tb_gpu->job.entry->parameter_bytes) tb_global_check_range(thread, map, MAP_BYTES, false);
  if (((const tensor_map *)map)->signature != map_signature)
    tb_report(TB_RULE_BAD_OPERAND, thread, "uses a tensor map that was never encoded");
  return &((const tensor_map *)map)->shape;
}

static const tb_tensor_shape *checked_shape(const tb_thread *thread, tb_box box) {
  const tb_tensor_shape *shape = shape_of(thread, box.map);
  if ((int64_t)box.x * shape->element_bytes % PIECE_BYTES != 0)
    tb_report(TB_RULE_MISALIGNED, thread, "starts a box at element %d, which is not a multiple of 16 bytes",
              box.x);
  return shape;
}

static transfer checked_transfer(const tb_thread *thread, uint32_t address, tb_box box, bool stores) {
  const transfer copy = {*checked_shape(thread, box), box, thread->block, address, .stores = stores};
  tb_shared_check_address(thread, address, box_bytes(&copy), SHARED_ALIGNMENT);
  if (stores && (box.x < 0 || box.line < 0 || box.matrix < 0))
    tb_report(TB_RULE_BAD_OPERAND, thread, "stores a box at negative coordinates (%d, %d, %d)", box.x,
              box.line, box.matrix);
  for (int line = 0; line < copy.shape.box_lines; line++) {
    const span inside = span_of(&copy, line);
    if (inside.global) tb_global_check(thread, inside.global, (size_t)(inside.end - inside.first), stores);
  }
  return copy;
}

static void prefetch_map(const void *map, const char *site) { shape_of(tb_thread_at(site), map); }
static void prefetch(tb_box box, const char *site) { checked_shape(tb_thread_at(site), box); }

static void prefetch_run(const void *first, int bytes, const char *site) {
  const tb_thread *thread = tb_thread_at(site);
  if (bytes <= 0 || bytes % 16)
    tb_report(TB_RULE_BAD_OPERAND, thread, "prefetches %d bytes, which is no multiple of 16", bytes);
  tb_global_check_alignment(thread, first, 16);
  tb_global_check_range(thread, first, (size_t)bytes, false);
}

bool tb_tma_finish_load(void) {
  const transfer *copy = tb_queue_oldest(&tb_gpu->loads, sizeof *copy);
  if (!copy) return false;
  tb_gpu->loads.head++;
  move(copy);
  tb_mbarrier_finish_copy(copy->block, copy->barrier, (int)box_bytes(copy));
  return true;
}

static void load_multicast(uint32_t to, tb_box box, uint32_t barrier, unsigned ranks, const char *site) {
  const tb_thread *thread = tb_thread_at(site);
  transfer copy = checked_transfer(thread, to, box, false);
  for (; ranks; ranks &= ranks - 1) {
    copy.block = tb_peer(thread, __builtin_ctz(ranks));
    copy.barrier = tb_mbarrier_start_copy(thread, copy.block, barrier);
    tb_shared_write_async(thread, copy.block, to, box_bytes(&copy), copy.barrier->last_copy);
    *(transfer *)tb_queue_push(&tb_gpu->loads, sizeof copy) = copy;
    if (tb_gpu->early) tb_tma_finish_load();
  }
}

static void load(uint32_t to, tb_box box, uint32_t barrier, const char *site) {
  load_multicast(to, box, barrier, 1u << tb_gpu->running->block->rank, site);
}

static void store(uint32_t from, tb_box box, const char *site) {
  tb_thread *thread = tb_thread_at(site);
  transfer copy = checked_transfer(thread, from, box, true);
  copy.stamp = tb_make_stamp(TB_TMA_STORE, thread->agent, TB_UNFINISHED, site);
  copy.group = thread->stores.groups;
  tb_shared_read_async(thread, from, box_bytes(&copy), copy.stamp);
  *(transfer *)tb_queue_push(&thread->stores, sizeof copy) = copy;
  if (tb_gpu->early) move(&copy);
}

static void store_commit(void) { tb_gpu->running->stores.groups++; }

static void store_wait(int pending) {
  tb_thread *thread = tb_gpu->running;
  tb_queue *stores = &thread->stores;
  for (const transfer *copy; (copy = tb_queue_oldest(stores, sizeof *copy)); stores->head++) {
    if (!tb_queue_covers(stores, copy->group, pending)) break;
    if (!tb_gpu->early) move(copy);
    tb_shared_finish_read(copy->block, copy->address, box_bytes(copy), copy->stamp, thread->time);
  }
}

void tb_tma_check_exit(tb_thread *thread) {
  const transfer *copy = tb_queue_oldest(&thread->stores, sizeof *copy);
  if (copy)
    tb_report(TB_RULE_EXIT_IN_FLIGHT, tb_author(copy->stamp), "exits without waiting for this tensor store");
}

const tb_tma_calls tb_tma_twins = {
    .prefetch_map = prefetch_map,
    .prefetch = prefetch,
    .prefetch_run = prefetch_run,
    .load = load,
    .load_multicast = load_multicast,
    .store = store,
    .store_commit = store_commit,
    .store_wait = store_wait,
};
