#include "testbed/core/subject.h"

#include "api/handle.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "testbed/core/geometry.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
  ALL_FEATURES = 2 * TILEBED_HAS_GELU_TANH - 1,
  BATCHING_FEATURES = TILEBED_HAS_STRIDED | TILEBED_HAS_ARRAY | TILEBED_HAS_GROUPED
};

tilebed_status tb_subject_run(const tb_subject *subject, const tb_call *call) {
  void *context = subject->declared.context;
  return call->op == TB_PLAIN_GEMM ? subject->declared.run(&call->parts[TB_MAIN], context)
                                   : subject->run_call(call, context);
}

static void fill_defaults(tb_subject *subject, const char *name) {
  tilebed_subject *declared = &subject->declared;
  const tb_types types = tb_domain_types(declared);
  snprintf(subject->name, sizeof subject->name, "%s", name);
  declared->name = NULL;
  declared->a = types.a;
  declared->b = types.b;
  declared->d = types.d;
  declared->accumulator = types.accumulator;
  if (!declared->layouts) declared->layouts = TB_ALL_LAYOUTS;
  if (!declared->max_size) declared->max_size = INT64_MAX;

  declared->m_multiple = TB_MAX(declared->m_multiple, 1);
  declared->n_multiple = TB_MAX(declared->n_multiple, 1);
  declared->k_multiple = TB_MAX(declared->k_multiple, 1);
}

tilebed_status tb_run_other_op(const tilebed_problem *problem, void *context) {
  (void)problem, (void)context;
  return TB_FAIL(TILEBED_UNSUPPORTED, "the subject is not a plain GEMM");
}

static void take_other_op(tb_subject *subject, const tb_op_subject_context *other) {
  subject->op = other->op;
  subject->options[0] = other->first_option;
  subject->run_call = other->run_call;
  subject->choose_call = other->choose_call;
  subject->check_call = other->check_call;
}

tilebed_status tb_subject_foreign(const tilebed_subject *declared, tb_device *device, tb_subject *subject) {
  TB_REQUIRE(declared->version == TILEBED_SUBJECT_VERSION,
             "version is %d, but must be TILEBED_SUBJECT_VERSION (%d)", declared->version,
             TILEBED_SUBJECT_VERSION);
  TB_REQUIRE(declared->run || tb_op_declared_by(declared), "run is NULL");
  TB_TRY(tb_domain_check(declared));
  *subject = (tb_subject){.declared = *declared, .device = declared->cuda ? device : NULL};
  fill_defaults(subject, declared->name ? declared->name : "subject");
  if ((subject->op = tb_op_declared_by(declared))) return tb_op_of(subject)->adopt(subject);
  if (declared->run == tb_run_other_op) take_other_op(subject, declared->context);
  for (int layouts = 0; layouts < 8; layouts++) {
    tb_problem problem = tb_problem_for(subject);
    tb_set_layouts(&problem, layouts);
    for (int axis = 0; axis < 3 && subject->declared.layouts >> layouts & 1; axis++)
      TB_REQUIRE(tb_size_rule_of(subject, &problem, axis).most > 0,
                 "max_size is %" PRId64 ", which leaves no %c that has its multiple and the alignment",
                 declared->max_size, "mnk"[axis]);
  }
  return TILEBED_OK;
}

/* ---- The library's own ---- */

static tilebed_status run_library(const tilebed_problem *problem, void *handle) {
  return tilebed_gemm(handle, problem);
}

static tilebed_status run_library_call(const tb_call *call, void *handle) {
  return tb_op_of(call)->run(handle, call, NULL);
}

static tb_subject library_subject(tilebed_handle *handle) {
  return (tb_subject){.declared = {.version = TILEBED_SUBJECT_VERSION,
                                   .run = run_library,
                                   .context = handle,
                                   .cuda = true,
                                   .features = ALL_FEATURES},
                      .device = tb_handle_device(handle),
                      .handle = handle,
                      .splits_k = true,
                      .run_call = run_library_call};
}

void tb_subject_dispatcher(tilebed_handle *handle, tb_subject *subject) {
  *subject = library_subject(handle);
  subject->is_dispatcher = true;
  subject->widest_intermediate = INT32_MAX;
  fill_defaults(subject, "dispatcher");
}

void tb_subject_kernel(tilebed_handle *handle, const tb_config *config, tb_subject *subject) {
  static const uint32_t batching[] = {[TILEBED_STRIDED] = TILEBED_HAS_STRIDED,
                                      [TILEBED_ARRAY] = TILEBED_HAS_ARRAY,
                                      [TILEBED_GROUPED] = TILEBED_HAS_GROUPED};
  const tb_kernel_traits traits = tb_config_traits(config);
  *subject = library_subject(handle);
  subject->is_simt = config->kind == TB_SIMT;
  subject->op = tb_op_of_kernel(config);
  subject->batching = config->batching;
  subject->interleaved = config->a_layout == TILEBED_INTERLEAVED_32;
  subject->conjugate_a = config->conjugate_a;
  subject->conjugate_b = config->conjugate_b;
  memcpy(subject->options, config->options, sizeof subject->options);
  subject->splits_k = traits.splits_k;
  subject->math = traits.math;
  subject->widest_intermediate = config->intermediate_n;
  tilebed_subject *declared = &subject->declared;
  declared->a = config->types.a;
  declared->b = config->types.b;
  declared->d = config->types.d;
  declared->accumulator = config->types.accumulator;
  declared->layouts = subject->interleaved
                          ? TILEBED_LAYOUTS(TILEBED_ROW_MAJOR, TILEBED_COLUMN_MAJOR, TILEBED_ROW_MAJOR)
                          : TILEBED_LAYOUTS(config->a_layout, config->b_layout, config->d_layout);
  declared->features = (ALL_FEATURES & ~BATCHING_FEATURES) | batching[traits.batching];
  declared->tile_m = config->tile.m;
  declared->tile_n = config->tile.n;
  declared->tile_k = config->tile.k;
  declared->stages = config->stages;
  char name[TB_NAME_BYTES];
  tb_config_name(config, name);
  fill_defaults(subject, name);
}
