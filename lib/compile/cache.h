/* The disk cache of compiled programs, shared by the GPU compiler and the simulator.
 *
 * It lives in $TILEBED_CACHE_DIR, or else tilebed/ under $XDG_CACHE_HOME or ~/.cache. It only ever saves
 * time: a damaged entry is a miss, and an entry that cannot be written is dropped. Entries hold code that
 * will be run, so only a file that no other user could have written is read. Safe from many threads and
 * processes.
 */
#ifndef TB_COMPILE_CACHE_H
#define TB_COMPILE_CACHE_H

#include "compile/digest.h"

typedef struct {
  void *data; /* from malloc */
  size_t bytes;
} tb_blob;

/* `key` must cover all that determines the entry: tb_program_digest, the compiler's version and its options.
 * On a hit the caller frees `blob->data`. */
bool tb_cache_read(tb_digest key, tb_blob *blob);
void tb_cache_write(tb_digest key, const void *data, size_t bytes);

#endif
