#include "platform/system.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <memory>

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

// `getrusage` would also count the program that started this one.
double peak_memory_mb() {
  const std::unique_ptr<FILE, int (*)(FILE*)> status(fopen("/proc/self/status", "re"), fclose);
  for (char line[256]; status && fgets(line, sizeof line, status.get());) {
    if (std::strncmp(line, "VmHWM:", 6) == 0) return std::strtod(line + 6, nullptr) / 1024;
  }
  return 0;
}

// The kernels alone are compiled for x86-64-v2, so the code that leads here runs on any CPU.
void require_minimum_cpu() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt")) return;
  fail(Error::Kind::device,
       "this CPU lacks SSE4.2 or POPCNT, and Forerun needs x86-64-v2 (Intel from 2008, AMD from "
       "2011); in a virtual machine, choose the CPU type \"host\"");
#endif
}

}  // namespace forerun
