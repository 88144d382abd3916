#include "base/types.h"

#include "base/error.h"

#include <string.h>
#include <strings.h>

/* The operand formats. A format's `family` is the first of those that it may be multiplied with. */
static const struct {
  const char *name;
  int bits;
  tilebed_type family, accumulator;
} table[] = {
    [TILEBED_DEFAULT_TYPE] = {"default", 0, TILEBED_DEFAULT_TYPE, TILEBED_F32},
    [TILEBED_F32] = {"f32", 32, TILEBED_F32, TILEBED_F32},
    [TILEBED_F64] = {"f64", 64, TILEBED_F64, TILEBED_F64},
    [TILEBED_F16] = {"f16", 16, TILEBED_F16, TILEBED_F32},
    [TILEBED_BF16] = {"bf16", 16, TILEBED_BF16, TILEBED_F32},
    [TILEBED_TF32] = {"tf32", 32, TILEBED_TF32, TILEBED_F32},
    [TILEBED_E4M3] = {"e4m3", 8, TILEBED_E4M3, TILEBED_F32},
    [TILEBED_E5M2] = {"e5m2", 8, TILEBED_E4M3, TILEBED_F32},
    [TILEBED_S8] = {"s8", 8, TILEBED_S8, TILEBED_S32},
    [TILEBED_U8] = {"u8", 8, TILEBED_S8, TILEBED_S32},
    [TILEBED_S32] = {"s32", 32, TILEBED_S32, TILEBED_S32},
};

const char *tb_type_name(tilebed_type type) { return table[type].name; }
int tb_type_bits(tilebed_type type) { return table[type].bits; }
int tb_type_bytes(tilebed_type type) { return table[type].bits / 8; }
tilebed_type tb_type_family(tilebed_type type) { return table[type].family; }
bool tb_type_is_fp8(tilebed_type type) { return table[type].family == TILEBED_E4M3; }
bool tb_type_is_integer(tilebed_type type) { return table[type].accumulator == TILEBED_S32; }

tilebed_type tb_type_from_name(const char *text, size_t length) {
  for (int type = TB_FIRST_TYPE; type <= TB_LAST_TYPE; type++)
    if (strlen(table[type].name) == length && strncasecmp(text, table[type].name, length) == 0)
      return (tilebed_type)type;
  return TILEBED_DEFAULT_TYPE;
}

tb_types tb_types_with_defaults(tb_types types) {
  if (!types.a) types.a = TILEBED_F32;
  if (!types.b) types.b = types.a;
  if (!types.d) types.d = types.a == TILEBED_TF32 ? TILEBED_F32 : types.a;
  if (!types.accumulator) types.accumulator = table[types.a].accumulator;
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
  const tilebed_type usual = table[types.a].accumulator;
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
