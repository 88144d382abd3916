/* Host memory that is kept from one problem to the next, and grows as needed. */
#ifndef TB_COMMON_GROWABLE_H
#define TB_COMMON_GROWABLE_H

#include "base/error.h"

#include <stdlib.h>

typedef struct {
  void *data;
  size_t bytes;
} tb_growable;

/* Makes room for `count` items, and may lose the contents. Start from zero, and end with free(data). */
static inline tilebed_status tb_reserve(tb_growable *memory, int64_t count, size_t item_bytes) {
  const size_t bytes = ((size_t)count + 1) * item_bytes;
  if (memory->data && bytes <= memory->bytes) return TILEBED_OK;
  free(memory->data);
  memory->bytes = bytes + bytes / 2;
  memory->data = malloc(memory->bytes);
  return memory->data ? TILEBED_OK
                      : TB_FAIL(TILEBED_OUT_OF_MEMORY, "the testbed cannot allocate %zu bytes", bytes);
}

#endif
