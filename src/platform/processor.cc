#include "platform/processor.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "platform/control_group.h"

namespace forerun {

int usable_cores() {
  static const double quota = std::ceil(control_group_cores().value_or(INFINITY));
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(static_cast<int>(std::min<double>(cores, quota)), 1);
}

const CacheSizes& cache_sizes() {
  // On ARM the C library does not know them. The defaults are those of its server cores.
  const auto size = [](int name, int64_t usual) {
    const int64_t bytes = sysconf(name);
    return bytes > 0 ? bytes : usual;
  };
  static const CacheSizes sizes{size(_SC_LEVEL1_DCACHE_SIZE, 64 << 10),
                                size(_SC_LEVEL2_CACHE_SIZE, 1 << 20)};
  return sizes;
}

bool has_spare_adders() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("vpclmulqdq");  // New in Zen 3.
#else
  return false;
#endif
}

}  // namespace forerun
