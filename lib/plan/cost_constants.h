/* The constants of cost.c, in clocks or in bytes per clock and multiprocessor. They are a least-squares fit
 * to what `tilebed tune --csv` measured, so each also stands in for effects that the model leaves out. */
#ifndef TB_PLAN_COST_CONSTANTS_H
#define TB_PLAN_COST_CONSTANTS_H

typedef struct {
  double launch, small_launch, prologue;
  double arithmetic, fragments; /* over the peak rates of the arithmetic and of shared memory */
  double copy, masked_copy;     /* a warp's instruction that loads from global memory, and what a mask adds */
  double step_work, tile_work;  /* for each warp */
  double staging, partial_store; /* for each accumulator */
  double alone, few_warps;       /* stretch the work of a block that has nothing to overlap with */
  double step_latency, l2_latency, memory_latency, tile_latency;
  double own_bandwidth, own_memory_bandwidth;
  double overlap;   /* the part of the lesser of work and chain that is not hidden */
  double short_run; /* bytes lost on each stored row of a tile that comes from memory */
  double slicing, slice, sliced_sum, crowded_slices, packed_slices, odd_slices;
  double straddling;               /* more traffic where an operand's stored rows start inside sectors */
  double general_epilogue_latency; /* of the general epilogue */
  double loose_blocks;  /* the loss where several fit on a multiprocessor, and some places stay empty */
  double lone_block;    /* the lesser of work and memory that is not hidden where only one fits */
  double uneven_memory; /* a power of how much more the busiest pair of multiprocessors reads */
  double multicast_saving,
      cluster;          /* a power of the multicast group's size, and the time that a cluster takes to meet */
  double register_load; /* for each byte of an A that goes through registers */
  double prepare, reduce; /* launches of those */
  double box_latency;
  double gathering;     /* the latency of each split's partial sums */
  double packed_blocks; /* the loss where two of a nearly full grid may land on one multiprocessor */
  double l2_bandwidth;
} tb_mainloop_constants;

/* clang-format off */
static const struct {
  double promotion, split_promotion, from_registers, missing_lines, half_straddling, short_lines, transposed_wgmma;
  double element_copy, element_latency, gather, unstaged, unstaged_elements, scattered_store, staging_work, staging_latency;
  double box_store, column_store, odd_rows, wide_store, narrow_store, epilogue_latency, odd_boxes, odd_latency, second_work_tile;
  double memory_bandwidth, prefetched, rereading, streamed_rereading, scattered_run, straddled_run, hidden_slicing, scattering;
  double uneven_warps, crowding, after_helper, prepared_packing, prepare_block, realigning, transposing, odd_repack, splitting, reduce_worker, reducing;
  double cut_lines, column_traffic, column_latency, narrow_columns, crowded_prepare, short_traffic, activation;
} fitted = {
  .promotion = 0.952, .split_promotion = 0.438, .from_registers = 0.91, .missing_lines = 0.173, .half_straddling = 0.356, .short_lines = 0.51, .transposed_wgmma = 0.0191,
  .element_copy = 0.886, .element_latency = 144, .gather = 0.0158, .unstaged = 7.26, .unstaged_elements = 4.47, .scattered_store = 0.0302, .staging_work = 917, .staging_latency = 211,
  .box_store = 0.0393, .column_store = 0.192, .odd_rows = 0.0398, .wide_store = 0.0207, .narrow_store = 0.0383, .epilogue_latency = 0.022, .odd_boxes = 0.605, .odd_latency = 817, .second_work_tile = 0.838,
  .memory_bandwidth = 13.1, .prefetched = 2.25, .rereading = 0.034, .streamed_rereading = 0.282, .scattered_run = 4.02, .straddled_run = 5.61, .hidden_slicing = 1.2, .scattering = 0.00251,
  .uneven_warps = 1.64, .crowding = 11.8, .after_helper = 0.255, .prepared_packing = 0.00761, .prepare_block = 1.81, .realigning = 0.839, .transposing = 2.2, .odd_repack = 0.953, .splitting = 6.44, .reduce_worker = 114, .reducing = 0.707,
  .cut_lines = 0.479, .column_traffic = 0.472, .column_latency = 0.00574, .narrow_columns = 87.8, .crowded_prepare = 1930, .short_traffic = 1.16, .activation = 0.4,
};
/* clang-format on */

#endif
