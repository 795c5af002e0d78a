#include "gil.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

namespace forerun::python {
namespace {

// The calls that are in the engine: of all threads, and of this one.
std::atomic<int> all_calls;
thread_local int own_calls = 0;

void count_calls(int change) {
  all_calls += change;
  own_calls += change;
}

template <class Take>
void take_gil(const Take& take) {
  park_if_python_ends();
  try {
    take();
  } catch (...) {  // Only the unwinding of `pthread_exit` comes out of Python.
    park_thread();
  }
}

}  // namespace

void wait_for_work_at_exit() {
  pthread_atfork(nullptr, nullptr, [] { all_calls = own_calls; });
  Py_AtExit([] {
    while (all_calls > own_calls) usleep(1000);
  });
}

bool is_main_thread() { return static_cast<pid_t>(PyThread_get_thread_native_id()) == getpid(); }

void park_thread() {
  count_calls(-own_calls);
  while (true) pause();
}

void park_if_python_ends() {
  if (Py_IsInitialized() == 0 && !is_main_thread()) park_thread();
}

GilReleased::GilReleased() {
  count_calls(1);
  state_ = PyEval_SaveThread();
}

GilReleased::~GilReleased() {
  count_calls(-1);
  take_gil([&] { PyEval_RestoreThread(state_); });
}

GilHeld::GilHeld() {
  take_gil([&] { state_ = PyGILState_Ensure(); });
}

}  // namespace forerun::python
