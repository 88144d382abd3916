/* Twins of ldmatrix, stmatrix and mma.sync. They pass registers between lanes but order no memory access, so
 * each row of a matrix counts as touched by the lane that gave its address. */
#include "simulator/twins.h"

#include "simulator/multiply.h"
#include "simulator/scheduler.h"
#include "simulator/shared.h"

#include <math.h>
#include <string.h>

enum { ROWS = 8, ROW_BYTES = 16, QUAD = 4 };

static void complete_load(tb_warp *warp) {
  const int count = (int)warp->meeting.uniform / 2;
  const bool transposed = warp->meeting.uniform % 2;
  for (int j = 0; j < count; j++) {
    uint16_t read[ROWS][ROWS], turned[ROWS][ROWS];
    for (int row = 0; row < ROWS; row++) {
      const tb_thread *giver = &warp->lanes[j * ROWS + row];
      memcpy(read[row], tb_shared_read(giver, giver->block, giver->offer.address, ROW_BYTES), ROW_BYTES);
    }
    if (transposed)
      for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < ROWS; column++) turned[row][column] = read[column][row];
    const char *matrix = (const char *)(transposed ? turned : read);
    for (int lane = 0; lane < TB_LANES; lane++)
      memcpy((uint32_t *)warp->lanes[lane].offer.out + j, matrix + 4 * lane, 4);
  }
  tb_wake(warp);
}

static void load_matrices(uint32_t *r, uint32_t row, int count, bool transposed, const char *site) {
  static const tb_collective load = {"load_matrices", TB_ALL_LANES, complete_load};
  tb_thread *thread = tb_thread_at(site);
  thread->offer.out = r;
  thread->offer.address = row;
  tb_meet(thread, &load, (uint64_t)count * 2 + transposed);
}

static void complete_store(tb_warp *warp) {
  for (int lane = 0; lane < TB_LANES; lane++) {
    const tb_thread *giver = &warp->lanes[lane], *quad = &warp->lanes[lane % ROWS * QUAD];
    uint8_t *row = tb_shared_write(giver, giver->offer.address, ROW_BYTES, tb_stamp_now(giver, TB_PLAIN));
    for (int i = 0; i < QUAD; i++) memcpy(row + 4 * i, (const uint32_t *)quad[i].offer.a + lane / ROWS, 4);
  }
  tb_wake(warp);
}

static void store_matrices(uint32_t row, const uint32_t *r, const char *site) {
  static const tb_collective store = {"store_matrices", TB_ALL_LANES, complete_store};
  tb_thread *thread = tb_thread_at(site);
  thread->offer.a = r;
  thread->offer.address = row;
  tb_meet(thread, &store, 0);
}

/* Lane 4g + q holds registers q, q + 4, ... along k: of column g of B, and of row g of A. Where m is 16,
 * those of row g + 8 alternate with them. */

static double widened(const tb_instruction *instruction, const void *registers, int index) {
  return instruction->a_type == TILEBED_F32 ? ((const float *)registers)[index]
                                            : ((const double *)registers)[index];
}

static void multiply_f64(const tb_warp *warp, const tb_instruction *instruction) {
  const int halves = instruction->m / ROWS;
  for (int lane = 0; lane < TB_LANES; lane++)
    for (int i = 0; i < 2 * halves; i++) {
      const tb_thread *row = &warp->lanes[lane / QUAD * QUAD];
      const tb_thread *column = &warp->lanes[(lane % QUAD * 2 + i % 2) * QUAD];
      double *sum = (double *)warp->lanes[lane].offer.out + i;
      for (int k = 0; k < instruction->k; k++)
        *sum = fma(widened(instruction, row[k % QUAD].offer.a, k / QUAD * halves + i / 2),
                   widened(instruction, column[k % QUAD].offer.b, k / QUAD), *sum);
    }
}

static void multiply_words(const tb_warp *warp, const tb_instruction *instruction) {
  const int halves = instruction->m / ROWS, words = instruction->k * tb_input_bytes(instruction) / 4;
  tb_operands *operands = tb_gpu->operands;
  uint32_t sums[2 * ROWS * ROWS];
  for (int lane = 0; lane < TB_LANES; lane++) {
    const uint32_t *a = warp->lanes[lane].offer.a, *b = warp->lanes[lane].offer.b;
    for (int word = lane % QUAD; word < words; word += QUAD) {
      for (int half = 0; half < halves; half++) operands->a[word][lane / QUAD + half * ROWS] = *a++;
      operands->b[word][lane / QUAD] = *b++;
    }
    tb_sums_from_registers(instruction, sums, lane, warp->lanes[lane].offer.out);
  }
  tb_multiply(instruction, operands, sums);
  for (int lane = 0; lane < TB_LANES; lane++)
    tb_sums_to_registers(instruction, sums, lane, warp->lanes[lane].offer.out);
}

static void complete_multiply(tb_warp *warp) {
  const tb_instruction *instruction = (const tb_instruction *)(uintptr_t)warp->meeting.uniform;
  if (instruction->a_type == TILEBED_F32 || instruction->a_type == TILEBED_F64)
    multiply_f64(warp, instruction);
  else
    multiply_words(warp, instruction);
  tb_wake(warp);
}

static void multiply(const tb_instruction *instruction, void *d, const void *a, const void *b,
                     const char *site) {
  static const tb_collective product = {"warp_multiply", TB_ALL_LANES, complete_multiply};
  tb_thread *thread = tb_thread_at(site);
  thread->offer.out = d;
  thread->offer.a = a;
  thread->offer.b = b;
  tb_meet(thread, &product, (uintptr_t)instruction);
}

const tb_mma_calls tb_mma_twins = {
    .load = load_matrices,
    .store = store_matrices,
    .multiply = multiply,
};
