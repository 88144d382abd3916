/* The constants of cost.c, in clocks or in bytes per clock and multiprocessor. They are a least-squares fit
 * to what `tilebed tune --csv` measured, so each also stands in for effects that the model leaves out. */
#ifndef TB_PLAN_COST_CONSTANTS_H
#define TB_PLAN_COST_CONSTANTS_H

typedef struct {
  double launch, early_launch, prologue;
  double arithmetic, fragments; /* over the peak rates of the arithmetic and of shared memory */
  double copy, masked_copy;     /* a warp's instruction that loads from global memory, and what a mask adds */
  double step_work, piece_work; /* for each warp */
  double stash, partial_store;  /* for each sum */
  double alone, few_warps;      /* stretch the work of a block that has nothing to overlap with */
  double step_latency, l2_latency, memory_latency, piece_latency;
  double own_bandwidth, own_memory_bandwidth;
  double overlap;   /* the part of the lesser of work and chain that is not hidden */
  double short_run; /* bytes lost on each line of a tile that comes from memory */
  double slicing, slice, sliced_sum, crowded_slices, packed_slices;
} mainloop_constants;

/* clang-format off */
static const struct {
  mainloop_constants simt, direct, direct_mma, mma, mma_f64, wgmma;
  double promotion, split_promotion, from_registers, multicast_saving, missing_lines, short_lines, transposed_wgmma;
  double element_copy, element_latency, gather, unstaged;
  double box_store, column_store, odd_rows, wide_store, narrow_store, epilogue_latency, second_piece;
  double l2_bandwidth, memory_bandwidth, prefetched, rereading, streamed_rereading, scattered_run, hidden_slicing, scattering;
  double cluster, crowding, prepare, realigning, transposing, odd_repack, splitting, reduce, reduce_worker, reducing;
} fitted = {
  .simt = {1080, 1770, 176, 0.941, 2.74, 1.88, 1.95, 3.1, 66.7, 0.0444, 0.0163, 0.155, 0.737, 39.2, 879, 587, 1690, 69.9, 45.9, 0.702, 12.8, 271, 76.9, 0.324, 0.0604, 0.0939},
  .direct = {1790, 1280, 479, 0.332, 0.0906, 1.12, 2, 0.0907, 0.525, 0.26, 0.03, 0.25, 0.1, 60, 359, 513, 735, 365, 37.8, 0.0552, 0.612, 400, 80, 0.1, 0.2, 0.1},
  .direct_mma = {1790, 1280, 479, 2, 0.1, 2, 2, 8, 40, 0.1, 0.03, 0.25, 0.1, 60, 359, 513, 735, 365, 37.8, 0.1, 0.612, 400, 80, 0.1, 0.2, 0.1},
  .mma = {3140, 2400, 707, 1.46, 0.339, 4.91, 1.16, 6.92, 78.8, 0.188, 0.0293, 1.12, 0.52, 37.3, 168, 1170, 208, 23, 61, 0.0994, 17.7, 159, 15.1, 0.0609, 0.0673, 0.241},
  .mma_f64 = {1370, 2000, 217, 0.716, 0.375, 1.34, 2.32, 2.74, 26.8, 0.232, 0.188, 0.287, 1.98, 69.9, 744, 1320, 2880, 44.2, 46.2, 0.556, 10.9, 299, 62.5, 0.437, 0.0355, 0.0523},
  .wgmma = {2270, 2230, 1010, 0.602, 1.04, 2, 1.5, 2.96, 12.1, 0.194, 0.031, 0.0712, 0.2, 66, 595, 1490, 806, 68, 145, 0.593, 6.84, 391, 19.4, 0.174, 0.123, 0.31},
  .promotion = 1.2, .split_promotion = 1.1, .from_registers = 1.06, .multicast_saving = 0.64, .missing_lines = 2.28, .short_lines = 0.717, .transposed_wgmma = 0.018,
  .element_copy = 2.07, .element_latency = 465, .gather = 0.512, .unstaged = 1.67,
  .box_store = 0.0165, .column_store = 0.13, .odd_rows = 0.217, .wide_store = 0.206, .narrow_store = 0.296, .epilogue_latency = 0.3, .second_piece = 0.512,
  .l2_bandwidth = 137, .memory_bandwidth = 12.9, .prefetched = 3.11, .rereading = 0.0114, .streamed_rereading = 0.178, .scattered_run = 10.6, .hidden_slicing = 1.45, .scattering = 0.00388,
  .cluster = 92.4, .crowding = 2, .prepare = 3180, .realigning = 1.66, .transposing = 1.99, .odd_repack = 0.482, .splitting = 8.49, .reduce = 2850, .reduce_worker = 129, .reducing = 0.455,
};
/* clang-format on */

#endif
