/* Loads a symmetric, Hermitian or triangular A, of which only one triangle may be read. Shared memory always
 * gets the tile of the whole matrix, so the arithmetic is that of any product. A k tile is one of three
 * kinds:
 *
 *     stored      wholly inside the triangle, so the usual loader takes it
 *     mirrored    wholly outside it: a second loader reads the transposed tile, an element to each cp.async
 *     diagonal    each element is found by itself; a triangular A gets zeros, and perhaps ones, here
 *
 * The scheduler leaves out a triangular A's mirrored tiles. cp.async cannot negate, so a Hermitian A's
 * mirrored elements are conjugated later, in the fragments.
 */
#ifndef TB_KERNELS_MULTISTAGE_STRUCTURED_H
#define TB_KERNELS_MULTISTAGE_STRUCTURED_H

#include "loader/loader.h"

enum { LOADS_MIRRORED_TILES = HAS_CP_ASYNC && A_STRUCTURE != A_TRIANGULAR };

typedef struct {
  loader mirror;
  const u8 *matrix;
  int triangle; /* see a_triangle */
  int row, k;   /* of the first element of the next tile */
} structured_loader;

DEVICE operand mirrored_a(void) {
  operand x = operand_of(true, !A_K_MAJOR, operand_a().bits, TILE_M, A_PITCH, 0);
  x.is_mirrored = true;
  return x;
}

DEVICE void structured_start(structured_loader *s, const gemm_parameters *p, const work_tile *work,
                             int thread) {
  s->matrix = (const u8 *)matrix_of(&p->a, work->place.matrix, element_bytes(operand_a()));
  s->triangle = a_triangle(p);
  s->row = work->place.row * TILE_M, s->k = work->k_begin * TILE_K;
  loader_start(&s->mirror, mirrored_a(), s->matrix, p->a.ld, p->m, p->k, work->place.row, work->k_begin,
               thread);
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

/* As loaders_fetch. The copies that most tiles take come after the last branch, so that they can be scheduled
 * in among the arithmetic. */
DEVICE void structured_fetch(structured_loader *s, loaders *l, const gemm_parameters *p, u32 stage,
                             int thread) {
  const int left = l->tiles_left, below = s->row - s->k;
  const int inside = s->triangle > 0 ? below - TILE_K : -below - TILE_M;  /* from 0 on, the tile is stored */
  const int outside = s->triangle > 0 ? -below - TILE_M : below - TILE_K; /* and it is mirrored */
  const bool is_mirrored = LOADS_MIRRORED_TILES && outside >= 0;
  l->loads_a = inside >= 0;
  if (left > 0 && !l->loads_a && !is_mirrored) copy_diagonal_tile(s, p, stage, opaque(thread));
  loaders_fetch(l, stage, thread);
  if (LOADS_MIRRORED_TILES) {
    copy_accesses(&s->mirror, mirrored_a(), stage, depth_of(l, left), thread, element_bytes(operand_a()),
                  is_mirrored && left > 0, false);
    loader_advance(&s->mirror, mirrored_a());
  }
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
