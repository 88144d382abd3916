/* What the files of the extension module tilebed._native share. */
#ifndef TB_PYTHON_NATIVE_H
#define TB_PYTHON_NATIVE_H

#include <Python.h>

#include "operation.h"

/* ---- module.c ---- */

/* Raises tilebed_last_error() as the exception that tilebed/errors.py has for the status, and returns NULL.
 */
PyObject *tb_py_raise(tilebed_status status);

/* ---- dlpack.c ---- */

enum { TB_PY_HOST = -1 };

/* Describes any array that supports DLPack, and orders its producer's work before `stream`. `*device` gets a
 * GPU's number or TB_PY_HOST. `*owner` gets NULL, or a reference to hold while the description is in use.
 * Returns false with an exception set. */
bool tb_py_read_array(PyObject *object, PyObject *stream, bool writable, tb_py_value *array, int *device,
                      PyObject **owner);

/* ---- call.c ---- */

/* Adds a function to the module for each registered operation. */
bool tb_py_add_operations(PyObject *module);

/* ---- simulator.c ---- */

extern PyMethodDef tb_py_simulator_functions[];
/* The simulator that serves arrays in the host's memory, or NULL. */
extern tilebed_handle *tb_py_simulator;

#endif
