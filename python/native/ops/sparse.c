/* tilebed.compress and tilebed.sparse_linear. The weight is the library's A, so the result is D's transpose.
 */
#include "operation.h"

#include <tilebed/sparse.h>

/* Each operation's parameters start with these. */
enum { OUT, INPUT };
enum { COMPRESSED = 2, FEATURES, BIAS, ACTIVATION };

static tilebed_type sparse_type(tilebed_type type) { return type == TILEBED_F32 ? TILEBED_TF32 : type; }

/* The Python side cannot ask for the size while PyTorch traces it, so it works that out for itself. */
static tilebed_status check_size(const tb_py_value *compressed, tilebed_type type, int64_t m, int64_t k) {
  const int64_t bytes = tilebed_sparse_bytes(type, m, k);
  if (bytes < 0) return TILEBED_INVALID_ARGUMENT;
  TB_REQUIRE(compressed->rank == 1 && tb_py_is_contiguous(compressed) &&
                 compressed->shape[0] * compressed->bits / 8 == bytes,
             "the compressed weight does not have the size of one of this shape and dtype");
  return TILEBED_OK;
}

static tilebed_status compress(tb_py_call *call) {
  const tb_py_value *v = call->values;
  tilebed_input weight;
  TB_TRY(tb_py_matrix(call, &v[INPUT], &weight));
  weight.type = sparse_type(weight.type);
  TB_TRY(check_size(&v[OUT], weight.type, v[INPUT].shape[0], v[INPUT].shape[1]));
  return tilebed_sparse_compress(call->handle, v[INPUT].shape[0], v[INPUT].shape[1], weight, v[OUT].data,
                                 call->stream);
}

static tilebed_status sparse_linear(tb_py_call *call) {
  tb_py_value *v = call->values;
  if (!tb_py_merge_rows(&v[INPUT])) return tb_py_refuse_strides(call, &v[INPUT]);
  tilebed_problem problem = {.m = v[FEATURES].integer,
                             .n = v[INPUT].shape[0],
                             .k = v[INPUT].shape[1],
                             .d = {v[OUT].data, v[OUT].type, .layout = TILEBED_COLUMN_MAJOR},
                             .activation = (tilebed_activation)v[ACTIVATION].integer,
                             .stream = call->stream};
  tb_py_transpose(&v[INPUT]);
  TB_TRY(tb_py_matrix(call, &v[INPUT], &problem.b));
  problem.b.type = sparse_type(problem.b.type);
  problem.a = (tilebed_input){v[COMPRESSED].data, .type = sparse_type(v[COMPRESSED].type)};
  TB_TRY(check_size(&v[COMPRESSED], problem.a.type, problem.m, problem.k));
  TB_REQUIRE(v[BIAS].rank <= 1, "bias has the shape %s, but must be a vector", tb_py_shape(&v[BIAS]).text);
  TB_TRY(tb_py_vector(call, &v[BIAS], 1, problem.m, &problem.bias));
  if (problem.bias.axis == TILEBED_PER_COLUMN) problem.bias.axis = TILEBED_PER_ROW;
  return tb_py_in_own_words(tilebed_sparse_gemm(call->handle, &problem), &v[COMPRESSED], &v[INPUT], &v[OUT]);
}

static const tb_py_parameter compress_parameters[] = {
    {"the result", .kind = TB_PY_OUTPUT}, {"weight", .kind = TB_PY_INPUT}, {0}};
TB_PY_OPERATION(compress, compress_parameters)

static const tb_py_parameter sparse_linear_parameters[] = {
    {"the result", .kind = TB_PY_OUTPUT},    {"x", .kind = TB_PY_INPUT},
    {"weight", .kind = TB_PY_INPUT},         {"features", .kind = TB_PY_INTEGER},
    {"bias", TB_PY_INPUT, .optional = true}, {"activation", TB_PY_WORD, .optional = true, tb_py_activations},
    {"out_dtype", .kind = TB_PY_UNUSED},     {0}};
TB_PY_OPERATION(sparse_linear, sparse_linear_parameters)
