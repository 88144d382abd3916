#include "unit/mutants/kernel_mutant.h"

#include "api/handle.h"
#include "base/arithmetic.h"
#include "common/shim.h"
#include "testbed/harness/harness.h"
#include "testbed/sweep/sweep.h"

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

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

/* A search of problems `index` to `last` for one that the named check rejects. It is shared with the process
 * that runs them, which a mutant may crash. */
typedef struct {
  int64_t index, last;
  tb_verdict verdict;      /* of problem `index` */
  tb_verdict first_failed; /* for the report, should the search fail */
} search;

static tilebed_status run_problems(const tb_kernel_mutant *m, tb_sources overlay, search *s) {
  tb_config config;
  TB_TRY(tb_config_parse(m->kernel, &config));
  char device[16];
  snprintf(device, sizeof device, "sim:%d", config.arch);
  tilebed_handle *handle = NULL;
  TB_TRY(tilebed_create(&handle, &(tilebed_options){.device = device}));
  tb_handle_set_overlay(handle, overlay);
  tb_subject subject;
  tb_subject_kernel(handle, &config, &subject);
  tb_harness *harness = NULL;
  TB_TRY(tb_harness_open(&subject, &harness));

  s->last = TB_MIN(s->last, tb_sweep_length(&subject, TB_GATE) - 1);
  for (; s->index <= s->last; s->index++) {
    const tb_problem problem = tb_sweep_problem(&subject, TB_GATE, 1, s->index);
    TB_TRY(tb_harness_run(harness, &problem, &s->verdict));
    if (is_named(&s->verdict, m->rejected_by)) break;
    if (s->first_failed.check == TB_PASSED) s->first_failed = s->verdict;
  }
  return TILEBED_OK;
}

/* False if the problem at `index` crashed. The child's exit frees what it opened. */
static bool run_in_child(const tb_kernel_mutant *m, tb_sources overlay, search *s) {
  const pid_t child = fork();
  if (child == 0) {
    signal(SIGSEGV, SIG_DFL);
    _exit(EXPECT_OK(run_problems(m, overlay, s)) ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  int status = 0;
  ASSERT(child > 0 && waitpid(child, &status, 0) == child);
  ASSERT(WIFSIGNALED(status) || WEXITSTATUS(status) == EXIT_SUCCESS);
  return WIFEXITED(status);
}

static void is_rejected(const void *context) {
  const tb_kernel_mutant *m = context;
  search *s = mmap(NULL, sizeof *s, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT(s != MAP_FAILED);
  char *text = mutate(m);
  s->last = INT64_MAX;
  while (!run_in_child(m, (tb_sources){&(tb_source){m->file, text}, 1}, s) && s->last != INT64_MAX) {
    tb_verdict_fail(&s->verdict, TB_CHECK_CRASH, "killed by a signal");
    if (is_named(&s->verdict, m->rejected_by)) break;
    s->index++;
  }
  free(text);
  ASSERT_THAT(is_named(&s->verdict, m->rejected_by),
              "no problem gave %s; the first failure, if any, was %s: %s", m->rejected_by,
              tb_check_name(s->first_failed.check), s->first_failed.message);

  s->last = s->index;
  EXPECT(run_in_child(m, (tb_sources){0}, s));
  EXPECT_THAT(s->verdict.check == TB_PASSED, "the real kernel fails that problem too: %s",
              s->verdict.message);
  munmap(s, sizeof *s);
}

void tb_register_kernel_mutants(const tb_kernel_mutant *mutants, size_t count) {
  for (const tb_kernel_mutant *m = mutants; m < mutants + count; m++)
    tb_test_register(&(tb_test){"KernelMutant", m->name, NULL, "mutant", is_rejected, m});
}
