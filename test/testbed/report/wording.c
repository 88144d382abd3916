#include "testbed/report/wording.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define ADD(...) tb_append(text, TB_PHRASE_BYTES, __VA_ARGS__)

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

void tb_phrase_heading(const tb_settings *settings, const tb_device_info *device,
                       char text[TB_PHRASE_BYTES]) {
  text[0] = '\0';
  if (settings->compile_for) {
    ADD("Compiling for sm_%" PRIu64 "; nothing is run", settings->compile_for);
    return;
  }
  if (settings->replay[0])
    ADD("Replaying one problem");
  else
    ADD("Checking at level %s, seed %" PRIu64 ",", tb_level_name(settings->level), settings->seed);
  if (device->simulated)
    ADD(" on the simulator (no GPU is used)");
  else if (device->arch)
    ADD(" on %s (SM%d)", device->name, device->arch);
  else
    ADD(" on the host");
}

void tb_phrase_outcome(const tb_outcome *outcome, char text[TB_PHRASE_BYTES]) {
  text[0] = '\0';
  if (outcome->result == TB_RESULT_SKIPPED && outcome->reason) {
    ADD("%s", outcome->reason);
    return;
  }
  if (outcome->failed) ADD("%" PRId64 " failed of ", outcome->failed);
  if (outcome->ran) ADD("%" PRId64 " problem%s, ", outcome->ran, plural(outcome->ran));
  if (outcome->ran < outcome->profile.problems)
    ADD("%" PRId64 " not run, ", outcome->profile.problems - outcome->ran);
  if (outcome->compilation.summary[0]) ADD("%s, ", outcome->compilation.summary);
  ADD("%.1f s", outcome->seconds);
  if (outcome->profile.ignored_words[0]) ADD("; selects nothing: %s", outcome->profile.ignored_words);
}

void tb_phrase_domain(const tb_settings *settings, const tb_outcome *outcome, char text[TB_PHRASE_BYTES]) {
  char domain[TB_DOMAIN_TEXT_BYTES];
  text[0] = '\0';
  if (!tb_is_foreign(settings) || outcome->result != TB_RESULT_PASSED) return;
  tb_domain_describe(&outcome->profile.declared, domain);
  ADD(" for %s%s", outcome->profile.is_complex ? "complex " : "", domain);
  const tb_size largest = outcome->largest;
  if (settings->replay[0]) return;
  ADD("; reached %" PRId64 "x%" PRId64 "x%" PRId64 " and a longest m, n or k of %" PRId64, largest.m,
      largest.n, largest.k, outcome->longest_side);
  if (outcome->out_of_time)
    ADD(", and the time budget left out %" PRId64 " large problem%s", outcome->out_of_time,
        plural(outcome->out_of_time));
}

static bool is_first_of_its_check(const tb_outcome *outcome, const tb_failure *failure) {
  int first = 0;
  while (outcome->failures[first]->verdict.check != failure->verdict.check) ++first;
  return outcome->failures[first] == failure;
}

void tb_phrase_failure(const tb_outcome *outcome, const tb_failure *failure, char text[TB_PHRASE_BYTES]) {
  const int64_t problems = outcome->by_check[failure->verdict.check].problems;
  text[0] = '\0';
  ADD("The %s check ", tb_check_name(failure->verdict.check));
  if (is_first_of_its_check(outcome, failure))
    ADD("rejected %" PRId64 " problem%s%s", problems, plural(problems),
        failure->shrunk ? ". Shrunk to "
        : problems == 1 ? ", "
                        : ", among them ");
  else
    ADD("also rejected ");
  ADD("%" PRId64 "x%" PRId64 "x%" PRId64 ":", failure->problem.m, failure->problem.n, failure->problem.k);
}

void tb_phrase_picture(const tb_wrong_elements *wrong, const tb_profile *profile,
                       char text[TB_PHRASE_BYTES]) {
  text[0] = '\0';
  ADD("%" PRId64 " wrong element%s where D is %" PRId64 " x %" PRId64, wrong->count, plural(wrong->count),
      wrong->m, wrong->n);
  if (profile->declared.tile_m && profile->declared.tile_n)
    ADD(", in tiles of %d x %d", profile->declared.tile_m, profile->declared.tile_n);
}

void tb_phrase_tally(const size_t tally[TB_RESULTS], char text[TB_PHRASE_BYTES]) {
  text[0] = '\0';
  if (tally[TB_RESULT_UNFINISHED]) ADD("Stopped early, with %zu unfinished.\n", tally[TB_RESULT_UNFINISHED]);
  ADD("%zu passed, %zu failed, %zu skipped", tally[TB_RESULT_PASSED], tally[TB_RESULT_FAILED],
      tally[TB_RESULT_SKIPPED]);
}

void tb_phrase_options(const tb_settings *settings, const char *options, char text[TB_PHRASE_BYTES]) {
  text[0] = '\0';
  if (settings->origin != TB_FROM_PYTHON) {
    ADD("%s", options);
    return;
  }
  char name[32], value[TB_DOMAIN_TEXT_BYTES];
  for (int length; sscanf(options, " --%31s %1023s%n", name, value, &length) == 2; options += length) {
    const char *quote = value[strspn(value, "0123456789")] ? "\"" : "";
    for (char *dash; (dash = strchr(name, '-'));) *dash = '_';
    ADD("%s %s=%s%s%s", *text ? "," : "", name, quote, value, quote);
  }
}

void tb_phrase_discovery(const tb_settings *settings, const tb_outcome *outcome, char text[TB_PHRASE_BYTES]) {
  char flags[TB_DOMAIN_TEXT_BYTES], options[TB_PHRASE_BYTES], fields[TB_DOMAIN_TEXT_BYTES];
  tilebed_subject whole = outcome->profile.declared;
  if (whole.layouts == TB_ALL_LAYOUTS) whole.layouts = 0;
  if (whole.max_size == INT64_MAX) whole.max_size = 0;
  tb_domain_as_options(&outcome->domain, flags);
  tb_phrase_options(settings, flags, options);
  tb_domain_as_c(&whole, fields);
  text[0] = '\0';
  if (outcome->result != TB_RESULT_PASSED)
    ADD("No limit excuses this failure, and none is sought for a race or for a read of unwritten shared "
        "memory, which may be one.");
  else if (!*options)
    ADD("It needs no further limits.");
  else
    ADD("declare:%s", options);
  if (outcome->result == TB_RESULT_PASSED && *fields && settings->origin != TB_FROM_PYTHON)
    ADD("\nin C:%s", fields);
}

const char *tb_result_word(tb_result result) {
  static const char *const words[] = {"UNFINISHED", "PASS", "FAIL", "SKIP"};
  return words[result];
}
