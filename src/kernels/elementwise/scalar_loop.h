// Makes a block kernel of a function on single numbers.
#pragma once

#include <cmath>
#include <limits>
#include <utility>

#include "kernels/elementwise/block.h"

namespace forerun::kernels {

// The integer nearest to a float on the side of zero, within the range of T. NaN gives 0.
template <class T, class Float>
T saturate(Float value) {
  using Limits = std::numeric_limits<T>;
  const Float size = std::is_signed_v<T> ? std::abs(value) : value;
  if (size < static_cast<Float>(Limits::max()) && (std::is_signed_v<T> || value > 0)) [[likely]] {
    return static_cast<T>(value);
  }
  return std::isnan(value) ? 0 : value <= 0 ? Limits::min() : Limits::max();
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

// The same for one operand, in batches of a fixed size, which the compiler turns into SIMD code.
template <auto Compute, class In>
void batched_loop(const Block& block) {
  using Out = decltype(Compute(block.function, In()));
  constexpr int64_t batch = 16;
  Block rest = block;
  const int64_t whole = block.sources[0].repeats ? 0 : block.columns / batch * batch;
  for (int64_t row = 0; row < rest.rows; ++row) {
    const auto* x =
        reinterpret_cast<const In*>(rest.sources[0].data + row * rest.sources[0].row_bytes);
    auto* y = reinterpret_cast<Out*>(rest.result + row * rest.result_row_bytes);
    for (const In* end = x + whole; x != end; x += batch, y += batch) {
#pragma GCC ivdep
      for (int64_t i = 0; i < batch; ++i) y[i] = Compute(rest.function, x[i]);
    }
  }
  rest.sources[0].data += whole * sizeof(In);
  rest.result += whole * sizeof(Out);
  rest.columns -= whole;
  scalar_loop<Compute, In>(rest);
}

}  // namespace forerun::kernels
