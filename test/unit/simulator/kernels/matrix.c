/* Probes of the matrix instructions. Each block multiplies its own A (M x K) by its own B (N x K), both with
 * k contiguous and one after the other in the input, by a chain of instructions. D comes out row-major. */
#include "probe_kernel.h"

enum { M = INSTRUCTION_M, N = INSTRUCTION_N, K = PRODUCT_STEPS * INSTRUCTION_K, BYTES = sizeof(A_TYPE) };

/* Rows M and up are B's. */
DEVICE const u8 *input(const probe_parameters *p, int row, int k) {
  return p->in +
         ((block_index() * (M + N) + row) * K + k) * (int)sizeof(operand_register) / INPUTS_PER_REGISTER;
}

DEVICE u8 *output(const probe_parameters *p, int row, int column) {
  return p->out + ((block_index() * M + row) * N + column) * sizeof(ACCUMULATOR_TYPE);
}

#if SPARSE_A
/* The input holds A whole, and these drop half of it. A unit is a byte, or for wider types two. */
enum { UNIT = BYTES > 1 ? 2 : 1, STEP_GROUPS = INSTRUCTION_K / INPUTS_PER_REGISTER / UNIT };

DEVICE u32 indices(int row, int group) { return PROBE_INDICES(row, group, BYTES == 4); }

DEVICE u32 kept_word(const probe_parameters *p, int row, int word) {
  u32 result = 0;
  UNROLL for (int i = 0; i < 4 / UNIT; i++) {
    const int unit = word * 4 / UNIT + i;
    u32 bits = 0;
    load_global(
        &bits, input(p, row, 0) + (unit / 2 * 4 + (indices(row, unit / 2) >> unit % 2 * 2 & 3)) * UNIT, UNIT);
    result |= bits << 8 * UNIT * i;
  }
  return result;
}

/* Lanes that the instruction ignores get bits that it does not define. */
DEVICE u32 metadata(int step) {
  const int q = thread_index() % 4, row = thread_index() / 32 * 16 + thread_index() % 32 / 4,
            first = step * STEP_GROUPS;
  u32 bits = 0;
  UNROLL for (int i = 0; i < 8; i++) {
    bits |= (UNIT == 1 ? indices(row + q % 2 * 8, first + q / 2 * 8 + i)
                       : indices(row + i / 4 * 8, first + q * 4 + i % 4))
            << 4 * i;
  }
  return q < STEP_GROUPS / 4 ? bits : 0;
}
#endif

#ifndef MATRIX_WMMA
DEVICE void write_sums(const probe_parameters *p, const accumulator_register *d) {
  const int lane = thread_index() % 32, row = thread_index() / 32 * 16 + lane / 4, halves = M == 8 ? 1 : 2;
  UNROLL for (int pair = 0; pair < D_REGISTERS * ACCUMULATORS_PER_REGISTER / 2; pair++) {
    store_global(output(p, row + pair % halves * 8, pair / halves * 8 + lane % 4 * 2),
                 d + pair * 2 / ACCUMULATORS_PER_REGISTER, 2 * sizeof(ACCUMULATOR_TYPE));
  }
}
#endif

#ifndef MATRIX_MMA
/* An operand's lines in shared memory are cut into panels of WIDTH bytes, or left whole where that is 0. */
DEVICE u32 place(int first_row, int rows, bool k_major, int row, int k) {
  const int lines = k_major ? rows : K, line = k_major ? row : k, at = (k_major ? k : row) * BYTES;
  const int width = WIDTH ? WIDTH : ((k_major ? K : rows) * BYTES + 15) / 16 * 16;
  return shared_base() + (first_row ? 8192 : 0) + (at / width * lines + line) * width + at % width;
}

DEVICE void stage(const probe_parameters *p, int first_row, int rows, bool k_major) {
  for (int i = thread_index(); i < rows * K; i += THREADS) {
    A_TYPE element;
    load_global(&element, input(p, first_row + i / K, i % K), BYTES);
    const u32 address = place(first_row, rows, k_major, i / K, i % K);
    store_shared(WIDTH ? address ^ (address >> 3 & (WIDTH - 16)) : address, &element, BYTES);
  }
}
#endif

#if defined(MATRIX_MMA)
DEVICE void product(const probe_parameters *p) {
  const int row = thread_index() / 4, halves = M / 8;
  accumulator_register d[D_REGISTERS] = {0};
  for (int step = 0; step < PRODUCT_STEPS; step++) {
    const int k = step * INSTRUCTION_K + thread_index() % 4 * INPUTS_PER_REGISTER,
              gap = 4 * INPUTS_PER_REGISTER;
    operand_register a[A_REGISTERS + SPARSE_A], b[B_REGISTERS];
    UNROLL for (int i = 0; i < A_REGISTERS; i++) {
#if SPARSE_A
      a[i] = kept_word(p, row + i % 2 * 8, step * 8 + i / 2 * 4 + thread_index() % 4);
      a[A_REGISTERS] = metadata(step);
#else
      load_global(a + i, input(p, row + i % halves * 8, k + i / halves * gap), sizeof *a);
#endif
    }
    UNROLL for (int i = 0; i < B_REGISTERS; i++)
        load_global(b + i, input(p, M + row, k + i * gap), sizeof *b);
    warp_mma(d, a, b);
  }
  write_sums(p, d);
}

#elif defined(MATRIX_WMMA)
DEVICE int stride(int first_row, int rows, bool k_major) {
  return (int)(place(first_row, rows, k_major, k_major, !k_major) - place(first_row, rows, k_major, 0, 0)) /
         BYTES;
}

DEVICE void product(const probe_parameters *p) {
  stage(p, 0, M, A_K_MAJOR);
  stage(p, M, N, B_K_MAJOR);
  warp_sync();
  accumulator_register d[D_REGISTERS] = {0};
  for (int k = 0; k < K; k += INSTRUCTION_K) {
    operand_register a[A_REGISTERS], b[B_REGISTERS];
    wmma_load_a(a, place(0, M, A_K_MAJOR, 0, k), stride(0, M, A_K_MAJOR));
    wmma_load_b(b, place(M, N, B_K_MAJOR, 0, k), stride(M, N, B_K_MAJOR));
    warp_mma(d, a, b);
  }
  warp_sync();
  wmma_store(shared_base(), D_ROW_MAJOR ? N : M, d);
  warp_sync();
  for (int i = thread_index(); i < M * N; i += THREADS) {
    ACCUMULATOR_TYPE sum;
    load_shared(&sum, shared_base() + i * sizeof sum, sizeof sum);
    store_global(D_ROW_MAJOR ? output(p, i / N, i % N) : output(p, i % M, i / M), &sum, sizeof sum);
  }
}

#else
/* A WIDTH of 16 means no swizzle, and then the two offsets of an MN-major operand change roles. */
DEVICE u64 descriptor(int first_row, int rows, bool k_major, int k) {
  const u64 mode = WIDTH == 16 ? 0 : WIDTH == 32 ? 3 : WIDTH == 64 ? 2 : 1;
  const u64 eight_lines = 8 * WIDTH / 16, panel = (k_major ? rows : K) * WIDTH / 16;
  const bool swapped = WIDTH == 16 && !k_major;
  return mode << 62 | (swapped ? panel : eight_lines) << 32 | (swapped ? eight_lines : panel) << 16 |
         place(first_row, rows, k_major, 0, k) / 16;
}

#if SPARSE_A
DEVICE void product(const probe_parameters *p) {
  for (int i = thread_index(); i < M * 8 * PRODUCT_STEPS; i += THREADS) {
    const u32 word = kept_word(p, i % M, i / M),
              address = place(0, M, true, i % M, i / M * INPUTS_PER_REGISTER);
    store_shared(address ^ (address >> 3 & (WIDTH - 16)), &word, 4);
  }
  stage(p, M, N, B_K_MAJOR);
  fence_proxy_async();
  block_sync();
  accumulator_register d[D_REGISTERS] = {0};
  u32 words[PRODUCT_STEPS];
  UNROLL for (int step = 0; step < PRODUCT_STEPS; step++) words[step] = metadata(step);
  fence_a_operands(words);
  fence_operands(d, D_REGISTERS);
  wgmma_fence();
  UNROLL for (int step = 0; step < PRODUCT_STEPS; step++) {
    wgmma_sparse(d, descriptor(0, M, true, step * INSTRUCTION_K / 2),
                 descriptor(M, N, B_K_MAJOR, step * INSTRUCTION_K), words[step], true);
  }
  wgmma_commit_group();
  wgmma_wait_group(0);
  fence_operands(d, D_REGISTERS);
  write_sums(p, d);
}
#else
DEVICE void product(const probe_parameters *p) {
  stage(p, 0, M, A_K_MAJOR);
  stage(p, M, N, B_K_MAJOR);
  fence_proxy_async();
  block_sync();
  accumulator_register d[D_REGISTERS];
  UNROLL for (int i = 0; i < D_REGISTERS; i++) d[i] = 7;
  u32 fragment[4]; /* of the third step's A, for the types that kernels may pass in registers */
  UNROLL for (int i = 0; i < 4; i++) {
    const int lane = thread_index() % 32, row = thread_index() / 32 * 16 + lane / 4 + i % 2 * 8;
    load_global(fragment + i, input(p, row, 2 * INSTRUCTION_K + (lane % 4 + i / 2 * 4) * INPUTS_PER_REGISTER),
                4);
  }
  fence_a_operands(fragment);
  /* The sums come back to the threads half way. */
  UNROLL for (int step = 0; step < PRODUCT_STEPS; step++) {
    if (step % 2 == 0) fence_operands(d, D_REGISTERS), wgmma_fence();
    const u64 a = descriptor(0, M, A_K_MAJOR, step * INSTRUCTION_K);
    const u64 b = descriptor(M, N, B_K_MAJOR, step * INSTRUCTION_K);
    if (step == 2 && INPUTS_PER_REGISTER != 2)
      wgmma_from_registers(d, fragment, b);
    else
      wgmma(d, a, b, step > 0);
#if INPUTS_PER_REGISTER == 2
    if (step == 2) wgmma_negated(d, a, b), wgmma(d, a, b, true); /* taken away, and put back */
#endif
    wgmma_commit_group();
    if (step % 2 == 1) {
      wgmma_wait_group(0);
      fence_operands(d, D_REGISTERS);
    }
  }
  write_sums(p, d);
}
#endif
#endif
PROBE(product)
