/* A 128-bit hash for cache keys and checksums. It guards against accidents, not against forgery. */
#ifndef TB_COMPILE_DIGEST_H
#define TB_COMPILE_DIGEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Start from {0}, or from another digest. */
typedef struct {
  uint64_t low, high;
} tb_digest;

/* Boundaries count: adding "ab" and then "c" differs from adding "a" and then "bc". */
void tb_digest_add(tb_digest *digest, const void *data, size_t bytes);
void tb_digest_add_text(tb_digest *digest, const char *text);

static inline bool tb_digest_equal(tb_digest a, tb_digest b) { return a.low == b.low && a.high == b.high; }

#endif
