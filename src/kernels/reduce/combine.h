// Combines single numbers of any type.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "core/function.h"
#include "forerun/dtype.h"

namespace forerun::kernels {

// The widest type of T's family.
template <class T>
using Wide = std::conditional_t<is_float(dtype_of<T>), double,
                                std::conditional_t<is_unsigned(dtype_of<T>), uint64_t, int64_t>>;

template <class T>
bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return __builtin_isnan(value);
  return false;
}

// Integers wrap, and a NaN is kept. A mean is a sum here.
template <Reduction How, class T>
T combine(T a, T b) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if constexpr (How == Reduction::min) return is_nan(b) ? b : std::min(a, b);
  if constexpr (How == Reduction::max) return is_nan(b) ? b : std::max(a, b);
  if constexpr (How == Reduction::product) return static_cast<T>(Wrapping(a) * Wrapping(b));
  return static_cast<T>(Wrapping(a) + Wrapping(b));
}

}  // namespace forerun::kernels
