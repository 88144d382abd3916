#include "args/accesses.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "config/config.h"

#include <inttypes.h>
#include <string.h>

/* `shape` counts elements of `bytes` bytes. With `all` NULL, only checks its size. */
static tilebed_status add_access(tb_accesses *all, const char *name, const void *data, int bytes,
                                 tb_region shape) {
  if (!shape.lines || !shape.line_bytes || !shape.matrices) return TILEBED_OK;
  TB_REQUIRE(data, "%s is NULL, but the problem needs it", name);
  TB_REQUIRE(!all || ((uintptr_t)data & (uintptr_t)(bytes - 1)) == 0,
             "%s is %p, but must be a multiple of %d bytes", name, data, bytes);
  tb_region region = {.first = (uintptr_t)data, .lines = shape.lines, .matrices = shape.matrices};
  TB_REQUIRE(!__builtin_mul_overflow(shape.line_bytes, bytes, &region.line_bytes) &&
                 !__builtin_mul_overflow(shape.stride, bytes, &region.stride) &&
                 !__builtin_mul_overflow(shape.matrix_stride, bytes, &region.matrix_stride) &&
                 tb_region_span(&region) >= 0,
             "%s would overflow the address space: %" PRId64 " lines of %" PRId64 " with ld %" PRId64
             ", %" PRId64 " times with batch_stride %" PRId64,
             name, shape.lines, shape.line_bytes, shape.stride, shape.matrices, shape.matrix_stride);
  if (all) all->list[all->count++] = (tb_access){all->part, name, region};
  return TILEBED_OK;
}

tilebed_status tb_accesses_add_array(tb_accesses *all, const char *name, const void *data, int bytes,
                                     int64_t count) {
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

static tilebed_status take_matrix(tb_accesses *all, const tilebed_batch *batch, matrix x) {
  const bool row_major = x.layout == TILEBED_ROW_MAJOR, interleaved = x.layout == TILEBED_INTERLEAVED_32;
  int64_t lines = row_major ? x.rows : x.columns, length = row_major ? x.columns : x.rows;
  if (interleaved) { /* a line is a panel of 32 columns, or for B of 32 rows */
    const bool is_b = x.name[0] == 'b';
    lines = tb_divide_up(is_b ? x.rows : x.columns, 32);
    length = TB_MIN(is_b ? x.columns : x.rows, INT64_MAX / 32) * 32;
  }
  const int64_t per_byte = tb_alignment_in_elements(x.type, 0);
  if (!*x.ld) *x.ld = tb_round_up(TB_MIN(length, INT64_MAX - per_byte + 1), per_byte);
  if (batch->kind != TILEBED_STRIDED || batch->count == 1) *x.batch_stride = 0;
  TB_REQUIRE(*x.ld >= length, "%c.ld is %" PRId64 ", but must be at least %" PRId64 ", the length of %s",
             x.name[0], *x.ld, length, interleaved ? "a panel" : "its contiguous rows or columns");
  TB_REQUIRE(*x.batch_stride >= 0, "%c.batch_stride is %" PRId64 ", but must not be negative", x.name[0],
             *x.batch_stride);
  TB_REQUIRE((*x.ld | *x.batch_stride) % per_byte == 0,
             "%c.ld is %" PRId64 " and its batch_stride %" PRId64
             ", but in %s both must be multiples of %" PRId64 ", so that rows start on whole bytes",
             x.name[0], *x.ld, *x.batch_stride, tb_type_name(x.type), per_byte);
  if (!x.used || !lines || !length) return TILEBED_OK;
  const tb_region shape = {
      0, tb_divide_up(length, per_byte), lines, *x.ld / per_byte, batch->count, *x.batch_stride / per_byte};
  const int bytes = tb_type_bytes(x.type) * (1 + all->is_complex);
  if (batch->kind != TILEBED_ARRAY) return add_access(all, x.name, x.data, bytes, shape);
  /* The matrices' addresses are on the device, but their sizes must be sane. */
  TB_TRY(tb_accesses_add_array(all, x.name, x.data, sizeof(void *), batch->count));
  return add_access(NULL, x.name, x.data, bytes, shape);
}

static tilebed_status take_vector(tb_accesses *all, const tilebed_problem *p, const char *name,
                                  tilebed_vector *v) {
  if (!v->data) return TILEBED_OK;
  const bool is_bias = v == &p->bias;
  const tilebed_type scalar = tb_scalar_type(tb_types_of(p)), usual = is_bias ? p->d.type : scalar;
  if (!v->type) v->type = usual;
  if (!v->axis) v->axis = is_bias ? TILEBED_PER_COLUMN : TILEBED_PER_TENSOR;
  TB_REQUIRE(v->type == usual || v->type == scalar, "%s.type is %s, but must be %s%s%s", name,
             (unsigned)v->type <= TB_LAST_TYPE ? tb_type_name(v->type) : "no type", tb_type_name(usual),
             usual == scalar ? "" : " or ", usual == scalar ? "" : tb_type_name(scalar));
  TB_REQUIRE((unsigned)v->axis <= TILEBED_PER_COLUMN, "%s.axis is %d, but must be a tilebed_axis", name,
             (int)v->axis);
  TB_REQUIRE(v->batch_stride >= 0, "%s.batch_stride is %" PRId64 ", but must not be negative", name,
             v->batch_stride);
  int64_t length = v->axis == TILEBED_PER_TENSOR ? 1 : v->axis == TILEBED_PER_ROW ? p->m : p->n;
  if (p->batch.kind == TILEBED_GROUPED) length = 1; /* m and n are only hints */
  return add_access(all, name, v->data, tb_type_bytes(v->type),
                    (tb_region){0, length, 1, length, p->batch.count, v->batch_stride});
}

static tilebed_status take_matrices(tb_accesses *all, tb_gemm_args *args) {
  tilebed_problem *p = &args->problem;
  if (p->batch.kind == TILEBED_GROUPED)
    return tb_accesses_add_array(all, "batch.groups", p->batch.groups, sizeof(int64_t),
                                 TB_MIN(p->batch.count, INT32_MAX) *
                                     (int64_t)(sizeof(tilebed_group) / sizeof(int64_t)));
  const matrix matrices[] = {
      {"d.data", p->d.data, p->d.type, p->d.layout, p->m, p->n, &p->d.ld, &p->d.batch_stride, args->writes_d},
      {"a.data", p->a.data, p->a.type, p->a.layout, p->m, p->k, &p->a.ld, &p->a.batch_stride, args->reads_a},
      {"b.data", p->b.data, p->b.type, p->b.layout, p->k, p->n, &p->b.ld, &p->b.batch_stride, args->reads_b},
      {"c.data", p->c.data, p->d.type, p->d.layout, p->m, p->n, &p->c.ld, &p->c.batch_stride, args->reads_c}};
  for (size_t i = 0; i < TB_COUNT(matrices); i++) TB_TRY(take_matrix(all, &p->batch, matrices[i]));
  return TILEBED_OK;
}

tilebed_status tb_accesses_add_gemm(tb_accesses *all, tb_gemm_args *args) {
  tilebed_problem *p = &args->problem;
  const int bytes = tb_type_bytes(tb_scalar_type(tb_types_of(p)));
  TB_TRY(take_matrices(all, args));
  TB_TRY(take_vector(all, p, "scale_a", &p->scale_a));
  TB_TRY(take_vector(all, p, "scale_b", &p->scale_b));
  TB_TRY(take_vector(all, p, "bias", &p->bias));
  TB_TRY(tb_accesses_add_array(all, "device_alpha", p->device_alpha, bytes, p->device_alpha != NULL));
  return tb_accesses_add_array(all, "device_beta", p->device_beta, bytes, p->device_beta != NULL);
}

static bool is_of(const tb_access *access, char matrix) {
  return access->name[0] == matrix && access->name[1] == '.';
}

static tilebed_status check_writes_alone(const tb_accesses *all, const tb_access *written) {
  TB_REQUIRE(!tb_region_overlaps_itself(&written->region),
             "%sd.batch_stride is too short: the batch's matrices of D overlap each other", written->part);
  for (const tb_access *other = all->list; other < all->list + all->count; other++) {
    const bool own_c = is_of(other, 'c') && is_of(written, 'd') && other->part == written->part;
    const bool in_place = own_c && memcmp(&other->region, &written->region, sizeof other->region) == 0;
    TB_REQUIRE(other == written || in_place || !tb_regions_overlap(&written->region, &other->region),
               "%s%s overlaps %s%s, but may share memory with nothing else%s", written->part, written->name,
               other->part, other->name, own_c ? ", unless C is D with the same ld and batch_stride" : "");
  }
  return TILEBED_OK;
}

tilebed_status tb_accesses_check_writes(tb_accesses *all, const tilebed_problem *p) {
  for (int i = 0; i < all->count && tb_is_strided(p->batch.kind); i++)
    if (is_of(&all->list[i], 'd')) TB_TRY(check_writes_alone(all, &all->list[i]));
  if (!p->workspace_bytes) return TILEBED_OK;
  TB_REQUIRE((uintptr_t)p->workspace % 256 == 0, "%sworkspace is %p, but must be a multiple of 256",
             all->part, p->workspace);
  TB_TRY(tb_accesses_add_array(all, "workspace", p->workspace, 1,
                               (int64_t)TB_MIN(p->workspace_bytes, INT64_MAX)));
  return check_writes_alone(all, &all->list[all->count - 1]);
}
