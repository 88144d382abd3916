#include "compile/program.h"

#include "base/arithmetic.h"

#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* Of the file that the first `length` characters of `name` name; `sources.count` if there is none. */
static size_t index_of(tb_sources sources, const char *name, size_t length) {
  size_t i = 0;
  while (i < sources.count &&
         (strncmp(sources.files[i].name, name, length) != 0 || sources.files[i].name[length]))
    i++;
  return i;
}

static const char *find_source(tb_sources sources, const char *name) {
  const size_t i = index_of(sources, name, strlen(name));
  return i < sources.count ? sources.files[i].text : NULL;
}

const char *tb_program_source(const tb_program *program, const char *name) {
  const char *text = find_source(program->overlay, name);
  return text ? text : find_source(tb_kernel_sources, name);
}

/* For each embedded file: the digest of its text, and the files that it may include, itself among them. */
static struct {
  tb_digest digest;
  tb_source_set reach;
} embedded[TB_MOST_SOURCES];

static void add_reach(tb_source_set *set, size_t file) {
  for (size_t word = 0; word < TB_COUNT(set->words) && file < tb_kernel_sources.count; word++)
    set->words[word] |= embedded[file].reach.words[word];
}

/* Adds the reach of each file whose path follows the character `before` in `text`. */
static void add_named_files(tb_source_set *set, const char *text, char before) {
  while ((text = strchr(text, before))) {
    const size_t length = strcspn(++text, "\" \n");
    if (length > 2 && text[length - 2] == '.') add_reach(set, index_of(tb_kernel_sources, text, length));
  }
}

static void survey_embedded_files(void) {
  const size_t count = tb_kernel_sources.count;
  assert(count <= TB_MOST_SOURCES);
  for (size_t i = 0; i < count; i++) {
    tb_digest_add_text(&embedded[i].digest, tb_kernel_sources.files[i].name);
    tb_digest_add_text(&embedded[i].digest, tb_kernel_sources.files[i].text);
    embedded[i].reach.words[i / 64] = (uint64_t)1 << i % 64;
  }
  for (size_t i = 0; i < count; i++)
    add_named_files(&embedded[i].reach, tb_kernel_sources.files[i].text, '"');
  for (size_t through = 0; through < count; through++) /* Warshall's transitive closure */
    for (size_t i = 0; i < count; i++)
      if (tb_has_source(&embedded[i].reach, through)) add_reach(&embedded[i].reach, through);
}

tb_source_set tb_program_embedded_sources(const tb_program *program) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, survey_embedded_files);
  tb_source_set set = {{0}};
  add_reach(&set, index_of(tb_kernel_sources, program->file, strlen(program->file)));
  add_named_files(&set, program->defines, '=');
  for (size_t i = 0; i < program->overlay.count; i++)
    add_named_files(&set, program->overlay.files[i].text, '"');
  return set;
}

tb_digest tb_program_digest(const tb_program *program) {
  const tb_source_set set = tb_program_embedded_sources(program);
  tb_digest digest = {0};
  for (size_t i = 0; i < tb_kernel_sources.count; i++)
    if (tb_has_source(&set, i)) tb_digest_add(&digest, &embedded[i].digest, sizeof(tb_digest));
  tb_digest_add_text(&digest, program->file);
  tb_digest_add_text(&digest, program->entry);
  tb_digest_add_text(&digest, program->defines);
  for (size_t i = 0; i < program->overlay.count; i++) {
    tb_digest_add_text(&digest, program->overlay.files[i].name);
    tb_digest_add_text(&digest, program->overlay.files[i].text);
  }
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
