/* The extension module tilebed._native: the library's operations, and the simulator. */
#include "native.h"

PyObject *tb_py_raise(tilebed_status status) {
  PyObject *errors = PyImport_ImportModule("tilebed.errors");
  PyObject *type = errors ? PyObject_CallMethod(errors, "exception_for", "i", (int)status) : NULL;
  if (type) PyErr_Format(type, "%s", tilebed_last_error());
  Py_XDECREF(type), Py_XDECREF(errors);
  return NULL;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tilebed._native", .m_size = -1,
                                   .m_methods = tb_py_simulator_functions};
  PyObject *module = PyModule_Create(&definition);
  if (module && tb_py_add_operations(module) &&
      PyModule_AddStringConstant(module, "version", tilebed_version()) == 0)
    return module;
  Py_XDECREF(module);
  return NULL;
}
