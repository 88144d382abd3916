/* The constants of cost.c, in clocks or in bytes per clock and multiprocessor. They are a least-squares fit
 * to what `tilebed tune --csv` measured, so each also stands in for effects that the model leaves out. */
#ifndef TB_PLAN_COST_CONSTANTS_H
#define TB_PLAN_COST_CONSTANTS_H

typedef struct {
  double launch, prologue;
  double arithmetic, fragments; /* over the peak rates of the arithmetic and of shared memory */
  double copy, masked_copy;     /* a warp's instruction that loads from global memory, and what a mask adds */
  double step_work, piece_work; /* for each warp */
  double stash, partial_store;  /* for each sum */
  double alone, few_warps;      /* stretch the work of a block that has nothing to overlap with */
  double step_latency, l2_latency, memory_latency, piece_latency;
  double own_bandwidth;
  double overlap;   /* the part of the lesser of work and chain that is not hidden */
  double short_run; /* bytes lost on each line of a tile that comes from memory */
  double slicing, slice, crowded_slices;
} mainloop_constants;

/* clang-format off */
static const struct {
  mainloop_constants simt, direct, mma, mma_f64, wgmma;
  double promotion, multicast_saving, missing_lines, short_lines, transposed_wgmma;
  double element_copy, element_latency, gather, unstaged;
  double box_store, odd_rows, wide_store, narrow_store, epilogue_latency, second_piece;
  double l2_bandwidth, memory_bandwidth, prefetched, rereading, streamed_rereading;
  double cluster, prepare, realigning, transposing, odd_repack, splitting, reduce, reduce_worker, reducing;
} fitted = {
  .simt = {2120, 37.6, 0.976, 0.498, 2.53, 1, 13.7, 172, 0.111, 0.00392, 0.645, 1.7, 114, 223, 888, 42.4, 32.9, 0.195, 14.7, 149, 212, 0.0763},
  .direct = {2000, 500, 1.48, 0.3, 3.96, 2, 0.498, 1, 0.02, 0.03, 0.25, 0.1, 60, 500, 800, 1200, 200, 0.0999, 1, 400, 80, 0.2},
  .mma = {2980, 1310, 1.67, 1.1, 2.52, 0.692, 15.2, 27.5, 0.199, 0.0309, 1.17, 0.342, 17.1, 115, 974, 21.2, 23.3, 0.127, 18.2, 374, 136, 0.00763},
  .mma_f64 = {2880, 1650, 0.563, 0.339, 2.36, 2.22, 1.06, 85.8, 0.371, 0.0435, 0.32, 4.14, 25.3, 667, 1200, 1200, 55.1, 0.63, 9.86, 1530, 182, 0.00937},
  .wgmma = {2890, 1450, 0.914, 1.04, 2, 1.5, 7.69, 3.27, 0.297, 0.00818, 0.668, 0.933, 73.4, 703, 1590, 46.9, 148, 0.0458, 16.9, 472, 184, 0.614},
  .promotion = 1.31, .multicast_saving = 0.436, .missing_lines = 1.48, .short_lines = 0.846, .transposed_wgmma = 0.00962,
  .element_copy = 1.85, .element_latency = 345, .gather = 0.0885, .unstaged = 1.29,
  .box_store = 0.0236, .odd_rows = 0.222, .wide_store = 0.113, .narrow_store = 0.137, .epilogue_latency = 0.543, .second_piece = 0.633,
  .l2_bandwidth = 48.5, .memory_bandwidth = 12.8, .prefetched = 2.11, .rereading = 0.0186, .streamed_rereading = 0.174,
  .cluster = 22.3, .prepare = 2860, .realigning = 1.66, .transposing = 2.02, .odd_repack = 0.561, .splitting = 6.22, .reduce = 1340, .reduce_worker = 124, .reducing = 0.595,
};
/* clang-format on */

#endif
