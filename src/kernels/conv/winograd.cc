#include "kernels/conv/winograd.h"

#include <algorithm>

#include "core/sizes.h"
#include "kernels/elementwise/activation.h"
#include "kernels/gemm/panel.h"

namespace forerun::kernels {
namespace {

// Of a block: enough tiles that each weight is used often once it is fetched, and few enough that
// their transforms stay in the L2 cache.
constexpr int64_t least_tiles = 12, most_tiles = 30;
constexpr int64_t most_tile_outputs = 16;
constexpr int64_t line_floats = 16;

// A plane is an odd number of cache lines, so that the planes fall into different sets of the L1
// cache.
PointMatrices matrices_for(int64_t rows, int64_t columns) {
  const int64_t row = round_up(columns, panel_kernels().lanes);
  return {nullptr, row, (divide_up(checked_multiply(rows, row), line_floats) | 1) * line_floats};
}

}  // namespace

Winograd::Winograd(WinogradMethod method, const WindowGeometry& window, int64_t batch,
                   ImplicitGemm::Channels channels, Workers workers)
    : tiling_(method, window),
      slices_(tiling_.slices()),
      transforms_(winograd_transforms(method.kind)),
      zeros_(channels.inputs),
      channels_(channels),
      groups_(channels.inputs / channels.group_inputs),
      inputs_(channels.group_inputs),
      depth_(std::ssize(slices_) * inputs_),
      fixed_(method.is_half ? fixed_point_kernels() : nullptr),
      words_(method.is_half ? FixedPointKernels::words(depth_) : depth_),
      layout_(tiling_.points * words_, channels.outputs / groups_, method.is_half ? 0 : inputs_),
      tiles_(batch * tiling_.tiles_per_picture()),
      blocks_(std::max<int64_t>(divide_up(tiles_, most_tiles), 1)) {
  const int threads =
      workers.parts_for(tiles_ * tiling_.points, gemm_cost(0, depth_, channels.outputs) / 2);
  is_shared_ = threads > 1 && groups_ == 1 && tiles_ < least_tiles * threads;
  if (!is_shared_ && groups_ < threads)
    blocks_ = std::min(round_up(blocks_, threads), std::max<int64_t>(tiles_, 1));
  held_ = is_shared_ ? tiles_ : divide_up(tiles_, blocks_);
  // The last vector of each slice is written whole.
  const int64_t written = depth_ - inputs_ + round_up(inputs_, panel_kernels().lanes);
  input_sizes_ = matrices_for(held_, method.is_half ? words_ : written);
  if (method.is_half) staging_ = matrices_for(1, written);
  product_sizes_ = matrices_for(held_, is_shared_ ? channels.outputs : layout_.widest());
}

Winograd::Panel Winograd::panel_at(int64_t index) const {
  const int64_t group = index / layout_.panels();
  Panel panel{layout_.panel(index % layout_.panels()), group};
  panel.columns_before = group * layout_.padded_columns() + panel.first;
  panel.first += group * layout_.columns();
  return panel;
}

// The planes of a panel of plain weights that belong to a slice.
template <class T>
std::array<T*, 9> Winograd::tap_planes(const WinogradTiling::Slice& slice, T* panel,
                                       int64_t plane) const {
  const WindowGeometry& window = tiling_.window;
  const int64_t wide = tiling_.taps[tiling_.across];
  std::array<T*, 9> planes{};
  for (int64_t index = 0; index < tiling_.taps[tiling_.down] * wide; ++index) {
    Position tap = slice.first_tap;
    tap[tiling_.down] += index / wide;
    tap[tiling_.across] += index % wide;
    if (tap[tiling_.across] >= window[tiling_.across].taps) continue;
    planes[index] = panel + ((tap[0] * window[1].taps + tap[1]) * window[2].taps + tap[2]) * plane;
  }
  return planes;
}

void Winograd::transform_weights(const float* packed, int64_t room, float* transformed,
                                 Workers workers) const {
  const auto transform = [&](int64_t begin, int64_t end, int /*part*/) {
    std::vector<float> copy,
        unrounded(fixed_ != nullptr ? tiling_.points * depth_ * layout_.widest() : 0);
    for (int64_t index = begin; index < end; ++index) {
      const Panel panel = panel_at(index);
      const int64_t plane = inputs_ * panel.width, point_plane = depth_ * panel.width;
      const float* from = packed + panel.columns_before * room;
      float* const own = transformed + panel.columns_before * layout_.depth();
      float* to = fixed_ != nullptr ? unrounded.data() : own;
      if (from == to && slices_.size() > 1) {
        copy.assign(from, from + tiling_.window.taps() * plane);
        from = copy.data();
      }
      for (const WinogradTiling::Slice& slice : slices_) {
        transforms_.spread_weights(tap_planes(slice, from, plane).data(), to, point_plane, plane);
        to += plane;
      }
      for (int point = 0; fixed_ != nullptr && point < tiling_.points; ++point)
        fixed_->round_panel(&unrounded[point * point_plane], depth_, panel.width,
                            own + point * words_ * panel.width);
    }
  };
  workers.for_ranges(groups_ * layout_.panels(), layout_.depth() * layout_.widest(), transform);
}

// The floats that the list of tiles takes.
int64_t Winograd::list_count() const {
  return round_up(held_ * static_cast<int64_t>(sizeof(Tile) / sizeof(float)), line_floats);
}

int64_t Winograd::workspace_count() const {
  return list_count() + tiling_.points * (input_sizes_.plane + product_sizes_.plane);
}

// The direct method takes the place of the matrices, once those are done with.
int64_t Winograd::scratch_count() const {
  const int64_t widened = fixed_ != nullptr ? tiling_.points * depth_ * layout_.widest() : 0;
  const int64_t direct =
      tiling_.window.taps() * inputs_ * (layout_.widest() + most_tile_outputs) + widened;
  return is_shared_ ? std::max(staging_count(), direct)
                    : std::max(workspace_count() + staging_count(), list_count() + direct);
}

Winograd::Workspace Winograd::workspace(float* memory) const {
  Workspace space{reinterpret_cast<Tile*>(memory), input_sizes_, product_sizes_};
  space.inputs.data = memory + list_count();
  space.products.data = space.inputs.data + tiling_.points * input_sizes_.plane;
  return space;
}

void Winograd::operator()(const GemmOperands& operands, PartScratch scratch, float* shared,
                          Workers workers) const {
  if (is_shared_) return run_in_phases(operands, scratch, shared, workers);
  workers.for_ranges(groups_ * blocks_, gemm_cost(held_, layout_.depth(), layout_.columns()),
                     [&](int64_t begin, int64_t end, int part) {
                       run_blocks(operands, scratch(part), begin, end);
                     });
}

void Winograd::run_blocks(const GemmOperands& in, float* scratch, int64_t begin,
                          int64_t end) const {
  const Workspace space = workspace(scratch);
  for (; begin < end; ++begin) {
    const int64_t block = begin % blocks_, first = tiles_ * block / blocks_;
    const int64_t group = begin / blocks_;
    const std::span tiles(space.tiles, tiles_ * (block + 1) / blocks_ - first);
    spread(in, group, first, tiles, space.inputs, scratch + workspace_count());
    for (int64_t index = group * layout_.panels(); index < (group + 1) * layout_.panels();
         ++index) {
      const Panel panel = panel_at(index);
      multiply(in, panel, 0, tiling_.points, std::ssize(tiles), space.inputs, space.products);
      transforms_.gather_outputs(tiling_, tiles, space.products, panel, channels_.pitch, in);
    }
    finish(in, group, tiles, space.inputs.data);
  }
}

// With few tiles for each thread, the weights are the larger part, so those are divided.
void Winograd::run_in_phases(const GemmOperands& in, PartScratch scratch, float* shared,
                             Workers workers) const {
  const Workspace space = workspace(shared);
  const int64_t points = tiling_.points, outputs = channels_.outputs;
  const auto products_of = [&](Panel panel, int64_t first_tile) {
    PointMatrices products = space.products.from_row(first_tile);
    products.data += panel.first;
    return products;
  };
  workers.for_ranges(tiles_, 3 * points * depth_, [&](int64_t begin, int64_t end, int part) {
    spread(in, 0, begin, {space.tiles + begin, space.tiles + end}, space.inputs.from_row(begin),
           scratch(part));
  });
  const auto multiply_some = [&](int64_t begin, int64_t end, int /*part*/) {
    for (; begin < end; ++begin) {
      const Panel panel = panel_at(begin / points);
      const auto point = static_cast<int>(begin % points);
      for (int64_t block = 0; block < blocks_; ++block) {
        const int64_t first = tiles_ * block / blocks_;
        multiply(in, panel, point, point + 1, tiles_ * (block + 1) / blocks_ - first,
                 space.inputs.from_row(first), products_of(panel, first));
      }
    }
  };
  workers.for_ranges(layout_.panels() * points, gemm_cost(tiles_, depth_, layout_.widest()),
                     multiply_some);
  workers.for_ranges(tiles_, 3 * points * outputs, [&](int64_t begin, int64_t end, int part) {
    const std::span<const Tile> tiles(space.tiles + begin, space.tiles + end);
    for (int64_t index = 0; index < layout_.panels(); ++index) {
      const Panel panel = panel_at(index);
      transforms_.gather_outputs(tiling_, tiles, products_of(panel, begin), panel, channels_.pitch,
                                 in);
    }
    finish(in, 0, tiles, scratch(part));
  });
}

void Winograd::spread(const GemmOperands& in, int64_t group, int64_t first, std::span<Tile> tiles,
                      PointMatrices to, float* scratch) const {
  tiling_.locate(first, tiles);
  const WinogradTransforms::Picture picture{tiling_,       slices_, in.a + group * inputs_,
                                            zeros_.data(), inputs_, channels_.inputs};
  if (fixed_ == nullptr) return transforms_.spread_inputs(picture, tiles, to);
  for (Tile& tile : tiles) {
    transforms_.spread_inputs(picture, {&tile, 1}, {scratch, staging_.row, staging_.plane});
    fixed_->round_rows(scratch, staging_.plane, tiling_.points, depth_, to.data, to.plane);
    to.data += to.row;
  }
}

void Winograd::multiply(const GemmOperands& in, Panel panel, int first_point, int end_point,
                        int64_t rows, PointMatrices from, PointMatrices to) const {
  int64_t a_rows[most_tiles], c_rows[most_tiles];
  for (int64_t row = 0; row < rows; ++row) {
    a_rows[row] = row * from.row;
    c_rows[row] = row * to.row;
  }
  const Segment whole;
  const int64_t weights = words_ * panel.width;
  PanelProduct product{.a_rows = a_rows,
                       .c_rows = c_rows,
                       .segments = {&whole, 1},
                       .depth = fixed_ != nullptr ? words_ - 1 : depth_,
                       .columns = panel.width,
                       .fold = panel.fold,
                       .upcoming_count = weights};
  for (int point = first_point; point < end_point; ++point) {
    product.a = from.data + point * from.plane;
    product.b = in.b + panel.columns_before * layout_.depth() + point * weights;
    product.c = to.data + point * to.plane;
    product.upcoming = product.b + weights;
    if (fixed_ != nullptr) {
      product.scales = product.upcoming - panel.width;
      fixed_->multiply(product, rows);
    } else {
      multiply_in_stretches(panel_kernels().multiply, product, rows, panel.width);
    }
  }
}

// The plain weights are not kept: recovering them costs a fraction of one tile's products.
void Winograd::recover_weights(const GemmOperands& in, Panel panel, float* scratch) const {
  const int64_t plane = inputs_ * panel.width, point_plane = depth_ * panel.width;
  const float* from = in.b + panel.columns_before * layout_.depth();
  if (fixed_ != nullptr) {
    float* const widened = scratch + tiling_.window.taps() * plane;
    for (int point = 0; point < tiling_.points; ++point)
      fixed_->widen_panel(from + point * words_ * panel.width, depth_, panel.width,
                          widened + point * point_plane);
    from = widened;
  }
  for (const WinogradTiling::Slice& slice : slices_) {
    transforms_.recover_weights(from, point_plane, tap_planes(slice, scratch, plane).data(), plane);
    from += plane;
  }
}

// Computes the tiles that the transforms have left out, and activates all.
void Winograd::finish(const GemmOperands& in, int64_t group, std::span<const Tile> tiles,
                      float* scratch) const {
  const int64_t pitch = channels_.pitch;
  const bool has_direct =
      std::any_of(tiles.begin(), tiles.end(), [](const Tile& tile) { return tile.needs_direct; });
  for (int64_t index = group * layout_.panels();
       has_direct && index < (group + 1) * layout_.panels(); ++index) {
    const Panel panel = panel_at(index);
    const int64_t plane = inputs_ * panel.width;
    recover_weights(in, panel, scratch);
    for (const Tile& tile : tiles) {
      if (!tile.needs_direct) continue;
      convolve_directly(in, tile, panel, scratch, scratch + tiling_.window.taps() * plane);
    }
  }
  if (in.activation.kind == Function::clamp || in.activation.kind == Function::identity) return;
  for (const Tile& tile : tiles) {
    for (int y = 0; y < tile.high; ++y) {
      activate(in.activation,
               in.c + (tile.result + y * tiling_.output_down) * pitch + group * layout_.columns(),
               tile.wide, layout_.columns(), tiling_.output_across * pitch);
    }
  }
}

void Winograd::convolve_directly(const GemmOperands& in, const Tile& tile, Panel panel,
                                 const float* weights, float* windows) const {
  const WindowGeometry& window = tiling_.window;
  const int64_t depth = window.taps() * inputs_;
  const int rows = tile.high * tile.wide;
  const float* picture =
      in.a + tile.picture * window.input_pixels() * channels_.inputs + panel.group * inputs_;
  int64_t a_rows[most_tile_outputs], c_rows[most_tile_outputs];
  std::fill_n(windows, rows * depth, 0.0F);
  for (int row = 0; row < rows; ++row) {
    const int y = row / tile.wide, x = row % tile.wide;
    a_rows[row] = row * depth;
    c_rows[row] =
        (tile.result + y * tiling_.output_down + x * tiling_.output_across) * channels_.pitch;
    for_each_tap(window, tiling_.output(tile, y, x), [&](int64_t tap, int64_t pixel) {
      std::copy_n(picture + pixel * channels_.inputs, inputs_,
                  windows + a_rows[row] + tap * inputs_);
      return true;
    });
  }
  const Segment whole;
  PanelProduct product{windows, a_rows, c_rows, {&whole, 1}, depth, weights};
  aim_at(panel, in, product);
  multiply_in_stretches(panel_kernels().multiply, product, rows, panel.width);
}

}  // namespace forerun::kernels
