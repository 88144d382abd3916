/* NVIDIA does not document this format. The fields are those that nvcc 13.0 was seen to write. */
#include "cudart/fatbin.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  uint32_t magic;
  uint16_t version, header_bytes;
  uint64_t bytes; /* of the entries that follow */
} header;

typedef struct {
  uint16_t kind, version;
  uint32_t header_bytes;
  uint64_t bytes; /* of the contents, with their padding */
  uint32_t compressed_bytes, unknown_1[2], arch, unknown_2[2];
  uint64_t flags, unknown_3, expanded_bytes;
} entry;

enum { KIND_PTX = 1 };
enum { LZ4 = 0x2000, ZSTD = 0x8000, ARCH_SPECIFIC = 0x100000, FAMILY_SPECIFIC = 0x200000 };

bool tb_is_fatbin(const void *image) { return strncmp(image, "\x50\xed\x55\xba", 4) == 0; }

/* The PTX entry after `previous`, or the first one for NULL. */
static const entry *next_ptx(const header *fatbin, const entry *previous) {
  const char *start = (const char *)fatbin + fatbin->header_bytes;
  const char *at = previous ? (const char *)previous + previous->header_bytes + previous->bytes : start;
  while (at + sizeof(entry) <= start + fatbin->bytes) {
    const entry *found = (const entry *)at;
    if (found->header_bytes < sizeof(entry)) break;
    if (found->kind == KIND_PTX) return found;
    at += found->header_bytes + found->bytes;
  }
  return NULL;
}

/* compute_90a runs on SM90 alone, compute_100f on SM100 to SM109, and compute_80 on SM80 and all later. */
static bool runs_on(const entry *ptx, int arch) {
  const int target = (int)ptx->arch;
  if (ptx->flags & ARCH_SPECIFIC) return arch == target;
  return arch >= target && (!(ptx->flags & FAMILY_SPECIFIC) || arch / 10 == target / 10);
}

int tb_fatbin_oldest_arch(const void *fatbin, int arch) {
  int oldest = 0;
  for (const entry *ptx = NULL; (ptx = next_ptx(fatbin, ptx));) {
    const int candidate = TB_MAX(arch, (int)ptx->arch);
    if (runs_on(ptx, candidate) && (!oldest || candidate < oldest)) oldest = candidate;
  }
  return oldest;
}

/* The newest target is preferred, and then the most specific. */
static uint32_t preference(const entry *ptx) {
  return 3 * ptx->arch + (ptx->flags & ARCH_SPECIFIC ? 2 : !!(ptx->flags & FAMILY_SPECIFIC));
}

/* The two libraries are loaded only when needed, so that building tilebed needs neither. */
static tilebed_status decompress(const entry *ptx, const char *from, char *to) {
  const bool zstd = ptx->flags & ZSTD;
  const char *name = zstd ? "libzstd.so.1" : "liblz4.so.1";
  void *library = dlopen(name, RTLD_NOW);
  void *call = library ? dlsym(library, zstd ? "ZSTD_decompress" : "LZ4_decompress_safe") : NULL;
  if (!call)
    return TB_FAIL(TILEBED_UNSUPPORTED, "the PTX is compressed: install %s, or give nvcc --no-compress",
                   name);
  const size_t room = ptx->expanded_bytes, given = ptx->compressed_bytes;
  const size_t bytes = zstd ? ((size_t(*)(void *, size_t, const void *, size_t))call)(to, room, from, given)
                            : (size_t)((int (*)(const char *, char *, int, int))call)(
                                  from, to, (int)given, (int)TB_MIN(room, INT_MAX));
  if (bytes == room) return TILEBED_OK;
  return TB_FAIL(TILEBED_UNSUPPORTED, "cannot decompress the PTX; give nvcc --no-compress");
}

tilebed_status tb_fatbin_read_ptx(const void *fatbin, int arch, char **text) {
  const entry *best = NULL;
  for (const entry *ptx = NULL; (ptx = next_ptx(fatbin, ptx));)
    if (runs_on(ptx, arch) && (!best || preference(ptx) > preference(best))) best = ptx;
  const char *suffix = arch >= 90 ? "a" : "";
  if (!best)
    return TB_FAIL(TILEBED_UNSUPPORTED,
                   "the simulator runs PTX, and this code has none for SM%d. Give nvcc `-gencode "
                   "arch=compute_%d%s,code=compute_%d%s` and not -rdc, or in CMake add %d%s-virtual to "
                   "CUDA_ARCHITECTURES",
                   arch, arch, suffix, arch, suffix, arch, suffix);

  const char *contents = (const char *)best + best->header_bytes;
  const bool compressed = best->flags & (LZ4 | ZSTD);
  *text = compressed ? calloc(best->expanded_bytes + 1, 1) : strndup(contents, best->bytes);
  if (!*text) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for the PTX");
  const tilebed_status status = compressed ? decompress(best, contents, *text) : TILEBED_OK;
  if (status != TILEBED_OK) free(*text);
  return status;
}
