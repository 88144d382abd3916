#include "testbed/cases/braces.h"

#include "base/error.h"

#include <stdio.h>
#include <string.h>

/* The comma or closing brace that ends the alternative which starts at `at`; the terminator if there is none.
 */
static const char *end_of_alternative(const char *at) {
  for (int depth = 0; *at && (depth > 0 || (*at != ',' && *at != '}')); ++at)
    depth += (*at == '{') - (*at == '}');
  return at;
}

/* Replaces the first braces by each alternative in turn. The text shrinks at each step, so this ends. */
static tilebed_status expand(const char *text, tb_word_visitor *visit, void *context) {
  const char *open = strchr(text, '{');
  if (!open) return visit(text, context);
  const char *close = open;
  while (*close != '}') close = end_of_alternative(close + 1);
  for (const char *start = open + 1, *end; start <= close; start = end + 1) {
    end = end_of_alternative(start);
    char choice[TB_BRACES_TEXT_BYTES];
    snprintf(choice, sizeof choice, "%.*s%.*s%s", (int)(open - text), text, (int)(end - start), start,
             close + 1);
    TB_TRY(expand(choice, visit, context));
  }
  return TILEBED_OK;
}

tilebed_status tb_expand_braces(const char *text, tb_word_visitor *visit, void *context) {
  TB_REQUIRE(strlen(text) < TB_BRACES_TEXT_BYTES, "a line may have %d characters at most",
             TB_BRACES_TEXT_BYTES - 1);
  int depth = 0;
  for (const char *at = text; *at; ++at) {
    depth += (*at == '{') - (*at == '}');
    TB_REQUIRE(depth >= 0, "a '}' closes no '{' in '%s'", text);
  }
  TB_REQUIRE(depth == 0, "a '{' is never closed in '%s'", text);
  return expand(text, visit, context);
}
