// The results of a run.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "forerun/export.h"
#include "forerun/tensor.h"
#include "forerun/tensor_info.h"

namespace forerun {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// The elements of a tensor, which it keeps alive.
template <Element T>
class HeldValues {
 public:
  explicit HeldValues(Tensor tensor)
      : tensor_(std::move(tensor)), values_(std::as_const(tensor_).values<T>()) {}

  const T* data() const { return values_.data(); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }
  size_t size() const { return values_.size(); }
  bool empty() const { return values_.empty(); }
  const T& operator[](size_t index) const { return values_[index]; }

  // A span of a temporary would dangle. Keep the outputs, or these values, in a variable.
  operator std::span<const T>() && = delete;

 private:
  Tensor tensor_;
  std::span<const T> values_;
};

// An output of a run whose `Outputs` are about to go: `model.run(inputs)["scores"]`.
class TemporaryOutput : public Tensor {
 public:
  explicit TemporaryOutput(const Tensor& tensor) : Tensor(tensor) {}

  template <Element T>
  std::span<const T> values() const& {
    return Tensor::values<T>();
  }
  template <Element T>
  HeldValues<T> values() && {
    return HeldValues<T>(*this);
  }
};

// In the model's output order. An output is found by its name, or by any of its aliases.
class FORERUN_API Outputs {
 public:
  explicit Outputs(std::vector<NamedTensor> tensors,
                   std::shared_ptr<const std::vector<TensorInfo>> infos = nullptr)
      : tensors_(std::move(tensors)), infos_(std::move(infos)) {}

  const Tensor& operator[](size_t index) const&;
  const Tensor& operator[](std::string_view name) const&;
  TemporaryOutput operator[](size_t index) && { return TemporaryOutput((*this)[index]); }
  TemporaryOutput operator[](std::string_view name) && { return TemporaryOutput((*this)[name]); }

  size_t size() const { return tensors_.size(); }
  auto begin() const { return tensors_.begin(); }
  auto end() const { return tensors_.end(); }

 private:
  std::vector<NamedTensor> tensors_;
  std::shared_ptr<const std::vector<TensorInfo>> infos_;
};

}  // namespace forerun
