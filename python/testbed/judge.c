/* Judges a result that the caller computed from data of its own. The operands are copied into a fixture of
 * the testbed's, so that its oracle and its judge apply unchanged. */
#include "testbed.h"

#include "reference/numbers.h"
#include "testbed/core/precision.h"
#include "testbed/harness/judge.h"
#include "testbed/report/drawing.h"

#include <inttypes.h>
#include <math.h>

/* The operands, each packed row-major f64, or NULL. The last three are m x 1, 1 x n or 1 x 1. */
enum { GOT, A, B, C, SCALE_A, SCALE_B, BIAS, OPERANDS };

typedef struct {
  double *values;
  Py_ssize_t rows, columns;
} operand;

static int read_operand(PyObject *object, void *result) {
  operand *x = result;
  return object == Py_None || PyArg_ParseTuple(object, "knn", &x->values, &x->rows, &x->columns);
}

static tilebed_axis axis_of(operand x) {
  if (!x.values) return TILEBED_DEFAULT_AXIS;
  return x.rows != 1 ? TILEBED_PER_ROW : x.columns != 1 ? TILEBED_PER_COLUMN : TILEBED_PER_TENSOR;
}

/* Judges `values`, which are rounded in place. */
static tilebed_status judge_values(tb_judge *state, const tb_fixture *fixture, double *values,
                                   tb_verdict *verdict) {
  const tb_problem *problem = &fixture->parts[TB_MAIN].problem;
  char *result = malloc((size_t)tb_result_bytes(fixture));
  if (!result) return TB_FAIL(TILEBED_OUT_OF_MEMORY, "out of memory");
  tb_write_matrix(tb_matrix_view(result, problem->types.d, TILEBED_ROW_MAJOR, problem->n), problem->m,
                  problem->n, values);
  const tilebed_status status = tb_judge_values(state, fixture, result, verdict);
  free(result);
  return status;
}

/* A sweep has short and exact problems too, but one long product may have bounds so wide that anything
 * passes. So where they could be, this fails unless they reject a result that is wrong by an eighth. It
 * follows a judgement, which left the right values in the oracle, and uses `values` as scratch. */
static tilebed_status require_tight_bounds(tb_judge *state, const tb_fixture *fixture, double *values) {
  const double error = 0.125;
  const tb_buffers *buffers = &fixture->parts[TB_MAIN];
  const tb_problem *problem = &buffers->problem;
  /* On data of both signs, the products' magnitudes add up to about sqrt(k) times their sum. */
  if (tb_precision_of(buffers->subject, problem->types, problem->k).worst * sqrt((double)problem->k) < error)
    return TILEBED_OK;
  const double *right = state->oracle.want.data;
  bool all_zero = true;
  for (int64_t i = 0; i < problem->m * problem->n; i++) {
    values[i] = (1 - error) * right[i];
    all_zero &= right[i] == 0;
  }
  tb_verdict verdict = {.check = TB_PASSED};
  TB_TRY(judge_values(state, fixture, values, &verdict));
  TB_REQUIRE(all_zero || verdict.check != TB_PASSED,
             "no verdict: at k = %" PRId64 " this arithmetic may err so much that a result which is wrong by "
             "an eighth would pass too. Check a shorter k%s",
             problem->k, problem->m * problem->n < 32 ? ", or a result of at least 32 elements" : "");
  return TILEBED_OK;
}

static tilebed_status judge(tb_fixture *fixture, const tb_problem *problem, const operand *x,
                            tb_verdict *verdict) {
  TB_TRY(tb_fixture_arrange(fixture, problem));
  tb_buffers *buffers = &fixture->parts[TB_MAIN];
  for (int i = A; i <= C; i++)
    if (x[i].values)
      tb_write_matrix(tb_buffers_image(buffers, (tb_operand)(TB_A + i - A), 0), x[i].rows, x[i].columns,
                      x[i].values);
  for (int i = SCALE_A; i <= BIAS; i++)
    if (x[i].values)
      tb_write_matrix(tb_tensor_image(&buffers->tensors[TB_SCALE_A + i - SCALE_A], 0), 1,
                      x[i].rows * x[i].columns, x[i].values);
  /* Nothing is known of the caller's values, so only sums of integers count as exact. */
  buffers->plan.exact_sums = tb_type_is_integer(problem->types.a);
  buffers->plan.exact = problem->types.d == TILEBED_S32;

  tb_judge state = {0};
  tilebed_status status = judge_values(&state, fixture, x[GOT].values, verdict);
  if (status == TILEBED_OK && verdict->check == TB_PASSED)
    status = require_tight_bounds(&state, fixture, x[GOT].values);
  tb_judge_close(&state);
  return status;
}

static tilebed_status set_up(const char *types, const char *activation, const operand *x, tb_subject *subject,
                             tb_problem *problem) {
  *subject = (tb_subject){0}; /* somebody else's, on the host, which has the widest bounds */
  TB_TRY(tb_domain_read_option(&subject->declared, "types", types));
  problem->types = tb_domain_types(&subject->declared);
  problem->m = x[A].rows, problem->k = x[A].columns, problem->n = x[B].columns;
  problem->separate_c = true;
  problem->scale_a = axis_of(x[SCALE_A]), problem->scale_b = axis_of(x[SCALE_B]);
  problem->bias = axis_of(x[BIAS]), problem->wide_bias = true;
  return tb_problem_set(problem, "activation", activation);
}

static PyObject *drawing(const tb_wrong_elements *wrong, bool as_svg) {
  char *text = NULL;
  size_t bytes = 0;
  FILE *out = open_memstream(&text, &bytes);
  if (!out) return PyErr_NoMemory();
  if (wrong->count && as_svg) tb_draw_as_svg(out, wrong, &(tb_profile){0});
  if (wrong->count && !as_svg) tb_draw_as_text(out, "  ", wrong, &(tb_profile){0});
  fclose(out);
  PyObject *result = PyUnicode_FromStringAndSize(text, (Py_ssize_t)bytes);
  free(text);
  return result;
}

PyObject *tb_py_judge(PyObject *module, PyObject *arguments) {
  (void)module;
  const char *types, *activation;
  int rms, fast_accum;
  operand x[OPERANDS] = {0};
  tb_problem problem = tb_plain_problem(TB_PLAIN_GEMM);
  if (!PyArg_ParseTuple(arguments, "sddsppO&O&O&O&O&O&O&", &types, &problem.alpha, &problem.beta, &activation,
                        &rms, &fast_accum, read_operand, x + GOT, read_operand, x + A, read_operand, x + B,
                        read_operand, x + C, read_operand, x + SCALE_A, read_operand, x + SCALE_B,
                        read_operand, x + BIAS))
    return NULL;
  problem.data = rms ? TB_DATA_UNIFORM : TB_DATA_INTEGERS; /* only the first gets the RMS test */

  tb_subject subject;
  tb_fixture fixture;
  tb_verdict verdict = {.check = TB_PASSED};
  PyThreadState *thread = PyEval_SaveThread();
  tilebed_status status = set_up(types, activation, x, &subject, &problem);
  if (fast_accum) subject.declared.limits |= TILEBED_FAST_ACCUM;
  if (status == TILEBED_OK) {
    tb_fixture_open(&fixture, &subject);
    status = judge(&fixture, &problem, x, &verdict);
    tb_fixture_close(&fixture);
  }
  PyEval_RestoreThread(thread);
  if (status != TILEBED_OK)
    return PyErr_Format(status == TILEBED_OUT_OF_MEMORY ? PyExc_MemoryError : PyExc_ValueError, "%s",
                        tilebed_last_error());
  if (verdict.check == TB_PASSED) Py_RETURN_NONE;
  return Py_BuildValue("ssNN", tb_check_name(verdict.check), verdict.message, drawing(&verdict.wrong, false),
                       drawing(&verdict.wrong, true));
}
