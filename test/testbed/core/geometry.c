#include "testbed/core/geometry.h"

#include "common/random.h"

int64_t tb_product_count(const tb_problem *problem) { return problem->batching ? problem->count : 1; }

static int64_t group_side(tb_random *random, int64_t limit) {
  if (tb_random_chance(random, 12)) return 0;
  return tb_random_chance(random, 30) ? limit : tb_random_between(random, 0, limit);
}

tb_size tb_product_size(const tb_problem *problem, int64_t index) {
  tb_size size = {problem->m, problem->n, problem->k};
  const unsigned own =
      problem->batching == TILEBED_GROUPED ? TB_OWN_M | TB_OWN_N | TB_OWN_K : problem->own_sizes;
  if (!own || index == 0) return size;
  tb_random random = tb_random_from((uint64_t)problem->seed, -index);
  if (own & TB_OWN_M) size.m = group_side(&random, size.m);
  if (own & TB_OWN_N) size.n = group_side(&random, size.n);
  if (own & TB_OWN_K) size.k = group_side(&random, size.k);
  if (!tb_op_of(problem)->derive) return size;
  tb_problem group = *problem;
  group.m = size.m, group.n = size.n, group.k = size.k;
  tb_op_of(problem)->derive(&group);
  return (tb_size){group.m, group.n, group.k};
}

tb_operand tb_owner_of(const tb_problem *problem, tb_operand operand) {
  if (operand == TB_C && !problem->separate_c) return TB_D;
  return operand == TB_B && problem->b_is_a ? TB_A : operand;
}

static tb_storage storage_for(const tb_problem *problem, tb_operand operand, tb_size size) {
  const tb_placement place = problem->place[tb_owner_of(problem, operand)];
  tb_storage s = {.type = problem->types.d, .layout = problem->d_layout, .rows = size.m, .columns = size.n};
  if (operand == TB_A)
    s = (tb_storage){problem->types.a, problem->a_layout, .rows = size.m, .columns = size.k};
  if (operand == TB_B)
    s = (tb_storage){problem->types.b, problem->b_layout, .rows = size.k, .columns = size.n};
  const tb_lines lines = tb_lines_of(s.rows, s.columns, s.layout, problem->interleaved);
  s.lines = lines.count;
  s.length = lines.length;
  s.count = place.spacing == TB_SHARED ? 1 : TB_MAX(problem->count, 1);

  const int64_t unit = tb_alignment_in_elements(s.type, place.align);
  const int64_t line = tb_round_up(TB_MAX(s.length, 1), unit);
  const bool interleaved = place.spacing == TB_INTERLEAVED;
  s.ld = (interleaved ? s.count * (line + place.gap) : line) + place.pad;
  if (problem->batching && place.spacing != TB_SHARED)
    s.batch_stride = (interleaved ? line : TB_MAX(s.lines, 1) * s.ld) + place.gap;
  s.span = (s.count - 1) * s.batch_stride + TB_MAX(s.lines - 1, 0) * s.ld + line;
  return s;
}

/* As blocks, the operand that shares D's lines lies before D in each of them, and the other lies above D. */
static tb_matrix place_block(const tb_problem *problem, tb_operand operand) {
  const tb_operand beside = problem->d_layout == TILEBED_ROW_MAJOR ? TB_A : TB_B;
  const tb_size size = tb_product_size(problem, 0);
  const tb_storage d = storage_for(problem, TB_D, size), side = storage_for(problem, beside, size),
                   top = storage_for(problem, beside == TB_A ? TB_B : TB_A, size);
  const int64_t unit = tb_alignment_in_elements(d.type, problem->place[TB_D].align);
  const int64_t column = tb_round_up(side.length, unit), line = TB_MAX(top.lines, side.lines - d.lines);
  const int64_t ld = column + tb_round_up(TB_MAX(top.length, d.length), unit) + problem->place[TB_D].pad;
  const int64_t start = operand == TB_D     ? line * ld + column
                        : operand == beside ? (line + d.lines - side.lines) * ld
                                            : column;
  return (tb_matrix){.ld = ld, .start = start};
}

int64_t tb_block_start(const tb_problem *problem, tb_operand operand) {
  operand = tb_owner_of(problem, operand);
  return problem->relation == TB_BLOCKS && operand != TB_C ? place_block(problem, operand).start : 0;
}

tb_storage tb_storage_of(const tb_problem *problem, tb_operand operand) {
  tb_storage s = storage_for(problem, operand, tb_product_size(problem, 0));
  if (problem->relation == TB_BLOCKS && tb_owner_of(problem, operand) != TB_C) {
    const int64_t ld = place_block(problem, TB_D).ld;
    s.span += (s.lines - 1) * (ld - s.ld);
    s.ld = ld;
  }
  return s;
}

/* Behind pointers the odd-numbered matrices come first in memory, or by the seed the even-numbered ones, so
 * that no stride describes them. */
void tb_place_matrices(const tb_problem *problem, tb_operand operand, tb_matrix *matrices) {
  const tb_storage largest = tb_storage_of(problem, operand);
  const int64_t count = largest.count, first = problem->seed % 2, early = (count + 1 - first) / 2;
  int64_t start = tb_block_start(problem, operand);
  for (int64_t slot = 0; slot < count; slot++) {
    const int64_t shuffled = slot < early ? 2 * slot + first : 2 * (slot - early) + 1 - first;
    const int64_t index = problem->batching == TILEBED_STRIDED ? slot : shuffled;
    const tb_storage own = storage_for(problem, operand, tb_product_size(problem, index));
    const tb_storage room =
        problem->own_sizes || problem->relation ? largest : own; /* one leading dimension */
    matrices[index] = (tb_matrix){own.rows, own.columns, room.ld, start};
    start += room.batch_stride;
  }
}

static int axis_of(const tb_problem *problem, tb_operand operand, bool contiguous) {
  const tilebed_layout layout = operand == TB_A   ? problem->a_layout
                                : operand == TB_B ? problem->b_layout
                                                  : problem->d_layout;
  const bool of_columns = (layout == TILEBED_ROW_MAJOR) == contiguous;
  return of_columns ? (operand == TB_A ? 2 : 1) : (operand == TB_B ? 2 : 0);
}

int tb_contiguous_axis(const tb_problem *problem, tb_operand operand) {
  return axis_of(problem, operand, true);
}
int tb_strided_axis(const tb_problem *problem, tb_operand operand) {
  return axis_of(problem, operand, false);
}

tb_size_rule tb_size_rule_of(const tb_subject *subject, const tb_problem *problem, int axis) {
  const tilebed_subject *declared = &subject->declared;
  const tilebed_type types[] = {problem->types.a, problem->types.b, problem->types.d, problem->types.d};
  tb_size_rule rule = {(int64_t[]){declared->m_multiple, declared->n_multiple, declared->k_multiple}[axis],
                       declared->max_size};
  for (tb_operand operand = TB_A; operand < TB_OPERANDS; operand++) {
    if (tb_contiguous_axis(problem, operand) != axis) continue;
    const int64_t unit = tb_alignment_in_elements(types[operand], declared->alignment);
    rule.most -= rule.most % unit;
    if (declared->limits & TILEBED_ONLY_PACKED) rule.multiple = tb_least_common_multiple(rule.multiple, unit);
  }
  rule.most -= rule.most % rule.multiple;
  return rule;
}
