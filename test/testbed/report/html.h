/* Self-contained pages: no script, and nothing fetched. */
#ifndef TB_TESTBED_REPORT_HTML_H
#define TB_TESTBED_REPORT_HTML_H

#include <stdio.h>
#include <tilebed/tilebed.h>

/* Makes `folder` and its parents where they are missing, and opens `name` in it for writing. */
tilebed_status tb_html_open(const char *folder, const char *name, FILE **page);
/* The head, the style sheet and the top heading. */
void tb_html_begin(FILE *page, const char *title);
/* As fputs, with whatever could be markup escaped. */
int tb_html_text(const char *text, FILE *page);
/* Fails if any of the page could not be written. */
tilebed_status tb_html_close(FILE *page);

#endif
