/* y = activation(x W' + bias), for tilebed_linear. config.h explains the defines.
 *
 * The kernel is persistent and warp-specialised: a producer fills a pipeline of stages (producer.h), and
 * consumer warpgroups multiply them (mainloop.h). The weights are usually the instruction's operand A. So a
 * tile can have as few as 8 tokens, and narrow weights can be dequantized in registers on their way to the
 * tensor cores.
 *
 * With few tokens the kernel only streams W from memory, and the aim is that memory never rests. Every
 * multiprocessor gets an equal share (schedule.h), and two blocks may fit on one, so that the next launch can
 * start fetching its weights while this one adds up its partial sums (reduction.h).
 */
#include "linear/mainloop.h"
#include "linear/producer.h"
#include "linear/reduction.h"

/* Writes zeros to the rows past the last expert's. The blocks take them in turn. */
DEVICE void clear_rest(const linear_parameters *p) {
  const output zero = 0;
  int end;
  load_shared(&end, entry_address(p, p->experts - 1), 4);
  ROLLED for (int row = end + block_index(); row < p->m; row += block_count()) {
    ROLLED for (int column = thread_index(); column < p->n; column += TEAMS * CONSUMER_THREADS) {
      store_global((output *)p->y + row * p->y_row_stride + column * p->y_column_stride, &zero, sizeof zero);
    }
  }
}

/* In ping-pong a team skips every other tile, and waits for the turn that is passed after each of those. */
DEVICE void consume(const linear_parameters *p, const schedule *s, int consumer) {
  const int lane = lane_index(), peer = lane >= p->peers ? -1 : p->peers > 1 ? lane : s->rank;
  pipeline_state state = {0, 0, warp_shuffle(peer, lane)}; /* or it would be worked out anew for each stage */
  work_tile work;
  int buffers_used = 0;
  bool is_own = uniform(own_team()) == 0, has_skipped = false;
  if (HAS_EXPERTS && p->clears_rest) clear_rest(p);
  const bool splits = p->cluster_splits > 1 || s->worker < s->stream_k_workers;
  if (splits && team_thread() < SHARED_TURNS / TEAMS) note_split_tile(p, s, own_team() + team_thread());
  for (int turn = 0; find_work(p, s, &turn, &work); turn++, is_own = TEAMS == 1 || !is_own) {
    if (!is_own) {
      pipeline_skip(p, &state, work.k_end - work.k_begin);
      has_skipped = true;
      continue;
    }
    accumulators acc = {0};
    grid_dependency_wait();
    if (has_skipped) await_turn();
    mainloop(p, &state, &acc, consumer, &work);
    if (LOADS_BY_TMA && p->cluster_splits > 1) {
      sync_team(); /* no consumer reads the stages any more */
      write_partial_sums(&work, &acc, NULL, true);
      break;
    }
    if (work.shared == NOT_SHARED && !QUANTIZES_Y) {
      finish_tile(p, &work, &acc, consumer, &buffers_used);
      continue;
    }
    f32 *slot = work.shared == NOT_SHARED ? p->own_sums + (s64)block_index() * SLOT_VALUES
                                          : slot_of(p, s, s->worker, work.shared);
    if (QUANTIZES_Y) sync_team(); /* the last tile's sums have been read */
    write_partial_sums(&work, &acc, slot, false);
    if (QUANTIZES_Y && work.shared == NOT_SHARED) {
      const partial_sums own = {slot, 1, 0};
      sync_team();
      reduce_and_finish(p, &work, &own, warp_index());
    } else {
      announce_partial_sums(p, s, turn);
    }
  }
  if (has_skipped && is_own) await_turn();
  if (splits) finish_split_tiles(p, s);
  finish_stores();
}

DEVICE void linear(const linear_parameters *p) {
  const int warp = warp_index();
  init_barriers(p);
  preset_block_scales(p);
  if (HAS_EXPERTS) {
    grid_dependency_wait();
    list_experts(p);
  }
  if (p->peers > 1)
    cluster_sync();
  else if (!HAS_EXPERTS)
    block_sync();
  if (warp >= PRODUCER_WARP) {
#if PRODUCER_REGISTERS
    setmaxnreg_dec(PRODUCER_REGISTERS);
#endif
    const schedule s = schedule_of_block(p);
#if LOADS_BY_TMA
    if (warp == PRODUCER_WARP && elect_one()) produce_by_tma(p, &s);
#endif
#if LOADER_THREADS
    const int loader = thread_index() - 32 * (PRODUCER_WARP + LOADS_BY_TMA);
    if (loader >= 0 && loader < LOADER_THREADS) produce_by_threads(p, &s, loader);
#endif
  } else {
#if CONSUMER_REGISTERS
    setmaxnreg_inc(CONSUMER_REGISTERS);
#endif
    const schedule s = schedule_of_block(p);
    consume(p, &s, TEAMS > 1 ? 0 : quotient(warp, 4));
  }
}

KERNEL(tilebed_linear, linear, linear_parameters, THREADS, BLOCKS_PER_SM)
