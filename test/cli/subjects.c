/* Even the names come from a worker process, because merely loading a library runs its code. */
#include "cli/subjects.h"

#include "testbed/worker/worker.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A file that exists is meant, even without a slash. Any other name is left to the loader's search. */
tilebed_status tb_set_origin(tb_settings *settings, tb_origin origin, const char *library) {
  TB_REQUIRE(settings->origin == TB_FROM_CASES,
             "give only one of --dispatcher, --cblas, --cublas, --subject and --cuda");
  settings->origin = origin;
  if (!library || realpath(library, settings->library)) return TILEBED_OK;
  TB_REQUIRE(*library && snprintf(settings->library, PATH_MAX, "%s", library) < PATH_MAX,
             "a library's name takes from 1 to %d characters", PATH_MAX - 1);
  return TILEBED_OK;
}

int tb_count_before_dashes(int argc, char *const *argv) {
  int count = 1;
  while (count < argc && strcmp(argv[count], "--") != 0) count++;
  return count;
}

void tb_take_nvcc_arguments(tb_settings *settings, int argc, char **argv, int own_count) {
  if (own_count == argc) return;
  if (settings->cuda.file) {
    argv[own_count] = NULL;
    settings->cuda.arguments = argv + own_count + 1;
  } else {
    memmove(argv + own_count, argv + own_count + 1, (size_t)(argc - own_count) * sizeof *argv);
  }
}

tilebed_status tb_build_subjects(tb_settings *settings) {
  TB_REQUIRE(settings->cuda.file || !settings->cuda.call,
             "--call needs --cuda, with the file that it calls into");
  if (!settings->cuda.file) return TILEBED_OK;
  return tb_cuda_build(&settings->cuda, tb_domain_types(&settings->domain), settings->device,
                       settings->library);
}

void tb_subject_names_free(tb_subject_names *list) {
  for (size_t i = 0; i < list->count; i++) free(list->names[i]);
  free(list->names);
}

static bool contains(const tb_subject_names *list, const char *name) {
  for (size_t i = 0; i < list->count; i++)
    if (strcmp(list->names[i], name) == 0) return true;
  return false;
}

static tilebed_status add(tb_subject_names *list, const char *name) {
  if (contains(list, name)) return TILEBED_OK;
  char **names = reallocarray(list->names, list->count + 1, sizeof *names);
  if (names) list->names = names;
  if (!names || !(names[list->count] = strdup(name))) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of memory");
  list->count++;
  return TILEBED_OK;
}

static tilebed_status list_all(tb_worker *worker, tb_subject_names *all) {
  for (char name[TB_NAME_BYTES];;) {
    const tilebed_status status = tb_worker_name(worker, (int)all->count, name);
    if (status == TILEBED_UNSUPPORTED &&
        (all->count || worker->settings->origin != TB_FROM_CUBLAS || worker->settings->domain.a))
      return TILEBED_OK;
    if (status == TILEBED_DEVICE_ERROR)
      return TB_FAIL(status, "while loading the %s, %s",
                     worker->settings->origin == TB_FROM_PYTHON ? "function" : "library",
                     tilebed_last_error());
    TB_TRY(status);
    TB_REQUIRE(!contains(all, name), "two of the library's subjects are named '%s'", name);
    TB_TRY(add(all, name));
  }
}

static tilebed_status choose(tb_worker *worker, const tb_subject_names *all, const char *word,
                             tb_subject_names *chosen) {
  const tb_settings *settings = worker->settings;
  const bool blas = settings->origin == TB_FROM_CBLAS;
  if (contains(all, word) || (blas && tb_worker_open(worker, word) == TILEBED_OK)) return add(chosen, word);
  bool found = false;
  for (size_t i = 0; i < all->count; i++) {
    if (fnmatch(word, all->names[i], FNM_CASEFOLD) != 0) continue;
    found = true;
    TB_TRY(add(chosen, all->names[i]));
  }
  TB_REQUIRE(all->count || !settings->domain.a, "the library has no subject with the types of --types");
  TB_REQUIRE(all->count || !blas,
             "%s exports neither cblas_sgemm nor cblas_dgemm, nor sgemm_ or dgemm_, in any usual spelling; "
             "name its symbol after it",
             settings->library);
  return found ? TILEBED_OK
               : TB_FAIL(TILEBED_UNSUPPORTED, "the library has no subject that matches '%s'", word);
}

tilebed_status tb_choose_subjects(const tb_settings *settings, char *const *words, int interrupt,
                                  tb_subject_names *chosen) {
  static char *const everything[] = {"*", NULL};
  tb_worker worker = {.settings = settings, .interrupt = interrupt};
  tb_subject_names all = {0};
  tilebed_status status = list_all(&worker, &all);
  for (words = *words ? words : everything; status == TILEBED_OK && *words; words++)
    status = choose(&worker, &all, *words, chosen);
  tb_worker_kill(&worker);
  tb_subject_names_free(&all);
  return status;
}
