#include "testbed/worker/foreign.h"

#include "base/error.h"
#include "testbed/cublas/subject.h"
#include "testbed/worker/cblas.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static tilebed_status plugin_subject(void *library, const char *path, int index, tilebed_subject *declared) {
  const tilebed_subject *exported = dlsym(library, "tilebed_subject_under_test");
  if (!exported)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                   "%s does not export tilebed_subject_under_test; see tilebed/subject.h", path);
  if (exported->version != TILEBED_SUBJECT_VERSION)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                   "%s: `version` is %d; set it to TILEBED_SUBJECT_VERSION, which is %d", path,
                   exported->version, TILEBED_SUBJECT_VERSION);
  *declared = *exported;
  return index == 0 ? TILEBED_OK : TILEBED_UNSUPPORTED;
}

static tilebed_status declare(const tb_settings *settings, int index, tilebed_subject *declared) {
  if (settings->origin == TB_FROM_CUBLAS) return tb_cublas_subject(index, declared);
  void *library = dlopen(settings->library, RTLD_NOW | RTLD_LOCAL);
  if (!library) return TB_FAIL(TILEBED_INVALID_ARGUMENT, "cannot load %s", dlerror());
  if (settings->origin == TB_FROM_PLUGIN) return plugin_subject(library, settings->library, index, declared);
  const tilebed_status status = tb_cblas_subject(library, index, declared);
  if (status == TILEBED_OK || index > 0) return status;
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "%s exports neither cblas_sgemm nor cblas_dgemm",
                 settings->library);
}

/* The declared name, less the control characters that would garble a report's lines. */
static void printable_name(const tilebed_subject *declared, char name[TB_NAME_BYTES]) {
  snprintf(name, TB_NAME_BYTES, "%s", declared->name && *declared->name ? declared->name : "subject");
  for (char *at = name; *at; ++at)
    if (iscntrl((unsigned char)*at)) *at = ' ';
}

tilebed_status tb_foreign_name(const tb_settings *settings, int index, char name[TB_NAME_BYTES]) {
  tilebed_subject declared;
  TB_TRY(declare(settings, index, &declared));
  printable_name(&declared, name);
  return TILEBED_OK;
}

tilebed_status tb_foreign_find(const tb_settings *settings, const char *name, tilebed_subject *declared) {
  for (int index = 0; declare(settings, index, declared) == TILEBED_OK; ++index) {
    char candidate[TB_NAME_BYTES];
    printable_name(declared, candidate);
    if (strcmp(candidate, name) == 0) return TILEBED_OK;
  }
  return TB_FAIL(TILEBED_INVALID_ARGUMENT, "the library no longer has the subject %s", name);
}
