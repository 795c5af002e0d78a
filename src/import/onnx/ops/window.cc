#include "import/onnx/ops/window.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/lookup.h"
#include "import/onnx/ops/axes.h"

namespace forerun::import::onnx {

op::Window read_window(const Call& node, int64_t spatial_axes) {
  if (spatial_axes < 1 || spatial_axes > 3) {
    unsupported("a window over {} axes is not supported; 1 to 3 are", spatial_axes);
  }
  const auto list = [&](std::string_view name, int64_t count, int64_t fallback) {
    const Ints values = node.integers(name);
    if (!values.empty() && std::ssize(values) != count) {
      invalid("{} is {}, expected {} numbers", name, list_text(values), count);
    }
    return values.empty() ? Ints(count, fallback) : values;
  };
  op::Window window{list("strides", spatial_axes, 1), list("dilations", spatial_axes, 1)};
  enum AutoPad : uint8_t { not_set, same_upper, same_lower, valid, blank };
  const int mode = node.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""});
  if (mode == same_upper) window.padding = op::Window::same;
  if (mode == same_lower) window.padding = op::Window::same_before;
  const Ints pads =
      mode == not_set || mode == blank ? list("pads", 2 * spatial_axes, 0) : Ints(2 * spatial_axes);
  window.pads_before.assign(pads.begin(), pads.begin() + spatial_axes);
  window.pads_after.assign(pads.begin() + spatial_axes, pads.end());
  return window;
}

Value channels_last(Value x, int64_t spatial_axes) {
  Ints order = axes_between(1, spatial_axes + 2);
  order[0] = 0;
  order.push_back(1);
  return transpose(x, order);
}

Value channels_first(Value x, int64_t spatial_axes) {
  Ints order = axes_between(0, spatial_axes + 1);
  order.insert(order.begin() + 1, spatial_axes + 1);
  return transpose(x, order);
}

std::span<const WindowAxis> used_axes(const WindowGeometry& geometry, int64_t spatial_axes) {
  return std::span<const WindowAxis>(geometry).last(spatial_axes);
}

Values tap_coordinates(Builder& builder, std::span<const WindowAxis> axes) {
  const int64_t count = std::ssize(axes);
  Ints shape(2 * count);
  for (int64_t axis = 0; axis < count; ++axis) {
    shape[axis] = axes[axis].output;
    shape[count + axis] = axes[axis].taps;
  }
  const auto steps = [&](int64_t axis, int64_t step) {
    return with_trailing_axes(count_up(builder.integers({shape[axis]})) * static_cast<double>(step),
                              2 * count - 1 - axis);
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

}  // namespace forerun::import::onnx
