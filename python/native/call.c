/* One call of an operation: reads its arguments, finds their device's handle, and runs it. */
#include "native.h"

#include "api/handle.h"
#include "base/text.h"
#include "simulator/simulator.h"

enum { MOST_GPUS = 256, NO_DEVICE_YET = -2 };

static tb_py_operation *operations;

void tb_py_register(tb_py_operation *operation) {
  operation->next = operations;
  operations = operation;
}

/* ---- Arguments ---- */

static bool is_array(const tb_py_parameter *parameter) { return parameter->kind <= TB_PY_OUTPUT; }

static bool read_word(PyObject *object, const tb_py_parameter *parameter, tb_py_value *value) {
  for (; PyUnicode_Check(object) && parameter->words[value->integer]; value->integer++)
    if (PyUnicode_CompareWithASCIIString(object, parameter->words[value->integer]) == 0) return true;
  char choices[512] = "";
  for (int i = 0; parameter->words[i]; i++)
    tb_append(choices, sizeof choices, "%s'%s'", i ? ", " : "", parameter->words[i]);
  return PyErr_Format(PyExc_ValueError, "%s is %R, but must be one of %s", parameter->name, object, choices);
}

static bool read_integers(PyObject *object, tb_py_value *value) {
  const Py_ssize_t count = PySequence_Size(object);
  if (count > TB_PY_MOST_RANK)
    PyErr_Format(PyExc_ValueError, "%s has more than %d numbers", value->name, TB_PY_MOST_RANK);
  for (; value->rank < count && !PyErr_Occurred(); value->rank++) {
    PyObject *item = PySequence_GetItem(object, value->rank);
    if (item) value->shape[value->rank] = PyLong_AsLongLong(item);
    Py_XDECREF(item);
  }
  return !PyErr_Occurred();
}

static bool read_scalar(PyObject *object, const tb_py_parameter *parameter, tb_py_value *value) {
  if (parameter->kind == TB_PY_WORD) return read_word(object, parameter, value);
  if (parameter->kind == TB_PY_INTEGERS) return read_integers(object, value);
  if (parameter->kind == TB_PY_INTEGER) value->integer = PyLong_AsLongLong(object);
  return !PyErr_Occurred();
}

/* `arguments` are the stream and then the values. Gives the device that all the arrays are on. */
static bool read_arguments(const tb_py_operation *operation, PyObject *const *arguments, tb_py_call *call,
                           PyObject **owners, int *device) {
  call->stream = arguments[0] == Py_None ? NULL : PyLong_AsVoidPtr(arguments[0]);
  *device = NO_DEVICE_YET;
  for (int i = 0; operation->parameters[i].name; i++) {
    const tb_py_parameter *parameter = &operation->parameters[i];
    PyObject *object = arguments[i + 1];
    tb_py_value *value = &call->values[i];
    *value = (tb_py_value){.name = parameter->name, .given = object != Py_None};
    if (!value->given && parameter->optional) continue;
    int own = *device;
    if (!(is_array(parameter) ? tb_py_read_array(object, arguments[0], parameter->kind == TB_PY_OUTPUT, value,
                                                 &own, &owners[i])
                              : read_scalar(object, parameter, value)))
      return false;
    if (*device != NO_DEVICE_YET && own != *device)
      return PyErr_Format(PyExc_ValueError, "%s is on another device than the arrays before it", value->name);
    *device = own;
  }
  return true;
}

/* ---- Devices ---- */

/* The GIL guards the table. Handles last as long as the process, since graphs may hold their workspace. */
static tilebed_status find_handle(int device, tilebed_handle **handle) {
  static tilebed_handle *handles[MOST_GPUS];
  *handle = tb_py_simulator;
  TB_REQUIRE(
      device != TB_PY_HOST || *handle,
      "the arrays are in the host's memory; move them to a GPU, or use the simulator by calling inside "
      "`with tilebed.simulate():`");
  if (device == TB_PY_HOST) return TILEBED_OK;
  TB_REQUIRE(device >= 0 && device < MOST_GPUS, "there is no GPU %d", device);
  if (!handles[device]) {
    char name[16];
    snprintf(name, sizeof name, "gpu:%d", device);
    const tilebed_options options = {.device = name, .tuning_file = getenv("TILEBED_TUNING_FILE")};
    TB_TRY(tilebed_create(&handles[device], &options));
  }
  *handle = handles[device];
  return TILEBED_OK;
}

/* Simulated kernels may touch the call's arrays, and no other memory of the host's. */
static tilebed_status run_simulated(const tb_py_operation *operation, tb_py_call *call) {
  tb_device *device = tb_handle_device(call->handle);
  const char *exposed[TB_PY_MOST_PARAMETERS];
  int count = 0;
  tilebed_status status = TILEBED_OK;
  for (int i = 0; operation->parameters[i].name && status == TILEBED_OK; i++) {
    const tb_py_parameter *parameter = &operation->parameters[i];
    const size_t bytes =
        is_array(parameter) && call->values[i].given ? tb_py_span(&call->values[i], &exposed[count]) : 0;
    if (bytes) status = tb_simulator_expose(device, exposed[count], bytes, parameter->kind == TB_PY_OUTPUT);
    count += bytes && status == TILEBED_OK;
  }
  if (status == TILEBED_OK) status = operation->run(call);
  while (count) tb_simulator_hide(device, exposed[--count]);
  return status;
}

/* ---- The call ---- */

/* Returns None, or the index among the values of an input that must first be copied, to be contiguous and
 * aligned. */
static PyObject *run(const tb_py_operation *operation, tb_py_call *call, int device) {
  tilebed_status status = find_handle(device, &call->handle);
  if (status != TILEBED_OK) return tb_py_raise(status);
  /* An array that is mapped from a file may start at any byte. */
  for (int i = 0; operation->parameters[i].name; i++) {
    const tb_py_value *array = &call->values[i];
    if (operation->parameters[i].kind == TB_PY_INPUT && array->given && array->bits > 8 &&
        (uintptr_t)array->data & (uintptr_t)(array->bits / 8 - 1))
      return PyLong_FromLong(i);
  }
  call->strided = NULL;
  PyThreadState *thread = PyEval_SaveThread();
  status = device == TB_PY_HOST ? run_simulated(operation, call) : operation->run(call);
  PyEval_RestoreThread(thread);
  if (status == TILEBED_OK) Py_RETURN_NONE;
  if (call->strided && operation->parameters[call->strided - call->values].kind == TB_PY_INPUT)
    return PyLong_FromSsize_t(call->strided - call->values);
  return tb_py_raise(status);
}

static PyObject *call_operation(PyObject *self, PyObject *const *arguments, Py_ssize_t count) {
  const tb_py_operation *operation = PyLong_AsVoidPtr(self);
  Py_ssize_t values = 0;
  while (operation->parameters[values].name) values++;
  if (count != values + 1 || values > TB_PY_MOST_PARAMETERS)
    return PyErr_Format(PyExc_TypeError, "%s takes a stream and %zd values", operation->name, values);
  tb_py_call call;
  PyObject *owners[TB_PY_MOST_PARAMETERS] = {0};
  int device;
  PyObject *result =
      read_arguments(operation, arguments, &call, owners, &device) ? run(operation, &call, device) : NULL;
  for (Py_ssize_t i = 0; i < values; i++) Py_XDECREF(owners[i]);
  return result;
}

bool tb_py_add_operations(PyObject *module) {
  static PyMethodDef definition = {"operation", (PyCFunction)(void (*)(void))call_operation, METH_FASTCALL,
                                   NULL};
  for (tb_py_operation *operation = operations; operation; operation = operation->next) {
    PyObject *self = PyLong_FromVoidPtr(operation),
             *function = self ? PyCFunction_New(&definition, self) : NULL;
    const int failed = PyModule_AddObjectRef(module, operation->name, function);
    Py_XDECREF(function), Py_XDECREF(self);
    if (failed) return false;
  }
  return true;
}
