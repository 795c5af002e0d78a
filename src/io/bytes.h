// Views of the bytes of a file as text and as tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "forerun/tensor.h"

namespace forerun {

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// A tensor over part of a file: in place if it is aligned, else a copy. `bytes` must have exactly
// the size of the tensor. `owner` keeps them mapped, where the caller of the load does not.
Tensor tensor_over(DType dtype, const Shape& shape, std::span<const std::byte> bytes,
                   const std::shared_ptr<const void>& owner = nullptr);

}  // namespace forerun
