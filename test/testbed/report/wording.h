/* The phrases that the terminal and the page share. */
#ifndef TB_TESTBED_REPORT_WORDING_H
#define TB_TESTBED_REPORT_WORDING_H

#include "testbed/explain/outcome.h"

enum { TB_PHRASE_BYTES = 2048 };

/* "Checking at level gate, seed 1, on NVIDIA H100 (SM90)" */
void tb_phrase_heading(const tb_settings *settings, const tb_device_info *device, char text[TB_PHRASE_BYTES]);
/* "312 problems, 128 registers, 0.8 s", or why it was skipped */
void tb_phrase_outcome(const tb_outcome *outcome, char text[TB_PHRASE_BYTES]);
/* " for f32, layouts ttt, packed" where somebody else's subject passed, and otherwise "" */
void tb_phrase_domain(const tb_settings *settings, const tb_outcome *outcome, char text[TB_PHRASE_BYTES]);
/* "The guard check rejected 12 problems. Shrunk to 1x1x1:" */
void tb_phrase_failure(const tb_outcome *outcome, const tb_failure *failure, char text[TB_PHRASE_BYTES]);
/* "131 wrong elements where D is 129 x 131, in tiles of 64 x 64" */
void tb_phrase_picture(const tb_wrong_elements *wrong, const tb_profile *profile, char text[TB_PHRASE_BYTES]);

/* "7 passed, 0 failed, 1 skipped" */
void tb_phrase_tally(const size_t tally[TB_RESULTS], char text[TB_PHRASE_BYTES]);

/* What --discover found: "declare: --limits packed" and "in C: .limits = TILEBED_ONLY_PACKED,", on two lines.
 */
void tb_phrase_discovery(const tb_settings *settings, const tb_outcome *outcome, char text[TB_PHRASE_BYTES]);
/* The command's options, or for a Python function the same as keywords of check_gemm. */
void tb_phrase_options(const tb_settings *settings, const char *options, char text[TB_PHRASE_BYTES]);

/* "PASS" */
const char *tb_result_word(tb_result result);

#endif
