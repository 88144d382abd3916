/* All that the choice of a kernel depends on. The dispatcher sees nothing else of a problem, so two problems
 * with the same key can share one cached plan. */
#ifndef TB_PLAN_KEY_H
#define TB_PLAN_KEY_H

#include "args/op_args.h"
#include "config/geometry.h"

typedef struct {
  tilebed_layout layout;
  uint8_t
      alignment; /* in bytes, up to 128, of every stored row; assumed where the addresses are on the device */
  int8_t conjugate;
  int8_t shared; /* one matrix serves the whole batch */
  int8_t packed; /* there is no gap between its stored rows, or between the matrices of its strided batch */
} tb_matrix_key;

/* What an epilogue asks for besides alpha. */
typedef struct {
  int8_t reads_c, c_is_aligned; /* to 16 bytes */
  int8_t has_vectors;           /* a scale or a bias */
  uint8_t activation;
} tb_epilogue_key;

/* It has no padding, so that it can be hashed and compared as bytes. */
typedef struct tb_problem_key {
  const tb_operation *operation;
  int64_t m, n, k, count;  /* of the last product of a chain */
  int64_t first_k;         /* of the one before it, or 0 */
  int64_t stored_a_bytes;  /* where A is not stored as the matrix that is multiplied; or 0 */
  tb_digest user_epilogue; /* of the caller's source, or zeros */
  tb_types types;
  tilebed_batching batching; /* TILEBED_STRIDED for a single problem too */
  tb_matrix_key inputs[2], d;
  tb_epilogue_key epilogue, first_epilogue;
  tilebed_math math;
  tilebed_tiling tiling;
  int32_t split_k, stream_k;
  int32_t has_user_epilogue;
  int32_t options[TB_OPTIONS];
  int32_t own[4]; /* whatever else the operation's choice depends on */
} tb_problem_key;

tb_problem_key tb_key_of(const tb_op_args *op);

/* Whether TMA, and the widest loads and stores, can take the matrix. */
static inline bool tb_is_aligned(tb_matrix_key matrix) { return matrix.alignment >= 16; }

/* The same product, seen as D' = B' A'. Only for layouts that are not interleaved. */
tb_problem_key tb_key_swapped(tb_problem_key key);

/* m for A, and n for B. */
static inline int64_t tb_key_rows(const tb_problem_key *key, tb_side side) {
  return side == TB_A ? key->m : key->n;
}

/* The size of the problem's operand as it is stored. */
int64_t tb_key_strided_extent(const tb_problem_key *key, tb_side side);
int64_t tb_key_contiguous_extent(const tb_problem_key *key, tb_side side);
int64_t tb_key_matrices(const tb_problem_key *key, tb_side side);
double tb_key_bytes(const tb_problem_key *key, tb_side side);
double tb_key_output_bytes(const tb_problem_key *key);

/* Whether no size is over this, which leaves room for a tile's overshoot in 32 bits. */
enum { TB_LONGEST_32_BIT_SIDE = INT32_MAX - 8192 };
bool tb_key_fits_32_bits(const tb_problem_key *key);

/* Whether A and B are fetched to L2 whole, before the kernel needs them. More would hold up the first tiles
 * for longer than it saves. */
bool tb_key_is_small(const tb_problem_key *key);

/* A smooth activation, or the caller's own code. */
static inline bool tb_key_has_costly_epilogue(const tb_problem_key *key) {
  return key->has_user_epilogue || (key->epilogue.activation && key->epilogue.activation != TILEBED_RELU);
}

#endif
