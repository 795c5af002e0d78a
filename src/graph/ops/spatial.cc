#include "graph/ops/spatial.h"

#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "graph/ops/checks.h"
#include "graph/ops/regions.h"

namespace forerun::op {
namespace {

// Far above any real window, and low enough that the products of two such sizes cannot overflow.
constexpr int64_t largest_step = 1 << 24;

int checked_spatial_rank(int64_t axes) {
  if (axes < 1 || axes > 3)
    unsupported("a window over {} spatial axes; 1 to 3 are supported", axes);
  return static_cast<int>(axes);
}

// The window's attributes for one of `rank` spatial axes, with the output left to the caller.
WindowAxis window_axis(const Window& window, int rank, int axis, int64_t input, int64_t taps,
                       int64_t lowest_pad) {
  const auto entry = [&](const Ints& list, int64_t usual, int64_t lowest, std::string_view what) {
    if (list.empty()) return usual;
    if (std::ssize(list) != rank || list[axis] < lowest || list[axis] > largest_step) {
      invalid("the {} {} do not suit {} spatial axes", what, list_text(list), rank);
    }
    return list[axis];
  };
  if (taps != Shape::free && (taps < 1 || taps > largest_step))
    invalid("a window has {} taps", taps);
  return {.input = input,
          .output = Shape::free,
          .taps = taps,
          .stride = entry(window.strides, 1, 1, "strides"),
          .dilation = entry(window.dilations, 1, 1, "dilations"),
          .pad_before = entry(window.pads_before, 0, lowest_pad, "pads"),
          .pad_after = entry(window.pads_after, 0, lowest_pad, "pads")};
}

void share_padding(WindowAxis& axis, Window::Padding padding, int64_t total) {
  axis.pad_before = padding == Window::same ? total / 2 : total - total / 2;
  axis.pad_after = total - axis.pad_before;
}

WindowGeometry slide(const Window& window, const Shape& x, const Shape& taps, bool ceil_mode) {
  WindowGeometry geometry;
  const int rank = taps.rank();
  for (int index = 0; index < rank; ++index) {
    WindowAxis& axis = geometry[3 - rank + index];
    axis = window_axis(window, rank, index, x[1 + index], taps[index], 0);
    if (axis.input == Shape::free || axis.taps == Shape::free) continue;
    if (window.padding != Window::listed) {
      axis.output = divide_up(axis.input, axis.stride);
      const int64_t total = (axis.output - 1) * axis.stride + axis.span() - axis.input;
      share_padding(axis, window.padding, std::max<int64_t>(total, 0));
      continue;
    }
    const int64_t padded = checked_add(axis.input, axis.pad_before + axis.pad_after);
    const int64_t room = padded - axis.span() + axis.stride + (ceil_mode ? axis.stride - 1 : 0);
    if (room < (axis.input == 0 ? 0 : axis.stride)) {
      invalid("a window of {} does not fit into an input of shape {}", taps, x);
    }
    axis.output = room / axis.stride;
    if (ceil_mode && (axis.output - 1) * axis.stride >= axis.input + axis.pad_before) --axis.output;
  }
  return geometry;
}

Shape result_shape(const Shape& x, const WindowGeometry& geometry, int64_t channels) {
  Shape result = x;
  for (int axis = 1; axis < x.rank() - 1; ++axis)
    result[axis] = geometry[axis + 4 - x.rank()].output;
  result.back() = channels;
  return result;
}

// Checks what the two convolutions have in common, and gives the shapes of x and the weights.
std::optional<std::pair<Shape, Shape>> convolution_shapes(const Operands& in, int64_t groups) {
  expect_dtype(in[1], in[0].dtype, "the kernel");
  const std::optional<Shape>& either = in[1].shape ? in[1].shape : in[0].shape;
  if (!either) return std::nullopt;
  const int rank = checked_spatial_rank(either->rank() - 2) + 2;
  const Shape weights = expect_rank(in[1], rank, "the kernel");
  if (groups < 1 || (weights.back() != Shape::free && weights.back() % groups != 0)) {
    invalid("a kernel of shape {} does not divide into {} groups", weights, groups);
  }
  Shape x = Shape::filled(rank, Shape::free);
  x.back() = multiply_extents(weights[rank - 2], groups);
  expect_optional(in, 2, in[0].dtype, {weights.back()}, "the bias");
  return std::pair(expect_shape(in[0], x, "the input (channels last)"), weights);
}

}  // namespace

WindowGeometry Conv::geometry(const Shape& x, const Shape& weights) const {
  return slide(window, x, weights.slice(0, weights.rank() - 2), false);
}

Types Conv::infer(const Operands& in) const {
  const auto shapes = convolution_shapes(in, groups);
  if (!shapes) return {in[0]};
  const auto& [x, weights] = *shapes;
  const Shape result = result_shape(x, geometry(x, weights), weights.back());
  expect_optional(in, 3, in[0].dtype, result, "the residual");
  return {{in[0].dtype, result}};
}

WindowGeometry ConvTranspose::geometry(const Shape& x, const Shape& weights,
                                       const Shape& result) const {
  WindowGeometry geometry;
  const int rank = weights.rank() - 2;
  for (int index = 0; index < rank; ++index) {
    WindowAxis& axis = geometry[3 - rank + index];
    axis = window_axis(window, rank, index, x[1 + index], weights[index], -largest_step);
    axis.output = result[1 + index];
    if (axis.input == Shape::free || axis.taps == Shape::free) continue;
    const int64_t full = checked_multiply(axis.input - 1, axis.stride) + axis.span();
    if (window.padding != Window::listed) {
      if (axis.output == Shape::free) axis.output = axis.input * axis.stride;
      share_padding(axis, window.padding, std::max<int64_t>(full - axis.output, 0));
    } else if (axis.output == Shape::free) {
      axis.output = as_extent(full - axis.pad_before - axis.pad_after, "the size of the result");
    }
    axis.pad_after = full - axis.pad_before - axis.output;
  }
  return geometry;
}

Types ConvTranspose::infer(const Operands& in) const {
  const auto shapes = convolution_shapes(in, groups);
  if (!shapes) return {in[0]};
  const auto& [x, weights] = *shapes;
  Shape result =
      result_shape(x, geometry(x, weights, Shape::filled(x.rank(), Shape::free)), weights.back());
  if (in.has(3)) {
    const Ints size = expect_elements(in, 3, x.rank() - 2, "the size of the result");
    for (int axis = 1; axis < x.rank() - 1; ++axis) {
      result[axis] = as_extent(size[axis - 1], "the size of the result");
    }
  }
  return {{in[0].dtype, result}};
}

WindowGeometry Pool::geometry(const Shape& x) const {
  return slide(window, x, Shape(taps), ceil_mode);
}

Types Pool::infer(const Operands& in) const {
  const Shape x = expect_rank(in[0], checked_spatial_rank(std::ssize(taps)) + 2, "the input");
  if (!Shape(taps).is_static()) invalid("a window has the size {}", list_text(taps));
  return {{in[0].dtype, result_shape(x, geometry(x), x.back())}};
}

Types PoolBoxes::infer(const Operands& in) const {
  expect_dtype(in[0], DType::float32, "the input");
  expect_dtype(in[1], DType::int32, "the tensor of boxes");
  const Shape x = expect_rank(in[0], 4, "the input");
  if (extents_differ(in[1].extent(-1), 5)) invalid("the boxes are {}, expected rows of 5", in[1]);
  std::optional<Shape> result = in[1].shape;
  if (result) result->back() = x.back();
  return {{DType::float32, result}};
}

Types Resize::infer(const Operands& in) const {
  const int64_t listed = in[in.has(1) ? 1 : 2].extent(0);
  if (!in[0].shape && listed == Shape::free) return {in[0]};
  const int rank = checked_spatial_rank(in[0].shape ? in[0].shape->rank() - 2 : listed);
  Shape result = expect_rank(in[0], rank + 2, "the input");
  const Ints sizes = in.has(1) ? expect_elements(in, 1, rank, "the list of sizes") : Ints();
  std::vector<float> scales;
  if (in.has(2)) {
    expect_shape(in[2], {rank}, "the list of scales");
    if (in.constant(2) != nullptr) scales = to_floats(*in.constant(2));
  }
  for (const float scale : scales) {
    if (!(scale > 0 && scale <= largest_step)) invalid("a scale is {}", scale);
  }
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t input = result[1 + axis];
    int64_t size = Shape::free;
    if (in.has(1)) {
      size = as_extent(sizes[axis], "a size");
    } else if (!scales.empty() && input != Shape::free) {
      size = static_cast<int64_t>(std::min(static_cast<float>(input) * scales[axis], 0x1p60F));
    }
    if (input == 0 && size > 0) invalid("an empty axis cannot be resized to {}", size);
    result[1 + axis] = size;
  }
  return {{in[0].dtype, result}};
}

}  // namespace forerun::op
