/* The element types: names, sizes, and which go together in one product. */
#ifndef TB_BASE_TYPES_H
#define TB_BASE_TYPES_H

#include <tilebed/tilebed.h>

enum { TB_FIRST_TYPE = TILEBED_F32, TB_LAST_TYPE = TILEBED_S32 };

typedef struct {
  tilebed_type a, b, d, accumulator;
} tb_types;

const char *tb_type_name(tilebed_type type);
/* The type that the first `length` characters name, in any letter case; TILEBED_DEFAULT_TYPE if none. */
tilebed_type tb_type_from_name(const char *text, size_t length);
int tb_type_bits(tilebed_type type);
int tb_type_bytes(tilebed_type type);
bool tb_type_is_integer(tilebed_type type);
bool tb_type_is_fp8(tilebed_type type);
/* The two 8-bit integers mix freely, and so do the two 8-bit floats: s8 for u8, e4m3 for e5m2, else `type`.
 */
tilebed_type tb_type_family(tilebed_type type);

/* Replaces each TILEBED_DEFAULT_TYPE as tilebed.h describes. */
tb_types tb_types_with_defaults(tb_types types);
/* The type of alpha, beta and the epilogue's arithmetic. */
tilebed_type tb_scalar_type(tb_types types);
/* Fails, naming the field and the rule, unless the library multiplies these types. */
tilebed_status tb_types_check(tb_types types);
/* The same for what the interleaved layout asks besides. */
tilebed_status tb_layouts_check(tb_types types, tilebed_layout a, tilebed_layout b, tilebed_layout d);

#endif
