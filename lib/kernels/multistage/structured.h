/* Loads a symmetric, Hermitian or triangular A, of which only one triangle may be read. Shared memory always
 * gets a tile of the whole matrix, so the arithmetic is that of any product. A k tile is one of three kinds:
 *
 *     stored      wholly inside the triangle, so the usual loader takes it
 *     mirrored    wholly outside it: a second loader, and the fragment loads, read A in the other layout
 *     diagonal    each element is found by itself; a triangular A gets zeros, and perhaps ones, here
 *
 * The scheduler leaves out a triangular A's mirrored tiles. cp.async cannot negate, so a Hermitian A's
 * mirrored elements are conjugated later, in the fragments.
 */
#ifndef TB_KERNELS_MULTISTAGE_STRUCTURED_H
#define TB_KERNELS_MULTISTAGE_STRUCTURED_H

#include "loader/loader.h"

enum { LOADS_MIRRORED_TILES = HAS_CP_ASYNC && HAS_SYMMETRIC_A };

typedef struct {
  loader mirror;
  const u8 *matrix;
  int triangle; /* see a_triangle */
  int row, k;   /* of the first element of the next tile */
} structured_loader;

/* Of the tile that starts at `k`. */
DEVICE bool is_stored_tile(const structured_loader *s, int k) {
  return (s->triangle > 0 ? s->row - k - TILE_K : k - s->row - TILE_M) >= 0;
}

DEVICE bool is_mirrored_tile(const structured_loader *s, int k) {
  return LOADS_MIRRORED_TILES && (s->triangle > 0 ? k - s->row - TILE_M : s->row - k - TILE_K) >= 0;
}

DEVICE void structured_start(structured_loader *s, const loaders *l, const gemm_parameters *p,
                             const work_tile *work, int thread) {
  s->matrix = (const u8 *)matrix_of(&p->a, work->place.matrix, element_bytes(operand_a()));
  s->triangle = a_triangle(p);
  s->row = work->place.row * TILE_M, s->k = work->k_begin * TILE_K;
  loader_start(&s->mirror, operand_mirrored_a(), s->matrix, p->a.ld, p->m, p->k, work->place.row,
               work->k_begin, thread);
  s->mirror.ragged_tiles = ragged_tiles(l, &s->mirror, operand_mirrored_a());
}

/* Copies the first `valid` bytes of an element, and zeros for the rest. */
DEVICE void copy_element(u32 to, const u8 *from, int valid) {
  const int bytes = element_bytes(operand_a());
  u32 words[4] = {0, 0, 0, 0};
  if (HAS_CP_ASYNC) cp_async(to, from, bytes, valid);
  if (!HAS_CP_ASYNC && valid == bytes) load_global(words, from, bytes);
  if (!HAS_CP_ASYNC && valid == bytes / 2) load_global(words, from, bytes / 2);
  if (!HAS_CP_ASYNC) store_shared(to, words, bytes);
}

DEVICE void copy_diagonal_tile(const structured_loader *s, const gemm_parameters *p, u32 stage, int thread) {
  const operand x = operand_a();
  const int bytes = element_bytes(x), across = x.contiguous_bytes / bytes, size = (int)p->m;
  const bool is_unit = A_STRUCTURE == A_TRIANGULAR && level3_of(p).unit_diagonal;
  const int triangle = level3_of(p).triangle;
  ROLLED for (int i = thread; i < TILE_M * TILE_K; i += THREADS) {
    const u32 to = stage + (u32)chunk_offset(x, quotient(i, across), modulo(i, across) * bytes);
    const int strided = (x.k_major ? s->row : s->k) + quotient(i, across),
              contiguous = (x.k_major ? s->k : s->row) + modulo(i, across);
    const bool is_stored = triangle * (strided - contiguous) >= 0;
    int valid = MAX(strided, contiguous) < size && (is_stored || A_STRUCTURE != A_TRIANGULAR) ? bytes : 0;
    if (A_STRUCTURE == A_HERMITIAN && strided == contiguous) valid /= 2; /* only the real part */
    const s64 element = is_stored ? strided * p->a.ld + contiguous : contiguous * p->a.ld + strided;
    if (is_unit && strided == contiguous && valid) {
      const scalar one[2] = {1, 0};
      store_shared(to, one, bytes);
    } else {
      copy_element(to, s->matrix + (valid ? element * bytes : 0), valid);
    }
  }
}

/* As loaders_fetch_share. The copies that most tiles take come after the last branch, so that they can be
 * scheduled in among the arithmetic. */
DEVICE void structured_fetch_share(structured_loader *s, loaders *l, const gemm_parameters *p, u32 stage,
                                   int thread, int share, int shares) {
  const operand mirrored = operand_mirrored_a();
  const int left = l->tiles_left, depth = depth_of(l, left);
  const bool is_mirrored = is_mirrored_tile(s, s->k), is_ragged = left <= s->mirror.ragged_tiles;
  l->loads_a = is_stored_tile(s, s->k);
  if (share == 0 && left > 0 && !l->loads_a && (!is_mirrored || is_ragged)) {
    if (is_mirrored)
      copy_ragged_tile(&s->mirror, mirrored, stage, depth, opaque(thread));
    else
      copy_diagonal_tile(s, p, stage, opaque(thread));
  }
  loaders_fetch_share(l, stage, thread, share, shares);
  if (LOADS_MIRRORED_TILES)
    copy_accesses(&s->mirror, share_of(mirrored, share, shares), stage, depth, thread, chunk_bytes(mirrored),
                  is_mirrored && !is_ragged, false);
  if (share < shares - 1) return;
  loader_advance(&s->mirror, mirrored);
  s->k += TILE_K;
}

#if A_STRUCTURE == A_HERMITIAN
/* Negates the imaginary parts that came from the other triangle. `below` is the row less the k of the first
 * element of the warp's fragments. */
DEVICE void conjugate_mirrored(fragments *imaginary, int triangle, int below) {
  enum { WORDS = sizeof imaginary->a[0] / 4 };
  UNROLL for (int i = 0; i < (int)(sizeof imaginary->a / sizeof imaginary->a[0]); i++) {
    u32 words[WORDS];
    copy_bits(words, &imaginary->a[i], sizeof words);
    words[WORDS - 1] ^= (u32)(triangle * (below + row_less_k(i))) & 0x80000000u;
    copy_bits(&imaginary->a[i], words, sizeof words);
  }
}
#endif

#endif
