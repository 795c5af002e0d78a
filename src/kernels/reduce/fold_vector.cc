#include "kernels/reduce/fold.h"

#define HWY_TARGET_INCLUDE "kernels/reduce/fold_vector.cc"
#include <hwy/foreach_target.h>

#include "kernels/reduce/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t far_ahead = 2048;

// The folds read a few rows side by side, an order that the hardware's prefetcher follows badly.
template <bool Squares, class Part>
HWY_INLINE Vector take(const float* from, int64_t ahead, Part part) {
  __builtin_prefetch(from + ahead);
  const Vector x = part.get(from);
  return Squares ? x * x : x;
}

template <class Op, bool Squares>
HWY_NOINLINE HWY_FLATTEN void columns(const float* x, float* y, int64_t length, int64_t width,
                                      int64_t stride) {
  // Short rows follow one another in memory, and a long one is a stream of its own.
  const int64_t ahead = stride <= 256 ? far_ahead : 128;
  fold_columns<Op>(length, width, y, [=](int64_t row, int64_t column, auto part) HWY_ATTR {
    return take<Squares>(x + row * stride + column, ahead, part);
  });
}

template <class Op, bool Squares>
HWY_NOINLINE HWY_FLATTEN void rows(const float* x, float* y, int64_t count, int64_t length) {
  for (int64_t first = 0; first < count; first += lanes, x += lanes * length) {
    const int64_t batch = std::min(lanes, count - first);
    const Vector totals =
        fold_rows_abreast<Op>(batch, length, [=](int64_t row, int64_t index, auto part) HWY_ATTR {
          return take<Squares>(x + row * length + index, far_ahead, part);
        });
    store_first(totals, y + first, batch);
  }
}

// A few long columns, such as the channels of a picture, fill whole vectors if several rows count
// as one. The totals of those, and the rows that are left over, are then folded in turn.
template <class Op, bool Squares>
void narrow_columns(const float* x, float* y, int64_t length, int64_t width) {
  constexpr int64_t most_floats = 1024;
  HWY_ALIGN float totals[most_floats + 64];
  int64_t joined = 2;
  while (joined * width < 64 || joined * width % lanes != 0) joined *= 2;
  const int64_t wide = joined * width;
  const int64_t rest = length % joined;
  columns<Op, Squares>(x, totals, length / joined, wide, wide);
  columns<Op, Squares>(x + (length - rest) * width, totals + wide, rest, width, width);
  columns<Op, false>(totals, y, joined + (rest > 0 ? 1 : 0), width, width);
}

template <class Op, bool Squares = false>
void fold(const Fold& work) {
  const auto* x = static_cast<const float*>(work.x);
  auto* y = static_cast<float*>(work.y);
  if (work.stride == 1 && work.length > short_row / 2) {
    rows<Op, Squares>(x, y, work.count, work.length);
  } else if (work.stride == 1) {
    for_planes(x, work.count, work.length, [&](const float* planes, int64_t first, int64_t width) {
      columns<Op, Squares>(planes, y + first, work.length, width, widest_strip);
    });
  } else if (work.stride < 64 && work.length >= 128) {
    narrow_columns<Op, Squares>(x, y, work.length, work.count);
  } else {
    columns<Op, Squares>(x, y, work.length, work.count, work.stride);
  }
  if (work.divisor == 1) return;
  for_vectors(work.count, [&](int64_t index, auto part) HWY_ATTR {
    part.put(part.get(y + index) / splat(static_cast<float>(work.divisor)), y + index);
  });
}

FoldKernel find_fold(Reduction reduction, bool squares) {
  switch (reduction) {
    case Reduction::product: return fold<Product>;
    case Reduction::min: return fold<Least>;
    case Reduction::max: return fold<Greatest>;
    default: return squares ? fold<Sum, true> : fold<Sum>;
  }
}

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

FoldKernel vector_fold(Reduction reduction, bool squares) {
  return FORERUN_DISPATCH(find_fold)(reduction, squares);
}

}  // namespace forerun::kernels
#endif
