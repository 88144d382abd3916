/* One run of NVRTC. Its only inputs are the embedded sources and the options made here. */
#include "compile/nvrtc.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "compile/report.h"
#include "compile/user_epilogue.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const common_options[] = {
    "--fmad=false", /* no contraction: a kernel rounds exactly where its source says */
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
  const char *items[TB_COUNT(common_options) + 3];
  int count;
  char architecture[32];
} option_list;

static void make_options(const tb_nvrtc *nvrtc, int arch, bool assemble, option_list *options) {
  const char **next = mempcpy(options->items, common_options, sizeof common_options);
  snprintf(options->architecture, sizeof options->architecture, "-arch=%s_%d%s", assemble ? "sm" : "compute",
           arch, arch == 90 ? "a" : "");
  *next++ = options->architecture;
  const int version = tb_nvrtc_version(nvrtc);
  if (version >= 1204) *next++ = "--minimal";
  /* NVRTC's own cache would start the driver, and on a hit it leaves out the assembler's report. */
  if (version >= 1209) *next++ = "--no-cache";
  options->count = (int)(next - options->items);
}

/* NVRTC opens its library of built-ins by file name alone. That fails where its folder is not on the
 * loader's path, unless the library is loaded already. */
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

/* A define of one letter and its space become 12 bytes. */
enum { UNIT_BYTES = 6 * TB_DEFINES_BYTES + PATH_MAX };

/* The translation unit includes the user's epilogue, defines the program's macros, and includes its file. In
 * that order, nothing of ours is visible to the user's code. */
static void write_unit(const tb_program *program, int arch, char text[UNIT_BYTES]) {
  char *end = text;
  if (tb_program_source(program, TB_USER_EPILOGUE_FILE))
    end = stpcpy(end, "#include \"" TB_USER_EPILOGUE_FILE "\"\n");
  for (const char *define = program->defines; *(define += strspn(define, " "));) {
    const size_t length = strcspn(define, " "), name_length = strcspn(define, "= ");
    end = mempcpy(stpcpy(end, "#define "), define, name_length);
    end = length == name_length
              ? stpcpy(end, " 1")
              : mempcpy(stpcpy(end, " "), define + name_length + 1, length - name_length - 1);
    *end++ = '\n';
    define += length;
  }
  snprintf(end, (size_t)(text + UNIT_BYTES - end), "#define TARGET_ARCH %d\n#include \"%s\"\n", arch,
           program->file);
}

static tilebed_status create_unit(const tb_nvrtc *nvrtc, const tb_program *program, int arch,
                                  nvrtcProgram *unit) {
  if (!tb_program_source(program, program->file))
    return TB_FAIL(TILEBED_COMPILE_ERROR, "there is no kernel source named %s", program->file);
  char text[UNIT_BYTES];
  write_unit(program, arch, text);
  const size_t most = program->overlay.count + tb_kernel_sources.count;
  const char **names = calloc(2 * most, sizeof *names);
  if (!names) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
  const char **texts = names + most;
  const tb_source_set visible = tb_program_embedded_sources(program);
  int count = 0;
  for (size_t i = 0; i < most; i++) {
    const tb_source *file = i < program->overlay.count ? &program->overlay.files[i]
                                                       : &tb_kernel_sources.files[i - program->overlay.count];
    const bool hidden = tb_program_source(program, file->name) != file->text;
    if (hidden || (i >= program->overlay.count && !tb_has_source(&visible, i - program->overlay.count)))
      continue;
    names[count] = file->name;
    texts[count++] = file->text;
  }
  const nvrtcResult result = nvrtc->calls.nvrtcCreateProgram(unit, text, "unit", count, texts, names);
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
  make_options(nvrtc, arch, binary != NULL, &options);
  const tilebed_status status =
      status_of(nvrtc, nvrtc->calls.nvrtcCompileProgram(unit, options.count, options.items));
  size_t log_bytes;
  TB_TRY(fetch(nvrtc, unit, nvrtc->calls.nvrtcGetProgramLogSize, nvrtc->calls.nvrtcGetProgramLog, log,
               &log_bytes));
  const char *users_error = status == TILEBED_OK ? NULL : tb_epilogue_error_in(*log);
  if (users_error) return TB_FAIL(status, "%s", users_error);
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
  TB_TRY(create_unit(nvrtc, program, arch, &unit));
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
