/* A domain: the problems that a declaration promises to compute. It is held in a tilebed_subject's types,
 * layouts, limits, features, multiples, alignment and max_size. */
#ifndef TB_TESTBED_CORE_DOMAIN_H
#define TB_TESTBED_CORE_DOMAIN_H

#include "base/types.h"
#include <tilebed/subject.h>

enum { TB_ALL_LAYOUTS = 0xff, TB_MOST_MULTIPLE = 1 << 14, TB_DOMAIN_TEXT_BYTES = 1024 };

/* Fails, naming the field, if a value is out of range. */
tilebed_status tb_domain_check(const tilebed_subject *declared);
/* Somebody else's kernel may have the library's types, or sum floats in a 16-bit D, as split-K by atomics
 * does. */
tilebed_status tb_domain_check_types(tb_types types);
static inline bool tb_sums_in_16_bits(tb_types types) { return TB_HALVES >> types.accumulator & 1; }
/* With their defaults. */
tb_types tb_domain_types(const tilebed_subject *declared);

/* Reads the value of --types, --layouts, --limits, --features, --multiples, --alignment, --max-size or
 * --tile. `option` has no leading dashes. */
tilebed_status tb_domain_read_option(tilebed_subject *domain, const char *option, const char *value);
/* Applies the fields that `options` sets, except for the types, on top of a library's own declaration. */
void tb_domain_apply(tilebed_subject *declared, const tilebed_subject *options);

/* "f32, layouts ttt, packed, m a multiple of 4" */
void tb_domain_describe(const tilebed_subject *declared, char text[TB_DOMAIN_TEXT_BYTES]);
/* The fields that are set: as " --layouts ttt --limits packed", or as initialisers of a tilebed_subject. */
void tb_domain_as_options(const tilebed_subject *domain, char text[TB_DOMAIN_TEXT_BYTES]);
void tb_domain_as_c(const tilebed_subject *domain, char text[TB_DOMAIN_TEXT_BYTES]);

/* "A:B:D:accumulator", of which the later ones may be left out. */
bool tb_types_parse(const char *text, tb_types *types);
void tb_types_format(tb_types types, char *text, size_t bytes);
/* The number of the bit in tilebed_subject.layouts for "ttn", say; -1 for any other text. */
int tb_layouts_parse(const char *text);

int64_t tb_least_common_multiple(int64_t x, int64_t y);

#endif
