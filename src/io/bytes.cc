#include "io/bytes.h"

#include "core/fail.h"

namespace forerun {

Tensor tensor_over(DType dtype, const Shape& shape, std::span<const std::byte> bytes,
                   const std::shared_ptr<const void>& owner) {
  if (dtype == DType::string) invalid("raw bytes cannot be a tensor of strings");
  if (!shape.is_static()) invalid("a constant has the shape {}", shape);
  if (const size_t needed = static_cast<size_t>(shape.count()) * size_of(dtype);
      bytes.size() != needed) {
    invalid("a constant of {} {} has {} bytes, expected {}", dtype, shape, bytes.size(), needed);
  }
  if (dtype == DType::boolean) {  // A file may hold any byte, and a bool must be 0 or 1.
    Tensor truths(dtype, shape);
    const std::span<bool> values = truths.values<bool>();
    for (size_t i = 0; i < bytes.size(); ++i) values[i] = bytes[i] != std::byte{0};
    return truths;
  }
  const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % size_of(dtype) == 0;
  return aligned ? Tensor::wrap(dtype, shape, bytes, owner) : Tensor::copy_of(dtype, shape, bytes);
}

}  // namespace forerun
