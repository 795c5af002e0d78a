// The process's pool of helper threads, which any number of callers share. Kernels use it through
// `Workers` and `Team`.
#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace forerun {

struct JobBoard;

// Parts 1 to `offered()` of a loop, each on offer to one helper. Whoever claims a part first runs
// it, so a caller never waits for a thread that is asleep or works for someone else.
class Job {
 public:
  // Offers as many of parts [1, parts) as other callers leave helpers for.
  Job(int parts, FunctionRef<void(int)> body);
  // Runs the offered parts that nobody has claimed, and waits for the others.
  ~Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  int offered() const { return offered_; }

 private:
  FunctionRef<void(int)> body_;
  JobBoard* board_ = nullptr;
  uint64_t epoch_ = 0;
  int offered_ = 0;
};

}  // namespace forerun
