/* Compresses a 2:4 matrix into the form of sparse_layout.h. A thread takes half a step of one row. */
#include "common.h"
#include "sparse_layout.h"

enum {
  UNIT_BITS = A_BITS > 8 ? 16 : 8,
  GROUPS = SPARSE_STEP_BYTES / 2 * 8 / (2 * UNIT_BITS),
  GROUP_K = 4 * UNIT_BITS / A_BITS,
  LOAD_BITS = MAX(A_BITS, 8),
  IS_INTEGER = FORMAT(A_TYPE) >= FORMAT_s8
};

/* The four units from `k` on, with zeros past the matrix's edges and in place of negative zeros. */
DEVICE u64 load_group(const compress_parameters *p, s64 row, s64 k) {
  u64 group = 0;
  UNROLL for (int at = 0; at < 4 * UNIT_BITS; at += LOAD_BITS, k += LOAD_BITS / A_BITS) {
    u32 bits = 0;
    if (row < p->m && k < p->k)
      load_global(&bits, p->from + row * p->row_step + k / (LOAD_BITS / A_BITS) * p->k_step, LOAD_BITS / 8);
    if (A_BITS == 4 && k + 1 == p->k) bits &= 15;
    if (A_BITS == 32) bits = round_to_tf32(bits) & 0xffffe000u;
    if (!IS_INTEGER && bits == 1u << (LOAD_BITS - 1)) bits = 0;
    group |= (u64)bits << at;
  }
  return group;
}

DEVICE u32 unit_of(u64 group, int index) {
  return (u32)(group >> index * UNIT_BITS) & ((1u << UNIT_BITS) - 1);
}

/* A bit for each unit that must be kept. Both halves of a tf32 go together. */
DEVICE u32 wanted_units(u64 group) {
  u32 wanted = 0;
  UNROLL for (int i = 0; i < 4; i++) wanted |=
      unit_of(group, i) ? (A_BITS == 32 ? 3u << (i & 2) : 1u << i) : 0;
  return wanted;
}

DEVICE int lowest_index(u32 units) { return units & 1 ? 0 : units & 2 ? 1 : units & 4 ? 2 : 3; }

DEVICE void compress_half_step(const compress_parameters *p, s64 row, s64 half_step) {
  u32 values[4] = {0, 0, 0, 0}, metadata = 0;
  UNROLL for (int i = 0; i < GROUPS; i++) {
    const s64 k = (half_step * GROUPS + i) * GROUP_K;
    const u64 group = load_group(p, row, k);
    u32 wanted = wanted_units(group);
    UNROLL for (int spare = 0; spare < 2; spare++) wanted |=
        wanted & (wanted - 1) ? 0 : 1u << lowest_index(~wanted);
    const u32 later = wanted & (wanted - 1);
    if (later & (later - 1)) atomic_min(p->first_fault, (u64)row << 32 | (u64)k);
    const int low = lowest_index(wanted), high = lowest_index(later);
    values[i * UNIT_BITS / 16] |= (unit_of(group, low) | unit_of(group, high) << UNIT_BITS)
                                  << i * 2 * UNIT_BITS % 32;
    metadata |= (u32)(low | high << 2) << 4 * i;
  }
  if (row < p->m)
    store_global(p->values + (row * p->steps * 2 + half_step) * sizeof values, values, sizeof values);
  const int within = (int)(row % SPARSE_BLOCK_ROWS), half = (int)(half_step % 2);
  const s64 first_row =
      (row / SPARSE_BLOCK_ROWS * p->steps + half_step / 2) * SPARSE_BLOCK_ROWS + within / 16 * 16;
  store_global(p->metadata + first_row * METADATA_BYTES(A_BITS) +
                   (within % 8 * 4 + half * 2 + within / 8 % 2) * (GROUPS / 2),
               &metadata, GROUPS / 2);
}

DEVICE void compress(const compress_parameters *p) {
  const s64 rows = (s64)tiles_across(p->m, SPARSE_BLOCK_ROWS) * SPARSE_BLOCK_ROWS, half_steps = 2 * p->steps;
  ROLLED for (s64 i = (s64)block_index() * COMPRESS_THREADS + thread_index(); i < rows * half_steps;
              i += (s64)block_count() * COMPRESS_THREADS) {
    compress_half_step(p, i / half_steps, i % half_steps);
  }
}

KERNEL(tilebed_compress, compress, compress_parameters, COMPRESS_THREADS, 1)
