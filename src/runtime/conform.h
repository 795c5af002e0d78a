// Checks what a caller gives against what a model takes.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/threads/workers.h"
#include "forerun/tensor.h"
#include "forerun/tensor_info.h"

namespace forerun {

// The tensor with that name or else that alias, or null. An empty name means the only one.
const TensorInfo* find_tensor(std::span<const TensorInfo> infos, std::string_view name);

// `"a", "b"`, or `none`.
template <class Items>
std::string quoted_names(const Items& items) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "\"" : ", \"") + item.name + '"';
  return text.empty() ? "none" : text;
}

void check_input_shape(const TensorInfo& input, const Tensor& tensor);

// Throws if two of the tensors would fit as well the other way round.
void check_not_mistakable(std::span<const TensorInfo> inputs, std::span<const Tensor> tensors);

// Whether the tensor serves as it is, whatever it holds.
inline bool serves_unread(const TensorInfo& input, const Tensor& tensor) {
  return tensor.dtype() == input.dtype && (is_float(input.dtype) || is_integer(input.dtype));
}

// A copy in the input's own type, or no tensor where this one serves as it is. Throws where a value
// would change or is not of the right kind.
Tensor convert_input(const TensorInfo& input, const Tensor& tensor, Workers workers);

}  // namespace forerun
