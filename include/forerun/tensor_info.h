// What a model says about its inputs and outputs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "forerun/dtype.h"
#include "forerun/shape.h"

namespace forerun {

// An integer q stands for the real number scale * (q - zero_point).
struct Quantization {
  float scale = 1;
  int32_t zero_point = 0;
};

struct TensorInfo {
  std::string name;
  DType dtype = DType::float32;
  std::optional<Shape> shape;  // Empty where the file leaves even the rank open.
  std::optional<Quantization> quantization;
};

}  // namespace forerun
