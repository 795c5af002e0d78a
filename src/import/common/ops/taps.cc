#include "import/common/ops/taps.h"

#include <limits>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/lookup.h"
#include "import/common/ops/sampling.h"

namespace forerun::import {
namespace {

// For each axis, the coordinate that every tap of every window reads, as int64 [windows, taps].
Values tap_coordinates(Builder& builder, std::span<const WindowAxis> axes) {
  const int64_t count = std::ssize(axes);
  Ints shape(2 * count);
  for (int64_t axis = 0; axis < count; ++axis) {
    shape[axis] = axes[axis].output;
    shape[count + axis] = axes[axis].taps;
  }
  const auto steps = [&](int64_t axis, int64_t step) {
    Ints along(2 * count, 1);
    along[axis] = shape[axis];
    return reshape(count_up(builder.integers({shape[axis]})) * static_cast<double>(step),
                   builder.integers(along));
  };
  Values coordinates;
  for (int64_t axis = 0; axis < count; ++axis) {
    const Value along = steps(axis, axes[axis].stride) + steps(count + axis, axes[axis].dilation) -
                        static_cast<double>(axes[axis].pad_before);
    coordinates.push_back(
        merge_axes(merge_axes(broadcast(along, builder.integers(shape)), count), 0, count));
  }
  return coordinates;
}

WindowGeometry geometry_of(Value x, const op::Pool& window) {
  const int spatial = x.rank() - 2;
  if (spatial < 1 || spatial > 3 || spatial != std::ssize(window.taps)) {
    invalid("a window of {} does not suit {}", list_text(window.taps), x.type());
  }
  return window.geometry(to_channels_last(x).shape());
}

Value window_indices(Value x, const op::Pool& window) {
  return tap_indices(x.builder(), used_axes(geometry_of(x, window), x.rank() - 2));
}

Value read_indices(Value x, Value indices, double fill) {
  const Value outside = x.builder().scalar(x.dtype(), fill);
  return gather(pad(merge_axes(x, 2), {0, 0, 0}, {0, 0, 1}, op::Pad::constant, outside), indices,
                2);
}

}  // namespace

std::span<const WindowAxis> used_axes(const WindowGeometry& geometry, int64_t spatial_axes) {
  return std::span<const WindowAxis>(geometry).last(spatial_axes);
}

Value tap_indices(Builder& builder, std::span<const WindowAxis> axes) {
  const Values coordinates = tap_coordinates(builder, axes);
  Value index = builder.scalar(DType::int64, 0);
  Value inside = builder.scalar(DType::boolean, 1);
  double pixels = 1;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const auto extent = static_cast<double>(axes[axis].input);
    index = index * extent + coordinates[axis];
    inside = inside & greater_equal(coordinates[axis], 0) & less(coordinates[axis], extent);
    pixels *= extent;
  }
  return select(inside, index, pixels);
}

Value read_taps(Value x, const op::Pool& window, double fill) {
  return read_indices(x, window_indices(x, window), fill);
}

Value largest_taps(Value x, const op::Pool& window) {
  const Value taps = window_indices(x, window);
  const Value best =
      apply(op::ArgReduce{}, {read_indices(x, taps, -std::numeric_limits<double>::infinity())});
  return gather(merge_axes(taps, 0), best + count_up(extent_of(taps, 0)) * extent_of(taps, 1));
}

Value convolve_deformed(Value x, Value weights, Value offsets, Value mask,
                        const Deformation& deformation) {
  const auto& [window, groups, offset_groups, fades] = deformation;
  const int spatial = x.rank() - 2;
  const op::Pool pool{.taps = extents_of(weights, 2).integers(), .window = window};
  const WindowGeometry geometry = geometry_of(x, pool);
  // Each group of offsets becomes an item of the batch: [items, taps, ..., windows].
  const auto by_item = [&](Value value, const Ints& inner) {
    return merge_axes(split_axis(merge_axes(value, 2), 1, inner), 0, 2);
  };
  const Value moves = by_item(offsets, {offset_groups, geometry.taps(), spatial});
  Value factors = mask ? by_item(mask, {offset_groups, geometry.taps()}) : Value();
  Values places = tap_coordinates(x.builder(), used_axes(geometry, spatial));
  for (int axis = 0; axis < spatial; ++axis) {
    places[axis] = cast(transpose(places[axis], {1, 0}), x.dtype()) + pick(moves, 2, axis);
    if (fades) continue;
    const Value inside = greater_equal(places[axis], 0) &
                         less(places[axis], static_cast<double>(x.extent(axis + 2)));
    factors = factors ? select(inside, factors, 0) : cast(inside, x.dtype());
  }
  const Value items = merge_axes(split_axis(x, 1, {offset_groups, -1}), 0, 2);
  Value columns =
      sample(to_channels_last(items), places, Filter::linear, fades ? Border::zeros : Border::edge);
  if (factors) columns = columns * unsqueeze(factors, {-1});
  columns = reshape(transpose(columns, {0, 3, 1, 2}), {x.extent(0), groups, -1, columns.extent(2)});
  const Value y = matmul(split_axis(merge_axes(weights, 1), 0, {groups, -1}), columns);
  return reshape(y, concat({extent_of(x, 0), extent_of(weights, 0), extents_of(offsets, 2)}, 0));
}

}  // namespace forerun::import
