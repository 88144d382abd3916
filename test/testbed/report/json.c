#include "testbed/report/json.h"

#include "testbed/report/replay.h"
#include "testbed/report/wording.h"

#include <inttypes.h>

int tb_json_text(const char *text, FILE *out) {
  for (const unsigned char *at = (const unsigned char *)text; *at; at++)
    if (*at < ' ' || *at == '"' || *at == '\\')
      fprintf(out, "\\u%04x", *at);
    else
      fputc(*at, out);
  return ferror(out) ? EOF : 0;
}

/* Leaves out an empty text, and the space that options start with. */
static void write_string(FILE *out, const char *key, const char *text) {
  if (!text || !*text) return;
  fprintf(out, ", \"%s\": \"", key);
  tb_json_text(text + (*text == ' '), out);
  fputc('"', out);
}

static void write_failure(FILE *out, const tb_settings *settings, const tb_outcome *outcome,
                          const tb_failure *failure) {
  char problem[TB_PROBLEM_TEXT_BYTES];
  tb_problem_format(&failure->problem, problem);
  fprintf(out, "\n    {\"check\": \"%s\", \"rejected\": %" PRId64, tb_check_name(failure->verdict.check),
          outcome->by_check[failure->verdict.check].problems);
  write_string(out, "problem", problem);
  write_string(out, "message", failure->verdict.message);
  write_string(out, "pattern", failure->pattern);
  write_string(out, "excused_by", failure->excuse);
  fputs(", \"replay\": \"", out);
  tb_write_replay(out, tb_json_text, settings, outcome, failure);
  fputs("\"}", out);
}

static void write_subject(FILE *out, const tb_settings *settings, const tb_outcome *outcome) {
  char text[TB_DOMAIN_TEXT_BYTES];
  fprintf(out, "\n  {\"result\": \"%s\"", tb_result_word(outcome->result));
  write_string(out, "name", outcome->name);
  write_string(out, "device",
               outcome->profile.device.arch ? outcome->profile.device.name
               : outcome->ran               ? "host"
                                            : "");
  write_string(out, "reason", outcome->reason);
  write_string(out, "compilation", outcome->compilation.summary);
  write_string(out, "selects_nothing", outcome->profile.ignored_words);
  tb_domain_describe(&outcome->profile.declared, text);
  if (tb_is_foreign(settings) && outcome->ran) write_string(out, "domain", text);
  tb_domain_as_options(&outcome->domain, text);
  write_string(out, "options", text);
  fprintf(out,
          ", \"seconds\": %.3f, \"problems\": %" PRId64 ", \"failed\": %" PRId64 ", \"out_of_time\": %" PRId64
          ", \"largest\": [%" PRId64 ", %" PRId64 ", %" PRId64 "], \"failures\": [",
          outcome->seconds, outcome->ran, outcome->failed, outcome->out_of_time, outcome->largest.m,
          outcome->largest.n, outcome->largest.k);
  for (int i = 0; i < outcome->failure_count; i++) {
    if (i) fputc(',', out);
    write_failure(out, settings, outcome, outcome->failures[i]);
  }
  fputs("]}", out);
}

void tb_write_check_json(FILE *out, const tb_settings *settings, const tb_outcome *outcomes, size_t count,
                         const size_t tally[TB_RESULTS]) {
  fprintf(out,
          "{\"version\": \"" TB_VERSION "\", \"level\": \"%s\", \"seed\": %" PRIu64
          ", \"passed\": %zu, \"failed\": %zu, \"skipped\": %zu, \"unfinished\": %zu, \"subjects\": [",
          tb_level_name(settings->level), settings->seed, tally[TB_RESULT_PASSED], tally[TB_RESULT_FAILED],
          tally[TB_RESULT_SKIPPED], tally[TB_RESULT_UNFINISHED]);
  for (size_t i = 0; i < count; i++) {
    if (i) fputc(',', out);
    write_subject(out, settings, &outcomes[i]);
  }
  fputs("]}\n", out);
}
