/* Where a tile of D lies in memory, and how fragments of C are loaded and fragments of D stored. */
#ifndef TB_KERNELS_EPILOGUE_OUTPUT_TILE_H
#define TB_KERNELS_EPILOGUE_OUTPUT_TILE_H

#include "batch.h"
#include "epilogue/fragment.h"
#include "epilogue/nibbles.h"
#include "numbers.h"
#include "scheduler/work_tile.h"
#if INTERMEDIATE_N
#include "epilogue/intermediate.h"
#endif

#if INTERLEAVED_COMPLEX
typedef struct {
  output parts[2];
} output_element;
#else
typedef output output_element;
#endif

/* In a fragment's values, interleaved parts are neighbours as they are in memory. */
enum {
  OUTPUT_BITS = D_HAS_NIBBLES ? 4 : 8 * sizeof(output_element),
  VECTOR_BYTES = VECTOR * sizeof(output_element),
  FRAGMENT_VALUES = ELEMENT_PARTS * FRAGMENT_SIZE
};

typedef struct {
  const output_element *c; /* NULL where beta is 0 */
  output_element *d;       /* NULL for the intermediate matrix of two products back to back */
  s64 ldc, ldd;
  s64 matrix, strided, contiguous;       /* of the tile's first element */
  int strided_extent, contiguous_extent; /* how much of the tile lies inside D */
  scalar alpha, beta;                    /* alpha is 0 where there is no product */
  u32 staged_at; /* unless 0, the copy of the matrix in shared memory that direct/gemm.c stores to */
  bool aligned;  /* C and D can be accessed in whole vectors */
#if BATCHING == BATCH_GROUPED
  u32 rows_before; /* as in tile_coord */
  bool rows_are_strided;
#endif
  scalar alpha_i, beta_i; /* only for interleaved parts */
  int triangle;           /* only for a triangular D, as in level3_parameters */
  bool has_real_diagonal;
} output_tile;

DEVICE bool takes_vectors(const output_element *matrix, s64 ld) {
  return (((u64)matrix | (u64)ld * sizeof(output_element)) & (VECTOR_BYTES - 1)) == 0;
}

DEVICE void take_scalars(output_tile *to, const gemm_parameters *p, bool has_products) {
  const level3_parameters own = level3_of(p);
  to->alpha = has_products ? scalar_value(&p->alpha) : 0;
  to->beta = scalar_value(&p->beta);
  to->alpha_i = INTERLEAVED_COMPLEX && has_products ? scalar_value(&own.alpha_i) : 0;
  to->beta_i = INTERLEAVED_COMPLEX ? scalar_value(&own.beta_i) : 0;
  if (TRIANGULAR_D && own.second_pass && own.is_hermitian) to->alpha_i = -to->alpha_i;
}

DEVICE void take_triangle(output_tile *to, const gemm_parameters *p) {
  const level3_parameters own = level3_of(p);
  if (own.second_pass) to->c = to->d, to->ldc = to->ldd;
  to->triangle = own.triangle;
  /* As in BLAS, a call that has nothing to do leaves even the diagonal's imaginary parts alone. */
  to->has_real_diagonal =
      own.is_hermitian && !(to->alpha == 0 && to->alpha_i == 0 && to->beta == 1 && to->c == to->d);
}

DEVICE output_tile output_tile_of(const gemm_parameters *p, tile_coord place, int tile_m, int tile_n) {
  const product x = product_of(p, place.matrix);
  const s64 row = (s64)place.row * tile_m, column = (s64)place.column * tile_n;
  const int rows = clamp(x.m - row, tile_m), columns = clamp(x.n - column, tile_n);
  output_tile to;
  take_scalars(&to, p, x.k > 0);
  to.c = NULL;
  if (STORED_PLANES == 2 ? p->c.data != NULL : to.beta != 0 || to.beta_i != 0)
    to.c = (const output_element *)(BATCHING == BATCH_GROUPED
                                        ? x.c
                                        : matrix_of_bits(&p->c, place.matrix, OUTPUT_BITS));
  to.d =
      (output_element *)(BATCHING == BATCH_GROUPED ? x.d : matrix_of_bits(&p->d, place.matrix, OUTPUT_BITS));
  to.ldc = ld_or_packed(x.ldc, D_ROW_MAJOR ? x.n : x.m);
  to.ldd = ld_or_packed(x.ldd, D_ROW_MAJOR ? x.n : x.m);
  if (TRIANGULAR_D) take_triangle(&to, p);
  to.matrix = place.matrix;
#if BATCHING == BATCH_GROUPED
  to.rows_before = place.rows_before;
  to.rows_are_strided = p->d_is_row_major;
#endif
  to.staged_at = 0;
  to.strided = D_ROW_MAJOR ? row : column;
  to.contiguous = D_ROW_MAJOR ? column : row;
  to.strided_extent = D_ROW_MAJOR ? rows : columns;
  to.contiguous_extent = D_ROW_MAJOR ? columns : rows;
  to.aligned = takes_vectors(to.d, to.ldd) && (!to.c || takes_vectors(to.c, to.ldc));
  return to;
}

/* The corner of the epilogue tile that starts at `row` and `column` of a tile. */
DEVICE coord corner_of(int row, int column) {
  const coord corner = {D_ROW_MAJOR ? row : column, D_ROW_MAJOR ? column : row};
  return corner;
}

/* The strided index less the contiguous one, of an element of the tile. D is square, so it fits 32 bits. */
DEVICE int off_diagonal_at(const output_tile *to, coord s) {
  return (int)(to->strided - to->contiguous) + s.strided - s.contiguous;
}

/* Whether a triangular D has any element of the epilogue tile at `corner`; or with `all`, every one. */
DEVICE bool triangle_has(const output_tile *to, coord corner, bool all) {
  const int at = off_diagonal_at(to, corner), least = at - (EPI_TILE_CONTIGUOUS - 1),
            most = at + EPI_TILE_M * EPI_TILE_N / EPI_TILE_CONTIGUOUS - 1;
  return to->triangle > 0 ? (all ? least : most) >= 0 : (all ? most : least) <= 0;
}

DEVICE bool holds(const output_tile *to, coord corner) {
  return corner.strided < to->strided_extent && corner.contiguous < to->contiguous_extent &&
         (!TRIANGULAR_D || triangle_has(to, corner, false));
}

/* `to` has one output tile for each stored plane. */
DEVICE output_fragment fragment_of(const output_tile *to, coord corner, int lane) {
  output_fragment c;
  c.wide = VECTOR > 1 && !D_HAS_NIBBLES && to[0].aligned && to[STORED_PLANES - 1].aligned &&
           (!TRIANGULAR_D || triangle_has(to, corner, true)) &&
           (corner.contiguous + EPI_TILE_CONTIGUOUS <= to->contiguous_extent ||
            modulo(to->contiguous_extent, VECTOR) == 0);
  const coord s = lane_offset(lane, c.wide);
  c.first.strided = corner.strided + s.strided;
  c.first.contiguous = corner.contiguous + s.contiguous;
  c.room.strided = to->strided_extent - c.first.strided;
  c.room.contiguous = to->contiguous_extent - c.first.contiguous;
  if (TRIANGULAR_D) c.triangle = to->triangle, c.off_diagonal = off_diagonal_at(to, c.first);
  return c;
}

/* An epilogue tile never straddles two panels of the interleaved layout, so only a fragment's first element
 * minds them. */
DEVICE s64 first_offset(const output_tile *to, s64 ld, output_fragment c) {
  if (D_HAS_NIBBLES)
    return nibble_index(ld, to->strided + c.first.strided, to->contiguous + c.first.contiguous);
  return offset_of(ld, to->strided + c.first.strided, to->contiguous + c.first.contiguous);
}

DEVICE void load_accesses(scalar *values, const output_element *first, s64 ld, output_fragment c, int width) {
  output elements[FRAGMENT_VALUES] = {0};
  UNROLL for (int i = 0; i < FRAGMENT_SIZE; i += width) {
    const coord s = fragment_offset(i, width);
    if (is_inside(c, s))
      load_global(elements + ELEMENT_PARTS * i, first + s.strided * strided_stride(ld) + s.contiguous,
                  width * (int)sizeof *first);
  }
  UNROLL for (int i = 0; i < FRAGMENT_VALUES; i++) values[i] = (scalar)WIDEN(D_TYPE)(elements[i]);
}

DEVICE void load_source(scalar *values, const output_tile *to, output_fragment c) {
  const output_element *first = to->c + first_offset(to, to->ldc, c);
  if (D_HAS_NIBBLES)
    load_nibbles(values, to->c, first_offset(to, to->ldc, c), to->ldc, c);
  else if (c.wide)
    load_accesses(values, first, to->ldc, c, VECTOR);
  else
    load_accesses(values, first, to->ldc, c, 1);
}

DEVICE void store_accesses(const output_tile *to, output_fragment c, const scalar *values, int width,
                           bool staged) {
  const s64 first = first_offset(to, to->ldd, c);
  const u32 first_staged = to->staged_at + (u32)first * (u32)sizeof(output);
  UNROLL for (int i = 0; i < FRAGMENT_SIZE; i += width) {
    const coord s = fragment_offset(i, width);
    output access[ELEMENT_PARTS * VECTOR];
    narrow_all(access, values + ELEMENT_PARTS * i, ELEMENT_PARTS * width);
    if (!is_inside(c, s)) continue;
#if INTERMEDIATE_N
    if (!to->d) {
      const int column = (int)to->contiguous + c.first.contiguous + s.contiguous;
      store_shared(intermediate_address(c.first.strided + s.strided, column), access,
                   width * (int)sizeof(output));
      continue;
    }
#endif
    if (staged)
      store_shared(first_staged + (u32)((s.strided * (int)to->ldd + s.contiguous) * (int)sizeof(output)),
                   access, width * (int)sizeof(output));
    else
      store_global(to->d + first + s.strided * strided_stride(to->ldd) + s.contiguous, access,
                   width * (int)sizeof *to->d);
  }
}

DEVICE void store_fragment(const output_tile *to, output_fragment c, const scalar *values) {
  UNROLL for (int staged = 0; staged < (EPI_TILE_THREADS == 1 ? 2 : 1); staged++) {
    if (staged != (to->staged_at != 0)) continue;
    if (D_HAS_NIBBLES)
      store_nibbles(to->d, first_offset(to, to->ldd, c), to->ldd, c, values);
    else if (c.wide)
      store_accesses(to, c, values, VECTOR, staged);
    else
      store_accesses(to, c, values, 1, staged);
  }
}

#endif
