/* Instructions about the launch itself: dependent launches, the registers of warps, and cancelling clusters.
 */
#include "simulator/instructions/access.h"

#include "simulator/machine/warp.h"

/* ---- griddepcontrol ---- */

static void wait_for_earlier_kernels(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)op, (void)lanes;
  warp->clock[tb_earlier_kernels_agent(warp->machine)] = 1;
}

/* Legal, but then the next kernel may start while the previous one still runs. Its wait covers only this
 * kernel, which is too little for a library that cannot know what its neighbours touch. */
static void launch_dependents(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  (void)op;
  tb_machine *machine = warp->machine;
  machine->triggered_early |= machine->job.programmatic && !warp->clock[tb_earlier_kernels_agent(machine)];
  if (machine->job.strict && machine->triggered_early)
    tb_fault(TB_RULE_EARLY_TRIGGER, warp, tb_first_lane(lanes),
             "triggers its dependents, which could then overtake the previous kernel; missing before it: a "
             "griddepcontrol.wait");
}

static void decode_griddepcontrol(tb_decoder *decoder, tb_instruction *op) {
  const int form = tb_take_choice(decoder, "wait launch_dependents");
  if (form < 0) tb_refuse(decoder, NULL);
  op->flow = TB_ACTS;
  op->run = form ? launch_dependents : wait_for_earlier_kernels;
}

/* ---- setmaxnreg ---- */

/* The block's pool starts empty. Without launch bounds the assembler ignores the instruction. */
static void set_registers(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  const int held = (int)warp->register_count, wanted = (int)op->variant, direction = op->flags ? 1 : -1;
  /* Another kernel may have started with fewer than its bounds allow. */
  const bool wrong_way = (wanted - held) * direction < 0 && warp->machine->job.strict;
  if (wanted < 24 || wanted > 256 || wanted % 8 || wrong_way)
    tb_fault(TB_RULE_REGISTER_BUDGET, warp, 0,
             "has %d registers and asks for %d; the count must be a multiple of 8 from %d to %d", held,
             wanted, direction < 0 ? 24 : held, direction < 0 ? held : 256);
  if (!held) return;
  if (wanted - held > warp->block->free_registers) {
    tb_repeat_later(warp, lanes);
    return;
  }
  warp->block->free_registers -= wanted - held;
  warp->register_count = op->variant;
  warp->machine->events++;
}

static void decode_setmaxnreg(tb_decoder *decoder, tb_instruction *op) {
  op->flags = tb_take_choice(decoder, "dec inc") == 1;
  while (tb_take(decoder, "sync aligned u32")) {
  }
  op->variant = (uint16_t)tb_take_immediate(decoder);
  op->control = TB_WHOLE_WARP;
  op->flow = TB_ACTS;
  op->run = set_registers;
}

/* ---- clusterlaunchcontrol. Its response holds the block's three coordinates, and then 1 if there is one.
 * ---- */

static void try_cancel(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  tb_machine *machine = warp->machine;
  TB_EACH_LANE(lane, lanes) {
    const tb_shared_place to =
        tb_shared_find(warp, lane, op->space, tb_address(warp, op->operands[0], lane), 16, 16);
    const tb_shared_place signal =
        tb_shared_find(warp, lane, op->space, tb_address(warp, op->operands[1], lane), 8, 8);
    uint32_t response[4] = {0}, cluster;
    /* On a GPU, other multiprocessors take some of the clusters. */
    response[3] = tb_draw(machine, 4) && tb_claim_cluster(machine, &cluster);
    if (response[3]) tb_block_index(machine, cluster, 0, response);
    TB_EACH_LANE(rank, op->flags ? (1u << machine->blocks_per_cluster) - 1 : 1u << warp->block->rank) {
      tb_memory *memory = &tb_find_peer(warp, lane, rank)->shared;
      const tb_actor actor = tb_mbarrier_start_copy(
          warp, lane, tb_mbarrier_at(warp, lane, (tb_shared_place){memory, signal.offset}), sizeof response);
      tb_memory_write(&actor, memory, to.offset, sizeof response, response, NULL);
    }
  }
}

/* The variant is the first word of the response that the results take. */
static void query_cancel(tb_warp *warp, const tb_instruction *op, uint32_t lanes) {
  TB_EACH_LANE(lane, lanes) {
    uint32_t response[4];
    tb_get_bytes(warp, op->operands[op->results], lane, response, sizeof response);
    for (uint32_t i = 0; i < op->results; i++)
      tb_set_value(warp, op->operands[i], lane, response[(op->variant + i) % 4]);
  }
}

static void decode_launch_control(tb_decoder *decoder, tb_instruction *op) {
  op->flow = TB_ACTS;
  if (tb_take(decoder, "try_cancel")) {
    op->flags = tb_take(decoder, "multicast::cluster::all");
    op->space = (uint8_t)tb_take_space(decoder);
    while (tb_take(decoder, "async mbarrier::complete_tx::bytes b128")) {
    }
    tb_take_address(decoder, op->space);
    tb_take_address(decoder, op->space);
    op->run = try_cancel;
    return;
  }
  const int form = tb_take_choice(
      decoder, "get_first_ctaid::x get_first_ctaid::y get_first_ctaid::z is_canceled get_first_ctaid");
  if (!tb_take(decoder, "query_cancel") || form < 0) tb_refuse(decoder, NULL);
  tb_take(decoder, "v4");
  op->variant = (uint32_t)form;
  tb_take_results(decoder, tb_take_type(decoder));
  tb_take_input(decoder, tb_take_type(decoder));
  op->run = query_cancel;
}

const tb_opcode tb_launch_opcodes[] = {{"griddepcontrol", decode_griddepcontrol, 0, 90},
                                       {"setmaxnreg", decode_setmaxnreg, 0, 90},
                                       {"clusterlaunchcontrol", decode_launch_control, 0, 100},
                                       {0}};
