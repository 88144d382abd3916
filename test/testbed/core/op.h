/* An operation as the testbed and the benchmark see it: one file in testbed/ops, and one row of its table.
 *
 * Every operation is held as one or two parts, each of which looks like a plain GEMM. So the code that lays
 * out, fills and judges plain GEMMs serves them all. The main part has the stream, the choice and the
 * workspace. */
#ifndef TB_TESTBED_CORE_OP_H
#define TB_TESTBED_CORE_OP_H

#include "config/config.h"
#include "testbed/core/problem.h"

#include <tilebed/subject.h>

enum { TB_OWN_TENSORS = 4 };

/* An input that is none of A, B and C, such as images or a compressed A. Each product has `elements` of it.
 */
typedef struct {
  const char *name; /* as a message calls it; NULL where the problem has no such tensor */
  tilebed_type type;
  int64_t elements;
  int64_t alignment, offset; /* as in tb_tensor_form */
} tb_own_tensor;

/* The arguments of one call: a problem bound to memory. Every type is filled in, and so are alpha and beta
 * unless they are on the device. */
typedef struct {
  int op;
  tilebed_problem parts[TB_PARTS];
  bool conjugate_a, conjugate_b;
  tilebed_sizes sizes;
  struct {
    void *data;
    int64_t batch_stride; /* in elements */
  } own[TB_OWN_TENSORS];
  _Alignas(8) char op_fields[sizeof(((tb_problem *)0)->op_fields)];
  bool needs_finite_c; /* the subject may read C although beta is 0 */
} tb_call;

enum { TB_MOST_STEPS = 4 };

struct tb_builder;
struct tb_device_reference;
struct tb_fixture;
struct tb_oracle;
struct tb_product;
struct tb_recipe;
struct tb_verdict;

/* The functions marked optional may be NULL. */
typedef struct {
  /* ---- Fields ---- */
  const tb_field *fields; /* besides those of every problem; they end with a zeroed one */
  uint32_t features;      /* the tilebed_feature bits that it can have */
  bool takes_workspace, splits_k;
  /* Optional: works out m, n or k from its own fields. */
  void (*derive)(tb_problem *problem);
  /* Optional: the operation's own rules. `subject` is NULL to ask only whether the problem is sound. */
  tilebed_status (*check)(const tb_subject *subject, const tb_problem *problem);

  /* ---- Tensors ---- */
  int parts;
  int outputs;            /* how many parts, from the first, have a D that the caller sees */
  bool has_intermediate;  /* the other part's D is the main part's A, and is not the caller's memory */
  bool interleaves_parts; /* the other part's elements lie after the main part's, in the same tensors */
  const char *part_remarks[TB_PARTS]; /* what follows an operand's name in a message */
  /* Where there are two parts: one of them as a plain problem, and taking back its scalars and placements. */
  tb_problem (*part)(const tb_problem *problem, tb_part part);
  void (*set_part)(tb_problem *problem, tb_part part, const tb_problem *from);
  /* Optional: describes its own tensors, which start zeroed. */
  void (*own_tensors)(const tb_problem *problem, tb_own_tensor tensors[TB_OWN_TENSORS]);
  /* Optional: runs after each fill of A and B, which the references go on to multiply. It fills the own
   * tensors to match, and may change A and B. The call, which is single or strided, points into the
   * reference's memory. */
  tilebed_status (*encode)(struct tb_device_reference *reference, const tb_call *call, uint64_t seed);
  /* Optional: runs after each fill of the guarded harness, and may change any tensor's image. */
  tilebed_status (*finish_data)(struct tb_fixture *fixture);

  /* ---- Running ---- */
  /* Calls the library; or where `plan` is not NULL, makes a plan instead. */
  tilebed_status (*run)(tilebed_handle *handle, const tb_call *call, tilebed_plan **plan);
  /* The plain GEMMs that another library needs for it, which also give its FLOPs. A step may point into
   * `scalars`. alpha and beta must be real. Each output's steps are adjacent, and the later ones add to it.
   */
  int steps; /* without `step`, it can be neither projected nor benchmarked */
  tilebed_problem (*step)(const tb_call *call, int step, double scalars[2]);

  /* ---- Reference and error bound ---- */
  /* Optional: runs once the other part has its data, and before the main part gets its own. */
  tilebed_status (*prepare)(struct tb_fixture *fixture, struct tb_oracle *oracle, struct tb_verdict *verdict);
  /* Optional: by how many times its sums may have more terms than a plain product's. */
  int (*terms)(const tb_problem *problem);
  /* Optional: where the tensor of A is not the matrix that is multiplied, points product->a at that. */
  tilebed_status (*rebuild_a)(struct tb_product *product);
  /* The sums of products in f64, for each output, by the host's reference or the device's. */
  tilebed_status (*sum)(const struct tb_product *product, bool on_device, double *sums);
  /* Applies the scalars, C and the vectors to the sums and to their error bounds. */
  void (*apply_linear_terms)(const struct tb_product *product);

  /* ---- Sweep ---- */
  /* The types, layouts and batching of the dispatcher's run number `run` of this operation. */
  void (*choose)(tb_problem *problem, tb_random *random, int64_t run);
  /* Optional: the first architecture whose dispatcher has kernels for an A of this type. */
  int (*oldest_arch)(tilebed_type a);
  /* Optional: recipes that its kernels get after the common ones; they end with a zeroed one. */
  const struct tb_recipe *recipes;
  /* Optional: fills in its other part or its own fields after a recipe. `spare` holds more random choices. */
  void (*add_part)(struct tb_builder *builder, struct tb_builder *spare);

  /* ---- Or, for an operation that is not made of plain GEMMs ----
   * These three replace the harness and the recipes. Besides them it needs only `fields` and `check`, which
   * is then the only check. A level is a tb_level. */
  tilebed_status (*examine)(const tb_subject *subject, const tb_problem *problem, struct tb_verdict *verdict);
  int64_t (*sweep_length)(const tb_subject *subject, int level);
  tb_problem (*sweep_problem)(const tb_subject *subject, int level, uint64_t seed, int64_t index);
  /* Optional, where other people's subjects can declare it. The second checks such a subject's declaration,
   * which then needs no `run` and may have any types, and completes the subject. */
  bool (*is_declared_by)(const tilebed_subject *declared);
  tilebed_status (*adopt)(tb_subject *subject);
} tb_op_module;

/* Both end with NULL. The first is the plain GEMM, which alone takes a tiling or a user's
 * epilogue. */
extern const tb_op_module *const tb_op_modules[];
extern const char *const tb_op_names[];
enum { TB_PLAIN_GEMM = 0 };

/* Of a pointer to a problem, a call or a subject. */
#define tb_op_of(holder) tb_op_modules[(holder)->op]

/* tb_op_module.step, where there is one. */
tilebed_problem tb_only_step(const tb_call *call, int step, double scalars[2]);
/* Those fields of tb_op_module that are the same wherever the operation is one real product. */
#define TB_ONE_PRODUCT                                                              \
  .parts = 1, .outputs = 1, .part_remarks = {""}, .steps = 1, .step = tb_only_step, \
  .apply_linear_terms = tb_apply_real_terms

/* The operation that claims a declaration as its own, or else the plain GEMM. */
int tb_op_declared_by(const tilebed_subject *declared);
int tb_op_of_kernel(const tb_config *config);

/* One part as a plain problem, with its own sizes, scalars, epilogue and placements in the usual fields. */
tb_problem tb_problem_part(const tb_problem *problem, tb_part part);
/* Whether an operand of a part is the caller's memory: it is no other operand's, and no intermediate. */
bool tb_is_given(const tb_problem *problem, tb_part part, tb_operand operand);

/* The operation's own tensor number `index`. */
tb_own_tensor tb_own_tensor_of(const tb_problem *problem, int index);

double tb_problem_flops(const tb_problem *problem);
/* The least that must cross the memory bus: each input read once, and each output written once. */
double tb_problem_bytes(const tb_problem *problem);

/* A part's arguments with the given operands, and no vector, table or workspace. They point into `part`. */
tilebed_problem tb_bare_arguments(const tb_problem *part, const char *kernel, void *const data[TB_OPERANDS]);
/* The problem's call with no parts yet. */
tb_call tb_bare_call(const tb_problem *problem);

#endif
