#include "kernels/conv/small_groups.h"

#include <algorithm>
#include <cmath>

#include "kernels/elementwise/activation.h"

#define HWY_TARGET_INCLUDE "kernels/conv/small_groups.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

constexpr int tile = 8;

// The groups of one vector: their first input and output, and how many of each they have.
struct Bundle {
  int64_t input, inputs, output, outputs;
};

// Each lane is one output. For input j of the groups, a shuffle brings each lane its own group's.
template <bool Whole>
HWY_INLINE void convolve_tile(const GemmIndexing& indexing, ImplicitGemm::Channels channels,
                              const GemmOperands& in, Bundle bundle, const auto& shuffle,
                              const int64_t* a_rows, Vector (&sums)[tile]) {
  const auto read = [](const float* from, int64_t count)
                        HWY_ATTR { return Whole ? load(from) : load_first(from, count); };
  for (const Segment& segment : indexing.segments) {
    const float* x = in.a + segment.a + bundle.input;
    const float* weights = in.b + segment.b * channels.outputs + bundle.output;
    for (int64_t j = 0; j < channels.group_inputs; ++j, weights += channels.outputs) {
      const Vector weight = read(weights, bundle.outputs);
#pragma GCC unroll 8
      for (int r = 0; r < tile; ++r) {
        sums[r] = hn::MulAdd(shuffle(read(x + a_rows[r], bundle.inputs), j), weight, sums[r]);
      }
    }
  }
}

}  // namespace

void small_group_rows(const GemmIndexing& indexing, ImplicitGemm::Channels channels,
                      const GemmOperands& in, int64_t begin, int64_t end) {
  constexpr int block = 8 * tile;
  constexpr hn::RebindToSigned<Floats> integers;
  const int64_t inputs = channels.group_inputs, groups = channels.inputs / inputs;
  const int64_t outputs = channels.outputs / groups, bundled = lanes / std::max(inputs, outputs);
  // Shuffles within 128 bits are the quicker ones, and serve where no group crosses those.
  const bool is_local = inputs == outputs && 4 % inputs == 0;
  HWY_ALIGN int32_t sources[lanes / 2][lanes];
  for (int64_t j = 0; j < inputs; ++j) {
    for (int64_t lane = 0; lane < lanes; ++lane) {
      const auto source = static_cast<int32_t>(std::min(lane / outputs, bundled - 1) * inputs + j);
      sources[j][lane] = is_local ? 0x03020100 + 0x04040404 * (source % 4) : source;
    }
  }
  const auto across = [&](Vector x, int64_t j) HWY_ATTR {
    return hn::TableLookupLanes(x, hn::SetTableIndices(floats, sources[j]));
  };
  const auto within = [&](Vector x, int64_t j) HWY_ATTR {
    return hn::BitCast(
        floats, hn::TableLookupBytes(hn::BitCast(integers, x), hn::Load(integers, sources[j])));
  };
  const bool clamps = in.activation.kind == Function::clamp;
  const Vector low = splat(clamps ? in.activation.alpha : -INFINITY),
               high = splat(clamps ? in.activation.beta : INFINITY);
  int64_t a_rows[block + tile], c_rows[block];
  for (; begin < end; begin += block) {
    const int64_t count = std::min<int64_t>(block, end - begin);
    indexing.locate(begin, count, a_rows, c_rows);
    std::fill_n(a_rows + count, tile, a_rows[0]);
    for (int64_t row = 0; row < count; row += tile) {
      for (int64_t group = 0; group < groups; group += bundled) {
        const int64_t some = std::min(bundled, groups - group);
        const Bundle bundle{group * inputs, some * inputs, group * outputs, some * outputs};
        Vector sums[tile];
        const Vector bias =
            in.bias != nullptr ? load_some(in.bias + bundle.output, bundle.outputs) : splat(0);
#pragma GCC unroll 8
        for (Vector& sum : sums) sum = bias;
        if (!is_local) {
          convolve_tile<false>(indexing, channels, in, bundle, across, a_rows + row, sums);
        } else if (bundle.outputs < lanes) {
          convolve_tile<false>(indexing, channels, in, bundle, within, a_rows + row, sums);
        } else {
          convolve_tile<true>(indexing, channels, in, bundle, within, a_rows + row, sums);
        }
#pragma GCC unroll 8
        for (int r = 0; r < tile; ++r) {
          if (row + r >= count) break;
          const int64_t at = c_rows[row + r] + bundle.output;
          if (in.residual != nullptr) sums[r] += load_some(in.residual + at, bundle.outputs);
          store_first(at_most(at_least(sums[r], low), high), in.c + at, bundle.outputs);
        }
      }
    }
    if (clamps || in.activation.kind == Function::identity) continue;
    for (int64_t row = 0; row < count; ++row) {
      activate(in.activation, in.c + c_rows[row], 1, channels.outputs, 0);
    }
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

// A group of 8 outputs fills the widest vectors too, once its panel is folded.
bool are_small_groups(int64_t inputs, int64_t outputs) {
  return inputs > 1 && outputs > 0 && outputs < 8 &&
         2 * std::max(inputs, outputs) <= panel_kernels().lanes;
}

void convolve_small_groups(const GemmIndexing& indexing, ImplicitGemm::Channels channels,
                           const GemmOperands& operands, Workers workers) {
  workers.for_ranges(indexing.rows(), depthwise_cost(indexing.total_depth(), channels.outputs),
                     [&](int64_t begin, int64_t end, int /*part*/) {
                       FORERUN_DISPATCH(small_group_rows)(indexing, channels, operands, begin, end);
                     });
}

}  // namespace forerun::kernels
#endif
