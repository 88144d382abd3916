/* Complex products with interleaved parts, and the symmetric, Hermitian and triangular products of level-3
 * BLAS. As in tilebed.h, a field left at zero takes its default. */
#ifndef TILEBED_LEVEL3_H
#define TILEBED_LEVEL3_H

#include <tilebed/tilebed.h>

#ifdef __cplusplus
extern "C" {
#endif

/* X' is the transpose of X, and X* the conjugate transpose. With real numbers, the Hermitian routines are the
 * symmetric ones. */
typedef enum tilebed_routine {
  TILEBED_GEMM = 0, /* D = alpha A B + beta C */
  /* Rank updates. A and B are n x k, and only `triangle` of C and D is read or written. */
  TILEBED_SYRK,  /* D = alpha A A' + beta C */
  TILEBED_HERK,  /* D = alpha A A* + beta C, with alpha and beta real */
  TILEBED_SYR2K, /* D = alpha A B' + alpha B A' + beta C */
  TILEBED_HER2K, /* D = alpha A B* + conj(alpha) B A* + beta C, with beta real */
  /* D = alpha A B + beta C, or with `side` alpha B A + beta C. B and D are m x n. A is square, and only its
   * `triangle` is read. */
  TILEBED_SYMM, /* A is symmetric */
  TILEBED_HEMM, /* A is Hermitian */
  TILEBED_TRMM  /* A is triangular. D may be B itself. */
} tilebed_routine;

/* Each includes the diagonal. A Hermitian matrix's is real: its imaginary parts are taken as 0 in an input,
 * and set to 0 in D. */
typedef enum tilebed_triangle { TILEBED_LOWER = 0, TILEBED_UPPER } tilebed_triangle;
typedef enum tilebed_side { TILEBED_LEFT = 0, TILEBED_RIGHT } tilebed_side;

/* `ld` and `batch_stride` mean what they do in tilebed_input. They count whole elements: for complex numbers,
 * pairs. To transpose a matrix, give it the other layout. */
typedef struct tilebed_level3_input {
  const void *data;
  tilebed_layout layout;
  bool conjugate; /* for GEMM, HERK, HER2K and the A of TRMM */
  int64_t ld, batch_stride;
} tilebed_level3_input;

typedef struct tilebed_level3_output {
  void *data;
  tilebed_layout layout;
  int64_t ld, batch_stride;
} tilebed_level3_output;

typedef struct tilebed_level3_problem {
  tilebed_routine routine;
  tilebed_type type; /* of every matrix: f32 (the default) or f64; or tf32 inputs with an f32 C and D */
  bool is_complex;   /* an element is then a real and an imaginary part, and is aligned to the size of both */
  int64_t m, n, k;   /* leave m at 0 for a rank update, and k at 0 for SYMM, HEMM and TRMM */
  tilebed_level3_input a, b; /* SYR2K and HER2K need the two in one layout, and both or neither conjugated */
  tilebed_addend c;          /* never read where beta is 0 */
  tilebed_level3_output d;
  tilebed_triangle triangle;
  tilebed_side side;
  bool unit_diagonal;                  /* TRMM takes A's diagonal as ones, and does not read it */
  const tilebed_complex *alpha, *beta; /* on the host; 1 and 0 */
  /* Instead of those, on the device: an element of D's type, or one real number where the scalar is real. */
  const void *device_alpha, *device_beta;
  tilebed_math math; /* TILEBED_MATH_SPLIT applies to a single GEMM in f32 with its scalars on the host */
  /* Any routine takes a strided batch. GEMM also takes pointer arrays and groups, and SYR2K and HER2K take
   * groups whose m and n are equal. */
  tilebed_batch batch;
  tilebed_choice choice;
  void *workspace;
  size_t workspace_bytes;
  void *stream;
} tilebed_level3_problem;

TILEBED_API tilebed_status tilebed_level3(tilebed_handle *handle, const tilebed_level3_problem *problem);
/* The plan runs only on the operands that it was made with. */
TILEBED_API tilebed_status tilebed_level3_plan_create(tilebed_handle *handle,
                                                      const tilebed_level3_problem *problem,
                                                      tilebed_plan **plan);

#ifdef __cplusplus
}
#endif
#endif
