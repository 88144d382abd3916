#include "unit/mutants/kernel_mutant.h"

#include "api/handle.h"
#include "base/arithmetic.h"
#include "common/shim.h"
#include "testbed/harness/harness.h"
#include "testbed/sweep/sweep.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Just past `wanted` if `text` starts with it, white space aside; otherwise NULL. */
static const char *match(const char *text, const char *wanted) {
  for (bool started = false; *wanted; wanted++) {
    if (isspace((unsigned char)*wanted)) continue;
    while (started && isspace((unsigned char)*text)) text++;
    if (*text++ != *wanted) return NULL;
    started = true;
  }
  return text;
}

/* The file's text with the change made, which the caller frees. */
static char *mutate(const tb_kernel_mutant *m) {
  const char *text = tb_program_source(&(tb_program){0}, m->file), *found = NULL;
  int matches = 0;
  for (const char *at = text; at && *at; at++)
    if (match(at, m->original)) found = at, matches++;
  ASSERT_THAT(matches == 1, "%s has \"%s\" %d times", m->file, m->original, matches);
  char *changed = NULL;
  ASSERT(asprintf(&changed, "%.*s%s%s", (int)(found - text), text, m->changed, match(found, m->original)) >
         0);
  return changed;
}

static bool is_named(const tb_verdict *verdict, const char *name) {
  if (strchr(name, ':')) return verdict->check == TB_CHECK_FAULT && strstr(verdict->message, name);
  return strcmp(tb_check_name(verdict->check), name) == 0;
}

/* A search of problems `index` to `last` for one that the named check rejects. */
typedef struct {
  int64_t index, last;
  tb_verdict verdict;      /* of problem `index` */
  tb_verdict first_failed; /* for the report, should the search fail */
} search;

static void run_problems(const tb_kernel_mutant *m, tb_sources overlay, search *s) {
  tb_config config;
  ASSERT_OK(tb_config_parse(m->kernel, &config));
  char device[16];
  snprintf(device, sizeof device, "sim:%d", config.arch);
  tilebed_handle *handle = NULL;
  ASSERT_OK(tilebed_create(&handle, &(tilebed_options){.device = device}));
  tb_handle_set_overlay(handle, overlay);
  tb_subject subject;
  tb_subject_kernel(handle, &config, &subject);
  tb_harness *harness = NULL;
  ASSERT_OK(tb_harness_open(&subject, &harness));

  s->last = TB_MIN(s->last, tb_sweep_length(&subject, TB_GATE) - 1);
  for (; s->index <= s->last; s->index++) {
    const tb_problem problem = tb_sweep_problem(&subject, TB_GATE, 1, s->index);
    ASSERT_OK(tb_harness_run(harness, &problem, &s->verdict));
    if (is_named(&s->verdict, m->rejected_by)) break;
    if (s->first_failed.check == TB_PASSED) s->first_failed = s->verdict;
  }
  tb_harness_close(harness);
  tilebed_destroy(handle);
}

static void is_rejected(const void *context) {
  const tb_kernel_mutant *m = context;
  search s = {.last = INT64_MAX};
  char *text = mutate(m);
  run_problems(m, (tb_sources){&(tb_source){m->file, text}, 1}, &s);
  free(text);
  ASSERT_THAT(is_named(&s.verdict, m->rejected_by),
              "no problem gave %s; the first failure, if any, was %s: %s", m->rejected_by,
              tb_check_name(s.first_failed.check), s.first_failed.message);

  s.last = s.index;
  run_problems(m, (tb_sources){0}, &s);
  EXPECT_THAT(s.verdict.check == TB_PASSED, "the real kernel fails that problem too: %s", s.verdict.message);
}

void tb_register_kernel_mutants(const tb_kernel_mutant *mutants, size_t count) {
  for (const tb_kernel_mutant *m = mutants; m < mutants + count; m++)
    tb_test_register(&(tb_test){"KernelMutant", m->name, NULL, "mutant", is_rejected, m});
}
