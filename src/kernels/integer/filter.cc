#include "kernels/integer/filter.h"

#include <algorithm>
#include <cstring>

#include "core/sizes.h"
#include "kernels/integer/features.h"
#include "kernels/integer/tile.h"
#include "kernels/movement/copy.h"

namespace forerun::kernels {
namespace {

// Copies `columns` rows of `filter.depth` bytes into a panel that is `width` columns wide.
void pack_panel(const PackedFilter& filter, const uint8_t* rows, int64_t columns, int64_t width,
                uint8_t flip, uint32_t* to) {
  if (flip == 0 && filter.run_bytes % 4 == 0 && reinterpret_cast<uintptr_t>(rows) % 4 == 0) {
    const int64_t quads = filter.depth / 4;
    if (columns < width) std::fill_n(to, quads * width, 0);
    const CopyAxis axes[] = {{quads, 1, width}, {columns, quads, 1}};
    return StridedCopy(sizeof *to, axes)(rows, to);
  }
  const uint32_t flips = flip * 0x01010101U;
  for (int64_t run = 0; run < filter.depth; run += filter.run_bytes) {
    for (int64_t at = 0; at < filter.run_bytes; at += 4, to += width) {
      const uint8_t* from = rows + run + at;
      if (at + 4 <= filter.run_bytes) {
        for (int64_t column = 0; column < columns; ++column, from += filter.depth) {
          uint32_t quad = 0;
          std::memcpy(&quad, from, 4);
          to[column] = quad ^ flips;
        }
      } else {
        for (int64_t column = 0; column < columns; ++column, from += filter.depth) {
          uint32_t quad = flips;
          std::memcpy(&quad, from, filter.run_bytes - at);
          to[column] = quad ^ flips;
        }
      }
      std::fill(to + columns, to + width, 0);
    }
  }
}

}  // namespace

ByteFilter ByteFilter::some_outputs(int64_t first, int64_t count) const {
  Shape shape = values.shape();
  shape[0] = count;
  return {values.view(shape, values.strides(), first * depth()),
          {scales.begin() + first, scales.begin() + first + count},
          {zeros.begin() + first, zeros.begin() + first + count}};
}

bool ByteFilter::is_symmetric() const {
  return std::all_of(zeros.begin(), zeros.end(), [](uint8_t zero) { return zero == 128; });
}

PackedFilter::PackedFilter(const ByteFilter& filter, int64_t groups, bool joins_taps,
                           TakeMemory take)
    : outputs(filter.outputs()),
      depth(filter.depth()),
      groups(groups),
      runs(filter.values.shape().count(1, joins_taps ? 2 : 3)),
      run_bytes(depth / runs),
      quads_per_run(divide_up(run_bytes, 4)),
      scales(filter.scales) {
  const IntegerFeatures& cpu = integer_features();
  const int64_t each = outputs / groups, vectors = divide_up(each, cpu.lanes());
  const int64_t count = divide_up(vectors, cpu.widest_panel);
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t index = 0, column = 0; index < count; ++index) {
      const auto width = static_cast<int>(vectors / count + (index < vectors % count ? 1 : 0));
      const int64_t columns = std::min(width * cpu.lanes(), each - column);
      panels.push_back({group, group * each + column, columns, width, byte_count});
      column += columns;
      byte_count += width * cpu.vector_bytes * quads();
    }
  }

  const bool symmetric = filter.is_symmetric();
  bytes = take(byte_count + (symmetric ? 0 : cpu.vector_bytes * quads()));
  scales.resize(outputs + cpu.lanes());
  sums.resize(scales.size());
  const auto* values = static_cast<const uint8_t*>(filter.values.data());
  for (const Panel& panel : panels) {
    pack_panel(*this, values + panel.first_column * depth, panel.columns,
               panel.vectors * cpu.lanes(), filter.flip(),
               reinterpret_cast<uint32_t*>(bytes.get() + panel.offset));
    sum_panel(at(panel.offset), panel.vectors, quads(), sums.data() + panel.first_column);
  }
  if (symmetric) return;

  pack_panel(*this, std::vector<uint8_t>(depth, 1).data(), 1, cpu.lanes(), 0,
             reinterpret_cast<uint32_t*>(bytes.get() + byte_count));
  shifts.resize(scales.size());
  for (int64_t output = 0; output < outputs; ++output) {
    shifts[output] = 128 - filter.zeros[output];
    sums[output] += static_cast<int32_t>(shifts[output] * depth);
  }
}

}  // namespace forerun::kernels
