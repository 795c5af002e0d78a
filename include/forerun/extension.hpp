// Writes the operators of a shared library as C++ classes, over the C interface of
// forerun/extension.h. It is all in this header. A class has:
//
//   explicit Name(Layer& layer);                    reads the attributes and the weights
//   void infer(Inputs inputs, Outputs outputs) const;
//   void compute(Inputs inputs, Outputs outputs) const;
//
// Each may throw. `ForerunOperator` says when they are called.
#pragma once

#include <algorithm>
#include <cstdio>
#include <exception>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "forerun/dtype.h"
#include "forerun/extension.h"

namespace forerun::extension {

inline constexpr int64_t unknown = FORERUN_UNKNOWN;

using Inputs = std::span<const ForerunTensor>;
using Outputs = std::span<ForerunTensor>;

// The extent of an axis, which may count from the back, or `unknown`.
inline int64_t extent(const ForerunTensor& tensor, int axis) {
  if (tensor.rank == unknown) return unknown;
  if (axis < -tensor.rank || axis >= tensor.rank) {
    throw std::out_of_range("a tensor of rank " + std::to_string(tensor.rank) + " has no axis " +
                            std::to_string(axis));
  }
  return tensor.shape[axis < 0 ? axis + tensor.rank : axis];
}

// All elements. Throws unless the tensor holds T and has data.
template <Element T>
std::span<T> values(const ForerunTensor& tensor) {
  if (tensor.dtype != static_cast<int32_t>(dtype_of<T>)) {
    throw std::invalid_argument("a tensor has another number type than the operator reads");
  }
  if (tensor.data == nullptr) throw std::invalid_argument("a tensor's value is not known yet");
  size_t count = 1;
  for (int axis = 0; axis < tensor.rank; ++axis) count *= static_cast<size_t>(tensor.shape[axis]);
  return {static_cast<T*>(tensor.data), count};
}

// An output of a type and shape, for `infer` to assign.
inline ForerunTensor typed(DType dtype, std::initializer_list<int64_t> shape) {
  if (shape.size() > FORERUN_MAX_RANK) throw std::length_error("a shape has too many axes");
  ForerunTensor tensor{"", static_cast<int32_t>(dtype), static_cast<int32_t>(shape.size()), {}, {}};
  std::copy(shape.begin(), shape.end(), tensor.shape);
  return tensor;
}

// A layer of the model file. Views of its attributes and weights outlive the operator.
class Layer {
 public:
  explicit Layer(ForerunLayer& layer) : layer_(layer) {}

  std::string_view name() const { return layer_.name; }
  size_t input_count() const { return layer_.input_count; }
  Inputs weights() const { return {layer_.weights, layer_.weight_count}; }
  Inputs declared_outputs() const {
    return {layer_.declared_outputs, layer_.declared_output_count};
  }
  void set_output_count(size_t count) { layer_.output_count = count; }

  bool has(std::string_view attribute) const { return find(attribute) != nullptr; }
  // These throw if the attribute is missing.
  std::string_view text(std::string_view attribute) const {
    return {at(attribute).text, at(attribute).text_size};
  }
  std::span<const double> numbers(std::string_view attribute) const {
    return {at(attribute).numbers, at(attribute).number_count};
  }
  double number(std::string_view attribute) const {
    if (numbers(attribute).size() != 1) refuse(attribute, "is not one number");
    return numbers(attribute)[0];
  }

 private:
  [[noreturn]] static void refuse(std::string_view attribute, const char* fault) {
    throw std::invalid_argument("attribute \"" + std::string(attribute) + "\" " + fault);
  }
  const ForerunAttribute* find(std::string_view name) const {
    for (const ForerunAttribute& attribute : std::span(layer_.attributes, layer_.attribute_count)) {
      if (attribute.name == name) return &attribute;
    }
    return nullptr;
  }
  const ForerunAttribute& at(std::string_view name) const {
    const ForerunAttribute* found = find(name);
    if (found == nullptr) refuse(name, "is missing");
    return *found;
  }

  ForerunLayer& layer_;
};

// Runs `action`, and turns an exception into the C interface's failure.
template <class Action>
int guarded(char* message, const Action& action) noexcept {
  try {
    action();
    return 0;
  } catch (const std::exception& error) {
    std::snprintf(message, FORERUN_MESSAGE_SIZE, "%s", error.what());
  } catch (...) {
    std::snprintf(message, FORERUN_MESSAGE_SIZE, "the operator threw an unknown exception");
  }
  return 1;
}

// The row of class T in a library's list of operators.
template <class T>
constexpr ForerunOperator operator_of(const char* name) {
  return {name,
          [](ForerunLayer* given, void** state, char* message) {
            Layer layer(*given);
            return guarded(message, [&] { *state = new T(layer); });
          },
          [](void* state, const ForerunCall* call, char* message) {
            return guarded(message, [&] {
              static_cast<const T*>(state)->infer(Inputs(call->inputs, call->input_count),
                                                  Outputs(call->outputs, call->output_count));
            });
          },
          [](void* state, const ForerunCall* call, char* message) {
            return guarded(message, [&] {
              static_cast<const T*>(state)->compute(Inputs(call->inputs, call->input_count),
                                                    Outputs(call->outputs, call->output_count));
            });
          },
          [](void* state) { delete static_cast<T*>(state); }};
}

// What `forerun_extension` points to, for a static list of operators.
constexpr ForerunExtension library_of(std::span<const ForerunOperator> operators) {
  return {FORERUN_EXTENSION_VERSION, operators.data(), operators.size()};
}

}  // namespace forerun::extension
