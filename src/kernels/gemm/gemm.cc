#include "kernels/gemm/gemm.h"

#include <cmath>
#include <span>

#include "core/sizes.h"
#include "kernels/elementwise/activation.h"
#include "kernels/gemm/half_stretches.h"
#include "kernels/gemm/paired.h"
#include "kernels/gemm/panel.h"
#include "kernels/gemm/skip_zeros.h"

namespace forerun::kernels {
namespace {

// The usual height of a register tile.
constexpr int64_t tile_rows = 6;
// Threads divide the rows in multiples of this, which suits every height of tile.
constexpr int64_t row_group = 24;

struct Rectangle {
  int64_t first_row, end_row, first_panel, end_panel;
};

// Rows of A as bfloat16 take at most this many pairs of the stack.
constexpr int64_t narrowed_pairs = 96 * longest_sum;

// Activates the results of some rows panel by panel, as they are complete.
class Activator {
 public:
  Activator(const GemmOperands& in, std::span<const int64_t> rows, int64_t stride,
            int64_t end_column)
      : in_(in), rows_(rows), stride_(stride), end_column_(end_column) {}

  void operator()(PanelLayout::Panel panel) {
    // Results wait in the cache until their rows are so long.
    constexpr int64_t least_columns = 192;
    const Function& function = in_.activation;
    if (function.kind == Function::clamp || function.kind == Function::identity) return;
    const int64_t end = panel.first + panel.columns, count = std::ssize(rows_);
    waiting_ += panel.columns;
    if (waiting_ < least_columns && end < end_column_) return;
    const int64_t columns = std::exchange(waiting_, 0);
    float* const c = in_.c + end - columns;
    if (rows_.back() - rows_[0] == (count - 1) * stride_)
      return activate(function, c + rows_[0], count, columns, stride_);
    for (const int64_t row : rows_) activate(function, c + row, 1, columns, stride_);
  }

 private:
  const GemmOperands& in_;
  std::span<const int64_t> rows_;
  int64_t stride_, end_column_, waiting_ = 0;
};

// The end of the panels that can be taken side by side, to skip zeros.
int64_t end_of_abreast(const PanelProduct& product, int64_t rows, const PanelLayout& layout,
                       Rectangle part) {
  constexpr int64_t least_rows = 12, least_depth = 32;
  if (rows < least_rows || product.depth < least_depth || product.segments.empty()) return 0;
  const auto is_whole = [&](PanelLayout::Panel panel) {
    return panel.columns == panel_kernels().most_columns && panel.fold == 1;
  };
  int64_t end = part.end_panel;
  while (end > part.first_panel && !is_whole(layout.panel(end - 1))) --end;
  return ZeroSkipping::pays(0, end - part.first_panel) ? end : 0;
}

// Takes the rows of `product` through the panels of `part`. Other rows follow if it `comes_back`.
void multiply_panels(decltype(PanelKernels::multiply) kernel, PanelProduct& product, int64_t rows,
                     const PanelLayout& layout, const GemmOperands& in, Rectangle part,
                     bool comes_back, bool is_cached, Activator& activator) {
  const ZeroSkipping& skipping = zero_skipping();
  const int64_t abreast_end =
      in.shortcuts.skips_zeros ? end_of_abreast(product, rows, layout, part) : 0;
  const std::span<const Segment> segments = product.segments;
  const int64_t first_row = segments.empty() ? 0 : segments.front().b,
                end_row = segments.empty() ? 0 : segments.back().b + product.depth;
  const float density = abreast_end > 0 ? skipping.density(product, rows) : 1;
  for (int64_t index = part.first_panel; index < part.end_panel;) {
    const int64_t left = abreast_end - index;
    const int64_t abreast = left > 0 ? divide_up(left, divide_up(left, skipping.most_panels)) : 0;
    const bool skips = abreast > 0 && ZeroSkipping::pays(density, abreast);
    const int64_t taken = skips ? abreast : 1;
    PanelLayout::Panel panel = layout.panel(index);
    panel.columns *= taken;
    index += taken;
    product.b = in.b + panel.first * layout.depth();
    aim_at(panel, in, product);
    // A model's weights lie in the order of their use, so the next layer's follow the last panel.
    product.panel_stride = panel.width * layout.depth();
    const float* const next = comes_back && index == part.end_panel
                                  ? in.b + layout.panel(part.first_panel).first * layout.depth()
                                  : product.b + taken * product.panel_stride;
    product.upcoming = is_cached ? nullptr : next + first_row * panel.width;
    product.upcoming_count = (end_row - first_row) * panel.width;
    multiply_in_stretches(skips ? skipping.multiply : kernel, product, rows, panel.width);
    activator(panel);
  }
}

bool takes_pairs(const GemmIndexing& indexing, const PanelLayout& layout, const GemmOperands& in) {
  // Segments are joined unless taps are left out between them.
  const int64_t depth = indexing.total_depth() == layout.depth() ? layout.depth() : indexing.depth;
  return in.shortcuts.pairs && !indexing.segments.empty() &&
         pairing_pays(indexing.rows(), depth, layout.columns());
}

// Pairs round differently, so all rows take them or none, however threads divide the rows.
GemmOperands settle_shortcuts(const GemmIndexing& indexing, const PanelLayout& layout,
                              GemmOperands in) {
  if (!in.shortcuts.depend_on_data() || !takes_pairs(indexing, layout, in)) return in;
  constexpr int64_t samples = 16;
  int64_t a_rows[samples], c_row = 0;
  for (int64_t i = 0; i < samples; ++i)
    indexing.locate(indexing.rows() * (2 * i + 1) / (2 * samples), 1, a_rows + i, &c_row);
  const PanelProduct sample{in.a, a_rows, nullptr, indexing.segments, indexing.depth};
  const int64_t abreast =
      std::min(zero_skipping().most_panels,
               end_of_abreast(sample, samples, layout, {0, 0, 0, layout.panels()}));
  in.shortcuts.skips_zeros =
      abreast > 0 &&
      ZeroSkipping::pays(zero_skipping().density(sample, samples), abreast,
                         paired_cycles(indexing.rows(), indexing.total_depth(), layout.columns()));
  in.shortcuts.pairs = !in.shortcuts.skips_zeros;
  return in;
}

void multiply_in_pairs(PanelProduct& product, int64_t rows, const PanelLayout& layout,
                       const GemmOperands& in, Rectangle part, Activator& activator) {
  const auto locate = [&](int64_t index, int64_t row) {
    if (index == layout.panels()) return in.b + layout.count();
    const PanelLayout::Panel panel = layout.panel(index);
    return in.b + panel.first * layout.depth() + row * panel.width;
  };
  const auto read = [&](int64_t index, int64_t row, int64_t /*count*/, float* /*room*/) {
    return locate(index, row);
  };
  const auto panel = [&](int64_t index) { return layout.panel(index); };
  aim_at(layout.panel(0), in, product);
  multiply_paired(product, rows, {balanced_size, panel, read, locate}, part.first_panel,
                  part.end_panel, [&](int64_t index) { activator(layout.panel(index)); });
}

// Calls `multiply` for blocks of rows, with a product that is not yet aimed at a panel. Other rows
// follow if it `comes_back`.
void for_each_block(
    const GemmIndexing& indexing, const GemmOperands& in, Rectangle part, int64_t most_rows,
    FunctionRef<void(PanelProduct&, int64_t rows, bool is_first, bool comes_back)> multiply) {
  int64_t a_rows[block_rows], c_rows[block_rows];
  for (int64_t row = part.first_row; row < part.end_row;) {
    // The last two blocks share what is left, so that neither is tiny.
    const int64_t left = part.end_row - row;
    const int64_t rows = left <= most_rows      ? left
                         : left < 2 * most_rows ? round_up(left / 2, row_group)
                                                : most_rows;
    indexing.locate(row, rows, a_rows, c_rows);
    PanelProduct product{in.a, a_rows, c_rows, indexing.segments, indexing.depth};
    multiply(product, rows, row == part.first_row, rows < left);
    row += rows;
  }
}

// Takes one block of rows through the panels.
void multiply_block(const PanelKernels& kernels, const GemmIndexing& indexing,
                    const PanelLayout& layout, const GemmOperands& in, Rectangle part,
                    PanelProduct& product, int64_t rows, bool is_first, bool comes_back) {
  const PanelLayout::Panel last = layout.panel(part.end_panel - 1);
  Activator activator(in, std::span(product.c_rows, rows), indexing.axes[3].c_stride,
                      last.first + last.columns);
  if (takes_pairs(indexing, layout, in))
    return multiply_in_pairs(product, rows, layout, in, part, activator);
  const bool stays_cached = 4 * layout.count() * int64_t{sizeof(float)} <= level2_block();
  multiply_panels(indexing.rows() == 1 ? kernels.multiply_row : kernels.multiply, product, rows,
                  layout, in, part, comes_back, stays_cached && !is_first, activator);
}

// Each block of rows is rounded and multiplied a stretch at a time.
[[gnu::noinline]] void multiply_halves(const GemmIndexing& indexing, const PanelLayout& layout,
                                       const GemmOperands& in, Rectangle part) {
  alignas(64) float narrowed[narrowed_pairs];
  const HalfStretches all(indexing.segments, indexing.depth);
  const int64_t most_rows =
      std::min(block_rows, narrowed_pairs / all.most_pairs() / row_group * row_group);
  int64_t starts[block_rows];
  for (int64_t row = 0; row < std::min(most_rows, part.end_row - part.first_row); ++row)
    starts[row] = row * all.most_pairs();
  for_each_block(indexing, in, part, most_rows,
                 [&](const PanelProduct& whole, int64_t rows, bool is_first, bool comes_back) {
                   GemmOperands own = in;
                   HalfStretches stretches = all;
                   do {
                     const auto [segment, pairs] = stretches.narrow_next(whole, rows, narrowed);
                     PanelProduct product{narrowed, starts, whole.c_rows, {&segment, 1}, pairs};
                     own.activation = stretches.is_done() ? in.activation : Function();
                     multiply_block(*half_kernels(), indexing, layout, own, part, product, rows,
                                    is_first, comes_back || !stretches.is_done());
                     own.bias = nullptr;
                     own.residual = in.c;
                   } while (!stretches.is_done());
                 });
}

void multiply(const GemmIndexing& indexing, const PanelLayout& layout, const GemmOperands& in,
              Rectangle part) {
  if (part.first_panel == part.end_panel) return;
  if (layout.is_half()) return multiply_halves(indexing, layout, in, part);
  for_each_block(indexing, in, part, block_rows,
                 [&](PanelProduct& product, int64_t rows, bool is_first, bool comes_back) {
                   multiply_block(panel_kernels(), indexing, layout, in, part, product, rows,
                                  is_first, comes_back);
                 });
}

// For pairs. A part prepares each of its rows and each of its columns, so it must have many of
// both.
void multiply_in_rectangles(const GemmIndexing& indexing, const PanelLayout& layout,
                            const GemmOperands& in, int parts) {
  constexpr int64_t least_rows = 32;
  const int64_t rows = indexing.rows(), panels = layout.panels();
  int bands = static_cast<int>(std::min<int64_t>(parts, rows / least_rows));
  while (parts % bands != 0) --bands;
  Workers::run_parts(parts, [&, across = parts / bands](int part) {
    const int64_t band = part / across, column = part % across;
    multiply(indexing, layout, in,
             {rows * band / bands, rows * (band + 1) / bands, panels * column / across,
              panels * (column + 1) / across});
  });
}

}  // namespace

void aim_at(PanelLayout::Panel panel, const GemmOperands& operands, PanelProduct& product) {
  product.fold = panel.fold;
  product.bias = operands.bias;
  product.residual = operands.residual;
  product.scales = operands.shortcuts.scales;
  product.c = operands.c;
  product.take_columns(panel.first, panel.columns);
  if (operands.activation.kind == Function::clamp) {
    product.low = operands.activation.alpha;
    product.high = operands.activation.beta;
  }
}

void multiply_in_stretches(decltype(PanelKernels::multiply) kernel, const PanelProduct& whole,
                           int64_t rows, int64_t width) {
  const int64_t segments = std::ssize(whole.segments);
  if (segments * whole.depth <= longest_sum) return kernel(whole, rows);
  const int64_t depth = round_up(divide_up(whole.depth, divide_up(whole.depth, longest_sum)), 4);
  const int64_t run = std::max<int64_t>(longest_sum / whole.depth, 1);
  for (int64_t first = 0; first < segments; first += run) {
    for (int64_t k = 0; k < whole.depth; k += depth) {
      PanelProduct part = whole;
      part.a += k;
      part.b += k * width;
      part.depth = std::min(depth, whole.depth - k);
      part.segments = whole.segments.subspan(first, std::min(run, segments - first));
      const bool is_last = first + run >= segments && k + depth >= whole.depth;
      part.take_stretch(first + k == 0, is_last);
      part.upcoming_count = part.depth * std::ssize(part.segments) * width;
      if (!is_last) part.upcoming = part.b + part.segments[0].b * width + part.upcoming_count;
      kernel(part, rows);
    }
  }
}

void gemm(const GemmIndexing& indexing, const PanelLayout& layout, const GemmOperands& given,
          Workers workers) {
  const GemmOperands operands = settle_shortcuts(indexing, layout, given);
  const int64_t rows = indexing.rows(), panels = layout.panels();
  const int64_t cost = gemm_cost(rows, indexing.total_depth(), layout.columns());
  const int64_t tiles = std::max<int64_t>(rows / tile_rows, 1) * std::max<int64_t>(panels, 1);
  const int parts = workers.parts_for(tiles, cost / tiles);
  if (parts == 1) return multiply(indexing, layout, operands, {0, rows, 0, panels});
  if (takes_pairs(indexing, layout, operands) && rows < block_rows * parts)
    return multiply_in_rectangles(indexing, layout, operands, parts);

  // With rows divided, each thread reads all of B, which is fetched ahead, and mostly reads rows
  // that it wrote itself. That is best unless B is much the larger.
  const int64_t activations = rows * (indexing.depth + layout.columns());
  if (rows >= tile_rows * parts &&
      (rows >= 2 * row_group * parts || layout.count() <= 4 * activations)) {
    const int64_t unit = rows >= 8 * row_group * parts ? row_group : 1;
    const int64_t units = divide_up(rows, unit);
    const auto multiply_rows = [&](int64_t begin, int64_t end, int /*part*/) {
      multiply(indexing, layout, operands, {begin * unit, std::min(rows, end * unit), 0, panels});
    };
    return workers.for_ranges(units, divide_up(cost, units), multiply_rows, block_rows / unit);
  }
  // A range is of (panel, group of rows) in that order: whole panels, with part of one at each end.
  const int64_t groups = tiles / panels;
  const auto multiply_range = [&](int64_t at, int64_t end, int /*part*/) {
    while (at < end) {
      const int64_t panel = at / groups, first = at % groups;
      const int64_t whole = first == 0 ? (end - at) / groups : 0;
      const int64_t last = std::min(groups, first + end - at);
      const auto row_of = [&](int64_t group) { return group == groups ? rows : group * tile_rows; };
      multiply(indexing, layout, operands,
               {row_of(first), row_of(last), panel, panel + std::max<int64_t>(whole, 1)});
      at += whole > 0 ? whole * groups : last - first;
    }
  };
  const int64_t least_panels = operands.shortcuts.skips_zeros ? zero_skipping().most_panels : 2;
  workers.for_ranges(tiles, cost / tiles, multiply_range, least_panels * groups);
}

void grouped_gemm(const GemmIndexing& indexing, const PanelLayout& layout,
                  const GemmOperands& operands, int64_t groups, int64_t inputs, Workers workers) {
  const auto of_group = [&](int64_t group) {
    const auto columns = [&](auto* all) {
      return all != nullptr ? all + group * layout.columns() : all;
    };
    return GemmOperands{operands.a + group * inputs,
                        operands.b + group * layout.count(),
                        columns(operands.bias),
                        columns(operands.residual),
                        columns(operands.c),
                        operands.activation,
                        {operands.shortcuts.skips_zeros, operands.shortcuts.pairs,
                         columns(operands.shortcuts.scales)}};
  };
  // Narrow groups share lines of the cache, so a block of rows goes through all of them.
  const int64_t rows = indexing.rows(),
                blocks = divide_up(rows, 2 * row_group * (layout.panels() == 1 ? 1 : 4));
  if (groups == 1 || operands.shortcuts.depend_on_data() ||
      blocks * groups < 4 * int64_t{workers.count()}) {
    for (int64_t group = 0; group < groups; ++group)
      gemm(indexing, layout, of_group(group), workers);
    return;
  }
  workers.for_ranges(blocks * groups,
                     gemm_cost(rows / blocks, indexing.total_depth(), layout.columns()),
                     [&](int64_t at, int64_t end, int /*part*/) {
                       for (; at < end; ++at) {
                         const int64_t block = at / groups;
                         gemm_rows(indexing, layout, of_group(at % groups), rows * block / blocks,
                                   rows * (block + 1) / blocks);
                       }
                     });
}

void gemm_rows(const GemmIndexing& indexing, const PanelLayout& layout,
               const GemmOperands& operands, int64_t first_row, int64_t end_row) {
  multiply(indexing, layout, operands, {first_row, end_row, 0, layout.panels()});
}

}  // namespace forerun::kernels
