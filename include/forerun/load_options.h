// The choices that are made when a model is loaded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "forerun/shape.h"

namespace forerun {

struct CustomOperator;

enum class Precision {
  f32,   // The model's own precision.
  half,  // The 16-bit float that the device computes fastest.
};

struct NamedShape {
  std::string name{};  // May be empty where the model has one input.
  Shape shape{};
};

struct LoadOptions {
  // Tensors that the caller will feed. One that is not an input of the model cuts the graph there.
  std::vector<std::string> inputs{};
  // The tensors to compute, in this order. By default, the model's own outputs.
  std::vector<std::string> outputs{};
  // The path of a separate weights file.
  std::string weights{};
  // The entry point, in a file that has several.
  std::string signature{};
  // "cpu", "gl" or "cuda"; "gl:1" names the second such device.
  std::string device = "cpu";
  // The most threads that a run uses. With 0, one for each core that the process may use.
  int threads = 0;
  Precision precision = Precision::f32;
  // The paths of shared libraries that supply operators.
  std::vector<std::string> extensions{};
  // The most bytes that the load, and then each run, may take. With 0, the machine's memory.
  size_t memory_limit = 0;
  // Operators that the program itself supplies. See forerun/custom_operator.h.
  std::vector<std::shared_ptr<const CustomOperator>> operators{};
  // Shapes for inputs, in place of those that the file states. An extent may be `Shape::free`.
  std::vector<NamedShape> shapes{};
  // Makes random operators draw the same numbers on every load. Without it they are seeded afresh.
  std::optional<uint64_t> seed{};
  // Further entry points, which `Model::signature` then gives. All share weights and variables.
  std::vector<std::string> signatures{};
};

}  // namespace forerun
