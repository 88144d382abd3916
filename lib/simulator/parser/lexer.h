/* PTX text as tokens. The text comes from users, so nothing about it is assumed but its final NUL. */
#ifndef TB_SIMULATOR_LEXER_H
#define TB_SIMULATOR_LEXER_H

#include "base/error.h"
#include "simulator/machine/arena.h"

typedef struct {
  const char *text;
  size_t length;
} tb_token;

/* A token is a word, a number, a string with its quotes, or one other character. A word may hold dots, as in
 * "ld.shared::cta.u32" or "%tid.x", unless it is a directive, which starts with one. At the end it is empty.
 */
typedef struct {
  tb_token token; /* the next to be taken */
  uint32_t line;
  tb_escape *escape;
} tb_lexer;

void tb_lexer_start(tb_lexer *lexer, const char *text, tb_escape *escape);
tb_token tb_next_token(tb_lexer *lexer);

bool tb_token_is(tb_token token, const char *text);
bool tb_is_name(tb_token token);
uint64_t tb_token_hash(tb_token token);
/* A copy that ends in NUL. */
char *tb_token_copy(tb_arena *arena, tb_token token);

/* Takes the next token if it is `text`. */
bool tb_skip(tb_lexer *lexer, const char *text);
void tb_expect_token(tb_lexer *lexer, const char *text);
tb_token tb_expect_name(tb_lexer *lexer);
/* Takes tokens up to and with the brace that matches the next token. */
void tb_skip_braces(tb_lexer *lexer);

/* A number as it was written. */
typedef struct {
  enum { TB_INTEGER_LITERAL, TB_F32_LITERAL, TB_F64_LITERAL } kind;
  uint64_t bits;
} tb_literal;

/* A constant expression. */
tb_literal tb_expect_literal(tb_lexer *lexer);
/* The same, which must be an integer from 0 to `most`. */
uint32_t tb_expect_count(tb_lexer *lexer, uint32_t most, const char *what);
/* Its bits as a value of `bytes` bytes. */
uint64_t tb_literal_bits(tb_literal literal, uint32_t bytes, bool is_float);

/* Leaves with "PTX line N: " and the rest. */
_Noreturn void tb_reject(const tb_lexer *lexer, tilebed_status status, const char *format, ...)
    TB_PRINTF(3, 4);
_Noreturn void tb_reject_token(const tb_lexer *lexer, const char *expected);

#endif
