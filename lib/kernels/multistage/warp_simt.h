/* A warp's product on the ordinary arithmetic units: one outer product per step.
 *
 * Shared memory holds both operands with m or n contiguous, whatever their layout in global memory. Its unit
 * is the INSTRUCTION_K values of k that one step takes: one element, four bytes for dp4a, or four words. A
 * unit of four words is a vector already, so a K-major operand then stays as it is.
 *
 * The lanes form a LANES_M x LANES_N grid. Each takes RUN_M x RUN_N neighbouring accumulators of every
 * epilogue tile, so a run of an operand is one vector load, and lanes in the same row or column share it as a
 * broadcast.
 */
#ifndef TB_KERNELS_MULTISTAGE_WARP_SIMT_H
#define TB_KERNELS_MULTISTAGE_WARP_SIMT_H

#include "epilogue/staging.h"
#include "numbers.h"
#include "operand.h"

static_assert(A_BITS == B_BITS, "one unit serves both operands");

#define TAKES_BYTES (FORMAT(A_TYPE) == FORMAT_s8 || FORMAT(A_TYPE) == FORMAT_u8)

#if TAKES_BYTES
typedef u32 unit;
#elif INSTRUCTION_K > 1
typedef struct {
  A_TYPE at[INSTRUCTION_K];
} unit;
#else
typedef A_TYPE unit;
#endif

enum {
  UNIT_BYTES = ELEMENT_PARTS * sizeof(unit), /* in shared memory */
  LANES_N = 32 / LANES_M,
  RUN_M = EPI_TILE_M / LANES_M,
  RUN_N = EPI_TILE_N / LANES_N,
  THREAD_M = WARP_M / LANES_M,
  THREAD_N = WARP_N / LANES_N
};

typedef struct {
  ACCUMULATOR_TYPE at[THREAD_M][THREAD_N];
} accumulators;

typedef struct {
  unit a[THREAD_M], b[THREAD_N];
} fragments;

DEVICE int chunk_bytes(operand x) {
  if (x.k_major) return UNIT_BYTES;
  return INSTRUCTION_K > 1 ? element_bytes(x) : MIN(16, LOWEST_BIT(x.contiguous_bytes));
}

DEVICE bool stays_k_major(operand x) { return x.k_major && sizeof(unit) == 16; }

DEVICE int chunk_offset(operand x, int strided, int at) {
  if (stays_k_major(x)) return strided * x.pitch + at;
  const int row = x.k_major ? strided : quotient(at, element_bytes(x)),
            k = x.k_major ? quotient(at, element_bytes(x)) : strided;
  return quotient(k, INSTRUCTION_K) * x.pitch + row * UNIT_BYTES +
         modulo(k, INSTRUCTION_K) * element_bytes(x);
}

/* Rows go in pairs of neighbouring lanes. Shared memory serves a vector load in half the passes when lanes
 * share addresses in this pattern. */
DEVICE int lane_row(void) {
  const int lane = lane_index();
  return LANES_M == 1 ? 0 : quotient(lane, 2 * LANES_N) * 2 + lane % 2;
}

DEVICE int lane_column(void) { return modulo(LANES_M == 1 ? lane_index() : lane_index() / 2, LANES_N); }

/* `imaginary` is only for interleaved parts. */
DEVICE void load_runs(unit *to, unit *imaginary, int count, int run, int epi_tile, operand x, u32 stage,
                      int row, int k) {
  const int bytes = UNIT_BYTES, step = quotient(k, INSTRUCTION_K);
  const int row_bytes = stays_k_major(x) ? x.pitch : bytes, step_bytes = stays_k_major(x) ? bytes : x.pitch;
  const u32 first = stage + x.offset + (u32)(step * step_bytes + row * row_bytes);
  UNROLL for (int i = 0; i < count; i += run) {
    unit parts[MAX(RUN_M, RUN_N)][ELEMENT_PARTS];
    load_shared(parts, first + (u32)(i / run * epi_tile * row_bytes), run * bytes);
    UNROLL for (int j = 0; j < run; j++) {
      to[i + j] = parts[j][0];
      if (INTERLEAVED_COMPLEX) imaginary[i + j] = parts[j][ELEMENT_PARTS - 1];
    }
  }
}

/* A mirrored tile of A lies in shared memory as any other does. */
DEVICE void load_fragments(fragments *f, u32 a_stage, u32 b_stage, int row, int column, int k,
                           bool is_mirrored) {
  load_runs(f->a, f[ELEMENT_PARTS - 1].a, THREAD_M, RUN_M, EPI_TILE_M, operand_a(), a_stage,
            row + lane_row() * RUN_M, k);
  load_runs(f->b, f[ELEMENT_PARTS - 1].b, THREAD_N, RUN_N, EPI_TILE_N, operand_b(), b_stage,
            column + lane_column() * RUN_N, k);
}

/* The row less the k of the lane's unit `index` of A, counted from the warp's first element. */
DEVICE int row_less_k(int index) { return index / RUN_M * EPI_TILE_M + lane_row() * RUN_M + index % RUN_M; }

DEVICE ACCUMULATOR_TYPE multiply_units(unit a, unit b, ACCUMULATOR_TYPE c) {
#if TAKES_BYTES
  return dp4a(a, FORMAT(A_TYPE) == FORMAT_s8, b, FORMAT(B_TYPE) == FORMAT_s8, c);
#elif INSTRUCTION_K > 1
  UNROLL for (int k = 0; k < INSTRUCTION_K; k++) c = add_product(a.at[k], b.at[k], c);
  return c;
#elif FORMAT(A_TYPE) == FORMAT_s32
  return add_product(a, b, c);
#elif FORMAT(ACCUMULATOR_TYPE) == FORMAT_f16
  return fma_f16(a, b, c);
#else
  return PASTE(fma_, ACCUMULATOR_TYPE)(WIDEN(A_TYPE)(a), WIDEN(B_TYPE)(b), c);
#endif
}

/* Only kernels with two planes negate. Their units are floating-point, and those of 16 bits and tf32 are held
 * as their bits. */
DEVICE unit negated(unit x) {
#if PLANES == 2
  const bool is_bits = sizeof(unit) == 2 || FORMAT(A_TYPE) == FORMAT_tf32;
  x = is_bits ? (unit)((u32)x ^ 1u << (A_BITS - 1) % 32) : (unit)-x;
#endif
  return x;
}

/* Multiplies x's A by y's B. Alternate rows run backwards, so that each product shares an operand with the
 * one before. */
DEVICE void multiply_fragments(accumulators *acc, const fragments *x, const fragments *y, bool negate) {
  UNROLL for (int i = 0; i < THREAD_M; i++) {
    UNROLL for (int step = 0; step < THREAD_N; step++) {
      const int j = i % 2 ? THREAD_N - 1 - step : step;
      acc->at[i][j] =
          multiply_units(negate ? negated(x->a[i]) : x->a[i], y->b[j ^ SWAPS_PAIRS], acc->at[i][j]);
    }
  }
}

DEVICE void store_epi_tile(u32 address, const accumulators *acc, int epi_tile) {
  UNROLL for (int i = 0; i < RUN_M; i++) {
    store_epi_row(address, lane_row() * RUN_M + i, lane_column() * RUN_N,
                  &acc->at[epi_tile / EPI_TILES_N * RUN_M + i][epi_tile % EPI_TILES_N * RUN_N], RUN_N);
  }
}

#endif
