#include "args/gemm_args.h"

#include "base/error.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define REQUIRE_NOT_NEGATIVE(field) \
  TB_REQUIRE(p->field >= 0, #field " is %" PRId64 ", but must not be negative", (int64_t)p->field)

static tilebed_status check_enums(const tilebed_problem *p) {
  TB_REQUIRE_ENUM(p, a.type, TB_LAST_TYPE);
  TB_REQUIRE_ENUM(p, b.type, TB_LAST_TYPE);
  TB_REQUIRE_ENUM(p, d.type, TB_LAST_TYPE);
  TB_REQUIRE_ENUM(p, accumulator, TB_LAST_TYPE);
  TB_REQUIRE_ENUM(p, a.layout, TILEBED_INTERLEAVED_32);
  TB_REQUIRE_ENUM(p, b.layout, TILEBED_INTERLEAVED_32);
  TB_REQUIRE_ENUM(p, d.layout, TILEBED_INTERLEAVED_32);
  TB_REQUIRE_ENUM(p, activation, TILEBED_GELU_TANH);
  TB_REQUIRE_ENUM(p, math, TILEBED_MATH_SPLIT);
  TB_REQUIRE_ENUM(p, batch.kind, TILEBED_GROUPED);
  TB_REQUIRE_ENUM(p, choice.tiling, TILEBED_TILING_WIDE);
  return TILEBED_OK;
}

static tilebed_status check_counts(const tilebed_problem *p) {
  REQUIRE_NOT_NEGATIVE(m);
  REQUIRE_NOT_NEGATIVE(n);
  REQUIRE_NOT_NEGATIVE(k);
  REQUIRE_NOT_NEGATIVE(batch.count);
  REQUIRE_NOT_NEGATIVE(choice.split_k);
  TB_REQUIRE(p->batch.kind != TILEBED_SINGLE || p->batch.count <= 1,
             "batch.count is %" PRId64 ", but batch.kind is TILEBED_SINGLE", p->batch.count);
  TB_REQUIRE(p->batch.kind == TILEBED_GROUPED || !p->batch.groups,
             "batch.groups is set, but batch.kind is not TILEBED_GROUPED");
  TB_REQUIRE(!p->choice.kernel || *p->choice.kernel,
             "choice.kernel is empty, but must be a kernel's name or NULL");
  TB_REQUIRE(!p->epilogue.source ||
                 strnlen(p->epilogue.source, TILEBED_MOST_EPILOGUE_BYTES + 1) <= TILEBED_MOST_EPILOGUE_BYTES,
             "epilogue.source is longer than %d bytes", TILEBED_MOST_EPILOGUE_BYTES);
  return TILEBED_OK;
}

static tilebed_status scalar_bits(const char *name, const double *given, double otherwise,
                                  const void *on_device, tilebed_type type, uint64_t *bits) {
  const double value = given ? *given : otherwise;
  TB_REQUIRE(!given || !on_device, "%s and device_%s are both set, but only one may be", name, name);
  *bits = 0;
  if (type == TILEBED_S32) {
    TB_REQUIRE(value == trunc(value) && value >= INT32_MIN && value <= INT32_MAX,
               "%s is %g, but must be a whole number that s32 holds where D is s32", name, value);
    *bits = (uint32_t)(int32_t)value;
  } else if (type == TILEBED_F32) {
    const float rounded = (float)value;
    if (rounded != 0) memcpy(bits, &rounded, sizeof rounded);
  } else if (value != 0) {
    memcpy(bits, &value, sizeof value);
  }
  return TILEBED_OK;
}

static tilebed_status take_scalars(tb_gemm_args *args) {
  tilebed_problem *p = &args->problem;
  const tilebed_type type = tb_scalar_type(tb_types_of(p));
  TB_TRY(scalar_bits("alpha", p->alpha, 1, p->device_alpha, type, &args->alpha_bits));
  TB_TRY(scalar_bits("beta", p->beta, 0, p->device_beta, type, &args->beta_bits));
  p->alpha = p->beta = NULL;
  if (type != TILEBED_S32) return TILEBED_OK;
  TB_REQUIRE(!p->scale_a.data && !p->scale_b.data,
             "scale_%s is set, but an s32 D never passes through a float; ask for an f32 D",
             p->scale_a.data ? "a" : "b");
  TB_REQUIRE(p->activation <= TILEBED_RELU,
             "activation is %s, but an s32 D never passes through a float; ask for an f32 D",
             p->activation == TILEBED_SILU ? "SiLU" : "GELU");
  return TILEBED_OK;
}

tilebed_status tb_gemm_args_make(const tilebed_problem *problem, tb_gemm_args *args) {
  TB_REQUIRE(problem, "problem is NULL");
  TB_TRY(check_enums(problem));
  TB_TRY(check_counts(problem));
  const tb_types types = tb_types_with_defaults(tb_types_of(problem));
  TB_TRY(tb_types_check(types));
  TB_TRY(tb_layouts_check(types, problem->a.layout, problem->b.layout, problem->d.layout));
  TB_REQUIRE(problem->d.layout != TILEBED_INTERLEAVED_32 || problem->batch.kind == TILEBED_SINGLE,
             "d.layout is interleaved, so batch.kind must be TILEBED_SINGLE");

  tilebed_problem *p = &args->problem;
  *p = *problem;
  p->a.type = types.a, p->b.type = types.b, p->d.type = types.d, p->accumulator = types.accumulator;
  if (p->batch.kind == TILEBED_SINGLE) p->batch.count = 1;
  args->empty = !p->batch.count || (p->batch.kind != TILEBED_GROUPED && (!p->m || !p->n));
  TB_TRY(take_scalars(args));
  args->reads_a = args->reads_b = !args->empty && args->alpha_bits;
  args->reads_c = args->beta_bits || p->device_beta;
  args->writes_d = true;
  return TILEBED_OK;
}
