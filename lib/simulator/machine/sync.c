#include "simulator/machine/sync.h"

#include "simulator/machine/registers.h"
#include "simulator/machine/warp.h"

enum { MBARRIER_BYTES = 8, LARGEST_COUNT = (1 << 20) - 1 };

/* ---- Barriers ---- */

static void give_votes(tb_warp *warp, const tb_barrier *barrier) {
  const tb_instruction *op = warp->op;
  const uint32_t result = op->variant == TB_VOTE_COUNT ? barrier->votes
                          : op->variant == TB_VOTE_ALL ? barrier->votes == barrier->threads
                                                       : barrier->votes != 0;
  if (op->results)
    TB_EACH_LANE(lane, warp->live) tb_set_value(warp, op->operands[0], lane, result);
}

static void open_if_full(tb_block *block, tb_barrier *barrier) {
  if (!barrier->arrived_warps ||
      barrier->arrived_warps < (barrier->expected_warps ? barrier->expected_warps : block->live_warps))
    return;
  const tb_machine *machine = block->warps->machine;
  if (!barrier->expected_warps && block->live_warps < machine->warps_per_block)
    tb_clock_merge(block->warps, barrier->arrived, block->departed);
  TB_EACH_LANE(index, barrier->waiting) {
    tb_warp *warp = &block->warps[index];
    tb_clock_merge(warp, warp->clock, barrier->arrived);
    give_votes(warp, barrier);
    warp->asleep = 0;
  }
  /* Other warps may use the barrier next, and they gain nothing from this round. */
  memset(barrier->arrived, 0, block->warps->cluster->agents * sizeof(tb_clock));
  memset(barrier->arrived + machine->clock_agents, 0, machine->clock_warps * sizeof(tb_clock));
  *barrier = (tb_barrier){.arrived = barrier->arrived};
}

void tb_barrier_arrive(tb_warp *warp, tb_barrier *barrier, uint32_t warps, bool waits) {
  const uint32_t all = warp->machine->warps_per_block, others = barrier->expected_warps;
  if (barrier->arrived_warps && (warps ? warps : all) != (others ? others : all))
    tb_fault(TB_RULE_DIVERGENCE, warp, tb_first_lane(warp->live),
             "expects %u threads at barrier %td, where others expect %u", (warps ? warps : all) * TB_LANES,
             barrier - warp->block->barriers, (others ? others : all) * TB_LANES);
  if (!barrier->arrived) barrier->arrived = tb_clock_create(warp->machine, &warp->cluster->arena);
  tb_clock_publish(warp, warp->live, barrier->arrived);
  barrier->expected_warps = warps;
  barrier->arrived_warps++;
  if (waits) {
    barrier->waiting |= 1u << warp->index;
    warp->asleep = warp->live;
  }
  open_if_full(warp->block, barrier);
}

static void open_cluster_barrier_if_full(tb_cluster *cluster) {
  tb_warp *const end = cluster->warps + cluster->warps->machine->warp_count;
  for (const tb_warp *warp = cluster->warps; warp < end; warp++)
    if (warp->live && !warp->at_cluster_barrier) return;
  cluster->barrier_phase++;
  tb_clock_merge(cluster->warps, cluster->barrier_completed, cluster->barrier_arrived);
  for (tb_warp *warp = cluster->warps; warp < end; warp++) {
    warp->at_cluster_barrier = false;
    warp->dozing = 0;
  }
}

void tb_cluster_arrive(tb_warp *warp) {
  if (warp->at_cluster_barrier)
    tb_fault(TB_RULE_DIVERGENCE, warp, tb_first_lane(warp->live),
             "arrives at the cluster barrier twice with no wait between");
  tb_clock_publish(warp, warp->live, warp->cluster->barrier_arrived);
  warp->at_cluster_barrier = true;
  warp->cluster_phase++;
  open_cluster_barrier_if_full(warp->cluster);
}

void tb_cluster_wait(tb_warp *warp) {
  if (warp->cluster->barrier_phase < warp->cluster_phase)
    tb_repeat_later(warp, warp->live);
  else
    tb_clock_merge(warp, warp->clock, warp->cluster->barrier_completed);
}

void tb_barriers_excuse(const tb_warp *warp) {
  for (int i = 0; i < TB_NAMED_BARRIERS; i++) open_if_full(warp->block, &warp->block->barriers[i]);
  if (warp->machine->blocks_per_cluster > 1 || warp->cluster->live_warps)
    open_cluster_barrier_if_full(warp->cluster);
}

/* ---- mbarriers. The first of a barrier's 8 bytes holds its index in the block's table. ---- */

void tb_mbarrier_init(tb_warp *warp, uint32_t lane, tb_shared_place place, uint32_t arrivals) {
  tb_block *block = place.memory->block;
  tb_cluster *cluster = warp->cluster;
  if (arrivals < 1 || arrivals > LARGEST_COUNT)
    tb_fault(TB_RULE_MBARRIER, warp, lane, "makes an mbarrier expect %u arrivals, not 1 to 2^20 - 1",
             arrivals);
  uint32_t index = 0;
  while (index < block->mbarrier_count && block->mbarriers[index]->offset != place.offset) index++;
  if (index == TB_MAX_MBARRIERS)
    tb_fault(TB_RULE_LIMIT, warp, lane, "needs more than the %d mbarriers that the simulator tracks",
             TB_MAX_MBARRIERS);
  if (index == block->mbarrier_count) {
    block->mbarriers[index] = tb_arena_take(&cluster->arena, sizeof(tb_mbarrier));
    *block->mbarriers[index] = (tb_mbarrier){.offset = place.offset,
                                             .agent = cluster->agents++,
                                             .block = block,
                                             .arrived = tb_clock_create(warp->machine, &cluster->arena),
                                             .completed = tb_clock_create(warp->machine, &cluster->arena)};
    block->mbarrier_count++;
  }
  tb_mbarrier *barrier = block->mbarriers[index];
  if (barrier->copies_in_flight)
    tb_fault(TB_RULE_MBARRIER, warp, lane, "initialises an mbarrier while %s is in flight",
             tb_describe_deed(warp->machine, tb_own_deed(warp, barrier->last_copy)).text);
  const tb_actor actor = tb_actor_now(warp, lane, TB_MBARRIER);
  const uint32_t words[] = {index, arrivals};
  tb_memory_write(&actor, place.memory, place.offset, MBARRIER_BYTES, words, NULL);
  barrier->initialised = actor.stamp;
  barrier->arrivals = barrier->missing_arrivals = (int)arrivals;
  barrier->missing_bytes = 0;
  barrier->first_phase = barrier->phase;
  barrier->is_fenced = false;
}

tb_mbarrier *tb_mbarrier_at(tb_warp *warp, uint32_t lane, tb_shared_place place) {
  const tb_block *block = place.memory->block;
  const uint32_t index = place.memory->data[place.offset];
  const tb_stamp write = place.memory->writes[place.offset / 4];
  const tb_access_kind kind = tb_stamp_kind(write);
  if (index >= block->mbarrier_count || block->mbarriers[index]->offset != place.offset ||
      (kind != TB_MBARRIER && kind != TB_REPEATED)) {
    if (tb_stamp_site(write))
      tb_fault(TB_RULE_MBARRIER, warp, lane,
               "uses shared offset %u as an mbarrier, but it was last written by %s", place.offset,
               tb_describe_deed(warp->machine, tb_own_deed(warp, write)).text);
    tb_fault(TB_RULE_MBARRIER, warp, lane,
             "uses shared offset %u as an mbarrier; missing before it: an mbarrier.init, and then a barrier",
             place.offset);
  }
  tb_mbarrier *barrier = block->mbarriers[index];
  const tb_actor actor = tb_actor_now(warp, lane, TB_PLAIN);
  if (!tb_follows(&actor, barrier->initialised, false))
    tb_fault(TB_RULE_MBARRIER, warp, lane, "uses an mbarrier with no barrier since %s",
             tb_describe_deed(warp->machine, tb_own_deed(warp, barrier->initialised)).text);
  return barrier;
}

/* Copies and other blocks are promised the initialisation only through a fence. An H100 needs none, and other
 * kernels rely on that. */
static void require_fence(const tb_warp *warp, uint32_t lane, const tb_mbarrier *barrier) {
  if (warp->machine->job.strict && !barrier->is_fenced)
    tb_fault(TB_RULE_MBARRIER, warp, lane, "uses an mbarrier with no fence.mbarrier_init since %s",
             tb_describe_deed(warp->machine, tb_own_deed(warp, barrier->initialised)).text);
}

static void end_phase_if_complete(tb_mbarrier *barrier) {
  if (barrier->missing_arrivals || barrier->missing_bytes) return;
  tb_warp *warps = barrier->block->warps;
  tb_machine *machine = warps->machine;
  if (barrier->copies_in_flight)
    tb_fault_at(TB_RULE_MBARRIER, warps, barrier->last_arrival,
                "completes the arrivals of a phase that ends while %s is in flight: too few bytes were "
                "announced, or the copy came before its stage was released",
                tb_describe_deed(machine, tb_own_deed(warps, barrier->last_copy)).text);
  if (++barrier->phase == TB_UNFINISHED - 1)
    tb_fault_at(TB_RULE_LIMIT, warps, barrier->last_arrival,
                "has ended %d phases, and seems to loop for ever", TB_UNFINISHED);
  barrier->missing_arrivals = barrier->arrivals;
  barrier->arrived[barrier->agent] = barrier->phase;
  tb_clock_merge(warps, barrier->completed, barrier->arrived);
  for (tb_warp *warp = warps; warp < warps + machine->warps_per_block; warp++)
    if (warp->awaited == barrier) warp->dozing = 0;
  machine->events++;
}

void tb_mbarrier_update(tb_warp *warp, uint32_t lane, tb_mbarrier *barrier, int64_t bytes,
                        uint32_t arrivals) {
  if (barrier->block != warp->block) require_fence(warp, lane, barrier);
  tb_visit_peer(warp, lane, barrier->block);
  if (arrivals > (uint32_t)barrier->missing_arrivals)
    tb_fault(TB_RULE_MBARRIER, warp, lane,
             "arrives at an mbarrier that lacks %d of the %d arrivals of its phase",
             barrier->missing_arrivals, barrier->arrivals);
  bytes += barrier->missing_bytes;
  if (bytes < -LARGEST_COUNT || bytes > LARGEST_COUNT)
    tb_fault(TB_RULE_MBARRIER, warp, lane, "makes an mbarrier wait for %lld bytes; it counts to 2^20 - 1",
             (long long)bytes);
  barrier->last_arrival = tb_stamp_now(warp, lane, TB_PLAIN);
  barrier->missing_bytes = (int)bytes;
  barrier->missing_arrivals -= (int)arrivals;
  end_phase_if_complete(barrier);
}

tb_actor tb_mbarrier_start_copy(tb_warp *warp, uint32_t lane, tb_mbarrier *barrier, uint32_t bytes) {
  tb_cluster *cluster = warp->cluster;
  require_fence(warp, lane, barrier);
  barrier->copies_in_flight++;
  barrier->last_copy = tb_make_stamp(TB_BULK, barrier->agent, barrier->phase + 1, warp->op->site);
  *(tb_transfer *)tb_list_add(&cluster->arena, &cluster->transfers, sizeof(tb_transfer)) =
      (tb_transfer){barrier, bytes};
  return (tb_actor){.warp = warp, .lane = lane, .stamp = barrier->last_copy};
}

bool tb_finish_transfer(tb_cluster *cluster) {
  if (!cluster->transfers.count) return false;
  const tb_transfer copy = ((const tb_transfer *)cluster->transfers.items)[cluster->finished_transfers++];
  if (cluster->finished_transfers == cluster->transfers.count)
    cluster->finished_transfers = cluster->transfers.count = 0;
  copy.barrier->copies_in_flight--;
  copy.barrier->missing_bytes -= (int)copy.bytes;
  if (copy.barrier->missing_bytes < -LARGEST_COUNT)
    tb_stop(
        cluster->warps->machine, TB_RULE_MBARRIER,
        "%s brings more than 2^20 - 1 bytes that were not announced",
        tb_describe_deed(cluster->warps->machine, tb_own_deed(cluster->warps, copy.barrier->last_copy)).text);
  end_phase_if_complete(copy.barrier);
  return true;
}

/* ---- Exits ---- */

void tb_check_block_exit(const tb_warp *last, uint32_t lane) {
  const tb_block *block = last->block;
  const tb_machine *machine = last->machine;
  for (uint32_t i = 0; i < block->mbarrier_count; i++)
    if (!tb_clock_covers_agent(block->departed, block->mbarriers[i]->last_copy))
      tb_fault(TB_RULE_EXIT_IN_FLIGHT, last, lane,
               "is the last to exit, and no thread of its block has waited for %s",
               tb_describe_deed(machine, tb_own_deed(last, block->mbarriers[i]->last_copy)).text);
  for (uint32_t warp = 0; warp < machine->warp_count; warp++)
    if (!tb_clock_covers(machine, block->departed, block->visits[warp], true))
      tb_fault(TB_RULE_ABSENT_PEER, last, lane, "is the last to exit, but nothing made its block wait for %s",
               tb_describe_deed(machine, tb_own_deed(last, block->visits[warp])).text);
}
