#include "kernels/conv/overlap_add.h"

#include <algorithm>
#include <type_traits>
#include <vector>

#include "core/sizes.h"
#include "core/visit_dtype.h"

#define HWY_TARGET_INCLUDE "kernels/conv/overlap_add.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

// Sums a plane of floats in registers, where the windows of a row are one apart. `lines` says for
// each row of y where in x the rows of windows lie that reach it.
void sum_lines(const WindowGeometry& window, const std::vector<std::vector<int64_t>>& lines,
               const float* x, float* y) {
  const WindowAxis across = window[2];
  const int64_t windows = window.output_pixels();
  for (const std::vector<int64_t>& row : lines) {
    for (int64_t column = 0; column < across.input; column += lanes) {
      Vector sum = splat(0);
      int64_t at = column + across.pad_before;
      for (int64_t tap = 0; tap < across.taps; ++tap, at -= across.dilation) {
        const int64_t count = std::min(across.output - at, lanes);
        if (count <= 0 || at <= -lanes) continue;
        const auto before = hn::FirstN(floats, std::max<int64_t>(-at, 0));
        for (const int64_t line : row)
          sum += hn::IfThenZeroElse(before, load_some(x + line + tap * windows + at, count));
      }
      store_some(sum, y + column, std::min(across.input - column, lanes));
    }
    y += across.input;
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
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

// Calls body(start in x, row of y) for each row of windows, with each tap of all axes but the last.
template <class Body>
void for_lines(const WindowGeometry& window, const Body& body) {
  for (int64_t tap = 0; tap < window[0].taps * window[1].taps; ++tap) {
    const Reach deep(window[0], tap / window[1].taps), down(window[1], tap % window[1].taps);
    for (int64_t z = 0; z < deep.count; ++z) {
      for (int64_t y = 0; y < down.count; ++y) {
        body(tap * window[2].taps * window.output_pixels() +
                 ((deep.first + z) * window[1].output + down.first + y) * window[2].output,
             (deep.place + z * window[0].stride) * window[1].input + down.place +
                 y * window[1].stride);
      }
    }
  }
}

template <class T>
void add_planes(const WindowGeometry& window, const void* x, void* y, int64_t begin, int64_t end) {
  // Unsigned arithmetic wraps, where signed would be undefined.
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, decltype(T() + T())>;
  const int64_t windows = window.output_pixels(), stride = window[2].stride;
  for (; begin < end; ++begin) {
    T* const plane = static_cast<T*>(y) + begin * window.input_pixels();
    std::fill_n(plane, window.input_pixels(), T{});
    for (int64_t tap = 0; tap < window[2].taps; ++tap) {
      const Reach across(window[2], tap);
      if (across.count <= 0) continue;
      for_lines(window, [&](int64_t line, int64_t row) {
        const T* const from = static_cast<const T*>(x) + (begin * window.taps() + tap) * windows +
                              line + across.first;
        T* const to = plane + row * window[2].input + across.place;
        for (int64_t i = 0; i < across.count; ++i) {
          to[i * stride] =
              static_cast<T>(static_cast<Wide>(to[i * stride]) + static_cast<Wide>(from[i]));
        }
      });
    }
  }
}

}  // namespace

void overlap_add(const WindowGeometry& window, int64_t planes, DType dtype, const void* x, void* y,
                 Workers workers) {
  const int64_t terms = window.taps() * window.output_pixels();
  // With fewer windows, a vector that starts before its row could start before x.
  if (dtype == DType::float32 && window[2].stride == 1 &&
      window.output_pixels() >= window[2].dilation) {
    std::vector<std::vector<int64_t>> lines(window[0].input * window[1].input);
    for_lines(window, [&](int64_t line, int64_t row) { lines[row].push_back(line); });
    return workers.for_ranges(planes, terms + 1, [&](int64_t at, int64_t end, int /*part*/) {
      for (; at < end; ++at) {
        FORERUN_DISPATCH(sum_lines)
        (window, lines, static_cast<const float*>(x) + at * terms,
         static_cast<float*>(y) + at * window.input_pixels());
      }
    });
  }
  const auto add = visit_dtype(dtype, []<class T>(T) { return &add_planes<T>; });
  workers.for_ranges(planes, 2 * terms + 1, [&](int64_t begin, int64_t end, int /*part*/) {
    add(window, x, y, begin, end);
  });
}

}  // namespace forerun::kernels
#endif
