/* Twins of the wmma instructions. Their fragments are opaque, so these use a layout of their own: a matrix is
 * written out in rows (B in columns) and cut into 32 equal runs, one for each lane. */
#include "simulator/twins.h"

#include "kernels/isa/cpu/half.h"
#include "simulator/multiply.h"
#include "simulator/report.h"
#include "simulator/scheduler.h"
#include "simulator/shared.h"

#include <string.h>

enum { ALIGNMENT = 16, MOST_SUMS = 256 };

/* A matrix in shared memory. `in_rows` says that the elements of a row are contiguous. */
typedef struct {
  uint32_t address;
  int stride, element_bytes;
  int rows, columns;
  bool in_rows;
} matrix;

/* Moves the lane's run between its registers and shared memory, and then meets the other lanes. */
static void transfer(tb_thread *thread, const tb_collective *collective, matrix m, uint8_t *to,
                     const uint8_t *from) {
  if (m.address % ALIGNMENT != 0 || m.stride * m.element_bytes % ALIGNMENT != 0)
    tb_report(TB_RULE_MISALIGNED, thread,
              "gives %s shared offset %u and a stride of %d bytes; both must be "
              "multiples of 16",
              collective->name, m.address - TB_SHARED_BASE, m.stride * m.element_bytes);
  const int run = m.rows * m.columns / TB_LANES;
  int piece = m.in_rows ? run : 1;
  while (piece * m.element_bytes > ALIGNMENT) piece /= 2;
  const uint32_t bytes = (uint32_t)(piece * m.element_bytes);
  for (int i = 0; i < run; i += piece) {
    const int row = (tb_lane(thread) * run + i) / m.columns, column = (tb_lane(thread) * run + i) % m.columns;
    const int element = m.in_rows ? row * m.stride + column : column * m.stride + row;
    const uint32_t address = m.address + (uint32_t)(element * m.element_bytes);
    if (to)
      memcpy(to + i * m.element_bytes, tb_shared_read(thread, thread->block, address, bytes), bytes);
    else
      memcpy(tb_shared_write(thread, address, bytes, tb_stamp_now(thread, TB_PLAIN)),
             from + i * m.element_bytes, bytes);
  }
  tb_meet(thread, collective, (uint64_t)m.stride << 32 | m.address);
}

static void load_a(const tb_instruction *instruction, void *a, uint32_t address, int stride,
                   const char *site) {
  static const tb_collective load = {"wmma_load_a", TB_ALL_LANES, tb_wake};
  const matrix m = {address,        stride,         tb_input_bytes(instruction),
                    instruction->m, instruction->k, instruction->a_k_major};
  transfer(tb_thread_at(site), &load, m, a, NULL);
}

static void load_b(const tb_instruction *instruction, void *b, uint32_t address, int stride,
                   const char *site) {
  static const tb_collective load = {"wmma_load_b", TB_ALL_LANES, tb_wake};
  const matrix m = {address,        stride,         tb_input_bytes(instruction),
                    instruction->n, instruction->k, instruction->b_k_major};
  transfer(tb_thread_at(site), &load, m, b, NULL);
}

static void store(const tb_instruction *instruction, uint32_t address, int stride, bool row_major,
                  const void *d, const char *site) {
  static const tb_collective collective = {"wmma_store", TB_ALL_LANES, tb_wake};
  const matrix m = {address, stride, tb_sum_bytes(instruction), instruction->m, instruction->n, row_major};
  transfer(tb_thread_at(site), &collective, m, NULL, d);
}

static void complete_multiply(tb_warp *warp) {
  const tb_instruction *instruction = (const tb_instruction *)(uintptr_t)warp->meeting.uniform;
  const int words = instruction->k * tb_input_bytes(instruction) / 4;
  const int a_run = instruction->m * words / TB_LANES, b_run = instruction->n * words / TB_LANES;
  const int sum_run = instruction->m * instruction->n / TB_LANES;
  const bool half = tb_sum_bytes(instruction) == 2;
  tb_operands *operands = tb_gpu->operands;
  uint32_t sums[MOST_SUMS];
  for (int lane = 0; lane < TB_LANES; lane++) {
    const uint32_t *a = warp->lanes[lane].offer.a, *b = warp->lanes[lane].offer.b;
    const void *d = warp->lanes[lane].offer.out;
    for (int i = lane * a_run; i < (lane + 1) * a_run; i++) operands->a[i % words][i / words] = *a++;
    for (int i = lane * b_run; i < (lane + 1) * b_run; i++) operands->b[i % words][i / words] = *b++;
    for (int i = 0; i < sum_run; i++)
      sums[lane * sum_run + i] =
          half ? tb_float_bits(tb_half_to_float(((const uint16_t *)d)[i])) : ((const uint32_t *)d)[i];
  }
  tb_multiply(instruction, operands, sums);
  for (int lane = 0; lane < TB_LANES; lane++) {
    void *d = warp->lanes[lane].offer.out;
    for (int i = 0; i < sum_run; i++)
      if (half)
        ((uint16_t *)d)[i] = tb_half_from_double(tb_float_from_bits(sums[lane * sum_run + i]));
      else
        ((uint32_t *)d)[i] = sums[lane * sum_run + i];
  }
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

const tb_wmma_calls tb_wmma_twins = {
    .load_a = load_a, .load_b = load_b, .store = store, .multiply = multiply};
