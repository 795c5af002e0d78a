#include "kernels/isa.h"

#include <algorithm>
#include <cstdlib>

#include "core/fail.h"

namespace forerun::kernels {
namespace {

// The features are those that Highway compiles each target with. Asking Highway itself would mean
// linking its library, which takes milliseconds to start.
Isa best_isa() {
#ifdef __aarch64__
  return Isa::neon;
#elif defined(HWY_COMPILE_ONLY_STATIC)
  return Isa::sse4;
#else
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
                    __builtin_cpu_supports("f16c");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return avx2 ? (avx512 ? Isa::avx512 : Isa::avx2) : Isa::sse4;
#endif
}

Isa choose_isa() {
  const Isa best = best_isa();
  const char* cap = std::getenv("FORERUN_ISA");
  if (cap == nullptr || *cap == '\0') return best;
  for (const Isa isa : {Isa::sse4, Isa::avx2, Isa::avx512, Isa::neon}) {
    if (to_string(isa) == cap) return best == Isa::neon ? best : std::min(best, isa);
  }
  misuse(R"(FORERUN_ISA is "{}", expected avx512, avx2, sse4 or neon)", cap);
}

}  // namespace

Isa active_isa() {
  static const Isa isa = choose_isa();
  return isa;
}

std::string_view to_string(Isa isa) {
  constexpr std::string_view names[] = {"sse4", "avx2", "avx512", "neon"};
  return names[static_cast<int>(isa)];
}

}  // namespace forerun::kernels
