// A row of the result is pooled either in one pass over its windows or, where these overlap much,
// first down the input's rows and then along the one row that this gives.
#include "kernels/conv/pool.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/sizes.h"
#include "platform/memory.h"

#define HWY_TARGET_INCLUDE "kernels/conv/pool.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

// `count` places that are `stride` elements apart.
struct Steps {
  int64_t count = 1;
  int64_t stride = 0;
};

// Each of `pixels` gives `length` results, from taps that form a grid.
struct Grid {
  Steps outer, inner;
  int64_t length = 0;
  Steps pixels;
  float scale = 1;  // Multiplies a sum.
};

// Keeps a NaN in either operand.
template <class T, class V>
HWY_INLINE V larger(V a, V b) {
  if constexpr (std::is_floating_point_v<T>) {
    return hn::IfThenElse(hn::IsNaN(b), b,
                          HWY_ARCH_X86 ? hn::Max(b, a) : hn::IfThenElse(a < b, b, a));
  } else {
    return hn::Max(a, b);
  }
}

template <bool Sum, int Vectors, class D, class T>
HWY_INLINE void pool_vectors(D tag, const Grid& grid, const T* from, T* to) {
  constexpr int64_t width = hn::MaxLanes(D());
  using Limits = std::numeric_limits<T>;
  const T start = Sum ? 0 : Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  hn::Vec<D> results[Vectors];
#pragma GCC unroll 4
  for (int i = 0; i < Vectors; ++i) results[i] = hn::Set(tag, start);
  for (int64_t outer = 0; outer < grid.outer.count; ++outer) {
    const T* tap = from + outer * grid.outer.stride;
    for (int64_t inner = 0; inner < grid.inner.count; ++inner, tap += grid.inner.stride) {
#pragma GCC unroll 4
      for (int i = 0; i < Vectors; ++i) {
        const auto value = hn::LoadU(tag, tap + i * width);
        results[i] = Sum ? results[i] + value : larger<T>(results[i], value);
      }
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < Vectors; ++i) {
    if constexpr (Sum) results[i] = results[i] * hn::Set(tag, grid.scale);
    hn::StoreU(results[i], tag, to + i * width);
  }
}

// The last vector of a pixel may overlap the one before it. If it is the only one, it may also
// reach into the pixels after.
template <bool Sum, class D, class T>
HWY_NOINLINE void pool_pixels(D tag, const Grid grid, const T* from, T* to) {
  constexpr int64_t width = hn::MaxLanes(D());
  for (int64_t pixel = 0; pixel < grid.pixels.count; ++pixel) {
    int64_t at = 0;
    if constexpr (width == hn::MaxLanes(hn::ScalableTag<T>())) {
      for (; at + 4 * width <= grid.length; at += 4 * width) {
        pool_vectors<Sum, 4>(tag, grid, from + at, to + at);
      }
      if (at + 2 * width <= grid.length) {
        pool_vectors<Sum, 2>(tag, grid, from + at, to + at);
        at += 2 * width;
      }
    }
    for (; at < grid.length; at += width) {
      const int64_t first = std::max<int64_t>(std::min(at, grid.length - width), 0);
      pool_vectors<Sum, 1>(tag, grid, from + first, to + first);
    }
    from += grid.pixels.stride;
    to += grid.length;
  }
}

template <bool Sum, class T>
void pool_grid(Grid grid, const T* from, T* to) {
  if (grid.pixels.stride == grid.length) {
    grid.length *= grid.pixels.count;
    grid.pixels.count = 1;
  }
  const hn::ScalableTag<T> wide;
  const hn::CappedTag<T, 32 / sizeof(T)> middling;
  const hn::CappedTag<T, 16 / sizeof(T)> narrow;
  if (grid.length >= static_cast<int64_t>(hn::MaxLanes(wide))) {
    pool_pixels<Sum>(wide, grid, from, to);
  } else if (grid.length >= static_cast<int64_t>(hn::MaxLanes(middling))) {
    pool_pixels<Sum>(middling, grid, from, to);
  } else if (grid.length >= static_cast<int64_t>(hn::MaxLanes(narrow))) {
    pool_pixels<Sum>(narrow, grid, from, to);
  } else if (grid.length > 0) {
    // A vector reaches past its pixel, so only the last few pixels go lane by lane.
    const int64_t last =
        std::min(grid.pixels.count, static_cast<int64_t>(hn::MaxLanes(narrow) - 1) / grid.length);
    const int64_t others = std::exchange(grid.pixels.count, last) - last;
    pool_pixels<Sum>(
        narrow, {grid.outer, grid.inner, grid.length, {others, grid.pixels.stride}, grid.scale},
        from, to);
    pool_pixels<Sum>(hn::CappedTag<T, 1>(), grid, from + others * grid.pixels.stride,
                     to + others * grid.length);
  }
}

// The taps of one output that lie inside the input.
struct Reach {
  int64_t first;  // The input that the first of them reads.
  int64_t count;
  int64_t divisor;  // This axis's factor in the divisor of an average.
};

Reach reach(const WindowAxis& axis, int64_t output, bool counts_padding) {
  const int64_t start = output * axis.stride - axis.pad_before;
  if (start >= 0 && start + axis.span() <= axis.input) return {start, axis.taps, axis.taps};
  const auto taps_before = [&](int64_t end) {
    return end <= start ? 0 : std::min(axis.taps, divide_up(end - start, axis.dilation));
  };
  const int64_t skipped = taps_before(0), count = taps_before(axis.input) - skipped;
  const int64_t divisor = counts_padding ? taps_before(axis.input + axis.pad_after) : count;
  return {count == 0 ? 0 : start + skipped * axis.dilation, count, std::max<int64_t>(divisor, 1)};
}

// Outputs [begin, end) of row number `row`, counted through all images.
template <bool Sum, class T>
void pool_row(const Pooling& pooling, int64_t row, int64_t begin, int64_t end, const T* x, T* y,
              T* scratch) {
  const WindowAxis &depth = pooling.window[0], &height = pooling.window[1];
  const WindowAxis& width = pooling.window[2];
  const int64_t channels = pooling.channels, row_size = width.input * channels;
  const int64_t plane = row / height.output, image = plane / depth.output;
  const Reach planes = reach(depth, plane % depth.output, pooling.counts_padding);
  const Reach rows = reach(height, row % height.output, pooling.counts_padding);
  const T* from = x + ((image * depth.input + planes.first) * height.input + rows.first) * row_size;
  Steps down{rows.count, height.dilation * row_size};

  const bool overlapping = width.taps >= 2 * width.stride || channels < 4;
  if (planes.count != 1 || (rows.count > 1 && overlapping)) {
    const int64_t left = begin * width.stride - width.pad_before;
    const int64_t right = left + (end - begin - 1) * width.stride + width.span();
    const int64_t first = std::clamp<int64_t>(left, 0, width.input) * channels;
    const int64_t length = std::clamp<int64_t>(right, 0, width.input) * channels - first;
    pool_grid<Sum>({{planes.count, depth.dilation * height.input * row_size}, down, length},
                   from + first, scratch + first);
    from = scratch;
    down = {};
  }

  // All outputs whose windows lie inside the row are pooled in one call.
  const int64_t inside_end = (width.input + width.pad_before - width.span()) / width.stride + 1;
  for (int64_t at = begin; at < end;) {
    const Reach columns = reach(width, at, pooling.counts_padding);
    const int64_t pixels = columns.count == width.taps ? std::min(end, inside_end) - at : 1;
    const float cells = static_cast<float>(planes.divisor) * static_cast<float>(rows.divisor) *
                        static_cast<float>(columns.divisor);
    const Steps along{columns.count, width.dilation * channels};
    pool_grid<Sum>({down, along, channels, {pixels, width.stride * channels}, 1 / cells},
                   from + columns.first * channels, y + (row * width.output + at) * channels);
    at += pixels;
  }
}

template <bool Sum, class T>
void pool_range(const Pooling& pooling, int64_t begin, int64_t end, const void* x, void* y,
                void* scratch) {
  const int64_t columns = pooling.window[2].output;
  for (int64_t row = begin / columns; row * columns < end; ++row) {
    pool_row<Sum>(pooling, row, std::max<int64_t>(begin - row * columns, 0),
                  std::min(end - row * columns, columns), static_cast<const T*>(x),
                  static_cast<T*>(y), static_cast<T*>(scratch));
  }
}

// Down the input's rows, into a line whose padding and end hold `start`.
template <bool Sum>
HWY_INLINE void pool_down(const float* from, Steps down, int64_t width, Vector start, float* line) {
  const auto pool_at = [&](const auto& read) HWY_ATTR {
    Vector result = down.count > 0 ? read(0) : start;
    for (int64_t tap = 1; tap < down.count; ++tap) {
      const Vector value = read(tap * down.stride);
      result = Sum ? result + value : larger<float>(result, value);
    }
    return result;
  };
  int64_t at = 0;
  for (; at + lanes <= width; at += lanes) {
    store(pool_at([&](int64_t tap) HWY_ATTR { return load(from + tap + at); }), line + at);
  }
  if (const int64_t rest = width - at; rest > 0) {
    const Vector last =
        pool_at([&](int64_t tap) HWY_ATTR { return load_first(from + tap + at, rest); });
    store(hn::IfThenElse(hn::FirstN(floats, rest), last, start), line + at);
  }
}

// Along such a line. A sum is multiplied by `scale` and by that of its column.
template <bool Sum, int Stride>
HWY_INLINE void pool_along(const float* line, Steps along, int64_t outputs, float scale,
                           const float* scales, float* to) {
  const auto read = [](const float* from) HWY_ATTR {
    return Stride == 1 ? load(from) : hn::ConcatEven(floats, load(from + lanes), load(from));
  };
  for (int64_t at = 0; at < outputs; at += lanes, line += Stride * lanes) {
    Vector result = read(line);
    for (int64_t tap = 1; tap < along.count; ++tap) {
      const Vector value = read(line + tap * along.stride);
      result = Sum ? result + value : larger<float>(result, value);
    }
    if constexpr (Sum) result = result * (load(scales + at) * splat(scale));
    at + lanes <= outputs ? store(result, to + at) : store_first(result, to + at, outputs - at);
  }
}

// Rows [begin, end) of pictures with one channel. A band of rows is pooled down before any is
// pooled along, since a load that overlaps two recent stores has to wait.
template <bool Sum, int Stride>
HWY_FLATTEN void pool_plane_rows(const Pooling& pooling, int64_t begin, int64_t end, const float* x,
                                 float* y, float* scratch) {
  const WindowAxis height = pooling.window[1], width = pooling.window[2];
  const int64_t pitch = pooling.line_pitch();
  const float start = Sum ? 0 : -std::numeric_limits<float>::infinity();
  float *column_scales = scratch, *lines = scratch + pitch, row_scales[Pooling::band];
  std::fill_n(scratch, (1 + std::min(Pooling::band, end - begin)) * pitch, start);
  for (int64_t at = 0; Sum && at < width.output; ++at) {
    column_scales[at] = 1 / static_cast<float>(reach(width, at, pooling.counts_padding).divisor);
  }
  x += begin / height.output * height.input * width.input;
  for (int64_t first = begin, row = begin % height.output; first < end; first += Pooling::band) {
    const int64_t count = std::min(Pooling::band, end - first);
    for (int64_t line = 0; line < count; ++line) {
      const Reach rows = reach(height, row, pooling.counts_padding);
      pool_down<Sum>(x + rows.first * width.input, {rows.count, height.dilation * width.input},
                     width.input, splat(start), lines + line * pitch + width.pad_before);
      row_scales[line] = 1 / static_cast<float>(rows.divisor);
      if (++row < height.output) continue;
      row = 0;
      x += height.input * width.input;
    }
    for (int64_t line = 0; line < count; ++line) {
      pool_along<Sum, Stride>(lines + line * pitch, {width.taps, width.dilation}, width.output,
                              row_scales[line], column_scales, y + (first + line) * width.output);
    }
  }
}

}  // namespace

void pool_planes(const Pooling& pooling, int64_t begin, int64_t end, const float* x, float* y,
                 float* scratch) {
  const bool is_dense = pooling.window[2].stride == 1;
  const auto run = pooling.average ? is_dense ? pool_plane_rows<true, 1> : pool_plane_rows<true, 2>
                   : is_dense ? pool_plane_rows<false, 1>
                                   : pool_plane_rows<false, 2>;
  run(pooling, begin, end, x, y, scratch);
}

// Output pixels [begin, end), counted through all images.
void pool(const Pooling& pooling, int64_t begin, int64_t end, const void* x, void* y,
          void* scratch) {
  const auto run = pooling.average                   ? pool_range<true, float>
                   : pooling.dtype == DType::float32 ? pool_range<false, float>
                   : pooling.dtype == DType::int8    ? pool_range<false, int8_t>
                                                     : pool_range<false, uint8_t>;
  run(pooling, begin, end, x, y, scratch);
}

void pool_box(bool average, const Shape& shape, const float* x, const int32_t* box, float* y) {
  const int64_t channels = shape[3], row_size = shape[2] * channels;
  const int64_t image = box[0], top = std::max(box[1], 0), left = std::max(box[2], 0);
  const int64_t rows = std::min<int64_t>(box[3], shape[1]) - top;
  const int64_t columns = std::min<int64_t>(box[4], shape[2]) - left;
  if (image < 0 || image >= shape[0] || rows <= 0 || columns <= 0) {
    std::fill_n(y, channels, 0.0F);
    return;
  }
  const Grid grid{
      {rows, row_size}, {columns, channels}, channels, {}, 1 / static_cast<float>(rows * columns)};
  const auto run = average ? pool_grid<true, float> : pool_grid<false, float>;
  run(grid, x + (image * shape[1] + top) * row_size + left * channels, y);
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

bool Pooling::is_planar() const {
  constexpr int64_t most_padding = 64;
  const WindowAxis &depth = window[0], &width = window[2];
  return dtype == DType::float32 && channels == 1 && depth.input == 1 && depth.output == 1 &&
         depth.pad_before == 0 && depth.taps == 1 && width.stride <= 2 && width.pad_before >= 0 &&
         std::max(width.pad_before, width.pad_after) <= most_padding;
}

int64_t Pooling::line_pitch() const {
  constexpr int64_t widest_vector = 16;
  const WindowAxis& width = window[2];
  const int64_t read = round_up(width.output, widest_vector) * width.stride + width.span();
  return round_up(std::max(read, width.pad_before + width.input + widest_vector), widest_vector);
}

size_t Pooling::scratch_bytes(Workers workers) const {
  if (is_planar()) return workers.count() * (1 + band) * line_pitch() * sizeof(float);
  const auto size = static_cast<int64_t>(size_of(dtype));
  return workers.count() * round_up(window[2].input * channels * size, cache_line);
}

void Pooling::operator()(const void* x, void* y, void* scratch, Workers workers) const {
  const size_t part_bytes = scratch_bytes(Workers(1));
  const auto own = [&](int part) { return static_cast<std::byte*>(scratch) + part * part_bytes; };
  if (is_planar()) {
    const auto pool_rows = [&](int64_t begin, int64_t end, int part) {
      FORERUN_DISPATCH(pool_planes)
      (*this, begin, end, static_cast<const float*>(x), static_cast<float*>(y),
       reinterpret_cast<float*>(own(part)));
    };
    return workers.for_ranges(images * window[1].output, 3 * window[2].input + 100, pool_rows);
  }
  int64_t cost = std::max<int64_t>(channels * static_cast<int64_t>(size_of(dtype)) / 4, 8);
  for (const WindowAxis& axis : window) cost *= std::min(axis.taps, axis.input);
  workers.for_ranges(images * window.output_pixels(), cost / 2,
                     [&](int64_t begin, int64_t end, int part) {
                       FORERUN_DISPATCH(pool)(*this, begin, end, x, y, own(part));
                     });
}

void pool_boxes(bool average, const Shape& shape, const float* x, const int32_t* boxes,
                int64_t count, float* y, Workers workers) {
  const auto pool_box = FORERUN_DISPATCH(pool_box);
  workers.for_ranges(count, 100 + 4 * shape[3], [&](int64_t begin, int64_t end, int) {
    for (int64_t box = begin; box < end; ++box)
      pool_box(average, shape, x, boxes + 5 * box, y + box * shape[3]);
  });
}

}  // namespace forerun::kernels
#endif
