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
  double straddling;    /* more traffic where an operand's lines start inside sectors */
  double stash_latency; /* of the epilogue that is not quick */
  double loose_blocks;  /* the loss where several fit on a multiprocessor, and some places stay empty */
  double lone_block;    /* the lesser of work and memory that is not hidden where only one fits */
} mainloop_constants;

/* clang-format off */
static const struct {
  mainloop_constants simt, direct, direct_mma, mma, mma_f64, wgmma;
  double promotion, split_promotion, from_registers, multicast_saving, missing_lines, half_straddling, short_lines, transposed_wgmma;
  double element_copy, element_latency, gather, unstaged, unstaged_elements, scattered_store, staging_work, staging_latency;
  double box_store, column_store, odd_rows, wide_store, narrow_store, epilogue_latency, box_latency, odd_boxes, odd_latency, second_piece;
  double l2_bandwidth, memory_bandwidth, prefetched, rereading, streamed_rereading, scattered_run, straddled_run, hidden_slicing, scattering;
  double uneven_warps, cluster, crowding, after_helper, prepared_packing, prepare, prepare_block, realigning, transposing, odd_repack, splitting, reduce, reduce_worker, reducing;
  double cut_lines, column_traffic, column_latency, second_reader, uneven_memory;
} fitted = {
  .simt = {1130, 552, 535, 0.845, 3.18, 2.31, 0.187, 8.6, 144, 0.123, 0.00189, 0.0104, 3.61, 2.62, 573, 1130, 774, 145, 111, 0.404, 31.2, 345, 45.5, 0.0696, 0.0537, 0.0787, 0.0222, 0.443, 209, 0.0142, 0.0233},
  .direct = {619, 619, 314, 0.727, 0.038, 0.353, 2, 0.039, 0.332, 0.154, 0.03, 0.25, 0.1, 59.8, 223, 215, 449, 778, 96.9, 0.0432, 0.128, 400, 80, 0.1, 0.2, 0.1, 0.03, 0.00574, 216, 0.02, 0.0204},
  .direct_mma = {9160, 309, 590, 1.57, 0.0527, 0.845, 2, 0.347, 9.7, 0.0119, 0.03, 1.67, 0.107, 8.07, 441, 63.8, 1720, 366, 39.5, 0.121, 0.473, 400, 80, 0.1, 0.2, 0.1, 0.03, 0.171, 262, 0.02, 0.0312},
  .mma = {1700, 1270, 450, 0.59, 0.162, 9.32, 0.138, 4.45, 66.5, 0.171, 0.0191, 0.227, 0.344, 25, 585, 675, 86.9, 21, 68.6, 1.21, 14.3, 342, 33, 0.0107, 0.0138, 0.0916, 0.00562, 0.362, 78.2, 0.0196, 0.0297},
  .mma_f64 = {422, 225, 1600, 0.627, 0.741, 1.09, 0.265, 0.683, 3.08, 0.311, 0.0723, 0.0986, 2.44, 30.6, 804, 823, 1490, 42.7, 84.7, 0.908, 3.76, 514, 99, 0.131, 0.00438, 0.137, 0.00264, 0.891, 227, 0.0126, 0.0827},
  .wgmma = {1520, 1280, 1320, 0.898, 0.965, 2, 1.5, 3.28, 72.9, 0.146, 0.185, 0.0272, 1.76, 84.6, 785, 1750, 730, 333, 111, 0.287, 1.86, 163, 2.94, 0.228, 0.205, 0.178, 0.00667, 4.14, 761, 0.0272, 0.0709},
  .promotion = 1.18, .split_promotion = 0.469, .from_registers = 0.938, .multicast_saving = 2.16, .missing_lines = 0.366, .half_straddling = 0.38, .short_lines = 0.741, .transposed_wgmma = 0.107,
  .element_copy = 0.88, .element_latency = 140, .gather = 0.0214, .unstaged = 6.57, .unstaged_elements = 3.09, .scattered_store = 0.635, .staging_work = 185, .staging_latency = 1600,
  .box_store = 0.0206, .column_store = 0.0641, .odd_rows = 0.0191, .wide_store = 0.0953, .narrow_store = 0.214, .epilogue_latency = 0.495, .box_latency = 332, .odd_boxes = 0.346, .odd_latency = 1300, .second_piece = 0.864,
  .l2_bandwidth = 117, .memory_bandwidth = 13.1, .prefetched = 2.24, .rereading = 0.0324, .streamed_rereading = 0.32, .scattered_run = 4.73, .straddled_run = 0.464, .hidden_slicing = 1.44, .scattering = 0.00174,
  .uneven_warps = 1.15, .cluster = 41.1, .crowding = 14.1, .after_helper = 0.704, .prepared_packing = 0.0155, .prepare = 2350, .prepare_block = 4.04, .realigning = 1.61, .transposing = 2.36, .odd_repack = 0.611, .splitting = 6.18, .reduce = 1860, .reduce_worker = 150, .reducing = 0.557,
  .cut_lines = 0.468, .column_traffic = 12.7, .column_latency = 0.0397, .second_reader = 0.564, .uneven_memory = 0.506,
};
/* clang-format on */

#endif
