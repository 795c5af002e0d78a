// What the handles of the C API hold, and how exceptions become its errors.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "core/fail.h"
#include "core/function_ref.h"
#include "forerun/c_api.h"
#include "forerun/model.h"

struct forerun_error {
  int32_t kind;
  std::string message;
};

struct forerun_options {
  forerun::LoadOptions load;
};

struct forerun_info {
  forerun::TensorInfo tensor;
};

struct forerun_model {
  explicit forerun_model(forerun::Model loaded);

  forerun::Model model;
  std::vector<forerun_info> inputs;
  std::vector<forerun_info> outputs;
  std::vector<std::string> state_names;
};

struct forerun_tensor {
  forerun::Tensor tensor;  // Contiguous.
};

struct forerun_stop {
  std::stop_source source;
  double seconds;
};

namespace forerun::c_api {

// Runs `work`, and gives what it throws as an error.
forerun_error* guarded(FunctionRef<void()> work) noexcept;

// `pointer`, unless it is null.
template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) misuse("`{}` is null", name);
  return pointer;
}

// Sets `*place` to a new handle around what `make` gives, or to null.
template <class Handle, class Make>
forerun_error* create(Handle** place, const Make& make) {
  return guarded([&] {
    *given(place, "the place for the result") = nullptr;
    *place = new Handle(make());
  });
}

Shape to_shape(const int64_t* extents, size_t rank);

// A tensor that the engine may read. A caller's true may be any byte, and the engine's only 1.
Tensor readable(const forerun_tensor* handle);

}  // namespace forerun::c_api
