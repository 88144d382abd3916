/* The functions of the extension module tilebed._testbed. _testbed.pyi has their signatures. */
#ifndef TB_PYTHON_TESTBED_H
#define TB_PYTHON_TESTBED_H

#include <Python.h>

PyObject *tb_py_serve(PyObject *module, PyObject *given);
PyObject *tb_py_judge(PyObject *module, PyObject *arguments);

#endif
