/* A warp's product by mma.sync, for every type, shape and layout.
 *
 * One operand register, taken over the whole warp, is a cell: 8 rows by CELL_K values of k, of which lane l
 * holds the (l % 4)th quarter of row l / 4. An instruction takes one or two cells of rows (first) by one to
 * four of k. How a cell is loaded depends on the operand alone:
 *
 *     K-major, up to 32 bits   ldmatrix
 *     MN-major, 16 bits        ldmatrix.trans
 *     MN-major, 8 bits         ldmatrix.trans on pairs of rows, which byte permutes then take apart
 *     otherwise                one plain load per lane
 *
 * f32 is held as tf32 is, until warp_multiply widens it.
 *
 * The third way yields the even and the odd rows of 16 as two cells. The rows stay interleaved through the
 * product, and stash_patch puts them back in order.
 */
#ifndef TB_KERNELS_WARP_MMA_H
#define TB_KERNELS_WARP_MMA_H

#include "warp_tensor.h"

enum { CELL_K = 4 * INPUTS_PER_REGISTER, CELLS_K = INSTRUCTION_K / CELL_K, CELLS_M = INSTRUCTION_M / 8 };

DEVICE bool is_interleaved(operand x) { return INPUT_BYTES == 1 && !x.k_major; }
DEVICE int cells_high(operand x) { return x.is_a ? CELLS_M : 1; }

/* From the warp's first element to the cell in register `index` of its fragments. */
DEVICE u32 cell_offset(operand x, int index) {
  const int high = cells_high(x), instruction = quotient(index, high * CELLS_K);
  return element_offset(x, (instruction * high + modulo(index, high)) * 8,
                        modulo(quotient(index, high), CELLS_K) * CELL_K);
}

DEVICE void load_cells_by_matrix(operand_register *cells, int count, operand x, u32 first) {
  const int lane = lane_index();
  UNROLL for (int i = 0; i < count; i += i + 4 <= count ? 4 : MIN(2, count - i)) {
    const int together = i + 4 <= count ? 4 : MIN(2, count - i);
    const u32 line =
        first + cell_offset(x, modulo(lane / 8, together)) + (u32)(lane % 8 * x.pitch) + cell_offset(x, i);
    if (x.k_major) load_matrices((u32 *)cells + i, line, together);
    if (!x.k_major) load_matrices_transposed((u32 *)cells + i, line, together);
  }
}

/* Each cell of k is loaded as two matrices, whose lines are chosen so that a lane's four values of k are
 * consecutive: the first two in one matrix and the last two in the other, each for two neighbouring rows. */
DEVICE void load_interleaved_cells(operand_register *cells, int rows, operand x, u32 first) {
  const int lane = lane_index(), high = cells_high(x);
  const int k = modulo(lane / 16, CELLS_K) * CELL_K + lane % 8 / 2 * 4 + lane / 8 % 2 * 2 + lane % 2;
  UNROLL for (int row = 0; row < rows; row += 16) {
    u32 pairs[4];
    load_matrices_transposed(pairs, first + element_offset(x, row, k), 2 * CELLS_K);
    UNROLL for (int depth = 0; depth < CELLS_K; depth++) {
      UNROLL for (int odd = 0; odd < 2; odd++) {
        const int cell = row / 8 + odd;
        cells[(cell / high * CELLS_K + depth) * high + cell % high] =
            permute_bytes(pairs[2 * depth], pairs[2 * depth + 1], odd ? 0x7531 : 0x6420);
      }
    }
  }
}

DEVICE void load_cells(operand_register *cells, int rows, operand x, u32 stage, int row, int k) {
  const u32 first = stage + x.offset + element_offset(x, row, k);
  const int count = rows / 8 * CELLS_K, lane = lane_index();
  if (is_interleaved(x)) {
    load_interleaved_cells(cells, rows, x, first);
  } else if (INPUT_BYTES <= (x.k_major ? 4 : 2)) {
    load_cells_by_matrix(cells, count, x, first);
  } else {
    UNROLL for (int i = 0; i < count; i++) {
      load_shared(cells + i, first + element_offset(x, lane / 4, lane % 4) + cell_offset(x, i), INPUT_BYTES);
    }
  }
#if FORMAT(A_TYPE) == FORMAT_tf32
  UNROLL for (int i = 0; i < count; i++) cells[i] = round_to_tf32(cells[i]);
#endif
}

DEVICE void load_fragments(fragments *f, u32 a_stage, u32 b_stage, int row, int column, int k) {
  load_cells(f->a, WARP_M, operand_a(), a_stage, row, k);
  load_cells(f->b, WARP_N, operand_b(), b_stage, column, k);
}

/* The row of the operand that is row `row` of its cell number `cell`. */
DEVICE int true_row(operand x, int cell, int row) {
  return is_interleaved(x) ? cell / 2 * 16 + 2 * row + cell % 2 : cell * 8 + row;
}

DEVICE void stash_patch(u32 address, const accumulators *sums, int patch) {
  const int lane = lane_index();
  UNROLL for (int i = 0; i < PATCH_M / 8; i++) {
    UNROLL for (int j = 0; j < PATCH_N / 8; j++) {
      const int cell = patch / PATCHES_N * (PATCH_M / 8) + i, row = true_row(operand_a(), i, lane / 4);
      stashed pair[2];
      pair_of_sums(pair, sums->at[cell / CELLS_M][patch % PATCHES_N * (PATCH_N / 8) + j], cell % CELLS_M);
      const int together = is_interleaved(operand_b()) ? 1 : 2;
      UNROLL for (int e = 0; e < 2; e += together) {
        stash_row(address, row, true_row(operand_b(), j, lane % 4 * 2 + e), pair + e, together);
      }
    }
  }
}

#endif
