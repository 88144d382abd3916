#include "linear/args.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"

#include <inttypes.h>

/* These keep the kernel's counts of rows, tiles and k tiles within 32 bits. */
enum { MOST_M = 1 << 27, MOST_N = 1 << 24, MOST_K = 1 << 19, WHOLE_SHIFT = 31 };
static const int64_t MOST_STRIDE = INT64_C(1) << 32, MOST_EXPERT_STRIDE = INT64_C(1) << 37;

#define REQUIRE_RANGE(field, least, most)                                                           \
  TB_REQUIRE((int64_t)p->field >= (least) && (int64_t)p->field <= (int64_t)(most),                  \
             #field " is %" PRId64 ", but must be from %" PRId64 " to %" PRId64, (int64_t)p->field, \
             (int64_t)(least), (int64_t)(most))

static bool is_among(tilebed_type type, unsigned set) {
  return (unsigned)type <= TB_LAST_TYPE && set >> type & 1;
}

static const char *name_of(tilebed_type type) { return is_among(type, ~1u) ? tb_type_name(type) : "no type"; }

tilebed_status tb_linear_check_types(tilebed_type x, tilebed_type w, tilebed_type y) {
  enum { E4M3 = 1 << TILEBED_E4M3 };
  TB_REQUIRE(is_among(x, TB_HALVES | E4M3), "x.type is %s, but must be f16, bf16 or e4m3", name_of(x));
  TB_REQUIRE(w == x || (x != TILEBED_E4M3 && is_among(w, TB_INT8 | TB_INT4 | E4M3 | 1 << TILEBED_E2M1)),
             "w.type is %s, but must be x's, %s%s", name_of(w), name_of(x),
             x == TILEBED_E4M3 ? "" : ", or s8, u8, e4m3, s4, u4 or e2m1");
  TB_REQUIRE(is_among(y, TB_HALVES | TB_F32 | E4M3), "y.type is %s, but must be f16, bf16, f32 or e4m3",
             name_of(y));
  return TILEBED_OK;
}

int tb_linear_group_bytes(const tb_linear_traits *t) { return t->groups * PACKED_ROWS * (2 + t->has_zeros); }

int tb_linear_packed_tile_bytes(const tb_linear_traits *t) {
  return PACKED_ROWS * PACKED_K * tb_type_bits(t->w) / 8 + tb_linear_group_bytes(t);
}

int64_t tb_linear_packed_tiles(const tb_linear_args *args) {
  const tilebed_linear_problem *p = &args->problem;
  return tb_linear_matrices(p) * args->traits.halves * tb_divide_up(p->n, PACKED_ROWS) *
         tb_divide_up(p->k, PACKED_K);
}

int64_t tb_linear_packed_bytes(const tb_linear_args *args) {
  return tb_linear_packed_tiles(args) * tb_linear_packed_tile_bytes(&args->traits);
}

int64_t tb_linear_checkpoint_zeros_bytes(const tb_linear_args *args) {
  const tilebed_linear_problem *p = &args->problem;
  const int64_t groups = p->w.scales.block_columns ? tb_divide_up(p->k, p->w.scales.block_columns) : 1;
  return groups * tb_round_up(tb_bytes_of(p->w.type, p->n * args->traits.halves), 4);
}

uint32_t tb_linear_packing_checksum(const tb_linear_args *args) {
  const tilebed_linear_problem *p = &args->problem;
  const tb_linear_traits *t = &args->traits;
  const int64_t values[] = {p->n,      p->k,      tb_linear_matrices(p), t->x, t->w,
                            t->halves, t->groups, t->has_zeros};
  uint32_t sum = 0;
  for (size_t i = 0; i < TB_COUNT(values); i++) sum = sum * 0x9e3779b1u + (uint32_t)values[i];
  return sum ? sum : 1;
}

/* ---- Scales ---- */

static bool has_blocks(const tilebed_scales *s, int rows, int columns) {
  return s->block_rows == rows && s->block_columns == columns;
}

#define REQUIRE_BLOCKS(name, s, condition, choices)                                                       \
  TB_REQUIRE(condition, name ".scales has blocks of %d x %d, but they must be " choices, (s)->block_rows, \
             (s)->block_columns)

tb_region tb_linear_scale_lines(const tilebed_scales *s, int64_t rows, int64_t columns) {
  const int64_t down = s->block_rows ? tb_divide_up(rows, s->block_rows) : 1,
                across = s->block_columns ? tb_divide_up(columns, s->block_columns) : 1;
  const bool by_rows = s->layout == TILEBED_ROW_MAJOR;
  return (tb_region){
      .line_bytes = by_rows ? across : down, .lines = by_rows ? down : across, .stride = s->ld};
}

/* The blocks must have been checked. */
static tilebed_status take_scales(const char *name, tilebed_scales *s, int64_t rows, int64_t columns,
                                  scale_parameters *result) {
  TB_REQUIRE((unsigned)s->layout <= TILEBED_COLUMN_MAJOR,
             "%s.scales.layout is %d, but must be row-major or column-major", name, (int)s->layout);
  const int64_t length = tb_linear_scale_lines(s, rows, columns).line_bytes;
  if (!s->ld) s->ld = length;
  TB_REQUIRE(s->ld >= length,
             "%s.scales.ld is %" PRId64 ", but must be at least %" PRId64 ", the length of a %s", name, s->ld,
             length, s->layout ? "column" : "row");
  TB_REQUIRE(s->ld <= INT32_MAX / TB_MAX(tb_linear_scale_lines(s, rows, columns).lines, 1),
             "%s.scales.ld is %" PRId64 ", but the scales of one matrix must span less than 2^31", name,
             s->ld);
  TB_REQUIRE(s->expert_stride >= 0 && s->expert_stride <= MOST_EXPERT_STRIDE,
             "%s.scales.expert_stride is %" PRId64 ", but must be from 0 to 2^37", name, s->expert_stride);
  *result = (scale_parameters){
      .data = s->data,
      .row_stride = !s->block_rows ? 0
                    : s->layout    ? 1
                                   : s->ld,
      .column_stride = !s->block_columns ? 0
                       : s->layout       ? s->ld
                                         : 1,
      .expert_stride = s->expert_stride,
      .row_shift = s->block_rows ? __builtin_ctz((unsigned)s->block_rows) : WHOLE_SHIFT,
      .column_shift = s->block_columns ? __builtin_ctz((unsigned)s->block_columns) : WHOLE_SHIFT};
  return TILEBED_OK;
}

static int64_t capacity_of(const tilebed_linear_problem *p) {
  return p->experts.counts ? p->m / p->experts.count : 0;
}

int64_t tb_linear_scaled_rows(const tilebed_linear_problem *p, const tilebed_scales *s, int64_t rows) {
  return s->expert_stride ? capacity_of(p) : rows;
}

/* The kernel counts rows through all the experts, which the stride has to undo where each has its own scales.
 */
static tilebed_status take_token_scales(const char *name, const tilebed_linear_problem *p, tilebed_scales *s,
                                        int64_t rows, int64_t columns, scale_parameters *result) {
  if (!s->data) return TILEBED_OK;
  TB_REQUIRE(!s->expert_stride || (p->experts.counts && (s != &p->x.scales || !p->x.indices)),
             "%s.scales.expert_stride is set, which needs experts.counts%s", name,
             s == &p->x.scales ? " and no x.indices" : "");
  TB_TRY(take_scales(name, s, tb_linear_scaled_rows(p, s, rows), columns, result));
  if (s->expert_stride) result->expert_stride -= capacity_of(p) * result->row_stride;
  return TILEBED_OK;
}

/* ---- Weights ---- */

static tilebed_status check_weight_scales(const tb_linear_traits *t, const tilebed_weights *w) {
  const tilebed_scales *s = &w->scales;
  const bool is_whole = has_blocks(s, 1, 0) || has_blocks(s, 0, 0);
  if (tb_linear_is_fp8(t)) {
    REQUIRE_BLOCKS("w", s, is_whole || has_blocks(s, 1, 128) || has_blocks(s, 128, 128),
                   "128 x 128, 1 x 128, 1 x 0 or 0 x 0 for an e4m3 x");
  } else if (t->w == TILEBED_E2M1) {
    TB_REQUIRE(s->data || t->packed, "w.scales.data is NULL, but e2m1 weights need their e8m0 scales");
    REQUIRE_BLOCKS("w", s, has_blocks(s, 1, 32), "1 x 32 for e2m1");
  } else if (tb_linear_dequantizes(t)) {
    REQUIRE_BLOCKS("w", s, is_whole || has_blocks(s, 1, 32) || has_blocks(s, 1, 64) || has_blocks(s, 1, 128),
                   "1 x 32, 1 x 64, 1 x 128, 1 x 0 or 0 x 0 for a 16-bit x");
  } else {
    TB_REQUIRE(!s->data, "w.scales is set, but %s weights take none", name_of(t->w));
  }
  return TILEBED_OK;
}

static tilebed_status take_zeros(tb_linear_traits *t, const tilebed_linear_problem *p) {
  if (!is_among(t->w, TB_INT8 | TB_INT4)) {
    TB_REQUIRE(!t->has_zeros && !p->w.zero_point, "w has zero points, but %s weights take none",
               name_of(t->w));
    return TILEBED_OK;
  }
  const int values = 1 << tb_type_bits(t->w),
            least = t->w == TILEBED_S8 || t->w == TILEBED_S4 ? -values / 2 : 0;
  REQUIRE_RANGE(w.zero_point, least, least + values - 1);
  TB_REQUIRE(!t->has_zeros || !p->w.zero_point, "w.zeros and w.zero_point are both set, but only one may be");
  const int of_codes = p->w.zero_point - least;
  t->folds_zero_point = t->x == TILEBED_BF16 && !t->has_zeros && (of_codes & (of_codes - 1)) == 0;
  return TILEBED_OK;
}

/* A checkpoint's format fixes its layouts. */
static tilebed_status take_checkpoint(tilebed_linear_problem *p, int64_t rows) {
  tilebed_weights *w = &p->w;
  const bool is_compressed = w->format == TILEBED_WEIGHTS_COMPRESSED_TENSORS,
             is_awq = w->format == TILEBED_WEIGHTS_AWQ;
  TB_REQUIRE(w->type == TILEBED_U4 || (w->type == TILEBED_U8 && !is_awq),
             "w.type is %s, but this w.format holds %s", name_of(w->type), is_awq ? "u4" : "u4 or u8");
  TB_REQUIRE(!w->ld && !w->expert_stride && !w->scales.ld && !w->scales.expert_stride && !w->scales.layout &&
                 !w->zero_point,
             "w has a stride, a layout or a zero_point, but a checkpoint's w.format fixes those");
  TB_REQUIRE(w->scales.data && w->scales.block_rows == 1 && (w->zeros || is_compressed),
             "a checkpoint needs w.scales with a block_rows of 1%s", is_compressed ? "" : ", and w.zeros");
  const int per_word = 32 / tb_type_bits(w->type);
  TB_REQUIRE(is_compressed || (rows % per_word == 0 && (is_awq || p->k % per_word == 0)),
             "W is %" PRId64 " x %" PRId64 ", which this w.format cannot hold in whole words", rows, p->k);
  w->scales.layout = is_compressed ? TILEBED_ROW_MAJOR : TILEBED_COLUMN_MAJOR;
  w->ld = is_awq ? rows : tb_round_up(p->k, per_word);
  w->expert_stride = w->ld * (is_awq ? p->k : rows);
  if (!w->zeros) w->zero_point = 1 << (tb_type_bits(w->type) - 1);
  return TILEBED_OK;
}

static tilebed_status take_plain_rows(tilebed_linear_problem *p, int64_t rows) {
  tilebed_weights *w = &p->w;
  if (!w->ld) w->ld = p->k;
  REQUIRE_RANGE(w.ld, p->k, MOST_STRIDE);
  if (!w->expert_stride || p->experts.count <= 1) w->expert_stride = rows * w->ld;
  if (p->experts.count > 1) REQUIRE_RANGE(w.expert_stride, rows * w->ld, MOST_EXPERT_STRIDE);
  TB_REQUIRE(tb_type_bits(w->type) > 4 || ((p->k | w->ld | w->expert_stride) & 1) == 0,
             "k, w.ld and w.expert_stride must be even for %s, so that rows are whole bytes",
             name_of(w->type));
  return TILEBED_OK;
}

static tilebed_status take_weight_memory(tb_linear_args *args) {
  tilebed_linear_problem *p = &args->problem;
  tilebed_weights *w = &p->w;
  const int64_t rows = p->n * args->traits.halves;
  TB_TRY(w->format == TILEBED_WEIGHTS_PLAIN ? take_plain_rows(p, rows) : take_checkpoint(p, rows));
  TB_TRY(take_scales("w", &w->scales, rows, p->k, &args->w.scales));
  if (!w->scales.expert_stride)
    w->scales.expert_stride = tb_linear_scale_lines(&w->scales, rows, p->k).lines * w->scales.ld;
  args->w.scales.expert_stride = w->scales.expert_stride;
  args->w.row_bytes = tb_bytes_of(w->type, w->ld);
  args->w.expert_bytes = tb_bytes_of(w->type, w->expert_stride);
  args->w.zeros = w->zeros;
  return TILEBED_OK;
}

tilebed_status tb_linear_weights_make(const tilebed_linear_problem *problem, tb_linear_args *args) {
  TB_REQUIRE(problem, "problem is NULL");
  *args = (tb_linear_args){.problem = *problem};
  tilebed_linear_problem *p = &args->problem;
  tb_linear_traits *t = &args->traits;
  REQUIRE_RANGE(n, 0, MOST_N);
  REQUIRE_RANGE(k, 1, MOST_K);
  REQUIRE_RANGE(experts.count, 0, TILEBED_MOST_EXPERTS);
  REQUIRE_RANGE(gating, 0, TILEBED_GATE_INTERLEAVED);
  REQUIRE_RANGE(w.format, 0, TILEBED_WEIGHTS_COMPRESSED_TENSORS);
  t->x = p->x.type = p->x.type ? p->x.type : TILEBED_BF16;
  t->w = p->w.type = p->w.type ? p->w.type : t->x;
  TB_TRY(tb_linear_check_types(t->x, t->w, TILEBED_F32));
  TB_REQUIRE(!p->w.format || tb_linear_dequantizes(t),
             "w.format is not plain, but only weights that are narrower than a 16-bit x have other formats");
  const bool with_zeros = p->w.format == TILEBED_WEIGHTS_PACKED_WITH_ZEROS;
  const tilebed_scales *scales = &p->w.scales;
  t->packed = with_zeros || p->w.format == TILEBED_WEIGHTS_PACKED;
  t->has_zeros = t->packed ? with_zeros : p->w.zeros != NULL;
  t->halves = p->gating ? 2 : 1;
  TB_TRY(check_weight_scales(t, &p->w));
  TB_TRY(take_zeros(t, p));
  t->groups = tb_linear_dequantizes(t) && scales->block_columns ? PACKED_K / scales->block_columns : 1;
  /* One scale serves 64 rows of a tile only if they all lie in one block. */
  t->w_scales_by_row = tb_linear_is_fp8(t) && scales->data && scales->block_rows &&
                       (scales->block_rows == 1 || (p->gating == TILEBED_GATE_STACKED && p->n % 64));
  TB_REQUIRE(
      !t->packed || !p->w.packed_for || p->w.packed_for == tb_linear_packing_checksum(args),
      "w was packed for another n, k, x.type, w.type, w.format, block of scales, gating or experts.count");
  if (!t->packed) TB_TRY(take_weight_memory(args));
  args->w.data = p->w.data;
  args->w.half_rows = p->gating == TILEBED_GATE_INTERLEAVED ? 1 : (int)p->n;
  args->w.feature_rows = p->gating == TILEBED_GATE_INTERLEAVED ? 2 : 1;
  args->w.zero_point = p->w.zero_point;
  return TILEBED_OK;
}

/* ---- Tokens and experts ---- */

static tilebed_status take_experts(tilebed_linear_problem *p) {
  tilebed_experts *e = &p->experts;
  TB_REQUIRE(e->count || (!e->ends && !e->counts), "experts.%s is set, but experts.count is 0",
             e->ends ? "ends" : "counts");
  TB_REQUIRE(!e->count || !e->ends != !e->counts,
             "exactly one of experts.ends and experts.counts must be set");
  TB_REQUIRE(!e->counts || p->m % e->count == 0,
             "m is %" PRId64 ", but with experts.counts it must be a multiple of experts.count, %" PRId64,
             p->m, e->count);
  TB_REQUIRE(!e->clears_rest || e->ends, "experts.clears_rest is set, but experts.ends is not");
  REQUIRE_RANGE(experts.typical_rows, 0, MOST_M);
  return TILEBED_OK;
}

static tilebed_status take_x(tb_linear_args *args) {
  tilebed_linear_problem *p = &args->problem;
  const tilebed_scales *s = &p->x.scales;
  if (!p->x.ld) p->x.ld = p->k;
  REQUIRE_RANGE(x.ld, p->k, MOST_STRIDE);
  if (!p->x.indices) p->x.rows = p->m;
  if (p->m) REQUIRE_RANGE(x.rows, 1, INT32_MAX);
  TB_REQUIRE(!s->data || p->x.type == TILEBED_E4M3, "x.scales is set, but only an e4m3 x takes scales");
  REQUIRE_BLOCKS("x", s, has_blocks(s, 1, 128) || has_blocks(s, 1, 0) || has_blocks(s, 0, 0),
                 "1 x 128, 1 x 0 or 0 x 0");
  return take_token_scales("x", p, &p->x.scales, p->x.rows, p->k, &args->x_scales);
}

static tilebed_status take_y(tb_linear_args *args) {
  tilebed_linear_problem *p = &args->problem;
  tilebed_linear_output *y = &p->y;
  if (!y->type) y->type = p->x.type == TILEBED_E4M3 ? TILEBED_BF16 : p->x.type;
  TB_TRY(tb_linear_check_types(p->x.type, p->w.type, y->type));
  REQUIRE_RANGE(y.layout, 0, TILEBED_COLUMN_MAJOR);
  if (!y->ld) y->ld = y->layout ? p->m : p->n;
  REQUIRE_RANGE(y.ld, y->layout ? p->m : p->n, MOST_STRIDE);
  TB_REQUIRE(y->type == TILEBED_E4M3 || (!y->scales.data && !y->amax), "y.%s is set, but y.type is not e4m3",
             y->amax ? "amax" : "scales");
  REQUIRE_BLOCKS("y", &y->scales,
                 has_blocks(&y->scales, 1, 128) || (has_blocks(&y->scales, 0, 0) && !y->scales.expert_stride),
                 "1 x 128, or 0 x 0 with no expert_stride");
  if (!p->bias_type) p->bias_type = y->type == TILEBED_E4M3 ? TILEBED_BF16 : y->type;
  TB_REQUIRE(is_among(p->bias_type, TB_HALVES | TB_F32), "bias_type is %s, but must be f16, bf16 or f32",
             name_of(p->bias_type));
  return take_token_scales("y", p, &y->scales, p->m, p->n, &args->y_scales);
}

tilebed_status tb_linear_fields_make(const tilebed_linear_problem *problem, tb_linear_args *args) {
  TB_TRY(tb_linear_weights_make(problem, args));
  tilebed_linear_problem *p = &args->problem;
  tb_linear_traits *t = &args->traits;
  TB_REQUIRE(!p->w.format || t->packed,
             "w.format is a checkpoint's: pass it through tilebed_linear_pack first");
  REQUIRE_RANGE(m, 0, MOST_M);
  REQUIRE_RANGE(activation, 0, TILEBED_GELU_TANH);
  REQUIRE_RANGE(split_k, 0, INT32_MAX);
  TB_TRY(take_experts(p));
  TB_TRY(take_x(args));
  TB_TRY(take_y(args));
  t->y = p->y.type;
  t->bias = p->bias ? p->bias_type : TILEBED_DEFAULT_TYPE;
  t->activation = p->activation;
  t->has_experts = p->experts.count > 0;
  t->gathers = p->x.indices != NULL;
  t->y_takes_tma = is_among(t->y, TB_HALVES) && !p->y.layout &&
                   (((uintptr_t)p->y.data / 2 | (uint64_t)(p->y.ld | p->n)) & 7) == 0;
  t->writes_y_scales = p->y.scales.data && p->y.scales.block_rows;
  return TILEBED_OK;
}

tilebed_status tb_linear_args_make(const tilebed_linear_problem *problem, tb_linear_args *args) {
  TB_TRY(tb_linear_fields_make(problem, args));
  return problem->m && problem->n ? tb_linear_check_memory(args) : TILEBED_OK;
}
