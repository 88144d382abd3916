#include "precompile/precompile.h"

#include "base/error.h"
#include "compile/parallel.h"
#include "dispatch/catalogue.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  tb_compile_job *jobs;
  size_t count;
} job_list;

typedef struct {
  job_list *list;
  const char *word;
  int arch;
  bool matched;
  tilebed_status status;
} search;

static void add_program(search *found, const tb_config *config, tb_phase phase) {
  tb_program program;
  tb_block_shape block;
  if (!tb_config_phase(config, phase, &program, &block)) return;
  job_list *list = found->list;
  for (const tb_compile_job *job = list->jobs; job < list->jobs + list->count; job++)
    if (job->arch == found->arch && strcmp(job->program.file, program.file) == 0 &&
        strcmp(job->program.entry, program.entry) == 0 && strcmp(job->program.defines, program.defines) == 0)
      return;
  tb_compile_job *jobs = realloc(list->jobs, (list->count + 1) * sizeof *jobs);
  if (!jobs) {
    found->status = TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
    return;
  }
  list->jobs = jobs;
  jobs[list->count++] = (tb_compile_job){.program = program, .arch = found->arch};
}

static void add_kernel(const char *name, search *found) {
  tb_config config;
  if (found->status == TILEBED_OK) found->status = tb_config_parse(name, &config);
  if (found->status != TILEBED_OK) return;
  if (tb_config_runs_on(&config, &(tb_device_info){.arch = found->arch, .shared_bytes_per_block = INT_MAX}))
    return;
  found->matched = true;
  for (tb_phase phase = 0; phase < TB_PHASES; phase++) add_program(found, &config, phase);
}

static void add_kernel_if_it_matches(const char *name, void *context) {
  search *found = context;
  if (fnmatch(found->word, name, FNM_CASEFOLD) == 0) add_kernel(name, found);
}

/* `archs` ends in 0. A word need not match in every architecture. */
static tilebed_status add_word(job_list *list, const char *word, const int *archs) {
  search found = {.list = list, .word = word};
  while ((found.arch = *archs++)) {
    if (strpbrk(word, "*?"))
      tb_catalogue_visit(found.arch, TB_CATALOGUE_ALL, add_kernel_if_it_matches, &found);
    else
      add_kernel(word, &found);
  }
  if (found.status != TILEBED_OK || found.matched) return found.status;
  return TB_FAIL(
      TILEBED_UNSUPPORTED,
      "'%s' matches no kernel for these architectures; `tilebed list --all-kernels` names them all", word);
}

static tilebed_status write_pack(const job_list *list, const char *path) {
  FILE *pack = fopen(path, "wbe");
  for (const tb_compile_job *job = list->jobs; pack && job < list->jobs + list->count; job++)
    tb_binary_add_to_pack(&job->binary, &job->program, job->arch, pack);
  const bool written = pack && !ferror(pack);
  if (pack && fclose(pack) == 0 && written) return TILEBED_OK;
  return TB_FAIL(TILEBED_COMPILE_ERROR, "cannot write %s: %s", path, strerror(errno));
}

/* The cache drops what it cannot write, and evicts early entries to make room for later ones. */
static tilebed_status check_cache(const job_list *list) {
  size_t lost = 0;
  for (const tb_compile_job *job = list->jobs; job < list->jobs + list->count; job++)
    lost += !tb_is_compiled(&job->program, job->arch);
  if (lost == 0) return TILEBED_OK;
  return TB_FAIL(
      TILEBED_COMPILE_ERROR,
      "the cache could not keep %zu of %zu programs; set TILEBED_CACHE_DIR to a writable folder with "
      "free space, or raise TILEBED_CACHE_MEGABYTES",
      lost, list->count);
}

tilebed_status tb_precompile(const tb_precompile_options *options, tb_precompiled *summary) {
  job_list list = {0};
  tilebed_status status = TILEBED_OK;
  for (char *const *word = options->kernels; status == TILEBED_OK && *word; word++)
    status = add_word(&list, *word, options->archs);
  if (status == TILEBED_OK) status = tb_compile_all(list.jobs, list.count, options->threads);
  if (status == TILEBED_OK) status = options->pack ? write_pack(&list, options->pack) : check_cache(&list);
  *summary = (tb_precompiled){.programs = list.count};
  for (size_t i = 0; i < list.count; i++) {
    summary->bytes += list.jobs[i].binary.bytes;
    tb_binary_free(&list.jobs[i].binary);
  }
  free(list.jobs);
  return status;
}
