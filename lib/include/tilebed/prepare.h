/* Compiling and loading, ahead of time, the kernels for a whole range of shapes. */
#ifndef TILEBED_PREPARE_H
#define TILEBED_PREPARE_H

#include <tilebed/tilebed.h>

#ifdef __cplusplus
extern "C" {
#endif

/* first, first + step, and so on up to last. Left at zero, it stands for the problem's own size alone. */
typedef struct tilebed_range {
  int64_t first, last;
  int64_t step; /* 1 */
} tilebed_range;

/* Every combination of these sizes: at most TILEBED_MOST_SHAPES. */
typedef struct tilebed_shapes {
  tilebed_range m, n, k;
  tilebed_range count; /* of the batch */
  int32_t threads;     /* that compile: one for each core */
} tilebed_shapes;

enum { TILEBED_MOST_SHAPES = 1 << 20 };

/* Compiles side by side, and loads into the context of the problem's stream, every kernel that tilebed_gemm
 * would run for `problem` in any of `shapes`. It queues nothing, and its threads have ended when it returns.
 *
 * No memory is touched. Of the pointers to A, B, C, D and the vectors only the alignment counts, and those to
 * the matrices may be NULL, which stands for memory from cudaMalloc. An `ld` of 0 is packed in every shape;
 * any other, and each `batch_stride`, must suit them all. */
TILEBED_API tilebed_status tilebed_prepare(tilebed_handle *handle, const tilebed_problem *problem,
                                           const tilebed_shapes *shapes);

#ifdef __cplusplus
}
#endif
#endif
