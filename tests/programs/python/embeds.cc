// Runs Python, which calls back into C++, in two interpreters one after the other.
#include <Python.h>
#include <ctime>

__attribute__((noipa)) static void crunch() {
  for (std::clock_t end = std::clock() + CLOCKS_PER_SEC * 3 / 10; std::clock() < end;)
    for (volatile int i = 0; i < 100000; i = i + 1) {}
}

static PyObject *from_python(PyObject *, PyObject *) {
  crunch();
  Py_RETURN_NONE;
}

__attribute__((noipa)) static int drive(const char *script) {
  static PyMethodDef method = {"native", from_python, METH_NOARGS, nullptr};
  Py_Initialize();
  PyModule_AddObject(PyImport_AddModule("__main__"), "native", PyCFunction_New(&method, nullptr));
  int failed = PyRun_SimpleString("for _ in range(3000000): pass") | PyRun_SimpleString(script);
  return failed | Py_FinalizeEx();
}

int main() {
  int failed = drive("def first(): native()\nfirst()");
  crunch();
  return failed | drive("def second(): native()\nsecond()");
}
