/* The device's reference for complex products: each thread sums both parts of one element of D. */
#include "reference_planar.h"
#include "reference_elements.h"

typedef struct {
  f64 real, imaginary;
} pair;

DEVICE pair load_pair(const reference_view *planes, s64 batch, s64 row, s64 column, f64 sign) {
  const pair z = {load_element(planes[0].type, address_of(planes[0], batch, row, column)),
                  sign * load_element(planes[1].type, address_of(planes[1], batch, row, column))};
  return z;
}

/* A part of a scalar that is 0 takes nothing, not even a NaN, from what it multiplies. */
DEVICE f64 term(f64 weight, f64 value) { return weight == 0 ? 0 : weight * value; }

DEVICE pair scaled(const f64 *scalar, pair z) {
  const pair product = {term(scalar[0], z.real) - term(scalar[1], z.imaginary),
                        term(scalar[0], z.imaginary) + term(scalar[1], z.real)};
  return product;
}

DEVICE pair sum_products(const reference_planar_parameters *p, position at) {
  pair sum = {0, 0};
  ROLLED for (s64 l = 0; l < p->k; l++) {
    const pair a = load_pair(p->a, at.batch, at.row, l, p->a_sign);
    const pair b = load_pair(p->b, at.batch, l, at.column, p->b_sign);
    sum.real = fma(-a.imaginary, b.imaginary, fma(a.real, b.real, sum.real));
    sum.imaginary = fma(a.imaginary, b.real, fma(a.real, b.imaginary, sum.imaginary));
  }
  return sum;
}

DEVICE void store_part(reference_view plane, position at, f64 value) {
  store_element(plane.type, address_of(plane, at.batch, at.row, at.column), value);
}

DEVICE void multiply(const reference_planar_parameters *p) {
  ROLLED for (s64 element = first_element(); element < element_count(p->d[0]); element += element_step()) {
    const position at = position_of(p->d[0], element);
    const pair product = scaled(p->alpha, sum_products(p, at));
    pair addend = {0, 0};
    if (p->beta[0] != 0 || p->beta[1] != 0)
      addend = scaled(p->beta, load_pair(p->c, at.batch, at.row, at.column, 1));
    store_part(p->d[0].view, at, product.real + addend.real);
    store_part(p->d[1].view, at, product.imaginary + addend.imaginary);
  }
}

KERNEL(reference_planar, multiply, reference_planar_parameters, REFERENCE_THREADS, 1)
