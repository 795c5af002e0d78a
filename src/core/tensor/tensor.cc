#include "forerun/tensor.h"

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "core/sizes.h"
#include "platform/memory.h"

namespace forerun {
namespace {

size_t bytes_needed(DType dtype, const Shape& shape) {
  if (!shape.is_static()) misuse("a tensor cannot have the shape {}", shape);
  return static_cast<size_t>(shape.count()) * size_of(dtype);
}

Strides strides_for(const Shape& shape, Layout layout) {
  if (layout == Layout::nchw) return row_major_strides(shape);
  if (shape.rank() != 4) misuse("the layout NHWC needs rank 4, and the shape is {}", shape);
  const Strides stored = row_major_strides({shape[0], shape[2], shape[3], shape[1]});
  return {stored[0], stored[3], stored[1], stored[2]};
}

// The same memory, in which `count` empty strings live for as long as it does.
std::shared_ptr<std::byte> with_strings(const std::shared_ptr<std::byte>& memory, int64_t count) {
  std::uninitialized_default_construct_n(reinterpret_cast<std::string*>(memory.get()), count);
  return {memory.get(), [memory, count](std::byte* first) {
            std::destroy_n(reinterpret_cast<std::string*>(first), count);
          }};
}

}  // namespace

Tensor::Tensor(DType dtype, const Shape& shape, Layout layout)
    : storage_bytes_(bytes_needed(dtype, shape)),
      shape_(shape),
      strides_(strides_for(shape, layout)),
      dtype_(dtype),
      layout_(layout),
      owned_(true) {
  storage_ = forerun::allocate(storage_bytes_);
  if (dtype == DType::string) storage_ = with_strings(storage_, count());
  data_ = storage_.get();
}

Tensor Tensor::zeros(DType dtype, const Shape& shape, Layout layout) {
  Tensor tensor(dtype, shape, layout);
  if (dtype != DType::string) std::memset(tensor.data_, 0, tensor.storage_bytes_);
  return tensor;
}

Tensor Tensor::describe(DType dtype, const Shape& shape, Layout layout) {
  for (const int64_t extent : shape) {
    if (extent < Shape::free) misuse("a tensor cannot have the shape {}", shape);
  }
  Tensor tensor;
  tensor.shape_ = shape;
  tensor.strides_ = strides_for(shape, layout);
  tensor.dtype_ = dtype;
  tensor.layout_ = layout;
  return tensor;
}

void Tensor::allocate(const Shape& shape) {
  if (!shape_.admits(shape)) misuse("the shape {} does not fit the described {}", shape, shape_);
  *this = Tensor(dtype_, shape, layout_);
}

Tensor Tensor::copy_of(DType dtype, const Shape& shape, std::span<const std::byte> bytes) {
  if (const size_t needed = bytes_needed(dtype, shape); bytes.size() != needed) {
    misuse("{} {} takes {} bytes, and {} were given", dtype, shape, needed, bytes.size());
  }
  Tensor tensor(dtype, shape);
  if (dtype == DType::string) {
    std::copy_n(reinterpret_cast<const std::string*>(bytes.data()), shape.count(),
                tensor.values<std::string>().data());
  } else if (dtype == DType::boolean) {
    std::ranges::transform(bytes, tensor.values<bool>().data(),
                           [](std::byte byte) { return byte != std::byte{0}; });
  } else if (!bytes.empty()) {
    std::memcpy(tensor.data_, bytes.data(), bytes.size());
  }
  return tensor;
}

Tensor Tensor::wrap(DType dtype, const Shape& shape, std::span<const std::byte> memory,
                    const std::shared_ptr<const void>& owner, Layout layout) {
  const size_t needed = bytes_needed(dtype, shape);
  if (memory.size() < needed) {
    misuse("{} {} takes {} bytes, and the buffer has {}", dtype, shape, needed, memory.size());
  }
  if (memory.empty()) return {dtype, shape, layout};
  const size_t alignment = dtype == DType::string ? alignof(std::string) : size_of(dtype);
  if (reinterpret_cast<uintptr_t>(memory.data()) % alignment != 0) {
    misuse("a buffer of {} must be aligned to {} bytes", dtype, alignment);
  }
  Tensor tensor = describe(dtype, shape, layout);
  tensor.data_ = const_cast<std::byte*>(memory.data());
  tensor.storage_ = {owner, tensor.data_};
  tensor.storage_bytes_ = memory.size();
  return tensor;
}

bool Tensor::is_contiguous() const {
  int64_t step = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape_[axis] != 1 && strides_[axis] != step) return count() == 0;
    step *= shape_[axis];
  }
  return true;
}

Tensor Tensor::view(const Shape& shape, const Strides& strides, int64_t offset) const {
  if (!allocated()) misuse("the tensor is not allocated");
  if (strides.rank() != shape.rank()) {
    misuse("the strides {} do not fit the shape {}", list_text(strides), shape);
  }
  Tensor result = *this;
  result.shape_ = shape;
  result.strides_ = strides;
  result.layout_ = Layout::nchw;
  if (bytes_needed(dtype_, shape) == 0) return result;

  const auto size = static_cast<int64_t>(size_of(dtype_));
  int64_t lowest = checked_add((data_ - storage_.get()) / size, offset);
  int64_t highest = lowest;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    int64_t& bound = strides[axis] < 0 ? lowest : highest;
    bound = checked_add(bound, checked_multiply(shape[axis] - 1, strides[axis]));
  }
  if (const int64_t stored = static_cast<int64_t>(storage_bytes_) / size;
      lowest < 0 || highest >= stored) {
    misuse("a view of shape {}, strides {} and offset {} leaves a storage of {} elements", shape,
           list_text(strides), offset, stored);
  }
  result.data_ += offset * size;
  return result;
}

Tensor Tensor::view(const Shape& shape, int64_t offset) const {
  return view(shape, row_major_strides(shape), offset);
}

void Tensor::check_holds(DType expected) const {
  if (!allocated()) misuse("the tensor is not allocated");
  if (dtype_ != expected) misuse("the tensor holds {}, not {}", dtype_, expected);
}

void* Tensor::element(DType expected, const Shape& index, bool null_outside) const {
  check_holds(expected);
  bool inside = index.rank() == rank();
  int64_t offset = 0;
  for (int axis = 0; inside && axis < rank(); ++axis) {
    inside = index[axis] >= 0 && index[axis] < shape_[axis];
    if (inside) offset += index[axis] * strides_[axis];
  }
  if (inside) return data_ + offset * static_cast<int64_t>(size_of(dtype_));
  if (null_outside && index.rank() == rank()) return nullptr;
  misuse("the index {} is outside the shape {}", list_text(index), shape_);
}

void* Tensor::contiguous_data(DType expected) const {
  check_holds(expected);
  if (!is_contiguous()) misuse("the tensor is not contiguous; call contiguous() first");
  return data_;
}

}  // namespace forerun
