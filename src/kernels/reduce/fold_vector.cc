#include "kernels/reduce/fold.h"

#define HWY_TARGET_INCLUDE "kernels/reduce/fold_vector.cc"
#include <hwy/foreach_target.h>

#include "kernels/reduce/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t far_ahead = 2048;

enum class Terms { plain, squares, squared_deviations };

// The folds read a few rows side by side, an order that the hardware's prefetcher follows badly.
template <Terms Kind, class Part>
HWY_INLINE Vector take(const float* from, int64_t ahead, Part part,
                       const float* centers = nullptr) {
  __builtin_prefetch(from + ahead);
  Vector x = part.get(from);
  if constexpr (Kind == Terms::squared_deviations) x -= part.get(centers);
  return Kind == Terms::plain ? x : x * x;
}

template <class Op, Terms Kind>
HWY_NOINLINE HWY_FLATTEN void columns(const float* x, float* y, int64_t length, int64_t width,
                                      int64_t stride, const float* centers = nullptr) {
  // Short rows follow one another in memory, and a long one is a stream of its own.
  const int64_t ahead = stride <= 256 ? far_ahead : 128;
  fold_columns<Op>(length, width, y, [=](int64_t row, int64_t column, auto part) HWY_ATTR {
    return take<Kind>(x + row * stride + column, ahead, part,
                      Kind == Terms::squared_deviations ? centers + column : nullptr);
  });
}

template <class Op, Terms Kind>
HWY_NOINLINE HWY_FLATTEN void rows(const float* x, float* y, int64_t count, int64_t length) {
  for (int64_t first = 0; first < count; first += lanes, x += lanes * length) {
    const int64_t batch = std::min(lanes, count - first);
    const Vector totals =
        fold_rows_abreast<Op>(batch, length, [=](int64_t row, int64_t index, auto part) HWY_ATTR {
          return take<Kind>(x + row * length + index, far_ahead, part);
        });
    store_first(totals, y + first, batch);
  }
}

// A few long columns, such as the channels of a picture, fill whole vectors if several rows count
// as one. The totals of those, and the rows that are left over, are then folded in turn.
template <class Op, Terms Kind>
void narrow_columns(const float* x, float* y, int64_t length, int64_t width, const float* centers) {
  constexpr int64_t most_floats = 1024;
  HWY_ALIGN float totals[most_floats + 64], repeated[most_floats];
  int64_t joined = 2;
  while (joined * width < 64 || joined * width % lanes != 0) joined *= 2;
  const int64_t wide = joined * width;
  const int64_t rest = length % joined;
  for (int64_t at = 0; centers != nullptr && at < wide; at += width)
    std::copy_n(centers, width, repeated + at);
  columns<Op, Kind>(x, totals, length / joined, wide, wide, repeated);
  columns<Op, Kind>(x + (length - rest) * width, totals + wide, rest, width, width, centers);
  columns<Op, Terms::plain>(totals, y, joined + (rest > 0 ? 1 : 0), width, width);
}

template <class Op, Terms Kind = Terms::plain>
void fold(const Fold& work) {
  const auto* x = static_cast<const float*>(work.x);
  auto* y = static_cast<float*>(work.y);
  if (work.stride >= 64 || (work.stride > 1 && work.length < 128)) {
    columns<Op, Kind>(x, y, work.length, work.count, work.stride, work.centers);
  } else if (work.stride > 1) {
    narrow_columns<Op, Kind>(x, y, work.length, work.count, work.centers);
  } else if constexpr (Kind != Terms::squared_deviations) {
    if (work.length > short_row / 2) {
      rows<Op, Kind>(x, y, work.count, work.length);
    } else {
      for_planes(x, work.count, work.length,
                 [&](const float* planes, int64_t first, int64_t width) {
                   columns<Op, Kind>(planes, y + first, work.length, width, widest_strip);
                 });
    }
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
    default: return squares ? fold<Sum, Terms::squares> : fold<Sum>;
  }
}

FoldKernel find_deviation_fold() { return fold<Sum, Terms::squared_deviations>; }

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

FoldKernel vector_fold(Reduction reduction, bool squares) {
  return FORERUN_DISPATCH(find_fold)(reduction, squares);
}

FoldKernel deviation_fold() { return FORERUN_DISPATCH(find_deviation_fold)(); }

}  // namespace forerun::kernels
#endif
