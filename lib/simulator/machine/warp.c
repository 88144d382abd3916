#include "simulator/machine/warp.h"

#include "base/arithmetic.h"
#include "simulator/machine/registers.h"
#include "simulator/machine/sync.h"

#include <inttypes.h>

enum { TURN = 1 << 16 }; /* instructions */

/* ---- Registers of wgmmas in flight ---- */

/* Triton promotes fp8 sums right after a wgmma, ahead of its commit, and leaves the wait to the assembler. */
static bool may_read(const tb_warp *warp, uint32_t user) {
  return user & TB_MAY_READ || (!warp->machine->job.strict && user >> TB_USER_SHIFT > warp->tensor.settled);
}

/* A compiler may copy registers that a wgmma is still writing, and the assembler then removes the copy. So a
 * mov only passes the wgmma on to its result, and lets both registers be overwritten. */
static void check_wgmma_registers(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  uint32_t *users = warp->tensor.users, passed = 0;
  if (!users || op->is_wgmma || !lanes) return;
  for (uint32_t i = op->count; i--;) {
    uint32_t *user = &users[op->operands[i].slot];
    const bool writes = i < op->results;
    if (!writes && op->is_copy) {
      *user |= *user ? TB_MAY_WRITE : 0;
      passed = TB_MAX(passed, *user);
    } else if (*user >> TB_USER_SHIFT > warp->tensor.finished &&
               !(writes ? *user & TB_MAY_WRITE : may_read(warp, *user)) && !passed) {
      const tb_stamp wgmma = tb_make_stamp(TB_TENSOR, warp->agent, 0, warp->tensor.last_site);
      tb_fault(
          TB_RULE_ACCUMULATOR_IN_FLIGHT, warp, tb_first_lane(lanes),
          "%s a register that is still in use by %s; missing between them: a wgmma.wait_group that covers it",
          writes ? "writes" : "reads", tb_describe_deed(warp->machine, tb_own_deed(warp, wgmma)).text);
    }
    if (writes) *user = passed;
  }
}

/* ---- Loads from tensor memory ---- */

/* A tcgen05.ld whose result the warp stores must have ended, as must those before it. CUTLASS's tutorials
 * rely on that, and have no tcgen05.wait::ld. */
static void finish_stored_load(tb_warp *warp, const tb_instruction *op) {
  tb_list *pending = &warp->tensor_loads.pending;
  tb_pending *all = pending->items;
  uint32_t ended = 0;
  while (ended < pending->count && tb_stamp_site(all[ended].stamp) != op->stored_tensor_load) ended++;
  if (ended++ == pending->count) return;
  for (const tb_pending *load = all; load < all + ended; load++)
    TB_EACH_LANE(run, load->lanes)
      tb_memory_finish_read(&warp->block->tensor_memory, load->offsets[run], load->bytes,
                            load->stamp | run << TB_LANE_SHIFT, warp->time);
  pending->count -= ended;
  memmove(all, all + ended, pending->count * sizeof *all);
  tb_clock_publish(warp, warp->live, warp->clock);
}

/* ---- Exits ---- */

static void check_none_pending(const tb_warp *warp, const tb_async_groups *groups, uint32_t lanes,
                               const char *wait) {
  const tb_pending *all = groups->pending.items;
  for (uint32_t i = 0; i < groups->pending.count; i++)
    if (all[i].lanes & lanes)
      tb_fault_at(TB_RULE_EXIT_IN_FLIGHT, warp,
                  all[i].stamp | tb_first_lane(all[i].lanes & lanes) << TB_LANE_SHIFT,
                  "exits while this copy is in flight; missing: a %s that covers it", wait);
}

static void exit_lanes(tb_warp *warp, uint32_t lanes) {
  tb_machine *machine = warp->machine;
  tb_block *block = warp->block;
  /* Many kernels fetch past their last tile and never wait, which a GPU forgives. */
  if (machine->job.strict) check_none_pending(warp, &warp->copies, lanes, "cp.async.wait_group");
  /* CUTLASS leaves its last stores in flight on Blackwell, and only there. */
  if (machine->job.code->target_arch < 100)
    check_none_pending(warp, &warp->bulk_stores, lanes, "cp.async.bulk.wait_group");
  if (warp->live == lanes) {
    if (warp->tensor.users && warp->tensor.finished < warp->tensor.issued)
      tb_fault_at(TB_RULE_EXIT_IN_FLIGHT, warp,
                  tb_make_stamp(TB_TENSOR, warp->agent, 0, warp->tensor.last_site),
                  "exits while this wgmma is in flight; missing: a wgmma.wait_group that covers it");
    tb_clock_publish(warp, lanes, block->departed);
  }
  warp->live &= ~lanes;
  warp->parked = 0; /* they may have been waiting for these */
  if (warp->live) return;
  machine->progress = machine->instructions;
  machine->events++;
  warp->cluster->live_warps--;
  if (--block->live_warps == 0) {
    tb_check_block_exit(warp, tb_first_lane(lanes));
    if (block->allocated_columns)
      tb_fault(TB_RULE_TENSOR_MEMORY, warp, tb_first_lane(lanes),
               "is the last to exit while its block holds tensor memory; missing: a tcgen05.dealloc");
  }
  tb_barriers_excuse(warp);
}

/* ---- Lanes ---- */

TB_INLINE void set_lanes(uint32_t *values, uint32_t lanes, uint32_t value) {
  TB_ALL_LANES(lane) values[lane] = lanes & tb_lane_bits[lane] ? value : values[lane];
}

TB_INLINE uint32_t lanes_with(const tb_u32 *values, uint32_t value) {
  uint32_t lanes = 0;
  TB_ALL_LANES(lane) lanes |= values[lane] == value ? tb_lane_bits[lane] : 0;
  return lanes;
}

/* The lowest program counter of `lanes` that is at least `least`, or UINT32_MAX. */
TB_INLINE uint32_t lowest_pc(const tb_warp *warp, uint32_t lanes, uint32_t least) {
  uint32_t lowest = UINT32_MAX;
  TB_ALL_LANES(lane) {
    const uint32_t pc = warp->pcs[lane];
    const uint32_t candidate = pc | -(uint32_t)(!(lanes & tb_lane_bits[lane]) | (pc < least));
    lowest = TB_MIN(lowest, candidate);
  }
  return lowest;
}

/* The lanes that must execute an instruction together with `lanes`. */
static uint32_t required_lanes(const tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  if (op->control == TB_MAY_WAIT) return lanes;
  if (op->control != TB_MEMBERS) return warp->live;
  const tb_u32 *masks = tb_words(warp, op->operands[op->count - 1]);
  uint32_t members = 0;
  TB_EACH_LANE(lane, lanes) {
    if (!(masks[lane] >> lane & 1))
      tb_fault(TB_RULE_DIVERGENCE, warp, lane, "is not in its own member mask, %#x", masks[lane]);
    members |= masks[lane];
  }
  return members & warp->live;
}

/* Executes an instruction that may wait, and moves on the lanes that have finished it. */
TB_INLINE void execute_together(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  if (op->control == TB_WHOLE_WARP && lanes != UINT32_MAX)
    tb_fault(TB_RULE_DIVERGENCE, warp, tb_first_lane(lanes),
             "executes an instruction that needs all 32 lanes, but lane %u has exited",
             tb_first_lane(~lanes));
  warp->woken = warp->repeating & lanes;
  warp->repeating &= ~lanes;
  op->run(warp, op, lanes);
  const uint32_t moving = lanes & ~warp->repeating;
  TB_ALL_LANES(lane) {
    warp->last_pcs[lane] = lanes & tb_lane_bits[lane] ? warp->pcs[lane] : warp->last_pcs[lane];
    warp->pcs[lane] += (moving & tb_lane_bits[lane]) != 0;
  }
}

/* Every lane waits for others of its warp, which are in another instruction. Only some instructions allow
 * that. */
static void meet_across_instructions(tb_warp *warp) {
  const tb_instruction *all = warp->machine->job.code->instructions;
  TB_EACH_LANE(lane, warp->live) {
    const tb_instruction *op = warp->op = &all[warp->pcs[lane]];
    uint32_t alike = 0;
    TB_EACH_LANE(other, warp->live)
      if (op->meets_others && all[warp->pcs[other]].meets_others && all[warp->pcs[other]].run == op->run)
        alike |= 1u << other;
    const uint32_t required = required_lanes(warp, op, 1u << lane);
    if (required & ~alike) continue;
    warp->parked &= ~required;
    execute_together(warp, op, required);
    return;
  }
  const uint32_t lane = tb_first_lane(warp->live);
  warp->op = &all[warp->pcs[lane]];
  const uint32_t other = tb_first_lane(warp->live & ~lanes_with(warp->pcs, warp->pcs[lane]));
  tb_fault(TB_RULE_DIVERGENCE, warp, lane,
           "waits for the rest of its warp, but lane %u waits in another instruction, at %s", other,
           tb_describe_place(warp->machine, &all[warp->pcs[other % TB_LANES]]).text);
}

/* ---- Running ---- */

/* Runs `active` from `pc` until they part, wait, reach `join`, or use up the turn. Returns how many
 * instructions that took. */
TB_INLINE uint32_t run_lanes(tb_warp *warp, uint32_t active, uint32_t pc, uint32_t join) {
  const tb_instruction *const all = warp->machine->job.code->instructions;
  const tb_instruction *op = all + pc, *const stop = join == UINT32_MAX ? NULL : all + join;
  for (uint32_t count = 1;; count++) {
    uint32_t lanes = active & tb_predicate(warp, op->guard);
    warp->op = op;
    if (__builtin_expect(warp->marks != NULL, 0)) tb_track_undefined(warp, op, active, lanes);
    if (__builtin_expect(op->near_wgmma, 0)) check_wgmma_registers(warp, op, lanes);
    if (__builtin_expect(op->stored_tensor_load, 0) && lanes) finish_stored_load(warp, op);
    if (__builtin_expect(op->control == TB_STRAIGHT || !lanes, 1)) {
      if (lanes) op->run(warp, op, lanes);
      if (++op != stop) continue;
      set_lanes(warp->pcs, active, join);
      return count;
    }

    if (op->control == TB_BRANCH && lanes == warp->live && count < TURN) {
      op = all + op->target;
      continue;
    }
    pc = (uint32_t)(op - all);
    set_lanes(warp->pcs, active, pc + 1);
    if (op->control == TB_CASE) lanes &= lanes_with(tb_words(warp, op->operands[0]), op->variant);
    if (op->control == TB_BRANCH || op->control == TB_CASE) {
      set_lanes(warp->pcs, lanes, op->target);
    } else if (op->control == TB_EXIT) {
      exit_lanes(warp, lanes);
    } else {
      set_lanes(warp->pcs, lanes, pc);
      if (required_lanes(warp, op, lanes) & ~lanes)
        warp->parked |= lanes;
      else
        execute_together(warp, op, lanes);
    }
    return count;
  }
}

TB_VECTORISED static void take_turn(tb_warp *warp) {
  tb_machine *machine = warp->machine;
  for (const uint64_t end = machine->instructions + TURN; warp->live;) {
    if (warp->parked == warp->live) meet_across_instructions(warp);
    const uint32_t runnable = tb_runnable(warp), present = runnable | warp->parked;
    if (!runnable || machine->instructions >= end) return;
    const uint32_t pc = lowest_pc(warp, runnable, 0), active = lanes_with(warp->pcs, pc) & present;
    warp->parked &= ~active;
    machine->instructions +=
        run_lanes(warp, active, pc, active == present ? UINT32_MAX : lowest_pc(warp, present, pc + 1));
  }
}

void tb_warp_run(tb_warp *warp) {
  const tb_machine *machine = warp->machine;
  take_turn(warp);
  if (warp->live && machine->instructions - machine->progress > machine->job.patience)
    tb_fault(TB_RULE_LIMIT, warp, tb_first_lane(warp->live),
             "seems to loop for ever: %" PRIu64
             " instructions have passed with no exit and no new store to global memory",
             machine->job.patience);
}
