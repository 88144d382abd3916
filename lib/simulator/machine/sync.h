/* The barriers of a block and of a cluster, and mbarriers. Warps arrive at the first two as a whole. */
#ifndef TB_SIMULATOR_SYNC_H
#define TB_SIMULATOR_SYNC_H

#include "simulator/machine/shared.h"

typedef enum { TB_NO_VOTE, TB_VOTE_COUNT, TB_VOTE_ALL, TB_VOTE_ANY } tb_barrier_vote;

/* `warps` is 0 for all that have not exited. A warp that `waits` sleeps until the barrier opens, and then has
 * the result of its instruction, if any, set as the instruction's variant, a tb_barrier_vote, says. */
void tb_barrier_arrive(tb_warp *warp, tb_barrier *barrier, uint32_t warps, bool waits);
void tb_cluster_arrive(tb_warp *warp);
void tb_cluster_wait(tb_warp *warp);
/* Opens the barriers that waited only for this warp, which has exited. */
void tb_barriers_excuse(const tb_warp *warp);

void tb_mbarrier_init(tb_warp *warp, uint32_t lane, tb_shared_place place, uint32_t arrivals);
/* Reports the lane unless there is one that it may use. */
tb_mbarrier *tb_mbarrier_at(tb_warp *warp, uint32_t lane, tb_shared_place place);
/* Adds to the bytes that this phase waits for, and takes from the arrivals; either may be 0. */
void tb_mbarrier_update(tb_warp *warp, uint32_t lane, tb_mbarrier *barrier, int64_t bytes, uint32_t arrivals);
/* Starts a copy that will credit the barrier with `bytes`, and returns the actor of its accesses. */
tb_actor tb_mbarrier_start_copy(tb_warp *warp, uint32_t lane, tb_mbarrier *barrier, uint32_t bytes);
/* Completes the cluster's oldest copy in flight. False if there is none. */
bool tb_finish_transfer(tb_cluster *cluster);

/* Reports a block that exits while a copy or another block may still need its shared memory. */
void tb_check_block_exit(const tb_warp *last, uint32_t lane);

#endif
