/* Where a tile of D lies, and how combs of C are loaded and combs of D stored. */
#ifndef TB_KERNELS_DESTINATION_H
#define TB_KERNELS_DESTINATION_H

#include "batch.h"
#include "comb.h"
#include "numbers.h"
#include "tile_order.h"
#if MIDDLE
#include "middle.h"
#endif

enum { VECTOR_BYTES = VECTOR * sizeof(output) };

typedef struct {
  const output *c; /* NULL where beta is 0 */
  output *d;       /* NULL for the middle matrix of two products back to back */
  s64 ldc, ldd;
  s64 matrix, line, position; /* of the tile's first element */
  int lines, length;          /* how much of the tile lies inside D */
  scalar alpha, beta;         /* alpha is 0 where there is no product */
  u32 staged_at;              /* unless 0, the copy of the matrix in shared memory that direct.c stores to */
  bool aligned;               /* C and D can be accessed in whole vectors */
} destination;

DEVICE bool takes_vectors(const output *matrix, s64 ld) {
  return (((u64)matrix | (u64)ld * sizeof(output)) & (VECTOR_BYTES - 1)) == 0;
}

DEVICE destination destination_of(const gemm_parameters *p, tile_place place, int tile_m, int tile_n) {
  const product x = product_of(p, place.matrix);
  const s64 row = (s64)place.row * tile_m, column = (s64)place.column * tile_n;
  const int rows = clamp(x.m - row, tile_m), columns = clamp(x.n - column, tile_n);
  destination to;
  to.alpha = x.k > 0 ? scalar_value(&p->alpha) : 0;
  to.beta = scalar_value(&p->beta);
  to.c = NULL;
  if (PLANES == 2 ? p->c.data != NULL : to.beta != 0)
    to.c = (const output *)(BATCHING == BATCH_GROUPED ? x.c : matrix_of(&p->c, place.matrix, sizeof(output)));
  to.d = (output *)(BATCHING == BATCH_GROUPED ? x.d : matrix_of(&p->d, place.matrix, sizeof(output)));
  to.ldc = ld_or_packed(x.ldc, D_ROW_MAJOR ? x.n : x.m);
  to.ldd = ld_or_packed(x.ldd, D_ROW_MAJOR ? x.n : x.m);
  to.matrix = place.matrix;
  to.staged_at = 0;
  to.line = D_ROW_MAJOR ? row : column;
  to.position = D_ROW_MAJOR ? column : row;
  to.lines = D_ROW_MAJOR ? rows : columns;
  to.length = D_ROW_MAJOR ? columns : rows;
  to.aligned = takes_vectors(to.d, to.ldd) && (!to.c || takes_vectors(to.c, to.ldc));
  return to;
}

/* The corner of the patch that starts at `row` and `column` of a tile. */
DEVICE step corner_of(int row, int column) {
  const step corner = {D_ROW_MAJOR ? row : column, D_ROW_MAJOR ? column : row};
  return corner;
}

DEVICE bool holds(const destination *to, step corner) {
  return corner.line < to->lines && corner.position < to->length;
}

/* `to` has one destination for each plane. */
DEVICE comb comb_of(const destination *to, step corner, int lane) {
  comb c;
  c.wide = VECTOR > 1 && to[0].aligned && to[PLANES - 1].aligned &&
           (corner.position + PATCH_LENGTH <= to->length || modulo(to->length, VECTOR) == 0);
  const step s = lane_step(lane, c.wide);
  c.first.line = corner.line + s.line;
  c.first.position = corner.position + s.position;
  c.room.line = to->lines - c.first.line;
  c.room.position = to->length - c.first.position;
  return c;
}

/* A patch never straddles two panels of the interleaved layout, so only a comb's first element minds them. */
DEVICE s64 first_offset(const destination *to, s64 ld, comb c) {
  return offset_of(ld, to->line + c.first.line, to->position + c.first.position);
}

DEVICE void load_teeth(scalar *values, const output *first, s64 ld, comb c, int width) {
  output elements[COMB] = {0};
  UNROLL for (int i = 0; i < COMB; i += width) {
    const step s = element_step(i, width);
    if (is_inside(c, s))
      load_global(elements + i, first + s.line * line_stride(ld) + s.position, width * (int)sizeof(output));
  }
  UNROLL for (int i = 0; i < COMB; i++) values[i] = (scalar)WIDEN(D_TYPE)(elements[i]);
}

DEVICE void load_addend(scalar *values, const destination *to, comb c) {
  const output *first = to->c + first_offset(to, to->ldc, c);
  if (c.wide)
    load_teeth(values, first, to->ldc, c, VECTOR);
  else
    load_teeth(values, first, to->ldc, c, 1);
}

DEVICE void store_teeth(const destination *to, comb c, const scalar *values, int width, bool staged) {
  const s64 first = first_offset(to, to->ldd, c);
  const u32 first_staged = to->staged_at + (u32)first * (u32)sizeof(output);
  UNROLL for (int i = 0; i < COMB; i += width) {
    const step s = element_step(i, width);
    output tooth[VECTOR];
    narrow_all(tooth, values + i, width);
    if (!is_inside(c, s)) continue;
#if MIDDLE
    if (!to->d) {
      const int column = (int)to->position + c.first.position + s.position;
      store_shared(middle_address(c.first.line + s.line, column), tooth, width * (int)sizeof(output));
      continue;
    }
#endif
    if (staged)
      store_shared(first_staged + (u32)((s.line * (int)to->ldd + s.position) * (int)sizeof(output)), tooth,
                   width * (int)sizeof(output));
    else
      store_global(to->d + first + s.line * line_stride(to->ldd) + s.position, tooth,
                   width * (int)sizeof(output));
  }
}

DEVICE void store_comb(const destination *to, comb c, const scalar *values) {
  UNROLL for (int staged = 0; staged < (COMB_LANES == 1 ? 2 : 1); staged++) {
    if (staged != (to->staged_at != 0)) continue;
    if (c.wide)
      store_teeth(to, c, values, VECTOR, staged);
    else
      store_teeth(to, c, values, 1, staged);
  }
}

#endif
