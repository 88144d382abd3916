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
  double own_bandwidth, own_memory_bandwidth;
  double overlap;   /* the part of the lesser of work and chain that is not hidden */
  double short_run; /* bytes lost on each line of a tile that comes from memory */
  double slicing, slice, sliced_sum, crowded_slices;
} mainloop_constants;

/* clang-format off */
static const struct {
  mainloop_constants simt, direct, mma, mma_f64, wgmma;
  double promotion, multicast_saving, missing_lines, short_lines, transposed_wgmma;
  double element_copy, element_latency, gather, unstaged;
  double box_store, odd_rows, wide_store, narrow_store, epilogue_latency, second_piece;
  double l2_bandwidth, memory_bandwidth, prefetched, rereading, streamed_rereading, scattered_run, hidden_slicing;
  double cluster, prepare, realigning, transposing, odd_repack, splitting, reduce, reduce_worker, reducing;
} fitted = {
  .simt = {1450, 76.2, 0.97, 3.11, 2.08, 1.91, 2.61, 118, 0.0945, 0.00828, 0.791, 0.861, 30.2, 1660, 604, 399, 80.7, 81, 0.181, 12.3, 415, 55.7, 0.263, 0.0637},
  .direct = {933, 741, 0.252, 0.0735, 1.17, 2, 0.074, 0.163, 0.378, 0.03, 0.25, 0.1, 60, 570, 549, 594, 188, 491, 0.0541, 1.28, 400, 80, 0.1, 0.2},
  .mma = {2210, 916, 1.07, 0.243, 3.95, 0.58, 9.19, 135, 0.091, 0.0269, 1.04, 0.519, 49.4, 245, 1430, 57.6, 19.7, 39.9, 0.497, 17.7, 415, 37.4, 0.107, 0.0702},
  .mma_f64 = {1190, 193, 0.641, 0.377, 1.4, 3.02, 1.58, 14.6, 0.246, 0.142, 0.179, 2.97, 119, 703, 1210, 2610, 39.3, 40.8, 0.669, 8.88, 305, 117, 0.228, 0.0204},
  .wgmma = {2050, 1510, 0.726, 1.01, 2, 1.5, 7.08, 104, 0.189, 0.0212, 0.478, 1.73, 52.2, 940, 1960, 404, 95.6, 65.4, 0.249, 7.28, 559, 23.9, 0.138, 0.161},
  .promotion = 1.16, .multicast_saving = 0.49, .missing_lines = 0.613, .short_lines = 0.638, .transposed_wgmma = 0.0211,
  .element_copy = 1.69, .element_latency = 416, .gather = 0.487, .unstaged = 1.19,
  .box_store = 0.0141, .odd_rows = 0.216, .wide_store = 0.152, .narrow_store = 0.231, .epilogue_latency = 0.568, .second_piece = 0.738,
  .l2_bandwidth = 122, .memory_bandwidth = 12.7, .prefetched = 2.81, .rereading = 0.0019, .streamed_rereading = 0.186, .scattered_run = 8.21, .hidden_slicing = 1.85,
  .cluster = 95.1, .prepare = 3100, .realigning = 1.65, .transposing = 1.97, .odd_repack = 0.44, .splitting = 7.31, .reduce = 2330, .reduce_worker = 146, .reducing = 0.549,
};
/* clang-format on */

#endif
