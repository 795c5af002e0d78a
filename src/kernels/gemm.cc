#include "kernels/gemm.h"

#include <cstring>
#include <type_traits>

#include "core/sizes.h"
#include "core/visit_dtype.h"
#include "kernels/activation.h"
#include "kernels/copy.h"
#include "kernels/panel.h"

namespace forerun::kernels {
namespace {

// So many rows go through each panel in turn. They and their results stay in the L2 cache, and the
// panel is read often enough to hide the fetching of the next.
constexpr int64_t block_rows = 192;
// Threads divide the rows in multiples of this, which suits every height of tile.
constexpr int64_t row_group = 24;
// Weights of more floats than this are not expected to be in the L2 cache.
constexpr int64_t cached_floats = 32 * 1024;

struct Rectangle {
  int64_t first_row, end_row, first_panel, end_panel;
};

void multiply(const Sweep& sweep, const PanelLayout& layout, const GemmOperands& in,
              Rectangle part) {
  const PanelKernels& kernels = panel_kernels();
  int64_t a_rows[block_rows], c_rows[block_rows];
  PanelProduct product{in.a, a_rows, c_rows, sweep.segments, sweep.depth};
  Function activation = in.activation;
  if (activation.kind == Function::clamp) {
    product.low = activation.alpha;
    product.high = activation.beta;
    activation = {};
  }
  const bool lone_row = sweep.rows() == 1;
  const int64_t c_stride = sweep.axes[3].c_stride;

  for (int64_t row = part.first_row; row < part.end_row;) {
    // The last two blocks share what is left, so that neither is tiny.
    const int64_t left = part.end_row - row;
    const int64_t rows = left <= block_rows      ? left
                         : left < 2 * block_rows ? round_up(left / 2, row_group)
                                                 : block_rows;
    sweep.locate(row, rows, a_rows, c_rows);
    for (int64_t index = part.first_panel; index < part.end_panel; ++index) {
      const PanelLayout::Panel panel = layout.panel(index);
      product.b = in.b + panel.first * layout.depth();
      product.fold = panel.fold;
      product.columns = panel.columns;
      product.bias = in.bias != nullptr ? in.bias + panel.first : nullptr;
      product.residual = in.residual != nullptr ? in.residual + panel.first : nullptr;
      product.c = in.c + panel.first;
      // A model's weights lie in the order of their use, so the next layer's follow the last panel.
      const bool comes_back = index + 1 == part.end_panel && rows < left;
      product.upcoming_count = panel.width * layout.depth();
      product.upcoming = !comes_back ? product.b + product.upcoming_count
                                     : in.b + layout.panel(part.first_panel).first * layout.depth();
      if (row > part.first_row && layout.count() <= cached_floats) product.upcoming = nullptr;
      lone_row ? kernels.multiply_row(product) : kernels.multiply(product, rows);

      if (activation.kind == Function::identity) continue;
      for (int64_t first = 0, end = 1; first < rows; first = end++) {
        while (end < rows && c_rows[end] == c_rows[end - 1] + c_stride) ++end;
        activate(activation, product.c + c_rows[first], end - first, panel.columns, c_stride);
      }
    }
    row += rows;
  }
}

template <class T>
void plain_rows(const Sweep& sweep, int64_t columns, const PlainGemmOperands& in, int64_t begin,
                int64_t end) {
  // Unsigned arithmetic wraps, where signed would be undefined.
  using Wide = std::conditional_t<std::is_integral_v<T>,
                                  std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>, double>;
  const auto* bias = static_cast<const T*>(in.bias);
  for (int64_t row = begin; row < end; ++row) {
    int64_t a_row = 0, c_row = 0;
    sweep.locate(row, 1, &a_row, &c_row);
    T* __restrict c = static_cast<T*>(in.c) + c_row;
    for (int64_t n = 0; n < columns; ++n) c[n] = bias != nullptr ? bias[n] : T{};
    for (const Segment& segment : sweep.segments) {
      for (int64_t k = 0; k < sweep.depth; ++k) {
        const auto x = static_cast<Wide>(static_cast<const T*>(in.a)[a_row + segment.a + k]);
        const T* b = static_cast<const T*>(in.b) + (segment.b + k) * in.depth_stride;
        for (int64_t n = 0; n < columns; ++n) {
          c[n] = static_cast<T>(static_cast<Wide>(c[n]) +
                                x * static_cast<Wide>(b[n * in.column_stride]));
        }
      }
    }
  }
}

}  // namespace

PanelLayout::PanelLayout(int64_t depth, int64_t columns, int64_t run)
    : depth_(depth), columns_(columns) {
  const PanelKernels& kernels = panel_kernels();
  const int64_t lanes = kernels.lanes, half = lanes / 2, spare = (columns - 1) % lanes + 1;
  // One whole vector is folded too, as it would spend a load of A on each multiply-add.
  const bool folds = kernels.folds && run % 2 == 0 && columns > 0 &&
                     (columns <= lanes || (spare <= half && columns < 8 * lanes));
  const int64_t folded = !folds ? 0 : columns <= lanes ? columns : lanes + spare;
  const int64_t plain = round_up(columns - folded, lanes);
  panels_ = divide_up(plain, kernels.most_columns);
  width_ = panels_ == 0 ? 0 : round_up(divide_up(plain, panels_), lanes);
  if (folds) {
    const int64_t fold = columns <= half && run % 4 == 0 ? 4 : 2;
    last_ = {plain, folded, round_up(folded, lanes / fold), fold};
    ++panels_;
  } else if (panels_ > 0) {
    const int64_t first = (panels_ - 1) * width_;
    last_ = {first, columns - first, plain - first};
  }
  checked_multiply(depth_, last_.first + last_.width);
}

void PanelLayout::pack(const float* from, int64_t depth_stride, int64_t column_stride,
                       float* packed, Workers workers) const {
  if (depth_ == 0) return;
  workers.for_ranges(panels_, depth_ * widest(), [&](int64_t begin, int64_t end, int /*part*/) {
    while (begin < end) {
      // One copy takes a run of equal panels, so that it can read the source in order.
      const Panel one = panel(begin);
      int64_t count = 1;
      while (begin + count < std::min(end, panels_ - 1) && panel(begin + count).width == one.width)
        ++count;
      float* to = packed + one.first * depth_;
      if (one.columns < one.width) std::memset(to, 0, depth_ * one.width * sizeof(float));
      const CopyAxis axes[] = {{count, one.width * column_stride, one.width * depth_},
                               {depth_ / one.fold, one.fold * depth_stride, one.fold * one.width},
                               {one.columns, column_stride, one.fold},
                               {one.fold, depth_stride, 1}};
      StridedCopy(sizeof(float), axes)(from + one.first * column_stride, to);
      begin += count;
    }
  });
}

void gemm(const Sweep& sweep, const PanelLayout& layout, const GemmOperands& operands,
          Workers workers) {
  const int64_t rows = sweep.rows(), panels = layout.panels();
  const int parts =
      workers.parts_for(std::max<int64_t>(rows / 6, 1) * panels,
                        gemm_cost(rows, sweep.total_depth(), layout.columns()) /
                            std::max<int64_t>(std::max<int64_t>(rows / 6, 1) * panels, 1));
  if (parts == 1) return multiply(sweep, layout, operands, {0, rows, 0, panels});

  // Threads divide the larger operand, so that each reads only its share of it.
  if (rows >= layout.columns() && rows >= 6 * parts) {
    const int64_t unit = rows >= 8 * row_group * parts ? row_group : 1,
                  units = divide_up(rows, unit);
    Workers::run_parts(parts, [&](int part) {
      const int64_t end = std::min(rows, units * (part + 1) / parts * unit);
      multiply(sweep, layout, operands, {units * part / parts * unit, end, 0, panels});
    });
    return;
  }
  // A share is a range of (panel, row) in that order: whole panels, with part of one at each end.
  const int64_t unit = rows < 12 ? rows : 1, units = rows / unit * panels;
  Workers::run_parts(parts, [&](int part) {
    int64_t at = units * part / parts * unit;
    for (const int64_t end = units * (part + 1) / parts * unit; at < end;) {
      const int64_t panel = at / rows, first_row = at % rows;
      const int64_t whole = first_row == 0 ? (end - at) / rows : 0;
      const int64_t end_row = whole > 0 ? rows : std::min(rows, first_row + end - at);
      multiply(sweep, layout, operands,
               {first_row, end_row, panel, panel + std::max<int64_t>(whole, 1)});
      at += whole > 0 ? whole * rows : end_row - first_row;
    }
  });
}

void gemm_rows(const Sweep& sweep, const PanelLayout& layout, const GemmOperands& operands,
               int64_t first_row, int64_t end_row) {
  multiply(sweep, layout, operands, {first_row, end_row, 0, layout.panels()});
}

void plain_gemm(const Sweep& sweep, int64_t columns, const PlainGemmOperands& operands,
                Workers workers) {
  const auto rows = visit_dtype(operands.dtype, []<class T>(T) { return &plain_rows<T>; });
  workers.for_ranges(sweep.rows(), 4 * sweep.total_depth() * columns,
                     [&](int64_t begin, int64_t end, int /*part*/) {
                       rows(sweep, columns, operands, begin, end);
                     });
}

}  // namespace forerun::kernels
