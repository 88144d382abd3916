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
  .simt = {144, 717, 898, 0.933, 1.75, 2.68, 1.45, 3.02, 5.14, 0.0277, 0.00289, 0.0061, 1.07, 4.51, 313, 376, 2620, 146, 105, 1.41, 15.9, 497, 44.1, 0.16, 0.0157, 0.0213, 0.0167, 5.28, 249},
  .direct = {734, 1570, 341, 0.221, 0.0408, 0.885, 2, 0.168, 0.248, 0.346, 0.03, 0.25, 0.1, 60, 300, 419, 408, 670, 82.3, 0.0452, 0.27, 400, 80, 0.1, 0.2, 0.1, 0.03, 0.00835, 207},
  .direct_mma = {7590, 244, 587, 0.287, 0.0528, 1.64, 2, 0.376, 47.3, 0.128, 0.03, 6.32, 0.108, 11.3, 395, 141, 1480, 365, 59.8, 0.233, 0.332, 400, 80, 0.1, 0.2, 0.1, 0.03, 0.209, 257},
  .mma = {2510, 1800, 523, 0.652, 0.169, 6.28, 0.147, 4.91, 60.5, 0.274, 0.0197, 0.339, 0.395, 27.3, 356, 727, 99.7, 30.2, 70, 1.17, 17.2, 377, 26.2, 0.0117, 0.0145, 0.0751, 0.00579, 0.493, 88.3},
  .mma_f64 = {637, 2000, 1080, 0.715, 0.188, 1.25, 2.07, 0.957, 3.94, 0.305, 0.0158, 0.252, 1.2, 195, 756, 1000, 3240, 38.2, 62, 0.629, 10.4, 189, 177, 0.194, 0.0054, 0.207, 0.0027, 0.361, 247},
  .wgmma = {1590, 1510, 1200, 0.684, 0.898, 2, 1.5, 9.02, 88.4, 0.0574, 0.156, 0.0215, 2.42, 101, 756, 1800, 819, 227, 284, 0.358, 3.64, 360, 3.38, 0.312, 0.112, 0.181, 0.0073, 3.49, 688},
  .promotion = 1.26, .split_promotion = 0.599, .from_registers = 1.12, .multicast_saving = 1.5, .missing_lines = 0.638, .half_straddling = 0.625, .short_lines = 0.664, .transposed_wgmma = 0.0149,
  .element_copy = 1.02, .element_latency = 252, .gather = 0.0339, .unstaged = 1.46, .unstaged_elements = 2.33, .scattered_store = 0.0843,
  .box_store = 0.0271, .column_store = 0.101, .odd_rows = 0.0706, .wide_store = 0.0433, .narrow_store = 0.0911, .epilogue_latency = 0.186, .box_latency = 249, .odd_boxes = 0.625, .odd_latency = 692, .second_piece = 0.878,
  .l2_bandwidth = 98.7, .memory_bandwidth = 12.7, .prefetched = 2.78, .rereading = 0.037, .streamed_rereading = 0.22, .scattered_run = 7.23, .straddled_run = 1.04, .hidden_slicing = 1.04, .scattering = 0.004,
  .cluster = 19.6, .crowding = 15, .after_helper = 0.72, .prepared_packing = 0.0352, .prepare = 3050, .prepare_block = 10.2, .realigning = 1.72, .transposing = 2.04, .odd_repack = 0.614, .splitting = 5.67, .reduce = 2670, .reduce_worker = 116, .reducing = 0.81,
};
/* clang-format on */

#endif
