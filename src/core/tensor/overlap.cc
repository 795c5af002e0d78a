#include "core/tensor/overlap.h"

#include <cstdlib>
#include <utility>

namespace forerun {
namespace {

// The addresses from a tensor's lowest byte to past its highest.
std::pair<intptr_t, intptr_t> reach(const Tensor& tensor) {
  const auto size = static_cast<intptr_t>(size_of(tensor.dtype()));
  auto low = reinterpret_cast<intptr_t>(tensor.data());
  intptr_t high = low + size;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const intptr_t span = (tensor.shape()[axis] - 1) * tensor.strides()[axis] * size;
    (span < 0 ? low : high) += span;
  }
  return {low, high};
}

}  // namespace

bool may_overlap(const Tensor& a, const Tensor& b) {
  const auto [a_low, a_high] = reach(a);
  const auto [b_low, b_high] = reach(b);
  return a_low < b_high && b_low < a_high;
}

// Each axis has to step over all that the axes with shorter strides cover.
bool may_overlap_itself(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const Strides& strides = tensor.strides();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    int64_t covered = 0;
    for (int other = 0; other < shape.rank(); ++other) {
      const bool inner = other != axis && std::abs(strides[other]) <= std::abs(strides[axis]);
      if (inner) covered += (shape[other] - 1) * std::abs(strides[other]);
    }
    if (shape[axis] > 1 && std::abs(strides[axis]) <= covered) return shape.count() > 0;
  }
  return false;
}

}  // namespace forerun
