/* Shell-style braces: "f32{n,t}" stands for "f32n" and "f32t". They nest, and an alternative may be empty. */
#ifndef TB_TESTBED_CASES_BRACES_H
#define TB_TESTBED_CASES_BRACES_H

#include <tilebed/tilebed.h>

enum { TB_BRACES_TEXT_BYTES = 1024 }; /* with the terminator */

typedef tilebed_status tb_word_visitor(const char *word, void *context);

/* Visits the words in the shell's order, and stops at the visitor's first failure. */
tilebed_status tb_expand_braces(const char *text, tb_word_visitor *visit, void *context);

#endif
