#include "kernels/gemm/designed_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace forerun::kernels {

bool looks_designed(std::span<const std::byte> weights) {
  constexpr size_t most_samples = 256, few = 8;
  constexpr size_t prime = 7919;  // A stride that no layout has, so that all taps are met.
  const size_t count = weights.size() / sizeof(float);
  float magnitudes[few + 1];
  size_t found = 0;
  bool has_negative = false, has_positive = false;
  for (size_t sample = 0; sample < std::min(count, most_samples); ++sample) {
    float weight = 0;
    std::memcpy(&weight, &weights[sample * prime % count * sizeof weight], sizeof weight);
    has_negative |= weight < 0;
    has_positive |= weight > 0;
    if (found <= few && std::count(magnitudes, magnitudes + found, std::abs(weight)) == 0)
      magnitudes[found++] = std::abs(weight);
    if (has_negative && has_positive && found > few) return false;
  }
  return true;
}

}  // namespace forerun::kernels
