#include "kernels/conv/overlap_add.h"

#include <algorithm>
#include <type_traits>

#include "core/sizes.h"
#include "core/visit_dtype.h"
#include "kernels/elementwise/block.h"

namespace forerun::kernels {
namespace {

// The windows along an axis in which a tap lies inside, and where it lies in the first of them.
struct Reach {
  Reach(const WindowAxis& axis, int64_t tap) {
    const int64_t shift = tap * axis.dilation - axis.pad_before;
    first = divide_up(std::max<int64_t>(-shift, 0), axis.stride);
    count =
        std::min(axis.output, divide_up(std::max<int64_t>(axis.input - shift, 0), axis.stride)) -
        first;
    place = first * axis.stride + shift;
  }

  int64_t first, count, place;
};

template <class T>
void add_rows(const T* from, T* to, int64_t rows, int64_t columns, const WindowGeometry& window) {
  const int64_t from_row = window[2].output, to_row = window[1].stride * window[2].input;
  const int64_t stride = window[2].stride;
  if (std::is_same_v<T, float> && stride == 1) {
    constexpr int64_t size = sizeof(T);
    auto* sums = reinterpret_cast<std::byte*>(to);
    const auto* terms = reinterpret_cast<const std::byte*>(from);
    return vector_kernel(Function::add, DType::float32)(
        {{{{sums, to_row * size}, {terms, from_row * size}}}, sums, to_row * size, rows, columns});
  }
  // Unsigned arithmetic wraps, where signed would be undefined.
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, decltype(T() + T())>;
  for (int64_t row = 0; row < rows; ++row, from += from_row, to += to_row) {
    for (int64_t i = 0; i < columns; ++i) {
      to[i * stride] =
          static_cast<T>(static_cast<Wide>(to[i * stride]) + static_cast<Wide>(from[i]));
    }
  }
}

template <class T>
void add_planes(const WindowGeometry& window, const void* x, void* y, int64_t begin, int64_t end) {
  const int64_t taps = window.taps(), windows = window.output_pixels();
  for (; begin < end; ++begin) {
    T* plane = static_cast<T*>(y) + begin * window.input_pixels();
    std::fill_n(plane, window.input_pixels(), T{});
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t line = tap / window[2].taps;
      const Reach deep(window[0], line / window[1].taps), down(window[1], line % window[1].taps),
          across(window[2], tap % window[2].taps);
      for (int64_t z = 0; z < deep.count && down.count > 0 && across.count > 0; ++z) {
        const int64_t source =
            ((deep.first + z) * window[1].output + down.first) * window[2].output;
        const int64_t row = (deep.place + z * window[0].stride) * window[1].input + down.place;
        add_rows(static_cast<const T*>(x) + (begin * taps + tap) * windows + source + across.first,
                 plane + row * window[2].input + across.place, down.count, across.count, window);
      }
    }
  }
}

}  // namespace

void overlap_add(const WindowGeometry& window, int64_t planes, DType dtype, const void* x, void* y,
                 Workers workers) {
  const auto add = visit_dtype(dtype, []<class T>(T) { return &add_planes<T>; });
  workers.for_ranges(
      planes, 2 * window.taps() * window.output_pixels() + 1,
      [&](int64_t begin, int64_t end, int /*part*/) { add(window, x, y, begin, end); });
}

}  // namespace forerun::kernels
