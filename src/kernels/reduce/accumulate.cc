#include <cstring>

#include "core/visit_dtype.h"
#include "kernels/elementwise/block.h"
#include "kernels/reduce/combine.h"
#include "kernels/reduce/reduce.h"

#define HWY_TARGET_INCLUDE "kernels/reduce/accumulate.cc"
#include <hwy/foreach_target.h>

#include "kernels/reduce/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

// The totals stay in a register, since a load that overlaps a partial store has to wait.
template <bool Multiplies>
void scan_narrow(const float* x, float* y, int64_t width, int64_t length, int64_t step) {
  using Op = std::conditional_t<Multiplies, Product, Sum>;
  for_vectors(width, [&](int64_t column, auto part) HWY_ATTR {
    Vector total = part.get(x + column);
    part.put(total, y + column);
    for (int64_t row = 1; row < length; ++row) {
      total = Op::merge(total, part.get(x + row * step + column));
      part.put(total, y + row * step + column);
    }
  });
}

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {
namespace {

// `width` neighbouring lines, each of whose `length` elements lie `step` apart in the order of
// work.
struct Strip {
  const std::byte* x;
  std::byte* y;
  int64_t width;
  int64_t length;
  int64_t step;
};

template <class T, Reduction How>
void scan(const Strip& strip) {
  // Floats add up in their own precision, as in the frameworks and in the SIMD form.
  using Total = std::conditional_t<is_float(dtype_of<T>) && sizeof(T) < 8, float, Wide<T>>;
  const auto* x = reinterpret_cast<const T*>(strip.x);
  auto* y = reinterpret_cast<T*>(strip.y);
  for (int64_t column = 0; column < strip.width; ++column) {
    Total total = How == Reduction::product ? 1 : 0;
    for (int64_t left = strip.length, at = column; left > 0; --left, at += strip.step) {
      total = combine<How>(total, static_cast<Total>(x[at]));
      y[at] = static_cast<T>(total);
    }
  }
}

// A block kernel goes through its rows in order, so each can build on the one before.
void scan_with(BlockKernel kernel, const Strip& strip, int64_t size) {
  const int64_t step = strip.step * size;
  std::memcpy(strip.y, strip.x, strip.width * size);
  kernel({{{{strip.y, step, false}, {strip.x + step, step, false}}},
          strip.y + step,
          step,
          strip.length - 1,
          strip.width});
}

}  // namespace

void accumulate(DType dtype, const void* x, void* y, Lines lines, Accumulation how,
                Workers workers) {
  if (lines.length == 0) return;
  const bool multiplies = how.reduction == Reduction::product;
  const auto size = static_cast<int64_t>(size_of(dtype));
  const BlockKernel kernel =
      lines.inner < 8 ? nullptr
                      : vector_kernel(multiplies ? Function::multiply : Function::add, dtype);
  const auto scan_plainly = visit_dtype(dtype, [&]<class T>(T) {
    return multiplies ? scan<T, Reduction::product> : scan<T, Reduction::sum>;
  });
  const auto scan_narrow =
      multiplies ? FORERUN_DISPATCH(scan_narrow<true>) : FORERUN_DISPATCH(scan_narrow<false>);
  const auto accumulate_strip = [&](int64_t group, int64_t column, int64_t width) {
    const int64_t row = group * lines.length + (how.reverse ? lines.length - 1 : 0);
    const int64_t start = (row * lines.inner + column) * size;
    Strip strip{static_cast<const std::byte*>(x) + start, static_cast<std::byte*>(y) + start, width,
                lines.length, how.reverse ? -lines.inner : lines.inner};
    if (how.exclusive) {
      const auto identity = static_cast<std::byte>(multiplies);
      cast_kernel(DType::uint8, dtype)({{{{&identity, 0, true}}}, strip.y, 0, 1, width});
      if (--strip.length == 0) return;
      strip.y += strip.step * size;
    }
    if (dtype == DType::float32 && lines.inner >= 4 && lines.inner < 64) {
      return scan_narrow(reinterpret_cast<const float*>(strip.x), reinterpret_cast<float*>(strip.y),
                         width, strip.length, strip.step);
    }
    return kernel != nullptr ? scan_with(kernel, strip, size) : scan_plainly(strip);
  };
  for_strips(lines.outer, lines.inner, lines.length * (kernel != nullptr ? 1 : 12), workers,
             accumulate_strip);
}

}  // namespace forerun::kernels
#endif
