#include "base/types.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* The operand formats. Two are multiplied, either way round, where one has the other among its `partners`. */
static const struct {
  const char *name;
  int bits;
  tilebed_type family, accumulator;
  unsigned partners;
} table[] = {
    [TILEBED_DEFAULT_TYPE] = {"default", 0, TILEBED_DEFAULT_TYPE, TILEBED_F32, 0},
    [TILEBED_F32] = {"f32", 32, TILEBED_F32, TILEBED_F32, TB_F32},
    [TILEBED_F64] = {"f64", 64, TILEBED_F64, TILEBED_F64, TB_F64},
    [TILEBED_F16] = {"f16", 16, TILEBED_F16, TILEBED_F32, TB_F16},
    [TILEBED_BF16] = {"bf16", 16, TILEBED_BF16, TILEBED_F32, TB_BF16},
    [TILEBED_TF32] = {"tf32", 32, TILEBED_TF32, TILEBED_F32, TB_TF32},
    [TILEBED_E4M3] = {"e4m3", 8, TILEBED_E4M3, TILEBED_F32, TB_FP8},
    [TILEBED_E5M2] = {"e5m2", 8, TILEBED_E4M3, TILEBED_F32, TB_FP8},
    [TILEBED_S8] = {"s8", 8, TILEBED_S8, TILEBED_S32, TB_INT8},
    [TILEBED_U8] = {"u8", 8, TILEBED_S8, TILEBED_S32, TB_INT8},
    [TILEBED_S32] = {"s32", 32, TILEBED_S32, TILEBED_S32, TB_S32},
    [TILEBED_S4] = {"s4", 4, TILEBED_S4, TILEBED_S32, TB_INT4},
    [TILEBED_U4] = {"u4", 4, TILEBED_S4, TILEBED_S32, TB_INT4},
    [TILEBED_B1] = {"b1", 1, TILEBED_B1, TILEBED_S32, TB_B1},
    [TILEBED_E2M1] = {"e2m1", 4, TILEBED_E2M1, TILEBED_F32, 0},
};

const char *tb_type_name(tilebed_type type) { return table[type].name; }
int tb_type_bits(tilebed_type type) { return table[type].bits; }
int tb_type_bytes(tilebed_type type) { return (table[type].bits + 7) / 8; }
tilebed_type tb_type_family(tilebed_type type) { return table[type].family; }
bool tb_type_is_fp8(tilebed_type type) { return table[type].family == TILEBED_E4M3; }
bool tb_type_is_integer(tilebed_type type) { return table[type].accumulator == TILEBED_S32; }

int64_t tb_bytes_of(tilebed_type type, int64_t elements) {
  const int bits = table[type].bits;
  return bits >= 8 ? elements * (bits / 8) : tb_divide_up(elements, 8 / bits);
}

int64_t tb_elements_in(tilebed_type type, int64_t bytes) {
  const int bits = table[type].bits;
  return bits >= 8 ? bytes / (bits / 8) : bytes * (8 / bits);
}

int64_t tb_alignment_in_elements(tilebed_type type, int64_t bytes) {
  return tb_elements_in(type, TB_MAX(bytes, tb_type_bytes(type)));
}

bool tb_types_multiply(tilebed_type a, tilebed_type b) {
  return table[a].partners >> b & 1 || table[b].partners >> a & 1;
}

tilebed_type tb_type_from_name(const char *text, size_t length) {
  for (int type = TB_FIRST_TYPE; type <= TB_LAST_TYPE; type++)
    if (strlen(table[type].name) == length && strncasecmp(text, table[type].name, length) == 0)
      return (tilebed_type)type;
  return TILEBED_DEFAULT_TYPE;
}

/* The narrower input is converted to this one's type, which so decides the accumulator and D. */
static tilebed_type wider_input(tb_types types) {
  return table[types.b].bits > table[types.a].bits ? types.b : types.a;
}

tb_types tb_types_with_defaults(tb_types types) {
  if (!types.a) types.a = TILEBED_F32;
  if (!types.b) types.b = types.a;
  const tilebed_type wider = wider_input(types);
  if (!types.d) types.d = wider == TILEBED_TF32 || table[wider].bits < 8 ? table[wider].accumulator : wider;
  if (!types.accumulator) types.accumulator = table[wider].accumulator;
  return types;
}

tilebed_type tb_scalar_type(tb_types types) {
  if (types.d == TILEBED_S32) return TILEBED_S32;
  return types.accumulator == TILEBED_F64 ? TILEBED_F64 : TILEBED_F32;
}

static tilebed_status refuse_inputs(tb_types types) {
  char partners[96] = "";
  size_t length = 0;
  for (int b = TB_FIRST_TYPE; b <= TB_LAST_TYPE; b++)
    if (tb_types_multiply(types.a, (tilebed_type)b))
      length += (size_t)snprintf(partners + length, sizeof partners - length, "%s%s", length ? " or " : "",
                                 table[b].name);
  TB_REQUIRE(length, "a.type is %s, which this call does not multiply", table[types.a].name);
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "b.type is %s, but must be %s where a.type is %s",
                 table[types.b].name, partners, table[types.a].name);
}

tilebed_status tb_types_check(tb_types types) {
  if (!tb_types_multiply(types.a, types.b)) return refuse_inputs(types);
  const tilebed_type wider = wider_input(types), usual = table[wider].accumulator;
  const char *input = tb_type_name(wider);
  if (types.accumulator != usual && !(wider == TILEBED_F16 && types.accumulator == TILEBED_F16))
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "accumulator is %s, but %s inputs are summed in %s%s",
                   tb_type_name(types.accumulator), input, tb_type_name(usual),
                   wider == TILEBED_F16 ? " or f16" : "");
  const bool always = types.d == TILEBED_F32 || types.d == TILEBED_F16 || types.d == TILEBED_BF16;
  TB_REQUIRE(types.d != TILEBED_B1, "d.type is b1, which is for inputs only");
  if (types.d == TILEBED_TF32 ||
      !(always || types.d == types.accumulator || table[types.d].family == table[wider].family))
    return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                   "d.type is %s, but with %s inputs it must be their storage type, the accumulator's "
                   "type (%s), f32, f16 or bf16",
                   tb_type_name(types.d), input, tb_type_name(types.accumulator));
  return TILEBED_OK;
}

tilebed_status tb_layouts_check(tb_types types, tilebed_layout a, tilebed_layout b, tilebed_layout d) {
  TB_REQUIRE(table[types.a].bits >= 8 || (a == TILEBED_ROW_MAJOR && b == TILEBED_COLUMN_MAJOR),
             "%s values share bytes along k, so a.layout must be row-major and b.layout column-major",
             table[types.a].name);
  const tilebed_layout interleaved = TILEBED_INTERLEAVED_32;
  TB_REQUIRE(
      (a != interleaved && b != interleaved && d != interleaved) ||
          (a == b && b == d && types.a == TILEBED_S8 && types.b == TILEBED_S8 && types.d == TILEBED_S8),
      "%c.layout is interleaved, so A, B and D must all be interleaved and in s8",
      a == interleaved   ? 'a'
      : b == interleaved ? 'b'
                         : 'd');
  return TILEBED_OK;
}
