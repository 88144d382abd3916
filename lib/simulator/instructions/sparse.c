/* A sparse row is a run of groups of four units, of which it keeps two. A unit is a byte for types of up to 8
 * bits, and two bytes otherwise, so tf32 keeps one whole value of two. Each group has four bits of metadata:
 * the indices of the two units.
 *
 * The lanes 4g to 4g + 3 hold the metadata of rows g and g + 8. Where a row has 16 groups, lane 4g + q has
 * half q / 2 of row g + 8 (q % 2). Where it has 8, the selector picks two of the lanes, and each has one half
 * of both rows. Where it has 4, the selector picks one. */
#include "simulator/instructions/sparse.h"

static uint32_t unit_bytes(const tb_mma_shape *shape) { return tb_scalars[shape->a_type].bits > 8 ? 2 : 1; }

static uint32_t groups_in_row(const tb_mma_shape *shape) {
  return shape->k * (uint32_t)tb_scalars[shape->a_type].bits / 32 / unit_bytes(shape);
}

uint32_t tb_take_metadata(tb_decoder *decoder, const tb_mma_shape *shape) {
  tb_take_input(decoder, TB_B32);
  const uint32_t selector = (uint32_t)tb_take_immediate(decoder);
  if (selector >= 16 / groups_in_row(shape)) tb_refuse(decoder, "this shape has no such sparsity selector");
  return selector;
}

typedef struct {
  uint32_t lane, shift;
} metadata_place;

static metadata_place place_of(const tb_mma_shape *shape, uint32_t selector, uint32_t row, uint32_t group) {
  const uint32_t first = row % 8 * 4 + selector * groups_in_row(shape) / 4;
  if (unit_bytes(shape) == 1) return (metadata_place){first + group / 8 * 2 + row / 8, group % 8 * 4};
  return (metadata_place){first + group / 4, row / 8 * 16 + group % 4 * 4};
}

static bool is_defined(tb_scalar type, bool ordered, uint32_t low, uint32_t high) {
  if (type == TB_TF32) return low % 2 == 0 && high == low + 1;
  return ordered ? low < high : low != high;
}

void tb_expand_sparse(tb_warp *warp, tb_operand metadata, uint32_t selector, bool ordered, uint32_t first_row,
                      tb_mma_operands *operands) {
  const tb_mma_shape *shape = &warp->op->shape;
  const size_t unit = unit_bytes(shape);
  const tb_u32 *words = tb_words(warp, metadata);
  for (uint32_t row = 0; row < 16; row++) {
    uint32_t kept[TB_MOST_WORDS], whole[TB_SPARSE_WORDS] = {0};
    uint64_t dropped = UINT64_MAX;
    for (size_t word = 0; word < TB_MOST_WORDS; word++) kept[word] = operands->a[word][first_row + row];
    for (uint32_t group = 0; group < groups_in_row(shape); group++) {
      const metadata_place at = place_of(shape, selector, row, group);
      const uint32_t indices[] = {words[at.lane] >> at.shift & 3, words[at.lane] >> (at.shift + 2) & 3};
      if (!is_defined(shape->a_type, ordered, indices[0], indices[1]))
        tb_fault(TB_RULE_BAD_OPERAND, warp, at.lane,
                 "gives a sparse product the metadata %#010x, whose bits %u to %u hold the indices %u and "
                 "%u; they must %s",
                 words[at.lane], at.shift, at.shift + 3, indices[0], indices[1],
                 shape->a_type == TB_TF32 ? "be 0 and 1, or 2 and 3"
                 : ordered                ? "rise"
                                          : "differ");
      for (size_t i = 0; i < 2; i++) {
        const size_t to = (4 * group + indices[i]) * unit;
        memcpy((uint8_t *)whole + to, (uint8_t *)kept + (2 * group + i) * unit, unit);
        dropped &= ~((uint64_t)(2 * unit - 1) << to);
      }
    }
    for (size_t word = 0; word < TB_SPARSE_WORDS; word++) operands->a[word][first_row + row] = whole[word];
    operands->dropped[first_row + row] = dropped;
  }
}
