#include "testbed/core/verdict.h"

#include <stdarg.h>
#include <stdio.h>

const char *tb_check_name(tb_check check) {
  static const char *const names[TB_CHECKS] = {
      [TB_PASSED] = "passed",
      [TB_CHECK_REFUSAL] = "refusal",
      [TB_CHECK_FAULT] = "fault",
      [TB_CHECK_CRASH] = "crash",
      [TB_CHECK_HANG] = "hang",
      [TB_CHECK_GUARD] = "guard",
      [TB_CHECK_NEIGHBOUR] = "neighbour",
      [TB_CHECK_INPUT] = "input",
      [TB_CHECK_UNWRITTEN] = "unwritten",
      [TB_CHECK_POISON] = "poison",
      [TB_CHECK_SPECIAL] = "special",
      [TB_CHECK_EXACT] = "exact",
      [TB_CHECK_BOUND] = "bound",
      [TB_CHECK_RMS] = "rms",
      [TB_CHECK_REPEAT] = "repeat",
      [TB_CHECK_ENVIRONMENT] = "environment",
      [TB_CHECK_LEAK] = "leak",
      [TB_CHECK_PROJECTION] = "projection",
      [TB_CHECK_REFERENCES] = "references",
  };
  return names[check];
}

void tb_verdict_fail(tb_verdict *verdict, tb_check check, const char *format, ...) {
  verdict->check = check;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(verdict->message, sizeof verdict->message, format, arguments);
  va_end(arguments);
}

void tb_verdict_fail_call(tb_verdict *verdict, tilebed_status status) {
  const tb_check check = status == TILEBED_DEVICE_ERROR ? TB_CHECK_FAULT : TB_CHECK_REFUSAL;
  if (*tilebed_last_error())
    tb_verdict_fail(verdict, check, "%s", tilebed_last_error());
  else
    tb_verdict_fail(verdict, check, "the subject returned status %d", status);
}

static int64_t cell_size(int64_t elements) {
  int64_t size = 1;
  while (size * TB_MAP_SIDE < elements) size *= 2;
  return size;
}

void tb_wrong_begin(tb_wrong_elements *wrong, int64_t batch, int64_t m, int64_t n) {
  *wrong = (tb_wrong_elements){
      .batch = batch, .m = m, .n = n, .cell_rows = cell_size(m), .cell_columns = cell_size(n)};
}

void tb_wrong_add(tb_wrong_elements *wrong, int64_t row, int64_t column) {
  if (wrong->count++ == 0) {
    wrong->row = wrong->first_row = row;
    wrong->column = wrong->first_column = column;
  }
  if (row < wrong->first_row) wrong->first_row = row;
  if (row > wrong->last_row) wrong->last_row = row;
  if (column < wrong->first_column) wrong->first_column = column;
  if (column > wrong->last_column) wrong->last_column = column;
  wrong->map[row / wrong->cell_rows][column / wrong->cell_columns] = true;
}

bool tb_same_wrong_elements(const tb_wrong_elements *a, const tb_wrong_elements *b) {
  const bool same_value = a->got == b->got || (a->got != a->got && b->got != b->got);
  return a->count == b->count &&
         (a->count == 0 || (a->row == b->row && a->column == b->column && same_value));
}
