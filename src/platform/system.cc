#include "platform/system.h"

#include <unistd.h>

#include <ctime>

#include "core/fail.h"
#include "platform/system_error.h"

namespace forerun {

int64_t coarse_milliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

uint64_t fresh_entropy() {
  uint64_t bits = 0;
  if (getentropy(&bits, sizeof bits) != 0) {
    fail(Error::Kind::device, "the system gives no random numbers ({}); set a seed",
         io::last_system_error());
  }
  return bits;
}

}  // namespace forerun
