/* The level-3 routines' data and reference. Whatever a routine must not read is poisoned: the other triangle,
 * a unit diagonal, and the imaginary parts of a Hermitian diagonal. The oracle then multiplies the whole
 * matrix that the triangle stands for, and wants D's other triangle to be as it was. */
#include "reference/numbers.h"
#include "testbed/ops/complex.h"
#include "testbed/ops/level3.h"

#include <math.h>

/* Every other problem has this in D's other triangle instead of NaN, which would hide a write. */
static const double UNTOUCHED = 0x1.234p20;

static bool is_stored(tilebed_triangle triangle, int64_t row, int64_t column) {
  return triangle == TILEBED_LOWER ? row >= column : row <= column;
}

/* These matrices have f32 or f64 elements. Values move as their bits. */
static void set_bits(tb_view view, int64_t row, int64_t column, const void *bits) {
  const int64_t at = row * view.row_stride + column * view.column_stride;
  if (view.type == TILEBED_F64)
    memcpy((double *)view.data + at, bits, sizeof(double));
  else
    memcpy((float *)view.data + at, bits, sizeof(float));
}

static void set(tb_view view, int64_t row, int64_t column, double value) {
  const float narrow = (float)value;
  set_bits(view, row, column, view.type == TILEBED_F64 ? (const void *)&value : &narrow);
}

static void copy(tb_view to, tb_view from, int64_t rows, int64_t columns) {
  const int64_t bytes = tb_type_bytes(from.type);
  for (int64_t i = 0; i < rows; i++)
    for (int64_t j = 0; j < columns; j++)
      set_bits(to, i, j, (char *)from.data + (i * from.row_stride + j * from.column_stride) * bytes);
}

/* ---- Data ---- */

static void fill_other_triangle(tb_view view, int64_t size, tilebed_triangle triangle, double value) {
  for (int64_t i = 0; i < size; i++)
    for (int64_t j = 0; j < size; j++)
      if (!is_stored(triangle, i, j)) set(view, i, j, value);
}

static void fill_diagonal(tb_view view, int64_t size, double value) {
  for (int64_t i = 0; i < size; i++) set(view, i, i, value);
}

static void finish_update(const tb_buffers *buffers, tb_level3_fields own, int64_t index) {
  const tb_problem *problem = &buffers->problem;
  const tb_size size = tb_product_size(problem, index);
  const tb_view c = tb_buffers_image(buffers, TB_C, index), d = tb_buffers_image(buffers, TB_D, index);
  if (!tb_is_rank_2k(own.routine))
    copy(tb_buffers_image(buffers, TB_B, index), tb_transposed(tb_buffers_image(buffers, TB_A, index)),
         size.k, size.m);
  fill_other_triangle(c, size.m, own.triangle, NAN);
  fill_other_triangle(d, size.m, own.triangle, problem->seed % 4 ? UNTOUCHED : NAN);
  /* A call that has nothing to do may leave the diagonal as it is. The imaginary part has beta in beta_i. */
  const bool is_idle = (!tb_has_alpha(problem) || !size.k) && problem->beta_i == 1;
  const double poison = buffers->subject->declared.limits & TILEBED_READS_C ? UNTOUCHED : NAN;
  if (buffers->part == TB_OTHER && tb_has_hermitian_d(own.routine))
    fill_diagonal(c, size.m, is_idle ? 0 : poison);
}

static void finish_square_a(const tb_buffers *buffers, tb_level3_fields own, int64_t index) {
  const tb_problem *problem = &buffers->problem;
  const tb_view a = tb_buffers_image(buffers, TB_A, index);
  fill_other_triangle(a, problem->m, own.triangle, NAN);
  if (own.unit_diagonal || (own.routine == TILEBED_HEMM && buffers->part == TB_OTHER))
    fill_diagonal(a, problem->m, NAN);
  if (own.in_place)
    copy(tb_buffers_image(buffers, TB_D, index), tb_buffers_image(buffers, TB_B, index), problem->m,
         problem->n);
}

tilebed_status tb_level3_finish_data(tb_fixture *fixture) {
  const tb_level3_fields own = tb_level3_fields_in(fixture->call.op_fields);
  const tb_buffers *main = &fixture->parts[TB_MAIN];
  const int parts = tb_op_of(&fixture->call)->parts;
  for (int part = 0; part < parts; part++)
    for (int64_t index = 0; index < tb_product_count(&main->problem); index++) {
      if (tb_is_rank_update(own.routine)) finish_update(&fixture->parts[part], own, index);
      if (tb_has_square_a(own.routine)) finish_square_a(&fixture->parts[part], own, index);
    }
  /* A real scalar on the device has no imaginary part to read. */
  for (int i = own.routine == TILEBED_HER2K;
       main->problem.device_scalars && tb_has_hermitian_d(own.routine) && i < 2; i++)
    set(tb_tensor_image(&main->tensors[TB_SCALARS], i), 0, 1, NAN);
  return TILEBED_OK;
}

/* ---- Reference ---- */

tilebed_status tb_level3_rebuild_a(tb_product *p) {
  const tb_level3_fields own = tb_level3_fields_in(p->buffers->problem.op_fields);
  if (!tb_has_square_a(own.routine) || !p->k) return TILEBED_OK;
  const int64_t size = p->m;
  TB_TRY(tb_reserve(&p->oracle->rebuilt_a, p->planes * size * size, sizeof(double)));
  for (int plane = 0; plane < p->planes; plane++) {
    double *a = (double *)p->oracle->rebuilt_a.data + plane * size * size;
    const double mirror = own.routine == TILEBED_HEMM && plane ? -1 : 1;
    tb_read_matrix(p->a[plane], size, size, a);
    for (int64_t i = 0; i < size; i++) {
      for (int64_t j = 0; j < size; j++)
        if (!is_stored(own.triangle, i, j))
          a[i * size + j] = own.routine == TILEBED_TRMM ? 0 : mirror * a[j * size + i];
      if (own.unit_diagonal || mirror < 0) a[i * size + i] = !plane;
    }
    p->a[plane] = tb_view_of_doubles(a, size);
  }
  p->a_is_rebuilt = true;
  return TILEBED_OK;
}

/* x = scale (x + sign x') */
static void add_transpose(double *x, int64_t size, double sign, double scale) {
  for (int64_t i = 0; x && i < size; i++)
    for (int64_t j = 0; j <= i; j++) {
      const double sum = scale * (x[i * size + j] + sign * x[j * size + i]);
      x[i * size + j] = sum, x[j * size + i] = sign * sum;
    }
}

/* A subject may form one sum of all 2k products, whose errors grow with its length. */
static void add_second_product(const tb_product *p, bool conjugates) {
  for (int plane = 0; plane < p->planes; plane++) {
    const int64_t at = plane * p->m * p->n;
    add_transpose(p->want + at, p->m, conjugates && plane ? -1 : 1, 1);
    add_transpose(p->bound ? p->bound + at : NULL, p->m, 1, 2);
    add_transpose(p->typical ? p->typical + at : NULL, p->m, 1, sqrt(2));
  }
}

static void want_exactly(const tb_product *p, int64_t at, double value) {
  p->want[at] = value;
  if (p->bound) p->bound[at] = 0;
}

static void restrict_to_triangle(const tb_product *p, tb_level3_fields own) {
  for (int plane = 0; plane < p->planes; plane++) {
    tb_read_matrix(tb_buffers_image(&p->buffers[plane], TB_D, p->index), p->m, p->n, p->source);
    for (int64_t i = 0; i < p->m; i++)
      for (int64_t j = 0, at = i * p->n; j < p->n; j++, at++) {
        if (!is_stored(own.triangle, i, j)) want_exactly(p, plane * p->m * p->n + at, p->source[at]);
        if (i == j && plane && tb_has_hermitian_d(own.routine)) want_exactly(p, p->m * p->n + at, 0);
      }
  }
}

void tb_level3_apply_linear_terms(const tb_product *p) {
  const tb_level3_fields own = tb_level3_fields_in(p->buffers->problem.op_fields);
  if (own.routine == TILEBED_SYR2K) add_second_product(p, false);
  if (p->planes == 1) tb_apply_real_terms(p);
  if (p->planes == 2) tb_apply_complex_alpha(p);
  if (own.routine == TILEBED_HER2K) add_second_product(p, true);
  if (p->planes == 2) tb_add_complex_source(p);
  if (tb_is_rank_update(own.routine)) restrict_to_triangle(p, own);
}
