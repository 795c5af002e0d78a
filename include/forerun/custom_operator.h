// An operator that the program itself supplies. One in a shared library is written against
// forerun/extension.h instead, and becomes one of these when it is loaded.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "forerun/tensor.h"
#include "forerun/tensor_info.h"

namespace forerun {

// One layer or operator of a model file. Its tensors are contiguous and may be kept.
struct CustomLayer {
  struct Attribute {
    std::string name;
    std::string text;             // Empty where the file holds numbers in binary form.
    std::vector<double> numbers;  // Its value, if that is a number, a boolean or a list of them.
  };

  std::string name;
  std::string kind;
  std::vector<Attribute> attributes;
  std::vector<std::pair<std::string, Tensor>> weights;
  // The inputs that the file connects. A constant is not allocated unless that input is one.
  std::vector<TensorInfo> inputs;
  std::vector<Tensor> constants;
  // What the file says of the outputs. Where it says nothing, the number type is that of the first
  // input and the rank is open. Keras and TensorFlow files do not give their number, and may list
  // too few.
  std::vector<TensorInfo> outputs;
};

// What computes one layer.
struct CustomKernel {
  // What every result will be. Names are ignored.
  std::vector<TensorInfo> outputs;
  // Several threads may call it at once. An exception becomes the error of the run.
  std::function<std::vector<Tensor>(std::span<const Tensor>)> compute;
};

struct CustomOperator {
  // An IR layer type, a TFLite custom code or operator, an ONNX operator with or without its domain
  // ("com.example.Fold"), a TensorFlow op, a Keras class, or the name of one Keras Lambda layer.
  std::string name;
  // Called while the model loads, for each layer that matches.
  std::function<CustomKernel(const CustomLayer&)> make;
};

}  // namespace forerun
