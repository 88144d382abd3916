/* The public calls on a handle, other than products. */
#include "api/handle.h"

#include "api/open_device.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "compile/parallel.h"
#include "dispatch/catalogue.h"
#include "dispatch/launch_cache.h"
#include "dispatch/plan_cache.h"

#include <stdlib.h>
#include <string.h>

static tilebed_status open_device(tilebed_options options, tb_device **device) {
  const char *pdl = getenv("TILEBED_PDL");
  if (!pdl || !*pdl) pdl = "1";
  TB_REQUIRE(strcmp(pdl, "0") == 0 || strcmp(pdl, "1") == 0, "TILEBED_PDL is \"%.64s\", but must be 0 or 1",
             pdl);
  TB_TRY(tb_device_open(options.device, device));
  (*device)->pdl_disabled = options.disable_pdl || *pdl == '0';
  return TILEBED_OK;
}

static tilebed_status read_threads_ahead(int *threads) {
  enum { USUAL_MOST = 15, MOST = 255 };
  const char *text = getenv("TILEBED_COMPILE_AHEAD");
  *threads = TB_MIN(tb_usable_cores() - 1, USUAL_MOST);
  if (!text || !*text) return TILEBED_OK;
  char *end;
  const long number = strtol(text, &end, 10);
  TB_REQUIRE(!*end && number >= 0 && number <= MOST,
             "TILEBED_COMPILE_AHEAD is \"%.64s\", but must be a number of threads from 0 to %d", text, MOST);
  *threads = (int)number;
  return TILEBED_OK;
}

tilebed_status tilebed_create(tilebed_handle **handle, const tilebed_options *options) {
  TB_REQUIRE(handle, "handle is NULL");
  const tilebed_options asked = options ? *options : (tilebed_options){0};
  tilebed_handle *h = *handle = calloc(1, sizeof *h);
  if (!h) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "no host memory for a handle");
  h->launches = tb_launch_cache_create();
  tilebed_status status = tb_plan_cache_create(h) && h->launches
                              ? TILEBED_OK
                              : TB_FAIL(TILEBED_OUT_OF_MEMORY, "no host memory for a handle");
  if (status == TILEBED_OK && asked.tuning_file) status = tb_tuning_load(asked.tuning_file, &h->tuning);
  if (status == TILEBED_OK) status = read_threads_ahead(&h->threads_ahead);
  if (status == TILEBED_OK) status = open_device(asked, &h->device);
  if (status == TILEBED_OK) return status;
  tilebed_destroy(h);
  *handle = NULL;
  return status;
}

void tilebed_destroy(tilebed_handle *handle) {
  if (!handle) return;
  if (handle->device) handle->device->calls->close(handle->device);
  tb_plan_cache_destroy(handle);
  tb_memo_destroy(handle->launches);
  tb_tuning_free(handle->tuning);
  free(handle);
}

tb_device *tb_handle_device(const tilebed_handle *handle) { return handle->device; }
void tb_handle_set_overlay(tilebed_handle *handle, tb_sources overlay) { handle->overlay = overlay; }

tilebed_status tilebed_allocate(tilebed_handle *handle, void **memory, size_t bytes) {
  TB_REQUIRE(handle && memory, "%s is NULL", handle ? "memory" : "handle");
  *memory = NULL;
  tb_device *device;
  TB_TRY(tb_device_for_stream(handle->device, NULL, &device));
  return bytes ? device->calls->allocate(device, bytes, memory) : TILEBED_OK;
}

void tilebed_free(tilebed_handle *handle, void *memory) {
  if (!handle || !memory) return;
  tb_device *device;
  tb_device_for_stream(handle->device, NULL,
                       &device); /* after a failure it is the handle's, which serves too */
  device->calls->release(device, memory);
}

tilebed_status tilebed_copy(tilebed_handle *handle, void *to, const void *from, size_t bytes) {
  TB_REQUIRE(handle, "handle is NULL");
  if (!bytes) return TILEBED_OK;
  TB_REQUIRE(to && from, "%s is NULL", to ? "from" : "to");
  tb_device *device;
  TB_TRY(tb_device_for_stream(handle->device, NULL, &device));
  return device->calls->copy(device, to, from, bytes);
}

tilebed_status tilebed_synchronize(tilebed_handle *handle, void *stream) {
  TB_REQUIRE(handle, "handle is NULL");
  tb_device *device;
  TB_TRY(tb_device_for_stream(handle->device, stream, &device));
  return device->calls->synchronize(device, stream);
}

typedef struct {
  const tb_device_info *device;
  void (*visit)(const char *name, void *context);
  void *context;
} listing;

static void list_if_it_fits(const char *name, void *context) {
  const listing *l = context;
  tb_config config;
  if (tb_config_parse(name, &config) == TILEBED_OK && tb_config_runs_on(&config, l->device) == TILEBED_OK)
    l->visit(name, l->context);
}

void tilebed_list_kernels(const tilebed_handle *handle, void (*visit)(const char *name, void *context),
                          void *context) {
  if (!handle || !visit) return;
  listing l = {&handle->device->info, visit, context};
  tb_catalogue_visit(l.device->arch, TB_CATALOGUE_ALL, list_if_it_fits, &l);
}
