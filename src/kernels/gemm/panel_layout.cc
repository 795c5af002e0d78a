#include "kernels/gemm/panel_layout.h"

#include <cstring>
#include <vector>

#include "kernels/elementwise/block.h"
#include "kernels/gemm/panel.h"
#include "kernels/movement/copy.h"
#include "platform/file_pages.h"

namespace forerun::kernels {
namespace {

// A large matrix would otherwise be in memory twice by the time that it is packed.
constexpr int64_t most_held_floats = 16 << 20;

// Multiplies `rows` rows of a panel by the scales of their columns.
void scale_rows(PanelLayout::Panel panel, const float* scales, int64_t rows, float* packed) {
  const int64_t fold = std::max<int64_t>(panel.fold, 1);
  std::vector<float> repeated;
  for (int64_t at = 0; fold > 1 && at < panel.columns * fold; ++at) {
    repeated.push_back(scales[at / fold]);
  }
  auto* first = reinterpret_cast<std::byte*>(packed);
  const auto* factors = reinterpret_cast<const std::byte*>(fold > 1 ? repeated.data() : scales);
  const auto row_bytes = static_cast<int64_t>(panel.width * fold * sizeof(float));
  vector_kernel(Function::multiply, DType::float32)(
      {{{{first, row_bytes}, {factors}}}, first, row_bytes, rows / fold, panel.columns * fold});
}

}  // namespace

PanelLayout::PanelLayout(int64_t depth, int64_t columns, int64_t run)
    : depth_(depth), columns_(columns) {
  const bool fills_lanes =
      panel_kernels().folds ? columns > 2 && run % 4 == 0 : columns >= panel_kernels().lanes / 2;
  if (run > 0 && columns > 0 && columns <= 4 && !fills_lanes) {
    width_ = 1;
    panels_ = columns;
    last_ = {columns - 1, 1, 1, PanelProduct::lengthwise};
  } else {
    cut(run);
  }
}

PanelLayout PanelLayout::of_whole_runs(int64_t depth, int64_t columns, int64_t run) {
  const int64_t lanes = panel_kernels().lanes;
  const bool is_better_lengthwise = columns * divide_up(run, lanes) < divide_up(run, 4);
  if (!panel_kernels().folds || is_better_lengthwise) return {depth, columns, 1};
  PanelLayout layout;
  layout.depth_ = depth;
  layout.columns_ = columns;
  layout.whole_run_ = run;
  layout.cut(run);
  return layout;
}

PanelLayout PanelLayout::of_pairs(int64_t depth, int64_t columns) {
  PanelLayout layout(depth, columns);
  const int64_t lanes = panel_kernels().lanes, padded = round_up(columns, lanes);
  if (layout.width_ <= 2 * lanes) return layout;
  layout.width_ = 2 * lanes;
  layout.panels_ = padded / layout.width_;
  const int64_t first = (layout.panels_ - 1) * layout.width_;
  layout.last_ = {first, columns - first, padded - first};
  return layout;
}

PanelLayout PanelLayout::of_halves(int64_t depth, int64_t columns, bool may_fold) {
  PanelLayout layout;
  layout.halves_ = depth;
  layout.depth_ = round_up(depth, 8) / 2;
  layout.columns_ = columns;
  layout.cut(may_fold ? 4 : 0);
  return layout;
}

void PanelLayout::cut(int64_t run) {
  const PanelKernels& kernels = panel_kernels();
  const int64_t columns = columns_;
  const int64_t lanes = kernels.lanes, half = lanes / 2, spare = (columns - 1) % lanes + 1;
  const int64_t folded = columns <= lanes ? columns : lanes + spare;
  // The fold that multiplies the fewest lanes. One whole vector is folded too, as it would spend a
  // load of A on each multiply-add.
  const auto lanes_of = [&](int64_t fold) {
    return round_up(run, fold) * round_up(folded, lanes / fold);
  };
  int64_t fold = 1;
  if (kernels.folds && run > 0 && columns > 0 &&
      (columns <= lanes || (spare <= half && columns < 8 * lanes))) {
    for (const int64_t each : {2, 4}) {
      const bool fits = (run % each == 0 || whole_run_ > 0) && folded * each <= 3 * lanes;
      if (fits && lanes_of(each) <= lanes_of(fold)) fold = each;
    }
  }
  const int64_t plain = round_up(columns - (fold > 1 ? folded : 0), lanes);
  panels_ = divide_up(plain, kernels.most_columns);
  width_ = panels_ == 0 ? 0 : round_up(divide_up(plain, panels_), lanes);
  if (fold > 1) {
    last_ = {plain, folded, round_up(folded, lanes / fold), fold};
    ++panels_;
  } else if (panels_ > 0) {
    const int64_t first = (panels_ - 1) * width_;
    last_ = {first, columns - first, plain - first};
  }
  checked_multiply(depth_, last_.first + last_.width);
}

void PanelLayout::pack(const Source& source, float* packed, Workers workers, int64_t room) const {
  if (!is_half()) return pack_words(source, packed, workers, std::max(room, depth_));
  workers.for_shares(panels_, halves_ * widest(), [&](int64_t index, int64_t end, int /*part*/) {
    std::vector<float> floats(2 * depth_ * widest());
    for (; index < end; ++index) pack_halves(source, panel(index), floats.data(), packed);
  });
}

// By way of a panel of floats that is not folded.
void PanelLayout::pack_halves(const Source& source, Panel one, float* floats, float* packed) const {
  PanelLayout plain;
  plain.depth_ = halves_;
  plain.pack_run(source, {one.first, one.columns, one.width}, 1, floats, halves_);
  std::fill(floats + halves_ * one.width, floats + 2 * depth_ * one.width, 0.0F);
  packed += one.first * depth_;
  half_kernels()->pair_rows(floats, one.width, 2 * depth_, one.width,
                            one.fold == 1 ? packed : floats);
  if (one.fold > 1)
    pack_run({floats, one.width, 1}, {0, one.columns, one.width, one.fold}, 1, packed, depth_);
}

void PanelLayout::pack_words(const Source& source, float* packed, Workers workers,
                             int64_t room) const {
  if (depth_ == 0) return;
  if (needs_whole_runs()) pack_whole_runs(source, packed + last_.first * room);
  workers.for_shares(
      panels_ - (needs_whole_runs() ? 1 : 0), depth_ * widest(),
      [&](int64_t begin, int64_t end, int /*part*/) {
        while (begin < end) {
          const Panel one = panel(begin);
          int64_t count = 1;
          while (begin + count < std::min(end, panels_ - 1) &&
                 panel(begin + count).width == one.width &&
                 (source.column_stride == 1 || count * one.width * depth_ < most_held_floats))
            ++count;
          pack_run(source, one, count, packed + one.first * room, room);
          begin += count;
        }
      });
}

void PanelLayout::pack_whole_runs(const Source& source, float* packed) const {
  const auto [first, columns, width, fold] = last_;
  std::fill_n(packed, last_depth() * width, 0.0F);
  for (int64_t k = 0; k < depth_; ++k) {
    const int64_t row = k / whole_run_ * round_up(whole_run_, fold) + k % whole_run_;
    float* to = packed + (row - row % fold) * width + row % fold;
    for (int64_t n = first; n < first + columns; ++n, to += fold) {
      *to = source.data[k * source.depth_stride + n * source.column_stride];
      if (source.scales != nullptr) *to *= source.scales[n];
    }
  }
}

// Packs `count` equal panels. Dense rows go a band at a time, so that the source is read in order
// and is scaled while it is in the cache.
void PanelLayout::pack_run(const Source& source, Panel one, int64_t count, float* packed,
                           int64_t room) const {
  constexpr int64_t band_floats = 16 << 10, row_unit = 16;
  const auto [from, depth_stride, column_stride, scales, owner] = source;
  const int64_t fold = std::max<int64_t>(one.fold, 1);
  // Reading a part of a dense row brings in the pages around it.
  const int64_t row_floats = std::max(count * one.width, depth_stride);
  const int64_t dense_rows =
      std::min(divide_up(band_floats, count * one.width), divide_up(most_held_floats, row_floats));
  const int64_t band = column_stride == 1 ? round_up(dense_rows, row_unit) : depth_;
  if (one.columns < one.width) std::memset(packed, 0, depth_ * one.width * sizeof(float));
  for (int64_t row = 0, held = 0; row < depth_; row += band) {
    const int64_t rows = std::min(band, depth_ - row);
    float* to = packed + row * one.width;
    const CopyAxis axes[] = {{count, one.width * column_stride, one.width * room},
                             {rows / fold, fold * depth_stride, fold * one.width},
                             {one.columns, column_stride, fold},
                             {fold, depth_stride, 1}};
    StridedCopy(sizeof(float), axes)(from + row * depth_stride + one.first * column_stride, to);
    for (int64_t index = 0; scales != nullptr && index < count; ++index) {
      scale_rows(one, scales + one.first + index * one.width, rows, to + index * one.width * room);
    }
    held += rows * row_floats;
    if (owner != nullptr && held >= most_held_floats) {
      FilePages::release(*owner);
      held = 0;
    }
  }
}

}  // namespace forerun::kernels
