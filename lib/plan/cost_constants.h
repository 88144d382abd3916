/* The constants of the cost model in cost.c. `tilebed-fit` writes their values to fitted.c: see
 * docs/cost-model.md. Each is a number of clocks, unless it says otherwise. */
#ifndef TB_PLAN_COST_CONSTANTS_H
#define TB_PLAN_COST_CONSTANTS_H

/* clang-format off */
#define TB_COST_CONSTANTS(f) \
  /* ---- A launch ---- */ \
  f(launch)             /* from one kernel's end to the next one's first load, and from its last store on */ \
  f(prologue)           /* more where the launch cannot start beside its predecessor, unless a prepass or a reduction hides that */ \
  f(full_grid)          /* and more again if the grid fills the device */ \
  f(cluster_launch)     /* for the blocks of a cluster to find each other */ \
  f(run_time_shape)     /* for a kernel to work out what others have compiled in */ \
  f(block_start)        /* from a block's start to its first product, with its operands in L2 */ \
  f(cold_start)         /* more with them in memory, for a block that is not persistent */ \
  /* ---- The work of a k tile. Its parts overlap in the hardware but are added here, so each counts for less than 1 ---- */ \
  f(wgmma)              /* for each clock of the tensor cores' peak rate */ \
  f(mma)                /* the same for mma.sync and wmma, where those can reach that rate */ \
  f(legacy_mma)         /* and on SM90 and SM100, where they cannot but for f64 */ \
  f(simt)               /* the same for the ordinary arithmetic units */ \
  f(shared_memory)      /* for each 128 bytes through shared memory or L1 */ \
  f(load_instruction)   /* for a warp's load from global memory */ \
  f(straddled_row)      /* for a row of a TMA box that starts inside a cache line */ \
  f(filled_row)         /* for one that TMA fills with zeros */ \
  f(uneven_warps)       /* for the part of the schedulers' time that is idle because the warps do not divide by four */ \
  /* ---- Stalls, which are divided by the warps of the block ---- */ \
  f(mainloop_stall)     /* for each clock of a k tile's work, but for wgmma */ \
  f(load_stall)         /* for a load from global memory */ \
  f(conversion_stall)   /* for an instruction that converts or promotes values */ \
  f(epilogue_stall)     /* for each clock of the epilogue's work */ \
  /* ---- Loads ---- */ \
  f(l2_latency)         /* of a k tile from L2, which the k tiles in flight divide */ \
  f(memory_latency)     /* of one from memory */ \
  f(multicast_latency)  /* more where other blocks must release the stage too */ \
  f(first_loads)        /* the part of the first k tiles' latency that the block's start has already paid */ \
  f(l2_bandwidth)       /* bytes a clock that L2 delivers, for each multiprocessor of the device */ \
  f(l2_delay)           /* the part of L2's time that adds to a k tile even where L2 is not the limit */ \
  f(merged_reads)       /* the part of the reads of a tile with many readers that L2 merges */ \
  f(straddled_l2)       /* more traffic, as a part, for rows that start inside a cache line */ \
  /* ---- The epilogue ---- */ \
  f(element)            /* for an accumulator that is converted in registers */ \
  f(staged_element)     /* for one that goes through shared memory first */ \
  f(staging)            /* and for the barriers of that */ \
  f(shifted_element)    /* more for one that is shifted to suit a misaligned row of D */ \
  f(rolled_element)     /* more for one in a loop that is not unrolled */ \
  f(activation)         /* more for a smooth activation, or the caller's own code */ \
  f(staged_activation)  /* the same in a staged epilogue, where it costs far more */ \
  f(thread_store)       /* for a thread's store */ \
  f(tma_store)          /* for a byte that TMA stores */ \
  f(tma_store_latency)  /* to wait for the last of those */ \
  f(round)              /* between two rounds of a block that has copied whole matrices */ \
  /* ---- Splitting k ---- */ \
  f(partial_element)    /* to write an accumulator out as a partial sum */ \
  f(gathered_element)   /* for a warp to fetch one from another block */ \
  f(reduction)          /* for partial sums to meet through the workspace */ \
  /* ---- Memory ---- */ \
  f(read_rate)          /* times the peak rate. The two rates exceed 1, as most of the other terms add to their time. */ \
  f(write_rate)         /* the same for writes */ \
  f(own_read_rate)      /* bytes a clock that one multiprocessor can draw */ \
  f(short_read)         /* bytes lost on each stored row of an MN-major tile */ \
  f(straddled_read)     /* bytes lost on a stored row that starts inside a cache line */ \
  f(short_write)        /* bytes lost on each run that a warp stores */ \
  f(second_reads)       /* more traffic, as a part, for an operand that several tiles read */ \
  f(streamed_reads)     /* and for each further reader under stream-K */ \
  f(prefetched_reads)   /* the part of a small problem's reads that is left, if it starts beside its predecessor */ \
  f(queueing)           /* more time, as a part, for each L2's worth of loads in flight over a large operand */ \
  f(contention)         /* the part of the shorter of the grid's time and memory's that adds to the longer */ \
  f(lone_block)         /* more of that, divided by the blocks on a multiprocessor */ \
  /* ---- A prepass ---- */ \
  f(prepass)            /* its launch */ \
  f(crowded_prepass)    /* more where the mainloop has a block on every multiprocessor */ \
  f(transposing)        /* more where it transposes */ \
  f(prepass_rate)       /* the part of memory's peak rate that it gets */ \
  f(prepass_block_rate) /* bytes a clock that one of its blocks moves */
/* clang-format on */

#define TB_DECLARE_CONSTANT(name) double name;
typedef struct {
  TB_COST_CONSTANTS(TB_DECLARE_CONSTANT)
} tb_cost_constants;

extern const tb_cost_constants tb_fitted;

#endif
