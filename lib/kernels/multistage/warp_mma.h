/* A warp's product by mma.sync, for every type, shape and layout.
 *
 * One operand register, taken over the whole warp, is a core matrix: 8 rows by CORE_K values of k, of which
 * lane l holds the (l % 4)th quarter of row l / 4. An instruction takes one or two core matrices of rows
 * (first) by one to four of k. How a core matrix is loaded depends on the operand alone:
 *
 *     K-major, up to 32 bits   ldmatrix
 *     MN-major, 16 bits        ldmatrix.trans
 *     MN-major, 8 bits         ldmatrix.trans on pairs of rows, which byte permutes then take apart
 *     otherwise                one plain load per lane
 *
 * f32 is held as tf32 is, until warp_mma widens it.
 *
 * The third way yields the even and the odd rows of 16 as two core matrices. The rows stay interleaved
 * through the product, and store_epi_tile puts them back in order.
 */
#ifndef TB_KERNELS_MULTISTAGE_WARP_MMA_H
#define TB_KERNELS_MULTISTAGE_WARP_MMA_H

#include "multistage/warp_tensor.h"

enum { CORE_K = 4 * INPUTS_PER_REGISTER, CORES_K = INSTRUCTION_K / CORE_K, CORES_M = INSTRUCTION_M / 8 };

DEVICE bool is_interleaved(operand x) { return element_bytes(x) == 1 && !x.k_major; }
DEVICE int cores_high(operand x) { return x.is_a ? CORES_M : 1; }
DEVICE int cores_deep(operand x) { return CORES_K >> (SPARSE_A && x.is_a); }

/* From the warp's first element to the core matrix in register `index` of its fragments. */
DEVICE u32 core_offset(operand x, int index) {
  const int high = cores_high(x), instruction = quotient(index, high * cores_deep(x));
  return element_offset(x, (instruction * high + modulo(index, high)) * 8,
                        modulo(quotient(index, high), cores_deep(x)) * (INSTRUCTION_K / cores_deep(x)));
}

DEVICE void load_cores_by_ldmatrix(operand_register *cores, int count, operand x, u32 first) {
  const int lane = lane_index();
  UNROLL for (int i = 0; i < count; i += i + 4 <= count ? 4 : MIN(2, count - i)) {
    const int together = i + 4 <= count ? 4 : MIN(2, count - i);
    const u32 strided =
        first + core_offset(x, modulo(lane / 8, together)) + (u32)(lane % 8 * x.pitch) + core_offset(x, i);
    if (x.k_major) ldmatrix((u32 *)cores + i, strided, together);
    if (!x.k_major) ldmatrix_trans((u32 *)cores + i, strided, together);
  }
}

/* Each core matrix of k is loaded as two matrices, whose stored rows are chosen so that a lane's four values
 * of k are consecutive: the first two in one matrix and the last two in the other, each for two neighbouring
 * rows. */
DEVICE void load_interleaved_cores(operand_register *cores, int rows, operand x, u32 first) {
  const int lane = lane_index(), high = cores_high(x);
  const int k = modulo(lane / 16, CORES_K) * CORE_K + lane % 8 / 2 * 4 + lane / 8 % 2 * 2 + lane % 2;
  UNROLL for (int row = 0; row < rows; row += 16) {
    u32 pairs[4];
    ldmatrix_trans(pairs, first + element_offset(x, row, k), 2 * CORES_K);
    UNROLL for (int depth = 0; depth < CORES_K; depth++) {
      UNROLL for (int odd = 0; odd < 2; odd++) {
        const int core = row / 8 + odd;
        cores[(core / high * CORES_K + depth) * high + core % high] =
            prmt(pairs[2 * depth], pairs[2 * depth + 1], odd ? 0x7531 : 0x6420);
      }
    }
  }
}

DEVICE operand_register as_input(operand_register loaded) {
#if FORMAT(A_TYPE) == FORMAT_tf32
  loaded = round_to_tf32(loaded);
#endif
  return loaded;
}

DEVICE void load_cores(operand_register *cores, int rows, operand x, u32 stage, int row, int k) {
  const u32 first = stage + x.offset + element_offset(x, row, k);
  const int count = rows / 8 * cores_deep(x), lane = lane_index();
  if (is_interleaved(x)) {
    load_interleaved_cores(cores, rows, x, first);
  } else if (element_bytes(x) <= (x.k_major ? 4 : 2)) {
    load_cores_by_ldmatrix(cores, count, x, first);
  } else {
    UNROLL for (int i = 0; i < count; i++) {
      load_shared(cores + i, first + element_offset(x, lane / 4, lane % 4) + core_offset(x, i),
                  element_bytes(x));
    }
  }
  UNROLL for (int i = 0; i < count; i++) cores[i] = as_input(cores[i]);
}

/* One load brings both parts of an interleaved complex element. */
DEVICE void load_complex_cores(operand_register *real, operand_register *imaginary, int rows, operand x,
                               u32 stage, int row, int k) {
  const u32 first = stage + x.offset + element_offset(x, row + lane_index() / 4, k + lane_index() % 4);
  UNROLL for (int i = 0; i < rows / 8 * CORES_K; i++) {
    operand_register parts[2];
    load_shared(parts, first + core_offset(x, i), sizeof parts);
    real[i] = as_input(parts[0]), imaginary[i] = as_input(parts[1]);
  }
}

/* The row less the k of the lane's register `index` of A, counted from the warp's first element. */
DEVICE int row_less_k(int index) {
  return (index / (CORES_M * CORES_K) * CORES_M + index % CORES_M) * 8 + lane_index() / 4 -
         (index / CORES_M % CORES_K * CORE_K + lane_index() % 4);
}

/* With interleaved parts, `f` has an entry for each. */
DEVICE void load_fragments(fragments *f, u32 a_stage, u32 b_stage, int row, int column, int k) {
  if (INTERLEAVED_COMPLEX) {
    load_complex_cores(f[0].a, f[PLANES - 1].a, WARP_M, operand_a(), a_stage, row, k);
    load_complex_cores(f[0].b, f[PLANES - 1].b, WARP_N, operand_b(), b_stage, column, k);
    return;
  }
  load_cores(f->a, WARP_M, operand_a(), a_stage, row, k);
  load_cores(f->b, WARP_N, operand_b(), b_stage, column, k);
#if SPARSE_A
  UNROLL for (int i = 0; i < INSTRUCTIONS_M; i++) f->metadata[i] =
      load_metadata(a_stage, row + i * INSTRUCTION_M, quotient(k, INSTRUCTION_K));
#endif
}

/* The row of the operand that is row `row` of its core matrix number `core`. */
DEVICE int true_row(operand x, int core, int row) {
  return is_interleaved(x) ? core / 2 * 16 + 2 * row + core % 2 : core * 8 + row;
}

DEVICE void store_epi_tile(u32 address, const accumulators *acc, int epi_tile) {
  const int lane = lane_index();
  UNROLL for (int i = 0; i < EPI_TILE_M / 8; i++) {
    UNROLL for (int j = 0; j < EPI_TILE_N / 8; j++) {
      const int core = epi_tile / EPI_TILES_N * (EPI_TILE_M / 8) + i,
                row = true_row(operand_a(), i, lane / 4);
      accumulator pair[2];
      accumulator_pair(pair, acc->at[core / CORES_M][epi_tile % EPI_TILES_N * (EPI_TILE_N / 8) + j],
                       core % CORES_M);
      const int together = is_interleaved(operand_b()) ? 1 : 2;
      UNROLL for (int e = 0; e < 2; e += together) {
        store_epi_row(address, row, true_row(operand_b(), j, lane % 4 * 2 + e), pair + e, together);
      }
    }
  }
}

#endif
