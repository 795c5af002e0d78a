// Giving up Python's lock and taking it back, also on a daemon thread while the interpreter ends.
//
// Python ends such a thread with `pthread_exit`, which would abort the process as it unwinds
// through the engine. It is parked for good instead, as Python itself does from 3.14 on.
#pragma once

#include <nanobind/nanobind.h>

namespace forerun::python {

// Makes the process wait at its exit for work that is still in the engine, whose static objects are
// about to go. Must be called once.
void wait_for_work_at_exit();

class GilReleased {
 public:
  GilReleased();
  ~GilReleased();
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;

 private:
  PyThreadState* state_;
};

class GilHeld {
 public:
  GilHeld();
  ~GilHeld() { PyGILState_Release(state_); }
  GilHeld(const GilHeld&) = delete;
  GilHeld& operator=(const GilHeld&) = delete;

 private:
  PyGILState_STATE state_{};
};

bool is_main_thread();

[[noreturn]] void park_thread();
// Leaves the main thread alone. Needs no GIL.
void park_if_python_ends();

template <class Work>
auto without_gil(const Work& work) {
  const GilReleased released;
  return work();
}

}  // namespace forerun::python
