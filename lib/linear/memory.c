/* Where the operands of tilebed_linear lie: their alignment, and that no output overlaps anything. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"
#include "linear/args.h"

#include <inttypes.h>

typedef struct {
  const char *name;
  const void *data;
  int element_bytes, alignment;
  tb_region shape; /* in elements */
  bool is_needed, is_written;
} tensor;

static tb_region run_of(int64_t elements) { return (tb_region){0, elements, 1, elements, 1, 0}; }

static tb_region scales_region(const tilebed_linear_problem *p, const tilebed_scales *s, int64_t rows,
                               int64_t columns) {
  if (!s->data) return run_of(0);
  tb_region shape = tb_linear_scale_lines(s, rows, columns);
  shape.matrices = s->expert_stride ? tb_linear_matrices(p) : 1, shape.matrix_stride = s->expert_stride;
  return shape;
}

static tilebed_status check_tensor(tensor *t) {
  TB_REQUIRE(t->data || !t->is_needed, "%s is NULL, but the problem needs it", t->name);
  const int alignment = TB_MAX(t->alignment, TB_MAX(t->element_bytes, 1));
  tb_region *r = &t->shape;
  *r = (tb_region){(uintptr_t)t->data,
                   r->line_bytes * t->element_bytes,
                   t->data ? r->lines : 0,
                   r->stride * t->element_bytes,
                   r->matrices,
                   r->matrix_stride * t->element_bytes};
  TB_REQUIRE(r->first % (unsigned)alignment == 0, "%s is %p, but must be a multiple of %d bytes", t->name,
             t->data, alignment);
  TB_REQUIRE(r->stride % alignment == 0,
             "%s has rows that are %" PRId64
             " bytes apart, but that must be a multiple of %d: pad the rows, and give their ld",
             t->name, r->stride, alignment);
  TB_REQUIRE(r->matrices <= 1 || r->matrix_stride % alignment == 0,
             "%s has an expert_stride of %" PRId64 " bytes, but that must be a multiple of %d", t->name,
             r->matrix_stride, alignment);
  TB_REQUIRE(!r->lines || tb_region_span(r) >= 0, "%s would overflow the address space", t->name);
  return TILEBED_OK;
}

static tilebed_status check_tensors(tensor *all, size_t count) {
  for (tensor *one = all; one < all + count; one++) TB_TRY(check_tensor(one));
  for (const tensor *one = all; one < all + count; one++) {
    if (!one->is_written || !one->data) continue;
    TB_REQUIRE(!tb_region_overlaps_itself(&one->shape), "%s overlaps itself: its expert_stride is too short",
               one->name);
    for (const tensor *other = all; other < all + count; other++)
      TB_REQUIRE(other == one || !other->data || !tb_regions_overlap(&one->shape, &other->shape),
                 "%s overlaps %s, but may share memory with nothing else", one->name, other->name);
  }
  return TILEBED_OK;
}

static tensor codes_of(const tb_linear_args *args, int alignment) {
  const tilebed_linear_problem *p = &args->problem;
  const int64_t matrices = tb_linear_matrices(p);
  const tb_region rows = {
      0,        tb_bytes_of(p->w.type, p->k), p->n * args->traits.halves, args->w.row_bytes,
      matrices, args->w.expert_bytes};
  const int64_t bytes = args->traits.packed ? tb_linear_packed_bytes(args) : matrices * args->w.expert_bytes;
  return (tensor){"w.data", p->w.data, 1, alignment, p->w.format ? run_of(bytes) : rows, true, false};
}

static tensor scales_of(const tb_linear_args *args) {
  const tilebed_linear_problem *p = &args->problem;
  const int bytes = tb_linear_is_fp8(&args->traits) ? 4 : p->w.type == TILEBED_E2M1 ? 1 : 2;
  return (tensor){"w.scales.data", args->w.scales.data, bytes,
                  .shape = scales_region(p, &p->w.scales, p->n * args->traits.halves, p->k)};
}

static tensor zeros_of(const tb_linear_args *args) {
  const tilebed_linear_problem *p = &args->problem;
  tilebed_scales alike = p->w.scales;
  alike.data = args->w.zeros;
  return (tensor){"w.zeros", args->w.zeros, 1,
                  .shape = p->w.format
                               ? run_of(tb_linear_matrices(p) * tb_linear_checkpoint_zeros_bytes(args))
                               : scales_region(p, &alike, p->n * args->traits.halves, p->k)};
}

tilebed_status tb_linear_check_packing_memory(const tb_linear_args *args, const void *memory) {
  tensor all[] = {{"memory", memory, 1, 16, run_of(tb_linear_packed_bytes(args)), true, true},
                  codes_of(args, 1),
                  scales_of(args),
                  zeros_of(args)};
  return check_tensors(all, TB_COUNT(all));
}

tilebed_status tb_linear_check_memory(const tb_linear_args *args) {
  const tilebed_linear_problem *p = &args->problem;
  const tb_linear_traits *t = &args->traits;
  const int64_t rows = p->n * t->halves, matrices = tb_linear_matrices(p);
  tensor all[] = {
      {"y.data", p->y.data, tb_type_bytes(t->y), 0,
       (tb_region){0, p->y.layout ? p->m : p->n, p->y.layout ? p->n : p->m, p->y.ld, 1, 0}, true, true},
      {"y.scales.data", p->y.scales.data, 4, 0,
       scales_region(p, &p->y.scales, tb_linear_scaled_rows(p, &p->y.scales, p->m), p->n), false,
       t->writes_y_scales},
      {"y.amax", p->y.amax, 4, 0, run_of(1), false, true},
      {"x.data", p->x.data, tb_type_bytes(t->x), 16, (tb_region){0, p->k, p->x.rows, p->x.ld, 1, 0}, true,
       false},
      {"x.scales.data", p->x.scales.data, 4, 0,
       scales_region(p, &p->x.scales, tb_linear_scaled_rows(p, &p->x.scales, p->x.rows), p->k), false, false},
      {"x.indices", p->x.indices, 4, 0, run_of(p->m), false, false},
      codes_of(args, 16),
      scales_of(args),
      zeros_of(args),
      {"bias", p->bias, tb_type_bytes(p->bias_type), 0, run_of(matrices * rows), false, false},
      {"experts.ends", p->experts.ends, 4, 0, run_of(matrices), false, false},
      {"experts.counts", p->experts.counts, 4, 0, run_of(matrices), false, false}};
  return check_tensors(all, TB_COUNT(all));
}
