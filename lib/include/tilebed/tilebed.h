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
  TILEBED_TF32, /* inputs only: stored as f32, whose low 13 bits are ignored */
  TILEBED_E4M3,
  TILEBED_E5M2,
  TILEBED_S8,
  TILEBED_U8,
  TILEBED_S32
} tilebed_type;

typedef enum tilebed_layout { TILEBED_ROW_MAJOR = 0, TILEBED_COLUMN_MAJOR } tilebed_layout;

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
  int64_t batch_stride; /* elements from one batch's or group's values to the next's */
} tilebed_vector;

typedef enum tilebed_activation {
  TILEBED_IDENTITY = 0,
  TILEBED_RELU,
  TILEBED_GELU, /* x (1 + erf(x / sqrt 2)) / 2 */
  TILEBED_SILU  /* x / (1 + exp(-x)) */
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
  bool stream_k;   /* share the last wave's tiles evenly among all blocks */
} tilebed_choice;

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
  tilebed_batch batch;
  tilebed_choice choice;
  void *workspace; /* 256-byte aligned device memory to use instead of the handle's */
  size_t workspace_bytes;
  void *stream; /* a cudaStream_t or CUstream */
} tilebed_problem;

/* Queues the problem on its stream. The first use of a kernel compiles it, or reads it from the cache. */
TILEBED_API tilebed_status tilebed_gemm(tilebed_handle *handle, const tilebed_problem *problem);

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
/* The strings last as long as the plan. */
TILEBED_API tilebed_plan_info tilebed_plan_describe(const tilebed_plan *plan);
/* With `operands` NULL, runs on the pointers and the stream that the plan was made with. */
TILEBED_API tilebed_status tilebed_plan_run(const tilebed_plan *plan, const tilebed_operands *operands);
TILEBED_API void tilebed_plan_destroy(tilebed_plan *plan);

/* Calls `visit` with the name of each kernel that the dispatcher can choose on the handle's device. */
TILEBED_API void tilebed_list_kernels(const tilebed_handle *handle,
                                      void (*visit)(const char *name, void *context), void *context);

#ifdef __cplusplus
}
#endif
#endif
