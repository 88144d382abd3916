#include "testbed/cases/case_list.h"

#include "base/error.h"
#include "base/text_file.h"
#include "testbed/cases/braces.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

static int compare_names(const void *left, const void *right) {
  return strcasecmp(((const tb_case *)left)->name, ((const tb_case *)right)->name);
}

static tilebed_status append(tb_case_list *list, const tb_case *added) {
  if ((list->count & (list->count - 1)) == 0) { /* the array is full at 0 and at each power of two */
    tb_case **cases = reallocarray(list->cases, 2 * list->count + 1, sizeof(tb_case *));
    if (!cases) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for a case list");
    list->cases = cases;
  }
  tb_case *copy = malloc(sizeof *copy);
  if (copy) *copy = *added;
  if (!copy || !tsearch(copy, &list->by_name, compare_names)) {
    free(copy);
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for a case list");
  }
  list->cases[list->count++] = copy;
  return TILEBED_OK;
}

tilebed_status tb_case_list_add(tb_case_list *list, const char *name, const tb_case *origin) {
  tb_case added = *origin;
  TB_REQUIRE(snprintf(added.name, sizeof added.name, "%s", name) < TB_NAME_BYTES,
             "a name may have %d characters at most: '%.40s...'", TB_NAME_BYTES - 1, name);
  char *dot = strchr(added.name, '.');
  if (dot) *dot = '_';

  tb_case **earlier = tfind(&added, &list->by_name, compare_names);
  if (!earlier) return append(list, &added);
  (*earlier)->quick &= added.quick;
  return TILEBED_OK;
}

void tb_case_list_free(tb_case_list *list) {
  tdestroy(list->by_name, free);
  free(list->cases);
  *list = (tb_case_list){0};
}

static tilebed_status located(tilebed_status status, const tb_case *origin) {
  if (status == TILEBED_OK || !origin->file) return status;
  return TB_FAIL(status, "%s:%d: %s", origin->file, origin->line, tilebed_last_error());
}

tilebed_status tb_case_config(const tb_case *listed, tb_config *config) {
  /* A name that asks for a feature which tilebed lacks is the user's mistake, and never a reason to skip. */
  return located(tb_config_parse(listed->name, config) ? TILEBED_INVALID_ARGUMENT : TILEBED_OK, listed);
}

/* ---- Reading ---- */

typedef struct {
  tb_case_list *list;
  tb_case origin;
  int names; /* repeats included, for it bounds the work */
} reader;

static tilebed_status add_word(const char *word, void *context) {
  reader *from = context;
  TB_REQUIRE(++from->names <= TB_CASES_PER_FILE, "a list may expand to %d names at most", TB_CASES_PER_FILE);
  return tb_case_list_add(from->list, word, &from->origin);
}

static tilebed_status parse_line(reader *from, char *line) {
  line[strcspn(line, "#")] = '\0';
  for (const unsigned char *at = (const unsigned char *)line; *at; ++at)
    TB_REQUIRE((*at >= ' ' && *at <= '~') || *at == '\t',
               "byte 0x%02X in column %td is not printable ASCII; retype it", *at,
               (const char *)at - line + 1);

  char *rest = NULL;
  const char *names = strtok_r(line, BLANKS, &rest);
  if (!names) return TILEBED_OK;
  const char *word = strtok_r(NULL, BLANKS, &rest);
  from->origin.quick = word && strcasecmp(word, "quick") == 0;
  if (from->origin.quick) word = strtok_r(NULL, BLANKS, &rest);
  TB_REQUIRE(!word,
             "'%.60s' follows a space. A line holds one name without spaces, which only `quick` or a "
             "# comment may follow",
             word);
  return tb_expand_braces(names, add_word, from);
}

tilebed_status tb_case_list_parse(tb_case_list *list, const char *file, const char *text) {
  char *copy = strdup(text), *rest = copy;
  if (!copy) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory to read %s", file);
  reader from = {.list = list, .origin.file = file};
  tilebed_status status = TILEBED_OK;
  while (status == TILEBED_OK && rest) {
    ++from.origin.line;
    status = located(parse_line(&from, tb_take_line(&rest)), &from.origin);
  }
  free(copy);
  return status;
}

tilebed_status tb_case_list_read(tb_case_list *list, const char *path) {
  char *text;
  TB_TRY(tb_read_text_file(path, TB_CASE_FILE_BYTES, &text));
  const tilebed_status status = tb_case_list_parse(list, path, text);
  free(text);
  return status;
}
