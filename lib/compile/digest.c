/* Each 8-byte word is folded into a 128-bit state by steps that can all be undone, so two inputs that differ
 * in a single word never collide. */
#include "compile/digest.h"

#include "base/arithmetic.h"

#include <string.h>

static void absorb(tb_digest *digest, uint64_t word) {
  const unsigned __int128 odd = (unsigned __int128)0x9e3779b97f4a7c15 << 64 | 0xf39cc0605cedc835;
  const unsigned __int128 state = ((unsigned __int128)digest->high << 64 | (digest->low ^ word)) * odd + 1;
  /* A product carries changes only upwards, so the halves change places. */
  digest->low = (uint64_t)(state >> 64);
  digest->high = (uint64_t)state ^ (digest->low >> 29);
}

void tb_digest_add(tb_digest *digest, const void *data, size_t bytes) {
  tb_digest state = *digest;
  absorb(&state, bytes);
  for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    memcpy(&word, (const char *)data + at, TB_MIN(sizeof word, bytes - at));
    absorb(&state, word);
  }
  *digest = state;
}

void tb_digest_add_text(tb_digest *digest, const char *text) { tb_digest_add(digest, text, strlen(text)); }
