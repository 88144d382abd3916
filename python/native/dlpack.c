/* Reads arrays through DLPack 1.x. The structs below are the parts of its ABI that a borrower needs. */
#include "native.h"

#include "base/arithmetic.h"

enum { DEVICE_CPU = 1, DEVICE_CUDA = 2, DEVICE_PINNED = 3, DEVICE_MANAGED = 13 };
enum { ABI_MAJOR = 1, FLAG_READ_ONLY = 1 };

typedef struct {
  void *data;
  int32_t device_type, device, rank;
  uint8_t type_code, bits;
  uint16_t lanes;
  const int64_t *shape, *strides; /* no strides means packed */
  uint64_t byte_offset;
} dl_tensor;

typedef struct {
  uint32_t major, minor;
  void *manager, *deleter;
  uint64_t flags;
  dl_tensor tensor;
} dl_versioned_tensor;

/* The C functions that a type may offer as __dlpack_c_exchange_api__. They cost a fraction of __dlpack__. */
typedef struct {
  uint32_t major, minor;
  void *older_api, *allocate, *export_managed, *import_managed;
  int (*describe)(void *object, dl_tensor *tensor); /* may be NULL; it does not synchronise */
} dl_exchange_api;

static const struct {
  uint8_t code, bits;
  tilebed_type type;
} types[] = {{TB_DL_BFLOAT, 16, TILEBED_BF16}, {TB_DL_FLOAT, 16, TILEBED_F16}, {TB_DL_FLOAT, 32, TILEBED_F32},
             {TB_DL_FLOAT, 64, TILEBED_F64},   {TB_DL_E4M3, 8, TILEBED_E4M3},  {TB_DL_E5M2, 8, TILEBED_E5M2},
             {TB_DL_INT, 8, TILEBED_S8},       {TB_DL_UINT, 8, TILEBED_U8},    {TB_DL_INT, 32, TILEBED_S32}};

static const dl_exchange_api *exchange_api_of(PyObject *object) {
  static PyObject *name;
  if (!name) name = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  PyObject *capsule = name ? PyObject_GetAttr((PyObject *)Py_TYPE(object), name) : NULL;
  const dl_exchange_api *api = capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
  Py_XDECREF(capsule);
  if (!api) PyErr_Clear();
  return api && api->major == ABI_MAJOR && api->describe ? api : NULL;
}

/* The capsule keeps its name, so it releases the array when it is itself released. */
static const dl_tensor *export_to_capsule(PyObject *object, PyObject *stream, const char *name, bool writable,
                                          PyObject **capsule) {
  PyObject *method = PyObject_GetAttrString(object, "__dlpack__");
  if (!method) return (void *)PyErr_Format(PyExc_TypeError, "%s is %R, not an array", name, Py_TYPE(object));
  /* DLPack's number for the default stream is 1. */
  const bool is_default = stream != Py_None && PyObject_Not(stream);
  PyObject *none = PyTuple_New(0),
           *keywords =
               Py_BuildValue("{sNs(ii)}", "stream", is_default ? PyLong_FromLong(1) : Py_NewRef(stream),
                             "max_version", ABI_MAJOR, 1);
  *capsule = none && keywords ? PyObject_Call(method, none, keywords) : NULL;
  Py_XDECREF(keywords), Py_XDECREF(none), Py_DECREF(method);
  if (!*capsule) return NULL;
  if (PyCapsule_IsValid(*capsule, "dltensor")) return PyCapsule_GetPointer(*capsule, "dltensor");
  const dl_versioned_tensor *versioned = PyCapsule_GetPointer(*capsule, "dltensor_versioned");
  if (versioned && writable && versioned->flags & FLAG_READ_ONLY)
    return (void *)PyErr_Format(PyExc_ValueError, "%s is read-only", name);
  return versioned ? &versioned->tensor : NULL;
}

static void describe(const dl_tensor *tensor, tb_py_value *array) {
  array->data = (char *)tensor->data + tensor->byte_offset;
  array->type_code = tensor->type_code;
  array->bits = tensor->bits * tensor->lanes;
  for (size_t i = 0; i < TB_COUNT(types); i++)
    if (types[i].code == array->type_code && types[i].bits == array->bits) array->type = types[i].type;
  array->rank = tensor->rank;
  for (int64_t i = tensor->rank - 1, packed = 1; i >= 0; packed *= tensor->shape[i--]) {
    array->shape[i] = tensor->shape[i];
    array->strides[i] = tensor->strides ? tensor->strides[i] : packed;
  }
}

bool tb_py_read_array(PyObject *object, PyObject *stream, bool writable, tb_py_value *array, int *device,
                      PyObject **owner) {
  const dl_exchange_api *api = exchange_api_of(object);
  dl_tensor described;
  if (api && api->describe(object, &described) != 0) /* PyTorch's own message holds a C++ backtrace */
    return PyErr_Format(PyExc_TypeError,
                        "the arrays must be dense and hold numbers, but %s is sparse, nested or the like",
                        array->name);
  const dl_tensor *tensor =
      api ? &described : export_to_capsule(object, stream, array->name, writable, owner);
  if (!tensor) return false;
  const bool on_gpu = tensor->device_type == DEVICE_CUDA || tensor->device_type == DEVICE_MANAGED;
  if (!on_gpu && tensor->device_type != DEVICE_CPU && tensor->device_type != DEVICE_PINNED)
    return PyErr_Format(PyExc_ValueError, "%s is on neither a CUDA device nor the host", array->name);
  if (tensor->rank > TB_PY_MOST_RANK)
    return PyErr_Format(PyExc_ValueError, "%s has %d dimensions, but may have at most %d", array->name,
                        tensor->rank, TB_PY_MOST_RANK);
  describe(tensor, array);
  *device = on_gpu ? tensor->device : TB_PY_HOST;
  return true;
}
