#include "testbed/report/page.h"

#include "testbed/report/drawing.h"
#include "testbed/report/html.h"
#include "testbed/report/replay.h"
#include "testbed/report/wording.h"

static void write_between(FILE *page, const char *before, const char *text, const char *after) {
  fputs(before, page);
  tb_html_text(text, page);
  fputs(after, page);
}

static void write_replay(FILE *page, const tb_settings *settings, const tb_outcome *outcome,
                         const tb_failure *failure) {
  fputs("<p>Replay:</p><pre class=\"command\">", page);
  tb_write_replay(page, tb_html_text, settings, outcome, failure);
  fputs("</pre>\n", page);
}

static void write_failure(FILE *page, const tb_settings *settings, const tb_outcome *outcome,
                          const tb_failure *failure) {
  char text[TB_PHRASE_BYTES];
  tb_phrase_failure(outcome, failure, text);
  write_between(page, "<article><p><b>", text, "</b></p>\n");
  write_between(page, "<pre>", failure->verdict.message, "</pre>\n");
  if (failure->pattern[0]) write_between(page, "<p>Pattern: <b>", failure->pattern, "</b></p>\n");
  tb_phrase_options(settings, failure->excuse, text);
  if (*text) write_between(page, "<p>This problem is excused by: <code>", text, "</code></p>\n");
  if (failure->picture.count) {
    fputs("<figure>", page);
    tb_draw_as_svg(page, &failure->picture, &outcome->profile);
    tb_phrase_picture(&failure->picture, &outcome->profile, text);
    write_between(page, "<figcaption>In red, ", text, ". Row 0 is at the top.</figcaption></figure>\n");
  }
  write_replay(page, settings, outcome, failure);
  fputs("</article>\n", page);
}

static void write_section(FILE *page, const tb_settings *settings, const tb_outcome *outcome, size_t number) {
  char text[TB_PHRASE_BYTES];
  tb_phrase_outcome(outcome, text);
  fprintf(page, "<section id=\"subject-%zu\">", number);
  write_between(page, "<h2>", outcome->name, "</h2>");
  write_between(page, "<p class=\"note\">", text, "</p>\n");
  if (outcome->reason) {
    write_between(page, "<article><pre>", outcome->reason, "</pre>\n");
    write_replay(page, settings, outcome, NULL);
    fputs("</article>\n", page);
  }
  for (int i = 0; i < outcome->failure_count; ++i)
    write_failure(page, settings, outcome, outcome->failures[i]);
  fputs("</section>\n", page);
}

static void write_row(FILE *page, const tb_settings *settings, const tb_outcome *outcome, size_t number) {
  const char *word = tb_result_word(outcome->result);
  if (outcome->result == TB_RESULT_FAILED)
    fprintf(page, "<tr><td><a class=\"%s\" href=\"#subject-%zu\">%s</a>", word, number, word);
  else
    fprintf(page, "<tr><td class=\"%s\">%s", word, word);
  char text[TB_PHRASE_BYTES];
  tb_phrase_outcome(outcome, text);
  write_between(page, "<td class=\"name\">", outcome->name, "");
  write_between(page, "<td>", text, "");
  tb_phrase_domain(settings, outcome, text);
  write_between(page, *text ? ";" : "", text, "\n");
}

void tb_write_page(FILE *page, const tb_settings *settings, const tb_outcome *outcomes, size_t count,
                   const size_t tally[TB_RESULTS]) {
  char text[TB_PHRASE_BYTES];
  tb_phrase_tally(tally, text);
  tb_html_begin(page, text);
  tb_phrase_heading(settings, &outcomes[0].profile.device, text);
  write_between(page, "<p class=\"note\">tilebed " TB_VERSION ". ", text, ".</p>\n");
  for (size_t i = 0; i < count; ++i)
    if (outcomes[i].result == TB_RESULT_FAILED) write_section(page, settings, &outcomes[i], i);
  fputs("<section><h2>All subjects</h2>\n<table><tr><th>Result<th>Subject<th>Details\n", page);
  for (size_t i = 0; i < count; ++i) write_row(page, settings, &outcomes[i], i);
  fputs("</table></section>\n</html>\n", page);
}
