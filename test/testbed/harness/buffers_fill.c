/* Gives a part's tensors their values. */
#include "testbed/harness/buffers.h"

#include "reference/numbers.h"
#include "testbed/core/geometry.h"

#include <math.h>
#include <string.h>

/* The library rounds a tf32 input to nearest, so each finite one is moved up or down by less than half a unit
 * in its last place, and a NaN gets a payload that truncating or carrying would turn into a number. Other
 * subjects get values that tf32 holds exactly, and so may round, truncate or keep every bit. */
static void perturb_low_bits(tb_view view, int64_t rows, int64_t columns, tb_random *random) {
  const uint32_t infinity = 0x7f800000, under_half = 0xfff;
  for (int64_t i = 0; i < rows; i++)
    for (int64_t j = 0; j < columns; j++) {
      uint32_t *bits = (uint32_t *)view.data + i * view.row_stride + j * view.column_stride;
      const uint32_t magnitude = *bits & INT32_MAX, lot = (uint32_t)tb_random_bits(random);
      if (magnitude > infinity) *bits = lot >> 31 ? infinity + 1 : INT32_MAX;
      if (magnitude < infinity)
        *bits = magnitude && lot >> 31 ? *bits - (lot & under_half) : *bits + (lot & under_half);
    }
}

/* What must not be read keeps the guards' NaN, except that every other problem makes it infinite, to get past
 * a subject that tests for NaN. One that takes only finite values gets a large one. */
static bool choose_poison(const tb_buffers *buffers, tilebed_type type, double *poison) {
  const bool only_finite = buffers->subject->declared.limits & TILEBED_ONLY_FINITE;
  *poison = only_finite ? tb_format_of(type)->highest : INFINITY;
  return !tb_format_of(type)->integer && (only_finite || buffers->problem.seed % 2);
}

/* Repeats the first `filled` bytes until there are `bytes`. */
static void repeat_bytes(char *data, int64_t filled, int64_t bytes) {
  for (; filled > 0 && filled < bytes; filled *= 2)
    memcpy(data + filled, data, (size_t)TB_MIN(filled, bytes - filled));
}

/* Repeats a matrix's corner over the rest of it. */
static void repeat_corner(tb_view view, tb_matrix corner, tb_matrix whole) {
  const bool by_rows = view.column_stride == 1;
  const int64_t bytes = tb_type_bytes(view.type),
                step = (by_rows ? view.row_stride : view.column_stride) * bytes;
  const int64_t period = by_rows ? corner.rows : corner.columns, lines = by_rows ? whole.rows : whole.columns;
  const int64_t filled = (by_rows ? corner.columns : corner.rows) * bytes,
                length = (by_rows ? whole.columns : whole.rows) * bytes;
  char *line = view.data;
  for (int64_t i = 0; i < lines; i++, line += step)
    if (i < period)
      repeat_bytes(line, filled, length);
    else
      memcpy(line, line - period * step, (size_t)length);
}

/* `view` has `whole` rows and columns. B comes as its transpose, so that the rows of A and of B are periodic.
 */
static tilebed_status fill_matrix(tb_buffers *buffers, int which, tb_view view, tb_matrix whole,
                                  tb_random *random) {
  const tb_problem *problem = &buffers->problem;
  const tb_operand operand = which == TB_D && !problem->separate_c ? TB_C : (tb_operand)which;
  const int64_t rows = tb_corner(problem, whole.rows),
                columns = which <= TB_B ? whole.columns : tb_corner(problem, whole.columns);
  TB_TRY(tb_reserve(&buffers->values, rows * columns, sizeof(double)));
  double *values = buffers->values.data, poison;

  if (which == TB_BIAS)
    TB_TRY(tb_make_bias(problem, &buffers->plan, random, columns, values));
  else if (which >= TB_OPERANDS)
    TB_TRY(tb_random_fill(random, buffers->plan.scale, values, columns));
  else if (tb_is_read(buffers, operand))
    TB_TRY(tb_make_data(problem, &buffers->plan, operand, random, rows, columns, values));
  else if (choose_poison(buffers, view.type, &poison))
    for (int64_t i = 0; i < rows * columns; i++) values[i] = poison;
  else
    return TILEBED_OK;
  tb_write_matrix(view, rows, columns, values);
  if (view.type == TILEBED_TF32 && buffers->subject->handle) perturb_low_bits(view, rows, columns, random);
  if (problem->periodic && rows && columns)
    repeat_corner(view, (tb_matrix){.rows = rows, .columns = columns}, whole);
  return TILEBED_OK;
}

static tilebed_status fill_tensor(tb_buffers *buffers, int which, tb_random *random) {
  const tb_problem *problem = &buffers->problem;
  const tb_buffers *owner = tb_operands_of(buffers);
  const tb_tensor *tensor = &owner->tensors[which];
  const bool is_block = problem->relation == TB_BLOCKS && which <= TB_B;
  for (int64_t i = 0; i < (is_block ? 1 : owner->used[which] ? tensor->count : 0); i++) {
    tb_view view = is_block || owner != buffers ? tb_buffers_image(buffers, (tb_operand)which, i)
                                                : tb_tensor_image(tensor, i);
    tb_matrix whole = is_block ? (tb_matrix){.rows = which == TB_A ? problem->m : problem->k,
                                             .columns = which == TB_A ? problem->k : problem->n}
                               : tb_tensor_matrix(tensor, i);
    if (which == TB_B)
      view = tb_transposed(view), whole = (tb_matrix){.rows = whole.columns, .columns = whole.rows};
    TB_TRY(fill_matrix(buffers, which, view, whole, random));
  }
  return TILEBED_OK;
}

tilebed_status tb_buffers_fill(tb_buffers *buffers) {
  for (int which = 0; which <= TB_EPILOGUE_DATA; which++) {
    tb_random random =
        tb_random_from((uint64_t)buffers->problem.seed, which + (int)buffers->part * TB_FIRST_OWN);
    if (which != TB_A || tb_is_given(&buffers->problem, buffers->part, TB_A))
      TB_TRY(fill_tensor(buffers, which, &random));
  }
  return TILEBED_OK;
}
