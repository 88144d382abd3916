/* One run of NVRTC. Its only inputs are the embedded sources and the options made here. */
#include "compile/nvrtc.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "compile/report.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const common_options[] = {
    "--fmad=false", /* a kernel rounds where its source says, as it does on the simulator */
    "--ftz=false",
    "--no-source-include",  /* never look in the current folder */
    "--generate-line-info", /* for the simulator's reports; the next option keeps it out of the cubin */
    "--ptxas-options=--suppress-debug-info",
    "--ptxas-options=--verbose",
};

void tb_nvrtc_digest_options(tb_digest *digest) {
  for (size_t i = 0; i < TB_COUNT(common_options); i++) tb_digest_add_text(digest, common_options[i]);
}

typedef struct {
  const char *items[TB_DEFINES_BYTES + 16];
  int count;
  char defines[TB_DEFINES_BYTES], architecture[32], target[32];
} option_list;

static void make_options(const tb_nvrtc *nvrtc, const tb_program *program, int arch, bool assemble,
                         option_list *options) {
  const char **next = mempcpy(options->items, common_options, sizeof common_options);
  snprintf(options->architecture, sizeof options->architecture, "-arch=%s_%d%s", assemble ? "sm" : "compute",
           arch, arch == 90 ? "a" : "");
  snprintf(options->target, sizeof options->target, "-DTARGET_ARCH=%d", arch);
  *next++ = options->architecture;
  *next++ = options->target;
  const int version = 100 * nvrtc->major + nvrtc->minor;
  if (version >= 1204) *next++ = "--minimal";
  /* NVRTC's own cache would start the driver, and on a hit it leaves out the assembler's report. */
  if (version >= 1209) *next++ = "--no-cache";
  memcpy(options->defines, program->defines, sizeof options->defines);
  for (char *rest = options->defines, *define; (define = strtok_r(rest, " ", &rest));) {
    *next++ = "-D";
    *next++ = define;
  }
  options->count = (int)(next - options->items);
}

/* NVRTC opens its library of built-ins by name alone, which fails off the loader's path unless it is loaded.
 */
static void load_builtins(const tb_nvrtc *nvrtc) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%.*slibnvrtc-builtins.so.%d.%d", (int)(basename(nvrtc->path) - nvrtc->path),
           nvrtc->path, nvrtc->major, nvrtc->minor);
  dlopen(path, RTLD_NOW);
}

static tilebed_status status_of(const tb_nvrtc *nvrtc, nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return TILEBED_OK;
  return TB_FAIL(result == NVRTC_ERROR_OUT_OF_MEMORY ? TILEBED_OUT_OF_MEMORY : TILEBED_COMPILE_ERROR,
                 "NVRTC failed: %s", nvrtc->calls.nvrtcGetErrorString(result));
}

static tilebed_status create_unit(const tb_nvrtc *nvrtc, const tb_program *program, nvrtcProgram *unit) {
  const char *text = tb_program_source(program, program->file);
  if (!text) return TB_FAIL(TILEBED_COMPILE_ERROR, "there is no kernel source named %s", program->file);
  const size_t most = program->overlay.count + tb_kernel_sources.count;
  const char **names = calloc(2 * most, sizeof *names);
  if (!names) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  const char **texts = names + most;
  int count = 0;
  for (size_t i = 0; i < most; i++) {
    const tb_source *file = i < program->overlay.count ? &program->overlay.files[i]
                                                       : &tb_kernel_sources.files[i - program->overlay.count];
    const bool hidden = tb_program_source(program, file->name) != file->text;
    if (hidden || strcmp(file->name, program->file) == 0) continue;
    names[count] = file->name;
    texts[count++] = file->text;
  }
  const nvrtcResult result = nvrtc->calls.nvrtcCreateProgram(unit, text, program->file, count, texts, names);
  free(names);
  return status_of(nvrtc, result);
}

/* The log, the PTX and the machine code are all fetched by asking for the size, and then for the bytes. */
static tilebed_status fetch(const tb_nvrtc *nvrtc, nvrtcProgram unit,
                            nvrtcResult (*measure)(nvrtcProgram, size_t *),
                            nvrtcResult (*get)(nvrtcProgram, char *), void **data, size_t *bytes) {
  TB_TRY(status_of(nvrtc, measure(unit, bytes)));
  *data = calloc(*bytes + 1, 1);
  if (!*data) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  return status_of(nvrtc, get(unit, *data));
}

static tilebed_status compile_unit(const tb_nvrtc *nvrtc, nvrtcProgram unit, const tb_program *program,
                                   int arch, void **log, void **ptx, tb_binary *binary) {
  option_list options;
  make_options(nvrtc, program, arch, binary != NULL, &options);
  const tilebed_status status =
      status_of(nvrtc, nvrtc->calls.nvrtcCompileProgram(unit, options.count, options.items));
  size_t log_bytes;
  TB_TRY(fetch(nvrtc, unit, nvrtc->calls.nvrtcGetProgramLogSize, nvrtc->calls.nvrtcGetProgramLog, log,
               &log_bytes));
  if (status != TILEBED_OK)
    return TB_FAIL(status, "%s does not compile for SM%d with %s:\n%s", program->file, arch,
                   *program->defines ? program->defines : "no defines",
                   log_bytes > 1 ? (char *)*log : tilebed_last_error());
  size_t ptx_bytes;
  if (ptx)
    TB_TRY(fetch(nvrtc, unit, nvrtc->calls.nvrtcGetPTXSize, nvrtc->calls.nvrtcGetPTX, ptx, &ptx_bytes));
  if (!binary) return TILEBED_OK;
  TB_TRY(tb_read_report(*log, program->entry, binary));
  return fetch(nvrtc, unit, nvrtc->calls.nvrtcGetCUBINSize, nvrtc->calls.nvrtcGetCUBIN, &binary->cubin,
               &binary->bytes);
}

tilebed_status tb_nvrtc_compile(const tb_nvrtc *nvrtc, const tb_program *program, int arch, char **ptx,
                                tb_binary *binary) {
  if (binary) *binary = (tb_binary){0};
  load_builtins(nvrtc);
  nvrtcProgram unit;
  TB_TRY(create_unit(nvrtc, program, &unit));
  void *log = NULL, *text = NULL;
  const tilebed_status status = compile_unit(nvrtc, unit, program, arch, &log, ptx ? &text : NULL, binary);
  if (status != TILEBED_OK && binary) tb_binary_free(binary);
  if (status == TILEBED_OK && ptx)
    *ptx = text;
  else
    free(text);
  free(log);
  nvrtc->calls.nvrtcDestroyProgram(&unit);
  return status;
}
