#include "testbed/report/wording.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static TB_PRINTF(2, 3) void add(char text[TB_PHRASE_BYTES], const char *format, ...) {
  const size_t used = strlen(text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text + used, TB_PHRASE_BYTES - used, format, arguments);
  va_end(arguments);
}

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

void tb_phrase_heading(const tb_settings *settings, const tb_device_info *device,
                       char text[TB_PHRASE_BYTES]) {
  text[0] = '\0';
  if (settings->compile_for) {
    add(text, "Compiling for sm_%" PRIu64 "; nothing is run", settings->compile_for);
    return;
  }
  if (settings->replay[0])
    add(text, "Replaying one problem");
  else
    add(text, "Checking at level %s, seed %" PRIu64 ",", tb_level_name(settings->level), settings->seed);
  if (device->simulated)
    add(text, " on the simulator (no GPU is used)");
  else if (device->arch)
    add(text, " on %s (SM%d)", device->name, device->arch);
  else
    add(text, " on the host");
}

void tb_phrase_outcome(const tb_outcome *outcome, char text[TB_PHRASE_BYTES]) {
  text[0] = '\0';
  if (outcome->result == TB_RESULT_SKIPPED && outcome->reason) {
    add(text, "%s", outcome->reason);
    return;
  }
  if (outcome->failed) add(text, "%" PRId64 " failed of ", outcome->failed);
  if (outcome->ran) add(text, "%" PRId64 " problem%s, ", outcome->ran, plural(outcome->ran));
  if (outcome->ran < outcome->profile.problems)
    add(text, "%" PRId64 " not run, ", outcome->profile.problems - outcome->ran);
  if (outcome->compilation.summary[0]) add(text, "%s, ", outcome->compilation.summary);
  add(text, "%.1f s", outcome->seconds);
}

static bool is_first_of_its_check(const tb_outcome *outcome, const tb_failure *failure) {
  int first = 0;
  while (outcome->failures[first]->verdict.check != failure->verdict.check) ++first;
  return outcome->failures[first] == failure;
}

void tb_phrase_failure(const tb_outcome *outcome, const tb_failure *failure, char text[TB_PHRASE_BYTES]) {
  const int64_t problems = outcome->by_check[failure->verdict.check].problems;
  text[0] = '\0';
  add(text, "The %s check ", tb_check_name(failure->verdict.check));
  if (is_first_of_its_check(outcome, failure))
    add(text, "rejected %" PRId64 " problem%s%s", problems, plural(problems),
        failure->shrunk ? ". Shrunk to "
        : problems == 1 ? ", "
                        : ", among them ");
  else
    add(text, "also rejected ");
  add(text, "%" PRId64 "x%" PRId64 "x%" PRId64 ":", failure->problem.m, failure->problem.n,
      failure->problem.k);
}

void tb_phrase_picture(const tb_wrong_elements *wrong, const tb_profile *profile,
                       char text[TB_PHRASE_BYTES]) {
  text[0] = '\0';
  add(text, "%" PRId64 " wrong element%s where D is %" PRId64 " x %" PRId64, wrong->count,
      plural(wrong->count), wrong->m, wrong->n);
  if (profile->tile_m && profile->tile_n)
    add(text, ", in tiles of %d x %d", profile->tile_m, profile->tile_n);
}

void tb_phrase_tally(const size_t tally[TB_RESULTS], char text[TB_PHRASE_BYTES]) {
  text[0] = '\0';
  if (tally[TB_RESULT_UNFINISHED])
    add(text, "Stopped early, with %zu unfinished.\n", tally[TB_RESULT_UNFINISHED]);
  add(text, "%zu passed, %zu failed, %zu skipped", tally[TB_RESULT_PASSED], tally[TB_RESULT_FAILED],
      tally[TB_RESULT_SKIPPED]);
}

const char *tb_result_word(tb_result result) {
  static const char *const words[] = {"UNFINISHED", "PASS", "FAIL", "SKIP"};
  return words[result];
}
