/* Runs shell commands for tests. */
#ifndef TB_COMMON_SHELL_H
#define TB_COMMON_SHELL_H

#include "base/error.h"

/* For use inside a format: the `tilebed` command, ready for its arguments. */
#define TILEBED "'" TB_COMMAND "' "

typedef struct {
  int status;         /* as the shell's $? */
  const char *output; /* stdout and stderr together; it lasts until the next call */
} tb_shell_result;

/* Runs the command with sh, in a folder that is this process's own and starts empty. */
tb_shell_result tb_shell(const char *format, ...) TB_PRINTF(1, 2);
/* Writes a file in that folder. */
void tb_shell_write(const char *name, const char *text);

/* The command exited with `status_`, and printed `part`. */
#define EXPECT_EXIT(result, status_, part) tb_shell_expect(__FILE__, __LINE__, result, status_, part)
bool tb_shell_expect(const char *file, int line, tb_shell_result result, int status, const char *part);

#endif
