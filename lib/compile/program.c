#include "compile/program.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static const char *find_source(tb_sources sources, const char *name) {
  for (size_t i = 0; i < sources.count; i++)
    if (strcmp(sources.files[i].name, name) == 0) return sources.files[i].text;
  return NULL;
}

const char *tb_program_source(const tb_program *program, const char *name) {
  const char *text = find_source(program->overlay, name);
  return text ? text : find_source(tb_kernel_sources, name);
}

static void add_sources(tb_digest *digest, tb_sources sources) {
  for (size_t i = 0; i < sources.count; i++) {
    tb_digest_add_text(digest, sources.files[i].name);
    tb_digest_add_text(digest, sources.files[i].text);
  }
}

static tb_digest kernel_sources_digest;
static void digest_kernel_sources(void) { add_sources(&kernel_sources_digest, tb_kernel_sources); }

tb_digest tb_program_digest(const tb_program *program) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, digest_kernel_sources);
  tb_digest digest = kernel_sources_digest;
  tb_digest_add_text(&digest, program->file);
  tb_digest_add_text(&digest, program->entry);
  tb_digest_add_text(&digest, program->defines);
  add_sources(&digest, program->overlay);
  return digest;
}

void tb_program_define(tb_program *program, const char *name, const char *value) {
  const size_t used = strlen(program->defines);
  snprintf(program->defines + used, sizeof program->defines - used, "%s%s=%s", used ? " " : "", name, value);
}

void tb_program_define_number(tb_program *program, const char *name, int value) {
  char digits[12];
  snprintf(digits, sizeof digits, "%d", value);
  tb_program_define(program, name, digits);
}
