/* The mainloop of the option `direct`, for batches of tiny matrices.
 *
 * Each thread computes one tile on its own, so a block takes many matrices. Where those lie packed, one after
 * another, the block first copies them to shared memory as two plain runs of bytes, which is as quick for an
 * odd size as for any other, and an odd-sized D leaves the same way. Otherwise the threads read global
 * memory, and share it only through L1.
 */
#include "finish.h"
#include "prefetch.h"
#include "runs.h"

enum { INPUT_BYTES = sizeof(A_TYPE) };

/* The thread's rows (of m or of n) of an operand. */
typedef struct {
  bool k_major, staged; /* constants */
  int extent;
  const u8 *matrix; /* NULL in shared memory */
  s64 next, ld;     /* `next` counts bytes from there */
  int rows;         /* that lie inside the matrix */
  bool takes_vectors;
} strip;

DEVICE int vector_of(const strip *s) { return MIN(s->k_major ? TILE_K : s->extent, 16 / INPUT_BYTES); }

DEVICE strip strip_of(const void *matrix, u32 staged_at, bool staged, s64 ld, bool k_major, int extent,
                      int tile, s64 rows) {
  const s64 row = (s64)tile * extent;
  strip s = {k_major,
             staged,
             extent,
             (const u8 *)matrix,
             staged_at + row * (k_major ? ld : 1) * INPUT_BYTES,
             ld,
             clamp(rows - row, extent),
             false};
  const u64 bits = (u64)matrix | staged_at | (u64)(ld | (k_major ? 0 : rows)) * INPUT_BYTES;
  s.takes_vectors = (bits & (u64)(vector_of(&s) * INPUT_BYTES - 1)) == 0;
  return s;
}

/* Loads `depth` values of k for each row, in the operand's own layout and `width` at a time. Past the
 * matrix's edge it loads the last rows again, which needs no mask and gives sums that are never stored. */
DEVICE void load_inputs(A_TYPE *inputs, strip *s, int depth, int width) {
  const int length = s->k_major ? depth : s->extent;
  UNROLL for (int i = 0; i < s->extent * depth; i += width) {
    const int k = s->k_major ? i % length : i / length;
    const int row = s->k_major           ? MIN(i / length, s->rows - 1)
                    : width == s->extent ? 0
                                         : MIN(i % length, s->rows - width);
    const s64 at = s->next + (s->k_major ? row * s->ld + k : k * s->ld + row) * INPUT_BYTES;
    if (s->staged) load_shared(inputs + i, (u32)at, width * INPUT_BYTES);
    if (!s->staged) load_global(inputs + i, s->matrix + at, width * INPUT_BYTES);
  }
  s->next += depth * INPUT_BYTES * (s->k_major ? 1 : s->ld);
}

/* `sums` is the tile in D's layout, which for one thread is also its comb. */
DEVICE void multiply_step(sum *sums, strip *rows, strip *columns, int depth, bool in_vectors) {
  A_TYPE a[TILE_M * TILE_K], b[TILE_N * TILE_K];
  load_inputs(a, rows, depth, in_vectors ? vector_of(rows) : 1);
  load_inputs(b, columns, depth, in_vectors ? vector_of(columns) : 1);
  UNROLL for (int k = 0; k < depth; k++) {
    UNROLL for (int at = 0; at < COMB; at++) {
      const int i = D_ROW_MAJOR ? at / TILE_N : at % TILE_M, j = D_ROW_MAJOR ? at % TILE_N : at / TILE_M;
      sums[at] = add_product(WIDEN(A_TYPE)(a[A_K_MAJOR ? i * depth + k : k * TILE_M + i]),
                             WIDEN(B_TYPE)((B_TYPE)b[B_K_MAJOR ? j * depth + k : k * TILE_N + j]), sums[at]);
    }
  }
}

/* With `staged`, the matrices lie at `a_at` and `b_at` in shared memory. */
DEVICE void multiply_tile(sum *sums, const gemm_parameters *p, tile_place place, bool staged, u32 a_at,
                          u32 b_at) {
  const void *a = staged ? NULL : matrix_of(&p->a, place.matrix, INPUT_BYTES);
  const void *b = staged ? NULL : matrix_of(&p->b, place.matrix, INPUT_BYTES);
  strip rows = strip_of(a, a_at, staged, p->a.ld, A_K_MAJOR, TILE_M, place.row, p->m);
  strip columns = strip_of(b, b_at, staged, p->b.ld, B_K_MAJOR, TILE_N, place.column, p->n);
  const int few = MIN(TILE_K, staged ? 4 : 2);
  int steps = (int)(p->k / TILE_K), left = (int)(p->k & (TILE_K - 1));
  if (rows.takes_vectors && columns.takes_vectors) {
    ROLLED for (; steps > 0; steps--) multiply_step(sums, &rows, &columns, TILE_K, true);
  }
  ROLLED for (s64 k = (s64)steps * TILE_K + left; k >= few; k -= few)
      multiply_step(sums, &rows, &columns, few, false);
  ROLLED for (left &= few - 1; left > 0; left--) multiply_step(sums, &rows, &columns, 1, false);
}

DEVICE int first_staged(const gemm_parameters *p) { return block_index() * p->schedule.staged_matrices; }
DEVICE int staged_count(const gemm_parameters *p) {
  return MIN(p->schedule.staged_matrices, p->schedule.matrices - first_staged(p));
}

/* Every thread of the block calls this and the next, but only one that is `busy` has a tile. */
DEVICE void multiply_staged(sum *sums, const gemm_parameters *p, tile_place place, bool busy) {
  const int first = first_staged(p), matrices = staged_count(p);
  const int a_bytes = (int)(p->m * p->k) * INPUT_BYTES, b_bytes = (int)(p->n * p->k) * INPUT_BYTES;
  const u32 a =
      fetch_run(shared_base(), (const u8 *)p->a.data + (s64)first * a_bytes, matrices * a_bytes, INPUT_BYTES);
  const u32 b = fetch_run((a + (u32)(matrices * a_bytes) + 15) & ~15u,
                          (const u8 *)p->b.data + (s64)first * b_bytes, matrices * b_bytes, INPUT_BYTES);
  await_runs();
  const int own = place.matrix - first;
  if (busy) multiply_tile(sums, p, place, true, a + (u32)(own * a_bytes), b + (u32)(own * b_bytes));
}

DEVICE void finish_tile(const gemm_parameters *p, tile_place place, const sum *sums, bool busy, bool staged) {
  const int bytes = (int)(p->m * p->n) * (int)sizeof(output);
  u8 *run = (u8 *)p->d.data + (s64)first_staged(p) * bytes;
  if (staged) block_sync(); /* D takes over the memory of A and B */
  if (busy) {
    destination to = destination_of(p, place, TILE_M, TILE_N);
    if (staged)
      to.staged_at = run_address(shared_base(), run) + (u32)((place.matrix - first_staged(p)) * bytes);
    finish_comb(p, &to, comb_of(&to, corner_of(0, 0), 0), sums);
  }
  if (staged) block_sync();
  if (staged) send_run(run, shared_base(), staged_count(p) * bytes, sizeof(output));
}

DEVICE void gemm(const multistage_parameters *parameters) {
  allow_later_kernels();
  const gemm_parameters *p = parameters->gemm;
  const schedule_parameters *s = &p->schedule;
  const bool staged = BATCHING == BATCH_STRIDED && s->staged_matrices;
  const int in_block = staged ? s->staged_matrices * s->tiles_m * s->tiles_n : DIRECT_THREADS;
  const int tile = block_index() * in_block + thread_index();
  const bool busy = thread_index() < in_block && tile < s->tiles;
  /* Neighbouring threads take neighbours along D's lines. */
  const int per_line = D_ROW_MAJOR ? s->tiles_n : s->tiles_m, lines = D_ROW_MAJOR ? s->tiles_m : s->tiles_n;
  const int line = quotient(tile, per_line), position = tile - line * per_line,
            matrix = quotient(line, lines);
  const tile_place place = {matrix, D_ROW_MAJOR ? line - matrix * lines : position,
                            D_ROW_MAJOR ? position : line - matrix * lines};
  prefetch_operands(p, thread_index(), DIRECT_THREADS);
  wait_for_earlier_kernels();
  sum sums[COMB] = {0};
  const bool multiplies = p->k > 0 && scalar_value(&p->alpha) != 0;
  if (multiplies && staged) multiply_staged(sums, p, place, busy);
  if (multiplies && !staged && busy) multiply_tile(sums, p, place, false, 0, 0);
  finish_tile(p, place, sums, busy, staged && s->stages_output);
}

KERNEL(tilebed_direct, gemm, multistage_parameters, DIRECT_THREADS, BLOCKS_PER_SM)
