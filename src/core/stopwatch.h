// Measures wall-clock time.
#pragma once

#include <ctime>

namespace forerun {

class Stopwatch {
 public:
  Stopwatch() { clock_gettime(CLOCK_MONOTONIC, &start_); }

  // The milliseconds since construction.
  double ms() const {
    const timespec now = Stopwatch().start_;
    return static_cast<double>(now.tv_sec - start_.tv_sec) * 1e3 +
           static_cast<double>(now.tv_nsec - start_.tv_nsec) * 1e-6;
  }

 private:
  timespec start_{};
};

}  // namespace forerun
