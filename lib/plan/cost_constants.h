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
} mainloop_constants;

/* clang-format off */
static const struct {
  mainloop_constants simt, direct, direct_mma, mma, mma_f64, wgmma;
  double promotion, split_promotion, from_registers, multicast_saving, missing_lines, half_straddling, short_lines, transposed_wgmma;
  double element_copy, element_latency, gather, unstaged, unstaged_elements, scattered_store;
  double box_store, column_store, odd_rows, wide_store, narrow_store, epilogue_latency, box_latency, odd_boxes, odd_latency, second_piece;
  double l2_bandwidth, memory_bandwidth, prefetched, rereading, streamed_rereading, scattered_run, straddled_run, hidden_slicing, scattering;
  double cluster, crowding, after_helper, prepared_packing, prepare, prepare_block, realigning, transposing, odd_repack, splitting, reduce, reduce_worker, reducing;
} fitted = {
  .simt = {136, 712, 997, 0.937, 2.21, 2.63, 1.66, 3.99, 4.91, 0.0436, 0.00265, 0.00786, 1.04, 3.93, 360, 394, 2680, 146, 107, 1.24, 16.2, 657, 44.8, 0.151, 0.0214, 0.0217, 0.0196, 4.55, 250},
  .direct = {643, 1510, 320, 0.248, 0.0393, 0.846, 2, 0.19, 0.239, 0.367, 0.03, 0.25, 0.1, 60, 307, 427, 407, 683, 85.1, 0.0446, 0.208, 400, 80, 0.1, 0.2, 0.1, 0.03, 0.00726, 207},
  .direct_mma = {11100, 208, 600, 0.661, 0.0527, 1.49, 2, 0.359, 36.5, 0.0991, 0.03, 3.96, 0.108, 11, 385, 143, 1450, 365, 53.6, 0.516, 0.37, 400, 80, 0.1, 0.2, 0.1, 0.03, 0.224, 256},
  .mma = {2580, 1850, 527, 0.666, 0.168, 6.11, 0.139, 4.63, 51.6, 0.282, 0.0191, 0.315, 0.386, 26.6, 356, 646, 89.5, 30.3, 68.3, 1.34, 16.6, 335, 25.3, 0.0109, 0.0136, 0.0742, 0.00562, 0.429, 80.2},
  .mma_f64 = {599, 2000, 896, 0.692, 0.185, 1.16, 2.47, 0.848, 3.66, 0.309, 0.0153, 0.218, 1.88, 111, 745, 864, 2960, 35.3, 63.1, 0.682, 10.1, 210, 193, 0.219, 0.00559, 0.193, 0.00248, 0.299, 245},
  .wgmma = {1480, 1420, 1230, 0.736, 0.889, 2, 1.5, 12.1, 99.5, 0.0398, 0.186, 0.0216, 3.02, 89.3, 821, 1870, 932, 233, 288, 0.277, 3.31, 318, 3.37, 0.327, 0.123, 0.174, 0.00806, 3.33, 757},
  .promotion = 1.18, .split_promotion = 0.787, .from_registers = 1.07, .multicast_saving = 1.81, .missing_lines = 0.567, .half_straddling = 0.633, .short_lines = 0.637, .transposed_wgmma = 0.0149,
  .element_copy = 0.972, .element_latency = 234, .gather = 0.0314, .unstaged = 1.75, .unstaged_elements = 2.63, .scattered_store = 0.0972,
  .box_store = 0.0292, .column_store = 0.104, .odd_rows = 0.0804, .wide_store = 0.0292, .narrow_store = 0.0814, .epilogue_latency = 0.148, .box_latency = 249, .odd_boxes = 0.648, .odd_latency = 853, .second_piece = 0.963,
  .l2_bandwidth = 93.8, .memory_bandwidth = 12.7, .prefetched = 2.77, .rereading = 0.0316, .streamed_rereading = 0.2, .scattered_run = 7.27, .straddled_run = 0.695, .hidden_slicing = 1.07, .scattering = 0.0035,
  .cluster = 18.5, .crowding = 24, .after_helper = 0.718, .prepared_packing = 0.0214, .prepare = 3120, .prepare_block = 8.15, .realigning = 1.71, .transposing = 2.04, .odd_repack = 0.563, .splitting = 5.41, .reduce = 2880, .reduce_worker = 121, .reducing = 0.794,
};
/* clang-format on */

#endif
