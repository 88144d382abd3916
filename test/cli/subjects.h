/* Which of a library's subjects a command line asks for. */
#ifndef TB_CLI_SUBJECTS_H
#define TB_CLI_SUBJECTS_H

#include "testbed/worker/settings.h"

typedef struct {
  char **names;
  size_t count;
} tb_subject_names;

/* `words` are names and patterns, ending in NULL; with none, every subject is chosen. `interrupt` is as in
 * tb_worker. Start from {0}, and free the names whatever the status. */
tilebed_status tb_choose_subjects(const tb_settings *settings, char *const *words, int interrupt,
                                  tb_subject_names *chosen);
void tb_subject_names_free(tb_subject_names *list);

/* Sets where the subjects come from. `library` is NULL for an origin that has none. */
tilebed_status tb_set_origin(tb_settings *settings, tb_origin origin, const char *library);

/* With --cuda, what follows `--` is nvcc's. So read the options among the first tb_count_before_dashes words,
 * and then call tb_take_nvcc_arguments, which leaves only the names in `argv` after them. */
int tb_count_before_dashes(int argc, char *const *argv);
void tb_take_nvcc_arguments(tb_settings *settings, int argc, char **argv, int own_count);
/* Makes `library` of the source that --cuda named, if any. The device must have been chosen. */
tilebed_status tb_build_subjects(tb_settings *settings);

#endif
