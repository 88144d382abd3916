#include "testbed/core/subject.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "plan/handle.h"

#include <inttypes.h>
#include <stdio.h>

enum {
  ALL_LAYOUTS = 0xff,
  ALL_LIMITS = 2 * TILEBED_ROUNDS_TWICE - 1,
  ALL_FEATURES = 2 * TILEBED_HAS_THREAD_SAFETY - 1,
  BATCHING_FEATURES = TILEBED_HAS_STRIDED | TILEBED_HAS_ARRAY | TILEBED_HAS_GROUPED,
  LARGEST_TILE = 1024
};

tb_types tb_subject_types(const tb_subject *subject) {
  const tilebed_subject *declared = &subject->declared;
  return tb_types_with_defaults((tb_types){declared->a, declared->b, declared->d, declared->accumulator});
}

tilebed_status tb_subject_run(const tb_subject *subject, const tb_job *job) {
  void *context = subject->declared.context;
  return job->family == TB_PLAIN ? subject->declared.run(&job->parts[TB_MAIN], context)
                                 : subject->run_job(job, context);
}

static void fill_defaults(tb_subject *subject, const char *name) {
  tilebed_subject *declared = &subject->declared;
  const tb_types types = tb_subject_types(subject);
  snprintf(subject->name, sizeof subject->name, "%s", name);
  declared->name = NULL;
  declared->a = types.a;
  declared->b = types.b;
  declared->d = types.d;
  declared->accumulator = types.accumulator;
  if (!declared->layouts) declared->layouts = ALL_LAYOUTS;
  if (!declared->max_size) declared->max_size = INT64_MAX;

  /* Without padding, only the sizes themselves can align the leading dimensions. */
  const int narrowest = TB_MIN(tb_type_bytes(types.a), tb_type_bytes(types.d));
  const int unit = declared->limits & TILEBED_ONLY_PACKED ? TB_MAX(declared->alignment / narrowest, 1) : 1;
  int32_t *multiples[] = {&declared->m_multiple, &declared->n_multiple, &declared->k_multiple};
  for (size_t i = 0; i < TB_COUNT(multiples); i++) {
    if (!*multiples[i]) *multiples[i] = 1;
    while (*multiples[i] % unit) *multiples[i] *= 2;
  }
}

static tilebed_status check_declaration(const tilebed_subject *declared) {
  if (declared->version != TILEBED_SUBJECT_VERSION)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "version is %d, but must be TILEBED_SUBJECT_VERSION (%d)",
                   declared->version, TILEBED_SUBJECT_VERSION);
  if (!declared->run) return TB_FAIL(TILEBED_INVALID_ARGUMENT, "run is NULL");
  const struct {
    const char *name;
    int64_t value, most;
  } fields[] = {
      {"a", declared->a, TB_LAST_TYPE},
      {"b", declared->b, TB_LAST_TYPE},
      {"d", declared->d, TB_LAST_TYPE},
      {"accumulator", declared->accumulator, TB_LAST_TYPE},
      {"layouts", declared->layouts, ALL_LAYOUTS},
      {"limits", declared->limits, ALL_LIMITS},
      {"features", declared->features, ALL_FEATURES},
      {"m_multiple", declared->m_multiple, LARGEST_TILE},
      {"n_multiple", declared->n_multiple, LARGEST_TILE},
      {"k_multiple", declared->k_multiple, LARGEST_TILE},
      {"alignment", declared->alignment, 256},
      {"max_size", declared->max_size, INT64_MAX},
      {"tile_m", declared->tile_m, LARGEST_TILE},
      {"tile_n", declared->tile_n, LARGEST_TILE},
      {"tile_k", declared->tile_k, LARGEST_TILE},
      {"stages", declared->stages, 32},
  };
  for (size_t i = 0; i < TB_COUNT(fields); i++)
    if (fields[i].value < 0 || fields[i].value > fields[i].most)
      return TB_FAIL(TILEBED_INVALID_ARGUMENT, "%s is %" PRId64 ", but must be from 0 to %" PRId64,
                     fields[i].name, fields[i].value, fields[i].most);
  if (declared->alignment & (declared->alignment - 1))
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "alignment is %d, but must be a power of two",
                   declared->alignment);
  return TILEBED_OK;
}

tilebed_status tb_subject_foreign(const tilebed_subject *declared, tb_device *device, tb_subject *subject) {
  TB_TRY(check_declaration(declared));
  *subject = (tb_subject){.declared = *declared, .device = declared->cuda ? device : NULL};
  fill_defaults(subject, declared->name ? declared->name : "subject");
  const tilebed_subject *filled = &subject->declared;
  const int multiple = TB_MAX(filled->m_multiple, TB_MAX(filled->n_multiple, filled->k_multiple));
  if (filled->max_size < multiple + filled->alignment)
    return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                   "max_size is %" PRId64 ", but the multiples and the alignment need at least %d",
                   filled->max_size, multiple + filled->alignment);
  return tb_types_check(tb_subject_types(subject));
}

/* ---- The library's own ---- */

static tilebed_status run_library(const tilebed_problem *problem, void *handle) {
  return tilebed_gemm(handle, problem);
}

static tilebed_status run_library_job(const tb_job *job, void *handle) { return tb_job_run(handle, job); }

static tb_subject library_subject(tilebed_handle *handle) {
  return (tb_subject){.declared = {.version = TILEBED_SUBJECT_VERSION,
                                   .run = run_library,
                                   .context = handle,
                                   .cuda = true,
                                   .features = ALL_FEATURES},
                      .device = tb_handle_device(handle),
                      .handle = handle,
                      .splits_k = true,
                      .run_job = run_library_job};
}

void tb_subject_dispatcher(tilebed_handle *handle, tb_subject *subject) {
  *subject = library_subject(handle);
  subject->is_dispatcher = true;
  subject->widest_middle = INT32_MAX;
  fill_defaults(subject, "dispatcher");
}

void tb_subject_kernel(tilebed_handle *handle, const tb_config *config, tb_subject *subject) {
  static const uint32_t batching[] = {[TILEBED_STRIDED] = TILEBED_HAS_STRIDED,
                                      [TILEBED_ARRAY] = TILEBED_HAS_ARRAY,
                                      [TILEBED_GROUPED] = TILEBED_HAS_GROUPED};
  *subject = library_subject(handle);
  subject->is_simt = config->kind == TB_SIMT;
  subject->operation = config->operation;
  subject->interleaved = config->a_layout == TILEBED_INTERLEAVED_32;
  subject->conjugate_a = config->conjugate_a;
  subject->conjugate_b = config->conjugate_b;
  subject->splits_k = !config->direct;
  subject->math = config->split && config->types.a == TILEBED_F32 ? TILEBED_MATH_SPLIT : TILEBED_MATH_PLAIN;
  subject->widest_middle = config->middle;
  tilebed_subject *declared = &subject->declared;
  declared->a = config->types.a;
  declared->b = config->types.b;
  declared->d = config->types.d;
  declared->accumulator = config->types.accumulator;
  declared->layouts = subject->interleaved
                          ? TILEBED_LAYOUTS(TILEBED_ROW_MAJOR, TILEBED_COLUMN_MAJOR, TILEBED_ROW_MAJOR)
                          : TILEBED_LAYOUTS(config->a_layout, config->b_layout, config->d_layout);
  declared->features =
      (ALL_FEATURES & ~BATCHING_FEATURES) | (config->split ? 0 : batching[tb_batching_of(config->operation)]);
  declared->tile_m = config->tile.m;
  declared->tile_n = config->tile.n;
  declared->tile_k = config->tile.k;
  declared->stages = config->stages;
  char name[TB_NAME_BYTES];
  tb_config_name(config, name);
  fill_defaults(subject, name);
}
