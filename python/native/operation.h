/* The C side of an operation of the Python package. A file in ops/ lists the operation's parameters, and
 * turns their values into a call of the library. It needs nothing of Python's API, and runs without the GIL.
 */
#ifndef TB_PYTHON_OPERATION_H
#define TB_PYTHON_OPERATION_H

#include "base/error.h"

enum { TB_PY_MOST_RANK = 8, TB_PY_MOST_PARAMETERS = 24 };

/* DLPack's type codes, where they matter to us. */
enum {
  TB_DL_INT = 0,
  TB_DL_UINT = 1,
  TB_DL_FLOAT = 2,
  TB_DL_BFLOAT = 4,
  TB_DL_COMPLEX = 5,
  TB_DL_E4M3 = 10,
  TB_DL_E5M2 = 12
};

typedef enum {
  TB_PY_INPUT,    /* an array */
  TB_PY_OUTPUT,   /* an array that is written */
  TB_PY_INTEGER,  /* an int or a bool */
  TB_PY_INTEGERS, /* a sequence of ints, in `shape` and `rank` */
  TB_PY_WORD,     /* one of the parameter's `words`, whose index is `integer` */
  TB_PY_UNUSED    /* only the Python side needs it, as with the result's dtype */
} tb_py_kind;

typedef struct {
  const char *name;
  tb_py_kind kind;
  bool optional;            /* it may be None, and then its value is all zeros */
  const char *const *words; /* ending in NULL */
} tb_py_parameter;

typedef struct {
  const char *name;
  bool given; /* it is not None */
  int64_t integer;

  /* Of an array. Strides count elements. */
  void *data;
  tilebed_type type;   /* TILEBED_DEFAULT_TYPE where the library has no such type */
  int type_code, bits; /* DLPack's; `bits` covers all of an element's lanes */
  int rank;
  int64_t shape[TB_PY_MOST_RANK], strides[TB_PY_MOST_RANK];
} tb_py_value;

typedef struct {
  tilebed_handle *handle; /* of the arrays' device */
  void *stream;
  tb_py_value values[TB_PY_MOST_PARAMETERS]; /* in the order of the parameters; `run` may change them */
  const tb_py_value *strided;                /* see tb_py_refuse_strides */
} tb_py_call;

typedef struct tb_py_operation {
  const char *name;
  const tb_py_parameter *parameters; /* the results first, and ending in {0} */
  tilebed_status (*run)(tb_py_call *call);
  struct tb_py_operation *next;
} tb_py_operation;

void tb_py_register(tb_py_operation *operation);

/* Makes the function `name` available as tilebed._native.name(stream, *values). */
#define TB_PY_OPERATION(name, parameters)                               \
  __attribute__((constructor)) static void register_##name(void) {      \
    static tb_py_operation operation = {#name, parameters, name, NULL}; \
    tb_py_register(&operation);                                         \
  }

/* ---- Helpers for `run` (array.c) ---- */

/* The words of tilebed_activation, by value. */
extern const char *const tb_py_activations[];

/* Fails so that Python calls again with a contiguous copy of `array`, which is one of call->values. Return it
 * before anything is launched. */
tilebed_status tb_py_refuse_strides(tb_py_call *call, const tb_py_value *array);
/* Fails, naming the array, unless the library has its type. */
tilebed_status tb_py_require_type(const tb_py_value *array);
int64_t tb_py_elements(const tb_py_value *array);
/* The bytes from its lowest, which is `*start`, to past its highest. */
size_t tb_py_span(const tb_py_value *array, const char **start);
bool tb_py_is_contiguous(const tb_py_value *array);

/* The last two dimensions as a matrix, with no batch stride. It refuses strides that no layout has. */
tilebed_status tb_py_matrix(tb_py_call *call, const tb_py_value *array, tilebed_input *matrix);
/* Merges all dimensions but the last into one, if their strides allow it, and returns whether they did. */
bool tb_py_merge_rows(tb_py_value *array);
void tb_py_transpose(tb_py_value *array);
/* A bias or a scale whose shape broadcasts to m x n along at least one axis. Absent where it is None. */
tilebed_status tb_py_vector(tb_py_call *call, const tb_py_value *array, int64_t m, int64_t n,
                            tilebed_vector *vector);

/* Passes a status of the library's on. A failure's message then names these arrays in place of the C struct's
 * fields a, b and d. */
tilebed_status tb_py_in_own_words(tilebed_status status, const tb_py_value *a, const tb_py_value *b,
                                  const tb_py_value *d);

/* An array's shape as Python prints it, for messages. */
typedef struct {
  char text[24 * TB_PY_MOST_RANK];
} tb_py_shape_text;
tb_py_shape_text tb_py_shape(const tb_py_value *array);

#endif
