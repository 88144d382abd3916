/* The extension module tilebed._testbed. It is apart from tilebed._native because only it links cuRAND. */
#include "testbed.h"

PyMODINIT_FUNC PyInit__testbed(void);

PyMODINIT_FUNC PyInit__testbed(void) {
  static PyMethodDef functions[] = {
      {"serve", tb_py_serve, METH_O, NULL}, {"judge", tb_py_judge, METH_VARARGS, NULL}, {0}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tilebed._testbed", .m_size = -1,
                                   .m_methods = functions};
  return PyModule_Create(&definition);
}
