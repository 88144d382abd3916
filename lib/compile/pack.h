/* Precompiled kernels. A pack is a run of records, each a header and then that many bytes. `tilebed
 * precompile` writes one, and the build links it into the library (cmake/precompile.cmake). */
#ifndef TB_COMPILE_PACK_H
#define TB_COMPILE_PACK_H

#include "compile/digest.h"

#include <stdio.h>

/* Looks in the linked pack, if there is one. The bytes last as long as the library. */
bool tb_pack_find(tb_digest key, const void **data, size_t *bytes);
/* A failure shows in ferror(pack). */
void tb_pack_append(FILE *pack, tb_digest key, const void *data, size_t bytes);

#endif
