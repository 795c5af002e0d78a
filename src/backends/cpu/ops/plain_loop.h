// Marks the steps that run without a vector kernel, so that a profile shows a cliff for what it is.
#pragma once

#include <string>
#include <string_view>

#include "core/fail.h"
#include "forerun/dtype.h"

namespace forerun::cpu {

inline std::string plain_loop(std::string_view label) {
  return fmt::format("{} (plain loop)", label);
}

// Only products of floats have kernels, unless their integers are bytes.
inline std::string plain_gemm_label(std::string_view label, DType dtype) {
  return dtype == DType::float32 || dtype == DType::float64 ? std::string(label)
                                                            : plain_loop(label);
}

}  // namespace forerun::cpu
