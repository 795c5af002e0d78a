#include "kernels/integer/features.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <cstdlib>
#include <string_view>

#include "kernels/isa.h"
#include "platform/system.h"

namespace forerun::kernels {
namespace {

IntegerFeatures detect() {
  const char* setting = std::getenv("FORERUN_BASELINE");
  const bool extended = setting == nullptr || std::string_view(setting) != "1";
#ifdef __aarch64__
  const bool dot = extended && has_arm_dot_products();
  return {.dot = dot, .dot_offset = dot ? 128 : 0};
#else
  IntegerFeatures features;
  if (active_isa() == Isa::avx512) {
    features = {.vector_bytes = 64,
                .dot = extended && __builtin_cpu_supports("avx512vnni"),
                .permutes_bytes = extended && __builtin_cpu_supports("avx512vbmi")};
  } else if (active_isa() == Isa::avx2) {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
    constexpr unsigned avx_vnni = 1 << 4;
    features = {.vector_bytes = 32, .dot = extended && (eax & avx_vnni) != 0};
  }
  features.pairs = !features.dot;
  return features;
#endif
}

}  // namespace

const IntegerFeatures& integer_features() {
  static const IntegerFeatures features = detect();
  return features;
}

}  // namespace forerun::kernels
