// The Python functions of TensorFlow and Keras, which a TFOpLambda names and a Lambda's code calls.
#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "import/keras/call.h"

namespace forerun::import::keras {

// Calls a function by its full name: "tf.math.abs", "keras.backend.sum", "keras.ops.mean". The
// tensors among the arguments are indices into `tensors`.
Values call_function(const Call& caller, std::string_view path, std::vector<Config> positional,
                     const Config& keywords, const std::vector<Masked>& tensors);

// Whether its result is a list even if that has one tensor.
bool gives_list(std::string_view path);

struct Parameter {
  // What it is to one of TensorFlow's operators.
  enum Role : uint8_t {
    operand,    // With the number type of the first.
    index,      // An operand with a type of its own.
    attribute,  // Under `other_name`, if it has one.
  };

  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr Parameter(const char* name = nullptr, std::optional<int> fallback = {},
                      Role role = operand, const char* other_name = nullptr)
      : name(name), other_name(other_name), fallback(fallback), role(role) {}

  const char* name;
  const char* other_name;
  std::optional<int> fallback;
  Role role;
};

class Parameters {
 public:
  constexpr Parameters(std::initializer_list<Parameter> list) : size_(list.size()) {
    std::copy(list.begin(), list.end(), list_.begin());
  }

  size_t size() const { return size_; }
  const Parameter* begin() const { return list_.data(); }
  const Parameter* end() const { return begin() + size_; }

 private:
  std::array<Parameter, 9> list_;
  size_t size_;
};

constexpr Parameter index(const char* name, std::optional<int> fallback = {}) {
  return {name, fallback, Parameter::index};
}
// `other_name` is that of the operator's attribute, or of the key in the node's config.
constexpr Parameter attribute(const char* name, const char* other_name = nullptr) {
  return {name, {}, Parameter::attribute, other_name};
}

// What computes a function.
struct Target {
  enum Kind : uint8_t {
    own,       // `lower`, which finds the arguments in its call's config.
    raw,       // One of TensorFlow's operators.
    node,      // A node of `keras.ops`, whose config the arguments become.
    function,  // Another function, which gets the arguments in their order.
  };

  template <std::invocable<const Call&> Lower>
  constexpr Target(Lower lower) : kind(own), lower(lower) {}  // NOLINT(google-explicit-constructor)
  constexpr Target(Kind kind, std::string_view name) : kind(kind), name(name) {}

  Kind kind;
  std::string_view name;
  Values (*lower)(const Call&) = nullptr;
};

constexpr Target raw(std::string_view type) { return {Target::raw, type}; }
constexpr Target node(std::string_view kind) { return {Target::node, kind}; }
constexpr Target same_as(std::string_view path) { return {Target::function, path}; }

// A function's parameters are listed in their order, as far as they are given by position. An
// argument that nothing reads is refused.
struct PythonFunction {
  std::string_view name;  // Within its module.
  Target target;
  Parameters parameters = {"x", "y"};
};

// The table's parts. TensorFlow's are without "math.", "nn." and the like.
using PythonFunctions = std::span<const PythonFunction>;
PythonFunctions tensorflow_operator_functions();
PythonFunctions tensorflow_composed_functions();
PythonFunctions tensorflow_picture_functions();
PythonFunctions tensorflow_signal_functions();
PythonFunctions backend_functions();
PythonFunctions operation_functions();
PythonFunctions application_functions();

// For the rows' own lowerings.

inline Value first_argument(const Call& call) { return call.value(call.argument(0, "")); }
inline Value tensor_argument(const Call& call, std::string_view name) {
  return call.value(call.config.at(name));
}
// The type in the argument `dtype`.
inline DType asked_type(const Call& call, DType otherwise) {
  return call.config["dtype"] ? number_type(call.config["dtype"]) : otherwise;
}
// Whether the function was named as TensorFlow 1 has it.
inline bool is_of_version_1(const Call& call) {
  return call.layer.name.starts_with("tf.compat.v1.");
}
Values lower_raw(const Call& call, const PythonFunction& function);
// The activation that the function is named after, with its arguments for options.
Values activated(const Call& call);
// The first argument in that type, and in the shape of the argument `shape` if there is one.
Values constant_of(const Call& call, DType dtype);
std::string in_capitals(std::string_view word);

// Complex numbers pass between the functions that know them, and are refused by all else.
Values magnitude_of(const Call& call);

}  // namespace forerun::import::keras
