#include "kernels/integer/filter.h"

#include <algorithm>
#include <cstring>

#include "core/sizes.h"
#include "kernels/integer/features.h"
#include "kernels/integer/tile.h"

namespace forerun::kernels {
namespace {

void copy_flipped(const uint8_t* from, uint8_t flip, int64_t count, uint8_t* to) {
  const uint64_t flips = flip * 0x0101010101010101U;
  int64_t at = 0;
  for (uint64_t eight = 0; at + 8 <= count; at += 8) {
    std::memcpy(&eight, from + at, 8);
    eight ^= flips;
    std::memcpy(to + at, &eight, 8);
  }
  for (; at < count; ++at) to[at] = from[at] ^ flip;
}

// Packs the matrix of a layout from its columns, which are rows of `filter.depth` bytes.
void pack_quads(const PackedFilter& filter, const PanelLayout& layout, const uint8_t* rows,
                uint8_t flip, std::byte* to) {
  std::vector<uint8_t> padded;
  if (flip != 0 || filter.run_bytes % 4 != 0 || reinterpret_cast<uintptr_t>(rows) % 4 != 0) {
    padded.resize(4 * layout.depth() * layout.columns());
    for (size_t at = 0; at < padded.size();
         at += 4 * filter.quads_per_run, rows += filter.run_bytes)
      copy_flipped(rows, flip, filter.run_bytes, &padded[at]);
    rows = padded.data();
  }
  layout.pack(reinterpret_cast<const float*>(rows), 1, layout.depth(),
              reinterpret_cast<float*>(to));
}

// Takes the excess of a panel out of it, or puts it back.
void toggle_excess(ExcessWeights excess, int vectors, std::byte* panel) {
  const int64_t lanes = integer_features().lanes();
  for (int v = 0; v < vectors; ++v) {
    for (int64_t at = excess.starts[v]; at < excess.starts[v + 1]; at += 1 + lanes) {
      auto* const weights =
          reinterpret_cast<int32_t*>(panel) + (int64_t{excess.records[at]} * vectors + v) * lanes;
      for (int64_t lane = 0; lane < lanes; ++lane) weights[lane] ^= excess.records[at + 1 + lane];
    }
  }
}

void for_each_panel(const PackedFilter& filter,
                    FunctionRef<void(int64_t group, PanelLayout::Panel, std::byte*)> visit) {
  for (int64_t group = 0; group < filter.groups; ++group) {
    for (int64_t index = 0; index < filter.layout.panels(); ++index) {
      const PanelLayout::Panel panel = filter.layout.panel(index);
      visit(group, panel, filter.bytes.get() + filter.offset(group, panel));
    }
  }
}

void take_excess(PackedFilter& filter, std::optional<uint8_t> x_zero) {
  // With more, it is quicker to list the large levels, or else to widen all weights to 16 bits.
  // Making a list is repaid by many outputs.
  const Products listed = x_zero ? filter.listed_products(*x_zero) : Products::any;
  const int64_t for_list = listed == Products::pairs            ? 2 + 300 / filter.outputs
                           : listed == Products::centered_pairs ? 6 + 600 / filter.outputs
                                                                : 100;
  const size_t percent = std::min<int64_t>(for_list, 60);
  const size_t most = std::min<size_t>(filter.byte_count() / 4 * percent / 100, INT32_MAX);
  std::vector<int32_t> records, starts{0};
  for_each_panel(filter, [&](int64_t /*group*/, PanelLayout::Panel panel, std::byte* weights) {
    for (int v = 0; v < vectors_of(panel) && records.size() <= most; ++v) {
      find_excess(weights, vectors_of(panel), v, filter.quads(), records);
      starts.push_back(static_cast<int32_t>(records.size()));
    }
  });
  if (records.size() > most) return;
  filter.excess_records = records;
  filter.excess_starts = starts;
  for_each_panel(filter, [&](int64_t group, PanelLayout::Panel panel, std::byte* weights) {
    toggle_excess(filter.excess_of(group, panel), vectors_of(panel), weights);
  });
}

}  // namespace

int vectors_of(PanelLayout::Panel panel) {
  return static_cast<int>(panel.width / integer_features().lanes());
}

bool ByteFilter::is_symmetric() const {
  return std::all_of(zeros.begin(), zeros.end(), [](uint8_t zero) { return zero == 128; });
}

void ByteFilter::take_inputs(int64_t first, int64_t end) {
  values = values.slice(3, first, end).contiguous();
}

int64_t ByteFilter::join_groups(int64_t groups) {
  const int64_t columns = std::max<int64_t>(outputs() / groups, 1), inputs = values.shape()[3];
  int64_t joined = std::clamp<int64_t>(integer_features().lanes() / columns, 1, groups);
  while (groups % joined != 0) --joined;
  if (joined == 1) return groups;
  Shape shape = values.shape();
  shape[3] *= joined;
  Tensor wide(values.dtype(), shape);
  const auto* from = static_cast<const uint8_t*>(values.data());
  auto* to = static_cast<uint8_t*>(wide.data());
  for (int64_t output = 0; output < outputs(); ++output) {
    for (int64_t tap = 0; tap < shape.count(1, 3); ++tap, from += inputs, to += shape[3]) {
      std::fill_n(to, shape[3], zeros[output] ^ flip_of(values.dtype()));
      std::copy_n(from, inputs, to + output / columns % joined * inputs);
    }
  }
  values = wide;
  return groups / joined;
}

PackedFilter::PackedFilter(const ByteFilter& filter, int64_t groups, bool joins_taps,
                           TakeMemory take, std::optional<uint8_t> x_zero)
    : outputs(filter.outputs()),
      depth(filter.depth()),
      groups(groups),
      runs(filter.values.shape().count(1, joins_taps ? 2 : 3)),
      run_bytes(depth / runs),
      quads_per_run(divide_up(run_bytes, 4)),
      layout(runs * quads_per_run, outputs / groups),
      scales(filter.scales) {
  const int64_t lanes = integer_features().lanes();
  const bool symmetric = filter.is_symmetric();
  const PanelLayout of_ones(quads(), 1);
  bytes = take(byte_count() + (symmetric ? 0 : 4 * of_ones.count()));
  scales.resize(outputs + lanes);
  sums.resize(scales.size());
  const auto* values = static_cast<const uint8_t*>(filter.values.data());
  for (int64_t group = 0; group < groups; ++group) {
    pack_quads(*this, layout, values + group * layout.columns() * depth, filter.flip(),
               bytes.get() + offset(group, {}));
  }
  for_each_panel(*this, [&](int64_t group, PanelLayout::Panel panel, std::byte* weights) {
    sum_panel(weights, vectors_of(panel), quads(), &sums[group * layout.columns() + panel.first]);
  });
  if (!symmetric) {
    pack_quads(*this, of_ones, std::vector<uint8_t>(depth, 1).data(), 0,
               bytes.get() + byte_count());
    shifts.resize(scales.size());
    for (int64_t output = 0; output < outputs; ++output) {
      shifts[output] = 128 - filter.zeros[output];
      sums[output] += static_cast<int32_t>(shifts[output] * depth);
    }
  }
  if (integer_features().pairs) take_excess(*this, x_zero);
}

Products PackedFilter::listed_products(uint8_t x_zero) const {
  constexpr int low_levels = 64;  // With the zero below this, few quads are large as they are.
  const IntegerFeatures& features = integer_features();
  if (!features.pairs || fits_pairs() || groups > 1 || quads_per_run < features.lanes())
    return Products::any;
  if (x_zero < low_levels) return Products::pairs;
  return runs == 1 && shifts.empty() ? Products::centered_pairs : Products::any;
}

ExcessWeights PackedFilter::excess_of(int64_t group, PanelLayout::Panel panel) const {
  if (!fits_pairs()) return {};
  const int64_t column =
      group * round_up(layout.columns(), integer_features().lanes()) + panel.first;
  return {excess_records.data(), &excess_starts[column / integer_features().lanes()]};
}

std::vector<std::byte> PackedFilter::whole_panel(PanelLayout::Panel panel) const {
  const std::byte* const first = at(offset(0, panel));
  std::vector<std::byte> whole(first, first + 4 * panel.width * quads());
  if (fits_pairs()) toggle_excess(excess_of(0, panel), vectors_of(panel), whole.data());
  return whole;
}

}  // namespace forerun::kernels
