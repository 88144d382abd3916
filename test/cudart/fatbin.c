/* NVIDIA does not document this format. The fields are those that nvcc 13.0 was seen to write. */
#include "cudart/fatbin.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "cudart/cubin.h"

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

enum { KIND_PTX = 1, KIND_CUBIN = 2 };
enum { LZ4 = 0x2000, ZSTD = 0x8000, ARCH_SPECIFIC = 0x100000, FAMILY_SPECIFIC = 0x200000 };

bool tb_is_fatbin(const void *image) { return strncmp(image, "\x50\xed\x55\xba", 4) == 0; }

/* The entry of this kind after `previous`, or the first one for NULL. */
static const entry *next_entry(const header *fatbin, int kind, const entry *previous) {
  const char *start = (const char *)fatbin + fatbin->header_bytes;
  const char *at = previous ? (const char *)previous + previous->header_bytes + previous->bytes : start;
  while (at + sizeof(entry) <= start + fatbin->bytes) {
    const entry *found = (const entry *)at;
    if (found->header_bytes < sizeof(entry)) break;
    if (found->kind == kind) return found;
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
  for (const entry *ptx = NULL; (ptx = next_entry(fatbin, KIND_PTX, ptx));) {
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

/* The caller frees them. A NUL follows. */
static tilebed_status read_contents(const entry *chosen, char **contents, size_t *bytes) {
  const char *stored = (const char *)chosen + chosen->header_bytes;
  const bool compressed = chosen->flags & (LZ4 | ZSTD);
  *bytes = compressed ? chosen->expanded_bytes : chosen->bytes;
  *contents = calloc(*bytes + 1, 1);
  if (!*contents) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no memory for the device code");
  if (!compressed) memcpy(*contents, stored, *bytes);
  const tilebed_status status = compressed ? decompress(chosen, stored, *contents) : TILEBED_OK;
  if (status != TILEBED_OK) free(*contents);
  return status;
}

tilebed_status tb_fatbin_read_ptx(const void *fatbin, int arch, char **text) {
  const entry *best = NULL;
  for (const entry *ptx = NULL; (ptx = next_entry(fatbin, KIND_PTX, ptx));)
    if (runs_on(ptx, arch) && (!best || preference(ptx) > preference(best))) best = ptx;
  const char *suffix = arch >= 90 ? "a" : "";
  if (!best)
    return TB_FAIL(TILEBED_UNSUPPORTED,
                   "the simulator runs PTX, and this code has none for SM%d. Give nvcc `-gencode "
                   "arch=compute_%d%s,code=compute_%d%s` and not -rdc, or in CMake add %d%s-virtual to "
                   "CUDA_ARCHITECTURES",
                   arch, arch, suffix, arch, suffix, arch, suffix);

  size_t bytes;
  return read_contents(best, text, &bytes);
}

/* A cubin runs within its major version, from its own minor one on. */
uint32_t tb_fatbin_registers(const void *fatbin, int arch, const char *kernel) {
  const entry *best = NULL;
  for (const entry *cubin = NULL; (cubin = next_entry(fatbin, KIND_CUBIN, cubin));)
    if (runs_on(cubin, arch) && (int)cubin->arch / 10 == arch / 10 &&
        (!best || preference(cubin) > preference(best)))
      best = cubin;
  char *contents;
  size_t bytes;
  if (!best || read_contents(best, &contents, &bytes) != TILEBED_OK) return 0;
  const uint32_t registers = tb_cubin_registers(contents, bytes, kernel);
  free(contents);
  return registers;
}
