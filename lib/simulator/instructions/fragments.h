/* How a warp's registers hold matrices, and how matrices in shared memory are described.
 *
 * Each register holds a tile of 8 rows by 4 words: lane 4g + q has word q of row g. The tiles of A and of the
 * accumulator follow each other downwards and then to the right. B is held by columns, along k first. An
 * accumulator's tile is 8 values wide, so with 32-bit values it takes two registers. */
#ifndef TB_SIMULATOR_FRAGMENTS_H
#define TB_SIMULATOR_FRAGMENTS_H

#include "simulator/instructions/access.h"
#include "simulator/instructions/multiply.h"

typedef struct {
  uint32_t row, word; /* of the tile's first */
} tb_tile_place;

static inline tb_tile_place tb_place_of_tile(bool is_b, uint32_t rows, uint32_t words, uint32_t tile) {
  return is_b ? (tb_tile_place){tile / (words / 4) * 8, tile % (words / 4) * 4}
              : (tb_tile_place){tile % (rows / 8) * 8, tile / (rows / 8) * 4};
}

static inline uint32_t tb_sum_registers(uint32_t m, uint32_t n, tb_scalar type) {
  return m * n / (type == TB_F16 ? 64 : 32);
}

/* The machine's, with no undefined rows or columns. */
tb_mma_operands *tb_fresh_operands(tb_warp *warp);

/* Puts `rows` rows of `words` words into A, from `first_row` on, or into B. */
void tb_gather_fragment(const tb_warp *warp, const tb_operand *registers, bool is_b, uint32_t first_row,
                        uint32_t rows, uint32_t words, tb_mma_operands *operands);

/* Between registers and m x n sums, where f16 values are widened to f32. */
void tb_sums_from_registers(const tb_warp *warp, const tb_operand *registers, tb_scalar type, uint32_t m,
                            uint32_t n, uint32_t *sums);
void tb_sums_to_registers(tb_warp *warp, const tb_operand *registers, tb_scalar type, uint32_t m, uint32_t n,
                          const uint32_t *sums);
/* A sum of D is undefined if its row of A, its column of B, or its element of `c` is. `c` may be NULL. */
void tb_mark_sums(tb_warp *warp, const tb_mma_shape *shape, const tb_operand *d, const tb_operand *c,
                  const uint8_t *row_origins, const uint8_t *column_origins);
/* What `.satfinite` does: adds the products to `sums` without wrapping. */
void tb_multiply_saturating(const tb_mma_shape *shape, tb_mma_operands *operands);

/* A matrix in shared memory with 32 bytes along k, as a descriptor gives it. */
typedef struct {
  uint32_t start, leading, stride;
  tb_swizzling swizzle;
  uint32_t element_bytes;
  bool k_major;
} tb_matrix_layout;

/* Reads `rows` rows from `first` on into words[word * pitch + row], and their origins, counting rows from 0.
 */
void tb_gather_shared(const tb_actor *actor, tb_block *block, tb_matrix_layout layout, uint32_t first,
                      uint32_t rows, uint32_t *words, uint32_t pitch, uint8_t *origins);
/* Changes the signs of A's floats. */
void tb_negate_a(tb_mma_operands *operands, tb_scalar type);

#endif
