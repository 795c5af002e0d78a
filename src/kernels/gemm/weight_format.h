// The number formats in which weights are packed.
#pragma once

#include <cstdint>

namespace forerun::kernels {

enum class WeightFormat : uint8_t { float32, float16, bfloat16, int8, int4 };

constexpr int64_t bits_of(WeightFormat format) {
  constexpr int64_t bits[] = {32, 16, 16, 8, 4};
  return bits[static_cast<int>(format)];
}

}  // namespace forerun::kernels
