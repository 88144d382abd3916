/* From arrays' shapes and strides to the library's operands. */
#include "operation.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *const tb_py_activations[] = {"identity", "relu", "gelu", "silu", "gelu_tanh", NULL};

tb_py_shape_text tb_py_shape(const tb_py_value *array) {
  tb_py_shape_text shape = {"("};
  char *at = shape.text + 1;
  for (int i = 0; i < array->rank; i++) at += sprintf(at, "%s%" PRId64, i ? ", " : "", array->shape[i]);
  sprintf(at, array->rank == 1 ? ",)" : ")");
  return shape;
}

tilebed_status tb_py_refuse_strides(tb_py_call *call, const tb_py_value *array) {
  call->strided = array;
  return TB_FAIL(TILEBED_INVALID_ARGUMENT,
                 "%s must have contiguous rows or columns, which do not overlap or run backwards",
                 array->name);
}

tilebed_status tb_py_in_own_words(tilebed_status status, const tb_py_value *a, const tb_py_value *b,
                                  const tb_py_value *d) {
  if (status != TILEBED_INVALID_ARGUMENT) return status;
  char text[TB_MESSAGE_BYTES] = "";
  const char *message = tilebed_last_error();
  for (const char *at = message; *at;) {
    const bool starts_word = at == message || !(isalnum((unsigned char)at[-1]) || at[-1] == '_');
    const tb_py_value *array = *at == 'a' ? a : *at == 'b' ? b : *at == 'd' ? d : NULL;
    const bool is_type = strncmp(at, ".type", 5) == 0;
    if (is_type || strncmp(at, ".data", 5) == 0)
      tb_append(text, sizeof text, "%s", is_type ? "'s dtype" : ""), at += 5;
    else if (array && starts_word && at[1] == '.' && isalpha((unsigned char)at[2]))
      tb_append(text, sizeof text, "%s", array->name), at++;
    else
      tb_append(text, sizeof text, "%c", *at++);
  }
  return TB_FAIL(status, "%s", text);
}

tilebed_status tb_py_require_type(const tb_py_value *array) {
  static const char *const kinds[] = {
      [TB_DL_INT] = "int", [TB_DL_UINT] = "uint", [TB_DL_FLOAT] = "float", [TB_DL_COMPLEX] = "complex"};
  const bool named = array->type_code <= TB_DL_COMPLEX && kinds[array->type_code];
  TB_REQUIRE(array->type || !named, "%s is %s%d, which tilebed does not multiply", array->name,
             kinds[array->type_code], array->bits);
  TB_REQUIRE(array->type, "%s has a dtype that tilebed does not multiply", array->name);
  return TILEBED_OK;
}

int64_t tb_py_elements(const tb_py_value *array) {
  int64_t elements = 1;
  for (int i = 0; i < array->rank; i++) elements *= array->shape[i];
  return elements;
}

size_t tb_py_span(const tb_py_value *array, const char **start) {
  int64_t lowest = 0, highest = 0;
  for (int i = 0; i < array->rank; i++) {
    if (array->shape[i] == 0) return 0;
    *(array->strides[i] < 0 ? &lowest : &highest) += (array->shape[i] - 1) * array->strides[i];
  }
  *start = (const char *)array->data + lowest * array->bits / 8;
  return (size_t)(((highest - lowest + 1) * array->bits + 7) / 8);
}

bool tb_py_is_contiguous(const tb_py_value *array) {
  int64_t elements = 1;
  bool packed = true;
  for (int i = array->rank - 1; i >= 0; elements *= array->shape[i--])
    packed &= array->shape[i] == 1 || array->strides[i] == elements;
  return packed || elements == 0;
}

/* The stride of a dimension of size 1 is arbitrary, and so is every stride of an empty array. */
tilebed_status tb_py_matrix(tb_py_call *call, const tb_py_value *array, tilebed_input *matrix) {
  TB_TRY(tb_py_require_type(array));
  TB_REQUIRE(array->rank >= 2, "%s has the shape %s, but must be a matrix", array->name,
             tb_py_shape(array).text);
  const int64_t *shape = array->shape + array->rank - 2, *strides = array->strides + array->rank - 2;
  *matrix = (tilebed_input){.data = array->data, .type = array->type};
  if (!shape[0] || !shape[1]) return TILEBED_OK;
  /* A single row or column fits both layouts, and is best taken as one contiguous run. */
  const int first = shape[1] == 1 && shape[0] > 1 && strides[0] == 1;
  for (int attempt = 0; attempt < 2; attempt++) {
    const int strided = first ^ attempt, contiguous = !strided;
    matrix->layout = strided == 0 ? TILEBED_ROW_MAJOR : TILEBED_COLUMN_MAJOR;
    matrix->ld = shape[strided] == 1 ? shape[contiguous] : strides[strided];
    if ((shape[contiguous] == 1 || strides[contiguous] == 1) && matrix->ld >= shape[contiguous])
      return TILEBED_OK;
  }
  return tb_py_refuse_strides(call, array);
}

bool tb_py_merge_rows(tb_py_value *array) {
  const int last = array->rank - 1;
  int64_t rows = 1, stride = 0;
  for (int i = last - 1; i >= 0; rows *= array->shape[i--]) {
    if (rows == 1) stride = array->strides[i];
    if (rows && array->shape[i] > 1 && array->strides[i] != rows * stride) return false;
  }
  array->shape[1] = array->shape[last], array->strides[1] = array->strides[last];
  array->shape[0] = rows, array->strides[0] = stride;
  array->rank = 2;
  return true;
}

static void swap_pair(int64_t *pair) {
  const int64_t first = pair[0];
  pair[0] = pair[1], pair[1] = first;
}

void tb_py_transpose(tb_py_value *array) {
  swap_pair(array->shape + array->rank - 2);
  swap_pair(array->strides + array->rank - 2);
}

tilebed_status tb_py_vector(tb_py_call *call, const tb_py_value *array, int64_t m, int64_t n,
                            tilebed_vector *vector) {
  *vector = (tilebed_vector){0};
  if (!array->given) return TILEBED_OK;
  TB_TRY(tb_py_require_type(array));
  const int64_t rows = array->rank == 2 ? array->shape[0] : 1,
                columns = array->rank ? array->shape[array->rank - 1] : 1;
  TB_REQUIRE(array->rank <= 2 &&
                 ((rows == 1 && (columns == 1 || columns == n)) || (rows == m && columns == 1)),
             "%s has the shape %s, but must be (%" PRId64 ",), (%" PRId64 ", 1) or a single value",
             array->name, tb_py_shape(array).text, n, m);
  if (!tb_py_is_contiguous(array)) return tb_py_refuse_strides(call, array);
  const tilebed_axis axis = rows != 1      ? TILEBED_PER_ROW
                            : columns != 1 ? TILEBED_PER_COLUMN
                                           : TILEBED_PER_TENSOR;
  *vector = (tilebed_vector){.data = array->data, .type = array->type, .axis = axis};
  return TILEBED_OK;
}
