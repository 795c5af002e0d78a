// Runs of elements in contiguous tensors of any type. Strings cannot be moved as bytes.
#pragma once

#include <algorithm>
#include <cstring>

#include "forerun/tensor.h"

namespace forerun {

// Writes all of `from` to `to`, which has its type, from element `first` on. The run must lie in
// the storage of `to`.
inline void copy_elements(const Tensor& from, const Tensor& to, int64_t first = 0) {
  std::byte* target = static_cast<std::byte*>(to.data()) + first * size_of(to.dtype());
  if (to.dtype() == DType::string) {
    std::ranges::copy(from.values<std::string>(), reinterpret_cast<std::string*>(target));
  } else {
    std::memmove(target, from.data(), from.byte_count());
  }
}

// Makes the elements from `first` up to `end` zeros, or empty strings.
inline void clear_elements(const Tensor& tensor, int64_t first, int64_t end) {
  std::byte* target = static_cast<std::byte*>(tensor.data()) + first * size_of(tensor.dtype());
  if (tensor.dtype() == DType::string) {
    std::fill_n(reinterpret_cast<std::string*>(target), end - first, std::string());
  } else {
    std::memset(target, 0, (end - first) * size_of(tensor.dtype()));
  }
}

}  // namespace forerun
