/* The mainloop of the option `direct`, for batches of tiny matrices.
 *
 * A team computes each tile on its own, so a block takes many matrices. The team is one thread, or on tensor
 * cores one warp. Where the matrices lie packed, one after another, the block first copies them to shared
 * memory as two plain runs of bytes, which is as quick for an odd size as for any other, and an odd-sized D
 * leaves the same way. Otherwise the threads read global memory, and share it only through L1.
 *
 * A direct_*.h file defines multiply_tile, which leaves each thread the sums of one patch, as its comb, and
 * own_patch, which says where that lies.
 */
#ifdef MATRIX_MMA
#include "direct_mma.h"
#else
#include "direct_simt.h"
#endif

#include "finish.h"
#include "prefetch.h"
#include "runs.h"

DEVICE source in_global_memory(const matrix_parameters *operand, int matrix) {
  const source from = {false, (const u8 *)matrix_of(operand, matrix, INPUT_BYTES), 0};
  return from;
}

DEVICE source in_shared_memory(u32 address) {
  const source from = {true, NULL, address};
  return from;
}

DEVICE int first_staged(const gemm_parameters *p) { return block_index() * p->schedule.staged_matrices; }
DEVICE int staged_count(const gemm_parameters *p) {
  return MIN(p->schedule.staged_matrices, p->schedule.matrices - first_staged(p));
}

/* Every thread of the block calls this and the next, but only one that is `busy` has a tile. */
DEVICE void multiply_staged(sum *sums, const gemm_parameters *p, tile_place place, bool busy) {
  const int first = first_staged(p), matrices = staged_count(p);
  const int a_bytes = (int)(p->m * p->k) * INPUT_BYTES, b_bytes = (int)(p->n * p->k) * INPUT_BYTES;
  const arriving_run a =
      fetch_run(shared_base(), (const u8 *)p->a.data + (s64)first * a_bytes, matrices * a_bytes, INPUT_BYTES);
  const arriving_run b =
      fetch_run((a.end + PADDING * INPUT_BYTES + 15) & ~15u, (const u8 *)p->b.data + (s64)first * b_bytes,
                matrices * b_bytes, INPUT_BYTES);
  land_ends(&a, INPUT_BYTES, PADDING);
  land_ends(&b, INPUT_BYTES, PADDING);
  await_runs();
  const int own = place.matrix - first;
  if (busy)
    multiply_tile(sums, p, place, in_shared_memory(a.copy + (u32)(own * a_bytes)),
                  in_shared_memory(b.copy + (u32)(own * b_bytes)));
}

DEVICE void finish_tile(const gemm_parameters *p, tile_place place, const sum *sums, bool busy, bool staged) {
  const int bytes = (int)(p->m * p->n) * (int)sizeof(output);
  u8 *run = (u8 *)p->d.data + (s64)first_staged(p) * bytes;
  if (staged) block_sync(); /* D takes over the memory of A and B */
  if (busy) {
    destination to = destination_of(p, own_patch(place), PATCH_M, PATCH_N);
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
  const int in_block = staged ? s->staged_matrices * s->tiles_m * s->tiles_n : DIRECT_THREADS / TEAM;
  const int team = TEAM > 1 ? warp_index() : thread_index(), tile = block_index() * in_block + team;
  const bool busy = team < in_block && tile < s->tiles;
  /* Neighbouring teams take neighbours along D's lines. */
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
  if (multiplies && !staged && busy)
    multiply_tile(sums, p, place, in_global_memory(&p->a, matrix), in_global_memory(&p->b, matrix));
  finish_tile(p, place, sums, busy, staged && s->stages_output);
}

KERNEL(tilebed_direct, gemm, multistage_parameters, DIRECT_THREADS, BLOCKS_PER_SM)
