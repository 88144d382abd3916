/* A problem: everything that determines one problem, its data and its place in memory. Every field's zero is
 * its plainest value (but an alpha's is 1), so a problem shrinks by zeroing fields and lowering sizes. */
#ifndef TB_TESTBED_CORE_PROBLEM_H
#define TB_TESTBED_CORE_PROBLEM_H

#include "common/tensor.h"
#include "testbed/core/subject.h"

typedef enum { TB_A, TB_B, TB_C, TB_D, TB_OPERANDS } tb_operand;

typedef enum {
  TB_DATA_INTEGERS,  /* small whole numbers, whose sums are exact in any order */
  TB_DATA_ONES,      /* every element is 1 */
  TB_DATA_SPARSE,    /* integers with whole rows, columns and runs of zeros */
  TB_DATA_WIDE_A,    /* A and C use every bit of their types; B picks one element for each sum */
  TB_DATA_WIDE_B,    /* the same with A and B exchanged */
  TB_DATA_RAMP,      /* positive integers whose sums use every bit of the accumulator */
  TB_DATA_CANCEL,    /* a ramp that the second half of k takes back, so that a narrow D shows the low bits */
  TB_DATA_SCALED,    /* integers times powers of two from all over the exponent range */
  TB_DATA_SUBNORMAL, /* subnormal inputs or results */
  TB_DATA_SPECIAL,   /* integers among which lie NaN and infinities */
  TB_DATA_UNIFORM,   /* full precision, either sign */
  TB_DATA_POSITIVE,  /* full precision and one sign, so that biased rounding adds up */
  TB_DATA_SPREAD,    /* uniform, but some values of k move a large power of two between A and B */
  TB_DATA_KINDS
} tb_data;

static inline bool tb_is_full_precision(tb_data data) { return data >= TB_DATA_UNIFORM; }

typedef enum { TB_APART, TB_SHARED, TB_INTERLEAVED } tb_spacing;

/* Where an operand's matrices lie. A huge `pad` or `gap` costs address space, but no memory. */
typedef struct {
  int64_t align;      /* bytes to which the leading dimension and batch stride are first rounded up */
  int64_t pad;        /* elements then added to the leading dimension */
  int64_t gap;        /* elements then added between the matrices of a batch */
  int64_t offset;     /* elements by which the first matrix misses a 256-byte boundary */
  tb_spacing spacing; /* of a batch: one after another, all the same one, or side by side in each line */
} tb_placement;

typedef struct {
  double alpha;
  tilebed_axis scale_a, scale_b, bias;
  tilebed_activation activation;
} tb_first_product;

/* Which sizes each product of a planar array has its own of. */
enum { TB_OWN_M = 1, TB_OWN_N = 2, TB_OWN_K = 4 };

/* In a fused problem, A is m x k and D is m x n. The fields for B, the scalars and the epilogue are the
 * second product's. In a planar problem they are those of the real parts. */
typedef struct {
  tb_family family;
  int64_t m, n, k; /* of a grouped batch: the first group's, and the limit of the others' */
  tb_types types;
  tilebed_layout a_layout, b_layout, d_layout;
  bool interleaved; /* by 32; the layouts are then those within a group: t, n and t */
  double alpha, beta;
  tb_data data;
  int64_t seed; /* of the data, the groups' sizes and the simulator's schedule */

  tb_placement place[TB_OPERANDS];
  tb_edge edge;    /* which end of each buffer touches an unmapped page */
  bool separate_c; /* otherwise C is D */
  bool b_is_a;     /* B is A, or in the other layout A's transpose, in the same memory */

  tilebed_batching batching;
  int64_t count; /* 0 for TILEBED_SINGLE */

  bool device_scalars;
  tilebed_axis scale_a, scale_b, bias; /* TILEBED_DEFAULT_AXIS: absent */
  bool wide_bias;                      /* in the scalar type instead of D's */
  int64_t vector_offset;               /* elements by which each of the three is misaligned */
  tilebed_activation activation;

  bool epilogue; /* the subject's, which a user wrote */

  tb_placement other[TB_OPERANDS]; /* of the imaginary planes, or the first product's B */
  double alpha_i, beta_i;
  bool conjugate_a, conjugate_b;
  unsigned own_sizes;

  int64_t middle; /* the first product's n, and the second's k */
  tb_first_product first;

  tilebed_math math;
  tilebed_tiling tiling;
  int64_t split_k;
  bool stream_k;
  bool workspace; /* the caller's, poisoned and guarded */

  int64_t repeats; /* further runs, which must give the same bits */
  bool primed;     /* an unchecked run on other data at the same addresses comes first */
  bool contended;  /* a second thread runs a like problem meanwhile */
  bool graph;      /* the call is captured on a stream of its own, and the graph is launched */
  bool projected;  /* too large for the host: filled and verified on the device, as in projection.h */
} tb_problem;

/* `combination` is the number of a bit in tilebed_subject.layouts. */
static inline void tb_set_layouts(tb_problem *problem, int64_t combination) {
  problem->a_layout = combination >> 2 & 1;
  problem->b_layout = combination >> 1 & 1;
  problem->d_layout = combination & 1;
}

static inline bool tb_has_alpha(const tb_problem *problem) {
  return problem->alpha != 0 || problem->alpha_i != 0;
}
static inline bool tb_has_beta(const tb_problem *problem) {
  return problem->beta != 0 || problem->beta_i != 0;
}
static inline bool tb_has_vectors(const tb_problem *problem) {
  return problem->scale_a || problem->scale_b || problem->bias;
}

/* The problem of one of job.h's parts: its own sizes, scalars, epilogue and placements are in the usual
 * fields. The imaginary part has the real scalars in alpha_i and beta_i. */
tb_problem tb_problem_part(const tb_problem *problem, tb_part part);
/* Takes back a part's scalars and placements, and a first product's epilogue. */
void tb_problem_set_part(tb_problem *problem, tb_part part, const tb_problem *from);

/* The subject's features, less those that the problem's family or layout rules out. */
uint32_t tb_features_for(const tb_subject *subject, const tb_problem *problem);
bool tb_may_split_k(const tb_subject *subject, const tb_problem *problem);
/* A problem with no sizes yet, and with the family, types and first layouts of the subject. */
tb_problem tb_problem_for(const tb_subject *subject);

enum { TB_PROBLEM_TEXT_BYTES = 1536 };

/* One shell word, such as "m=33,n=1,k=8,layouts=ntn,beta=1,a.pad=3,seed=7". Plain fields are left out. */
void tb_problem_format(const tb_problem *problem, char text[TB_PROBLEM_TEXT_BYTES]);
/* The operation, types and layouts that the text leaves out are the subject's own. Ends with
 * tb_problem_check.
 */
tilebed_status tb_problem_parse(const tb_subject *subject, const char *text, tb_problem *problem);
/* Fails with the reason if the problem is unsound or outside the subject's domain. Ask before running a
 * problem that no sweep gave, such as a shrunk one. */
tilebed_status tb_problem_check(const tb_subject *subject, const tb_problem *problem);

#endif
