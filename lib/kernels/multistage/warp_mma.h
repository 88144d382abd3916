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
DEVICE int core_row(operand x, int index) {
  const int high = cores_high(x);
  return (quotient(index, high * cores_deep(x)) * high + modulo(index, high)) * 8;
}

DEVICE int core_k(operand x, int index) {
  return modulo(quotient(index, cores_high(x)), cores_deep(x)) * (INSTRUCTION_K / cores_deep(x));
}

DEVICE u32 core_offset(operand x, int index) {
  return element_offset(x, core_row(x, index), core_k(x, index));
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

/* Each lane loads its own elements, with both parts where those are interleaved. `is_mirrored` is known only
 * at run time. */
DEVICE void load_cores_by_lanes(operand_register *real, operand_register *imaginary, int rows, operand x,
                                u32 stage, int row, int k, bool is_mirrored) {
  const operand y = operand_mirrored_a();
  const u32 row_bytes = is_mirrored ? element_offset(y, 1, 0) : element_offset(x, 1, 0),
            k_bytes = is_mirrored ? element_offset(y, 0, 1) : element_offset(x, 0, 1);
  const u32 first =
      stage + x.offset + (u32)(row + lane_index() / 4) * row_bytes + (u32)(k + lane_index() % 4) * k_bytes;
  /* The f64 instruction wants two rows of A in neighbouring registers, and a load of both parts would cost
   * moves to get them there. So the parts are loaded apart, at an offset that ptxas cannot see through to
   * merge them. */
  const bool loads_apart = x.is_a && x.bits == 128;
  const u32 zero = loads_apart ? (u32)opaque(block_count()) >> 31 << 3 : 0;
  UNROLL for (int i = 0; i < rows / 8 * CORES_K; i++) {
    const u32 at = first + (u32)core_row(x, i) * row_bytes + (u32)core_k(x, i) * k_bytes;
    operand_register parts[2];
    load_shared(parts, at, loads_apart ? 8 : element_bytes(x));
    if (loads_apart) load_shared(parts + 1, at + zero + 8, 8);
    real[i] = as_input(parts[0]);
    if (INTERLEAVED_COMPLEX) imaginary[i] = as_input(parts[1]);
  }
}

/* `imaginary` is only for interleaved parts. */
DEVICE void load_cores(operand_register *cores, operand_register *imaginary, int rows, operand x, u32 stage,
                       int row, int k, bool is_mirrored) {
  const u32 first = stage + x.offset + element_offset(x, row, k);
  const int count = rows / 8 * cores_deep(x);
  if (element_bytes(x) > (x.k_major ? 4 : 2) || (x.is_a && HAS_SYMMETRIC_A)) {
    load_cores_by_lanes(cores, imaginary, rows, x, stage, row, k, is_mirrored);
    return;
  }
  if (is_interleaved(x))
    load_interleaved_cores(cores, rows, x, first);
  else
    load_cores_by_ldmatrix(cores, count, x, first);
  UNROLL for (int i = 0; i < count; i++) cores[i] = as_input(cores[i]);
}

/* The row less the k of the lane's register `index` of A, counted from the warp's first element. */
DEVICE int row_less_k(int index) {
  return core_row(operand_a(), index) + lane_index() / 4 - (core_k(operand_a(), index) + lane_index() % 4);
}

/* With interleaved parts, `f` has an entry for each. */
DEVICE void load_fragments(fragments *f, u32 a_stage, u32 b_stage, int row, int column, int k,
                           bool is_mirrored) {
  load_cores(f->a, f[ELEMENT_PARTS - 1].a, WARP_M, operand_a(), a_stage, row, k, is_mirrored);
  load_cores(f->b, f[ELEMENT_PARTS - 1].b, WARP_N, operand_b(), b_stage, column, k, false);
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
