/* Tuning files: the choices that `tilebed tune` measured to be fastest. docs/bench.md gives the format. */
#ifndef TB_TUNING_TUNING_H
#define TB_TUNING_TUNING_H

#include <tilebed/tilebed.h>

enum { TB_TUNING_VERSION = 1, TB_TUNING_MAX_BYTES = 4 << 20, TB_TUNING_LINE_BYTES = 512 };

typedef struct tb_tuning tb_tuning;

/* Both fail with the line and the cause. `origin` starts the message. */
tilebed_status tb_tuning_load(const char *path, tb_tuning **tuning);
tilebed_status tb_tuning_parse(const char *origin, const char *text, tb_tuning **tuning);
/* Takes NULL too. */
void tb_tuning_free(tb_tuning *tuning);

/* Looks a valid problem up by its types (none may be left at the default), layouts, sizes and batch. Strides,
 * alignment and the epilogue play no part. `choice->kernel` lasts as long as `tuning`, which may be NULL.
 * Safe from many threads. */
bool tb_tuning_find(const tb_tuning *tuning, int arch, const tilebed_problem *problem,
                    tilebed_choice *choice);

/* The line, with its newline, that makes tb_tuning_find give `choice` for `problem`. */
void tb_tuning_line(int arch, const tilebed_problem *problem, const tilebed_choice *choice,
                    char line[TB_TUNING_LINE_BYTES]);
/* Adds lines to the end of a tuning file, or starts one. The file is replaced in one step, and only if the
 * result would load. Safe from many processes. */
tilebed_status tb_tuning_append(const char *path, const char *lines);

#endif
