/* A test problem: a GEMM's sizes and options, its data, its place in memory and the circumstances of the
 * call. Every field's zero is its plainest value (but an alpha's is 1), so a problem shrinks by zeroing
 * fields and lowering sizes. */
#ifndef TB_TESTBED_CORE_PROBLEM_H
#define TB_TESTBED_CORE_PROBLEM_H

#include "base/types.h"
#include "common/random.h"
#include "common/tensor.h"

typedef struct tb_subject tb_subject;

typedef enum { TB_MAIN, TB_OTHER, TB_PARTS } tb_part; /* see op.h */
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

/* How the matrices of a batch lie. */
typedef enum {
  TB_APART,       /* one after another */
  TB_SHARED,      /* they are all the same one */
  TB_INTERLEAVED, /* side by side in each line */
  TB_PAIRED       /* each two products of a pointer array have the same one */
} tb_spacing;

/* Where an operand's matrices lie. A huge `pad` or `gap` costs address space, but no memory. */
typedef struct {
  int64_t align;  /* bytes to which the leading dimension and batch stride are first rounded up */
  int64_t pad;    /* elements then added to the leading dimension */
  int64_t gap;    /* elements then added between the matrices of a batch */
  int64_t offset; /* elements by which the first matrix misses a 256-byte boundary */
  tb_spacing spacing;
} tb_placement;

/* How the operands share memory, besides b_is_a. */
typedef enum {
  TB_UNRELATED,
  TB_BLOCKS,    /* A, B and D are disjoint blocks of one matrix, as in the update of an LU factorisation */
  TB_SAME_START /* B starts at A's address, but has its own shape and leading dimension */
} tb_relation;

/* How the warm-up calls differ from the checked one. They always have the same pointers and sizes. */
typedef enum {
  TB_SAME_CALL,
  TB_OTHER_A, /* in a few elements of A */
  TB_OTHER_B,
  TB_OTHER_C,
  TB_OTHER_SCALARS,
  TB_OTHER_STRIDES,  /* they take A and B to be packed */
  TB_OTHER_LAYOUTS,  /* they take a square A or B to be transposed */
  TB_OTHER_A_STRIDE, /* they take that one operand to be packed */
  TB_OTHER_B_STRIDE,
  TB_OTHER_D_STRIDE,
  TB_OTHER_EPILOGUE /* they have no scales, bias or activation */
} tb_history;

static inline bool tb_history_packs(tb_history history, tb_operand operand) {
  if (operand == TB_D) return history == TB_OTHER_D_STRIDE;
  return operand <= TB_B && (history == TB_OTHER_STRIDES || history == TB_OTHER_A_STRIDE + operand);
}

/* The state that the subject's caller is in. */
typedef enum {
  TB_PLAIN_CALLER,
  TB_CALLER_ROUNDS_UP, /* it rounds upward and flushes subnormals, and must still do so afterwards */
  TB_CALLER_FORKED,    /* it is the child of a process that has called the subject */
  TB_CALLER_SMALL_STACK,
  TB_CALLER_NEW_THREAD, /* each call comes from a thread that then ends */
  TB_CALLER_LONG_LIVED, /* it makes many calls, and cannot afford a leak */
  TB_CALLER_NEIGHBOUR,  /* it has another thread that writes to D's padding */
  TB_CALLER_BUSY_STREAM /* its stream writes the inputs just before the call, and reads D just after */
} tb_caller;

/* In a periodic problem, rows of A, columns of B and both of C repeat after this many. So D repeats too, and
 * the reference computes only its corner. A prime, so that no wrong tile index or wrapped offset meets the
 * same data. */
enum { TB_PERIOD = 127 };

/* Which sizes differ among the products of a pointer array. */
enum { TB_OWN_M = 1, TB_OWN_N = 2, TB_OWN_K = 4 };

/* The sizes are those of A, which is m x k, and of D. B, the scalars and the epilogue are the main part's. */
typedef struct {
  int op;          /* the operation's row in tb_op_modules */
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

  tb_relation relation;

  tilebed_batching batching;
  int64_t count;  /* 0 for TILEBED_SINGLE */
  bool low_hints; /* the m, n and k that a grouped call gives as typical are a sixteenth of the first group's
                   */

  bool device_scalars;
  tilebed_axis scale_a, scale_b, bias; /* TILEBED_DEFAULT_AXIS: absent */
  bool wide_bias;                      /* in the scalar type instead of D's */
  int64_t vector_offset;               /* elements by which each of the three is misaligned */
  tilebed_activation activation;

  bool epilogue; /* the subject's, which a user wrote */

  /* Only some operations have these. */
  tb_placement other[TB_OPERANDS]; /* of the other part */
  double alpha_i, beta_i;          /* imaginary parts */
  bool conjugate_a, conjugate_b;
  unsigned own_sizes;
  _Alignas(8) char op_fields[192]; /* a struct that only the operation's module knows */

  tilebed_math math;
  tilebed_tiling tiling;
  int64_t split_k;
  bool stream_k;
  bool workspace; /* the caller's, poisoned and guarded */

  int64_t repeats;  /* further runs, which must give the same bits */
  bool primed;      /* an unchecked run on other data at the same addresses comes first */
  int64_t warm_ups; /* unchecked calls that come first, back to back */
  tb_history history;
  tb_caller caller;
  int64_t contended; /* other threads that run similar problems meanwhile */
  bool graph;        /* the call is captured on a stream of its own, and the graph is launched */
  bool periodic;     /* see TB_PERIOD */
  bool projected;    /* filled and verified where it lies, with no guards: see harness/projection.h */
  bool launch_only;  /* a projected problem whose launches the simulator checks, but does not run */
} tb_problem;

/* `combination` is the number of a bit in tilebed_subject.layouts. */
static inline void tb_set_layouts(tb_problem *problem, int64_t combination) {
  problem->a_layout = combination >> 2 & 1;
  problem->b_layout = combination >> 1 & 1;
  problem->d_layout = combination & 1;
}

/* A and D are row-major, and B is column-major. */
static inline bool tb_is_tnt(const tb_problem *problem) {
  return !problem->a_layout && problem->b_layout && !problem->d_layout;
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

/* Scaled data can take a bias by column, which is then scaled as a row of C. */
bool tb_scales_its_bias(const tb_problem *problem);

/* The subject's features, less those that the problem's operation or layout rules out. */
uint32_t tb_features_for(const tb_subject *subject, const tb_problem *problem);
bool tb_may_split_k(const tb_subject *subject, const tb_problem *problem);
/* Brings up to date whatever the operation works out from its own fields. Call it after changing one. */
void tb_problem_derive(tb_problem *problem);
/* A problem with no sizes yet, and with the operation, types and first layouts of the subject. */
tb_problem tb_problem_for(const tb_subject *subject);

/* ---- Fields, as replay lines name them ---- */

typedef enum {
  TB_FIELD_WHOLE,
  TB_FIELD_REAL,
  TB_FIELD_FLAG,
  TB_FIELD_CHOICE,
  TB_FIELD_TYPES,
  TB_FIELD_LAYOUTS
} tb_field_kind;

typedef struct {
  const char *name;
  tb_field_kind kind;
  size_t offset; /* in tb_problem */
  /* How a report says that a failure needs a value other than the plain one: "with a bias". May be NULL. */
  const char *condition;
  const char *const *words; /* of a choice, by value, ending in NULL */
  double plain;             /* of a real */
} tb_field;

// clang-format off
#define TB_FIELD(member, kind, ...) {#member, TB_FIELD_##kind, offsetof(tb_problem, member), __VA_ARGS__}
/* The rows for one operand's placement. `noun` is what a report calls the operand. */
// NOLINTBEGIN(bugprone-macro-parentheses): `place` is a member's name
#define TB_PLACEMENT_FIELDS(name, place, noun)                                                                  \
  {name ".align", TB_FIELD_WHOLE, offsetof(tb_problem, place.align), .condition = NULL},                        \
  {name ".pad", TB_FIELD_WHOLE, offsetof(tb_problem, place.pad), .condition = "with padding in " noun},         \
  {name ".gap", TB_FIELD_WHOLE, offsetof(tb_problem, place.gap), .condition = "with gaps between the matrices of " noun}, \
  {name ".offset", TB_FIELD_WHOLE, offsetof(tb_problem, place.offset), .condition = "when " noun " is misaligned"}, \
  {name ".spacing", TB_FIELD_CHOICE, offsetof(tb_problem, place.spacing),                                       \
   "when the matrices of " noun " are shared, paired or interleaved", .words = tb_spacing_names}
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

/* The words for each enumeration, by value and ending in NULL. */
extern const char *const tb_batching_names[], *const tb_tiling_names[], *const tb_math_names[];
extern const char *const tb_spacing_names[], *const tb_axis_names[], *const tb_activation_names[];

/* Field number `index` of an operation's problems, the common fields first; NULL after the last. */
const tb_field *tb_field_at(int op, int index);
/* An empty problem of the operation, with every field at its plain value. */
tb_problem tb_plain_problem(int op);
/* Gives a field its plain value, and returns whether that changed it. */
bool tb_problem_reset(tb_problem *problem, const tb_field *field);
/* Sets a field from its text. Fails, naming it, if the problem's operation has no such field. */
tilebed_status tb_problem_set(tb_problem *problem, const char *name, const char *value);

enum { TB_PROBLEM_TEXT_BYTES = 2048 };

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
