#include "reference/numbers.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const tb_format formats[] = {
    [TILEBED_F32] = {32, false, 24, -126, 127, -FLT_MAX, FLT_MAX},
    [TILEBED_F64] = {64, false, 53, -1022, 1023, -DBL_MAX, DBL_MAX},
    [TILEBED_F16] = {16, false, 11, -14, 15, -65504, 65504},
    [TILEBED_BF16] = {16, false, 8, -126, 127, -0x1.fep127, 0x1.fep127},
    [TILEBED_TF32] = {32, false, 11, -126, 127, -0x1.ffcp127, 0x1.ffcp127},
    [TILEBED_E4M3] = {8, false, 4, -6, 8, -448, 448},
    [TILEBED_E5M2] = {8, false, 3, -14, 15, -57344, 57344},
    [TILEBED_S8] = {8, true, 7, 0, 0, INT8_MIN, INT8_MAX},
    [TILEBED_U8] = {8, true, 8, 0, 0, 0, UINT8_MAX},
    [TILEBED_S32] = {32, true, 31, 0, 0, INT32_MIN, INT32_MAX},
    [TILEBED_S4] = {4, true, 3, 0, 0, -8, 7},
    [TILEBED_U4] = {4, true, 4, 0, 0, 0, 15},
    [TILEBED_B1] = {1, true, 1, 0, 0, 0, 1},
    [TILEBED_E2M1] = {4, false, 2, 0, 2, -6, 6},
};

const tb_format *tb_format_of(tilebed_type type) { return &formats[type]; }

static inline uint64_t bits_of(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline double from_bits(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline double power_of_two(int exponent) { return from_bits((uint64_t)(exponent + 1023) << 52); }

/* ---- Rounding ---- */

/* Adding and subtracting a number whose last place is the format's makes f64's own rounding do the work. */
TB_VECTORISED static void round_floats(tilebed_type type, double *values, int64_t count) {
  const tb_format format = formats[type];
  const double smallest = power_of_two(format.min_exponent), largest = power_of_two(format.max_exponent);
  const double lever = 1.5 * power_of_two(DBL_MANT_DIG - format.precision);
  const double overflow = format.bits <= 8 ? format.highest : INFINITY;
  const double infinity = type == TILEBED_E4M3 ? NAN : type == TILEBED_E2M1 ? format.highest : INFINITY;
  for (int64_t i = 0; i < count; i++) {
    const double magnitude = fabs(values[i]);
    double binade = from_bits(bits_of(magnitude) & 0x7ff0000000000000u);
    binade = binade > smallest ? binade : smallest;
    binade = binade < largest ? binade : largest;
    const double rounded = (magnitude + binade * lever) - binade * lever;
    const double beyond = magnitude == INFINITY ? infinity : overflow;
    values[i] = copysign(rounded > format.highest ? beyond : rounded, values[i]);
  }
}

TB_VECTORISED static void saturate(tb_format format, double *values, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    double value = isnan(values[i]) ? 0 : rint(values[i]);
    value = value > format.lowest ? value : format.lowest;
    values[i] = value < format.highest ? value : format.highest;
  }
}

TB_VECTORISED static void wrap(double *values, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    const double whole = isfinite(values[i]) ? rint(values[i]) : 0;
    const double wrapped = whole - 0x1p32 * rint(whole * 0x1p-32);
    values[i] = wrapped == 0x1p31 ? -0x1p31 : wrapped;
  }
}

void tb_round_to(tilebed_type type, double *values, int64_t count) {
  if (type == TILEBED_S32)
    wrap(values, count);
  else if (formats[type].integer)
    saturate(formats[type], values, count);
  else if (type != TILEBED_F64)
    round_floats(type, values, count);
}

/* ---- Bits ---- */

/* A narrow float's exponent and fraction, moved into an f64's fields, differ from its value by the difference
 * of the two biases alone, subnormals included. */
static inline double decode(tilebed_type type, unsigned bits) {
  const tb_format format = formats[type];
  const unsigned sign = 1u << (format.bits - 1), field = bits & (sign - 1);
  double value = from_bits((uint64_t)field << (DBL_MANT_DIG - format.precision)) *
                 power_of_two(1022 + format.min_exponent);
  if (value > format.highest) value = value == power_of_two(format.max_exponent + 1) ? INFINITY : NAN;
  return from_bits(bits_of(value) | (uint64_t)(bits & sign) << (64 - format.bits));
}

static inline unsigned encode(tilebed_type type, double rounded) {
  const tb_format format = formats[type];
  const unsigned sign = 1u << (format.bits - 1);
  if (isnan(rounded)) return sign - 1;
  const double magnitude = isinf(rounded) ? power_of_two(format.max_exponent + 1) : fabs(rounded);
  const uint64_t moved = bits_of(magnitude * power_of_two(-1022 - format.min_exponent));
  return (unsigned)(moved >> (DBL_MANT_DIG - format.precision)) |
         ((unsigned)(bits_of(rounded) >> (64 - format.bits)) & sign);
}

/* A tf32 is stored as an f32, and stands for the nearest value whose low 13 bits are zero. */
static inline float nearest_tf32(uint32_t bits) {
  float value;
  if ((bits & INT32_MAX) > 0x7f800000) return NAN;
  bits = (bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffu;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* ---- Matrices ---- */

/* `count` elements, `step` apart in their own type's memory and `value_step` apart among the doubles. */
typedef struct {
  void *elements;
  double *values;
  int64_t count, step, value_step;
  int first_bit;
} run;

/* One loop for each type, so that no element pays for the choice. */
#define READ_EACH(element_type, value)                               \
  for (int64_t i = 0; i < r.count; i++) {                            \
    const element_type x = ((element_type *)r.elements)[i * r.step]; \
    r.values[i * r.value_step] = (value);                            \
  }
#define WRITE_EACH(element_type, element)                               \
  for (int64_t i = 0; i < r.count; i++) {                               \
    const double x = r.values[i * r.value_step];                        \
    ((element_type *)r.elements)[i * r.step] = (element_type)(element); \
  }

/* Elements that share bytes. */
static void read_packed_run(tilebed_type type, run r) {
  const tb_format format = formats[type];
  const unsigned range = 1u << format.bits;
  for (int64_t i = 0, bit = r.first_bit; i < r.count; i++, bit += r.step * format.bits) {
    const unsigned x = (unsigned)(((uint8_t *)r.elements)[bit / 8] >> bit % 8) & (range - 1);
    r.values[i * r.value_step] = !format.integer      ? decode(type, x)
                                 : x > format.highest ? (double)x - range
                                                      : x;
  }
}

static void write_packed_run(tilebed_type type, run r) {
  const tb_format format = formats[type];
  const unsigned mask = (1u << format.bits) - 1;
  for (int64_t i = 0, bit = r.first_bit; i < r.count; i++, bit += r.step * format.bits) {
    const double value = r.values[i * r.value_step];
    const unsigned x = format.integer ? (unsigned)(int)value & mask : encode(type, value);
    uint8_t *byte = (uint8_t *)r.elements + bit / 8;
    *byte = (uint8_t)((*byte & ~(mask << bit % 8)) | x << bit % 8);
  }
}

static void read_run(tilebed_type type, run r) {
  switch (type) {
  case TILEBED_F64: READ_EACH(double, x) break;
  case TILEBED_TF32: READ_EACH(uint32_t, nearest_tf32(x)) break;
  case TILEBED_F16: READ_EACH(uint16_t, decode(TILEBED_F16, x)) break;
  case TILEBED_BF16: READ_EACH(uint16_t, decode(TILEBED_BF16, x)) break;
  case TILEBED_E4M3: READ_EACH(uint8_t, decode(TILEBED_E4M3, x)) break;
  case TILEBED_E5M2: READ_EACH(uint8_t, decode(TILEBED_E5M2, x)) break;
  case TILEBED_S8: READ_EACH(int8_t, x) break;
  case TILEBED_U8: READ_EACH(uint8_t, x) break;
  case TILEBED_S32: READ_EACH(int32_t, x) break;
  default: READ_EACH(float, x)
  }
}

static void write_run(tilebed_type type, run r) {
  switch (type) {
  case TILEBED_F64: WRITE_EACH(double, x) break;
  case TILEBED_F16: WRITE_EACH(uint16_t, encode(TILEBED_F16, x)) break;
  case TILEBED_BF16: WRITE_EACH(uint16_t, encode(TILEBED_BF16, x)) break;
  case TILEBED_E4M3: WRITE_EACH(uint8_t, encode(TILEBED_E4M3, x)) break;
  case TILEBED_E5M2: WRITE_EACH(uint8_t, encode(TILEBED_E5M2, x)) break;
  case TILEBED_S8: WRITE_EACH(int8_t, x) break;
  case TILEBED_U8: WRITE_EACH(uint8_t, x) break;
  case TILEBED_S32: WRITE_EACH(int32_t, x) break;
  default: WRITE_EACH(float, x)
  }
}

/* Runs follow the rows, unless those are short. They are cut into strips, so that a strided side is still in
 * the cache when the next row wants it. */
static void convert_matrix(tb_view view, int64_t rows, int64_t columns, double *values,
                           void (*convert)(tilebed_type, run)) {
  enum { STRIP = 128, SHORT_ROW = 8 };
  const bool along_rows = columns >= SHORT_ROW || columns >= rows;
  const int64_t length = along_rows ? columns : rows, lines = along_rows ? rows : columns;
  const bool jumps = view.row_jump || view.column_jump;
  const int64_t strip = jumps ? TB_INTERLEAVE : along_rows && view.column_stride == 1 ? length : STRIP;
  for (int64_t start = 0; start < length; start += strip)
    for (int64_t line = 0; line < lines; line++) {
      const int64_t row = along_rows ? line : start, column = along_rows ? start : line;
      const int64_t bit = view.first_bit + tb_view_offset(view, row, column) * formats[view.type].bits;
      convert(view.type, (run){.elements = (char *)view.data + (bit >> 3),
                               .first_bit = (int)(bit & 7),
                               .values = values + row * columns + column,
                               .count = length - start < strip ? length - start : strip,
                               .step = along_rows ? view.column_stride : view.row_stride,
                               .value_step = along_rows ? 1 : columns});
    }
}

void tb_read_matrix(tb_view view, int64_t rows, int64_t columns, double *values) {
  convert_matrix(view, rows, columns, values, formats[view.type].bits < 8 ? read_packed_run : read_run);
}

void tb_write_matrix(tb_view view, int64_t rows, int64_t columns, double *values) {
  tb_round_to(view.type, values, rows * columns);
  convert_matrix(view, rows, columns, values, formats[view.type].bits < 8 ? write_packed_run : write_run);
}

int64_t tb_view_offset(tb_view view, int64_t row, int64_t column) {
  return row * view.row_stride + row / TB_INTERLEAVE * view.row_jump + column * view.column_stride +
         column / TB_INTERLEAVE * view.column_jump;
}

tb_view tb_view_at(tb_view view, int64_t batch, int64_t row, int64_t column) {
  const int64_t offset = batch * view.batch_stride + tb_view_offset(view, row, column);
  const int64_t bit = view.first_bit + offset * formats[view.type].bits;
  if (view.data) view.data = (char *)view.data + (bit >> 3);
  view.first_bit = (int)(bit & 7);
  return view;
}

tb_view tb_transposed(tb_view view) {
  return (tb_view){view.data,         view.type,        view.column_stride, view.row_stride,
                   view.batch_stride, view.column_jump, view.row_jump,      view.first_bit};
}

tb_view tb_matrix_view(void *data, tilebed_type type, tilebed_layout layout, int64_t ld) {
  const tb_view by_rows = {data, type, .row_stride = ld, .column_stride = 1};
  return layout == TILEBED_ROW_MAJOR ? by_rows : tb_transposed(by_rows);
}

tb_view tb_interleaved_view(void *data, tilebed_type type, tilebed_layout within, int64_t ld) {
  const tb_view by_rows = {data, type, TB_INTERLEAVE, 1, .column_jump = ld - TB_INTERLEAVE};
  return within == TILEBED_ROW_MAJOR ? by_rows : tb_transposed(by_rows);
}

tb_view tb_view_of_doubles(double *values, int64_t columns) {
  return (tb_view){.data = values, .type = TILEBED_F64, .row_stride = columns, .column_stride = 1};
}
