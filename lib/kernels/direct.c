/* The mainloop of the option `direct`, for batches of tiny matrices.
 *
 * Each thread computes one tile on its own, straight from global memory, so a block takes many matrices, and
 * there is no shared memory and no barrier. Threads on the same matrix share its operands through L1.
 */
#include "finish.h"

enum { INPUT_BYTES = sizeof(A_TYPE), MOST_INPUTS = MAX(TILE_M, TILE_N) * TILE_K };

/* The thread's rows (of m or of n) of an operand. */
typedef struct {
  const A_TYPE *next;
  s64 ld;
  int rows;   /* that lie inside the matrix */
  bool whole; /* all do, and they can be read in vectors */
} strip;

DEVICE int vector_of(bool k_major, int extent) { return MIN(k_major ? TILE_K : extent, 16 / INPUT_BYTES); }

DEVICE strip strip_of(const matrix_parameters *operand, bool k_major, int extent, int matrix, int tile,
                      s64 rows) {
  const A_TYPE *first = (const A_TYPE *)matrix_of(operand, matrix, INPUT_BYTES);
  const s64 row = (s64)tile * extent;
  strip s = {first + row * (k_major ? operand->ld : 1), operand->ld, clamp(rows - row, extent), false};
  s.whole =
      s.rows == extent && alignment_of(first, s.ld * INPUT_BYTES) >= vector_of(k_major, extent) * INPUT_BYTES;
  return s;
}

/* Loads the next `depth` values of k in the operand's own layout, with zeros past the edges. */
DEVICE void load_tile(A_TYPE *tile, strip *s, bool k_major, int extent, int depth) {
  const int length = k_major ? TILE_K : extent, vector = vector_of(k_major, extent);
  if (s->whole && depth == TILE_K) {
    UNROLL for (int i = 0; i < extent * TILE_K; i += vector) {
      load_global(tile + i, s->next + i / length * s->ld + i % length, vector * INPUT_BYTES);
    }
  } else {
    UNROLL for (int i = 0; i < extent * TILE_K; i++) {
      const int line = i / length, position = i % length;
      tile[i] = 0;
      if ((k_major ? line : position) < s->rows && (k_major ? position : line) < depth)
        load_global(tile + i, s->next + line * s->ld + position, INPUT_BYTES);
    }
  }
  s->next += TILE_K * (k_major ? 1 : s->ld);
}

/* `sums` is the tile in D's layout, which for one thread is also its comb. */
DEVICE void multiply_tile(sum *sums, const gemm_parameters *p, tile_place place) {
  strip rows = strip_of(&p->a, A_K_MAJOR, TILE_M, place.matrix, place.row, p->m);
  strip columns = strip_of(&p->b, B_K_MAJOR, TILE_N, place.matrix, place.column, p->n);
  ROLLED for (s64 left = p->k; left > 0; left -= TILE_K) {
    A_TYPE a[MOST_INPUTS], b[MOST_INPUTS];
    load_tile(a, &rows, A_K_MAJOR, TILE_M, clamp(left, TILE_K));
    load_tile(b, &columns, B_K_MAJOR, TILE_N, clamp(left, TILE_K));
    UNROLL for (int k = 0; k < TILE_K; k++) {
      UNROLL for (int at = 0; at < COMB; at++) {
        const int i = D_ROW_MAJOR ? at / TILE_N : at % TILE_M, j = D_ROW_MAJOR ? at % TILE_N : at / TILE_M;
        sums[at] =
            add_product(WIDEN(A_TYPE)(a[A_K_MAJOR ? i * TILE_K + k : k * TILE_M + i]),
                        WIDEN(B_TYPE)((B_TYPE)b[B_K_MAJOR ? j * TILE_K + k : k * TILE_N + j]), sums[at]);
      }
    }
  }
}

DEVICE void gemm(const multistage_parameters *parameters) {
  allow_later_kernels();
  const gemm_parameters *p = parameters->gemm;
  const schedule_parameters *s = &p->schedule;
  const int tile = block_index() * DIRECT_THREADS + thread_index();
  /* Neighbouring threads take neighbours along D's lines. */
  const int per_line = D_ROW_MAJOR ? s->tiles_n : s->tiles_m, lines = D_ROW_MAJOR ? s->tiles_m : s->tiles_n;
  const int line = quotient(tile, per_line), position = tile - line * per_line,
            matrix = quotient(line, lines);
  const tile_place place = {matrix, D_ROW_MAJOR ? line - matrix * lines : position,
                            D_ROW_MAJOR ? position : line - matrix * lines};
  wait_for_earlier_kernels();
  if (tile >= s->tiles) return;
  sum sums[COMB] = {0};
  if (p->k > 0 && scalar_value(&p->alpha) != 0) multiply_tile(sums, p, place);
  const destination to = destination_of(p, place, TILE_M, TILE_N);
  finish_comb(p, &to, comb_of(&to, corner_of(0, 0), 0), sums);
}

KERNEL(tilebed_direct, gemm, multistage_parameters, DIRECT_THREADS, BLOCKS_PER_SM)
