// Ways of storing text and numbers that several formats share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "forerun/tensor.h"

namespace forerun::import {

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// A uint16 tensor of the upper halves of floats, as float32.
inline Tensor widen_bfloat16(const Tensor& upper_halves) {
  Tensor result(DType::float32, upper_halves.shape());
  auto* bits = static_cast<uint32_t*>(result.data());
  for (const uint16_t half : upper_halves.values<uint16_t>()) *bits++ = uint32_t{half} << 16;
  return result;
}

}  // namespace forerun::import
