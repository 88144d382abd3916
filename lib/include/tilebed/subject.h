/* How a GEMM presents itself to tilebed's testbed. `tilebed check --subject LIB` loads a shared library that
 * defines `tilebed_subject_under_test`, and links nothing of tilebed's.
 *
 * With every optional field at zero a subject promises what BLAS does: D = alpha A B + beta D in f32, for
 * any size, layout, leading dimension and element-aligned pointer. Limits narrow that promise, and features
 * widen it. The testbed stays inside the declared domain, and counts a refusal there as a failure.
 */
#ifndef TILEBED_SUBJECT_H
#define TILEBED_SUBJECT_H

#include <tilebed/conv.h>
#include <tilebed/linear.h>
#include <tilebed/tilebed.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { TILEBED_SUBJECT_VERSION = 2 }; /* subjects of version 1, which end before `linear`, still load */

/* One combination of the layouts of A, B and D, as a member of tilebed_subject.layouts. */
#define TILEBED_LAYOUTS(a, b, d) (1u << ((a)*4 + (b)*2 + (d)))

typedef enum tilebed_limit {
  TILEBED_ONLY_ALPHA_ONE = 1 << 0,
  TILEBED_ONLY_BETA_ZERO = 1 << 1,
  TILEBED_ONLY_PACKED = 1 << 2,          /* no padding between rows or columns */
  TILEBED_ONLY_NONEMPTY = 1 << 3,        /* m, n and k are at least 1 */
  TILEBED_ONLY_SMALL_OFFSETS = 1 << 4,   /* each operand spans less than 2^31 bytes */
  TILEBED_ONLY_NORMAL = 1 << 5,          /* may flush subnormal numbers to zero */
  TILEBED_ONLY_FINITE = 1 << 6,          /* need not propagate NaN and infinity */
  TILEBED_NOT_REPEATABLE = 1 << 7,       /* the same call may round differently each time */
  TILEBED_ONLY_NONZERO_ALPHA = 1 << 8,   /* may read A and B although alpha is 0 */
  TILEBED_ONLY_POSITIVE_ZERO = 1 << 9,   /* may read C where beta is -0 */
  TILEBED_ROUNDS_TWICE = 1 << 10,        /* may round alpha A B and beta C to D's type before it adds them */
  TILEBED_READS_C = 1 << 11,             /* may read C although beta is 0, so C must hold finite values */
  TILEBED_DIVIDES_BY_ALPHA = 1 << 12,    /* may compute alpha (A B + (beta / alpha) C) */
  TILEBED_ONLY_DEFAULT_STREAM = 1 << 13, /* ignores problem->stream, and works on the default stream */
  TILEBED_NOT_FORK_SAFE = 1 << 14,       /* cannot be called after fork(), as with GNU OpenMP */
  TILEBED_NEEDS_LARGE_STACK = 1 << 15,   /* cannot be called on a thread whose stack is 64 KiB */
  TILEBED_ONLY_COLUMN_BIAS = 1 << 16,    /* a bias has one value for each column, in D's type */
  TILEBED_FAST_ACCUM = 1 << 17 /* fp8 sums may stay in the tensor core, for more than 128 products */
} tilebed_limit;

typedef enum tilebed_feature {
  TILEBED_HAS_SEPARATE_C = 1 << 0, /* without it, C is always D */
  TILEBED_HAS_STRIDED = 1 << 1,
  TILEBED_HAS_ARRAY = 1 << 2,
  TILEBED_HAS_GROUPED = 1 << 3,
  TILEBED_HAS_DEVICE_SCALARS = 1 << 4,
  TILEBED_HAS_BIAS = 1 << 5,
  TILEBED_HAS_SCALES = 1 << 6,
  TILEBED_HAS_ACTIVATION = 1 << 7,    /* ReLU, GELU and SiLU */
  TILEBED_HAS_THREAD_SAFETY = 1 << 8, /* `run` may be called from many threads at once */
  TILEBED_HAS_GELU_TANH = 1 << 9      /* besides TILEBED_HAS_ACTIVATION */
} tilebed_feature;

/* The blocks of a tilebed_scales: rows by columns. */
typedef enum tilebed_scaling {
  TILEBED_UNSCALED = 0,
  TILEBED_SCALED_BY_TENSOR,
  TILEBED_SCALED_BY_ROW,
  TILEBED_SCALED_1X32,
  TILEBED_SCALED_1X64,
  TILEBED_SCALED_1X128,
  TILEBED_SCALED_128X128
} tilebed_scaling;

/* What a subject that computes linear.h's layers takes. Its weights are in the plain format. */
typedef struct tilebed_linear_subject {
  /* Every type and `ld` is filled in. */
  tilebed_status (*run)(const tilebed_linear_problem *problem, void *context);
  tilebed_scaling x_scaling, w_scaling, y_scaling;
  tilebed_layout x_scales_layout, w_scales_layout, y_scales_layout;
  bool zeros;         /* the weights have a zero point for each scale */
  int32_t zero_point; /* or else this one */
  tilebed_gating gating;
  tilebed_activation activation; /* that it always applies, unless it has TILEBED_HAS_ACTIVATION */
} tilebed_linear_subject;

/* What a subject that computes one pass of conv.h's convolutions takes. */
typedef struct tilebed_conv_subject {
  /* Every type and `ld` is filled in. */
  tilebed_status (*run)(const tilebed_conv_problem *problem, void *context);
  void *context;
  tilebed_conv_pass pass;
  int32_t axes;       /* 1 for the width alone, 2 with the height, 3 with the depth */
  bool extra_padding; /* may pad more after x than before it */
} tilebed_conv_subject;

typedef struct tilebed_subject {
  int32_t version; /* TILEBED_SUBJECT_VERSION */
  const char *name;
  /* Computes the problem, or queues it on problem->stream. Every type and `ld` is filled in, and so are
   * `alpha` and `beta` unless they are on the device. Any status but TILEBED_OK is a refusal. */
  tilebed_status (*run)(const tilebed_problem *problem, void *context);
  void *context;
  bool cuda; /* operands are in the memory of the current CUDA device; otherwise in the host's */

  tilebed_type a, b, d, accumulator; /* with tilebed_problem's defaults */
  uint32_t layouts;                  /* a union of TILEBED_LAYOUTS; default: all eight */
  uint32_t limits;                   /* a union of tilebed_limit */
  uint32_t features;                 /* a union of tilebed_feature */
  int32_t m_multiple, n_multiple, k_multiple;
  int32_t alignment; /* bytes that divide each matrix's address and leading dimension; at most 256 */
  int64_t max_size;  /* of m, n, k and each leading dimension; default: none */

  /* Optional hints. Sizes are then chosen around the tile's edges and the pipeline's depth. */
  int32_t tile_m, tile_n, tile_k, stages;

  /* In place of `run`, for a linear layer. `a`, `b` and `d` are then the types of x, W and y, and
   * TILEBED_HAS_GROUPED means that it always has experts.ends. docs/linear.md lists the other fields that
   * count. */
  const tilebed_linear_subject *linear;
  /* In place of `run`, for a convolution. `layouts` is then ignored, and it may have no multiples or
   * max_size. */
  const tilebed_conv_subject *conv;
} tilebed_subject;

TILEBED_API extern const tilebed_subject tilebed_subject_under_test;
/* A library of several subjects defines this instead. It ends with NULL, and no two names are the same. */
TILEBED_API extern const tilebed_subject *const tilebed_subjects_under_test[];

#ifdef __cplusplus
}
#endif
#endif
