#include "base/memo.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* A key's hash picks a set, whose ways are replaced in turn. */
enum { WAYS = 8, SETS = TB_MEMO_ENTRIES / WAYS };

struct tb_memo {
  pthread_mutex_t lock;
  size_t key_bytes, value_bytes;
  uint64_t hashes[SETS][WAYS]; /* 0 where the way is empty */
  uint8_t oldest[SETS];
  char entries[]; /* each a key and then its value */
};

tb_memo *tb_memo_create(size_t key_bytes, size_t value_bytes) {
  tb_memo *memo = calloc(1, sizeof *memo + TB_MEMO_ENTRIES * (key_bytes + value_bytes));
  if (!memo) return NULL;
  pthread_mutex_init(&memo->lock, NULL);
  memo->key_bytes = key_bytes;
  memo->value_bytes = value_bytes;
  return memo;
}

void tb_memo_destroy(tb_memo *memo) {
  if (memo) pthread_mutex_destroy(&memo->lock);
  free(memo);
}

/* Never 0. Only the additions wait for each other, which keeps a long key quick. */
static uint64_t hash_of(const tb_memo *memo, const char *key) {
  const uint64_t golden = 0x9e3779b97f4a7c15u;
  uint64_t hash = 0, multiplier = golden;
  for (size_t at = 0; at < memo->key_bytes; at += sizeof hash, multiplier += 2 * golden) {
    uint64_t word;
    memcpy(&word, key + at, sizeof word);
    word *= multiplier;
    hash += word ^ word >> 32;
  }
  return (hash ^ hash >> 29) * golden | 1;
}

static size_t set_of(uint64_t hash) { return (hash >> 40) % SETS; }

static char *entry_of(tb_memo *memo, size_t set, size_t way) {
  return memo->entries + (set * WAYS + way) * (memo->key_bytes + memo->value_bytes);
}

bool tb_memo_recall(tb_memo *memo, const void *key, void *value) {
  const uint64_t hash = hash_of(memo, key);
  const size_t set = set_of(hash);
  bool found = false;
  pthread_mutex_lock(&memo->lock);
  for (size_t way = 0; way < WAYS && !found; way++) {
    const char *entry = entry_of(memo, set, way);
    found = memo->hashes[set][way] == hash && memcmp(entry, key, memo->key_bytes) == 0;
    if (found) memcpy(value, entry + memo->key_bytes, memo->value_bytes);
  }
  pthread_mutex_unlock(&memo->lock);
  return found;
}

void tb_memo_keep(tb_memo *memo, const void *key, const void *value) {
  const uint64_t hash = hash_of(memo, key);
  const size_t set = set_of(hash);
  pthread_mutex_lock(&memo->lock);
  const size_t way = memo->oldest[set]++ % WAYS;
  char *entry = entry_of(memo, set, way);
  memo->hashes[set][way] = hash;
  memcpy(entry, key, memo->key_bytes);
  memcpy(entry + memo->key_bytes, value, memo->value_bytes);
  pthread_mutex_unlock(&memo->lock);
}
