/* NVRTC, NVIDIA's compiler, loaded when it is first needed. */
#ifndef TB_COMPILE_NVRTC_H
#define TB_COMPILE_NVRTC_H

#include "base/symbols.h"
#include "compile/compile.h"

#include <nvrtc.h>

// clang-format off
#define TB_NVRTC_CALLS(X)                                                                                    \
  X(nvrtcVersion) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) X(nvrtcGetErrorString)              \
  X(nvrtcCreateProgram) X(nvrtcCompileProgram) X(nvrtcDestroyProgram)                                        \
  X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)                      \
  X(nvrtcGetPTXSize) X(nvrtcGetPTX)
// clang-format on

typedef struct {
  struct {
    TB_NVRTC_CALLS(TB_SYMBOL_FIELD)
  } calls;
  int major, minor;
  const char *path;
  int64_t file_bytes; /* tells apart the patch releases of one version */
} tb_nvrtc;

static inline int tb_nvrtc_version(const tb_nvrtc *nvrtc) { return 100 * nvrtc->major + nvrtc->minor; }

/* The first NVRTC that compiles for `arch`, is no older than `oldest` (as tb_program.oldest_nvrtc) and no
 * newer than the driver. It looks among the colon-separated files of $TILEBED_NVRTC, or else among those that
 * the build found and those on the loader's path. */
tilebed_status tb_nvrtc_find(int arch, int oldest, tb_nvrtc *nvrtc);

/* Whether the driver can load what the build's own CUDA precompiled. A wheel of CUDA 13 may meet a driver of
 * CUDA 12, and must then compile with that version's NVRTC. */
bool tb_driver_takes_pack(int arch);

/* Adds to `digest` the options that every program is compiled with. */
void tb_nvrtc_digest_options(tb_digest *digest);

/* Runs NVRTC once. Either result may be NULL, and without `binary` the assembler does not run. The caller
 * frees `*ptx`. */
tilebed_status tb_nvrtc_compile(const tb_nvrtc *nvrtc, const tb_program *program, int arch, char **ptx,
                                tb_binary *binary);

#endif
