/* The activations that are x times a smooth factor from 0 to 1. In f32 that factor is good to a few units of
 * roundoff. */
#ifndef TB_KERNELS_EPILOGUE_ACTIVATIONS_H
#define TB_KERNELS_EPILOGUE_ACTIVATIONS_H

#include "numbers.h"

#if FORMAT(SCALAR_TYPE) == FORMAT_f64
DEVICE scalar normal_distribution(scalar x) { return 0.5 * (1 + erf(x * 0.70710678118654752440)); }
DEVICE scalar sigmoid_base_2(scalar x) { return 1 / (1 + exp(x * -0.69314718055994530942)); }
#elif FORMAT(SCALAR_TYPE) == FORMAT_f32
/* The polynomial is a minimax fit to the logarithm of the tail beyond |x|, weighted by the tail, which it
 * gives within 2^-24. It falls without bound, so large inputs need no clamp. */
DEVICE scalar normal_distribution(scalar x) {
  const f32 coefficients[] = {1.96575365e-5f,  -9.82517304e-5f, -3.30947718e-4f, 7.28781708e-3f,
                              -5.26283458e-2f, -0.459173143f,   -1.15110815f,    -1.0f};
  const f32 distance = absolute_f32(x);
  f32 exponent = -1.12407815e-6f;
  UNROLL for (int i = 0; i < 8; i++) exponent = fma_f32(exponent, distance, coefficients[i]);
  const f32 tail = ex2_approx(exponent);
  return x < 0 ? tail : 1 - tail;
}

DEVICE scalar sigmoid_base_2(scalar x) { return rcp_approx(1 + ex2_approx(-x)); }
#endif

#if FORMAT(SCALAR_TYPE) != FORMAT_s32
#define LOG2_E 1.44269504088896340736

/* (1 + tanh(u)) / 2 is the sigmoid of 2 u. */
#define TANH_GELU_LINEAR (2 * 0.79788456080286535588 * LOG2_E)
#define TANH_GELU_CUBIC (2 * 0.79788456080286535588 * 0.044715 * LOG2_E)
DEVICE scalar tanh_gelu_factor(scalar x) {
  return sigmoid_base_2(x * multiply_add(x * x, (scalar)TANH_GELU_CUBIC, (scalar)TANH_GELU_LINEAR));
}

/* `count` is a constant. */
DEVICE void apply_smooth_activation(scalar *results, const scalar *values, int count, int activation) {
  if (activation == ACTIVATION_GELU) {
    UNROLL for (int i = 0; i < count; i++) results[i] = values[i] * normal_distribution(values[i]);
  } else if (activation == ACTIVATION_GELU_TANH) {
    UNROLL for (int i = 0; i < count; i++) results[i] = values[i] * tanh_gelu_factor(values[i]);
  } else {
    UNROLL for (int i = 0; i < count; i++) results[i] =
        values[i] * sigmoid_base_2(values[i] * (scalar)LOG2_E);
  }
}
#endif

#endif
