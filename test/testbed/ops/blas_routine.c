/* One function pointer type serves every routine. On the machines that CUDA runs on, integers and pointers
 * each take a 64-bit register or stack slot, floating-point values take registers of their own, and a
 * function ignores arguments beyond its last. */
#include "testbed/ops/blas_routine.h"

#include "base/error.h"

#include <stdio.h>

enum { MOST_WORDS = 16 };

#define WORD_TYPES_4 int64_t, int64_t, int64_t, int64_t
#define WORDS_4(w) (w)[0], (w)[1], (w)[2], (w)[3]
#define WORDS(w) WORDS_4(w), WORDS_4((w) + 4), WORDS_4((w) + 8), WORDS_4((w) + 12)
typedef int with_floats(WORD_TYPES_4, WORD_TYPES_4, WORD_TYPES_4, WORD_TYPES_4, float, float);
typedef int with_doubles(WORD_TYPES_4, WORD_TYPES_4, WORD_TYPES_4, WORD_TYPES_4, double, double);

/* ---- Which routines there are ---- */

typedef struct {
  char letter;
  tilebed_routine routine;
} kind;

/* A real GEMM is a plain subject, and there are no real Hermitian routines. */
static kind kind_of(int index) {
  for (kind k = {0, TILEBED_GEMM};; k.routine++)
    for (const char *letter = k.routine == TILEBED_GEMM || tb_is_hermitian(k.routine) ? "cz" : "sdcz";
         *letter; letter++)
      if (index-- == 0) return (kind){*letter, k.routine};
}

void tb_blas_routine_name(int index, char name[TB_BLAS_NAME_BYTES]) {
  snprintf(name, TB_BLAS_NAME_BYTES, "%c%s", kind_of(index).letter, tb_routine_names[kind_of(index).routine]);
}

/* ---- The call ---- */

typedef struct {
  tb_blas_convention convention;
  bool is_double;
  int count, real_count;
  int64_t words[MOST_WORDS];
  int64_t referents[MOST_WORDS]; /* what Fortran's pointers lead to */
  double reals[2];               /* CBLAS's real scalars */
  union {
    float narrow[2];
    double wide[2];
  } scalars[2];
} arguments;

static void add_pointer(arguments *list, const void *pointer) {
  list->words[list->count++] = (int64_t)pointer;
}

static void add_integer(arguments *list, int64_t value) {
  list->referents[list->count] = value;
  list->words[list->count] = list->convention == TB_FORTRAN ? (int64_t)&list->referents[list->count] : value;
  list->count++;
}

/* `value` is cuBLAS's, and indexes the others' spellings. */
static void add_flag(arguments *list, int value, const char *letters, const int *cblas) {
  add_integer(list, list->convention == TB_CUBLAS  ? value
                    : list->convention == TB_CBLAS ? cblas[value]
                                                   : letters[value]);
}

/* BLAS spells a real matrix's transpose in two ways. The parity of n picks one, so that both are tried. */
static void add_transposition(arguments *list, const tilebed_level3_problem *p, tilebed_level3_input x) {
  const bool conjugate = p->is_complex || list->convention == TB_CUBLAS ? x.conjugate : p->n % 2 == 0;
  add_flag(list, x.layout == p->d.layout ? 0 : 1 + conjugate, "NTC", (const int[]){111, 112, 113});
}

static void add_scalar(arguments *list, bool is_beta, bool is_real, const tilebed_complex *value,
                       const void *on_device) {
  if (on_device) {
    add_pointer(list, on_device);
  } else if (is_real && list->convention == TB_CBLAS) {
    list->reals[list->real_count++] = value->real;
  } else {
    if (list->is_double)
      memcpy(list->scalars[is_beta].wide, (double[]){value->real, value->imaginary}, 2 * sizeof(double));
    else
      memcpy(list->scalars[is_beta].narrow, (float[]){(float)value->real, (float)value->imaginary},
             2 * sizeof(float));
    add_pointer(list, &list->scalars[is_beta]);
  }
}

static void add_matrix(arguments *list, const void *data, int64_t ld) {
  add_pointer(list, data);
  add_integer(list, ld);
}

static void add_flags_and_sizes(arguments *list, const tilebed_level3_problem *p) {
  const tilebed_routine routine = p->routine;
  const tilebed_layout order = p->d.layout;
  /* TRMM names the triangle of the A that is stored. */
  const bool upper = (p->triangle == TILEBED_UPPER) != (routine == TILEBED_TRMM && p->a.layout != order);
  if (list->convention == TB_CBLAS) add_integer(list, order == TILEBED_ROW_MAJOR ? 101 : 102);
  if (tb_has_square_a(routine)) add_flag(list, (int)p->side, "LR", (const int[]){141, 142});
  if (routine != TILEBED_GEMM) add_flag(list, upper, "LU", (const int[]){122, 121});
  if (routine != TILEBED_SYMM && routine != TILEBED_HEMM) add_transposition(list, p, p->a);
  if (routine == TILEBED_GEMM) add_transposition(list, p, p->b);
  if (routine == TILEBED_TRMM) add_flag(list, p->unit_diagonal, "NU", (const int[]){131, 132});
  if (!tb_is_rank_update(routine)) add_integer(list, p->m);
  add_integer(list, p->n);
  if (!tb_has_square_a(routine)) add_integer(list, p->k);
}

int tb_blas_routine_call(const tb_blas_routine *routine, const tb_call *call, void *handle) {
  tilebed_complex scalars[2];
  const tilebed_level3_problem p = tb_level3_arguments(call, scalars);
  arguments list = {routine->convention, p.type == TILEBED_F64, .count = 0};
  if (list.convention == TB_CUBLAS) add_pointer(&list, handle);
  add_flags_and_sizes(&list, &p);
  add_scalar(&list, false, !p.is_complex || p.routine == TILEBED_HERK, p.alpha, p.device_alpha);
  add_matrix(&list, p.a.data, p.a.ld);
  if (!tb_is_rank_k(p.routine)) add_matrix(&list, p.b.data, p.b.ld);
  if (p.routine != TILEBED_TRMM)
    add_scalar(&list, true, !p.is_complex || tb_has_hermitian_d(p.routine), p.beta, p.device_beta);
  if (p.routine != TILEBED_TRMM || list.convention == TB_CUBLAS) add_matrix(&list, p.d.data, p.d.ld);
  while (list.count < MOST_WORDS) list.words[list.count++] = 1; /* the lengths of Fortran's strings */

  const double *reals = list.reals;
  const int status =
      list.is_double
          ? ((with_doubles *)routine->function)(WORDS(list.words), reals[0], reals[1])
          : ((with_floats *)routine->function)(WORDS(list.words), (float)reals[0], (float)reals[1]);
  return list.convention == TB_CUBLAS ? status : 0;
}

static tilebed_status run_on_host(const tb_call *call, void *routine) {
  tb_blas_routine_call(routine, call, NULL);
  return TILEBED_OK;
}

/* ---- What BLAS can say ---- */

/* An input is conjugated only if it is transposed, and a Hermitian update's always is then. Only CBLAS has a
 * row-major D, so the others get one as a product with A on the right. */
static void choose_call(const tb_subject *subject, tb_problem *problem, tb_random *random) {
  const tb_blas_convention convention = ((const tb_blas_routine *)subject->declared.context)->convention;
  tb_level3_fields own = tb_level3_fields_in(problem->op_fields);
  const bool is_complex = tb_op_of(problem)->interleaves_parts, is_gemm = own.routine == TILEBED_GEMM;
  const bool hermitian = tb_has_hermitian_d(own.routine),
             transposes_a = problem->a_layout != problem->d_layout;
  const bool may_conjugate = is_complex && (is_gemm || own.routine == TILEBED_TRMM);
  problem->conjugate_a = transposes_a && (hermitian || (may_conjugate && tb_random_chance(random, 50)));
  problem->conjugate_b =
      hermitian ? !transposes_a
                : is_gemm && problem->b_layout != problem->d_layout && tb_random_chance(random, 50);
  if (convention != TB_CBLAS) own.right_side = problem->d_layout == TILEBED_ROW_MAJOR;
  if (own.routine == TILEBED_TRMM)
    own.in_place |= convention != TB_CUBLAS, problem->beta = problem->beta_i = 0;
  memcpy(problem->op_fields, &own, sizeof own);
}

static tilebed_status check_call(const tb_subject *subject, const tb_problem *problem) {
  const tb_blas_convention convention = ((const tb_blas_routine *)subject->declared.context)->convention;
  const tb_level3_fields own = tb_level3_fields_in(problem->op_fields);
  const bool transposes_a = problem->a_layout != problem->d_layout,
             hermitian = tb_has_hermitian_d(own.routine);
  const bool may_conjugate = own.routine == TILEBED_GEMM || own.routine == TILEBED_TRMM;
  TB_REQUIRE((hermitian ? problem->conjugate_a == transposes_a
                        : !problem->conjugate_a || (may_conjugate && transposes_a)) &&
                 (hermitian || !problem->conjugate_b || problem->b_layout != problem->d_layout),
             "%s has no flag for these conjugates", subject->name);
  TB_REQUIRE(convention == TB_CBLAS || own.right_side == (problem->d_layout == TILEBED_ROW_MAJOR),
             "%s has a column-major D, so it takes right_side exactly where the problem's is row-major",
             subject->name);
  TB_REQUIRE(own.routine != TILEBED_TRMM ||
                 (!tb_has_beta(problem) && (own.in_place || convention == TB_CUBLAS)),
             "%s has no beta, and in BLAS works in_place", subject->name);
  return TILEBED_OK;
}

static uint32_t layouts_of(tilebed_routine routine, tb_blas_convention convention) {
  uint32_t layouts = 0;
  for (unsigned combination = 0; combination < 8; combination++) {
    const unsigned a = combination >> 2, b = combination >> 1 & 1, d = combination & 1;
    const bool exists = tb_is_rank_update(routine) ? a != b
                        : routine == TILEBED_TRMM  ? b == d
                        : tb_has_square_a(routine) ? a == d && b == d
                                                   : true;
    if (exists && (d == TILEBED_COLUMN_MAJOR || convention == TB_CBLAS || tb_has_square_a(routine)))
      layouts |= 1u << combination;
  }
  return layouts;
}

tilebed_subject tb_blas_routine_subject(int index, tb_blas_convention convention, void *function,
                                        tb_blas_routine *routine) {
  const kind k = kind_of(index);
  *routine = (tb_blas_routine){{tb_level3_op(k.letter == 'c' || k.letter == 'z'), (int)k.routine, run_on_host,
                                choose_call, check_call},
                               convention,
                               function};
  return (tilebed_subject){.version = TILEBED_SUBJECT_VERSION,
                           .run = tb_run_other_op,
                           .context = routine,
                           .a = k.letter == 's' || k.letter == 'c' ? TILEBED_F32 : TILEBED_F64,
                           .layouts = layouts_of(k.routine, convention),
                           .max_size = INT32_MAX};
}
