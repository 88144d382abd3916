#include "testbed/worker/foreign.h"

#include "base/error.h"
#include "testbed/cublas/subject.h"
#include "testbed/worker/cblas.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

const tb_hosted_subjects *tb_hosted;

static tilebed_status plugin_subject(const tb_settings *settings, int index, tilebed_subject *declared) {
  void *library;
  TB_TRY(tb_cuda_load(settings->library, settings->device, &library));
  const char *path = settings->cuda.file ? "the file" : settings->library;
  const tilebed_subject *const only[] = {dlsym(library, "tilebed_subject_under_test"), NULL};
  const tilebed_subject *const *list = dlsym(library, "tilebed_subjects_under_test");
  TB_REQUIRE(list || only[0], "%s does not export tilebed_subject_under_test; %ssee tilebed/subject.h", path,
             settings->cuda.file ? "give --call, or " : "");
  TB_REQUIRE(!list || !only[0],
             "%s exports both tilebed_subject_under_test and tilebed_subjects_under_test; keep one", path);
  if (!list) list = only;
  while (*list && index-- > 0) list++;
  const tilebed_subject *exported = *list;
  if (!exported) return TILEBED_UNSUPPORTED;
  if (exported->version != 1 && exported->version != TILEBED_SUBJECT_VERSION)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                   "%s: `version` is %d; set it to TILEBED_SUBJECT_VERSION, which is %d", path,
                   exported->version, TILEBED_SUBJECT_VERSION);
  *declared = (tilebed_subject){0};
  memcpy(declared, exported, exported->version == 1 ? offsetof(tilebed_subject, linear) : sizeof *declared);
  declared->version = TILEBED_SUBJECT_VERSION;
  return TILEBED_OK;
}

/* Subject number `index`; or in a BLAS, the one with this `symbol` where that is given. */
static tilebed_status declare(const tb_settings *settings, int index, const char *symbol,
                              tilebed_subject *declared) {
  if (tb_hosted) return tb_hosted->declare(index, declared);
  if (settings->origin == TB_FROM_CUBLAS) return tb_cublas_subject(index, declared);
  if (settings->origin == TB_FROM_PLUGIN) return plugin_subject(settings, index, declared);
  void *library = dlopen(settings->library, RTLD_NOW | RTLD_LOCAL);
  if (!library) return TB_FAIL(TILEBED_INVALID_ARGUMENT, "cannot load %s", dlerror());
  return symbol ? tb_blas_subject_named(library, symbol, declared)
                : tb_blas_subject(library, index, declared);
}

/* The declared name, less the control characters that would garble a report's lines. */
static void printable_name(const tilebed_subject *declared, char name[TB_NAME_BYTES]) {
  snprintf(name, TB_NAME_BYTES, "%s", declared->name && *declared->name ? declared->name : "subject");
  for (char *at = name; *at; ++at)
    if (iscntrl((unsigned char)*at)) *at = ' ';
}

static bool has_chosen_types(const tb_settings *settings, const tilebed_subject *declared) {
  const tb_types chosen = tb_domain_types(&settings->domain), own = tb_domain_types(declared);
  return !settings->domain.a || memcmp(&chosen, &own, sizeof own) == 0;
}

tilebed_status tb_foreign_name(const tb_settings *settings, int index, char name[TB_NAME_BYTES]) {
  tilebed_subject declared;
  for (int at = 0; index >= 0; index -= has_chosen_types(settings, &declared))
    TB_TRY(declare(settings, at++, NULL, &declared));
  printable_name(&declared, name);
  return TILEBED_OK;
}

tilebed_status tb_foreign_find(const tb_settings *settings, const char *name, tilebed_subject *declared) {
  const bool by_symbol = settings->origin == TB_FROM_CBLAS;
  for (int index = 0; declare(settings, index, by_symbol ? name : NULL, declared) == TILEBED_OK; ++index) {
    char candidate[TB_NAME_BYTES];
    printable_name(declared, candidate);
    if (!by_symbol && strcmp(candidate, name) != 0) continue;
    if (!has_chosen_types(settings, declared)) break;
    TB_TRY(tb_domain_check(declared));
    tb_domain_apply(declared, &settings->domain);
    return TILEBED_OK;
  }
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "the library has no subject %s", name);
}
