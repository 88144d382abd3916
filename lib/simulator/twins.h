/* What the files that implement instructions offer to kernels, and to each other. */
#ifndef TB_SIMULATOR_TWINS_H
#define TB_SIMULATOR_TWINS_H

#include "simulator/machine.h"

/* threads.c */
extern const tb_thread_calls tb_thread_twins;
/* Gives out the registers that a block starts with. */
void tb_registers_reset(tb_block *block);

/* barrier.c */
extern const tb_barrier_calls tb_barrier_twins;
/* Block and cluster barriers stop waiting for a warp that has exited. */
void tb_barriers_excuse(const tb_warp *warp);

/* memory.c */
extern const tb_memory_calls tb_memory_twins;
/* Completes all of the thread's cp.async copies. */
void tb_copies_finish(tb_thread *thread);
void tb_copies_check_exit(tb_thread *thread);
/* The cluster's block `rank`, once it is known to be running. */
tb_block *tb_peer(const tb_thread *thread, int rank);
/* Notes an access by the thread that `block` must not exit before. */
void tb_peer_visit(const tb_thread *thread, tb_block *block);
void tb_peer_check_exit(const tb_thread *last);

/* mbarrier.c */
extern const tb_mbarrier_calls tb_mbarrier_twins;
/* Registers a tensor load with the barrier at `address`, whose `last_copy` becomes the stamp of its data. */
tb_mbarrier *tb_mbarrier_start_copy(const tb_thread *thread, tb_block *block, uint32_t address);
void tb_mbarrier_finish_copy(tb_block *block, tb_mbarrier *barrier, int bytes);
void tb_mbarriers_check_exit(const tb_thread *last);

/* tma.c */
extern const tb_tma_calls tb_tma_twins;
tilebed_status tb_tma_encode(const tb_tensor_shape *shape, void *map);
/* Lets the oldest tensor load land. False if none is in flight. */
bool tb_tma_finish_load(void);
void tb_tma_check_exit(tb_thread *thread);

/* mma.c, wmma.c and wgmma.c */
extern const tb_mma_calls tb_mma_twins;
extern const tb_wmma_calls tb_wmma_twins;
extern const tb_wgmma_calls tb_wgmma_twins;
/* Reports a store of what was read from an accumulator in flight. */
void tb_wgmma_check_stored(const tb_thread *thread, const void *registers, int bytes);
void tb_wgmma_check_exit(tb_thread *thread);

#endif
