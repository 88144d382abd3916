/* tilebed_linear: the linear layers of language models.
 *
 *     y = activation(x W' + bias)
 *
 * x is m x k and y is m x n, with one row for each token. W is n x k, with one row for each output feature,
 * as in PyTorch. The weights may be quantised, the activation may be gated, the tokens may belong to several
 * experts, and y may be quantised for the next layer. Each combination is one launch, with sums in f32.
 *
 * As in tilebed.h, a field left at zero takes its default, pointers lead to device memory, and strides count
 * elements. docs/linear.md has examples.
 */
#ifndef TILEBED_LINEAR_H
#define TILEBED_LINEAR_H

#include <tilebed/prepare.h>
#include <tilebed/tilebed.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One scale for each block of a matrix; absent where `data` is NULL. The scales form a matrix of their own.
 * Blocks of 0 x 0 mean a scale for the tensor, and 1 x 0 one for each token or channel. */
typedef struct tilebed_scales {
  const void *data;
  int32_t block_rows, block_columns; /* 0 means all */
  tilebed_layout layout;
  int64_t ld;            /* 0 means packed */
  int64_t expert_stride; /* from one expert's scales to the next's; see the three uses below */
} tilebed_scales;

/* x is row-major, and its rows start at multiples of 16 bytes. */
typedef struct tilebed_tokens {
  const void *data;
  tilebed_type type; /* bf16 (the default), f16 or e4m3 */
  int64_t ld;
  /* For e4m3 only: f32, in blocks of 1 x 128, 1 x 0 or 0 x 0. Their rows run through all the experts, unless
   * experts.counts and an `expert_stride` are both set. */
  tilebed_scales scales;
  /* To gather: row i of y is made from row indices[i] of x and of its scales, and x has `rows` rows. An index
   * outside those counts as the nearer end. */
  const int32_t *indices;
  int64_t rows;
} tilebed_tokens;

typedef enum tilebed_weight_format {
  /* Row-major, with rows that start at multiples of 16 bytes. A byte's first 4-bit value is its low half. */
  TILEBED_WEIGHTS_PLAIN = 0,
  /* What tilebed_linear_pack writes. It holds the scales, and in the second form the zero points. */
  TILEBED_WEIGHTS_PACKED,
  TILEBED_WEIGHTS_PACKED_WITH_ZEROS,
  /* The tensors of checkpoints, as they are saved: in u4, or but for AWQ in u8. Only tilebed_linear_pack
     reads these. */
  TILEBED_WEIGHTS_GPTQ, /* qweight, scales and qzeros, which are stored less 1 */
  TILEBED_WEIGHTS_GPTQ_V2,
  TILEBED_WEIGHTS_AWQ,               /* qweight, scales and qzeros */
  TILEBED_WEIGHTS_COMPRESSED_TENSORS /* weight_packed, weight_scale and any weight_zero_point */
} tilebed_weight_format;

/* With a 16-bit x, a narrower weight q stands for (q - zero point) * scale, rounded once to x's type.
 * With a bf16 x, the scales of integers must be below 2^24 and those of e2m1 below 2^31, or y gets infinity
 * or NaN; and such weights, their products and their sums lose bits below 2^-97. */
typedef struct tilebed_weights {
  const void *data;
  tilebed_type type; /* x's (the default); or with a 16-bit x, s8, u8, e4m3, s4, u4 or e2m1 */
  tilebed_weight_format format;
  int64_t ld;
  int64_t expert_stride; /* 0 means that each expert's matrix follows the last, as it does for the scales */
  /* With an e4m3 x: f32, in blocks of 128 x 128, 1 x 128, 1 x 0 or 0 x 0.
   * With a 16-bit x: x's type, in blocks of 1 x 32, 1 x 64, 1 x 128, 1 x 0 or 0 x 0.
   * For e2m1, which is then MXFP4: e8m0 bytes, in blocks of 1 x 32. */
  tilebed_scales scales;
  const void *zeros;  /* for integers: a byte for each scale, laid out alike, and signed if the type is */
  int32_t zero_point; /* for all the weights, where `zeros` is NULL */
  /* tilebed_linear_pack's checksum of the sizes and types that it packed for. Others are refused, unless it
   * is 0. */
  uint32_t packed_for;
} tilebed_weights;

/* A gated layer has 2 n rows of W and of the bias, and gives y = activation(gate) * up. */
typedef enum tilebed_gating {
  TILEBED_UNGATED = 0,
  TILEBED_GATE_STACKED,    /* the n rows of the gate, and then the n of up */
  TILEBED_GATE_INTERLEAVED /* gate, up, gate, up, ... */
} tilebed_gating;

/* Each expert has its own W and bias, and its own rows of x and y. Set `ends` or `counts`. Rows of y that
 * belong to no expert are left as they are. */
typedef struct tilebed_experts {
  int64_t count; /* at most TILEBED_MOST_EXPERTS; 0 for an ordinary layer */
  /* Expert e has the rows from ends[e - 1] up to ends[e], as torch._grouped_mm's `offs` says. */
  const int32_t *ends;
  /* Expert e has the first counts[e] of the m / count rows that start at row e * (m / count). */
  const int32_t *counts;
  int64_t typical_rows; /* of an expert, as a hint for the choice of tile; default: m / count */
  bool clears_rest;     /* with `ends`: the rows of y past the last end become zeros */
} tilebed_experts;

enum { TILEBED_MOST_EXPERTS = 2048 };

typedef struct tilebed_linear_output {
  void *data;
  tilebed_type type; /* f16, bf16, f32 or e4m3. Default: x's, or bf16 where that is e4m3. */
  tilebed_layout layout;
  int64_t ld;
  /* For e4m3 only: y holds each value over its f32 scale. A scale for the tensor (0 x 0) is read. Scales for
   * blocks of 1 x 128 are written: each is its block's largest magnitude over 448. Rows run as in x's. */
  tilebed_scales scales;
  /* For e4m3 only: raised to the largest magnitude before scaling, if that is greater. */
  float *amax;
} tilebed_linear_output;

typedef struct tilebed_linear_problem {
  int64_t m, n, k;
  tilebed_tokens x;
  tilebed_weights w;
  tilebed_linear_output y;
  const void *bias;       /* a value for each row of each expert's W */
  tilebed_type bias_type; /* f16, bf16 or f32. Default: y's, or bf16 where that is e4m3. */
  tilebed_activation activation;
  tilebed_gating gating;
  tilebed_experts experts;
  const char *kernel; /* as in tilebed_choice */
  int32_t split_k;    /* the same */
  void *stream;
} tilebed_linear_problem;

/* Queues the problem on its stream. It needs SM80, or SM89 for an e4m3 x. */
TILEBED_API tilebed_status tilebed_linear(tilebed_handle *handle, const tilebed_linear_problem *problem);

/* What that call would launch. The strings last until the thread's next call of this function. */
TILEBED_API tilebed_status tilebed_linear_describe(tilebed_handle *handle,
                                                   const tilebed_linear_problem *problem,
                                                   tilebed_plan_info *info);

/* As tilebed_prepare, for the kernels that tilebed_linear would run. `shapes.count` is of the experts. No
 * memory is touched: of y.data only the alignment counts, and of the other pointers only whether they are
 * set. x.data, w.data and y.data may be NULL. */
TILEBED_API tilebed_status tilebed_linear_prepare(tilebed_handle *handle,
                                                  const tilebed_linear_problem *problem,
                                                  const tilebed_shapes *shapes);

/* Packing puts narrow weights for a 16-bit x, with their scales and zero points, into the form that is
 * quickest to multiply. It reads only the problem's n, k, x.type, w, gating, experts.count and stream, and
 * the result serves any problem that agrees in those. The form may change with the library's minor version.
 */
TILEBED_API tilebed_status tilebed_linear_packed_bytes(const tilebed_linear_problem *problem, size_t *bytes);
/* Queues the writing of that many bytes at `memory`, which is a multiple of 16, and describes them in
 * `packed`, which may be the problem's own `w`. */
TILEBED_API tilebed_status tilebed_linear_pack(tilebed_handle *handle, const tilebed_linear_problem *problem,
                                               void *memory, tilebed_weights *packed);

#ifdef __cplusplus
}
#endif
#endif
