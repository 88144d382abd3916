/* A consumer warpgroup's epilogue, for a 16-bit D in either layout.
 *
 * The warpgroup's accumulators are cut into 64 x 64 epilogue tiles. It writes each by stmatrix to a store
 * buffer in shared memory, in D's layout and swizzled as TMA expects, and TMA stores those; without a tensor
 * map, the threads do. After the block's last tile the stages are free, so there is a buffer for every
 * epilogue tile at once.
 *
 * With one warp to a scheduler, every dependent instruction here costs about 4 ns that nothing hides. So what
 * can be is worked out before the mainloop, and alpha and a bias have straight-line code.
 *
 * In a cluster split-K the epilogue tiles are dealt out to the blocks. Each writes the others' to its own
 * shared memory, and adds their partial sums to its own, always in the same order.
 */
#ifndef TB_KERNELS_SM90_DYNAMIC_EPILOGUE_H
#define TB_KERNELS_SM90_DYNAMIC_EPILOGUE_H

#include "sm90_dynamic/fragments.h"

enum {
  CONSUMERS_BARRIER = 1,
  FIRST_WARPGROUP_BARRIER,
  EPI_TILES_N = (TILE_N + 63) / 64,
  EPI_TILES = INSTRUCTIONS_M * EPI_TILES_N
};

/* A warpgroup's part in one work tile. Sets of epilogue tiles are bits, numbered along their rows. */
typedef struct {
  tile_coord place;
  u32 inside, own; /* the epilogue tiles that reach into D, and of those the ones that this block finishes */
  u32 first_buffer;
  int buffers;
  bool in_stages; /* the buffers take over the stages' memory; with PINGPONG the other consumer may be reading
                     that */
  f32 alpha;
  raw_bias bias;
} epilogue_plan;

DEVICE epilogue_plan plan_epilogue(const dynamic_parameters *p, const block_role *role, int tile,
                                   int warpgroup) {
  epilogue_plan e;
  e.place = coord_of(p, role, tile);
  e.in_stages = !PINGPONG && tile + p->workers >= p->tiles;
  e.bias = load_bias(p, e.place, warpgroup);
  e.alpha = p->k_tiles > 0 ? scalar_value(&p->gemm.alpha) : 0;
  const int width = p->operands[1].extent,
            rows = (int)p->gemm.m - e.place.row * TILE_M - first_row_of(warpgroup);
  const int across = quotient(MAX(MIN((int)p->gemm.n - e.place.column * width, width), 0) + 63, 64);
  e.inside = 0;
  UNROLL for (int i = 0; i < INSTRUCTIONS_M; i++) e.inside |=
      i * 64 < rows ? ((1u << across) - 1) << i * EPI_TILES_N : 0;
  e.own = e.inside;
  if (CAN_SPLIT_K && p->splits > 1) {
    UNROLL for (int i = 0; i < EPI_TILES; i++) {
      if (modulo(warpgroup * across + i, p->splits) != role->split) e.own &= ~(1u << i);
    }
  }
  e.buffers = e.in_stages ? p->last_buffers : p->buffers;
  e.first_buffer = shared_base() + (u32)((e.in_stages ? p->last_buffers_at : p->buffers_at) +
                                         warpgroup * e.buffers * STORE_BUFFER_BYTES);
  /* The compiler would otherwise put all this off until after the mainloop. */
  e.own = (u32)opaque((int)e.own), e.first_buffer = (u32)opaque((int)e.first_buffer);
  return e;
}

DEVICE void sync_warpgroup(int warpgroup) { bar_sync(FIRST_WARPGROUP_BARRIER + warpgroup, 128); }

/* Returns once TMA has read the warpgroup's store buffers, in the one thread that starts their stores. */
DEVICE void finish_stores(void) {
  if (thread_in_warpgroup() == 0) bulk_wait_group_read(0);
}

/* Finding the tile again where it is needed takes fewer registers than holding it. */
DEVICE output_tile find_output_tile(const dynamic_parameters *p, tile_coord place) {
  const tile_coord again = {opaque(place.matrix), opaque(place.row), opaque(place.column)};
  return output_tile_of(&p->gemm, again, TILE_M, p->operands[1].extent);
}

DEVICE u32 bias_address(const dynamic_parameters *p, int warpgroup) {
  return shared_base() + (u32)(p->bias_at + warpgroup * BIAS_BYTES);
}

/* ---- Cluster split-K ---- */

DEVICE void reduce_across_cluster(const dynamic_parameters *p, const block_role *role, const epilogue_plan *e,
                                  int warpgroup, accumulators *acc) {
  enum { ACCESS_BYTES = 128 * 16 }; /* of the whole warpgroup */
  const u32 first =
      shared_base() + (u32)(warpgroup * quotient(p->operands[1].extent + 63, 64) * 8 * ACCESS_BYTES +
                            thread_in_warpgroup() * 16);
  UNROLL for (int tile = 0; tile < EPI_TILES; tile++) {
    if (!((e->inside & ~e->own) >> tile & 1)) continue;
    UNROLL for (int at = 0; at < 32; at += 4) {
      const int i = tile * 32 + at;
      if (i < D_REGISTERS) store_shared(first + (u32)i / 4 * ACCESS_BYTES, &acc->at[0][i], 16);
    }
  }
  cluster_sync();
  ROLLED for (int other = 0; other < p->splits - 1; other++) {
    const int rank =
        role->row + (role->column << p->log2_cluster_m) + (other + (other >= role->split)) * role->peers;
    UNROLL for (int tile = 0; tile < EPI_TILES; tile++) {
      if (!(e->own >> tile & 1)) continue;
      UNROLL for (int at = 0; at < 32; at += 4) {
        const int i = tile * 32 + at;
        if (i >= D_REGISTERS) continue;
        f32 partial_sums[4];
        load_shared_cluster(partial_sums, first + (u32)i / 4 * ACCESS_BYTES, rank, 16);
        UNROLL for (int j = 0; j < 4; j++) acc->at[0][i + j] += partial_sums[j];
      }
    }
  }
}

/* ---- Filling the buffers ---- */

/* Without `opaque`, the compiler would scale all the accumulators ahead of the loop, into registers that it
 * lacks. */
DEVICE f32 alpha_in_loop(const epilogue_plan *e) {
  return f32_from_bits((u32)opaque((int)bits_of_f32(e->alpha)));
}

/* Where in a buffer the lane's row for stmatrix lies, for the first 16 columns. */
DEVICE u32 stmatrix_offset(void) {
  const int thread = thread_in_warpgroup(), matrix = thread % 32 / 8;
  const coord corner = corner_of(thread / 32 * 16 + matrix % 2 * 8, matrix / 2 * 8);
  return (u32)swizzle((corner.strided + thread % 8) * 128 + corner.contiguous * 2, 128);
}

/* Rounds a thread's 8 values of the 16 columns from `column` of a buffer, and writes them there. */
DEVICE void write_columns(u32 buffer, u32 offset, int column, const f32 *values) {
  u32 pairs[4];
  UNROLL for (int i = 0; i < 4; i++) pairs[i] = narrow_pair(values[2 * i], values[2 * i + 1]);
  if (D_ROW_MAJOR) stmatrix(buffer + (offset ^ (u32)column * 2), pairs);
  if (!D_ROW_MAJOR) stmatrix_trans(buffer + offset + (u32)column * 128, pairs);
}

/* For alpha and a bias alone. `by_column` is a constant: whether there is a bias that follows the columns. */
DEVICE void fill_buffers(const dynamic_parameters *p, const epilogue_plan *e, int warpgroup,
                         const accumulators *acc, u32 tiles, bool by_column) {
  const int thread = thread_in_warpgroup();
  const u32 offset = stmatrix_offset(),
            bias = bias_address(p, warpgroup) +
                   (u32)(by_column ? thread % 4 * 2 : thread / 32 * 16 + thread % 32 / 4) * 4;
  const f32 alpha = alpha_in_loop(e);
  u32 buffer = e->first_buffer;
  UNROLL for (int rows = 0; rows < INSTRUCTIONS_M; rows++) {
    f32 pair[2] = {-0.0f, -0.0f}; /* adding -0 changes nothing */
    UNROLL for (int i = 0; i < 2; i++) {
      if (!by_column && p->gemm.bias.data) load_shared(pair + i, bias + (u32)(rows * 64 + 8 * i) * 4, 4);
    }
    UNROLL for (int tile = 0; tile < EPI_TILES_N; tile++) {
      if (!(tiles >> (rows * EPI_TILES_N + tile) & 1)) continue;
      UNROLL for (int at = 0; at < 64; at += 16) {
        const int column = tile * 64 + at;
        if (column >= TILE_N) continue;
        f32 values[8];
        UNROLL for (int i = 0; i < 8; i++) {
          if (by_column && i % 4 == 0) load_shared(pair, bias + (u32)(column + column_step(i)) * 4, 8);
          values[i] = multiply_add(alpha, acc->at[rows][MIN(column / 2 + i, D_REGISTERS - 1)],
                                   pair[by_column ? i % 2 : i / 2 % 2]);
        }
        write_columns(buffer, offset, at, values);
      }
      buffer += STORE_BUFFER_BYTES;
    }
  }
}

/* `row` counts from the warpgroup's first. */
DEVICE void apply_operations(f32 *values, const dynamic_parameters *p, tile_coord place, int warpgroup,
                             int row, int column) {
  const gemm_parameters *gemm = &p->gemm;
  const int thread = thread_in_warpgroup();
  row += thread / 32 * 16 + thread % 32 / 4, column += thread % 4 * 2;
  const coord first = corner_of(first_row_of(warpgroup) + row, column);
  if (gemm->c.data || gemm->scales[0].data || gemm->scales[1].data) {
    const output_tile to = find_output_tile(p, place);
    ROLLED for (int side = 0; side < 2; side++) {
      if (gemm->scales[side].data && to.alpha != 0) apply_scale(values, &gemm->scales[side], &to, first);
    }
    if (to.c) add_source(values, &to, first);
  }
  if (gemm->bias.data) add_staged_bias(values, &gemm->bias, bias_address(p, warpgroup), row, column);
  apply_activation(values, gemm->activation);
#ifdef USER_EPILOGUE
  const output_tile to = find_output_tile(p, place);
  apply_user_epilogue(values, gemm, &to, first);
#endif
}

DEVICE void fill_buffers_with_operations(const dynamic_parameters *p, const epilogue_plan *e, int warpgroup,
                                         const accumulators *acc, u32 tiles) {
  ROLLED for (u32 buffer = e->first_buffer; tiles; tiles &= tiles - 1, buffer += STORE_BUFFER_BYTES) {
    const int tile = lowest_set_bit(tiles), row = quotient(tile, EPI_TILES_N) * 64,
              first = modulo(tile, EPI_TILES_N) * 64;
    ROLLED for (int column = 0; column < MIN(p->operands[1].extent - first, 64); column += 32) {
      f32 values[VALUES];
      take_fragment(values, acc, row, first + column, alpha_in_loop(e));
      apply_operations(values, p, e->place, warpgroup, row, first + column);
      const u32 offset = stmatrix_offset();
      UNROLL for (int i = 0; i < 2; i++) write_columns(buffer, offset, column + 16 * i, values + 8 * i);
    }
  }
}

/* ---- Storing them ---- */

/* Each thread stores `width` neighbours at a time. */
DEVICE void store_buffer_by_threads(u32 buffer, const output_tile *to, coord corner, int width) {
  const int across = 64 / width, down = 128 / across, thread = thread_in_warpgroup();
  const coord own = {quotient(thread, across), modulo(thread, across) * width};
  const int rows = MIN(to->strided_extent - corner.strided, 64);
  if (corner.contiguous + own.contiguous >= to->contiguous_extent) return;
  output *d = to->d + offset_of(to->ldd, to->strided + corner.strided + own.strided,
                                to->contiguous + corner.contiguous + own.contiguous);
  ROLLED for (int first = own.strided; first < rows; first += 2 * down) {
    UNROLL for (int row = first; row < first + 2 * down; row += down, d += down * to->ldd) {
      output elements[8];
      load_shared(elements, buffer + (u32)swizzle(row * 128 + own.contiguous * 2, 128), width * 2);
      if (row < rows) store_global(d, elements, width * 2);
    }
  }
}

DEVICE void store_buffers(const dynamic_parameters *p, const epilogue_plan *e, int warpgroup, u32 tiles) {
  const int width = p->operands[1].extent;
  const bool must_clip = modulo(width, 64) != 0 && e->place.column < p->operands[1].last_tile;
  const bool by_tma = must_clip ? p->has_tile_map : p->has_d_map;
  if (by_tma) fence_proxy_async();
  sync_warpgroup(warpgroup);
  if (by_tma && thread_in_warpgroup() != 0) return;
  ROLLED for (u32 buffer = e->first_buffer; tiles; tiles &= tiles - 1, buffer += STORE_BUFFER_BYTES) {
    const int tile = lowest_set_bit(tiles), row = first_row_of(warpgroup) + quotient(tile, EPI_TILES_N) * 64,
              column = modulo(tile, EPI_TILES_N) * 64;
    if (by_tma) {
      const coord at =
          corner_of(e->place.row * TILE_M + row, (must_clip ? 0 : e->place.column * width) + column);
      tma_store(buffer, must_clip ? &p->tile_map : &p->d_map, at.contiguous, at.strided,
                must_clip ? e->place.column : e->place.matrix);
      continue;
    }
    const output_tile to = find_output_tile(p, e->place);
    if (alignment_of(to.d, to.ldd * 2) == 16 && modulo(to.contiguous_extent, 8) == 0)
      store_buffer_by_threads(buffer, &to, corner_of(row, column), 8);
    else
      store_buffer_by_threads(buffer, &to, corner_of(row, column), 1);
  }
  if (by_tma) bulk_commit_group();
}

/* ---- The whole ---- */

DEVICE void epilogue(const dynamic_parameters *p, const block_role *role, const epilogue_plan *e,
                     int warpgroup, accumulators *acc) {
  const bool is_split = CAN_SPLIT_K && p->splits > 1;
  if (p->gemm.bias.data) stage_bias(p, bias_address(p, warpgroup), e->bias);
  if (e->in_stages) bar_sync(CONSUMERS_BARRIER, 128 * CONSUMERS); /* no wgmma reads the stages any more */
  if (is_split) reduce_across_cluster(p, role, e, warpgroup, acc);
  for (u32 left = e->own; left;) {
    if (!e->in_stages || left != e->own) {
      finish_stores();
      sync_warpgroup(warpgroup);
    }
    u32 tiles = left;
    ROLLED for (int i = 0; i < e->buffers && left; i++) left &= left - 1;
    tiles ^= left;
    if (p->has_more_operations)
      fill_buffers_with_operations(p, e, warpgroup, acc, tiles);
    else if (p->gemm.bias.data && follows_columns(&p->gemm.bias))
      fill_buffers(p, e, warpgroup, acc, tiles, true);
    else
      fill_buffers(p, e, warpgroup, acc, tiles, false);
    store_buffers(p, e, warpgroup, tiles);
  }
  if (is_split) cluster_sync(); /* until here, other blocks may be reading this one's partial sums */
}

#endif
