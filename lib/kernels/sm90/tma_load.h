/* How the producer loads tiles of A and B by TMA, with multicast in a cluster, and its prefetches to L2. */
#ifndef TB_KERNELS_SM90_TMA_LOAD_H
#define TB_KERNELS_SM90_TMA_LOAD_H

#include "loader/prefetch.h"
#include "sm90/mma.h"
#include "sm90/phases.h"
#include "sm90/pipeline.h"
#if CONVOLUTION
#include "loader/im2col_tma.h"
#endif

/* The blocks that need the same tile of an operand each load a share of its stored rows, and multicast it. */
typedef struct {
  int blocks, index;
  u16 ranks;
} multicast_group;

/* The blocks in one row of a cluster share A, and those in one column share B. */
DEVICE multicast_group multicast_group_of(operand x, int rank) {
  const int row = modulo(rank, CLUSTER_M), column = CLUSTER_N > 1 ? quotient(rank, CLUSTER_M) : 0;
  multicast_group s = {x.is_a ? CLUSTER_N : CLUSTER_M, x.is_a ? column : row, 0};
  UNROLL for (int i = 0; i < s.blocks; i++) {
    s.ranks |= (u16)(1 << (x.is_a ? row + i * CLUSTER_M : i + column * CLUSTER_M));
  }
  return s;
}

/* What a block loads of one operand for a work tile. It is worked out once, because the time that the
 * producer takes over each k tile sets the pace of a small one. */
typedef struct {
  const tensor_map *map;
  int row, last; /* where its share starts, and where the matrix's last box does */
  int matrix;
  int bytes; /* that arrive with each k tile, from the whole multicast group */
  bool read_once;
#if CONVOLUTION
  const gemm_parameters *gemm;
  gradient_loads gradient;
#endif
} tma_operand;

/* TMA is slow to fill in what lies outside a matrix, and the accumulators of such rows are never stored. So a
 * box that would lie wholly outside repeats the last one. In a K-major operand that one may have a map of its
 * own, which leaves its spare stored rows as they were. */
DEVICE tma_operand tma_operand_of(const sm90_parameters *p, operand x, int rank, const work_tile *work) {
  const multicast_group s = multicast_group_of(x, rank);
  const int side = !x.is_a, box = x.k_major ? x.strided_extent / s.blocks : x.pitch / element_bytes(x);
  const int rows = (int)(x.is_a ? p->gemm->m : p->gemm[work->set].n),
            first = (x.is_a ? work->place.row : work->place.column) * x.extent;
  const int spare = LOADS_BY_TMA && x.k_major ? p->spare_rows[side] : 0;
  tma_operand f = {p->maps + side,
                   first,
                   quotient(rows - 1, box) * box,
                   (x.is_a ? p->gemm->a : p->gemm->b).batch_stride ? work->place.matrix : 0,
                   x.strided_extent * x.contiguous_bytes,
                   p->read_once[side] != 0};
#if CONVOLUTION
  f.gemm = p->gemm;
  if (HAS_PHASES) f.gradient = gradient_loads_of(p->gemm, work->place.row * TILE_M);
#endif
  if (x.k_major) f.row = MIN(first + s.index * box, f.last);
  if (spare && f.row == f.last) f.map = p->edge_maps + side;
  UNROLL for (int i = 0; i < s.blocks; i++) f.bytes -=
      first + i * box >= f.last ? spare * x.contiguous_bytes : 0;
  return f;
}

/* Loads this block's share of a tile to the pipeline's stage, or with no pipeline only as far as L2. */
DEVICE void load_share(const tma_operand *f, operand x, int rank, int k_tile, const pipeline_state *r) {
  const multicast_group s = multicast_group_of(x, rank);
  const int share = s.index * (x.strided_extent / s.blocks), matrix = f->matrix;
  /* The map of a sparse A counts bytes. */
  const bool in_bytes = SPARSE_A && x.is_a;
  const int k = k_tile * (in_bytes ? x.contiguous_bytes : TILE_K), unit = in_bytes ? 1 : element_bytes(x);
  const int strided = x.k_major ? f->row : k + share;
  const int row =
      x.contiguous_bytes > 8 * x.pitch ? opaque(f->row) : f->row; /* no registers for so many panels */
  UNROLL for (int at = 0; at < x.contiguous_bytes; at += x.pitch) {
    const int contiguous = x.k_major ? k + at / unit : MIN(row + at / unit, f->last);
    const u32 to = (r ? stage_address(r) : 0) + x.offset + (u32)panel_offset(x, share, at);
#if CONVOLUTION
    if (is_gathered(x)) {
      if (r)
        load_gathered_box(to, f->map, f->gemm, &f->gradient, x, strided, contiguous, full_barrier(r),
                          s.blocks > 1, s.ranks);
      continue;
    }
#endif
    if (!r)
      tma_prefetch(f->map, contiguous, strided, matrix);
    else if (s.blocks > 1)
      tma_load_multicast(to, f->map, contiguous, strided, matrix, full_barrier(r), s.ranks);
    else
      tma_load(to, f->map, contiguous, strided, matrix, full_barrier(r), f->read_once);
  }
}

#if SPARSE_A
DEVICE int metadata_bytes(void) { return TILE_METADATA_BYTES; }

/* Each block loads its own, even where it shares A's values with others. */
DEVICE void load_metadata_tile(const gemm_parameters *p, const work_tile *work, int k_tile,
                               const pipeline_state *r) {
  UNROLL for (int row = 0; row < TILE_M; row += SPARSE_BLOCK_ROWS) {
    bulk_load(stage_address(r) + metadata_offset(row, 0),
              metadata_address(sparse_of(p), work->place.row * TILE_M + row, k_tile * STEPS),
              SPARSE_BLOCK_ROWS * STEPS * METADATA_ROW_BYTES, full_barrier(r));
  }
}
#else
DEVICE int metadata_bytes(void) { return 0; }
DEVICE void load_metadata_tile(const gemm_parameters *p, const work_tile *work, int k_tile,
                               const pipeline_state *r) {}
#endif

/* Starts the first tiles of large operands towards L2, as prefetch_operands does for the whole of small ones.
 */
DEVICE void prefetch_first_tiles(const sm90_parameters *p) {
  scheduler s = scheduler_start(p->gemm);
  work_tile work;
  if (!p->prefetched_tiles || !find_work_tile(&s, p->gemm, &work)) return;
  const tma_operand a = tma_operand_of(p, operand_a(), s.rank, &work),
                    b = tma_operand_of(p, operand_b(), s.rank, &work);
  ROLLED for (int k_tile = work.k_begin; k_tile < MIN(work.k_end, work.k_begin + p->prefetched_tiles);
              k_tile++) {
    if (work.place.column < CLUSTER_N) load_share(&a, operand_a(), s.rank, k_tile, NULL);
    if (work.place.row < CLUSTER_M) load_share(&b, operand_b(), s.rank, k_tile, NULL);
  }
}

DEVICE bool producer_prefetches_source(const gemm_parameters *p, const work_tile *work) {
  return LOADS_BY_TMA && p->source_prefetch_rows && work->slot == NO_SLOT;
}

/* Starts the next few stored rows of a large C towards L2. All at once, they would hold up A and B. */
DEVICE void prefetch_source_rows(const gemm_parameters *p, tile_coord place, int turn) {
  const output_tile to = output_tile_of(p, place, TILE_M, TILE_N);
  const int bytes = to.c ? to.contiguous_extent * (int)sizeof(output) & ~15 : 0,
            first = MIN(turn, TILE_M) * p->source_prefetch_rows;
  ROLLED for (int strided = first; strided < MIN(first + p->source_prefetch_rows, to.strided_extent) && bytes;
              strided++) {
    bulk_prefetch(to.c + offset_of(to.ldc, to.strided + strided, to.contiguous), bytes);
  }
}

#endif
