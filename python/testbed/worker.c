/* Makes this process a worker of `tilebed check`, whose subjects are those of a Python object: see Subjects
 * in tilebed/testing/_subjects.py. Each of its methods returns a status, a message, and then any results. */
#include "testbed.h"

#include "testbed/worker/protocol.h"

#include <stdatomic.h>

static PyObject *subjects;
static bool launch_only; /* of the current problem */

static atomic_bool beyond_simulator;
static char lacking[TB_MESSAGE_BYTES];

/* Takes the result of a method, and gives its status. A result that is missing is a fault of the package's.
 */
static tilebed_status status_of(PyObject *result) {
  if (!result) {
    PyErr_Print();
    return TB_FAIL(TILEBED_INVALID_ARGUMENT, "tilebed.testing failed; the traceback is above");
  }
  const tilebed_status status = (tilebed_status)PyLong_AsLong(PyTuple_GetItem(result, 0));
  if (status != TILEBED_OK) tb_set_error("%s", PyUnicode_AsUTF8AndSize(PyTuple_GetItem(result, 1), NULL));
  return status;
}

/* ---- Running a problem ---- */

/* (address, type, shape, strides), with strides in elements, and the batch first where there is one. */
static PyObject *describe(const tilebed_problem *p, const void *data, tilebed_type type, int64_t rows,
                          int64_t columns, const int64_t strides[3]) {
  PyObject *address = PyLong_FromVoidPtr((void *)data);
  if (p->batch.kind == TILEBED_SINGLE)
    return Py_BuildValue("Ns(ll)(ll)", address, tb_type_name(type), rows, columns, strides[1], strides[2]);
  return Py_BuildValue("Ns(lll)(lll)", address, tb_type_name(type), p->batch.count, rows, columns, strides[0],
                       strides[1], strides[2]);
}

static PyObject *matrix(const tilebed_problem *p, tilebed_input x, int64_t rows, int64_t columns) {
  const bool by_rows = x.layout == TILEBED_ROW_MAJOR;
  return describe(p, x.data, x.type, rows, columns,
                  (int64_t[]){x.batch_stride, by_rows ? x.ld : 1, by_rows ? 1 : x.ld});
}

/* A bias or a scale, as a matrix of one column or of one row. */
static PyObject *vector(const tilebed_problem *p, tilebed_vector x, bool is_column) {
  if (!x.data) Py_RETURN_NONE;
  const int64_t step = x.axis != TILEBED_PER_TENSOR;
  return describe(p, x.data, x.type, is_column ? p->m : 1, is_column ? 1 : p->n,
                  (int64_t[]){x.batch_stride, is_column ? step : p->n, is_column ? 1 : step});
}

static void begin_problem(const tb_problem *problem) { launch_only = problem->launch_only; }

/* Takes the result of a method that ran a problem, and gives the GIL back. */
static tilebed_status end_run(PyObject *result, PyGILState_STATE state) {
  const tilebed_status status = status_of(result);
  Py_XDECREF(result);
  PyGILState_Release(state);
  if (status == TILEBED_NO_DEVICE && !atomic_exchange(&beyond_simulator, true))
    snprintf(lacking, sizeof lacking, "%s", tilebed_last_error());
  return status;
}

static tilebed_status run(const tilebed_problem *p, void *index) {
  const PyGILState_STATE state = PyGILState_Ensure();
  const tilebed_output d = p->d;
  PyObject *result = PyObject_CallMethod(
      subjects, "run", "n{sNsNsNsNsNsNsN}ddiNi", (Py_ssize_t)index, "a", matrix(p, p->a, p->m, p->k), "b",
      matrix(p, p->b, p->k, p->n), "c",
      matrix(p, (tilebed_input){p->c.data, d.type, d.layout, p->c.ld, p->c.batch_stride}, p->m, p->n), "out",
      matrix(p, (tilebed_input){d.data, d.type, d.layout, d.ld, d.batch_stride}, p->m, p->n), "bias",
      vector(p, p->bias, false), "scale_a", vector(p, p->scale_a, true), "scale_b",
      vector(p, p->scale_b, false), *p->alpha, *p->beta, (int)p->activation, PyLong_FromVoidPtr(p->stream),
      launch_only);
  return end_run(result, state);
}

static tilebed_status run_linear(const tilebed_linear_problem *p, void *index) {
  const PyGILState_STATE state = PyGILState_Ensure();
  return end_run(PyObject_CallMethod(subjects, "run", "nNddiNi", (Py_ssize_t)index, tb_py_layer_operands(p),
                                     1.0, 0.0, (int)p->activation, PyLong_FromVoidPtr(p->stream), 0),
                 state);
}

static tilebed_status run_conv(const tilebed_conv_problem *p, void *index) {
  const PyGILState_STATE state = PyGILState_Ensure();
  return end_run(PyObject_CallMethod(subjects, "run", "nNddiNi", (Py_ssize_t)index, tb_py_conv_operands(p),
                                     1.0, 0.0, 0, PyLong_FromVoidPtr(p->product.stream), launch_only),
                 state);
}

static tilebed_status check_simulated(void) {
  return beyond_simulator ? TB_FAIL(TILEBED_NO_DEVICE, "no verdict: %s", lacking) : TILEBED_OK;
}

/* ---- Declaring and opening ---- */

/* After the message come the name, whether it runs on a device, its domain as the command's options,
 * Job.layer and Job.conv. */
static tilebed_status read_declaration(PyObject *result, tilebed_subject *declared) {
  static char name[TB_NAME_BYTES];
  snprintf(name, sizeof name, "%s", PyUnicode_AsUTF8AndSize(PyTuple_GetItem(result, 2), NULL));
  declared->name = name;
  declared->cuda = PyObject_IsTrue(PyTuple_GetItem(result, 3));
  static tilebed_linear_subject linear = {.run = run_linear};
  if (tb_py_read_layer(PyTuple_GetItem(result, 5), &linear)) declared->linear = &linear;
  static tilebed_conv_subject conv = {.run = run_conv};
  PyObject *pass_and_axes = PyTuple_GetItem(result, 6);
  if (pass_and_axes != Py_None && PyArg_ParseTuple(pass_and_axes, "ii", &conv.pass, &conv.axes))
    declared->conv = &conv;
  PyObject *options = PyTuple_GetItem(result, 4), *option, *value;
  for (Py_ssize_t at = 0; PyDict_Next(options, &at, &option, &value);)
    TB_TRY(tb_domain_read_option(declared, PyUnicode_AsUTF8AndSize(option, NULL),
                                 PyUnicode_AsUTF8AndSize(value, NULL)));
  return TILEBED_OK;
}

static tilebed_status declare(int index, tilebed_subject *declared) {
  *declared = (tilebed_subject){TILEBED_SUBJECT_VERSION, .run = run, .context = (void *)(intptr_t)index};
  const PyGILState_STATE state = PyGILState_Ensure();
  PyObject *result = PyObject_CallMethod(subjects, "declare", "i", index);
  tilebed_status status = status_of(result);
  if (status == TILEBED_OK) status = read_declaration(result, declared);
  Py_XDECREF(result);
  PyGILState_Release(state);
  return status;
}

static tilebed_status open_subject(const tilebed_subject *declared, tb_device **simulator) {
  const PyGILState_STATE state = PyGILState_Ensure();
  PyObject *result = PyObject_CallMethod(subjects, "open", "n", (Py_ssize_t)declared->context);
  const tilebed_status status = status_of(result);
  if (status == TILEBED_OK) *simulator = PyLong_AsVoidPtr(PyTuple_GetItem(result, 2));
  Py_XDECREF(result);
  PyGILState_Release(state);
  return status;
}

PyObject *tb_py_serve(PyObject *module, PyObject *given) {
  (void)module;
  static const tb_hosted_subjects hosted = {declare, open_subject, begin_problem, check_simulated};
  subjects = given;
  PyThreadState *thread = PyEval_SaveThread();
  const int status = tb_worker_main(&hosted);
  PyEval_RestoreThread(thread);
  return PyLong_FromLong(status);
}
