// How many threads the operations on tensors use.
#pragma once

#include "forerun/export.h"

namespace forerun {

// Large operations use every core that the process may. While this lives, those that the calling
// thread starts use at most `count` threads. Results do not depend on the count.
class FORERUN_API ThreadLimit {
 public:
  explicit ThreadLimit(int count);
  ~ThreadLimit();
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;

 private:
  int outer_;
};

}  // namespace forerun
