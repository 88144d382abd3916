#include "simulator/parser/lexer.h"

#include "base/arithmetic.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_LETTERS = 60, MOST_NESTING = 64 };

void tb_reject(const tb_lexer *lexer, tilebed_status status, const char *format, ...) {
  char details[TB_MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(details, sizeof details, format, arguments);
  va_end(arguments);
  tb_escape_with(lexer->escape, TB_FAIL(status, "PTX line %u: %s", lexer->line, details));
}

void tb_reject_token(const tb_lexer *lexer, const char *expected) {
  if (!lexer->token.length)
    tb_reject(lexer, TILEBED_COMPILE_ERROR, "expected %s, but the text ends", expected);
  tb_reject(lexer, TILEBED_COMPILE_ERROR, "expected %s, but found \"%.*s\"", expected,
            (int)TB_MIN(lexer->token.length, SHOWN_LETTERS), lexer->token.text);
}

/* ---- Tokens ---- */

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) { return ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || c == '$'; }

static const char *skip_space(tb_lexer *lexer, const char *at) {
  for (;;) {
    if (at[0] == '/' && at[1] == '/') {
      at += strcspn(at, "\n");
    } else if (at[0] == '/' && at[1] == '*') {
      for (at += 2; *at && !(at[0] == '*' && at[1] == '/'); at++) lexer->line += *at == '\n';
      at += *at ? 2 : 0;
    } else if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
      lexer->line += *at++ == '\n';
    } else {
      return at;
    }
  }
}

static const char *end_of_token(const char *start) {
  const char *at = start + (*start != '\0');
  if (*start == '"') {
    at += strcspn(at, "\"\n");
    return at + (*at == '"');
  }
  const bool directive = *start == '.', number = is_digit(*start);
  if (!directive && !number && !is_letter(*start) && !(*start == '%' && (is_letter(*at) || is_digit(*at))))
    return at;
  const bool decimal = number && !is_letter(*at);
  for (;;) {
    if (is_letter(*at) || is_digit(*at) || (*at == '.' && !directive) ||
        (decimal && (*at == '-' || *at == '+') && (at[-1] | 32) == 'e'))
      at++;
    else if (at[0] == ':' && at[1] == ':')
      at += 2;
    else
      return at;
  }
}

tb_token tb_next_token(tb_lexer *lexer) {
  const tb_token taken = lexer->token;
  const char *start = skip_space(lexer, taken.text + taken.length);
  lexer->token = (tb_token){start, (size_t)(end_of_token(start) - start)};
  return taken;
}

void tb_lexer_start(tb_lexer *lexer, const char *text, tb_escape *escape) {
  const bool has_byte_order_mark = strncmp(text, "\xef\xbb\xbf", 3) == 0;
  *lexer = (tb_lexer){{text, has_byte_order_mark ? 3 : 0}, 1, escape};
  tb_next_token(lexer);
}

bool tb_token_is(tb_token token, const char *text) {
  return *token.text == *text && strncmp(token.text, text, token.length) == 0 && !text[token.length];
}

bool tb_is_name(tb_token token) { return is_letter(*token.text) || (*token.text == '%' && token.length > 1); }

uint64_t tb_token_hash(tb_token token) {
  uint64_t hash = 0xcbf29ce484222325u;
  for (size_t i = 0; i < token.length; i++) hash = (hash ^ (uint8_t)token.text[i]) * 0x100000001b3u;
  return hash;
}

char *tb_token_copy(tb_arena *arena, tb_token token) {
  return memcpy(tb_arena_take(arena, token.length + 1), token.text, token.length);
}

bool tb_skip(tb_lexer *lexer, const char *text) {
  if (!tb_token_is(lexer->token, text)) return false;
  tb_next_token(lexer);
  return true;
}

void tb_expect_token(tb_lexer *lexer, const char *text) {
  if (tb_skip(lexer, text)) return;
  char quoted[32];
  snprintf(quoted, sizeof quoted, "\"%s\"", text);
  tb_reject_token(lexer, quoted);
}

tb_token tb_expect_name(tb_lexer *lexer) {
  if (!tb_is_name(lexer->token)) tb_reject_token(lexer, "a name");
  return tb_next_token(lexer);
}

void tb_skip_braces(tb_lexer *lexer) {
  tb_expect_token(lexer, "{");
  for (size_t depth = 1; depth; tb_next_token(lexer)) {
    if (!lexer->token.length) tb_reject_token(lexer, "\"}\"");
    depth += *lexer->token.text == '{';
    depth -= *lexer->token.text == '}';
  }
}

/* ---- Numbers ---- */

/* The program may have chosen a locale with a decimal comma. */
static uint64_t decimal_bits(const tb_lexer *lexer, char **end) {
  const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain) tb_reject(lexer, TILEBED_OUT_OF_MEMORY, "no memory to read a number");
  const double value = strtod_l(lexer->token.text, end, plain);
  freelocale(plain);
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static tb_literal take_number(tb_lexer *lexer) {
  const tb_token token = lexer->token;
  if (tb_skip(lexer, "WARP_SZ")) return (tb_literal){TB_INTEGER_LITERAL, 32};
  if (!is_digit(*token.text)) tb_reject_token(lexer, "a number");
  const int prefix = *token.text == '0' && token.length > 2 ? token.text[1] | 32 : 0;
  tb_literal literal = {TB_INTEGER_LITERAL, 0};
  char *end;
  if (prefix == 'f' || prefix == 'd')
    literal =
        (tb_literal){prefix == 'f' ? TB_F32_LITERAL : TB_F64_LITERAL, strtoull(token.text + 2, &end, 16)};
  else if (prefix == 'b')
    literal.bits = strtoull(token.text + 2, &end, 2);
  else
    literal.bits = strtoull(token.text, &end, 0);
  if (*end == '.' || (*end | 32) == 'e') literal = (tb_literal){TB_F64_LITERAL, decimal_bits(lexer, &end)};
  if (end + (*end == 'U') != token.text + token.length) tb_reject_token(lexer, "a number");
  tb_next_token(lexer);
  return literal;
}

static tb_literal take_expression(tb_lexer *lexer, int least_precedence, int depth);

static tb_literal take_term(tb_lexer *lexer, int depth) {
  if (depth > MOST_NESTING)
    tb_reject(lexer, TILEBED_UNSUPPORTED, "an expression nests more than %d deep", MOST_NESTING);
  const char sign = *lexer->token.text;
  if (!sign || !strchr("(+-~!", sign)) return take_number(lexer);
  tb_next_token(lexer);
  tb_literal term = sign == '(' ? take_expression(lexer, 1, depth + 1) : take_term(lexer, depth + 1);
  if (sign == '(') tb_expect_token(lexer, ")");
  if (sign == '-' && term.kind == TB_INTEGER_LITERAL) term.bits = -term.bits;
  if (sign == '-' && term.kind != TB_INTEGER_LITERAL)
    term.bits ^= UINT64_C(1) << (term.kind == TB_F32_LITERAL ? 31 : 63);
  if (sign == '~') term.bits = ~term.bits;
  if (sign == '!') term.bits = !term.bits;
  return term;
}

static int precedence_of(tb_token token) {
  static const char *const levels[] = {"|", "^", "&", "<>", "+-", "*/"};
  const char sign = *token.text;
  if (token.length != 1 || ((sign == '<' || sign == '>') && token.text[1] != sign)) return 0;
  for (size_t i = 0; i < TB_COUNT(levels); i++)
    if (strchr(levels[i], sign)) return (int)i + 1;
  return 0;
}

static tb_literal take_expression(tb_lexer *lexer, int least_precedence, int depth) {
  tb_literal left = take_term(lexer, depth);
  for (int precedence; (precedence = precedence_of(lexer->token)) >= least_precedence;) {
    const char sign = *tb_next_token(lexer).text;
    if (sign == '<' || sign == '>') tb_next_token(lexer);
    const tb_literal right = take_expression(lexer, precedence + 1, depth + 1);
    if (left.kind != TB_INTEGER_LITERAL || right.kind != TB_INTEGER_LITERAL)
      tb_reject(lexer, TILEBED_UNSUPPORTED, "the simulator does no arithmetic on floating-point constants");
    const uint64_t x = left.bits, y = right.bits;
    if (sign == '/' && (int64_t)y <= 0)
      tb_reject(lexer, TILEBED_UNSUPPORTED, "a constant's divisor must be positive");
    switch (sign) {
    case '|': left.bits = x | y; break;
    case '^': left.bits = x ^ y; break;
    case '&': left.bits = x & y; break;
    case '<': left.bits = x << y % 64; break;
    case '>': left.bits = (uint64_t)((int64_t)x >> y % 64); break;
    case '+': left.bits = x + y; break;
    case '-': left.bits = x - y; break;
    case '*': left.bits = x * y; break;
    default: left.bits = (uint64_t)((int64_t)x / (int64_t)y);
    }
  }
  return left;
}

tb_literal tb_expect_literal(tb_lexer *lexer) { return take_expression(lexer, 1, 0); }

uint32_t tb_expect_count(tb_lexer *lexer, uint32_t most, const char *what) {
  const tb_literal literal = tb_expect_literal(lexer);
  if (literal.kind != TB_INTEGER_LITERAL || literal.bits > most)
    tb_reject(lexer, TILEBED_UNSUPPORTED, "%s must be a whole number from 0 to %u", what, most);
  return (uint32_t)literal.bits;
}

uint64_t tb_literal_bits(tb_literal literal, uint32_t bytes, bool is_float) {
  union {
    uint64_t bits;
    double wide;
  } x = {literal.bits};
  union {
    uint32_t bits;
    float narrow;
  } y = {(uint32_t)literal.bits};
  if (literal.kind == TB_F64_LITERAL && bytes == 4) {
    y.narrow = (float)x.wide;
    return y.bits;
  }
  if (literal.kind == TB_F32_LITERAL && bytes == 8 && is_float) x.wide = y.narrow;
  return x.bits;
}
