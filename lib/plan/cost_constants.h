/* The constants of cost.c, in clocks or in bytes per clock and multiprocessor. */
#ifndef TB_PLAN_COST_CONSTANTS_H
#define TB_PLAN_COST_CONSTANTS_H

typedef struct {
  double launch, prologue;
  double arithmetic, fragments; /* over the peak rates of the arithmetic and of shared memory */
  double copy;                  /* a warp's instruction that loads from global memory */
  double step_work, piece_work; /* for each warp */
  double stash;                 /* for each sum */
  double alone, few_warps;      /* stretch the work of a block that has nothing to overlap with */
  double step_latency, load_latency, piece_latency;
  double own_bandwidth;
  double overlap; /* the part of the lesser of work and chain that is not hidden */
} mainloop_constants;

/* clang-format off */
static const struct {
  mainloop_constants simt, direct, mma, mma_f64, wgmma;
  double promotion, multicast_saving, tma_overhang;
  double masked_copy, element_copy, element_latency;
  double box_store, narrow_box, wide_store, narrow_store, partial_store, epilogue_latency, second_piece;
  double l2_bandwidth, memory_bandwidth, short_run;
  double cluster, slicing, slice;
  double prepare, repack_passes, split_passes, reduce, reduce_worker, reduce_passes;
} fitted = {
  .simt = {2000, 500, 1.15, 2, 1, 8, 80, 0.02, 1, 0.5, 60, 800, 1200, 50, 0.05},
  .direct = {2000, 500, 1.5, 0.5, 8, 1, 1, 0.02, 0.25, 0.1, 60, 800, 1200, 200, 0.05},
  .mma = {2000, 500, 1.6, 1, 2, 8, 80, 0.02, 1, 0.5, 100, 800, 1200, 50, 0.05},
  .mma_f64 = {2000, 500, 1.1, 1, 2, 8, 80, 0.04, 1, 0.5, 100, 800, 1200, 50, 0.05},
  .wgmma = {2500, 1000, 1.1, 1, 2, 1, 10, 0.02, 1, 0.1, 30, 800, 300, 60, 0.02},
  .promotion = 1.1, .multicast_saving = 0.7, .tma_overhang = 0.3,
  .masked_copy = 2, .element_copy = 2, .element_latency = 500,
  .box_store = 0.02, .narrow_box = 0.04, .wide_store = 0.04, .narrow_store = 0.1, .partial_store = 0.05, .epilogue_latency = 1, .second_piece = 0.8,
  .l2_bandwidth = 30, .memory_bandwidth = 13.3, .short_run = 8,
  .cluster = 200, .slicing = 500, .slice = 50,
  .prepare = 2500, .repack_passes = 1.8, .split_passes = 2.5, .reduce = 2500, .reduce_worker = 20, .reduce_passes = 0.5,
};
/* clang-format on */

#endif
