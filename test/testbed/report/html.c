#include "testbed/report/html.h"

#include "base/error.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

static const char style[] =
    ":root{color-scheme:light dark;--line:#8884;--shade:#8881;--bad:#d1342f;--good:#22863a}"
    "body{font:15px/1.5 system-ui,sans-serif;max-width:64rem;margin:2rem auto;padding:0 1rem}"
    "h1{font-size:1.5rem}h2{font-size:1.1rem;overflow-wrap:anywhere}"
    "section{border-top:1px solid var(--line);margin-top:1.5rem}"
    "article{border-left:3px solid var(--bad);padding-left:1rem;margin:1.5rem 0}"
    "pre{font-size:13px;background:var(--shade);padding:.6rem;white-space:pre-wrap;overflow-wrap:anywhere}"
    "pre.command{user-select:all}figure{margin:0}figcaption,.note{opacity:.75}"
    "table{border-collapse:collapse;width:100%}th{text-align:left}"
    "td,th{border-bottom:1px solid var(--line);padding:.25rem .75rem .25rem 0;vertical-align:top}"
    "td.name{overflow-wrap:anywhere}"
    ".PASS{color:var(--good)}.FAIL{color:var(--bad);font-weight:600}"
    "svg{max-width:100%;outline:1px solid var(--line);shape-rendering:crispEdges}"
    ".right{fill:var(--shade)}.wrong{fill:var(--bad)}"
    ".grid{fill:none;stroke:currentColor;vector-effect:non-scaling-stroke}";

tilebed_status tb_html_open(const char *folder, const char *name, FILE **page) {
  char path[PATH_MAX];
  if (!*folder || snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "the report's folder has an empty name, or too long a one");
  for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
    *slash = '\0';
    mkdir(path, 0777); /* if this fails for a reason that matters, so does fopen */
    *slash = '/';
  }
  *page = fopen(path, "we");
  return *page ? TILEBED_OK : TB_FAIL(TILEBED_INVALID_ARGUMENT, "cannot write %s: %s", path, strerror(errno));
}

int tb_html_text(const char *text, FILE *page) {
  for (; *text; ++text) {
    if (strchr("<>&\"'", *text))
      fprintf(page, "&#%d;", *text);
    else
      fputc(*text, page);
  }
  return ferror(page) ? EOF : 0;
}

void tb_html_begin(FILE *page, const char *title) {
  fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
        "<meta name=\"viewport\" content=\"width=device-width\">\n<title>",
        page);
  tb_html_text(title, page);
  fprintf(page, "</title>\n<style>%s</style>\n<h1>", style);
  tb_html_text(title, page);
  fputs("</h1>\n", page);
}

tilebed_status tb_html_close(FILE *page) {
  const bool damaged = ferror(page);
  if (fclose(page) == 0 && !damaged) return TILEBED_OK;
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "cannot write the report: %s", strerror(errno));
}
