/* tilebed: matrix multiplication on NVIDIA GPUs.
 *
 *     D = activation(alpha * scale_a * scale_b * (A B) + beta * C + bias)
 *
 * A is m x k, B is k x n, C and D are m x n. Fill the structs with designated initialisers: a field left
 * at zero takes the default that its comment gives. No function prints, aborts or exits.
 */
#ifndef TILEBED_TILEBED_H
#define TILEBED_TILEBED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TILEBED_API __attribute__((visibility("default")))

typedef enum tilebed_status {
  TILEBED_OK = 0,
  TILEBED_INVALID_ARGUMENT, /* a field breaks a rule, or a kernel's name is illegal */
  TILEBED_UNSUPPORTED,      /* a legal request that this device, compiler or forced kernel cannot serve */
  TILEBED_NO_DEVICE,        /* no driver is installed, or there is no such device */
  TILEBED_OUT_OF_MEMORY,
  TILEBED_COMPILE_ERROR,
  TILEBED_DEVICE_ERROR /* the driver failed, or the simulator caught a kernel breaking a rule */
} tilebed_status;

/* The version of the library that is loaded, as "MAJOR.MINOR.PATCH". */
TILEBED_API const char *tilebed_version(void);

/* Why this thread's latest failed call failed. The text lasts until the thread's next failure. */
TILEBED_API const char *tilebed_last_error(void);

/* ---- Handles and memory ---- */

/* Owns a device, its workspace and its loaded kernels. Threads and streams may share one. */
typedef struct tilebed_handle tilebed_handle;

typedef struct tilebed_options {
  /* "gpu", "gpu:N", "sim" or "sim:ARCH". Default: $TILEBED_DEVICE, or else "gpu", which is the calling
   * thread's current CUDA device. */
  const char *device;
  /* A file that `tilebed tune` wrote. Its choices replace the dispatcher's for the problems in it. */
  const char *tuning_file;
  /* Launch without programmatic dependent launch, so that captured graphs have only plain edges. Setting
   * $TILEBED_PDL to 0 does the same. */
  bool disable_pdl;
} tilebed_options;

/* `options` may be NULL. */
TILEBED_API tilebed_status tilebed_create(tilebed_handle **handle, const tilebed_options *options);
/* Waits for the device. Destroy the handle's plans, and graphs that captured its calls, first. */
TILEBED_API void tilebed_destroy(tilebed_handle *handle);

/* Device memory for programs that include no CUDA header. Memory from cudaMalloc serves as well. */
TILEBED_API tilebed_status tilebed_allocate(tilebed_handle *handle, void **memory, size_t bytes);
TILEBED_API void tilebed_free(tilebed_handle *handle, void *memory);
/* Copies in any direction, after the default stream's earlier work, and returns when it is done. */
TILEBED_API tilebed_status tilebed_copy(tilebed_handle *handle, void *to, const void *from, size_t bytes);
TILEBED_API tilebed_status tilebed_synchronize(tilebed_handle *handle, void *stream);

/* ---- Problems ---- */

typedef enum tilebed_type {
  TILEBED_DEFAULT_TYPE = 0,
  TILEBED_F32,
  TILEBED_F64,
  TILEBED_F16,
  TILEBED_BF16,
  TILEBED_TF32, /* inputs only: stored as f32, and rounded to nearest on its way to the tensor cores */
  TILEBED_E4M3,
  TILEBED_E5M2,
  TILEBED_S8,
  TILEBED_U8,
  TILEBED_S32,
  /* These share bytes, with the first element in the lowest bits. Every stored row starts a byte, so `ld` and
   * `batch_stride` are multiples of the elements in one. The bits after a row's last element may hold
   * anything. */
  TILEBED_S4,
  TILEBED_U4,
  TILEBED_B1,
  TILEBED_E2M1
} tilebed_type;

typedef enum tilebed_layout {
  TILEBED_ROW_MAJOR = 0,
  TILEBED_COLUMN_MAJOR,
  /* For single problems in s8 throughout, and for A, B and D together. A, C and D hold an element at
   * (column / 32) * ld + 32 * row + column % 32, and B at (row / 32) * ld + 32 * column + row % 32. */
  TILEBED_INTERLEAVED_32
} tilebed_layout;

/* In the three structs below, `data` is device memory, and `ld` and `batch_stride` count elements. An `ld`
 * of 0 means packed. A `batch_stride` of 0 shares one input among all of a strided batch. */
typedef struct tilebed_input {
  const void *data;
  tilebed_type type; /* A: f32. B: A's type. */
  tilebed_layout layout;
  int64_t ld, batch_stride;
} tilebed_input;

typedef struct tilebed_output {
  void *data;
  tilebed_type type; /* A's type; f32 where that is tf32 */
  tilebed_layout layout;
  int64_t ld, batch_stride;
} tilebed_output;

/* C has D's type and layout. It may be D itself, with the same `ld` and `batch_stride`. */
typedef struct tilebed_addend {
  const void *data;
  int64_t ld, batch_stride;
} tilebed_addend;

typedef enum tilebed_axis {
  TILEBED_DEFAULT_AXIS = 0, /* per column for a bias, per tensor for a scale */
  TILEBED_PER_TENSOR,       /* 1 value */
  TILEBED_PER_ROW,          /* m values */
  TILEBED_PER_COLUMN        /* n values */
} tilebed_axis;

/* A bias or a scale in device memory; absent where `data` is NULL. The scalar type, which the epilogue
 * computes in, is s32 where D is s32, f64 where the accumulator is f64, and f32 otherwise. */
typedef struct tilebed_vector {
  const void *data;
  tilebed_type type; /* A bias: D's type (the default) or the scalar type. A scale: the scalar type. */
  tilebed_axis axis;
  /* Elements from one batch's or group's values to the next's. With 0 they all share the same values, except
   * that those for the rows of a grouped batch run through it: each group's follow the previous group's. */
  int64_t batch_stride;
} tilebed_vector;

typedef enum tilebed_activation {
  TILEBED_IDENTITY = 0,
  TILEBED_RELU,
  TILEBED_GELU,     /* x (1 + erf(x / sqrt 2)) / 2 */
  TILEBED_SILU,     /* x / (1 + exp(-x)) */
  TILEBED_GELU_TANH /* x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2 */
} tilebed_activation;

typedef enum tilebed_batching {
  TILEBED_SINGLE = 0,
  TILEBED_STRIDED, /* matrix i of an operand starts i * batch_stride elements after its `data` */
  TILEBED_ARRAY,   /* each matrix's `data` is a device array of `count` pointers */
  TILEBED_GROUPED  /* `groups` gives pointers and sizes; m, n and k are only hints of a typical group */
} tilebed_batching;

/* One product of a grouped batch, in device memory. Any size may be 0, and an `ld` of 0 means packed. */
typedef struct tilebed_group {
  const void *a, *b, *c;
  void *d;
  int64_t m, n, k;
  int64_t lda, ldb, ldc, ldd;
} tilebed_group;

typedef struct tilebed_batch {
  tilebed_batching kind;
  int64_t count; /* not needed for TILEBED_SINGLE; otherwise 0 is an empty batch */
  const tilebed_group *groups;
} tilebed_batch;

typedef enum tilebed_tiling {
  TILEBED_TILING_AUTOMATIC = 0,
  TILEBED_TILING_SMALL,
  TILEBED_TILING_MEDIUM,
  TILEBED_TILING_LARGE,
  TILEBED_TILING_HUGE,
  TILEBED_TILING_TALL,
  TILEBED_TILING_WIDE
} tilebed_tiling;

/* Overrides of the dispatcher. `split_k` and `stream_k` apply to single and strided problems. */
typedef struct tilebed_choice {
  const char *kernel; /* a kernel's name; it runs, or the call fails */
  tilebed_tiling tiling;
  int32_t split_k; /* cut each tile's k into at most this many slices; 1 forbids any split */
  /* Share the last wave's tiles evenly among all blocks. With `split_k`, it asks instead that the slices meet
   * in the workspace, even where a cluster has room for them. */
  bool stream_k;
} tilebed_choice;

typedef enum tilebed_math {
  TILEBED_MATH_PLAIN = 0,
  /* Lets a large f32 product run on SM90's tensor cores, as two f16 parts of each input, inside the plain
   * product's error bound. Data, sizes, types and devices that do not suit it take the plain path. */
  TILEBED_MATH_SPLIT
} tilebed_math;

/* The caller's own last step, after the activation and before the rounding to D's type. `source` is the body
 * of this C function, in which `scalar` is the scalar type and <math.h>'s functions can be called:
 *
 *     scalar epilogue(scalar x, long long row, long long column, long long batch, const void *data)
 *
 * It is called once for each element of D. */
typedef struct tilebed_epilogue {
  const char *source; /* NULL for none; at most TILEBED_MOST_EPILOGUE_BYTES long */
  const void *data;   /* device memory, passed on as it is */
} tilebed_epilogue;

enum { TILEBED_MOST_EPILOGUE_BYTES = 65536 };

typedef struct tilebed_problem {
  int64_t m, n, k;
  tilebed_input a, b;
  tilebed_addend c; /* never read where beta is 0 */
  tilebed_output d;
  tilebed_type accumulator;               /* f64 for f64 inputs, s32 for integers, otherwise f32 */
  const double *alpha, *beta;             /* on the host, rounded to the scalar type; 1 and 0 */
  const void *device_alpha, *device_beta; /* instead of those: on the device, in the scalar type */
  tilebed_vector scale_a, scale_b, bias;
  tilebed_activation activation;
  tilebed_epilogue epilogue;
  tilebed_math math;
  tilebed_batch batch;
  tilebed_choice choice;
  void *workspace; /* 256-byte aligned device memory to use instead of the handle's */
  size_t workspace_bytes;
  void *stream; /* a cudaStream_t or CUstream; the call runs in its context, or for NULL in the thread's */
} tilebed_problem;

/* Queues the problem on its stream. The first use of a kernel compiles it, or reads it from the cache. */
TILEBED_API tilebed_status tilebed_gemm(tilebed_handle *handle, const tilebed_problem *problem);

/* ---- Two products back to back ---- */

/* `second`, with the D of `first` as its A. That middle matrix is rounded to the inputs' type, and stays on
 * chip where first.n is at most 256; a wider one passes through the workspace.
 *
 * Both are single problems in one type, f16, bf16 or s8, and have no `epilogue`. A and D are row-major and
 * each B is column-major, or in s8 all are interleaved. `first` has no C. Its `d`, `accumulator`, `choice`,
 * workspace and stream, and `second`'s m, k and `a`, follow from the other problem: leave them at zero. */
typedef struct tilebed_b2b_problem {
  tilebed_problem first, second;
} tilebed_b2b_problem;

TILEBED_API tilebed_status tilebed_b2b_gemm(tilebed_handle *handle, const tilebed_b2b_problem *problem);

/* ---- Complex matrices, held as separate real and imaginary planes ---- */

typedef struct tilebed_complex {
  double real, imaginary;
} tilebed_complex;

/* `data`, `ld` and `batch_stride` mean what they do in tilebed_input. */
typedef struct tilebed_plane {
  const void *data;
  int64_t ld, batch_stride;
} tilebed_plane;

typedef struct tilebed_output_plane {
  void *data;
  int64_t ld, batch_stride;
} tilebed_output_plane;

typedef struct tilebed_planar_input {
  tilebed_plane real, imaginary;
  tilebed_type type; /* f32 (the default), f64, f16 or bf16. B: A's type. */
  tilebed_layout layout;
  bool conjugate;
} tilebed_planar_input;

/* C has D's type and layout. Each plane may be the same plane of D. */
typedef struct tilebed_planar_addend {
  tilebed_plane real, imaginary;
} tilebed_planar_addend;

typedef struct tilebed_planar_output {
  tilebed_output_plane real, imaginary;
  tilebed_type type; /* A's type (the default), or f32 where that has 16 bits */
  tilebed_layout layout;
} tilebed_planar_output;

/* Each product's own sizes in a TILEBED_ARRAY batch: device arrays of `count` values, from 0 up to the
 * problem's m, n and k. A value outside that range counts as its nearer end. Where one of the three is NULL,
 * every product has the problem's size. */
typedef struct tilebed_sizes {
  const int64_t *m, *n, *k;
} tilebed_sizes;

/* D = alpha A B + beta C, with f64 sums for f64 and f32 sums otherwise. It is always one launch. */
typedef struct tilebed_planar_problem {
  int64_t m, n, k;
  tilebed_planar_input a, b;
  tilebed_planar_addend c; /* never read where beta is 0 */
  tilebed_planar_output d;
  const tilebed_complex *alpha, *beta; /* on the host; 1 and 0 */
  tilebed_batch batch;                 /* any kind but TILEBED_GROUPED */
  tilebed_sizes sizes;
  const char *kernel; /* as in tilebed_choice */
  void *stream;
} tilebed_planar_problem;

TILEBED_API tilebed_status tilebed_planar_gemm(tilebed_handle *handle, const tilebed_planar_problem *problem);

/* ---- Plans ---- */

/* A problem whose kernels are chosen and loaded, for callers who repeat a shape. */
typedef struct tilebed_plan tilebed_plan;

typedef struct tilebed_plan_info {
  const char *kernel; /* the kernel that tilebed_gemm runs for this problem; "" for an empty one */
  const char *reason; /* a sentence on why, and on any split or repacking */
  size_t workspace_bytes;
  int32_t launches;
} tilebed_plan_info;

/* What may change from one run of a plan to the next. */
typedef struct tilebed_operands {
  const void *a, *b, *c;
  void *d;
  void *stream;
} tilebed_operands;

TILEBED_API tilebed_status tilebed_plan_create(tilebed_handle *handle, const tilebed_problem *problem,
                                               tilebed_plan **plan);
TILEBED_API tilebed_status tilebed_b2b_plan_create(tilebed_handle *handle, const tilebed_b2b_problem *problem,
                                                   tilebed_plan **plan);
TILEBED_API tilebed_status tilebed_planar_plan_create(tilebed_handle *handle,
                                                      const tilebed_planar_problem *problem,
                                                      tilebed_plan **plan);
/* The strings last as long as the plan. */
TILEBED_API tilebed_plan_info tilebed_plan_describe(const tilebed_plan *plan);
/* With `operands` NULL, runs on the pointers and the stream that the plan was made with. Back-to-back and
 * planar plans, which have more operands, take only NULL. A grouped plan takes only a new stream. */
TILEBED_API tilebed_status tilebed_plan_run(const tilebed_plan *plan, const tilebed_operands *operands);
TILEBED_API void tilebed_plan_destroy(tilebed_plan *plan);

/* Calls `visit` with the name of each kernel that the dispatcher can choose on the handle's device. */
TILEBED_API void tilebed_list_kernels(const tilebed_handle *handle,
                                      void (*visit)(const char *name, void *context), void *context);

#ifdef __cplusplus
}
#endif
#endif
