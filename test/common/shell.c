#include "common/shell.h"

#include "common/scratch.h"
#include "common/shim.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static const char *folder(void) {
  static const char *path;
  if (!path) path = tb_scratch_folder();
  return path;
}

tb_shell_result tb_shell(const char *format, ...) {
  char command[4 * PATH_MAX];
  const size_t start = (size_t)snprintf(command, PATH_MAX, "exec 2>&1; cd '%s' || exit; ", folder());
  va_list arguments;
  va_start(arguments, format);
  const size_t length = (size_t)vsnprintf(command + start, sizeof command - start, format, arguments);
  va_end(arguments);
  ASSERT(start + length < sizeof command);

  static char *output;
  static size_t capacity;
  fflush(stdout);
  FILE *pipe = popen(command, "r");
  ASSERT(pipe);
  const bool silent = getdelim(&output, &capacity, '\0', pipe) < 0;
  const int status = pclose(pipe);
  return (tb_shell_result){WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
                           silent ? "" : output};
}

void tb_shell_write(const char *name, const char *text) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder(), name);
  FILE *file = fopen(path, "w");
  ASSERT(file);
  fputs(text, file);
  ASSERT(fclose(file) == 0);
}

bool tb_shell_expect(const char *file, int line, tb_shell_result result, int status, const char *part) {
  if (result.status == status && strstr(result.output, part)) return true;
  return tb_test_fail(file, line, "expected status %d and \"%s\", but got status %d and:\n%s", status, part,
                      result.status, result.output);
}
