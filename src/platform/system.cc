#include "platform/system.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <string_view>

#include "core/fail.h"
#include "platform/system_error.h"

namespace forerun {
namespace {

int64_t status_kilobytes(std::string_view field) {
  const std::unique_ptr<FILE, int (*)(FILE*)> status(fopen("/proc/self/status", "re"), fclose);
  for (char line[256]; status && fgets(line, sizeof line, status.get());) {
    if (std::string_view(line).starts_with(field))
      return std::strtoll(line + field.size(), nullptr, 10);
  }
  return 0;
}

}  // namespace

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
double peak_memory_mb() { return static_cast<double>(status_kilobytes("VmHWM:")) / 1024; }

int64_t resident_bytes() { return status_kilobytes("VmRSS:") * 1024; }

bool has_arm_dot_products() {
#ifdef __aarch64__
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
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
