/* The simulator for Python: choosing one, and running anyone's PTX on it. Python holds simulators and kernels
 * by their addresses, which stay valid because neither is ever destroyed. _native.pyi has the signatures. */
#include "native.h"

#include "api/handle.h"
#include "simulator/ptx.h"
#include "simulator/simulator.h"

tilebed_handle *tb_py_simulator;

static int read_address(PyObject *object, void *address) {
  *(void **)address = PyLong_AsVoidPtr(object);
  return !PyErr_Occurred();
}

static PyObject *open_simulator(PyObject *self, PyObject *arguments) {
  (void)self;
  int arch;
  if (!PyArg_ParseTuple(arguments, "i", &arch)) return NULL;
  char name[32];
  snprintf(name, sizeof name, "sim:%d", arch);
  tilebed_handle *handle;
  const tilebed_status status = tilebed_create(&handle, &(tilebed_options){.device = name});
  if (status != TILEBED_OK) return tb_py_raise(status);
  tb_device *device = tb_handle_device(handle);
  return Py_BuildValue("NNii", PyLong_FromVoidPtr(handle), PyLong_FromVoidPtr(device),
                       device->info.multiprocessors, device->info.shared_bytes_per_block);
}

static PyObject *use_simulator(PyObject *self, PyObject *handle) {
  (void)self;
  return read_address(handle, &tb_py_simulator) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *set_schedule(PyObject *self, PyObject *arguments) {
  (void)self;
  tb_device *device;
  unsigned long long seed;
  if (!PyArg_ParseTuple(arguments, "O&K", read_address, &device, &seed)) return NULL;
  tb_simulator_set_schedule(device, seed);
  Py_RETURN_NONE;
}

static PyObject *load_kernel(PyObject *self, PyObject *arguments) {
  (void)self;
  tb_device *device;
  const char *ptx, *name;
  if (!PyArg_ParseTuple(arguments, "O&ss", read_address, &device, &ptx, &name)) return NULL;
  tb_ptx_module *module;
  const tb_ptx_kernel *kernel;
  tilebed_status status = tb_ptx_load(device, ptx, strlen(ptx), &module);
  if (status == TILEBED_OK) status = tb_ptx_find_kernel(module, name, &kernel);
  if (status != TILEBED_OK) return tb_py_raise(TILEBED_UNSUPPORTED);
  PyObject *layout = PyList_New(kernel->parameter_count);
  for (uint32_t i = 0; layout && i < kernel->parameter_count; i++)
    PyList_SetItem(layout, i, Py_BuildValue("II", kernel->parameters[i].offset, kernel->parameters[i].bytes));
  return Py_BuildValue("NN", PyLong_FromVoidPtr((void *)kernel), layout);
}

static PyObject *is_exposed(PyObject *self, PyObject *arguments) {
  (void)self;
  tb_device *device;
  void *address;
  if (!PyArg_ParseTuple(arguments, "O&O&", read_address, &device, read_address, &address)) return NULL;
  return PyBool_FromLong(tb_ptx_find_buffer(device, address, NULL, NULL));
}

static PyObject *expose(PyObject *self, PyObject *arguments) {
  (void)self;
  tb_device *device;
  void *address;
  Py_ssize_t bytes;
  if (!PyArg_ParseTuple(arguments, "O&O&n", read_address, &device, read_address, &address, &bytes))
    return NULL;
  const tilebed_status status = tb_simulator_expose(device, address, (size_t)bytes, true);
  return status == TILEBED_OK ? Py_NewRef(Py_None) : tb_py_raise(status);
}

static PyObject *hide(PyObject *self, PyObject *arguments) {
  (void)self;
  tb_device *device;
  void *address;
  if (!PyArg_ParseTuple(arguments, "O&O&", read_address, &device, read_address, &address)) return NULL;
  tb_simulator_hide(device, address);
  Py_RETURN_NONE;
}

static PyObject *launch_kernel(PyObject *self, PyObject *arguments) {
  (void)self;
  tb_device *device;
  tb_ptx_launch launch = {.block = {0, 1, 1}, .cluster = {0, 1, 1}};
  int programmatic;
  Py_ssize_t bytes;
  if (!PyArg_ParseTuple(arguments, "O&O&(III)IIIpy#", read_address, &device, read_address, &launch.kernel,
                        &launch.grid.x, &launch.grid.y, &launch.grid.z, &launch.block.x, &launch.cluster.x,
                        &launch.dynamic_shared_bytes, &programmatic, &launch.parameters, &bytes))
    return NULL;
  if (bytes < launch.kernel->parameter_bytes) return PyErr_Format(PyExc_ValueError, "too few parameters");
  launch.programmatic = programmatic;
  PyThreadState *thread = PyEval_SaveThread();
  const tilebed_status status = tb_ptx_run(device, &launch);
  PyEval_RestoreThread(thread);
  return status == TILEBED_OK ? Py_NewRef(Py_None) : tb_py_raise(status);
}

static PyObject *encode_tensor_map(PyObject *self, PyObject *arguments) {
  (void)self;
  tb_ptx_tensor t = {.element_strides = {1, 1, 1, 1, 1}};
  if (!PyArg_ParseTuple(arguments, "O&II(kkkkk)(kkkk)(IIIII)II", read_address, &t.base, &t.type, &t.rank,
                        t.extents, t.extents + 1, t.extents + 2, t.extents + 3, t.extents + 4, t.stride_bytes,
                        t.stride_bytes + 1, t.stride_bytes + 2, t.stride_bytes + 3, t.box, t.box + 1,
                        t.box + 2, t.box + 3, t.box + 4, &t.swizzle, &t.fill))
    return NULL;
  _Alignas(128) char map[128];
  const tilebed_status status = tb_ptx_encode_tensor_map(&t, map);
  return status == TILEBED_OK ? PyBytes_FromStringAndSize(map, sizeof map) : tb_py_raise(status);
}

PyMethodDef tb_py_simulator_functions[] = {{"open_simulator", open_simulator, METH_VARARGS, NULL},
                                           {"use_simulator", use_simulator, METH_O, NULL},
                                           {"set_schedule", set_schedule, METH_VARARGS, NULL},
                                           {"load_kernel", load_kernel, METH_VARARGS, NULL},
                                           {"is_exposed", is_exposed, METH_VARARGS, NULL},
                                           {"expose", expose, METH_VARARGS, NULL},
                                           {"hide", hide, METH_VARARGS, NULL},
                                           {"launch_kernel", launch_kernel, METH_VARARGS, NULL},
                                           {"encode_tensor_map", encode_tensor_map, METH_VARARGS, NULL},
                                           {0}};
