/* Adds the partial sums of the tiles that several workers shared, and runs the epilogue on them.
 *
 * A thread takes one run of one tile, and adds its parts in the order of k, so the result does not depend on
 * which worker finished first. The tile's shape is a run-time value: one program serves every mainloop.
 */
#include "finish.h"

enum { SUM_ACCESS = MIN(16, VECTOR * sizeof(sum)), IN_FLIGHT = 32 / MAX(VECTOR * sizeof(sum) / 4, 4) };

/* Reads the part of `r` that the mainloop stored: it skips runs along lines that start outside D. */
DEVICE void load_partial_sums(sum *sums, const sum *tile, int length, run r, int lines) {
  const sum *first = tile + r.line * length + r.position;
  if (r.along) {
    UNROLL for (u32 at = 0; at < VECTOR * sizeof(sum); at += SUM_ACCESS) {
      load_global((u8 *)sums + at, (const u8 *)first + at, SUM_ACCESS);
    }
  } else {
    UNROLL for (int i = 0; i < VECTOR; i++) {
      sums[i] = 0;
      if (r.line + i < lines) load_global(&sums[i], first + i * length, sizeof(sum));
    }
  }
}

DEVICE void reduce(const reduce_parameters *p) {
  allow_later_kernels();
  const schedule_parameters *s = &p->gemm.schedule;
  const tiling t = p->tiles;
  const int area = t.tile_m * t.tile_n, length = t.d_row_major ? t.tile_n : t.tile_m;
  const int blocks_per_tile = (area / VECTOR + REDUCE_THREADS - 1) / REDUCE_THREADS;
  const int cluster_blocks = t.cluster_m * t.cluster_n, block_tile = quotient(block_index(), blocks_per_tile);
  const int shared = quotient(block_tile, cluster_blocks), rank = modulo(block_tile, cluster_blocks);
  const int index = modulo(block_index(), blocks_per_tile) * REDUCE_THREADS + thread_index();
  const int first = quotient(shared * s->span, s->share);
  const int last = quotient(shared * s->span + s->k_tiles - 1, s->share);
  const tile_place place = place_of_tile(s, s->whole_tiles + shared, rank, t.cluster_m, t.cluster_n);

  wait_for_earlier_kernels();
  const destination to = destination_of(&p->gemm, place, t.tile_m, t.tile_n, t.d_row_major);
  const run r = run_of(index, length, runs_along(&to, length));
  if (!is_inside(&to, r)) return;

  sum totals[VECTOR] = {0};
  ROLLED for (int worker = first; worker <= last; worker += IN_FLIGHT) {
    sum parts[IN_FLIGHT][VECTOR];
    UNROLL for (int j = 0; j < IN_FLIGHT; j++) {
      const s64 slot = partial_slot(MIN(worker + j, last), shared, rank, cluster_blocks);
      load_partial_sums(parts[j], (const sum *)p->gemm.partial_sums + slot * area, length, r, to.lines);
    }
    UNROLL for (int j = 0; j < IN_FLIGHT; j++) {
      UNROLL for (int i = 0; i < VECTOR; i++) {
        if (worker + j <= last) totals[i] = add_sums(totals[i], parts[j][i]);
      }
    }
  }
  finish_run(&p->gemm, &to, r, totals);
}

KERNEL(tilebed_reduce, reduce, reduce_parameters, REDUCE_THREADS, 1)
