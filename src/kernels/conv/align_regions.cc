#include "kernels/conv/align_regions.h"

#include <algorithm>
#include <cmath>

#define HWY_TARGET_INCLUDE "kernels/conv/align_regions.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

// The samples of one bin along one axis. Those more than a pixel outside the image are zeros, and
// only [first, end) need be looked at, however large the region is.
template <class T>
struct BinSamples {
  struct Sample {
    int64_t places[2];
    T weights[2];
  };

  BinSamples(const RegionBins& bins, T from, T to, int64_t bin_count, int64_t bin, int64_t extent)
      : last(extent - 1) {
    size = (bins.widens ? std::max<T>(to - from, 1) : to - from) / static_cast<T>(bin_count);
    start = from + static_cast<T>(bin) * size;
    count = bins.samples > 0 ? static_cast<T>(bins.samples) : std::ceil(size);
    if (!(count >= 1 && count < T{0x1p40} && std::abs(start) < T{0x1p40}) || extent == 0) return;
    end = static_cast<int64_t>(count);
    if (bins.samples == 0 && end > 1) {
      const auto index_at = [&](T place) {
        return static_cast<int64_t>(std::clamp<T>((place - start) / size * count, 0, count));
      };
      first = index_at(-3);
      end = index_at(static_cast<T>(extent + 3));
    }
  }

  // Gives false for a sample outside.
  bool find(int64_t index, Sample& sample) const {
    const T place = start + (static_cast<T>(index) + T{0.5}) * size / count;
    if (!(place >= -1 && place <= static_cast<T>(last + 1))) return false;
    const T inside = std::clamp<T>(place, 0, static_cast<T>(last));
    const int64_t low = std::min(static_cast<int64_t>(inside), last);
    const T fraction = inside - static_cast<T>(low);
    sample = {{low, std::min(low + 1, last)}, {1 - fraction, fraction}};
    return true;
  }

  int64_t last, first = 0, end = 0;
  T start, size, count;
};

// Replaces each vector of a pixel by change(read), where read(p) gives the same channels of pixel
// p.
template <class T, class Change>
HWY_INLINE void update(T* pixel, int64_t channels, const Change& change) {
  constexpr hn::ScalableTag<T> tag;
  constexpr int64_t width = hn::MaxLanes(tag);
  int64_t c = 0;
  for (; c + width <= channels; c += width) {
    const auto read = [c](const T* from)
                          HWY_ATTR { return hn::LoadU(hn::ScalableTag<T>(), from + c); };
    hn::StoreU(change(read), tag, pixel + c);
  }
  if (c == channels) return;
  const auto read = [=](const T* from) HWY_ATTR {
    return load_first(hn::ScalableTag<T>(), from + c, channels - c);
  };
  store_first(change(read), tag, pixel + c, channels - c);
}

template <class V>
HWY_INLINE V larger(V a, V b) {
  return hn::IfThenElse(hn::Or(a < b, hn::IsNaN(b)), b, a);
}

template <class T>
void pool_bin(RegionBins::Pooling pooling, const BinSamples<T>& down, const BinSamples<T>& across,
              const T* image, int64_t channels, T* y) {
  static constexpr hn::ScalableTag<T> tag;
  const bool averages = pooling == RegionBins::average;
  std::fill_n(y, channels, averages ? T{0} : -INFINITY);
  int64_t taken = 0;
  typename BinSamples<T>::Sample row{}, column{};
  for (int64_t i = down.first; i < down.end; ++i) {
    if (!down.find(i, row)) continue;
    for (int64_t j = across.first; j < across.end; ++j) {
      if (!across.find(j, column)) continue;
      ++taken;
      const T* pixels[4];
      hn::Vec<hn::ScalableTag<T>> weights[4];
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) {
        pixels[k] =
            image + (row.places[k / 2] * (across.last + 1) + column.places[k % 2]) * channels;
        weights[k] = hn::Set(tag, row.weights[k / 2] * column.weights[k % 2]);
      }
      update(y, channels, [&](const auto& read) HWY_ATTR {
        auto sample = weights[0] * read(pixels[0]);
#pragma GCC unroll 3
        for (int k = 1; k < 4; ++k) {
          sample = pooling == RegionBins::largest_corner
                       ? larger(sample, weights[k] * read(pixels[k]))
                       : hn::MulAdd(weights[k], read(pixels[k]), sample);
        }
        return averages ? read(y) + sample : larger(read(y), sample);
      });
    }
  }
  const T all = down.count * across.count;
  if (averages && taken > 0) {
    update(y, channels, [&](const auto& read) HWY_ATTR { return read(y) / hn::Set(tag, all); });
  } else if (taken == 0 || static_cast<T>(taken) < all) {
    update(y, channels, [&](const auto& read) HWY_ATTR { return larger(read(y), hn::Zero(tag)); });
  }
}

}  // namespace

// Rows [begin, end) of bins, counted over all regions.
template <class T>
void align_rows(const RegionBins& bins, const RegionOperands<T>& in, int64_t begin, int64_t end) {
  const int64_t height = in.shape[1], width = in.shape[2], channels = in.shape[3];
  for (; begin < end; ++begin) {
    const int64_t region = begin / bins.rows;
    const T* box = in.regions + 4 * region;
    const T* image = in.x + in.images[region] * height * width * channels;
    const BinSamples<T> down(bins, box[1], box[3], bins.rows, begin % bins.rows, height);
    for (int64_t column = 0; column < bins.columns; ++column) {
      pool_bin(bins.pooling, down, {bins, box[0], box[2], bins.columns, column, width}, image,
               channels, in.y + (begin * bins.columns + column) * channels);
    }
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

template <class T>
void align_regions(const RegionBins& bins, const RegionOperands<T>& operands, Workers workers) {
  const int64_t samples = bins.samples > 0 ? bins.samples * bins.samples : 4;
  workers.for_ranges(operands.count * bins.rows,
                     bins.columns * samples * (3 * operands.shape[3] + 200),
                     [&](int64_t begin, int64_t end, int /*part*/) {
                       FORERUN_DISPATCH(align_rows<T>)(bins, operands, begin, end);
                     });
}

template void align_regions(const RegionBins&, const RegionOperands<float>&, Workers);
template void align_regions(const RegionBins&, const RegionOperands<double>&, Workers);

}  // namespace forerun::kernels
#endif
