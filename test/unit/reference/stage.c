#include "unit/reference/stage.h"

#include "api/handle.h"
#include "base/types.h"
#include "cli/command.h"
#include "common/shim.h"
#include "reference/numbers.h"

tb_stage *tb_open_stage(void) {
  static tb_stage s;
  if (s.handle) return &s;
  ASSERT_OK(tilebed_create(&s.handle, &(tilebed_options){.device = tb_choose_device(NULL)}));
  s.reference.device = tb_handle_device(s.handle);
  for (int i = 0; i < 4; i++) ASSERT_OK(tilebed_allocate(s.handle, &s.device[i], sizeof s.host[i]));
  return &s;
}

void tb_send_stage(tb_stage *s) {
  for (int i = 0; i < 4; i++) ASSERT_OK(tilebed_copy(s->handle, s->device[i], s->host[i], sizeof s->host[i]));
}

void tb_expect_agreement(tb_stage *s, tilebed_type input, tilebed_type output) {
  static double values[2][TB_STAGE_ELEMENTS];
  ASSERT_OK(tilebed_copy(s->handle, s->from_device, s->device[3], sizeof s->from_device));
  tb_read_matrix((tb_view){s->host[3], output, .column_stride = 1}, 1, TB_STAGE_ELEMENTS, values[0]);
  tb_read_matrix((tb_view){s->from_device, output, .column_stride = 1}, 1, TB_STAGE_ELEMENTS, values[1]);
  for (int i = 0; i < TB_STAGE_ELEMENTS; i++)
    ASSERT_THAT(tb_is_same(values[0][i], values[1][i]),
                "%s to %s: element %d is %a on the host and %a on the device", tb_type_name(input),
                tb_type_name(output), i, values[0][i], values[1][i]);
}

tb_view tb_random_operand(tb_random *random, double *memory, tilebed_type type, int64_t rows,
                          int64_t columns) {
  static double values[TB_STAGE_ELEMENTS];
  const tb_format *format = tb_format_of(type);
  const tb_range range = {.high = format->integer ? format->highest : 0x1p53 - 1,
                          .exponent = format->integer ? 0 : -52,
                          .either_sign = true};
  const int64_t step = tb_random_between(random, 1, 2), ld = step * TB_MAX(rows, columns) + 3;
  const int64_t span = 4 * ld * TB_MAX(rows, columns);
  ASSERT_OK(tb_random_fill(random, range, values, span));
  tb_write_matrix((tb_view){memory, type, .column_stride = 1}, 1, span, values);
  const bool row_major = tb_random_chance(random, 50);
  return (tb_view){NULL, type, row_major ? ld : step, row_major ? step : ld, .batch_stride = span / 4};
}
