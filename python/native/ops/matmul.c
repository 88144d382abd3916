/* tilebed.matmul and tilebed.linear. */
#include "operation.h"

#include <inttypes.h>
#include <string.h>

enum { OUT, A, B, BIAS, ACTIVATION, SCALE_A, SCALE_B, MATH };
enum { MATH_PLAIN, MATH_SPLIT, MATH_TF32 };

static const char *const maths[] = {"plain", "split", "tf32", NULL};

/* Inserts a dimension of size 1 before dimension `at`. */
static tilebed_status insert_dimension(tb_py_value *array, int at) {
  TB_REQUIRE(array->rank < TB_PY_MOST_RANK, "%s has too many dimensions", array->name);
  const size_t bytes = (size_t)(array->rank++ - at) * sizeof(int64_t);
  memmove(array->shape + at + 1, array->shape + at, bytes);
  memmove(array->strides + at + 1, array->strides + at, bytes);
  array->shape[at] = 1;
  return TILEBED_OK;
}

/* The stride of an operand along the result's dimension `at`: 0 where it is broadcast. */
static int64_t batch_stride(const tb_py_value *array, const tb_py_value *out, int at) {
  const int own = at - (out->rank - array->rank);
  return own < 0 || array->shape[own] == 1 ? 0 : array->strides[own];
}

/* The library sees only one call's matrices, so it cannot tell that one call writes what another uses. */
static tilebed_status check_calls_apart(tb_py_call *call, int outer) {
  const tb_py_value *out = &call->values[OUT];
  const char *first = NULL, *other = NULL;
  const size_t bytes = tb_py_span(out, &first);
  for (int at = 0; at < outer; at++)
    if (out->shape[at] > 1 && !out->strides[at]) return tb_py_refuse_strides(call, out);
  for (const tb_py_value *input = &call->values[A]; input <= &call->values[SCALE_B]; input++) {
    const size_t length = input->data ? tb_py_span(input, &other) : 0;
    TB_REQUIRE(!bytes || !length || other + length <= first || first + bytes <= other,
               "%s overlaps %s, but may not", out->name, input->name);
  }
  return TILEBED_OK;
}

/* The batch is the result's trailing batch dimensions, as far as one stride each describes them. Each index
 * of the dimensions before them is a call. */
static tilebed_status run_batches(tb_py_call *call, tilebed_problem *problem) {
  const tb_py_value *arrays = call->values, *out = &arrays[OUT];
  int64_t strides[B + 1] = {0}, count = 1, calls = 1;
  int outer = out->rank - 2;
  for (bool merges = true; outer > 0; count *= out->shape[--outer]) {
    for (int i = OUT; i <= B; i++) {
      if (count == 1) strides[i] = batch_stride(&arrays[i], out, outer - 1);
      merges &= out->shape[outer - 1] == 1 || batch_stride(&arrays[i], out, outer - 1) == count * strides[i];
    }
    if (!merges) break;
  }
  for (int at = 0; at < outer; at++) calls *= out->shape[at];
  for (int i = OUT; i <= B && count > 1; i++)
    if (strides[i] < 0) return tb_py_refuse_strides(call, &arrays[i]);
  if (calls > 1) TB_TRY(check_calls_apart(call, outer));
  if (count != 1) {
    problem->batch = (tilebed_batch){.kind = TILEBED_STRIDED, .count = count};
    problem->d.batch_stride = strides[OUT];
    problem->a.batch_stride = strides[A];
    problem->b.batch_stride = strides[B];
  }

  for (int64_t index = 0; index < calls; index++) {
    char *data[B + 1];
    for (int i = OUT; i <= B; i++) {
      int64_t offset = 0, rest = index;
      for (int at = outer - 1; at >= 0; rest /= out->shape[at--])
        offset += rest % out->shape[at] * batch_stride(&arrays[i], out, at);
      data[i] = (char *)arrays[i].data + offset * arrays[i].bits / 8;
    }
    problem->d.data = data[OUT], problem->a.data = data[A], problem->b.data = data[B];
    TB_TRY(tb_py_in_own_words(tilebed_gemm(call->handle, problem), &arrays[A], &arrays[B], out));
  }
  return TILEBED_OK;
}

/* The Python side has checked that the shapes agree, and that of `out`. */
static tilebed_status multiply(tb_py_call *call) {
  tb_py_value *v = call->values;
  const int64_t math = v[MATH].integer;
  tilebed_problem problem = {.m = v[A].shape[v[A].rank - 2],
                             .n = v[B].shape[v[B].rank - 1],
                             .k = v[A].shape[v[A].rank - 1],
                             .activation = (tilebed_activation)v[ACTIVATION].integer,
                             .math = math == MATH_SPLIT ? TILEBED_MATH_SPLIT : TILEBED_MATH_PLAIN,
                             .stream = call->stream};
  tilebed_input d;
  TB_TRY(tb_py_matrix(call, &v[A], &problem.a));
  TB_TRY(tb_py_matrix(call, &v[B], &problem.b));
  TB_TRY(tb_py_matrix(call, &v[OUT], &d));
  problem.d = (tilebed_output){.type = d.type, .layout = d.layout, .ld = d.ld};
  if (math == MATH_TF32 && problem.a.type == TILEBED_F32 && problem.b.type == TILEBED_F32)
    problem.a.type = problem.b.type = TILEBED_TF32;
  TB_TRY(tb_py_vector(call, &v[BIAS], problem.m, problem.n, &problem.bias));
  TB_TRY(tb_py_vector(call, &v[SCALE_A], problem.m, problem.n, &problem.scale_a));
  TB_TRY(tb_py_vector(call, &v[SCALE_B], problem.m, problem.n, &problem.scale_b));
  TB_REQUIRE(problem.scale_a.axis != TILEBED_PER_COLUMN,
             "scale_a has the shape %s, but must be (%" PRId64 ", 1) or a single value",
             tb_py_shape(&v[SCALE_A]).text, problem.m);
  TB_REQUIRE(problem.scale_b.axis != TILEBED_PER_ROW,
             "scale_b has the shape %s, but must be (%" PRId64 ",) or a single value",
             tb_py_shape(&v[SCALE_B]).text, problem.n);
  return run_batches(call, &problem);
}

static bool has_rows(const tb_py_value *vector) { return vector->rank == 2 && vector->shape[0] != 1; }

static tilebed_status matmul(tb_py_call *call) {
  tb_py_value *v = call->values;
  if (v[B].rank == 1) {
    TB_TRY(insert_dimension(&v[B], 1));
    TB_TRY(insert_dimension(&v[OUT], v[OUT].rank));
  }
  if (v[A].rank == 1) {
    TB_TRY(insert_dimension(&v[A], 0));
    TB_TRY(insert_dimension(&v[OUT], v[OUT].rank - 1));
  }
  /* A batch that shares its B is one tall product, unless each matrix's rows have values of their own. */
  tb_py_value a = v[A], out = v[OUT];
  if (v[B].rank == 2 && !has_rows(&v[BIAS]) && !has_rows(&v[SCALE_A]) && !has_rows(&v[SCALE_B]) &&
      tb_py_merge_rows(&a) && tb_py_merge_rows(&out))
    v[A] = a, v[OUT] = out;
  return multiply(call);
}

static tilebed_status linear(tb_py_call *call) {
  tb_py_value *v = call->values;
  TB_REQUIRE(v[BIAS].rank <= 1, "bias has the shape %s, but must be a vector", tb_py_shape(&v[BIAS]).text);
  if (!tb_py_merge_rows(&v[A])) return tb_py_refuse_strides(call, &v[A]);
  tb_py_merge_rows(&v[OUT]);
  tb_py_transpose(&v[B]);
  v[SCALE_A] = v[SCALE_B] = v[MATH] = (tb_py_value){0};
  return multiply(call);
}

static const tb_py_parameter matmul_parameters[] = {
    {"out", .kind = TB_PY_OUTPUT},
    {"a", .kind = TB_PY_INPUT},
    {"b", .kind = TB_PY_INPUT},
    {"bias", TB_PY_INPUT, .optional = true},
    {"activation", TB_PY_WORD, .optional = true, tb_py_activations},
    {"scale_a", TB_PY_INPUT, .optional = true},
    {"scale_b", TB_PY_INPUT, .optional = true},
    {"math", TB_PY_WORD, .words = maths},
    {"out_dtype", .kind = TB_PY_UNUSED},
    {0}};
TB_PY_OPERATION(matmul, matmul_parameters)

static const tb_py_parameter linear_parameters[] = {
    {"the result", .kind = TB_PY_OUTPUT},
    {"x", .kind = TB_PY_INPUT},
    {"weight", .kind = TB_PY_INPUT},
    {"bias", TB_PY_INPUT, .optional = true},
    {"activation", TB_PY_WORD, .optional = true, tb_py_activations},
    {0}};
TB_PY_OPERATION(linear, linear_parameters)
