/* The element types: names, sizes, and which go together in one product. */
#ifndef TB_BASE_TYPES_H
#define TB_BASE_TYPES_H

#include <tilebed/tilebed.h>

enum { TB_FIRST_TYPE = TILEBED_F32, TB_LAST_TYPE = TILEBED_E2M1 };

/* Sets of types, as bits. */
enum {
  TB_F16 = 1 << TILEBED_F16,
  TB_BF16 = 1 << TILEBED_BF16,
  TB_HALVES = TB_F16 | TB_BF16,
  TB_S8 = 1 << TILEBED_S8,
  TB_INT8 = TB_S8 | 1 << TILEBED_U8,
  TB_INT4 = 1 << TILEBED_S4 | 1 << TILEBED_U4,
  TB_B1 = 1 << TILEBED_B1,
  TB_FP8 = 1 << TILEBED_E4M3 | 1 << TILEBED_E5M2,
  TB_TF32 = 1 << TILEBED_TF32,
  TB_F32 = 1 << TILEBED_F32,
  TB_F64 = 1 << TILEBED_F64,
  TB_S32 = 1 << TILEBED_S32
};

typedef struct {
  tilebed_type a, b, d, accumulator;
} tb_types;

const char *tb_type_name(tilebed_type type);
/* The type that the first `length` characters name, in any letter case; TILEBED_DEFAULT_TYPE if none. */
tilebed_type tb_type_from_name(const char *text, size_t length);
int tb_type_bits(tilebed_type type);
/* The whole bytes that one element touches, and that its address is a multiple of. For a run of elements that
 * may share bytes, use the two functions below. */
int tb_type_bytes(tilebed_type type);
/* The first rounds up, and the second down. */
int64_t tb_bytes_of(tilebed_type type, int64_t elements);
int64_t tb_elements_in(tilebed_type type, int64_t bytes);
/* The step, in elements, that keeps an address aligned to `bytes`; with 0, to a whole byte. */
int64_t tb_alignment_in_elements(tilebed_type type, int64_t bytes);
bool tb_type_is_integer(tilebed_type type);
bool tb_type_is_fp8(tilebed_type type);
/* The first of the types that one instruction takes alike: s8 for u8, e4m3 for e5m2, s4 for u4, else `type`.
 */
tilebed_type tb_type_family(tilebed_type type);
/* Whether the library multiplies an A of one type by a B of the other. */
bool tb_types_multiply(tilebed_type a, tilebed_type b);

/* Replaces each TILEBED_DEFAULT_TYPE as tilebed.h describes. */
tb_types tb_types_with_defaults(tb_types types);
/* The type of alpha, beta and the epilogue's arithmetic. */
tilebed_type tb_scalar_type(tb_types types);
/* Fails, naming the field and the rule, unless the library multiplies these types. */
tilebed_status tb_types_check(tb_types types);
/* The same for what the interleaved layout asks besides. */
tilebed_status tb_layouts_check(tb_types types, tilebed_layout a, tilebed_layout b, tilebed_layout d);

static inline tilebed_layout tb_other_layout(tilebed_layout layout) {
  return layout == TILEBED_ROW_MAJOR ? TILEBED_COLUMN_MAJOR : TILEBED_ROW_MAJOR;
}

#endif
