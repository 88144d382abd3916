/* A table of recent results, for any number of threads. Keys and values have fixed sizes and are copied as
 * bytes. It takes all its memory at the start, and forgets old entries to make room. */
#ifndef TB_BASE_MEMO_H
#define TB_BASE_MEMO_H

#include <stdbool.h>
#include <stddef.h>

enum { TB_MEMO_ENTRIES = 1024 };

typedef struct tb_memo tb_memo;

/* `key_bytes` is a multiple of 8. NULL if there is no memory. */
tb_memo *tb_memo_create(size_t key_bytes, size_t value_bytes);
void tb_memo_destroy(tb_memo *memo);

bool tb_memo_recall(tb_memo *memo, const void *key, void *value);
void tb_memo_keep(tb_memo *memo, const void *key, const void *value);

#endif
