/* tcgen05's allocation, loads and stores. */
#include "simulator/instructions/tensor_memory.h"

#include "base/arithmetic.h"
#include "simulator/instructions/copy.h"

enum { GROUP_COLUMNS = 32, LANE_BYTES = 4 * TB_TENSOR_COLUMNS, LANE_SHIFT = 16 };
enum { STORES = 1, IN_HALVES = 2, PAIRS = 4 };

/* The groups that hold these columns, which must lie in tensor memory. */
static uint32_t groups_of(uint32_t first, uint32_t columns) {
  return (2u << (first + columns - 1) / GROUP_COLUMNS) - (1u << first / GROUP_COLUMNS);
}

uint32_t tb_tensor_offset(const tb_warp *warp, uint32_t lane, const tb_block *block, uint32_t address,
                          uint32_t columns) {
  const uint32_t row = address >> LANE_SHIFT, column = address & 0xffff;
  if (row >= TB_TENSOR_LANES || column + columns > TB_TENSOR_COLUMNS ||
      groups_of(column, columns) & ~block->allocated_columns)
    tb_fault(TB_RULE_TENSOR_MEMORY, warp, lane,
             "touches columns %u to %u of lane %u of tensor memory, which are not allocated", column,
             column + columns - 1, row);
  return row * LANE_BYTES + 4 * column;
}

/* ---- Allocation ---- */

static uint32_t count_of(const tb_warp *warp, const tb_instruction *op) {
  const uint32_t columns = tb_word(warp, op->operands[1], 0);
  if (columns < GROUP_COLUMNS || columns > TB_TENSOR_COLUMNS || columns & (columns - 1))
    tb_fault(TB_RULE_TENSOR_MEMORY, warp, 0,
             "names %u columns of tensor memory, not a power of two from 32 to 512", columns);
  return columns;
}

static tb_block *pair_of(const tb_warp *warp) {
  if (warp->machine->blocks_per_cluster % 2)
    tb_fault(TB_RULE_ABSENT_PEER, warp, 0, "uses .cta_group::2, but its cluster is not made of pairs");
  return &warp->cluster->blocks[warp->block->rank ^ 1];
}

static void take_columns(const tb_warp *warp, tb_block *block, uint32_t groups) {
  if (!block->tensor_memory.data)
    tb_memory_start(&block->tensor_memory, block, &warp->cluster->arena, "tensor memory",
                    TB_TENSOR_LANES * LANE_BYTES);
  block->allocated_columns |= groups;
  block->promised_columns |= groups;
}

/* A pair allocates as one, so the first of its blocks to ask takes the columns for both. */
static void allocate(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  tb_block *block = warp->block, *peer = op->flags & PAIRS ? pair_of(warp) : block;
  const uint32_t columns = count_of(warp, op), taken = block->allocated_columns | peer->allocated_columns;
  if (block->may_not_allocate)
    tb_fault(TB_RULE_TENSOR_MEMORY, warp, 0, "allocates tensor memory after tcgen05.relinquish_alloc_permit");
  uint32_t first = 0;
  if (block->promised_columns) {
    first = tb_first_lane(block->promised_columns) * GROUP_COLUMNS;
  } else {
    while (first < TB_TENSOR_COLUMNS && groups_of(first, columns) & taken) first += columns;
    if (first == TB_TENSOR_COLUMNS) {
      tb_repeat_later(warp, lanes);
      return;
    }
    take_columns(warp, block, groups_of(first, columns));
    take_columns(warp, peer, groups_of(first, columns));
  }
  block->promised_columns &= ~groups_of(first, columns);
  const tb_actor actor = tb_actor_now(warp, 0, TB_COLLECTIVE);
  const tb_shared_place place =
      tb_shared_find(warp, 0, op->space, tb_address(warp, op->operands[0], 0), 4, 4);
  tb_memory_write(&actor, place.memory, place.offset, 4, &first, NULL);
}

/* Another block may get the columns at once, so this counts as overwriting them. */
static void deallocate(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)lanes;
  const uint32_t columns = count_of(warp, op), first = tb_word(warp, op->operands[0], 0);
  const uint32_t offset = tb_tensor_offset(warp, 0, warp->block, first, columns) % LANE_BYTES;
  const tb_actor actor = {warp, 0, true, tb_stamp_now(warp, 0, TB_TENSOR)};
  uint8_t junk[LANE_BYTES], origins[LANE_BYTES];
  memset(junk, 0xff, sizeof junk);
  memset(origins, TB_NEVER_WRITTEN, sizeof origins);
  for (uint32_t row = 0; row < TB_TENSOR_LANES; row++)
    tb_memory_write(&actor, &warp->block->tensor_memory, row * LANE_BYTES + offset, 4 * columns, junk,
                    origins);
  warp->block->allocated_columns &= ~groups_of(offset / 4, columns);
  warp->machine->events++;
}

static void relinquish(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)op, (void)lanes;
  warp->block->may_not_allocate = true;
}

/* ---- Loads and stores. The variant is the shape, and `target` the distance between the halves of 16x32bx2.
 * ---- */

enum { SHAPE_32X32, SHAPE_16X32X2, SHAPE_16X64, SHAPE_16X128, SHAPE_16X256 };

/* What one instruction moves: 32 or 16 runs of words, each in one lane of tensor memory. */
typedef struct {
  uint32_t runs, words, undefined;
  uint32_t data[TB_LANES * TB_TENSOR_COLUMNS / 2], origins[TB_LANES * TB_TENSOR_COLUMNS / 2];
} patch;

static uint32_t register_count(const tb_instruction *op) { return op->count - 1u; }

/* The first word of a lane's register. With 16-bit values, the next word holds its upper half. */
static uint32_t word_of(const tb_instruction *op, const patch *p, uint32_t lane, uint32_t i) {
  uint32_t run = lane, word = i;
  if (op->variant == SHAPE_16X64) run = lane / 4 + lane % 2 * 8, word = lane / 2 % 2 + 2 * i;
  if (op->variant == SHAPE_16X128) run = lane / 4 + i % 2 * 8, word = lane % 4 + i / 2 * 4;
  if (op->variant == SHAPE_16X256) run = lane / 4 + i / 2 % 2 * 8, word = lane % 4 * 2 + i % 2 + i / 4 * 8;
  return run * p->words + (op->flags & IN_HALVES ? 2 * word : word);
}

/* Checks the runs, and notes them as in flight. */
static const tb_pending *start_transfer(tb_warp *warp, const tb_instruction *op, patch *p) {
  /* Kernels that work on a B200 count a pair's lanes up to 255, so the upper bits are ignored. DeepGEMM's
   * give every warp the first quarter's lanes, and get the warp's own. */
  const uint32_t own = warp->index % TB_WARPGROUP_WARPS * TB_LANES;
  uint32_t address =
      (uint32_t)tb_address(warp, op->operands[op->results], 0) % (TB_TENSOR_LANES << LANE_SHIFT);
  if (address >> LANE_SHIFT < TB_LANES) address += own << LANE_SHIFT;
  const uint32_t first = address >> LANE_SHIFT;
  p->runs = op->variant <= SHAPE_16X32X2 ? 32 : 16;
  p->words = register_count(op) * TB_LANES / p->runs * (op->flags & IN_HALVES ? 2 : 1);
  p->undefined = 0;
  const uint32_t rows = op->variant == SHAPE_32X32 ? 32 : 16;
  if (first < own || first + rows > own + TB_LANES)
    tb_fault(TB_RULE_TENSOR_MEMORY, warp, 0,
             "touches lanes %u to %u of tensor memory, but its warp may touch only %u to %u", first,
             first + rows - 1, own, own + TB_LANES - 1);
  /* A warp's loads and stores keep their order, which CUTLASS's stream-K relies on. */
  tb_finish_groups(warp, op->flags & STORES ? &warp->tensor_loads : &warp->tensor_stores, UINT32_MAX, -1);
  tb_pending *pending =
      tb_add_pending(warp, op->flags & STORES ? &warp->tensor_stores : &warp->tensor_loads,
                     UINT32_MAX >> (TB_LANES - p->runs),
                     tb_make_stamp(TB_TENSOR, warp->agent, TB_UNFINISHED, op->site), 4 * p->words);
  for (uint32_t run = 0; run < p->runs; run++)
    pending->offsets[run] = tb_tensor_offset(
        warp, run, warp->block, address + (run % rows << LANE_SHIFT) + run / rows * op->target, p->words);
  return pending;
}

static tb_actor actor_of(tb_warp *warp, const tb_pending *pending, uint32_t run) {
  return (tb_actor){warp, run, true, pending->stamp | run << TB_LANE_SHIFT};
}

static uint32_t join_words(const tb_instruction *op, const uint32_t *words) {
  return op->flags & IN_HALVES ? (words[0] & 0xffff) | words[1] << 16 : words[0];
}

static void load(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)lanes;
  tb_memory *memory = &warp->block->tensor_memory;
  patch p;
  const tb_pending *pending = start_transfer(warp, op, &p);
  for (uint32_t run = 0; run < p.runs; run++) {
    const tb_actor actor = actor_of(warp, pending, run);
    memcpy(p.data + run * p.words, memory->data + pending->offsets[run], pending->bytes);
    if (tb_memory_read(&actor, memory, pending->offsets[run], pending->bytes,
                       (uint8_t *)(p.origins + run * p.words)))
      p.undefined |= 1u << run;
  }
  for (uint32_t i = 0; i < op->results; i++)
    TB_ALL_LANES(lane) {
      const uint32_t word = word_of(op, &p, lane, i);
      tb_words(warp, op->operands[i])[lane] = join_words(op, p.data + word);
      if (!p.undefined || !(p.undefined >> word / p.words & 1)) continue;
      const uint32_t origins = join_words(op, p.origins + word);
      tb_mark_from_origins(warp, op->operands[i], lane, (const uint8_t *)&origins, 4);
    }
}

static void store(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)lanes;
  patch p;
  const tb_pending *pending = start_transfer(warp, op, &p);
  for (uint32_t i = 0; i < register_count(op); i++)
    TB_ALL_LANES(lane) {
      const uint32_t word = word_of(op, &p, lane, i);
      uint32_t value = tb_words(warp, op->operands[1 + i])[lane], origins = 0;
      if (warp->marks)
        p.undefined |= tb_mark_to_origins(warp, op->operands[1 + i], lane, (uint8_t *)&origins, 4);
      if (op->flags & IN_HALVES) {
        p.data[word + 1] = value >> 16, value &= 0xffff;
        p.origins[word + 1] = origins >> 16, origins &= 0xffff;
      }
      p.data[word] = value;
      p.origins[word] = origins;
    }
  for (uint32_t run = 0; run < p.runs; run++) {
    const tb_actor actor = actor_of(warp, pending, run);
    tb_memory_write(&actor, &warp->block->tensor_memory, pending->offsets[run], pending->bytes,
                    p.data + run * p.words,
                    p.undefined ? (const uint8_t *)(p.origins + run * p.words) : NULL);
  }
}

/* The whole warp waits, so any of its lanes may then tell others. */
static void wait_for_transfers(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  tb_finish_groups(warp, op->flags & STORES ? &warp->tensor_stores : &warp->tensor_loads, lanes, -1);
  tb_clock_publish(warp, lanes, warp->clock);
}

static void decode_transfer(tb_decoder *decoder, tb_instruction *op) {
  const int shape = tb_take_choice(decoder, "32x32b 16x32bx2 16x64b 16x128b 16x256b");
  uint32_t repeats;
  if (shape < 0 || !tb_take_numbers(decoder, "x#", &repeats)) tb_refuse(decoder, NULL);
  op->variant = (uint32_t)shape;
  if (tb_take(decoder, op->flags & STORES ? "unpack::16b" : "pack::16b")) op->flags |= IN_HALVES;
  if (!(op->flags & STORES)) tb_take_results(decoder, TB_B32);
  tb_take_address(decoder, TB_GENERIC);
  if (shape == SHAPE_16X32X2) op->target = (uint16_t)tb_take_immediate(decoder);
  if (op->flags & STORES) tb_take_data(decoder, TB_B32);
  if (register_count(op) > 128 ||
      register_count(op) != repeats << (shape > SHAPE_16X64 ? shape - SHAPE_16X64 : 0))
    tb_refuse(decoder, "its vector has the wrong length");
}

bool tb_decode_tensor_memory(tb_decoder *decoder, tb_instruction *op) {
  enum { LOAD, STORE, WAIT_FOR_LOADS, WAIT_FOR_STORES, ALLOCATE, DEALLOCATE, RELINQUISH };
  static tb_handler *const handlers[] = {load,     store,      wait_for_transfers, wait_for_transfers,
                                         allocate, deallocate, relinquish};
  const int form = tb_take_choice(decoder, "ld st wait::ld wait::st alloc dealloc relinquish_alloc_permit");
  if (form < 0) return false;
  while (tb_take(decoder, "sync aligned b32 cta_group::1")) {
  }
  op->flags = form == STORE || form == WAIT_FOR_STORES ? STORES : 0;
  if (tb_take(decoder, "cta_group::2")) op->flags |= PAIRS;
  op->loads_tensor_memory = form == LOAD;
  if (form <= STORE) decode_transfer(decoder, op);
  if (form == ALLOCATE) op->space = (uint8_t)tb_take_address(decoder, tb_take_space(decoder));
  if (form == DEALLOCATE) tb_take_input(decoder, TB_B32);
  if (form == ALLOCATE || form == DEALLOCATE) tb_take_input(decoder, TB_B32);
  op->control = TB_WHOLE_WARP;
  op->run = handlers[form];
  return true;
}
