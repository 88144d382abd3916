/* The host's complex product, as one real product twice as deep and twice as wide: an element x + iy of A
 * becomes the row (x y), and an element u + iv of B the block with the rows (u v) and (-v u). */
#include "reference/planar.h"

#include "reference/kernels/reference_planar.h"
#include "reference/numbers.h"

#include <stdlib.h>

typedef struct {
  double *a, *b, *sums, *real, *imaginary;
} scratch;

static bool is_zero(tilebed_complex scalar) { return scalar.real == 0 && scalar.imaginary == 0; }

static void read_planes(tb_planes planes, int64_t batch, int64_t rows, int64_t columns, scratch s) {
  tb_read_matrix(tb_view_at(planes.real, batch, 0, 0), rows, columns, s.real);
  tb_read_matrix(tb_view_at(planes.imaginary, batch, 0, 0), rows, columns, s.imaginary);
}

static void spread_inputs(const tb_reference_planar *p, int64_t batch, int64_t k, scratch s) {
  const int64_t n = p->n;
  read_planes(p->a, batch, p->m, k, s);
  for (int64_t i = 0; i < p->m * k; i++) {
    s.a[2 * i] = s.real[i];
    s.a[2 * i + 1] = p->conjugate_a ? -s.imaginary[i] : s.imaginary[i];
  }
  read_planes(p->b, batch, k, n, s);
  for (int64_t l = 0; l < k; l++)
    for (int64_t j = 0; j < n; j++) {
      double *upper = s.b + 4 * l * n + 2 * j, *lower = upper + 2 * n;
      upper[0] = lower[1] = s.real[l * n + j];
      upper[1] = p->conjugate_b ? -s.imaginary[l * n + j] : s.imaginary[l * n + j];
      lower[0] = -upper[1];
    }
}

/* A part of a scalar that is 0 takes nothing, not even a NaN, from what it multiplies. */
static double term(double weight, double value) { return weight == 0 ? 0 : weight * value; }

static void write_result(const tb_reference_planar *p, int64_t batch, scratch s) {
  const tilebed_complex alpha = p->alpha, beta = p->beta;
  if (!is_zero(beta)) read_planes(p->c, batch, p->m, p->n, s);
  for (int64_t i = 0; i < p->m * p->n; i++) {
    const double x = s.sums[2 * i], y = s.sums[2 * i + 1], u = s.real[i], v = s.imaginary[i];
    s.real[i] =
        (term(alpha.real, x) - term(alpha.imaginary, y)) + (term(beta.real, u) - term(beta.imaginary, v));
    s.imaginary[i] =
        (term(alpha.real, y) + term(alpha.imaginary, x)) + (term(beta.real, v) + term(beta.imaginary, u));
  }
  tb_write_matrix(tb_view_at(p->d.real, batch, 0, 0), p->m, p->n, s.real);
  tb_write_matrix(tb_view_at(p->d.imaginary, batch, 0, 0), p->m, p->n, s.imaginary);
}

bool tb_host_planar(const tb_reference_planar *problem, int64_t count) {
  const int64_t m = problem->m, n = problem->n, k = is_zero(problem->alpha) ? 0 : problem->k;
  const int64_t plane = m * k + k * n + m * n;
  if (m == 0 || n == 0) return true;
  scratch s = {.a = calloc((size_t)(4 * plane + 2 * k * n), sizeof(double))};
  if (!s.a) return false;
  s.b = s.a + 2 * m * k;
  s.sums = s.b + 4 * k * n;
  s.real = s.sums + 2 * m * n;
  s.imaginary = s.real + plane;
  const tb_reference_problem real = {m,
                                     2 * n,
                                     2 * k,
                                     tb_view_of_doubles(s.a, 2 * k),
                                     tb_view_of_doubles(s.b, 2 * n),
                                     .d = tb_view_of_doubles(s.sums, 2 * n),
                                     .alpha = 1};
  bool done = true;
  for (int64_t batch = 0; done && batch < count; batch++) {
    spread_inputs(problem, batch, k, s);
    done = tb_host_gemm(&real);
    if (done) write_result(problem, batch, s);
  }
  free(s.a);
  return done;
}

tilebed_status tb_device_planar(tb_device_reference *reference, const tb_reference_planar *p, int64_t count) {
  const reference_planar_parameters parameters = {
      .d = {{tb_device_view(p->d.real), p->m, p->n, count},
            {tb_device_view(p->d.imaginary), p->m, p->n, count}},
      .a = {tb_device_view(p->a.real), tb_device_view(p->a.imaginary)},
      .b = {tb_device_view(p->b.real), tb_device_view(p->b.imaginary)},
      .c = {tb_device_view(p->c.real), tb_device_view(p->c.imaginary)},
      .k = p->alpha.real == 0 && p->alpha.imaginary == 0 ? 0 : p->k,
      .alpha = {p->alpha.real, p->alpha.imaginary},
      .beta = {p->beta.real, p->beta.imaginary},
      .a_sign = p->conjugate_a ? -1 : 1,
      .b_sign = p->conjugate_b ? -1 : 1};
  return tb_reference_launch(reference, "reference_planar", &parameters, sizeof parameters);
}
