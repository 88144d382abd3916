#include "base/types.h"

#include "base/error.h"

#include <string.h>
#include <strings.h>

static const struct {
  const char *name;
  int bytes;
} table[] = {
    [TILEBED_DEFAULT_TYPE] = {"default", 0},
    [TILEBED_F32] = {"f32", 4},
    [TILEBED_F64] = {"f64", 8},
    [TILEBED_F16] = {"f16", 2},
    [TILEBED_BF16] = {"bf16", 2},
    [TILEBED_TF32] = {"tf32", 4},
    [TILEBED_E4M3] = {"e4m3", 1},
    [TILEBED_E5M2] = {"e5m2", 1},
    [TILEBED_S8] = {"s8", 1},
    [TILEBED_U8] = {"u8", 1},
    [TILEBED_S32] = {"s32", 4},
};

const char *tb_type_name(tilebed_type type) { return table[type].name; }
int tb_type_bytes(tilebed_type type) { return table[type].bytes; }
bool tb_type_is_fp8(tilebed_type type) { return tb_type_family(type) == TILEBED_E4M3; }
bool tb_type_is_integer(tilebed_type type) {
  return tb_type_family(type) == TILEBED_S8 || type == TILEBED_S32;
}

tilebed_type tb_type_family(tilebed_type type) {
  if (type == TILEBED_U8) return TILEBED_S8;
  return type == TILEBED_E5M2 ? TILEBED_E4M3 : type;
}

tilebed_type tb_type_from_name(const char *text, size_t length) {
  for (int type = TB_FIRST_TYPE; type <= TB_LAST_TYPE; type++)
    if (strlen(table[type].name) == length && strncasecmp(text, table[type].name, length) == 0)
      return (tilebed_type)type;
  return TILEBED_DEFAULT_TYPE;
}

static tilebed_type usual_accumulator(tilebed_type input) {
  if (tb_type_is_integer(input)) return TILEBED_S32;
  return input == TILEBED_F64 ? TILEBED_F64 : TILEBED_F32;
}

tb_types tb_types_with_defaults(tb_types types) {
  if (!types.a) types.a = TILEBED_F32;
  if (!types.b) types.b = types.a;
  if (!types.d) types.d = types.a == TILEBED_TF32 ? TILEBED_F32 : types.a;
  if (!types.accumulator) types.accumulator = usual_accumulator(types.a);
  return types;
}

tilebed_type tb_scalar_type(tb_types types) {
  if (types.d == TILEBED_S32) return TILEBED_S32;
  return types.accumulator == TILEBED_F64 ? TILEBED_F64 : TILEBED_F32;
}

static bool same_family(tilebed_type x, tilebed_type y) { return tb_type_family(x) == tb_type_family(y); }

tilebed_status tb_types_check(tb_types types) {
  const char *input = tb_type_name(types.a);
  if (!same_family(types.a, types.b))
    return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                   "b.type is %s, but must be a.type (%s); only s8 with u8 and e4m3 with e5m2 mix",
                   tb_type_name(types.b), input);
  const tilebed_type usual = usual_accumulator(types.a);
  if (types.accumulator != usual && !(types.a == TILEBED_F16 && types.accumulator == TILEBED_F16))
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "accumulator is %s, but %s inputs are summed in %s%s",
                   tb_type_name(types.accumulator), input, tb_type_name(usual),
                   types.a == TILEBED_F16 ? " or f16" : "");
  const bool always = types.d == TILEBED_F32 || types.d == TILEBED_F16 || types.d == TILEBED_BF16;
  if (types.d == TILEBED_TF32 || !(always || types.d == types.accumulator || same_family(types.d, types.a)))
    return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                   "d.type is %s, but with %s inputs it must be their storage type, the accumulator's "
                   "type (%s), f32, f16 or bf16",
                   tb_type_name(types.d), input, tb_type_name(types.accumulator));
  return TILEBED_OK;
}

tilebed_status tb_planar_types_check(tb_types types) {
  const bool half = types.a == TILEBED_F16 || types.a == TILEBED_BF16;
  TB_REQUIRE(half || types.a == TILEBED_F32 || types.a == TILEBED_F64,
             "a.type is %s, but a planar product takes f16, bf16, f32 or f64", tb_type_name(types.a));
  TB_REQUIRE(types.accumulator != TILEBED_F16, "accumulator is f16, but a planar product sums in f32");
  TB_REQUIRE(types.d == types.a || (half && types.d == TILEBED_F32),
             "d.type is %s, but a planar product of %s gives %s%s", tb_type_name(types.d),
             tb_type_name(types.a), tb_type_name(types.a), half ? " or f32" : "");
  return TILEBED_OK;
}

tilebed_status tb_b2b_types_check(tb_types types) {
  TB_REQUIRE(types.a == TILEBED_F16 || types.a == TILEBED_BF16 || types.a == TILEBED_S8,
             "a.type is %s, but products back to back take f16, bf16 or s8", tb_type_name(types.a));
  TB_REQUIRE(types.b == types.a && types.d == types.a,
             "%c.type is %s, but products back to back are in %s throughout", types.b == types.a ? 'd' : 'b',
             tb_type_name(types.b == types.a ? types.d : types.b), tb_type_name(types.a));
  return TILEBED_OK;
}

tilebed_status tb_layouts_check(tb_types types, tilebed_layout a, tilebed_layout b, tilebed_layout d) {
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
