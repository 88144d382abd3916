/* Packs narrow weights for linear.c. A block writes one packed tile, and each thread the codes that the same
 * thread of a consumer will read: see dequantize.h. Past the end of W, scales are 0.
 *
 * Checkpoints hold 32-bit words of several values, from the low bits up:
 *
 *                        weights                 zero points
 *   GPTQ                 [k / values][rows]      [groups][rows / values]
 *   AWQ                  [k][rows / 8]           [groups][rows / 8]        both in the order 0 2 4 6 1 3 5 7
 *   compressed-tensors   [rows][k / values]      [rows / values][groups]
 */
#include "linear/weights.h"

enum { PER_WORD = 32 / W_BITS, MASK = (1 << W_BITS) - 1 };

DEVICE u32 value_at(const u8 *values, s64 index) {
  u8 byte;
  load_global(&byte, values + index * W_BITS / 8, 1);
  return byte >> index * W_BITS % 8 & MASK;
}

DEVICE int awq_position(int row) { return (row & ~7) + (row & 1) * 4 + (row >> 1 & 3); }

/* Element (i, j) of a matrix with `columns` columns, whose words each hold neighbours along i. */
DEVICE s64 index_in_columns(int i, int j, int columns) {
  return ((s64)(i / PER_WORD) * columns + j) * PER_WORD + i % PER_WORD;
}

DEVICE u32 code_of(const pack_parameters *p, int expert, int row, int k) {
  const u8 *matrix = p->w.data + expert * p->w.expert_bytes;
  if (p->source == SOURCE_GPTQ) return value_at(matrix, index_in_columns(k, row, p->n * p->halves));
  if (p->source == SOURCE_AWQ) return value_at(matrix + k * p->w.row_bytes, awq_position(row));
  return value_at(matrix + row * p->w.row_bytes, k);
}

DEVICE u8 zero_point_of(const pack_parameters *p, int expert, int row, int k) {
  if (p->source == SOURCE_PLAIN) return load_zero_point(&p->w, scale_index(&p->w.scales, expert, row, k));
  const int shift = p->w.scales.column_shift, group = k >> shift;
  const s64 index = p->source == SOURCE_COMPRESSED_TENSORS
                        ? index_in_columns(row, group, ((p->k - 1) >> shift) + 1)
                        : (s64)group * p->n * p->halves + (p->source == SOURCE_AWQ ? awq_position(row) : row);
  return (u8)((value_at(p->w.zeros + expert * p->zeros_expert_bytes, index) + (u32)p->zero_offset) & MASK);
}

/* Code i of a word. The first half of those go to its low half. */
DEVICE u32 in_place(u32 code, int i) {
  if (!IS_MXFP4) return code << i * W_BITS;
  return (code >> 3 << e2m1_sign_bit(i % 4) | (code & 7) << e2m1_magnitude_bit(i % 4)) << i / 4 * 16;
}

DEVICE void pack(const pack_parameters *p) {
  const int k_tiles = quotient(p->k - 1, PACKED_K) + 1, blocks = quotient(p->n - 1, PACKED_ROWS) + 1,
            thread = thread_index();
  const int first_k = modulo(block_index(), k_tiles) * PACKED_K, block = quotient(block_index(), k_tiles);
  const int first_feature = block % blocks * PACKED_ROWS, half = block / blocks % p->halves,
            expert = block / blocks / p->halves;
  u8 *tile = p->packed + (s64)block_index() * PACKED_BYTES;
  grid_dependency_wait();

  ROLLED for (int word = 0; word < CODE_BYTES / 4 / PACK_THREADS; word++) {
    u32 codes = 0;
    UNROLL for (int i = 0; i < PER_WORD; i++) {
      const int pair = word * (PER_WORD / 2) + i % (PER_WORD / 2); /* counts the thread's registers */
      const int feature = first_feature + thread / 32 * 16 + thread % 32 / 4 + pair % 2 * 8,
                k = first_k + pair / 2 * 8 + thread % 4 * 2 + i / (PER_WORD / 2);
      if (feature < p->n && k < p->k)
        codes |= in_place(code_of(p, expert, stored_row(&p->w, half, feature), k), i);
    }
    store_global(tile + (word / 4 * PACK_THREADS + thread) * 16 + word % 4 * 4, &codes, 4);
  }

  ROLLED for (int i = thread; i < GROUPS * PACKED_ROWS; i += PACK_THREADS) {
    const int group = i / PACKED_ROWS, feature = first_feature + i % PACKED_ROWS,
              k = first_k + group * (PACKED_K / GROUPS);
    const int row = stored_row(&p->w, half, feature), slot = group_slot(group, i % PACKED_ROWS);
    const bool exists = feature < p->n && k < p->k;
    const u16 scale = exists ? load_weight_scale(&p->w, scale_index(&p->w.scales, expert, row, k)) : 0;
    const u8 zero = exists && HAS_ZEROS ? zero_point_of(p, expert, row, k) : 0;
    store_global(tile + CODE_BYTES + slot * 2, &scale, 2);
    if (HAS_ZEROS) store_global(tile + CODE_BYTES + ZEROS_AT + slot, &zero, 1);
  }
}

KERNEL(tilebed_linear_pack, pack, pack_parameters, PACK_THREADS, 1)
