/* Draws the wrong elements of D over the tile grid. */
#ifndef TB_TESTBED_REPORT_DRAWING_H
#define TB_TESTBED_REPORT_DRAWING_H

#include "testbed/worker/protocol.h"

#include <stdio.h>

void tb_draw_as_text(FILE *out, const char *indent, const tb_wrong_elements *wrong,
                     const tb_profile *profile);
/* Uses the classes `right`, `wrong` and `grid` of report/html.c. */
void tb_draw_as_svg(FILE *out, const tb_wrong_elements *wrong, const tb_profile *profile);

#endif
