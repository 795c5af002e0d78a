// With few rows, reading the weights takes the time, and they are multiplied as they are read. With
// many, each stretch of a panel is widened once into the L1 cache for the float32 kernel.
#include "kernels/compressed/product.h"

#include <algorithm>
#include <atomic>
#include <optional>

#include "kernels/compressed/tiles.h"
#include "kernels/elementwise/activation.h"
#include "kernels/gemm/gemm.h"
#include "kernels/gemm/paired.h"
#include "kernels/gemm/panel.h"

namespace forerun::kernels {
namespace {

// The rows of a panel that are widened at a time, and the most columns that any kernel takes.
constexpr int64_t stretch = 384, widest = 64;

// The panels that the float32 kernel takes side by side.
int64_t panels_abreast() {
  return std::min(widest, panel_kernels().most_columns) / CompressedLayout::width();
}

// Rows [first, first + count) of the panels that hold `columns` from `panel` on, as one of float32.
const float* widen(const CompressedMatrix& matrix, int64_t panel, int64_t columns, int64_t first,
                   int64_t count, float* to) {
  const int64_t lanes = CompressedLayout::width() / 2, vectors = divide_up(columns, lanes);
  for (int64_t v = 0; v < vectors; v += 2)
    widen_panel(matrix, panel + v / 2, first, count, std::min<int64_t>(2, vectors - v),
                to + v * lanes, vectors * lanes);
  return to;
}

void multiply_stretches(const CompressedMatrix& matrix, const PanelProduct& whole,
                        PanelRange range) {
  const CompressedLayout& layout = matrix.layout;
  const int64_t width = CompressedLayout::width(), abreast = panels_abreast();
  const int64_t step = round_up(divide_up(layout.depth, divide_up(layout.depth, stretch)), 8);
  alignas(64) float widened[stretch * widest];
  for (int64_t panel = range.first_panel; panel < range.end_panel; panel += abreast) {
    for (int64_t k = 0; k < layout.depth; k += step) {
      PanelProduct product = whole;
      product.a += k;
      product.depth = std::min(step, layout.depth - k);
      product.take_columns(panel * width,
                           std::min(abreast * width, layout.columns - panel * width));
      product.take_stretch(k == 0, k + step >= layout.depth);
      product.b = widen(matrix, panel, product.columns, k, product.depth, widened);
      panel_kernels().multiply(product, range.end_row - range.first_row);
    }
  }
}

void multiply_widened(const CompressedProduct& p, PanelRange range) {
  const CompressedLayout& layout = p.matrix.layout;
  const int64_t width = CompressedLayout::width(), rows = range.end_row - range.first_row;
  int64_t a_rows[block_rows], c_rows[block_rows];
  for (int64_t row = 0; row < rows; ++row) {
    a_rows[row] = (range.first_row + row) * layout.depth;
    c_rows[row] = (range.first_row + row) * layout.columns;
  }
  static constexpr Segment one_run;
  const PanelProduct whole{p.a, a_rows, c_rows, {&one_run, 1}, layout.depth, nullptr,
                           0,   1,      p.bias, p.residual,    p.c};
  const auto panel_at = [&](int64_t index) {
    const int64_t columns = std::min(width, layout.columns - index * width);
    return PanelLayout::Panel{index * width, columns, round_up(columns, width / 2)};
  };
  const auto read = [&](int64_t index, int64_t first, int64_t count, float* room) {
    return widen(p.matrix, index, panel_at(index).columns, first, count, room);
  };
  constexpr int64_t sampled = 64;
  alignas(64) float sample[sampled * widest];
  const float size = layout.depth >= sampled && pairing_pays(p.rows, layout.depth, layout.columns)
                         ? size_for_pairing(read(0, 0, sampled, sample), sampled, width)
                         : 0;
  if (size == 0) return multiply_stretches(p.matrix, whole, range);
  const auto locate = [&, offsets = CompressedOffsets(layout)](int64_t panel,
                                                               int64_t /*first*/) -> const void* {
    return p.matrix.data + offsets.line(panel, 0);
  };
  multiply_paired(whole, rows, {size, panel_at, read, locate}, range.first_panel, range.end_panel,
                  [](int64_t) {});
}

// Nothing where the weights are to be widened. Groups cannot hold an infinity or a NaN.
std::optional<GroupedRows> group_rows(const CompressedProduct& p, std::byte* scratch,
                                      Workers workers) {
  if (!p.matrix.layout.has_blocks() || (!p.rounds && p.rows > most_direct_rows)) return {};
  const GroupedRows rows(p, p.rows, scratch);
  std::atomic<bool> finite = true;
  workers.for_ranges(p.rows, 8 * rows.length, [&](int64_t first, int64_t end, int /*part*/) {
    if (!(p.rounds ? round_rows : scale_rows)(p, rows, first, end)) finite = false;
  });
  return finite ? std::optional(rows) : std::nullopt;
}

}  // namespace

size_t CompressedProduct::scratch_bytes() const {
  if (!matrix.layout.has_blocks()) return 0;
  return GroupedRows(*this, rounds ? rows : std::min(rows, most_direct_rows)).bytes();
}

void CompressedProduct::operator()(std::byte* scratch, Workers workers) const {
  const CompressedLayout& layout = matrix.layout;
  const std::optional<GroupedRows> grouped = group_rows(*this, scratch, workers);
  const int64_t width = CompressedLayout::width(), abreast = panels_abreast();
  const int64_t height = divide_up(rows, divide_up(rows, block_rows));
  const int64_t strips = divide_up(layout.panels(), abreast);
  const bool widens = !grouped && (layout.has_blocks() || rows > most_direct_rows);
  const auto multiply = [&](int64_t begin, int64_t end, int /*part*/) {
    while (begin < end) {
      const int64_t first_row = begin / strips * height, strip = begin % strips;
      // Results are activated while they are in the cache.
      const int64_t count =
          std::min({end - begin, strips - strip, widens ? 48 / abreast : 2 * block_rows / height});
      const PanelRange range{first_row, std::min(rows, first_row + height), strip * abreast,
                             std::min(layout.panels(), (strip + count) * abreast)};
      if (grouped) {
        (rounds ? multiply_rounded : multiply_scaled)(*this, *grouped, range);
      } else if (widens) {
        multiply_widened(*this, range);
      } else {
        multiply_floats(*this, range);
      }
      if (const int64_t first = range.first_panel * width; activation.kind != Function::identity) {
        activate(activation, c + first_row * layout.columns + first, range.end_row - first_row,
                 std::min(layout.columns, range.end_panel * width) - first, layout.columns);
      }
      begin += count;
    }
  };
  // Weights come from memory, where a byte takes about as long as a unit of work.
  const int64_t cost =
      std::max(gemm_cost(height, layout.depth, abreast * width), abreast * layout.panel_bytes());
  workers.for_ranges(divide_up(rows, height) * strips, cost, multiply, widens ? 24 / abreast : 1);
}

void read_column(const CompressedMatrix& matrix, int64_t column, float* to) {
  constexpr int64_t step = 128;
  const int64_t width = CompressedLayout::width();
  alignas(64) float widened[step * widest];
  for (int64_t first = 0; first < matrix.layout.depth; first += step) {
    const int64_t count = std::min(step, matrix.layout.depth - first);
    widen_panel(matrix, column / width, first, count, 2, widened, width);
    for (int64_t k = 0; k < count; ++k) *to++ = widened[k * width + column % width];
  }
}

}  // namespace forerun::kernels
