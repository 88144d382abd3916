/* CUTLASS's tests do not all follow one grammar. This rewrites their other spellings into tilebed's. */
#ifndef TB_CONFIG_RESPELL_H
#define TB_CONFIG_RESPELL_H

#include "config/config.h"

/* Returns `name` if it needs no change, and otherwise `buffer`. Adds what it drops to the list `ignored`. */
const char *tb_respell(const char *name, char buffer[TB_NAME_BYTES], char ignored[TB_NAME_BYTES]);

#endif
