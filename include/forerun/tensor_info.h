// What a model says about its inputs and outputs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "forerun/dtype.h"
#include "forerun/shape.h"

namespace forerun {

// An integer q stands for the real number scale * (q - zero_point).
struct Quantization {
  float scale = 1;
  int32_t zero_point = 0;
};

struct TensorInfo {
  std::string name{};
  DType dtype = DType::float32;
  std::optional<Shape> shape{};  // Empty where the file leaves even the rank open.
  std::optional<Quantization> quantization{};
  // Other names that the file gives the tensor, which work wherever `name` does.
  std::vector<std::string> aliases{};
  // What each index of the last axis stands for, where the file says: a classifier's classes.
  std::vector<std::string> labels{};
};

// What a file says of itself, as pairs of a key and a text.
using Metadata = std::vector<std::pair<std::string, std::string>>;

}  // namespace forerun
