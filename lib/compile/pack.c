#include "compile/pack.h"

#include <string.h>

typedef struct {
  tb_digest key;
  uint64_t bytes;
} header;

/* Weak, so both are null where no pack is linked. */
extern const char tb_pack_start[] __attribute__((weak, visibility("hidden")));
extern const char tb_pack_end[] __attribute__((weak, visibility("hidden")));

bool tb_pack_find(tb_digest key, const void **data, size_t *bytes) {
  header record;
  for (const char *at = tb_pack_start; at < tb_pack_end; at += sizeof record + record.bytes) {
    memcpy(&record, at, sizeof record);
    if (!tb_digest_equal(record.key, key)) continue;
    *data = at + sizeof record;
    *bytes = record.bytes;
    return true;
  }
  return false;
}

void tb_pack_append(FILE *pack, tb_digest key, const void *data, size_t bytes) {
  fwrite(&(header){key, bytes}, sizeof(header), 1, pack);
  fwrite(data, 1, bytes, pack);
}
