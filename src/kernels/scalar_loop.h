// Makes a block kernel of a function on single numbers.
#pragma once

#include <cmath>
#include <limits>
#include <utility>

#include "kernels/block.h"

namespace forerun::kernels {

// The integer nearest to a float on the side of zero, within the range of T. NaN gives 0.
template <class T, class Float>
T saturate(Float value) {
  using Limits = std::numeric_limits<T>;
  if (value <= static_cast<Float>(Limits::min())) return Limits::min();
  if (value >= static_cast<Float>(Limits::max())) return Limits::max();
  return std::isnan(value) ? 0 : static_cast<T>(value);
}

template <auto Compute, class... In, size_t... Index>
void scalar_rows(const Block& block, std::index_sequence<Index...> /*operands*/) {
  using Out = decltype(Compute(block.function, In()...));
  const Block work = block;  // A copy, which the results cannot alias.
  const int64_t index_masks[] = {(work.sources[Index].repeats ? 0 : -1)...};
  for (int64_t row = 0; row < work.rows; ++row) {
    const std::byte* rows[] = {work.sources[Index].data + row * work.sources[Index].row_bytes...};
    Out* result = reinterpret_cast<Out*>(work.result + row * work.result_row_bytes);
    for (int64_t column = 0; column < work.columns; ++column) {
      result[column] = Compute(
          work.function, reinterpret_cast<const In*>(rows[Index])[column & index_masks[Index]]...);
    }
  }
}

// `Compute` takes the block's function and a number of each type in `In`.
template <auto Compute, class... In>
void scalar_loop(const Block& block) {
  scalar_rows<Compute, In...>(block, std::index_sequence_for<In...>());
}

}  // namespace forerun::kernels
