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
  double uneven_memory; /* a power of how much more the busiest pair of multiprocessors reads */
  double multicast_saving, cluster; /* a power of the sharers, and the time that a cluster takes to meet */
} mainloop_constants;

/* clang-format off */
static const struct {
  mainloop_constants simt, thin_simt, direct, direct_mma, mma, mma_f64, wgmma, small_wgmma, thin_wgmma;
  double promotion, split_promotion, from_registers, register_load, missing_lines, half_straddling, short_lines, transposed_wgmma;
  double element_copy, element_latency, gather, unstaged, unstaged_elements, scattered_store, staging_work, staging_latency;
  double box_store, column_store, odd_rows, wide_store, narrow_store, epilogue_latency, box_latency, odd_boxes, odd_latency, second_piece;
  double l2_bandwidth, memory_bandwidth, prefetched, rereading, streamed_rereading, scattered_run, straddled_run, hidden_slicing, scattering;
  double uneven_warps, crowding, after_helper, prepared_packing, prepare, prepare_block, realigning, transposing, odd_repack, splitting, reduce, reduce_worker, reducing;
  double cut_lines, column_traffic, column_latency;
} fitted = {
  .simt = {706, 212, 439, 0.823, 3.17, 2.51, 0.165, 10.1, 98.6, 0.205, 0.00171, 0.01, 3.7, 2.15, 480, 937, 1510, 129, 108, 0.42, 38.3, 396, 58.8, 0.0433, 0.0525, 0.0702, 0.0324, 0.883, 227, 0.0106, 0.0269, 0.06, 2.19, 70.8},
  .thin_simt = {690, 212, 513, 0.33, 3.05, 3.97, 0.111, 6.27, 102, 0.155, 0.00171, 0.00993, 2.38, 2.14, 480, 1210, 1520, 122, 111, 0.0739, 13.1, 383, 57.2, 0.0433, 0.0404, 0.0359, 0.0187, 0.233, 227, 0.0107, 0.0188, 0.0393, 2.19, 70.8},
  .direct = {497, 339, 279, 0.837, 0.0376, 0.297, 2, 0.0214, 0.314, 0.182, 0.03, 0.25, 0.1, 59.8, 342, 208, 563, 853, 107, 0.047, 0.101, 400, 80, 0.1, 0.2, 0.1, 0.03, 0.00298, 238, 0.0202, 0.00697, 0.06, 2.19, 70.8},
  .direct_mma = {9380, 219, 591, 1.67, 0.0527, 0.89, 2, 0.336, 9.58, 0.00758, 0.03, 1.64, 0.107, 6.4, 441, 51.5, 1840, 368, 21.4, 0.144, 0.526, 400, 80, 0.1, 0.2, 0.1, 0.03, 0.156, 264, 0.02, 0.0414, 0.06, 2.19, 70.8},
  .mma = {1510, 1220, 468, 0.61, 0.168, 9.92, 0.138, 4.59, 73.6, 0.171, 0.0191, 0.17, 0.304, 24.2, 664, 739, 89.7, 16.9, 69.3, 1.5, 11.5, 373, 40.2, 0.0107, 0.0138, 0.089, 0.00573, 0.382, 80.4, 0.0192, 0.0288, 0.06, 2.19, 70.8},
  .mma_f64 = {182, 154, 1340, 0.581, 0.735, 0.987, 0.178, 0.613, 2.9, 0.386, 0.0619, 0.0821, 3.66, 19.7, 841, 946, 1560, 40.3, 104, 0.834, 2.87, 609, 127, 0.137, 0.00456, 0.128, 0.00372, 0.795, 228, 0.0101, 0.187, 0.06, 2.19, 70.8},
  .wgmma = {987, 1120, 1500, 1.03, 1.06, 2, 1.5, 0.423, 6.61, 0.0354, 0.308, 0.728, 0.0352, 143, 1190, 1720, 894, 501, 151, 0.126, 0.893, 105, 3.09, 0.381, 0.311, 0.19, 0.00562, 2.66, 1300, 0.167, 0.121, 0.06, 2.19, 70.8},
  .small_wgmma = {1250, 1160, 1430, 0.64, 0.961, 2, 1.5, 0.385, 8.65, 0.257, 0.314, 0.476, 0.0331, 102, 886, 1720, 984, 653, 133, 0.311, 1.09, 86.1, 4.05, 0.297, 0.39, 0.268, 0.00668, 2.35, 513, 0.101, 0.114, 0.0141, 2.9, 221},
  .thin_wgmma = {3160, 3370, 30.2, 0.072, 0.13, 2, 1.5, 1.83, 7.2, 0.0358, 0.0701, 0.766, 0.035, 34.7, 1190, 1110, 628, 598, 205, 2.14, 2.89, 180, 3.53, 0.253, 0.305, 0.0858, 0.00482, 4.77, 839, 0.0505, 0.0766, 0.0998, 1.61, 533},
  .promotion = 0.943, .split_promotion = 0.438, .from_registers = 0.829, .register_load = 0.00288, .missing_lines = 0.139, .half_straddling = 0.373, .short_lines = 0.662, .transposed_wgmma = 0.0251,
  .element_copy = 0.798, .element_latency = 88.7, .gather = 0.0151, .unstaged = 6.03, .unstaged_elements = 3.19, .scattered_store = 0.672, .staging_work = 132, .staging_latency = 1440,
  .box_store = 0.0278, .column_store = 0.152, .odd_rows = 0.0139, .wide_store = 0.0779, .narrow_store = 0.265, .epilogue_latency = 0.272, .box_latency = 346, .odd_boxes = 0.471, .odd_latency = 852, .second_piece = 0.793,
  .l2_bandwidth = 87.7, .memory_bandwidth = 13.8, .prefetched = 2.22, .rereading = 0.0465, .streamed_rereading = 0.239, .scattered_run = 4.42, .straddled_run = 0.426, .hidden_slicing = 1.36, .scattering = 0.00204,
  .uneven_warps = 1.57, .crowding = 14.5, .after_helper = 0.919, .prepared_packing = 0.0161, .prepare = 2080, .prepare_block = 2.65, .realigning = 1.56, .transposing = 2.69, .odd_repack = 0.422, .splitting = 6.44, .reduce = 1430, .reduce_worker = 159, .reducing = 0.711,
  .cut_lines = 0.302, .column_traffic = 10.5, .column_latency = 0.0103,
};
/* clang-format on */

#endif
