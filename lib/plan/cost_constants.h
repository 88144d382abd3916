/* The constants of cost.c, in clocks or in bytes per clock and multiprocessor. They are a least-squares fit
 * to what `tilebed tune --csv` measured, so each also stands in for effects that the model leaves out. */
#ifndef TB_PLAN_COST_CONSTANTS_H
#define TB_PLAN_COST_CONSTANTS_H

typedef struct {
  double launch, small_launch, prologue;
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
  double register_load;             /* for each byte of an A that goes through registers */
  double prepare, reduce;           /* launches of those */
  double box_latency;
  double gathering;     /* the latency of each slice's sums */
  double packed_blocks; /* the loss where two of a nearly full grid may land on one multiprocessor */
  double l2_bandwidth;
} mainloop_constants;

/* clang-format off */
static const struct {
  mainloop_constants simt, thin_simt, direct, direct_mma, mma, mma_f32, small_f32, mma_f64, small_f64, wgmma, small_wgmma, thin_wgmma, fused_wgmma;
  double promotion, split_promotion, from_registers, missing_lines, half_straddling, short_lines, transposed_wgmma;
  double element_copy, element_latency, gather, unstaged, unstaged_elements, scattered_store, staging_work, staging_latency;
  double box_store, column_store, odd_rows, wide_store, narrow_store, epilogue_latency, odd_boxes, odd_latency, second_piece;
  double memory_bandwidth, prefetched, rereading, streamed_rereading, scattered_run, straddled_run, hidden_slicing, scattering;
  double uneven_warps, crowding, after_helper, prepared_packing, prepare_block, realigning, transposing, odd_repack, splitting, reduce_worker, reducing;
  double cut_lines, column_traffic, column_latency, narrow_columns, crowded_prepare, short_traffic;
} fitted = {
  .simt = {538, 174, 220, 0.831, 2.04, 3.62, 0.167, 5.02, 101, 0.352, 0.00164, 0.0106, 3.45, 2.11, 449, 1160, 1810, 129, 107, 0.514, 63.1, 149, 36, 0.0723, 0.023, 0.111, 0.0262, 0.852, 232, 0.00782, 0.0449, 0.061, 2.19, 54, 0.01, 1690, 1480, 426, 0.0225, 0.0666, 62.6},
  .thin_simt = {3110, 212, 536, 0.389, 2.94, 4.38, 0.108, 5.26, 117, 0.162, 0.00171, 0.00993, 2.4, 2.14, 480, 1300, 1600, 123, 112, 0.0851, 6.35, 372, 56.8, 0.0437, 0.0318, 0.0365, 0.0159, 0.212, 229, 0.0108, 0.0175, 0.0331, 2.19, 70.5, 0.01, 4300, 3640, 426, 0.0201, 0.0539, 62.6},
  .direct = {2520, 332, 508, 1.14, 0.0375, 0.419, 2, 0.0137, 0.572, 0.0658, 0.03, 0.25, 0.1, 59.7, 557, 175, 770, 960, 118, 0.0669, 0.0837, 400, 80, 0.1, 0.2, 0.1, 0.03, 0.00228, 268, 0.0202, 0.00381, 0.0555, 2.19, 70.8, 0.01, 2420, 1410, 426, 0.02, 0.05, 188},
  .direct_mma = {4540, 624, 585, 0.411, 0.115, 0.656, 2, 0.951, 23.8, 0.113, 0.03, 5.71, 0.112, 7.33, 430, 38.7, 1660, 336, 76.2, 0.0149, 0.617, 400, 80, 0.1, 0.2, 0.1, 0.03, 0.275, 282, 0.02, 0.1, 0.0704, 2.19, 70.8, 0.01, 2420, 1410, 426, 0.02, 0.05, 41},
  .mma = {2270, 1910, 609, 0.588, 0.15, 6.69, 0.137, 3.9, 89.9, 0.273, 0.0192, 0.202, 0.327, 24, 471, 1220, 99.8, 25.4, 70.2, 1.2, 13, 344, 27.7, 0.0106, 0.0128, 0.164, 0.00554, 0.319, 88.3, 0.0196, 0.0303, 0.0602, 2.19, 69.4, 0.01, 2460, 1450, 426, 0.0194, 0.06, 62.6},
  .mma_f32 = {3010, 557, 419, 0.822, 1.56, 2.27, 0.0486, 0.944, 141, 0.228, 0.00455, 0.733, 1.68, 23.6, 754, 1100, 7020, 31.5, 55.4, 0.143, 2.67, 261, 85.5, 0.154, 0.0223, 0.0202, 0.0022, 0.265, 240, 0.00797, 0.118, 0.0317, 2.19, 62.8, 0.01, 1800, 1750, 426, 0.0159, 0.0339, 40.4},
  .small_f32 = {657, 453, 627, 0.559, 1.96, 1.35, 0.184, 0.292, 17.9, 0.38, 0.00518, 0.646, 2.93, 16.1, 534, 773, 1870, 43.1, 56.1, 0.489, 3.13, 370, 82.7, 0.0784, 0.0815, 0.0987, 0.0126, 0.12, 232, 0.0144, 0.412, 0.0427, 2.19, 66.5, 0.01, 2860, 1960, 426, 0.00784, 0.0137, 22.3},
  .mma_f64 = {340, 51.5, 1000, 0.741, 1.08, 0.248, 0.128, 0.116, 4.93, 0.5, 0.0248, 0.315, 5.19, 3.49, 847, 705, 3660, 45.5, 135, 0.305, 7.27, 321, 155, 0.264, 0.0505, 0.113, 0.0018, 0.723, 242, 0.00533, 0.0363, 0.0164, 2.19, 65.4, 0.01, 296, 3720, 426, 0.0191, 0.0453, 41.9},
  .small_f64 = {55.6, 113, 1160, 0.315, 0.346, 2.72, 0.0657, 0.155, 4.74, 0.554, 0.15, 0.729, 5.48, 3.18, 702, 1060, 1800, 43, 133, 0.617, 5.22, 710, 40.6, 0.18, 0.129, 0.18, 0.00331, 0.168, 230, 0.00907, 0.0938, 0.038, 2.19, 71.2, 0.01, 1610, 2510, 426, 0.109, 0.0591, 38.7},
  .wgmma = {78.8, 1120, 643, 1.15, 1.15, 2, 1.5, 0.118, 1.77, 0.301, 0.0134, 0.782, 0.00533, 108, 1190, 1950, 1680, 567, 160, 0.0265, 0.565, 123, 3.17, 0.218, 0.34, 0.19, 0.00816, 1.19, 4960, 0.0637, 0.0742, 0.0065, 1.27, 1150, 0.00648, 3630, 5180, 73.9, 0.0456, 0.0224, 56.3},
  .small_wgmma = {1540, 1480, 1280, 0.613, 0.674, 2, 1.5, 0.279, 7.68, 0.468, 0.397, 0.622, 0.0446, 54.8, 673, 1720, 904, 105, 136, 0.442, 0.54, 36.9, 41, 0.0362, 0.174, 0.254, 0.00558, 1.49, 337, 0.012, 0.0336, 0.00954, 0.825, 416, 0.00355, 1920, 905, 582, 0.24, 0.0595, 57.6},
  .thin_wgmma = {3570, 3370, 5.09, 0.104, 0.0123, 2, 1.5, 1.54, 8.94, 0.0378, 0.275, 6.3, 0.0343, 9.72, 1190, 1360, 549, 82.4, 261, 0.933, 1.34, 5, 0.74, 0.0712, 0.638, 0.0201, 0.011, 0.879, 1130, 0.00265, 0.0408, 0.0447, 1.29, 6.48, 0.000117, 2770, 1290, 39.4, 0.294, 0.175, 344},
  .fused_wgmma = {987, 1120, 1500, 1.03, 1.06, 2, 1.5, 0.423, 6.61, 0.0354, 0.308, 0.728, 0.0352, 143, 1190, 1720, 894, 501, 151, 0.126, 0.893, 105, 3.09, 0.381, 0.311, 0.19, 0.00562, 2.66, 1300, 0.167, 0.121, 0.06, 2.19, 70.8, 0.00288, 2080, 1430, 346, 0.02, 0.05, 87.7},
  .promotion = 0.952, .split_promotion = 0.438, .from_registers = 0.91, .missing_lines = 0.173, .half_straddling = 0.356, .short_lines = 0.51, .transposed_wgmma = 0.0191,
  .element_copy = 0.886, .element_latency = 144, .gather = 0.0158, .unstaged = 7.26, .unstaged_elements = 4.47, .scattered_store = 0.0302, .staging_work = 917, .staging_latency = 211,
  .box_store = 0.0393, .column_store = 0.192, .odd_rows = 0.0398, .wide_store = 0.0207, .narrow_store = 0.0383, .epilogue_latency = 0.022, .odd_boxes = 0.605, .odd_latency = 817, .second_piece = 0.838,
  .memory_bandwidth = 13.1, .prefetched = 2.25, .rereading = 0.034, .streamed_rereading = 0.282, .scattered_run = 4.02, .straddled_run = 5.61, .hidden_slicing = 1.2, .scattering = 0.00251,
  .uneven_warps = 1.64, .crowding = 11.8, .after_helper = 0.255, .prepared_packing = 0.00761, .prepare_block = 1.81, .realigning = 0.839, .transposing = 2.2, .odd_repack = 0.953, .splitting = 6.44, .reduce_worker = 114, .reducing = 0.707,
  .cut_lines = 0.479, .column_traffic = 0.472, .column_latency = 0.00574, .narrow_columns = 87.8, .crowded_prepare = 1930, .short_traffic = 1.16,
};
/* clang-format on */

#endif
