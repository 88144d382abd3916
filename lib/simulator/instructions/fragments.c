#include "simulator/instructions/fragments.h"

#include "base/arithmetic.h"
#include "simulator/instructions/formats.h"

enum { CELL_BYTES = 16 };

tb_mma_operands *tb_fresh_operands(tb_warp *warp) {
  tb_machine *machine = warp->machine;
  if (!machine->operands)
    machine->operands = tb_arena_take(&machine->lasting_arena, sizeof *machine->operands);
  memset(machine->operands->row_origins, 0, TB_MOST_M);
  memset(machine->operands->column_origins, 0, TB_MOST_N);
  return machine->operands;
}

/* ---- Registers ---- */

void tb_gather_fragment(const tb_warp *warp, const tb_operand *registers, bool is_b, uint32_t first_row,
                        uint32_t rows, uint32_t words, tb_mma_operands *operands) {
  for (uint32_t tile = 0; tile < rows * words / TB_LANES; tile++) {
    const tb_tile_place at = tb_place_of_tile(is_b, rows, words, tile);
    const tb_u32 *from = tb_words(warp, registers[tile]);
    for (uint32_t word = 0; word < 4; word++) {
      uint32_t *to = (is_b ? operands->b[at.word + word] : operands->a[at.word + word]) + first_row + at.row;
      for (uint32_t row = 0; row < 8; row++) to[row] = from[4 * row + word];
    }
    uint8_t *origins = (is_b ? operands->column_origins : operands->row_origins) + first_row + at.row;
    if (warp->marks)
      TB_ALL_LANES(lane) {
        const uint8_t origin = tb_mark_origin(warp->marks[registers[tile].slot][lane]);
        origins[lane / 4] = TB_MAX(origins[lane / 4], origin);
      }
  }
}

TB_VECTORISED static void sums_from_registers(const tb_warp *warp, const tb_operand *registers, bool half,
                                              uint32_t m, uint32_t n, uint32_t *sums) {
  for (uint32_t column = 0; column < n; column += 8)
    for (uint32_t row = 0; row < m; row += 8, registers += half ? 1 : 2) {
      uint32_t tile[2 * TB_LANES];
      const tb_u32 *even = tb_words(warp, registers[0]), *odd = tb_words(warp, registers[!half]);
      if (half)
        TB_ALL_LANES(lane) {
          tile[2 * lane] = tb_float_bits(tb_half_to_float(even[lane]));
          tile[2 * lane + 1] = tb_float_bits(tb_half_to_float(even[lane] >> 16));
        }
      else
        for (size_t lane = 0; lane < TB_LANES; lane++)
          tile[2 * lane] = even[lane], tile[2 * lane + 1] = odd[lane];
      for (size_t i = 0; i < 8; i++) memcpy(sums + (row + i) * n + column, tile + 8 * i, 8 * sizeof *tile);
    }
}

TB_VECTORISED static void sums_to_registers(tb_warp *warp, const tb_operand *registers, bool half, uint32_t m,
                                            uint32_t n, const uint32_t *sums) {
  for (uint32_t column = 0; column < n; column += 8)
    for (uint32_t row = 0; row < m; row += 8, registers += half ? 1 : 2) {
      uint32_t tile[2 * TB_LANES], even[TB_LANES], odd[TB_LANES];
      for (size_t i = 0; i < 8; i++) memcpy(tile + 8 * i, sums + (row + i) * n + column, 8 * sizeof *tile);
      for (size_t lane = 0; lane < TB_LANES; lane++)
        even[lane] = tile[2 * lane], odd[lane] = tile[2 * lane + 1];
      if (half)
        TB_ALL_LANES(lane)
          even[lane] = tb_half_from_double(tb_float_from_bits(even[lane])) |
                       tb_half_from_double(tb_float_from_bits(odd[lane])) << 16;
      tb_set_lanes(warp, registers[0], UINT32_MAX, even, 4);
      if (!half) tb_set_lanes(warp, registers[1], UINT32_MAX, odd, 4);
    }
}

void tb_sums_from_registers(const tb_warp *warp, const tb_operand *registers, tb_scalar type, uint32_t m,
                            uint32_t n, uint32_t *sums) {
  sums_from_registers(warp, registers, type == TB_F16, m, n, sums);
}

void tb_sums_to_registers(tb_warp *warp, const tb_operand *registers, tb_scalar type, uint32_t m, uint32_t n,
                          const uint32_t *sums) {
  sums_to_registers(warp, registers, type == TB_F16, m, n, sums);
}

static bool any_origin(const uint8_t *origins, uint32_t count) {
  uint64_t any = 0;
  for (uint32_t i = 0; i < count; i += 8) any |= *(const tb_u64 *)(origins + i);
  return any;
}

TB_VECTORISED static void mark_sums(tb_warp *warp, const tb_mma_shape *shape, const tb_operand *d,
                                    const tb_operand *c, const uint8_t *row_origins,
                                    const uint8_t *column_origins) {
  const bool half_c = shape->c_type == TB_F16, half_d = shape->d_type == TB_F16;
  const tb_mark whole = (tb_mark)tb_all_bytes(*d);
  for (uint32_t column = 0, tile = 0; column < shape->n; column += 8)
    for (uint32_t row = 0; row < shape->m; row += 8, tile++) {
      tb_mark origins[2][TB_LANES];
      for (uint32_t i = 0; i < 2; i++) {
        tb_mark rows[TB_LANES], columns[TB_LANES];
        uint64_t four = 0;
        for (uint32_t q = 0; q < 4; q++) four |= (uint64_t)column_origins[column + 2 * q + i] << 16 * q;
        for (size_t g = 0; g < 8; g++) {
          memcpy(columns + 4 * g, &four, sizeof four);
          memcpy(rows + 4 * g, &(uint64_t){row_origins[row + g] * UINT64_C(0x0001000100010001)}, sizeof four);
        }
        const tb_mark *old = c ? warp->marks[c[half_c ? tile : 2 * tile + i].slot] : rows;
        const tb_mark part = !c ? 0 : half_c ? (tb_mark)(3 << 2 * i) : 0xff;
        TB_ALL_LANES(lane) {
          const tb_mark kept = old[lane] & part ? old[lane] >> 8 : 0,
                        fresh = TB_MAX(rows[lane], columns[lane]);
          origins[i][lane] = TB_MAX(kept, fresh);
        }
      }
      for (uint32_t i = 0; i < 2u - half_d; i++) {
        tb_mark *marks = warp->marks[d[half_d ? tile : 2 * tile + i].slot];
        if (half_d)
          TB_ALL_LANES(lane)
            marks[lane] = tb_make_mark(TB_MAX(origins[0][lane], origins[1][lane]),
                                       (origins[0][lane] ? 3u : 0) | (origins[1][lane] ? 12u : 0));
        else
          TB_ALL_LANES(lane) marks[lane] = origins[i][lane] ? (tb_mark)(origins[i][lane] << 8 | whole) : 0;
      }
    }
}

void tb_mark_sums(tb_warp *warp, const tb_mma_shape *shape, const tb_operand *d, const tb_operand *c,
                  const uint8_t *row_origins, const uint8_t *column_origins) {
  if (!warp->marks && !any_origin(row_origins, shape->m) && !any_origin(column_origins, shape->n)) return;
  tb_marks_of(warp, *d);
  mark_sums(warp, shape, d, c, row_origins, column_origins);
}

void tb_multiply_saturating(const tb_mma_shape *shape, tb_mma_operands *operands) {
  const uint32_t count = (uint32_t)shape->m * shape->n;
  uint32_t products[TB_MOST_M * TB_MOST_N];
  tb_multiply(shape, TB_MMA_CORE, operands, memset(products, 0, count * sizeof *products));
  for (uint32_t i = 0; i < count; i++) {
    const int64_t sum = (int64_t)(int32_t)operands->sums[i] + (int32_t)products[i];
    operands->sums[i] = (uint32_t)TB_MAX(TB_MIN(sum, INT32_MAX), INT32_MIN);
  }
}

/* ---- Shared memory ---- */

/* A matrix is made of 16-byte cells. K-major, cell 2r + h holds half h of row r. Otherwise a cell holds one k
 * of a group of neighbouring rows, and a group's cells follow each other. */
TB_INLINE uint32_t cell_address(tb_matrix_layout l, uint32_t cell) {
  const bool swizzled = l.swizzle.width != CELL_BYTES;
  const uint32_t depth_shift = l.k_major ? 4 : 5 - (uint32_t)__builtin_ctz(l.element_bytes);
  const uint32_t group = cell >> depth_shift, within = cell - (group << depth_shift);
  const uint32_t lines_shift = 3u - l.swizzle.wide_atoms; /* the swizzle repeats after 8 lines, or 4 */
  uint32_t offset;
  if (l.k_major)
    offset =
        group * l.stride + within / 2 * l.swizzle.width + within % 2 * (swizzled ? CELL_BYTES : l.leading);
  else if (swizzled)
    offset = (group * CELL_BYTES >> __builtin_ctz(l.swizzle.width)) * l.leading +
             (group * CELL_BYTES & (l.swizzle.width - 1)) + (within >> lines_shift) * l.stride +
             (within & ((1u << lines_shift) - 1)) * l.swizzle.width;
  else
    offset = group * l.stride + within / 8 * l.leading + within % 8 * CELL_BYTES;
  return tb_swizzle(l.start + offset, l.swizzle);
}

/* 32 cells hold 16 rows, whatever the layout. */
TB_INLINE void unpack_cells(tb_matrix_layout l, const uint8_t *cells, uint32_t rows, uint32_t *words,
                            uint32_t pitch) {
  for (size_t word = 0; word < TB_MOST_WORDS; word++)
    for (size_t first = 0; first < rows; first += 8) {
      uint32_t *to = words + word * pitch + first;
      if (l.k_major) {
        for (size_t row = 0; row < 8; row++)
          to[row] = ((const tb_u32 *)cells)[(first + row) * TB_MOST_WORDS + word];
      } else if (l.element_bytes == 4) {
        for (size_t half = 0; half < 2; half++)
          memcpy(to + 4 * half, cells + (2 * first + 8 * half + word) * CELL_BYTES, CELL_BYTES);
      } else if (l.element_bytes == 2) {
        uint16_t pair[2][8];
        memcpy(pair, cells + (2 * first + 2 * word) * CELL_BYTES, sizeof pair);
        for (size_t row = 0; row < 8; row++) to[row] = pair[0][row] | (uint32_t)pair[1][row] << 16;
      } else {
        const uint8_t *from = cells + 4 * word * CELL_BYTES + first;
        for (size_t row = 0; row < 8; row++, from++)
          to[row] = from[0] | (uint32_t)from[CELL_BYTES] << 8 | (uint32_t)from[2 * CELL_BYTES] << 16 |
                    (uint32_t)from[3 * CELL_BYTES] << 24;
      }
    }
}

static void read_doubtful_cell(const tb_actor *actor, tb_memory *memory, tb_matrix_layout l, uint32_t offset,
                               uint32_t cell, uint8_t *origins) {
  uint8_t found[CELL_BYTES];
  if (!tb_memory_read(actor, memory, offset, CELL_BYTES, found)) return;
  for (uint32_t i = 0; i < CELL_BYTES; i++) {
    const uint32_t row =
        l.k_major ? cell / 2 : (cell * l.element_bytes / 32 * CELL_BYTES + i) / l.element_bytes;
    origins[row] = TB_MAX(origins[row], found[i]);
  }
}

TB_VECTORISED static void gather_shared(const tb_actor *actor, tb_block *block, tb_matrix_layout layout,
                                        uint32_t first, uint32_t rows, uint32_t *words, uint32_t pitch,
                                        uint8_t *origins) {
  for (uint32_t done = 0; done < rows; done += 16) {
    const uint32_t count = TB_MIN(rows - done, 16);
    const uint32_t cells =
        count == 16 || (!layout.k_major && layout.element_bytes == 1) ? UINT32_MAX : 0xffff;
    _Alignas(64) uint8_t data[TB_LANES * CELL_BYTES];
    uint32_t offsets[TB_LANES], outside = 0;
    TB_ALL_LANES(cell) offsets[cell] = cell_address(layout, 2 * (first + done) + cell) - TB_SHARED_START;
    TB_ALL_LANES(cell)
      outside |= offsets[cell] >= (block->shared.bytes & -(uint32_t)CELL_BYTES) ? tb_lane_bits[cell] : 0;
    if (outside & cells)
      tb_shared_find(actor->warp, actor->lane, TB_SHARED,
                     offsets[tb_first_lane(outside & cells)] + TB_SHARED_START, CELL_BYTES, 1);
    TB_EACH_LANE(cell,
                 tb_memory_read_lanes(actor, &block->shared, cells & ~outside, offsets, CELL_BYTES, data)) {
      memcpy(data + cell * CELL_BYTES, block->shared.data + offsets[cell], CELL_BYTES);
      read_doubtful_cell(actor, &block->shared, layout, offsets[cell], cell, origins + done);
    }
    unpack_cells(layout, data, count, words + done, pitch);
  }
}

void tb_gather_shared(const tb_actor *actor, tb_block *block, tb_matrix_layout layout, uint32_t first,
                      uint32_t rows, uint32_t *words, uint32_t pitch, uint8_t *origins) {
  gather_shared(actor, block, layout, first, rows, words, pitch, origins);
}

void tb_negate_a(tb_mma_operands *operands, tb_scalar type) {
  const uint32_t signs = type == TB_TF32              ? 0x80000000u
                         : tb_scalar_bytes(type) == 2 ? 0x80008000u
                                                      : 0x80808080u;
  for (int word = 0; word < TB_MOST_WORDS; word++)
    for (int row = 0; row < TB_MOST_M; row++) operands->a[word][row] ^= signs;
}
