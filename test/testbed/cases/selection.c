#include "testbed/cases/selection.h"

#include "base/error.h"
#include "dispatch/catalogue.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

extern const tb_sources tb_case_files;

/* With `only` NULL, adds every list. */
static tilebed_status add_embedded(tb_case_list *list, const char *only) {
  for (size_t i = 0; i < tb_case_files.count; ++i) {
    const tb_source *file = &tb_case_files.files[i];
    if (!only || strcmp(file->name, only) == 0) TB_TRY(tb_case_list_parse(list, file->name, file->text));
  }
  return TILEBED_OK;
}

typedef struct {
  tb_case_list *list;
  tilebed_status status;
} collector;

static void add_kernel(const char *name, void *context) {
  collector *into = context;
  if (into->status == TILEBED_OK)
    into->status = tb_case_list_add(into->list, name, &(tb_case){.quick = true});
}

static tilebed_status add_catalogue(tb_case_list *list, tb_catalogue_extent extent) {
  collector into = {.list = list};
  tb_catalogue_visit(0, extent, add_kernel, &into);
  return into.status;
}

tilebed_status tb_built_in_cases(bool all_kernels, tb_case_list *list) {
  TB_TRY(add_embedded(list, NULL));
  return add_catalogue(list, all_kernels ? TB_CATALOGUE_ALL : TB_CATALOGUE_COVER);
}

static tilebed_status gather(const tb_selection *selection, tb_case_list *listed) {
  if (selection->file) {
    TB_TRY(tb_case_list_read(listed, selection->file));
    if (listed->count == 0) return TB_FAIL(TILEBED_UNSUPPORTED, "%s lists no cases", selection->file);
    return selection->all_kernels ? add_catalogue(listed, TB_CATALOGUE_ALL) : TILEBED_OK;
  }
  if (selection->main_by_default && !selection->words[0] && !selection->all_kernels)
    return add_embedded(listed, "main.cases");
  return tb_built_in_cases(selection->all_kernels, listed);
}

static bool matches(const char *pattern, const tb_case *listed) {
  return fnmatch(pattern, listed->name, FNM_CASEFOLD) == 0;
}

/* Fails as the latest error says. Those who filter by substring, as `ctest -R` does, are shown the pattern.
 */
static tilebed_status fail_with_hint(tilebed_status status, const tb_case_list *listed, const char *word) {
  char wider[TB_NAME_BYTES + 2];
  snprintf(wider, sizeof wider, "*%s*", word);
  size_t count = 0;
  for (size_t i = 0; i < listed->count; ++i) count += matches(wider, listed->cases[i]);
  if (count == 0) return status;
  return TB_FAIL(status, "%s\nThe pattern '%s' matches %zu of the listed cases.", tilebed_last_error(), wider,
                 count);
}

static tilebed_status choose(const tb_case_list *listed, const tb_case *word, bool listed_only,
                             tb_case_list *chosen) {
  tb_config config;
  if (!listed_only && !strpbrk(word->name, "*?")) {
    const tilebed_status status = tb_case_config(word, &config);
    return status == TILEBED_OK ? tb_case_list_add(chosen, word->name, word)
                                : fail_with_hint(status, listed, word->name);
  }
  bool found = false;
  for (size_t i = 0; i < listed->count; ++i) {
    const tb_case *candidate = listed->cases[i];
    if (!matches(word->name, candidate)) continue;
    found = true;
    TB_TRY(tb_case_config(candidate, &config));
    TB_TRY(tb_case_list_add(chosen, candidate->name, candidate));
  }
  if (found) return TILEBED_OK;
  return fail_with_hint(TB_FAIL(TILEBED_UNSUPPORTED, "no listed case matches '%s'", word->name), listed,
                        word->name);
}

tilebed_status tb_select_cases(const tb_selection *selection, tb_case_list *chosen) {
  static char *const everything[] = {"*", NULL};
  tb_case_list listed = {0}, words = {0};
  tilebed_status status = gather(selection, &listed);
  for (char *const *word = selection->words[0] ? selection->words : everything; status == TILEBED_OK && *word;
       ++word)
    status = tb_case_list_add(&words, *word, &(tb_case){0});
  for (size_t i = 0; status == TILEBED_OK && i < words.count; ++i)
    status = choose(&listed, words.cases[i], selection->listed_only, chosen);
  tb_case_list_free(&words);
  tb_case_list_free(&listed);
  return status;
}
