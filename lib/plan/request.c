#include "plan/request.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "plan/region.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define REQUIRE_ENUM(field, last)                                                                         \
  TB_REQUIRE((unsigned)p->field <= (unsigned)(last), #field " is %d, which is none of its type's values", \
             (int)p->field)
#define REQUIRE_NOT_NEGATIVE(field) \
  TB_REQUIRE(p->field >= 0, #field " is %" PRId64 ", but must not be negative", (int64_t)p->field)

/* Memory that the call reads or writes, under the name of its field. */
typedef struct {
  const char *name;
  tb_region region;
} access;

enum { MOST_ACCESSES = 12 };

typedef struct {
  access list[MOST_ACCESSES];
  int count;
} accesses;

static tilebed_status check_enums(const tilebed_problem *p) {
  REQUIRE_ENUM(a.type, TB_LAST_TYPE);
  REQUIRE_ENUM(b.type, TB_LAST_TYPE);
  REQUIRE_ENUM(d.type, TB_LAST_TYPE);
  REQUIRE_ENUM(accumulator, TB_LAST_TYPE);
  REQUIRE_ENUM(a.layout, TILEBED_COLUMN_MAJOR);
  REQUIRE_ENUM(b.layout, TILEBED_COLUMN_MAJOR);
  REQUIRE_ENUM(d.layout, TILEBED_COLUMN_MAJOR);
  REQUIRE_ENUM(activation, TILEBED_SILU);
  REQUIRE_ENUM(batch.kind, TILEBED_GROUPED);
  REQUIRE_ENUM(choice.tiling, TILEBED_TILING_WIDE);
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
  TB_REQUIRE(!p->choice.stream_k || !p->choice.split_k,
             "choice.split_k is %d, but must be 0 where choice.stream_k is set", p->choice.split_k);
  return TILEBED_OK;
}

/* ---- Scalars ---- */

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

static tilebed_status take_scalars(tb_request *r) {
  tilebed_problem *p = &r->problem;
  const tilebed_type type = tb_scalar_type(tb_types_of(p));
  TB_TRY(scalar_bits("alpha", p->alpha, 1, p->device_alpha, type, &r->alpha_bits));
  TB_TRY(scalar_bits("beta", p->beta, 0, p->device_beta, type, &r->beta_bits));
  p->alpha = p->beta = NULL;
  if (type != TILEBED_S32) return TILEBED_OK;
  TB_REQUIRE(!p->scale_a.data && !p->scale_b.data,
             "scale_%s is set, but an s32 D never passes through a float; ask for an f32 D",
             p->scale_a.data ? "a" : "b");
  TB_REQUIRE(p->activation <= TILEBED_RELU,
             "activation is %s, but an s32 D never passes through a float; ask for an f32 D",
             p->activation == TILEBED_GELU ? "GELU" : "SiLU");
  return TILEBED_OK;
}

/* ---- Memory ---- */

/* `shape` counts elements of `bytes` bytes. */
static tilebed_status add_access(accesses *all, const char *name, const void *data, int bytes,
                                 tb_region shape) {
  if (!shape.lines || !shape.line_bytes || !shape.matrices) return TILEBED_OK;
  TB_REQUIRE(data, "%s is NULL, but the problem needs it", name);
  TB_REQUIRE(((uintptr_t)data & (uintptr_t)(bytes - 1)) == 0, "%s is %p, but must be a multiple of %d bytes",
             name, data, bytes);
  tb_region region = {.first = (uintptr_t)data, .lines = shape.lines, .matrices = shape.matrices};
  TB_REQUIRE(!__builtin_mul_overflow(shape.line_bytes, bytes, &region.line_bytes) &&
                 !__builtin_mul_overflow(shape.stride, bytes, &region.stride) &&
                 !__builtin_mul_overflow(shape.matrix_stride, bytes, &region.matrix_stride) &&
                 tb_region_span(&region) >= 0,
             "%s would overflow the address space: %" PRId64 " lines of %" PRId64 " with ld %" PRId64
             ", %" PRId64 " times with batch_stride %" PRId64,
             name, shape.lines, shape.line_bytes, shape.stride, shape.matrices, shape.matrix_stride);
  all->list[all->count++] = (access){name, region};
  return TILEBED_OK;
}

static tilebed_status add_array(accesses *all, const char *name, const void *data, int bytes, int64_t count) {
  return add_access(all, name, data, bytes, (tb_region){0, count, 1, count, 1, 0});
}

typedef struct {
  const char *name; /* "a.data": its first letter names the matrix */
  const void *data;
  tilebed_type type;
  tilebed_layout layout;
  int64_t rows, columns;
  int64_t *ld, *batch_stride;
  bool used;
} matrix;

static tilebed_status take_matrix(accesses *all, const tilebed_batch *batch, matrix x) {
  const bool row_major = x.layout == TILEBED_ROW_MAJOR;
  const int64_t lines = row_major ? x.rows : x.columns, length = row_major ? x.columns : x.rows;
  if (!*x.ld) *x.ld = length;
  if (batch->kind != TILEBED_STRIDED || batch->count == 1) *x.batch_stride = 0;
  TB_REQUIRE(*x.ld >= length, "%c.ld is %" PRId64 ", but must be at least %" PRId64 ", the length of a %s",
             x.name[0], *x.ld, length, row_major ? "row" : "column");
  TB_REQUIRE(*x.batch_stride >= 0, "%c.batch_stride is %" PRId64 ", but must not be negative", x.name[0],
             *x.batch_stride);
  if (!x.used || !lines || !length) return TILEBED_OK;
  const tb_region shape = {0, length, lines, *x.ld, batch->count, *x.batch_stride};
  if (batch->kind != TILEBED_ARRAY) return add_access(all, x.name, x.data, tb_type_bytes(x.type), shape);
  accesses unknown = {.count =
                          0}; /* the matrices' addresses are on the device, but their sizes must be sane */
  TB_TRY(add_array(all, x.name, x.data, sizeof(void *), batch->count));
  return add_access(&unknown, x.name, x.data, tb_type_bytes(x.type), shape);
}

static tilebed_status take_vector(accesses *all, const tilebed_problem *p, const char *name,
                                  tilebed_vector *v) {
  if (!v->data) return TILEBED_OK;
  const bool is_bias = v == &p->bias;
  const tilebed_type scalar = tb_scalar_type(tb_types_of(p)), usual = is_bias ? p->d.type : scalar;
  if (!v->type) v->type = usual;
  if (!v->axis) v->axis = is_bias ? TILEBED_PER_COLUMN : TILEBED_PER_TENSOR;
  TB_REQUIRE(v->type == usual || v->type == scalar, "%s.type is %s, but must be %s%s%s", name,
             (unsigned)v->type <= TB_LAST_TYPE ? tb_type_name(v->type) : "no type", tb_type_name(usual),
             usual == scalar ? "" : " or ", usual == scalar ? "" : tb_type_name(scalar));
  TB_REQUIRE((unsigned)v->axis <= TILEBED_PER_COLUMN, "%s.axis is %d, which is none of its type's values",
             name, (int)v->axis);
  TB_REQUIRE(v->batch_stride >= 0, "%s.batch_stride is %" PRId64 ", but must not be negative", name,
             v->batch_stride);
  int64_t length = v->axis == TILEBED_PER_TENSOR ? 1 : v->axis == TILEBED_PER_ROW ? p->m : p->n;
  if (p->batch.kind == TILEBED_GROUPED) length = 1; /* m and n are only hints */
  return add_access(all, name, v->data, tb_type_bytes(v->type),
                    (tb_region){0, length, 1, length, p->batch.count, v->batch_stride});
}

static tilebed_status check_writes_alone(const accesses *all, const access *written) {
  TB_REQUIRE(!tb_region_overlaps_itself(&written->region),
             "d.batch_stride is too short: the batch's matrices of D overlap each other");
  for (const access *other = all->list; other < all->list + all->count; other++) {
    const bool in_place = other->name[0] == 'c' && written->name[0] == 'd' &&
                          memcmp(&other->region, &written->region, sizeof other->region) == 0;
    TB_REQUIRE(other == written || in_place || !tb_regions_overlap(&written->region, &other->region),
               "%s overlaps %s, but may share memory with nothing else%s", written->name, other->name,
               other->name[0] == 'c' ? ", unless C is D with the same ld and batch_stride" : "");
  }
  return TILEBED_OK;
}

/* D comes first in `all`. */
static tilebed_status take_matrices(accesses *all, tb_request *r) {
  tilebed_problem *p = &r->problem;
  if (p->batch.kind == TILEBED_GROUPED)
    return add_array(all, "batch.groups", p->batch.groups, sizeof(int64_t),
                     TB_MIN(p->batch.count, INT32_MAX) * (int64_t)(sizeof(tilebed_group) / sizeof(int64_t)));
  const bool product = !r->empty && r->alpha_bits, addend = r->beta_bits || p->device_beta;
  const matrix matrices[] = {
      {"d.data", p->d.data, p->d.type, p->d.layout, p->m, p->n, &p->d.ld, &p->d.batch_stride, true},
      {"a.data", p->a.data, p->a.type, p->a.layout, p->m, p->k, &p->a.ld, &p->a.batch_stride, product},
      {"b.data", p->b.data, p->b.type, p->b.layout, p->k, p->n, &p->b.ld, &p->b.batch_stride, product},
      {"c.data", p->c.data, p->d.type, p->d.layout, p->m, p->n, &p->c.ld, &p->c.batch_stride, addend}};
  for (size_t i = 0; i < TB_COUNT(matrices); i++) TB_TRY(take_matrix(all, &p->batch, matrices[i]));
  return TILEBED_OK;
}

static tilebed_status take_memory(tb_request *r) {
  tilebed_problem *p = &r->problem;
  const int scalar_bytes = tb_type_bytes(tb_scalar_type(tb_types_of(p)));
  accesses all;
  all.count = 0;
  TB_TRY(take_matrices(&all, r));
  TB_TRY(take_vector(&all, p, "scale_a", &p->scale_a));
  TB_TRY(take_vector(&all, p, "scale_b", &p->scale_b));
  TB_TRY(take_vector(&all, p, "bias", &p->bias));
  TB_TRY(add_array(&all, "device_alpha", p->device_alpha, scalar_bytes, p->device_alpha != NULL));
  TB_TRY(add_array(&all, "device_beta", p->device_beta, scalar_bytes, p->device_beta != NULL));
  if (r->empty) return TILEBED_OK;
  if (p->batch.kind <= TILEBED_STRIDED) TB_TRY(check_writes_alone(&all, all.list));
  if (!p->workspace_bytes) return TILEBED_OK;
  TB_REQUIRE((uintptr_t)p->workspace % 256 == 0, "workspace is %p, but must be a multiple of 256",
             p->workspace);
  TB_TRY(add_array(&all, "workspace", p->workspace, 1, (int64_t)TB_MIN(p->workspace_bytes, INT64_MAX)));
  return check_writes_alone(&all, &all.list[all.count - 1]);
}

tilebed_status tb_request_make(const tilebed_problem *problem, tb_request *r) {
  TB_REQUIRE(problem, "problem is NULL");
  TB_TRY(check_enums(problem));
  TB_TRY(check_counts(problem));
  const tb_types types = tb_types_with_defaults(tb_types_of(problem));
  TB_TRY(tb_types_check(types));

  tilebed_problem *p = &r->problem;
  *p = *problem;
  p->a.type = types.a, p->b.type = types.b, p->d.type = types.d, p->accumulator = types.accumulator;
  if (p->batch.kind == TILEBED_SINGLE) p->batch.count = 1;
  r->empty = !p->batch.count || (p->batch.kind != TILEBED_GROUPED && (!p->m || !p->n));
  TB_TRY(take_scalars(r));
  TB_TRY(take_memory(r));
  if (!r->alpha_bits) p->k = 0;
  return TILEBED_OK;
}
