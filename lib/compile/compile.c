/* The one path from a program to machine code: the precompiled pack, then the disk cache, then NVRTC. The
 * first two store a binary as its cubin followed by a `summary`. */
#include "compile/compile.h"

#include "base/error.h"
#include "compile/cache.h"
#include "compile/nvrtc.h"
#include "compile/pack.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  int32_t registers, spill_bytes, serialised;
} summary;

/* Each changes whenever its stored form does. */
#define CUBIN_FORMAT "cubin 1"
#define PTX_FORMAT "ptx 1"

/* The pack's key. It leaves out NVRTC's version, because a precompiled kernel must be found without NVRTC. */
static tb_digest key_of(const tb_program *program, int arch, const char *format) {
  tb_digest key = tb_program_digest(program);
  tb_digest_add_text(&key, format);
  tb_digest_add(&key, &arch, sizeof arch);
  tb_nvrtc_digest_options(&key);
  return key;
}

static tb_digest with_compiler(tb_digest key, const tb_nvrtc *nvrtc) {
  const int64_t compiler[] = {nvrtc->major, nvrtc->minor, nvrtc->file_bytes};
  tb_digest_add(&key, compiler, sizeof compiler);
  return key;
}

static bool is_precompiled(const tb_program *program, int arch) {
  return tb_driver_takes_pack(arch) &&
         tb_pack_find(key_of(program, arch, CUBIN_FORMAT), &(const void *){NULL}, &(size_t){0});
}

static bool has_compiler(const tb_program *program, int arch) {
  return tb_nvrtc_find(arch, program->oldest_nvrtc, &(tb_nvrtc){0}) == TILEBED_OK;
}

/* A GPU runs the code of an earlier minor version. Every NVRTC that we take knows the architectures up to
 * SM90, so only later ones can need that. */
static int target_for(const tb_program *program, int arch) {
  const int family = arch - arch % 10;
  if (family <= 90 || family == arch || is_precompiled(program, arch) || has_compiler(program, arch))
    return arch;
  return is_precompiled(program, family) || has_compiler(program, family) ? family : arch;
}

/* Runs NVRTC and caches the PTX, with its terminating zero. */
static tilebed_status compile_and_cache_ptx(const tb_nvrtc *nvrtc, const tb_program *program, int arch,
                                            char **ptx, tb_binary *binary) {
  TB_TRY(tb_nvrtc_compile(nvrtc, program, arch, ptx, binary));
  tb_cache_write(with_compiler(key_of(program, arch, PTX_FORMAT), nvrtc), *ptx, strlen(*ptx) + 1);
  return TILEBED_OK;
}

tilebed_status tb_compile_ptx(const tb_program *program, int arch, char **ptx) {
  *ptx = NULL;
  arch = target_for(program, arch);
  tb_nvrtc nvrtc;
  TB_TRY(tb_nvrtc_find(arch, program->oldest_nvrtc, &nvrtc));
  tb_blob cached;
  if (!tb_cache_read(with_compiler(key_of(program, arch, PTX_FORMAT), &nvrtc), &cached))
    return compile_and_cache_ptx(&nvrtc, program, arch, ptx, NULL);
  *ptx = cached.data;
  return TILEBED_OK;
}

/* Takes over the blob's memory. */
static tb_binary from_stored(tb_blob stored) {
  summary facts;
  const size_t bytes = stored.bytes - sizeof facts;
  memcpy(&facts, (char *)stored.data + bytes, sizeof facts);
  return (tb_binary){stored.data, bytes, facts.registers, facts.spill_bytes, facts.serialised};
}

/* The blocks per multiprocessor in a kernel's launch bounds are an estimate. If they leave it so few
 * registers that it spills, it is compiled again with fewer, through MOST_BLOCKS. */
static tilebed_status compile_without_spills(const tb_nvrtc *nvrtc, const tb_program *program, int arch,
                                             tb_binary *binary) {
  char *ptx;
  TB_TRY(compile_and_cache_ptx(nvrtc, program, arch, &ptx, binary));
  free(ptx);
  for (int blocks = program->blocks_per_sm * 5 / 6; binary->spill_bytes && blocks > 0;
       blocks = blocks * 3 / 4) {
    tb_program relaxed = *program;
    tb_program_define_number(&relaxed, "MOST_BLOCKS", blocks);
    tb_binary_free(binary);
    TB_TRY(tb_nvrtc_compile(nvrtc, &relaxed, arch, NULL, binary));
  }
  return TILEBED_OK;
}

static tilebed_status compile_to_stored(const tb_nvrtc *nvrtc, const tb_program *program, int arch,
                                        tb_blob *stored) {
  tb_binary binary;
  TB_TRY(compile_without_spills(nvrtc, program, arch, &binary));
  const summary facts = {binary.registers, binary.spill_bytes, binary.serialised};
  stored->bytes = binary.bytes + sizeof facts;
  stored->data = realloc(binary.cubin, stored->bytes);
  if (!stored->data) {
    tb_binary_free(&binary);
    return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  }
  memcpy((char *)stored->data + binary.bytes, &facts, sizeof facts);
  return TILEBED_OK;
}

static tilebed_status read_or_compile(const tb_program *program, int arch, tb_digest key, tb_blob *stored) {
  tb_nvrtc nvrtc;
  TB_TRY(tb_nvrtc_find(arch, program->oldest_nvrtc, &nvrtc));
  key = with_compiler(key, &nvrtc);
  if (tb_cache_read(key, stored)) return TILEBED_OK;
  TB_TRY(compile_to_stored(&nvrtc, program, arch, stored));
  tb_cache_write(key, stored->data, stored->bytes);
  return TILEBED_OK;
}

static tilebed_status obtain(const tb_program *program, int arch, tb_blob *stored) {
  const tb_digest key = key_of(program, arch, CUBIN_FORMAT);
  const void *precompiled;
  if (!tb_driver_takes_pack(arch) || !tb_pack_find(key, &precompiled, &stored->bytes))
    return read_or_compile(program, arch, key, stored);
  stored->data = malloc(stored->bytes);
  if (!stored->data) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  memcpy(stored->data, precompiled, stored->bytes);
  return TILEBED_OK;
}

tilebed_status tb_compile(const tb_program *program, int arch, tb_binary *binary) {
  *binary = (tb_binary){0};
  tb_blob stored;
  TB_TRY(obtain(program, target_for(program, arch), &stored));
  *binary = from_stored(stored);
  return TILEBED_OK;
}

bool tb_is_compiled(const tb_program *program, int arch) {
  arch = target_for(program, arch);
  if (is_precompiled(program, arch)) return true;
  tb_nvrtc nvrtc;
  tb_blob stored;
  if (tb_nvrtc_find(arch, program->oldest_nvrtc, &nvrtc) != TILEBED_OK ||
      !tb_cache_read(with_compiler(key_of(program, arch, CUBIN_FORMAT), &nvrtc), &stored))
    return false;
  free(stored.data);
  return true;
}

/* The summary still follows the cubin in a binary's memory. */
void tb_binary_add_to_pack(const tb_binary *binary, const tb_program *program, int arch, FILE *pack) {
  tb_pack_append(pack, key_of(program, arch, CUBIN_FORMAT), binary->cubin, binary->bytes + sizeof(summary));
}

void tb_binary_free(tb_binary *binary) {
  free(binary->cubin);
  *binary = (tb_binary){0};
}
