/* Elements of any type, read and written as f64. The conversions are plain integer arithmetic, so that they
 * share nothing with the instructions that the library's kernels round with, nor with the host reference. */
#ifndef TB_REFERENCE_ELEMENTS_H
#define TB_REFERENCE_ELEMENTS_H

#include "isa/isa.h"
#include "reference_parameters.h"

#define F64_INFINITY 0x7ff0000000000000ull
#define F64_NAN 0x7ff8000000000000ull

typedef union {
  u64 bits;
  f64 wide;
  f32 single;
} number;

typedef struct {
  s64 batch, row, column;
} position;

/* A binary format narrower than f64. */
typedef struct {
  int width, fraction_bits, bias;
  u32 highest; /* the bits of the largest finite value */
} float_format;

DEVICE bool is_integer(int type) { return type >= FORMAT_s8 && type <= FORMAT_b1; }
DEVICE bool is_signed(int type) { return type == FORMAT_s8 || type == FORMAT_s4 || type == FORMAT_s32; }

DEVICE int width_of(int type) {
  if (type == FORMAT_f64) return 64;
  if (type == FORMAT_f32 || type == FORMAT_tf32 || type == FORMAT_s32) return 32;
  if (type == FORMAT_f16 || type == FORMAT_bf16) return 16;
  return type == FORMAT_b1 ? 1 : type >= FORMAT_s4 ? 4 : 8;
}

DEVICE float_format format_of(int type) {
  const float_format half = {16, 10, 15, 0x7bff}, brain = {16, 7, 127, 0x7f7f};
  const float_format four = {8, 3, 7, 0x7e}, five = {8, 2, 15, 0x7b}, tensor = {19, 10, 127, 0x3fbff};
  const float_format two = {4, 1, 1, 7};
  if (type == FORMAT_e2m1) return two;
  if (type == FORMAT_f16) return half;
  if (type == FORMAT_bf16) return brain;
  if (type == FORMAT_e4m3) return four;
  return type == FORMAT_e5m2 ? five : tensor;
}

DEVICE f64 from_bits(u64 bits) {
  number value;
  value.bits = bits;
  return value.wide;
}

DEVICE f64 decode(int type, u32 bits) {
  const float_format format = format_of(type);
  const u32 sign = 1u << (format.width - 1), field = bits & (sign - 1), hidden = 1u << format.fraction_bits;
  const int exponent = field < hidden ? 1 : (int)(field >> format.fraction_bits);
  const u32 significand = field < hidden ? field : hidden | (field & (hidden - 1));
  f64 value = significand * from_bits((u64)(1023 + exponent - format.bias - format.fraction_bits) << 52);
  if (field > format.highest)
    value = from_bits(field == format.highest + 1 && type != FORMAT_e4m3 ? F64_INFINITY : F64_NAN);
  return bits & sign ? -value : value;
}

DEVICE u32 encode(int type, f64 value) {
  const float_format format = format_of(type);
  number given;
  given.wide = value;
  const u64 magnitude = given.bits << 1 >> 1;
  const u32 sign = (u32)(given.bits >> 63) << (format.width - 1);
  if (magnitude > F64_INFINITY) return (1u << (format.width - 1)) - 1;
  if (magnitude == F64_INFINITY) return sign | (format.highest + (format.width >= 8));

  /* Below the normal range the exponent stays at 1, and more of the significand is dropped. */
  const int exponent = (int)(magnitude >> 52) - 1023 + format.bias;
  const int dropped = 52 - format.fraction_bits + (exponent < 1 ? 1 - exponent : 0);
  if (dropped > 53) return sign;
  const u64 significand = 1ull << 52 | (magnitude << 12 >> 12);
  const u64 kept = (significand + (1ull << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
  const u64 field = ((u64)(exponent < 1 ? 0 : exponent - 1) << format.fraction_bits) + kept;
  return sign | (field <= format.highest ? (u32)field : format.highest + (format.width > 8));
}

DEVICE u32 low_bits(f64 value) { return value - value == 0 ? (u32)(s64)rint(value) : 0; }

DEVICE u32 saturate(int type, f64 value) {
  const int range = 1 << width_of(type), lowest = is_signed(type) ? -range / 2 : 0,
            highest = lowest + range - 1;
  return low_bits(value < lowest ? lowest : value > highest ? highest : value) & (u32)(range - 1);
}

/* Addresses count bits, since elements may share a byte. */
DEVICE s64 address_of(reference_view view, s64 batch, s64 row, s64 column) {
  return view.first + batch * view.batch_stride + row * view.row_stride + column * view.column_stride +
         row / REFERENCE_INTERLEAVE * view.row_jump + column / REFERENCE_INTERLEAVE * view.column_jump;
}

DEVICE char *byte_at(s64 address) { return (char *)(address >> 3); }

DEVICE f64 load_element(int type, s64 address) {
  const int width = width_of(type);
  number x = {0};
  UNROLL for (int bytes = 1; bytes <= 8; bytes *= 2) {
    if (bytes == (width + 7) / 8) load_global(&x, byte_at(address), bytes);
  }
  if (type == FORMAT_f64) return x.wide;
  if (type == FORMAT_f32) return x.single;
  if (type == FORMAT_tf32) return decode(type, encode(type, x.single));
  const u32 top = (u32)x.bits >> (address & 7) << (32 - width);
  if (is_signed(type)) return (s32)top >> (32 - width);
  return is_integer(type) ? top >> (32 - width) : decode(type, top >> (32 - width));
}

DEVICE number element_of(int type, f64 value) {
  number x = {0};
  if (type == FORMAT_f64)
    x.wide = value;
  else if (type == FORMAT_f32)
    x.single = (f32)value;
  else if (is_integer(type))
    x.bits = type == FORMAT_s32 ? low_bits(value) : saturate(type, value);
  else
    x.bits = encode(type, value) << (type == FORMAT_tf32 ? 13 : 0);
  return x;
}

/* Only for types of whole bytes. */
DEVICE void store_element(int type, s64 address, f64 value) {
  const number x = element_of(type, value);
  UNROLL for (int bytes = 1; bytes <= 8; bytes *= 2) {
    if (8 * bytes == width_of(type)) store_global(byte_at(address), &x, bytes);
  }
}

/* Threads take an output's elements in turn, neighbours taking neighbours in memory. */
DEVICE s64 first_element(void) { return (s64)block_index() * REFERENCE_THREADS + thread_index(); }
DEVICE s64 element_step(void) { return (s64)block_count() * REFERENCE_THREADS; }
DEVICE s64 element_count(reference_output output) { return output.count * output.rows * output.columns; }

DEVICE bool runs_along_rows(reference_view view) { return view.column_stride <= view.row_stride; }

DEVICE position position_of(reference_output output, s64 element) {
  const bool along_rows = runs_along_rows(output.view);
  const s64 length = along_rows ? output.columns : output.rows;
  const s64 lines = along_rows ? output.rows : output.columns;
  const s64 line = element / length, within = element % length;
  const position at = {line / lines, along_rows ? line % lines : within, along_rows ? within : line % lines};
  return at;
}

#endif
