/* The functions of the extension module tilebed._testbed. _testbed.pyi has their signatures. */
#ifndef TB_PYTHON_TESTBED_H
#define TB_PYTHON_TESTBED_H

#include <Python.h>
#include <tilebed/subject.h>

PyObject *tb_py_serve(PyObject *module, PyObject *given);
PyObject *tb_py_judge(PyObject *module, PyObject *arguments);

/* For check_linear: a problem's operands by name, and Job.layer as a declaration, or false where that is
 * None. */
PyObject *tb_py_layer_operands(const tilebed_linear_problem *problem);
bool tb_py_read_layer(PyObject *layer, tilebed_linear_subject *declared);

/* For check_conv: a problem's tensors by name, and each axis's stride, padding and dilation. */
PyObject *tb_py_conv_operands(const tilebed_conv_problem *problem);

#endif
