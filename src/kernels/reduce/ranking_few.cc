#include "kernels/reduce/ranking_few.h"

#include "kernels/movement/copy.h"
#include "kernels/reduce/lines.h"

#define HWY_TARGET_INCLUDE "kernels/reduce/ranking_few.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToSigned<Floats> integers;
using Integers = hn::Vec<decltype(integers)>;

// Keys rise with the value, or fall where `flip` is all ones. None is the lowest integer.
HWY_INLINE Integers keys_of(Vector x, Integers flip) {
  const Integers size = hn::BitCast(integers, hn::Abs(x));
  const Integers key = hn::IfThenElse(hn::RebindMask(integers, x < splat(0)), hn::Neg(size), size);
  const auto is_nan = hn::RebindMask(integers, hn::IsNaN(x));
  return hn::Xor(hn::IfThenElse(is_nan, hn::Set(integers, INT32_MAX - 1), key), flip);
}

// The best `Room` of each column stay sorted in registers, and each element is inserted among them.
template <int Room>
void rank_columns(const TopK& top, const float* x, int64_t width, int64_t stride, float* values,
                  int64_t* indices) {
  const Integers flip = hn::Set(integers, top.largest ? 0 : -1);
  const int64_t line_step = top.inner == 1 ? top.k : 1;
  for (int64_t first = 0; first < width; first += lanes) {
    const int64_t count = std::min(lanes, width - first);
    Integers keys[Room], places[Room];
#pragma GCC unroll 8
    for (int i = 0; i < Room; ++i) keys[i] = places[i] = hn::Set(integers, INT32_MIN);
    for (int64_t row = 0; row < top.extent; ++row) {
      const Integers key = keys_of(load_first(x + row * stride + first, count), flip);
      const Integers place = hn::Set(integers, static_cast<int32_t>(row));
#pragma GCC unroll 8
      for (int i = Room - 1; i >= 0; --i) {
        const auto beaten = key > keys[i];
        if (i + 1 < Room) {
          keys[i + 1] = hn::IfThenElse(beaten, keys[i], keys[i + 1]);
          places[i + 1] = hn::IfThenElse(beaten, places[i], places[i + 1]);
        }
        keys[i] = hn::Max(key, keys[i]);
        places[i] = hn::IfThenElse(beaten, place, places[i]);
      }
    }
    HWY_ALIGN int32_t found[Room][lanes];
#pragma GCC unroll 8
    for (int i = 0; i < Room; ++i) hn::Store(places[i], integers, found[i]);
    for (int64_t rank = 0; rank < top.k; ++rank) {
      for (int64_t lane = 0; lane < count; ++lane) {
        const int64_t to = rank * top.inner + (first + lane) * line_step;
        indices[to] = found[rank][lane];
        values[to] = x[found[rank][lane] * stride + first + lane];
      }
    }
  }
}

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

bool try_top_few(const TopK& top, const void* x, void* values, int64_t* indices, Workers workers) {
  constexpr int64_t least_lines = 8;
  constexpr int64_t longest_row = 128;  // In a longer one, most elements are barred at a glance.
  const bool rows = top.inner == 1;
  if (top.dtype != DType::float32 || top.k > 8 || (rows ? top.outer : top.inner) < least_lines ||
      top.extent > (rows ? longest_row : INT32_MAX)) {
    return false;
  }
  const auto rank =
      top.k <= 4 ? FORERUN_DISPATCH(rank_columns<4>) : FORERUN_DISPATCH(rank_columns<8>);
  const auto* from = static_cast<const float*>(x);
  auto* to = static_cast<float*>(values);
  const auto rank_strip = [&](int64_t group, int64_t column, int64_t width) {
    const int64_t at = group * top.k * top.inner + column;
    rank(top, from + group * top.extent * top.inner + column, width, top.inner, to + at,
         indices + at);
  };
  const auto rank_rows = [&](int64_t begin, int64_t end, int /*part*/) {
    constexpr int64_t batch = 32;
    alignas(64) float planes[longest_row * batch];
    for (int64_t first = begin; first < end; first += batch) {
      const int64_t width = std::min(batch, end - first);
      const CopyAxis axes[] = {{width, top.extent, 1}, {top.extent, 1, batch}};
      StridedCopy(sizeof(float), axes)(from + first * top.extent, planes);
      rank(top, planes, width, batch, to + first * top.k, indices + first * top.k);
    }
  };
  const int64_t line_cost = 3 * top.extent + 16 * top.k;
  if (rows) {
    workers.for_ranges(top.outer, line_cost, rank_rows);
  } else {
    for_strips(top.outer, top.inner, line_cost, workers, rank_strip);
  }
  return true;
}

}  // namespace forerun::kernels
#endif
