// The SIMD form takes two folds: one finds the extreme, and one the place that holds it.
#include <bit>

#include "core/visit_dtype.h"
#include "kernels/elementwise/block.h"
#include "kernels/reduce/combine.h"
#include "kernels/reduce/fold.h"
#include "kernels/reduce/reduce.h"

#define HWY_TARGET_INCLUDE "kernels/reduce/arg_reduce.cc"
#include <hwy/foreach_target.h>

#include "kernels/reduce/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

// Places are floats, negated where the last of equals is wanted, so that the least always wins.
struct Earliest {
  static constexpr float identity = infinity;
  static HWY_INLINE Vector merge(Vector a, Vector b) { return hn::Min(a, b); }
};

HWY_INLINE Vector place_if_extreme(Vector x, Vector extreme, Vector place) {
  return hn::IfThenElse(hn::Or(x == extreme, hn::IsNaN(x)), place, splat(infinity));
}

HWY_INLINE void write_indices(const float* places, int64_t* indices, int64_t count) {
  for (int64_t i = 0; i < count; ++i) indices[i] = std::abs(static_cast<int32_t>(places[i]));
}

HWY_NOINLINE HWY_FLATTEN void locate_in_columns(FoldKernel extreme, float direction, const float* x,
                                                int64_t* indices, int64_t width, int64_t length,
                                                int64_t stride) {
  HWY_ALIGN float extremes[widest_strip], places[widest_strip];
  extreme({x, extremes, width, length, stride, 1});
  fold_columns<Earliest>(
      length, width, places, [&](int64_t row, int64_t column, auto part) HWY_ATTR {
        return place_if_extreme(part.get(x + row * stride + column), part.get(extremes + column),
                                splat(direction * static_cast<float>(row)));
      });
  write_indices(places, indices, width);
}

HWY_FLATTEN void locate_in_rows(FoldKernel extreme, float direction, const float* x,
                                int64_t* indices, int64_t rows, int64_t length) {
  if (length <= short_row) {
    return for_planes(x, rows, length, [&](const float* planes, int64_t first, int64_t width) {
      locate_in_columns(extreme, direction, planes, indices + first, width, length, widest_strip);
    });
  }
  const Vector ramp = hn::Iota(floats, 0) * splat(direction);
  const int64_t most = rows_at_a_time(length);
  for (int64_t first = 0; first < rows; first += most, x += most * length) {
    const int64_t batch = std::min(most, rows - first);
    HWY_ALIGN float extremes[lanes], places[lanes];
    extreme({x, extremes, batch, length, 1, 1});
    const auto read = [&](int64_t row, int64_t index, auto part) HWY_ATTR {
      const Vector place = hn::MulAdd(splat(static_cast<float>(index)), splat(direction), ramp);
      return place_if_extreme(part.get(x + row * length + index), splat(extremes[row]), place);
    };
    store(fold_rows_abreast<Earliest>(batch, length, read), places);
    write_indices(places, indices + first, batch);
  }
}

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {
namespace {

struct Search {
  bool largest;
  bool last_of_equals;

  // Whether `later` takes the place of `best`, which comes before it in the line.
  template <class T>
  bool prefers(T later, T best) const {
    if (is_nan(best)) return last_of_equals && is_nan(later);
    if (later == best) return last_of_equals;
    return is_nan(later) || (later > best) == largest;
  }

  FoldKernel extreme() const {
    return vector_fold(largest ? Reduction::max : Reduction::min, false);
  }
  float direction() const { return last_of_equals ? -1 : 1; }
};

template <class T>
void search_plainly(Search search, const T* x, int64_t* indices, int64_t width, Lines lines) {
  for (int64_t column = 0; column < width; ++column) {
    auto best = static_cast<Wide<T>>(x[column]);
    int64_t place = 0;
    for (int64_t row = 1; row < lines.length; ++row) {
      const auto value = static_cast<Wide<T>>(x[row * lines.inner + column]);
      if (!search.prefers(value, best)) continue;
      best = value;
      place = row;
    }
    indices[column] = place;
  }
}

constexpr int64_t chunk = 2048;

// Reads a long row once, to find the chunk that holds its extreme, and then that chunk again.
int64_t search_long_row(Search search, const float* x, int64_t length, Workers workers) {
  struct Best {
    float value;
    int64_t start = -1;
  };
  const auto offer = [&](Best& best, Best later) {
    if (best.start < 0 || search.prefers(later.value, best.value)) best = later;
  };
  constexpr int most_parts = 16;
  Best bests[most_parts];
  const FoldKernel extreme = search.extreme();
  Workers(std::min(most_parts, workers.count()))
      .for_shares(divide_up(length, chunk), chunk / 2, [&](int64_t begin, int64_t end, int part) {
        Best best;
        for (int64_t start = begin * chunk; start < end * chunk; start += chunk) {
          Best later{0, start};
          extreme({x + start, &later.value, 1, std::min(chunk, length - start), 1, 1});
          offer(best, later);
        }
        bests[part] = best;
      });
  for (int part = 1; part < most_parts && bests[part].start >= 0; ++part) {
    offer(bests[0], bests[part]);
  }
  const int64_t start = bests[0].start;
  int64_t index = 0;
  FORERUN_DISPATCH(locate_in_rows)
  (extreme, search.direction(), x + start, &index, 1, std::min(chunk, length - start));
  return start + index;
}

void search_rows(Search search, const float* x, int64_t* indices, Lines lines, Workers workers) {
  const int64_t length = lines.length;
  const auto locate = FORERUN_DISPATCH(locate_in_rows);
  workers.for_ranges(lines.outer, length + 16, [&](int64_t begin, int64_t end, int /*part*/) {
    if (length <= chunk) {
      return locate(search.extreme(), search.direction(), x + begin * length, indices + begin,
                    end - begin, length);
    }
    for (int64_t row = begin; row < end; ++row) {
      indices[row] =
          search_long_row(search, x + row * length, length, lines.outer == 1 ? workers : Workers());
    }
  });
}

// Rows of a type that float32 holds exactly are converted, a few at a time.
void search_narrow_rows(Search search, DType dtype, const std::byte* x, int64_t* indices,
                        Lines lines, Workers workers) {
  const int64_t length = lines.length;
  workers.for_ranges(lines.outer, 2 * length + 16, [&](int64_t begin, int64_t end, int /*part*/) {
    alignas(64) float numbers[chunk];
    const auto most = static_cast<int64_t>(std::bit_floor<uint64_t>(chunk / length));
    for (int64_t row = begin; row < end; row += most) {
      const int64_t rows = std::min(most, end - row);
      const Block::Source source{x + row * length * size_of(dtype)};
      cast_kernel(dtype, DType::float32)(
          {{source}, reinterpret_cast<std::byte*>(numbers), 0, 1, rows * length});
      search_rows(search, numbers, indices + row, {rows, length, 1}, Workers());
    }
  });
}

}  // namespace

void arg_reduce(DType dtype, const void* x, int64_t* indices, Lines lines, bool largest,
                bool last_of_equals, Workers workers) {
  const Search search{largest, last_of_equals};
  const auto* numbers = static_cast<const float*>(x);
  if (dtype == DType::float32 && lines.inner == 1) {
    return search_rows(search, numbers, indices, lines, workers);
  }
  if (size_of(dtype) <= 2 && lines.inner == 1 && lines.length <= chunk) {
    return search_narrow_rows(search, dtype, static_cast<const std::byte*>(x), indices, lines,
                              workers);
  }
  constexpr int64_t exact_in_float = 1 << 24;
  const bool simd = dtype == DType::float32 && lines.length <= exact_in_float;
  const auto locate = FORERUN_DISPATCH(locate_in_columns);
  for_strips(lines.outer, lines.inner, (lines.length + 8) * (simd ? 1 : 16), workers,
             [&](int64_t group, int64_t column, int64_t width) {
               const int64_t start = group * lines.length * lines.inner + column;
               int64_t* found = indices + group * lines.inner + column;
               if (simd) {
                 return locate(search.extreme(), search.direction(), numbers + start, found, width,
                               lines.length, lines.inner);
               }
               visit_dtype(dtype, [&]<class T>(T) {
                 search_plainly(search, static_cast<const T*>(x) + start, found, width, lines);
               });
             });
}

}  // namespace forerun::kernels
#endif
