/* `tilebed list`. */
#include "cli/command.h"
#include "cli/subjects.h"
#include "testbed/cases/selection.h"

#include <getopt.h>
#include <stdio.h>

static const char help[] = "Usage: tilebed list [OPTION...] [PATTERN...]\n"
                           "Prints the listed cases, one name a line. Patterns use * and ?.\n\n"
                           "  --cases FILE    read this case list instead of the built-in ones\n"
                           "  --all-kernels   add every kernel that the dispatcher can choose\n"
                           "  --subject LIB   print the subjects of your own library instead\n";

static int list_subjects(const char *library, char *const *words) {
  tb_settings settings = {0};
  tb_subject_names chosen = {0};
  int status = tb_complain_of(tb_set_origin(&settings, TB_FROM_PLUGIN, library));
  if (status == 0) status = tb_complain_of(tb_choose_subjects(&settings, words, -1, &chosen));
  for (size_t i = 0; status == 0 && i < chosen.count; ++i) puts(chosen.names[i]);
  tb_subject_names_free(&chosen);
  return status;
}

int tb_list_main(int argc, char **argv) {
  static const struct option options[] = {{"cases", required_argument, NULL, 'c'},
                                          {"all-kernels", no_argument, NULL, 'a'},
                                          {"subject", required_argument, NULL, 's'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  tb_selection selection = {.listed_only = true};
  const char *library = NULL;
  for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
    switch (option) {
    case 'c':
      if (selection.file) return tb_complain(TB_EXIT_USAGE, "--cases is given twice");
      selection.file = optarg;
      break;
    case 'a': selection.all_kernels = true; break;
    case 's': library = optarg; break;
    case 'h': fputs(help, stdout); return TB_EXIT_PASSED;
    default: return TB_EXIT_USAGE;
    }
  }
  selection.words = argv + optind;
  if (library && (selection.file || selection.all_kernels))
    return tb_complain(TB_EXIT_USAGE, "--cases and --all-kernels apply to tilebed's own cases only");
  if (library) return list_subjects(library, selection.words);

  tb_case_list list = {0};
  const int status = tb_complain_of(tb_select_cases(&selection, &list));
  for (size_t i = 0; status == 0 && i < list.count; ++i) puts(list.cases[i]->name);
  tb_case_list_free(&list);
  return status;
}
