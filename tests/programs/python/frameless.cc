// Computes while it holds the GIL, for which another native thread waits. Neither has a Python frame.
#include <Python.h>
#include <ctime>
#include <thread>

__attribute__((noipa)) static void crunch() {
  for (std::clock_t end = std::clock() + CLOCKS_PER_SEC; std::clock() < end;)
    for (volatile int i = 0; i < 100000; i = i + 1) {}
}

__attribute__((noipa)) static void call_back() { PyGILState_Release(PyGILState_Ensure()); }

int main() {
  Py_Initialize();
  int failed = PyRun_SimpleString("sum(range(10000000))");
  std::thread worker(call_back);
  crunch();
  PyThreadState *state = PyEval_SaveThread();
  worker.join();
  PyEval_RestoreThread(state);
  return failed | Py_FinalizeEx();
}
