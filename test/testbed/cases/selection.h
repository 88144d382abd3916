/* From the words of a command line to cases. */
#ifndef TB_TESTBED_CASES_SELECTION_H
#define TB_TESTBED_CASES_SELECTION_H

#include "testbed/cases/case_list.h"

typedef struct {
  char *const *words;   /* names and patterns, ending in NULL; with none, every case is chosen */
  const char *file;     /* --cases: a list that replaces the built-in ones */
  bool all_kernels;     /* --all-kernels: adds all of the dispatcher's kernels, not only a cover of them */
  bool listed_only;     /* a name must be listed, as a pattern must match */
  bool main_by_default; /* with nothing else asked for, choose main.cases */
} tb_selection;

/* Every case in `chosen` is legal. A pattern that matches nothing, or an empty list, gives
 * TILEBED_UNSUPPORTED; any other mistake TILEBED_INVALID_ARGUMENT. Free `chosen` either way. */
tilebed_status tb_select_cases(const tb_selection *selection, tb_case_list *chosen);

/* The lists in test/unit, then the dispatcher's kernels. */
tilebed_status tb_built_in_cases(bool all_kernels, tb_case_list *list);

#endif
