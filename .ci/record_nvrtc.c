/* Stands in front of NVRTC for .ci/lint, and appends the text of each program to the file $RECORDED. Every
 * other call is found in the real library, which this one is linked to. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int nvrtcCreateProgram(void *program, const char *text, const char *name, int count,
                       const char *const *headers, const char *const *names) {
  FILE *recorded = fopen(getenv("RECORDED"), "a");
  if (!recorded || fputs(text, recorded) < 0 || fclose(recorded) != 0) abort();
  __typeof__(nvrtcCreateProgram) *real = dlsym(RTLD_NEXT, "nvrtcCreateProgram");
  return real(program, text, name, count, headers, names);
}
