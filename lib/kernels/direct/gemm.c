/* The direct family, for batches of tiny matrices: no pipeline, and no tile is shared between warps.
 *
 * One thread, or on tensor cores one warp, computes each tile, so a block takes many matrices. Where the
 * matrices lie packed, one after another, the block first copies them to shared memory as two plain runs of
 * bytes, which is as quick for an odd size as for any other, and an odd-sized D leaves the same way.
 * Otherwise the threads read global memory, and share it only through L1. A block that copies may take
 * several rounds of matrices, which spreads the cost of starting it, and its warps several tiles of each.
 *
 * warp_mma.h or thread_simt.h defines multiply_tile, which leaves each thread the accumulators of one
 * epilogue tile, and own_epi_tile, which says where that lies.
 */
#ifdef MATRIX_MMA
#include "direct/warp_mma.h"
#else
#include "direct/thread_simt.h"
#endif

#include "direct/block_copy.h"
#include "epilogue/operations.h"
#include "loader/prefetch.h"

DEVICE source in_global_memory(const matrix_parameters *operand, int matrix) {
  const source from = {false, (const u8 *)matrix_of(operand, matrix, INPUT_BYTES), 0};
  return from;
}

DEVICE source in_shared_memory(u32 address) {
  const source from = {true, NULL, address};
  return from;
}

/* A block's matrices, and the addresses of their copies in shared memory. */
typedef struct {
  int first, count;
  int a_bytes, b_bytes, d_bytes; /* of one */
  u32 a, b, d;
} staging;

DEVICE const u8 *run_of(const matrix_parameters *x, const staging *s, int bytes) {
  return (const u8 *)x->data + (s64)s->first * bytes;
}

/* D comes first, if it is staged at all. Every thread of the block calls this. */
DEVICE staging stage_matrices(const gemm_parameters *p, bool multiplies) {
  const int first = block_index() * p->schedule.staged_matrices;
  staging s = {first,
               MIN(p->schedule.staged_matrices, p->schedule.matrices - first),
               (int)p->m * (int)p->k * INPUT_BYTES,
               (int)p->n * (int)p->k * INPUT_BYTES,
               (int)p->m * (int)p->n * (int)sizeof(output),
               0,
               0,
               0};
  s.d = run_address(shared_base(), run_of(&p->d, &s, s.d_bytes));
  if (!multiplies) return s;
  const u32 taken = s.d + (u32)(p->schedule.stages_output ? s.count * s.d_bytes : 0);
  const arriving_run a =
      fetch_run((taken + 15) & ~15u, run_of(&p->a, &s, s.a_bytes), s.count * s.a_bytes, INPUT_BYTES);
  const arriving_run b = fetch_run((a.end + PADDING * INPUT_BYTES + 15) & ~15u, run_of(&p->b, &s, s.b_bytes),
                                   s.count * s.b_bytes, INPUT_BYTES);
  land_ends(&a, INPUT_BYTES, PADDING);
  land_ends(&b, INPUT_BYTES, PADDING);
  await_runs();
  s.a = a.copy, s.b = b.copy;
  return s;
}

/* Neighbouring tiles are neighbours along D's stored rows. */
DEVICE tile_coord coord_in_batch(const schedule_parameters *s, int tile) {
  const int per_row = D_ROW_MAJOR ? s->tiles_n : s->tiles_m,
            strided_extent = D_ROW_MAJOR ? s->tiles_m : s->tiles_n;
  const int strided = quotient(tile, per_row), contiguous = tile - strided * per_row,
            matrix = quotient(strided, strided_extent);
  const tile_coord place = {matrix, D_ROW_MAJOR ? strided - matrix * strided_extent : contiguous,
                            D_ROW_MAJOR ? contiguous : strided - matrix * strided_extent};
  return place;
}

DEVICE void gemm(const multistage_parameters *parameters) {
  enum { TILES_PER_BLOCK = DIRECT_THREADS / MMA_THREADS };
  const gemm_parameters *p = parameters->gemm;
  const schedule_parameters *plan = &p->schedule;
  const bool staged = BATCHING == BATCH_STRIDED && plan->staged_matrices,
             stages_output = staged && plan->stages_output;
  int tile =
      (staged ? 0 : block_index() * TILES_PER_BLOCK) + (MMA_THREADS > 1 ? warp_index() : thread_index());
  const int round = staged ? plan->round_matrices : plan->matrices;
  tile_coord own = coord_in_batch(plan, tile);
  prefetch_operands(p, thread_index(), DIRECT_THREADS);
  grid_dependency_wait();
  launch_dependents();
  const bool multiplies = p->k > 0 && scalar_value(&p->alpha) != 0;
  staging s = {0, own.matrix + 1, 0, 0, 0, 0, 0, 0};
  if (staged) s = stage_matrices(p, multiplies);
  ROLLED for (int i = own.matrix; own.matrix < round && i < s.count; i += staged ? round : 1) {
    /* A thread has no registers for all that the compiler would work out before the loop. */
    const tile_coord place = {s.first + i, MMA_THREADS > 1 ? own.row : opaque(own.row),
                              MMA_THREADS > 1 ? own.column : opaque(own.column)};
    wide_accumulator acc[FRAGMENT_SIZE] = {0};
    if (multiplies && staged)
      multiply_tile(acc, p, place, in_shared_memory(s.a + (u32)(i * s.a_bytes)),
                    in_shared_memory(s.b + (u32)(i * s.b_bytes)));
    if (multiplies && !staged)
      multiply_tile(acc, p, place, in_global_memory(&p->a, place.matrix),
                    in_global_memory(&p->b, place.matrix));
    output_tile to = output_tile_of(p, own_epi_tile(place), EPI_TILE_M, EPI_TILE_N);
    if (stages_output) to.staged_at = s.d + (u32)(i * s.d_bytes);
    apply_epilogue(p, &to, fragment_of(&to, corner_of(0, 0), 0), acc);
    if (SEVERAL_TILES && staged &&
        plan->tiles_m * plan->tiles_n > TILES_PER_BLOCK) { /* then a round is one matrix */
      own = coord_in_batch(plan, tile += TILES_PER_BLOCK);
      i = own.matrix - 1;
      own.matrix = 0;
    }
  }
  if (!stages_output) return;
  block_sync();
  send_run((u8 *)run_of(&p->d, &s, s.d_bytes), shared_base(), s.count * s.d_bytes, sizeof(output));
}

KERNEL(tilebed_direct, gemm, multistage_parameters, DIRECT_THREADS, BLOCKS_PER_SM)
