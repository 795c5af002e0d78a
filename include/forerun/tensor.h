// An n-dimensional array.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <span>

#include "forerun/dtype.h"
#include "forerun/export.h"
#include "forerun/shape.h"

namespace forerun {

// How a rank-4 tensor is stored. It is indexed (batch, channel, height, width) either way.
enum class Layout : uint8_t { nchw, nhwc };

class TensorOrScalar;  // In forerun/tensor/arithmetic.h.

// A number type, a shape, strides and a layout tag over shared storage. Copies share the storage.
class FORERUN_API Tensor {
 public:
  // No tensor: `allocated()` is false.
  Tensor() = default;
  // New storage, aligned to 64 bytes and not initialised.
  Tensor(DType dtype, const Shape& shape, Layout layout = Layout::nchw);

  static Tensor zeros(DType dtype, const Shape& shape, Layout layout = Layout::nchw);

  // A tensor without storage, whose shape may have free axes, until `allocate` is called.
  static Tensor describe(DType dtype, const Shape& shape, Layout layout = Layout::nchw);
  // Gives the tensor new storage. `shape` settles the free axes, and must agree with the others.
  void allocate() { allocate(shape_); }
  void allocate(const Shape& shape);

  // A copy of `values`, which are in row-major order.
  template <Element T>
  static Tensor of(const Shape& shape, std::span<const T> values) {
    return copy_of(dtype_of<T>, shape, std::as_bytes(values));
  }
  template <Element T>
  static Tensor of(const Shape& shape, std::initializer_list<T> values) {
    return of(shape, std::span<const T>(values));
  }
  static Tensor copy_of(DType dtype, const Shape& shape, std::span<const std::byte> bytes);

  // The caller's memory, without a copy. `owner`, if any, is kept alive as long as the tensor.
  static Tensor wrap(DType dtype, const Shape& shape, std::span<const std::byte> memory,
                     const std::shared_ptr<const void>& owner = nullptr,
                     Layout layout = Layout::nchw);
  template <Element T, size_t Count>
  static Tensor wrap(const Shape& shape, std::span<T, Count> values, Layout layout = Layout::nchw) {
    return wrap(dtype_of<T>, shape, std::as_bytes(values), nullptr, layout);
  }

  bool allocated() const { return data_ != nullptr; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  const Strides& strides() const { return strides_; }
  Layout layout() const { return layout_; }
  int rank() const { return shape_.rank(); }
  int64_t count() const { return shape_.count(); }
  size_t byte_count() const { return static_cast<size_t>(count()) * size_of(dtype_); }

  // Whether the elements lie in row-major order with no gaps.
  bool is_contiguous() const;
  // Whether Forerun allocated the storage, as opposed to wrapping someone's memory.
  bool owns_storage() const { return owned_; }
  // Whether another tensor, or the owner of wrapped memory, can see the storage.
  bool is_shared() const { return !owned_ || storage_.use_count() > 1; }
  // The bytes from the first element to the end of the storage.
  size_t capacity() const { return storage_bytes_ - static_cast<size_t>(data_ - storage_.get()); }

  // The first element.
  void* data() const { return data_; }

  // All elements. Throws unless the tensor is contiguous and holds T.
  template <Element T>
  std::span<T> values() {
    return {static_cast<T*>(contiguous_data(dtype_of<T>)), static_cast<size_t>(count())};
  }
  template <Element T>
  std::span<const T> values() const {
    return {static_cast<T*>(contiguous_data(dtype_of<T>)), static_cast<size_t>(count())};
  }

  // One element. Throws unless the index is in range and the tensor holds T.
  template <Element T>
  T& at(const Shape& index) {
    return *static_cast<T*>(element(dtype_of<T>, index, false));
  }
  template <Element T>
  T at(const Shape& index) const {
    return *static_cast<const T*>(element(dtype_of<T>, index, false));
  }
  // The same, as if `padding` surrounded the tensor on all sides.
  template <Element T>
  T padded_at(const Shape& index, T padding = T()) const {
    const void* found = element(dtype_of<T>, index, true);
    return found != nullptr ? *static_cast<const T*>(found) : padding;
  }
  // The only element, of whatever type.
  double item() const;

  // A view of the same storage that starts `offset` elements further. Throws if it would reach
  // outside the storage.
  Tensor view(const Shape& shape, const Strides& strides, int64_t offset = 0) const;
  // The same, in row-major order.
  Tensor view(const Shape& shape, int64_t offset = 0) const;

  // These are views too. An axis, or a bound of a slice, counts from the back if it is negative.
  // Axis i of the result is `axes[i]`.
  Tensor permute(const Shape& axes) const;
  // Python's `begin:end:step` on one axis, except that a bound out of range is an error.
  Tensor slice(int axis, int64_t begin, int64_t end, int64_t step = 1) const;
  // `count` items of axis 0.
  Tensor batch(int64_t first, int64_t count = 1) const;
  // Drops every axis of extent 1, those named, or those whose bit in `mask` is clear.
  Tensor squeeze() const;
  Tensor squeeze(const Shape& axes) const;
  Tensor keep_axes(unsigned mask) const;
  // Adds an axis of extent 1.
  Tensor unsqueeze(int axis) const;

  // The elements in row-major order under another shape, of which one extent may be free. From NHWC
  // to rank 4 it is their stored order, and the layout stays. A view if they lie in that order.
  Tensor reshape(const Shape& shape) const;

  // A copy with storage of its own.
  Tensor clone() const;
  // The tensor itself if it is contiguous, else a row-major copy.
  Tensor contiguous() const;
  // The tensor itself if it is stored so, with no gaps, else a copy that is.
  Tensor to(Layout layout) const;
  // The tensor in another number type, converted as by NumPy's `astype`.
  Tensor cast(DType dtype) const;

  // These write to the storage. The operand broadcasts to this tensor's shape.
  Tensor& fill(const TensorOrScalar& source);
  Tensor& operator+=(const TensorOrScalar& other);
  Tensor& operator-=(const TensorOrScalar& other);
  Tensor& operator*=(const TensorOrScalar& other);
  Tensor& operator/=(const TensorOrScalar& other);

 private:
  void check_holds(DType expected) const;
  void* contiguous_data(DType expected) const;
  void* element(DType expected, const Shape& index, bool null_outside) const;

  std::shared_ptr<std::byte> storage_;
  size_t storage_bytes_ = 0;
  std::byte* data_ = nullptr;
  Shape shape_;
  Strides strides_;
  DType dtype_ = DType::float32;
  Layout layout_ = Layout::nchw;
  bool owned_ = false;
};

}  // namespace forerun
