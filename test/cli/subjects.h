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

#endif
