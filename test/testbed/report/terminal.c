#include "testbed/report/terminal.h"

#include "testbed/core/clock.h"
#include "testbed/report/drawing.h"
#include "testbed/report/replay.h"
#include "testbed/report/wording.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define INDENT "    "

void tb_print_heading(const tb_settings *settings, const tb_device_info *device) {
  char text[TB_PHRASE_BYTES];
  tb_phrase_heading(settings, device, text);
  puts(text);
  fflush(stdout);
}

static void print_indented(const char *text) {
  for (size_t length; *text; text += length + (text[length] == '\n')) {
    length = strcspn(text, "\n");
    printf(INDENT "%.*s\n", (int)length, text);
  }
}

static void print_replay(const tb_settings *settings, const tb_outcome *outcome, const tb_failure *failure) {
  fputs(INDENT "replay: ", stdout);
  tb_write_replay(stdout, fputs, settings, outcome, failure);
  putchar('\n');
}

static void print_failure(const tb_settings *settings, const tb_outcome *outcome, const tb_failure *failure) {
  char text[TB_PHRASE_BYTES];
  tb_phrase_failure(outcome, failure, text);
  printf("  %s\n", text);
  print_indented(failure->verdict.message);
  if (failure->pattern[0]) printf(INDENT "pattern: %s\n", failure->pattern);
  tb_phrase_options(settings, failure->excuse, text);
  if (*text)
    printf(INDENT "this problem is excused by:%s (%s finds the whole domain)\n", text,
           settings->origin == TB_FROM_PYTHON ? "discover=True" : "--discover");
  print_replay(settings, outcome, failure);
}

static void print_picture(const tb_wrong_elements *picture, const tb_profile *profile) {
  char text[TB_PHRASE_BYTES];
  tb_phrase_picture(picture, profile, text);
  printf(INDENT "%s:\n", text);
  tb_draw_as_text(stdout, INDENT "  ", picture, profile);
}

void tb_print_outcome(const tb_settings *settings, const tb_outcome *outcome) {
  char text[TB_PHRASE_BYTES];
  tb_phrase_outcome(outcome, text);
  printf("%s  %s  (%s)", tb_result_word(outcome->result), outcome->name, text);
  tb_phrase_domain(settings, outcome, text);
  puts(text);
  if (outcome->result == TB_RESULT_FAILED && outcome->reason) {
    print_indented(outcome->reason);
    print_replay(settings, outcome, NULL);
  }
  tb_phrase_discovery(settings, outcome, text);
  if (settings->discover && outcome->ran) print_indented(text);
  bool drawn = false; /* one drawing is enough here; the page has them all */
  for (int i = 0; i < outcome->failure_count; ++i) {
    const tb_failure *failure = outcome->failures[i];
    print_failure(settings, outcome, failure);
    if (!drawn && failure->picture.count) print_picture(&failure->picture, &outcome->profile);
    drawn |= failure->picture.count > 0;
  }
  fflush(stdout);
}

void tb_print_tally(const size_t tally[TB_RESULTS]) {
  char text[TB_PHRASE_BYTES];
  tb_phrase_tally(tally, text);
  puts(text);
  fflush(stdout);
}

tb_progress tb_progress_start(void) {
  const double now = tb_seconds();
  return (tb_progress){.started = now, .last_output = now, .on_terminal = isatty(STDERR_FILENO)};
}

void tb_progress_clear(tb_progress *progress) {
  if (progress->visible) fputs("\r\033[K", stderr);
  progress->visible = false;
  progress->last_output = tb_seconds();
}

void tb_progress_show(tb_progress *progress, size_t finished, size_t subjects, int64_t ran, int64_t planned,
                      int64_t failed) {
  enum { LONG_SILENCE_SECONDS = 10 };
  if (!progress->on_terminal && tb_seconds() - progress->last_output < LONG_SILENCE_SECONDS) return;
  tb_progress_clear(progress);
  fprintf(stderr, "[%.0f s] %zu of %zu done; %" PRId64 " of %" PRId64 " problems run, %" PRId64 " failed%s",
          tb_seconds() - progress->started, finished, subjects, ran, planned, failed,
          progress->on_terminal ? "" : "\n");
  progress->visible = progress->on_terminal;
}
