/* `tilebed precompile`. */
#include "base/arithmetic.h"
#include "cli/command.h"
#include "compile/compile.h"
#include "plan/catalogue.h"

#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: tilebed precompile [OPTION...] NAME|PATTERN...\n"
    "Compiles kernels into the cache, with the small ones that repack and reduce for them, so that\n"
    "no first call waits. Patterns use * and ? on the kernels that the dispatcher can choose.\n\n"
    "  --arch LIST     compute capabilities, such as 80,90 (default: the device's)\n"
    "  --output FILE   also write them as a pack, which the build links in for TILEBED_KERNELS\n"
    "  --jobs N        threads (default: one for each core)\n";

enum { MOST_ARCHS = 16, MOST_THREADS = 256 };

typedef struct {
  tb_program program;
  tb_digest digest;
  int arch;
  tb_binary binary;
} job;

typedef struct {
  job *jobs;
  size_t count;
  atomic_size_t next;
  atomic_bool failed;
} job_list;

/* ---- Choosing ---- */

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
  const tb_digest digest = tb_program_digest(&program);
  for (size_t i = 0; i < list->count; i++)
    if (list->jobs[i].arch == found->arch && tb_digest_equal(list->jobs[i].digest, digest)) return;
  job *jobs = realloc(list->jobs, (list->count + 1) * sizeof *jobs);
  if (!jobs) {
    found->status = TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of host memory");
    return;
  }
  list->jobs = jobs;
  jobs[list->count++] = (job){.program = program, .digest = digest, .arch = found->arch};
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

static tilebed_status parse_archs(char *text, int archs[MOST_ARCHS + 1]) {
  int count = 0;
  for (char *word; (word = strtok_r(text, ",; ", &text));) {
    if (count == MOST_ARCHS)
      return TB_FAIL(TILEBED_INVALID_ARGUMENT, "--arch takes %d values at most", MOST_ARCHS);
    uint64_t arch;
    TB_TRY(tb_parse_arch("--arch", word, &arch));
    archs[count++] = (int)arch;
  }
  archs[count] = 0;
  return count ? TILEBED_OK : TB_FAIL(TILEBED_INVALID_ARGUMENT, "--arch names no architecture");
}

static tilebed_status find_arch_of_device(int *arch) {
  tb_device *device;
  TB_TRY(tb_device_open(tb_choose_device(NULL), &device));
  *arch = device->info.arch;
  device->calls->close(device);
  return TILEBED_OK;
}

/* ---- Compiling ---- */

static void *compile_jobs(void *argument) {
  job_list *list = argument;
  for (size_t i; !list->failed && (i = list->next++) < list->count;) {
    job *next = &list->jobs[i];
    if (tb_compile(&next->program, next->arch, &next->binary) != TILEBED_OK &&
        !atomic_exchange(&list->failed, true))
      tb_complain(TB_EXIT_FAILED, "%s", tilebed_last_error());
  }
  return NULL;
}

static void compile_all(job_list *list, size_t thread_count) {
  pthread_t threads[MOST_THREADS];
  size_t started = 0;
  while (started + 1 < thread_count && pthread_create(&threads[started], NULL, compile_jobs, list) == 0)
    started++;
  compile_jobs(list);
  while (started > 0) pthread_join(threads[--started], NULL);
}

static bool write_pack(const job_list *list, const char *path) {
  FILE *pack = fopen(path, "wb");
  if (!pack) return false;
  for (const job *done = list->jobs; done < list->jobs + list->count; done++)
    tb_binary_add_to_pack(&done->binary, &done->program, done->arch, pack);
  const bool written = !ferror(pack);
  return fclose(pack) == 0 && written;
}

static int precompile(job_list *list, size_t threads, const char *output) {
  compile_all(list, TB_MIN(TB_MIN(threads, list->count), MOST_THREADS));
  if (list->failed) return TB_EXIT_FAILED;
  if (output && !write_pack(list, output))
    return tb_complain(TB_EXIT_FAILED, "cannot write %s: %s", output, strerror(errno));
  size_t bytes = 0;
  for (size_t i = 0; i < list->count; i++) bytes += list->jobs[i].binary.bytes;
  printf("%zu programs compiled, %.1f MB\n", list->count, (double)bytes / 1e6);
  return TB_EXIT_PASSED;
}

int tb_precompile_main(int argc, char **argv) {
  static const struct option options[] = {{"arch", required_argument, NULL, 'a'},
                                          {"output", required_argument, NULL, 'o'},
                                          {"jobs", required_argument, NULL, 'j'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  int archs[MOST_ARCHS + 1] = {0};
  uint64_t threads = tb_core_count();
  const char *output = NULL;
  tilebed_status status = TILEBED_OK;
  for (int option; status == TILEBED_OK && (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
    switch (option) {
    case 'a': status = parse_archs(optarg, archs); break;
    case 'o': output = optarg; break;
    case 'j': status = tb_parse_count("--jobs", optarg, 1, MOST_THREADS, &threads); break;
    case 'h': fputs(help, stdout); return TB_EXIT_PASSED;
    default: return TB_EXIT_USAGE;
    }
  }
  if (status == TILEBED_OK && optind == argc)
    status = TB_FAIL(TILEBED_INVALID_ARGUMENT, "name the kernels to compile, such as '*_Gemm_bf16*'");
  if (status == TILEBED_OK && !archs[0]) status = find_arch_of_device(&archs[0]);

  job_list list = {0};
  for (int i = optind; status == TILEBED_OK && i < argc; i++) status = add_word(&list, argv[i], archs);
  const int exit_status = status == TILEBED_OK ? precompile(&list, threads, output) : tb_complain_of(status);
  for (size_t i = 0; i < list.count; i++) tb_binary_free(&list.jobs[i].binary);
  free(list.jobs);
  return exit_status;
}
