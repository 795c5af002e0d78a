// Operators that read an image between its pixels, at places that come as data.
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/einsum.h"
#include "import/common/lookup.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"
#include "import/onnx/ops/window.h"

namespace forerun::import::onnx {
namespace {

// One of the pixels that a sample mixes: its coordinate on one axis, or its index over several.
struct Tap {
  Value place;
  Value weight;
};
using Taps = std::vector<Tap>;

Taps nearest_taps(Value position) {
  return {{map(Function::round, position), full_like(position, 1)}};
}

Taps linear_taps(Value position) {
  const Value first = map(Function::floor, position);
  const Value fraction = position - first;
  return {{first, 1 - fraction}, {first + 1, fraction}};
}

// Keys' kernel, with a = -0.75.
Taps cubic_taps(Value position) {
  constexpr double a = -0.75;
  const auto near = [](Value d) { return ((a + 2) * d - (a + 3)) * d * d + 1; };
  const auto far = [](Value d) { return (((d - 5) * d + 8) * d - 4) * a; };
  const Value first = map(Function::floor, position);
  const Value t = position - first;
  return {
      {first - 1, far(t + 1)}, {first, near(t)}, {first + 1, near(1 - t)}, {first + 2, far(2 - t)}};
}

// What lies beyond the image.
enum class Border : uint8_t { zeros, edge, mirror_at_edges, mirror_at_centers };

// The taps with their places inside [0, last], as int64.
Taps confine(Taps taps, Value last, Border border) {
  for (auto& [place, weight] : taps) {
    if (border == Border::zeros) {
      weight = select(greater_equal(place, 0) & less_equal(place, last), weight, 0);
    } else if (border != Border::edge) {
      const Value turn = border == Border::mirror_at_edges ? last * 2 + 1 : last * 2;
      const Value period = border == Border::mirror_at_edges ? turn + 1 : maximum(turn, 1);
      const Value wrapped = map(Function::modulo, place, period);
      place = minimum(wrapped, turn - wrapped);
    }
    place = cast(select(greater(place, 0), minimum(place, last), 0), DType::int64);
  }
  return taps;
}

// Every pair of a tap over the axes so far and a tap on the next axis.
Taps cross(const Taps& outer, const Taps& inner, Value inner_extent) {
  Taps pairs;
  for (const Tap& a : outer) {
    for (const Tap& b : inner)
      pairs.push_back({a.place * inner_extent + b.place, a.weight * b.weight});
  }
  return pairs;
}

Value last_place(Value x, int64_t axis) { return cast(extent_of(x, axis), x.dtype()) - 1; }

// Combines the weighted rows of `pixels` that the taps name.
Value mix(const op::Gather& fetch, Value pixels, const Taps& taps, Function::Kind combine) {
  Value result;
  for (const Tap& tap : taps) {
    const Value term = apply(fetch, {pixels, tap.place}) * unsqueeze(tap.weight, {-1});
    result = result ? map(combine, result, term) : term;
  }
  return result;
}

// Samples x [batch, spatial..., channels] at one position [batch, places...] for each spatial axis,
// and gives [batch, places..., channels].
Value sample(Value x, const Values& positions, Taps (*taps_at)(Value), Border border) {
  Taps taps;
  for (int axis = 1; axis <= std::ssize(positions); ++axis) {
    const Taps along = confine(taps_at(positions[axis - 1]), last_place(x, axis), border);
    taps = axis == 1 ? along : cross(taps, along, extent_of(x, axis));
  }
  return mix({.axis = 1, .batch_axes = 1}, merge_axes(x, 1, -1), taps, Function::add);
}

Results lower_grid_sample(const Call& node) {
  const Value x = node[0];
  const int spatial = x.rank() - 2;
  if (spatial < 1 || spatial > 3) unsupported("sampling over {} axes is not supported", spatial);
  const bool corners = node.flag("align_corners");
  const Values grid = split(cast(node[1], x.dtype()), -1, spatial);
  Values places;
  for (int axis = 0; axis < spatial; ++axis) {
    const Value shifted = squeeze(grid[spatial - 1 - axis], {-1}) + 1;
    const Value last = last_place(x, 2 + axis);
    places.push_back(corners ? shifted / 2 * last : (shifted * (last + 1) - 1) / 2);
  }
  constexpr Taps (*filters[])(Value) = {linear_taps, linear_taps, nearest_taps, cubic_taps,
                                        cubic_taps};
  const int filter = node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  auto border = static_cast<Border>(node.choice("padding_mode", {"zeros", "border", "reflection"}));
  if (border == Border::mirror_at_edges && corners) border = Border::mirror_at_centers;
  return channels_first(sample(channels_last(x, spatial), places, filters[filter], border),
                        spatial);
}

Results lower_affine_grid(const Call& node) {
  Builder& builder = node.builder();
  const Ints size = node[1].integers();
  if (size.size() != 4 && size.size() != 5) invalid("the size {} is no image's", list_text(size));
  const Ints image(size.begin() + 2, size.end());
  const DType dtype = node[0].dtype();
  Values columns{broadcast(builder.scalar(dtype, 1), builder.integers(image))};
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const auto extent = static_cast<double>(image[axis]);
    const Value steps = count_up(builder.scalar(dtype, extent)) * 2;
    const Value line = node.flag("align_corners") ? steps / std::max(extent - 1, 1.0) - 1
                                                  : (steps + 1) / extent - 1;
    const auto later = static_cast<int64_t>(image.size() - 1 - axis);
    columns.insert(columns.begin(),
                   broadcast(with_trailing_axes(line, later), builder.integers(image)));
  }
  return einsum("...k,nck->n...c", {stack(columns, -1), node[0]});
}

// The samples of every region along one axis, as [regions, bins, samples]. Regions that need fewer
// samples than the most are filled up with some of weight 0.
struct BinSamples {
  Taps taps;
  Value used;
  Value count;  // [regions, 1, 1]
};

BinSamples sample_bins(const Call& node, int axis, std::string_view bins_name) {
  Builder& builder = node.builder();
  const Value x = node[0];
  const bool centered =
      node.has("coordinate_transformation_mode")
          ? node.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0
          : node.version() >= 16;
  const auto corner = [&](int column) {
    return with_trailing_axes(pick(node[1], 1, column), 2) * node.real("spatial_scale", 1) -
           (centered ? 0.5 : 0);
  };
  const Value start = corner(3 - axis);
  const Value length = corner(5 - axis) - start;
  const auto bins = static_cast<double>(node.integer(bins_name, 1));
  const Value bin = (centered ? length : maximum(length, 1)) / bins;
  const auto ratio = static_cast<double>(node.integer("sampling_ratio", 0));
  const Value count = ratio > 0 ? full_like(bin, ratio) : map(Function::ceil, bin);
  const Value most =
      ratio > 0 ? builder.scalar(x.dtype(), ratio) : maximum(reduce_all(Reduction::max, count), 1);
  const Value samples = count_up(most);
  const Value position = start + unsqueeze(count_up(builder.scalar(x.dtype(), bins)), {1}) * bin +
                         (samples + 0.5) * bin / maximum(count, 1);
  const Value last = last_place(x, axis);
  const Value used = less(samples, count);
  const Value counts = used & greater_equal(position, -1) & less_equal(position, last + 1);
  Taps taps = confine(linear_taps(minimum(maximum(position, 0), last)), last, Border::edge);
  for (Tap& tap : taps) tap.weight = select(counts, tap.weight, 0);
  return {taps, used, maximum(count, 1)};
}

Results lower_roi_align(const Call& node) {
  const Value x = node[0];
  BinSamples rows = sample_bins(node, 2, "output_height");
  BinSamples columns = sample_bins(node, 3, "output_width");
  // All become [regions, row bins, row samples, column bins, column samples].
  const Value first_row = with_trailing_axes(cast(node[2], DType::int64), 4) * extent_of(x, 2);
  for (Tap& tap : rows.taps) {
    tap = {unsqueeze(tap.place, {3, 4}) + first_row, unsqueeze(tap.weight, {3, 4})};
  }
  for (Tap& tap : columns.taps) tap = {unsqueeze(tap.place, {1, 2}), unsqueeze(tap.weight, {1, 2})};
  const Value pixels = merge_axes(channels_last(x, 2), 0, 3);
  const Taps taps = cross(rows.taps, columns.taps, extent_of(x, 3));
  if (node.choice("mode", {"avg", "max"}) == 0) {
    const Value sums = reduce(Reduction::sum, mix({}, pixels, taps, Function::add), {2, 4});
    return channels_first(sums / unsqueeze(rows.count * columns.count, {3}), 2);
  }
  // ONNX takes the largest of the weighted corners, and not of the samples.
  const Value corners = mix({}, pixels, taps, Function::maximum);
  const Value used = unsqueeze(rows.used, {3, 4, 5}) & unsqueeze(columns.used, {1, 2, 5});
  const Value first = slice(slice(corners, 2, 0, 1), 4, 0, 1);
  return channels_first(reduce(Reduction::max, select(used, corners, first), {2, 4}), 2);
}

Results lower_deform_conv(const Call& node) {
  const Value x = node[0];
  const int spatial = x.rank() - 2;
  const int64_t groups = node.integer("group", 1);
  const int64_t offset_groups = node.integer("offset_group", 1);
  const op::Pool pool{.taps = extents_of(node[1], 2).integers(),
                      .window = read_window(node, spatial)};
  const WindowGeometry geometry = pool.geometry(channels_last(x, spatial).shape());
  const int64_t taps = Shape(pool.taps).count();
  // Each group of offsets becomes an item of the batch: [items, taps, ..., windows].
  const auto by_item = [&](Value value, const Ints& inner) {
    return merge_axes(split_axis(merge_axes(value, 2), 1, inner), 0, 2);
  };
  const Value offsets = by_item(node[2], {offset_groups, taps, spatial});
  Values places = tap_coordinates(node.builder(), used_axes(geometry, spatial));
  for (int axis = 0; axis < spatial; ++axis) {
    places[axis] = cast(transpose(places[axis], {1, 0}), x.dtype()) + pick(offsets, 2, axis);
  }
  const Value items = merge_axes(split_axis(x, 1, {offset_groups, -1}), 0, 2);
  Value columns = sample(channels_last(items, spatial), places, linear_taps, Border::zeros);
  if (node[4]) columns = columns * unsqueeze(by_item(node[4], {offset_groups, taps}), {-1});
  columns = reshape(transpose(columns, {0, 3, 1, 2}), {x.extent(0), groups, -1, columns.extent(2)});
  Value y = matmul(split_axis(merge_axes(node[1], 1), 0, {groups, -1}), columns);
  y = reshape(y, concat({extent_of(x, 0), extent_of(node[1], 0), extents_of(node[2], 2)}, 0));
  return node[3] ? y + with_trailing_axes(node[3], spatial) : y;
}

constexpr Operator table[] = {
    {"AffineGrid", lower_affine_grid, "align_corners", constant(1)},
    {"DeformConv", lower_deform_conv, "dilations group kernel_shape offset_group pads strides",
     shapes | keeps_rank},
    {"GridSample", lower_grid_sample, "align_corners mode padding_mode", ranks},
    {"RoiAlign", lower_roi_align,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"},
};

}  // namespace

Operators sampling_operators() { return table; }

}  // namespace forerun::import::onnx
