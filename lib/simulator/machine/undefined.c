#include "simulator/machine/undefined.h"

#include "base/arithmetic.h"
#include "simulator/machine/registers.h"

#include <stdio.h>

enum { MOST_SUSPECTS = 1 << 21, ORIGIN_BITS = 0xff00 };

/* ---- Origins ---- */

uint8_t tb_origin_for(tb_machine *machine, tb_rule rule, tb_stamp own, tb_stamp other, tb_origin **fresh) {
  const uint64_t places =
      tb_place_key(tb_instruction_of(machine, own)) << 32 | tb_place_key(tb_instruction_of(machine, other));
  *fresh = NULL;
  uint64_t origin = tb_map_get(&machine->origin_numbers, rule, places);
  if (origin) return (uint8_t)origin;

  /* The first race is the likeliest cause, and gets the largest number. Once all are taken, the last is
   * shared. */
  const bool unwritten = rule == TB_RULE_UNWRITTEN || rule == TB_RULE_DIVERGENCE;
  uint32_t *count = unwritten ? &machine->unwritten_origins : &machine->race_origins;
  const bool has_room = *count < (unwritten ? TB_FIRST_RACE_ORIGIN - 2 : TB_ORIGINS - TB_FIRST_RACE_ORIGIN);
  *count += has_room;
  origin = unwritten ? TB_NEVER_WRITTEN + *count : TB_ORIGINS - *count;
  tb_map_set(&machine->global.arena, &machine->origin_numbers, rule, places, origin);
  if (has_room) {
    *fresh = &machine->origins[origin];
    (*fresh)->rule = rule;
  }
  return (uint8_t)origin;
}

void tb_report_if_strict(tb_machine *machine, uint8_t origin) {
  if (!machine->job.strict || origin < TB_FIRST_RACE_ORIGIN) return;
  machine->is_final = true;
  tb_stop(machine, machine->origins[origin].rule, "%s", machine->origins[origin].text);
}

void tb_report_use(tb_machine *machine, uint8_t origin, const char *use) {
  machine->is_final = origin >= TB_FIRST_RACE_ORIGIN;
  tb_stop(machine, machine->origins[origin].rule, "%s; the value reaches %s", machine->origins[origin].text,
          use);
}

/* A warp's asynchronous read gets its time only when it is waited for, so it is known without. */
static uint64_t suspect_key(const tb_machine *machine, tb_stamp read) {
  const bool timed_later = tb_stamp_kind(read) >= TB_BULK && tb_stamp_agent(read) < machine->warp_count;
  return (timed_later ? tb_stamp_with_time(read, 0) : read) >> TB_KIND_SHIFT;
}

void tb_add_suspect(tb_machine *machine, uint64_t place, tb_stamp read, tb_deed write) {
  if (machine->replaying || machine->suspects.count == MOST_SUSPECTS || tb_find_suspect(machine, place, read))
    return;
  tb_deed *kept = tb_arena_take(&machine->suspects_arena, sizeof *kept);
  *kept = write;
  tb_map_set(&machine->suspects_arena, &machine->suspects, place, suspect_key(machine, read),
             (uintptr_t)kept);
}

const tb_deed *tb_find_suspect(const tb_machine *machine, uint64_t place, tb_stamp read) {
  return (const tb_deed *)(uintptr_t)tb_map_get(&machine->suspects, place, suspect_key(machine, read));
}

/* ---- Marks ---- */

tb_mark *tb_marks_of(tb_warp *warp, tb_operand operand) {
  if (!warp->marks)
    warp->marks = tb_arena_take(&warp->cluster->arena, warp->machine->job.code->slots * sizeof *warp->marks);
  return warp->marks[operand.slot];
}

void tb_mark_from_origins(tb_warp *warp, tb_operand operand, uint32_t lane, const uint8_t *origins,
                          uint32_t bytes) {
  uint32_t origin = 0, undefined = 0;
  for (uint32_t i = 0; i < bytes; i++) {
    origin = TB_MAX(origin, origins[i]);
    undefined |= (uint32_t)(origins[i] != 0) << i % 8;
  }
  tb_marks_of(warp, operand)[lane] = tb_make_mark(origin, undefined);
}

bool tb_mark_to_origins(const tb_warp *warp, tb_operand operand, uint32_t lane, uint8_t *origins,
                        uint32_t bytes) {
  const tb_mark mark = warp->marks[operand.slot][lane];
  for (uint32_t i = 0; i < bytes; i++) origins[i] = mark >> i % 8 & 1 ? tb_mark_origin(mark) : 0;
  return mark != 0;
}

/* ---- Flows ---- */

TB_INLINE uint32_t marked_lanes(const tb_mark *marks) {
  tb_mark any = 0;
  TB_ALL_LANES(lane) any |= marks[lane];
  uint32_t lanes = 0;
  if (any)
    TB_ALL_LANES(lane) lanes |= marks[lane] ? tb_lane_bits[lane] : 0;
  return lanes;
}

/* Sets the undefined bytes of `lanes` of a result, given the largest mark among the inputs of each. */
TB_INLINE void mark_result(tb_warp *warp, tb_operand result, uint32_t lanes, const tb_mark *largest,
                           const tb_mark *bytes) {
  const tb_mark width = (tb_mark)tb_all_bytes(result);
  tb_mark fresh[TB_LANES], *marks = warp->marks[result.slot];
  TB_ALL_LANES(lane) {
    const tb_mark undefined = bytes[lane] & width;
    fresh[lane] = undefined && largest[lane] ? (tb_mark)((largest[lane] & ORIGIN_BITS) | undefined) : 0;
  }
  if (lanes == UINT32_MAX)
    memcpy(marks, fresh, sizeof fresh);
  else
    TB_EACH_LANE(lane, lanes) marks[lane] = fresh[lane];
}

static uint64_t spread_bytes(uint32_t set) {
  uint64_t bits = 0;
  for (uint32_t i = 0; i < 8; i++) bits |= (uint64_t)(set >> i & 1) * 0xff << 8 * i;
  return bits;
}

static tb_mark nonzero_bytes(uint64_t bits) {
  uint32_t set = 0;
  for (uint32_t i = 0; i < 8; i++) set |= (uint32_t)((bits >> 8 * i & 0xff) != 0) << i;
  return (tb_mark)set;
}

/* Runs the instruction itself on scratch registers whose set bits are the undefined bits of its data. */
static void move_marks(tb_warp *warp, const tb_instruction *op, uint32_t lanes, const tb_mark *largest) {
  tb_operand operands[TB_MOST_PURE_OPERANDS];
  tb_instruction copy = *op;
  copy.operands = operands;
  tb_mark directed[TB_LANES] = {0};
  for (uint32_t i = 0; i < op->count; i++) {
    const tb_mark *marks = warp->marks[op->operands[i].slot];
    operands[i] = op->operands[i];
    if (i >= op->results && !operands[i].is_data) {
      TB_ALL_LANES(lane) directed[lane] |= marks[lane] ? 0xff : 0;
      continue;
    }
    operands[i].slot = (uint16_t)(warp->machine->job.code->slots - TB_SCRATCH_SLOTS + 4 * i);
    if (i < op->results) continue;
    memset(tb_register(warp, operands[i]), 0, 4 * TB_SLOT_BYTES);
    TB_EACH_LANE(lane, marked_lanes(marks)) tb_set_value(warp, operands[i], lane, spread_bytes(marks[lane]));
  }
  op->run(warp, &copy, lanes);
  for (uint32_t i = 0; i < op->results; i++) {
    tb_mark bytes[TB_LANES] = {0};
    TB_EACH_LANE(lane, lanes & marked_lanes(largest))
      bytes[lane] = nonzero_bytes(tb_value(warp, operands[i], lane)) | directed[lane];
    mark_result(warp, op->operands[i], lanes, largest, bytes);
  }
}

/* The bytes in which neither input of an `and` is a defined zero. */
static tb_mark unmasked_bytes(const tb_warp *warp, const tb_instruction *op, uint32_t lane) {
  tb_mark bytes = 0xff;
  for (int i = 1; i <= 2; i++) {
    const uint64_t deciding = op->variant; /* `or` of predicates is decided by a 1 */
    bytes &= nonzero_bytes(tb_value(warp, op->operands[i], lane) ^ deciding) |
             warp->marks[op->operands[i].slot][lane];
  }
  return bytes;
}

TB_INLINE void flow(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  tb_mark largest[TB_LANES] = {0}, bytes[TB_LANES] = {0}, any = 0;
  for (uint32_t i = op->results; i < op->count; i++) {
    const tb_mark *marks = warp->marks[op->operands[i].slot];
    TB_ALL_LANES(lane) largest[lane] = TB_MAX(largest[lane], marks[lane]);
    TB_ALL_LANES(lane) bytes[lane] |= marks[lane];
  }
  TB_ALL_LANES(lane) any |= largest[lane];
  const uint32_t element_bytes = tb_scalar_bytes(tb_scalars[op->type].element);
  const tb_mark half = (tb_mark)((1u << element_bytes) - 1), rest = (tb_mark)(half << element_bytes);
  if (!any || op->flow == TB_BYTES) {
    /* `bytes` is right as it is. */
  } else if (op->flow == TB_MOVES) {
    move_marks(warp, op, lanes, largest);
    return;
  } else if (op->flow == TB_HALVES && tb_is_pair(op->type)) {
    TB_ALL_LANES(lane) bytes[lane] = (bytes[lane] & half ? half : 0) | (bytes[lane] & rest ? rest : 0);
  } else if (op->flow == TB_PACKS) {
    const tb_mark *upper = warp->marks[op->operands[1].slot], *lower = warp->marks[op->operands[2].slot];
    TB_ALL_LANES(lane) bytes[lane] = (lower[lane] ? half : 0) | (upper[lane] ? rest : 0);
    if (op->count > 3)
      TB_ALL_LANES(lane)
        bytes[lane] |= (tb_mark)(warp->marks[op->operands[3].slot][lane] << 2 * element_bytes);
  } else if (op->flow == TB_MASKS) {
    TB_EACH_LANE(lane, lanes & marked_lanes(largest)) bytes[lane] &= unmasked_bytes(warp, op, lane);
  } else {
    TB_ALL_LANES(lane) bytes[lane] = 0xff;
  }
  for (uint32_t i = 0; i < op->results; i++) mark_result(warp, op->operands[i], lanes, largest, bytes);
}

/* ---- Uses ---- */

static _Noreturn void report_use(const tb_warp *warp, tb_operand operand, uint32_t lanes, const char *what) {
  char use[sizeof(tb_phrase) + 64];
  snprintf(use, sizeof use, "%s at %s", what, tb_describe_place(warp->machine, warp->op).text);
  tb_report_use(warp->machine, tb_mark_origin(warp->marks[operand.slot][tb_first_lane(lanes)]), use);
}

static bool only_computes(const tb_instruction *op) {
  if (op->control == TB_BRANCH) return true;
  return op->control == TB_STRAIGHT && (op->flow < TB_ACTS || (op->results && op->space == TB_LOCAL));
}

/* Where the paths from a forward branch meet again, if they do nothing but compute until then. Otherwise 0.
 */
static uint32_t end_of_computation(const tb_code *code, uint32_t branch) {
  uint32_t end = branch + 1;
  for (uint32_t pc = branch; pc < end; pc++) {
    const tb_instruction *op = &code->instructions[pc];
    if (!only_computes(op) || (op->control == TB_BRANCH && op->target <= branch)) return 0;
    if (op->control == TB_BRANCH) end = TB_MAX(end, op->target);
  }
  return end;
}

/* Functions such as erff branch on their argument, and a kernel may apply them to junk. Whatever the lanes
 * compute until the paths meet is undefined too. */
static void shade(tb_warp *warp, const tb_instruction *op, uint32_t pc, uint32_t lanes) {
  uint32_t end = only_computes(op) ? pc + 1 : 0;
  if (op->control == TB_BRANCH) end = end_of_computation(warp->machine->job.code, pc);
  if (!end && !(lanes & ~warp->shaded)) return;
  if (!end) report_use(warp, op->guard, lanes, "a branch");
  warp->shade_end = warp->shaded ? TB_MAX(warp->shade_end, end) : end;
  warp->shade_origin = tb_mark_origin(warp->marks[op->guard.slot][tb_first_lane(lanes)]);
  warp->shaded |= lanes;
}

TB_VECTORISED static void track(tb_warp *warp, const tb_instruction *op, uint32_t active, uint32_t lanes) {
  const uint32_t pc = (uint32_t)(op - warp->machine->job.code->instructions);
  if (pc >= warp->shade_end) warp->shaded &= ~active;
  const uint32_t unsure = marked_lanes(warp->marks[op->guard.slot]) & active;
  if (unsure) shade(warp, op, pc, unsure);

  if (op->flow < TB_ACTS) {
    if (lanes) flow(warp, op, lanes);
  } else {
    for (uint32_t i = op->results; i < op->count; i++) {
      if (op->operands[i].is_data) continue;
      const uint32_t undefined = marked_lanes(warp->marks[op->operands[i].slot]) & lanes;
      if (undefined) report_use(warp, op->operands[i], undefined, "an address or another operand");
    }
    const tb_mark none[TB_LANES] = {0};
    for (uint32_t i = 0; i < op->results && op->flow == TB_ACTS; i++)
      mark_result(warp, op->operands[i], lanes, none, none);
  }
  TB_EACH_LANE(lane, warp->shaded & active)
    for (uint32_t i = 0; i < op->results; i++)
      warp->marks[op->operands[i].slot][lane] =
          tb_make_mark(warp->shade_origin, tb_all_bytes(op->operands[i]));
}

void tb_track_undefined(tb_warp *warp, const tb_instruction *op, uint32_t active, uint32_t lanes) {
  track(warp, op, active, lanes);
}
