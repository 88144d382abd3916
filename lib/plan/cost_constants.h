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
  double slicing, slice, sliced_sum, crowded_slices, packed_slices, odd_slices;
  double straddling;    /* more traffic where an operand's lines start inside cache lines */
  double stash_latency; /* of the epilogue that is not quick */
} mainloop_constants;

/* clang-format off */
static const struct {
  mainloop_constants simt, direct, direct_mma, mma, mma_f64, wgmma;
  double promotion, split_promotion, from_registers, multicast_saving, missing_lines, short_lines, transposed_wgmma;
  double element_copy, element_latency, gather, unstaged;
  double box_store, column_store, odd_rows, wide_store, narrow_store, epilogue_latency, box_latency, odd_boxes, odd_latency, second_piece;
  double l2_bandwidth, memory_bandwidth, prefetched, rereading, streamed_rereading, scattered_run, straddled_run, hidden_slicing, scattering;
  double cluster, crowding, after_helper, prepared_packing, prepare, prepare_block, realigning, transposing, odd_repack, splitting, reduce, reduce_worker, reducing;
} fitted = {
  .simt = {173, 977, 866, 0.942, 2.13, 2.56, 1.55, 1.95, 7.38, 0.0412, 0.00568, 0.00989, 1.04, 7.22, 340, 310, 2670, 38.3, 89.9, 1.34, 17, 654, 51.1, 0.13, 0.0133, 0.0329, 0.0157, 0.797, 250},
  .direct = {1220, 1630, 421, 0.44, 0.0676, 0.767, 2, 0.201, 0.382, 0.302, 0.03, 0.25, 0.1, 60, 285, 464, 465, 557, 67.2, 0.0531, 0.586, 400, 80, 0.1, 0.2, 0.1, 0.03, 0.0433, 221},
  .direct_mma = {4250, 744, 551, 0.672, 0.0932, 1.99, 2, 2.71, 34.7, 0.175, 0.03, 0.248, 0.0999, 61.3, 484, 263, 1240, 365, 38.1, 0.202, 0.482, 400, 80, 0.1, 0.2, 0.1, 0.03, 0.207, 248},
  .mma = {2960, 2150, 639, 0.842, 0.169, 6.31, 0.259, 5.2, 75.4, 0.314, 0.0242, 1.25, 0.526, 39.8, 245, 1230, 277, 30, 58.8, 0.333, 17.9, 157, 43.2, 0.027, 0.0564, 0.118, 0.00967, 0.14, 203},
  .mma_f64 = {742, 2000, 836, 0.712, 0.219, 1.45, 2.17, 1.47, 6.75, 0.322, 0.0303, 0.267, 1.59, 181, 698, 1040, 3480, 38.5, 49.1, 0.572, 10.7, 250, 189, 0.106, 0.00872, 0.181, 0.00482, 0.21, 249},
  .wgmma = {1580, 1500, 1260, 0.657, 0.93, 2, 1.5, 4.87, 13.6, 0.262, 0.0403, 0.023, 0.145, 164, 933, 1740, 1250, 66.1, 246, 0.403, 6.74, 656, 4.59, 0.194, 0.0375, 0.194, 0.00717, 0.371, 287},
  .promotion = 1.3, .split_promotion = 0.584, .from_registers = 1.14, .multicast_saving = 0.426, .missing_lines = 2.87, .short_lines = 1.05, .transposed_wgmma = 0.0181,
  .element_copy = 1.16, .element_latency = 171, .gather = 0.0645, .unstaged = 2.01,
  .box_store = 0.0322, .column_store = 0.112, .odd_rows = 0.105, .wide_store = 0.0354, .narrow_store = 0.235, .epilogue_latency = 0.0506, .box_latency = 135, .odd_boxes = 0.813, .odd_latency = 216, .second_piece = 0.749,
  .l2_bandwidth = 119, .memory_bandwidth = 12.8, .prefetched = 2.86, .rereading = 0.0292, .streamed_rereading = 0.124, .scattered_run = 7.03, .straddled_run = 2.09, .hidden_slicing = 1.54, .scattering = 0.00189,
  .cluster = 34.7, .crowding = 15.1, .after_helper = 0.3, .prepared_packing = 0.1, .prepare = 3000, .prepare_block = 119, .realigning = 1.45, .transposing = 1.82, .odd_repack = 0.562, .splitting = 5.36, .reduce = 2740, .reduce_worker = 139, .reducing = 0.751,
};
/* clang-format on */

#endif
