#include "kernels/conv/resize.h"

#include <algorithm>
#include <utility>

#include "core/sizes.h"
#include "kernels/movement/copy.h"
#include "platform/memory.h"

#define HWY_TARGET_INCLUDE "kernels/conv/resize.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

// `Taps` is the number of taps, or 0 for any. The length is at least one vector, and the last
// vector of a line may overlap the one before it.
template <int Taps, class D>
void blend_lines(const AxisSamples& samples, int64_t begin, int64_t end, int64_t length,
                 const float* from, float* to) {
  const D tag;
  constexpr int64_t width = hn::MaxLanes(tag);
  const int64_t taps = Taps > 0 ? Taps : samples.taps;
  const int64_t* first = samples.first.data();
  const float* weights = samples.weights.data() + begin * taps;
  for (int64_t index = begin; index < end; ++index, weights += taps, to += length) {
    const float* line = from + first[index] * length;
    constexpr int held_taps = std::max(Taps, 1);
    hn::Vec<D> held[held_taps];
#pragma GCC unroll 4
    for (int tap = 0; tap < held_taps; ++tap) held[tap] = hn::Set(tag, weights[tap]);
    const auto blend = [&](int64_t at) HWY_ATTR {
      auto sum = hn::LoadU(tag, line + at) * held[0];
#pragma GCC unroll 4
      for (int64_t tap = 1; tap < taps; ++tap) {
        const auto weight = Taps > 0 ? held[tap] : hn::Set(tag, weights[tap]);
        sum = hn::MulAdd(hn::LoadU(tag, line + tap * length + at), weight, sum);
      }
      hn::StoreU(sum, tag, to + at);
    };
    for (int64_t at = 0; at < length - width; at += width) blend(at);
    blend(length - width);
  }
}

template <class D>
auto blend_for(int64_t taps) {
  return taps == 2 ? blend_lines<2, D> : taps == 4 ? blend_lines<4, D> : blend_lines<0, D>;
}

}  // namespace

// Outputs [begin, end) of one axis whose elements are lines of `length` floats, written from `to`
// on.
void blend(const AxisSamples& samples, int64_t begin, int64_t end, int64_t length,
           const float* from, float* to) {
  const auto run = length >= lanes ? blend_for<Floats>(samples.taps)
                   : length >= 4   ? blend_for<hn::CappedTag<float, 4>>(samples.taps)
                   : length >= 2   ? blend_for<hn::CappedTag<float, 2>>(samples.taps)
                                   : blend_for<hn::CappedTag<float, 1>>(samples.taps);
  run(samples, begin, end, length, from, to);
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

NearestResize::NearestResize(int64_t images, const std::array<AxisSamples, 3>& samples,
                             int64_t pixel_bytes)
    : images_(images), pixel_bytes_(pixel_bytes) {
  const auto& [depth, height, width] = samples;
  const int64_t row_bytes = width.input * pixel_bytes;
  image_bytes_ = depth.input * height.input * row_bytes;
  for (const int64_t plane : depth.first) {
    for (const int64_t row : height.first)
      rows_.push_back((plane * height.input + row) * row_bytes);
  }
  for (const int64_t column : width.first) columns_.push_back(column * pixel_bytes);

  // Starting a short row costs more than copying it, so small images count as one row each.
  if (images == 1 || std::ssize(columns_) * pixel_bytes > 128 || rows_.size() > 64) return;
  std::vector<int64_t> pixels;
  for (const int64_t row : rows_) {
    for (const int64_t column : columns_) pixels.push_back(row + column);
  }
  columns_ = std::move(pixels);
  rows_ = {0};
}

void NearestResize::operator()(const void* x, void* y, Workers workers) const {
  const int64_t rows = std::ssize(rows_), row_bytes = std::ssize(columns_) * pixel_bytes_;
  const int64_t cost = copy_cost(row_bytes) + 4 * std::ssize(columns_);
  workers.for_ranges(images_ * rows, cost, [&](int64_t begin, int64_t end, int) {
    const std::byte* previous = nullptr;
    const auto* image = static_cast<const std::byte*>(x) + begin / rows * image_bytes_;
    for (int64_t row = begin, line = begin % rows; row < end; ++row, ++line) {
      if (line == rows) {
        line = 0;
        image += image_bytes_;
      }
      const std::byte* from = image + rows_[line];
      auto* to = static_cast<std::byte*>(y) + row * row_bytes;
      // Small pixels are copied faster as the whole of the row before.
      if (std::exchange(previous, from) == from && pixel_bytes_ < int64_t{cache_line}) {
        std::memcpy(to, to - row_bytes, row_bytes);
      } else {
        copy_runs(from, columns_.data(), std::ssize(columns_), pixel_bytes_, to);
      }
    }
  });
}

Interpolation::Interpolation(int64_t images, AxisSamples rows, AxisSamples columns,
                             int64_t channels)
    : images_(images), rows_(std::move(rows)), columns_(std::move(columns)), channels_(channels) {
  if (columns_.is_identity()) channels_ *= std::exchange(columns_, {}).input;
}

Interpolation::Interpolation(int64_t images, AxisSamples rows, int64_t length)
    : Interpolation(images, std::move(rows), {}, length) {}

size_t Interpolation::scratch_bytes(Workers workers) const {
  if (columns_.input == 1 && columns_.output() == 1) return 0;
  return workers.count() * round_up(columns_.input * channels_ * 4, cache_line);
}

void Interpolation::operator()(const float* x, float* y, void* scratch, Workers workers) const {
  const auto blend = FORERUN_DISPATCH(blend);
  const int64_t rows = rows_.output(), columns = columns_.output();
  const int64_t row_size = columns_.input * channels_, result_size = columns * channels_;
  const size_t part_bytes = scratch_bytes(Workers(1));
  const int64_t cost = rows_.taps * row_size / 2 + columns_.taps * (result_size + 8 * columns) / 2;
  workers.for_ranges(images_ * rows, cost, [&](int64_t begin, int64_t end, int part) {
    auto* blended = reinterpret_cast<float*>(static_cast<std::byte*>(scratch) + part * part_bytes);
    for (int64_t at = begin; at < end;) {
      const float* image = x + at / rows * rows_.input * row_size;
      const int64_t row = at % rows;
      float* to = y + at * result_size;
      if (part_bytes == 0) {
        const int64_t count = std::min(end - at, rows - row);
        blend(rows_, row, row + count, row_size, image, to);
        at += count;
      } else {
        blend(rows_, row, row + 1, row_size, image, blended);
        blend(columns_, 0, columns, channels_, blended, to);
        ++at;
      }
    }
  });
}

}  // namespace forerun::kernels
#endif
