/* Fills matrices on the host, in runs along their contiguous dimension. */
#include "reference/numbers.h"

enum { RUN = 512 };

static uint64_t next_bits(uint64_t *state) {
  uint64_t x = *state += 0x9e3779b97f4a7c15u;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
  x = (x ^ x >> 27) * 0x94d049bb133111ebu;
  return x ^ x >> 31;
}

/* `diagonal` is the element's row plus its column. */
static double value_of(tb_device_pattern pattern, uint64_t bits, int64_t diagonal) {
  const uint64_t mask = (1u << 21) - 1, sum = (bits & mask) + (bits >> 21 & mask) + (bits >> 43);
  if (pattern.choices == 0)
    return (double)sum * (2.0 / (double)mask) - 3; /* three uniform values: about normal */
  if (pattern.period > 1 && diagonal % pattern.period != 0) return 0;
  return pattern.lowest + (double)(int64_t)((bits >> 32) * (uint64_t)pattern.choices >> 32);
}

void tb_host_fill(tb_view view, int64_t rows, int64_t columns, int64_t count, tb_device_pattern pattern) {
  if (columns == 1 || view.column_stride > view.row_stride) {
    const int64_t lines = columns;
    view = tb_transposed(view), columns = rows, rows = lines;
  }
  const int64_t run = view.row_jump || view.column_jump ? TB_INTERLEAVE : RUN;
  double values[RUN];
  for (int64_t batch = 0; batch < count; batch++)
    for (int64_t row = 0; row < rows; row++)
      for (int64_t start = 0; start < columns; start += run) {
        const int64_t length = columns - start < run ? columns - start : run;
        for (int64_t i = 0; i < length; i++)
          values[i] = value_of(pattern, next_bits(&pattern.seed), batch + row + start + i);
        tb_write_matrix(tb_view_at(view, batch, row, start), 1, length, values);
      }
}
