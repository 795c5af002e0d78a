// TFLite's convolutions, pooling and resizing.
#include "graph/ops/spatial.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/tflite/operators.h"
#include "import/tflite/ops/fixed_point.h"
#include "import/tflite/tensors.h"

namespace forerun::import::tflite {
namespace {

op::Window::Padding padding_of(schema::Padding padding) {
  switch (padding) {
    case schema::Padding::SAME: return op::Window::same;
    case schema::Padding::VALID: return op::Window::listed;
    default: unsupported("padding {}", static_cast<int>(padding));
  }
}

template <class Options>
op::Window window_of(const Options& options) {
  op::Window window{{options.stride_y(), options.stride_x()}, {}, padding_of(options.padding())};
  if constexpr (requires { options.dilation_x(); }) {
    window.dilations = {options.dilation_y(), options.dilation_x()};
  }
  if constexpr (requires { options.stride_z(); }) {
    window.strides.insert(window.strides.begin(), options.stride_z());
    window.dilations.insert(window.dilations.begin(), options.dilation_z());
  }
  return window;
}

// The channels of the first operand. Where the graph leaves them open, the file's word counts.
int64_t input_channels(Operator& op) {
  const int64_t inferred = op.raw(0).extent(-1);
  const Shape declared = shape_of_record(op.subgraph().tensor(op.input(0)));
  return inferred == Shape::free && declared.rank() > 0 ? declared.back() : inferred;
}

template <class Options>
Values convolve(Operator& op, Value weights, int64_t groups) {
  const auto& options = op.options<Options>();
  const op::Conv conv{window_of(options), groups};
  return {activate(options.activation(), apply(conv, {op.real(0), weights, op.bias(2)}))};
}

// The weights are [outputs, height, width, channels / groups].
Values conv_2d(Operator& op) {
  const Value weights = transpose(op.weights(1), {1, 2, 3, 0});
  const int64_t each = weights.extent(2);
  const int64_t groups = each > 0 ? std::max<int64_t>(input_channels(op) / each, 1) : 1;
  return convolve<schema::Conv>(op, weights, groups);
}

// The weights are [1, height, width, outputs].
Values depthwise_conv_2d(Operator& op) {
  return convolve<schema::Depthwise>(op, transpose(op.weights(1), {1, 2, 0, 3}),
                                     input_channels(op));
}

// The operands are the result's shape, the weights, x and the bias.
template <class Options>
Values convolve_transposed(Operator& op, const Ints& weight_order) {
  const auto& options = op.options<Options>();
  const Value y = apply(op::ConvTranspose{window_of(options)},
                        {op.real(2), transpose(op.weights(1, 2), weight_order), op.bias(3, 1, 2),
                         slice(op.raw(0), 0, 1, -1)});
  return {activate(options.activation(), y)};
}

// XNNPACK leaves it to the built-in kernel where `same` padding meets a stride beyond the window.
Values transpose_conv(Operator& op) {
  const auto& options = op.options<schema::TransposeConv>();
  const Value stored = op.raw(1);
  const bool leaves_gaps =
      options.padding() == schema::Padding::SAME &&
      (stored.extent(1) < options.stride_y() || stored.extent(2) < options.stride_x());
  const auto fixed = leaves_gaps ? FixedPoint::of(op, {2}) : std::nullopt;
  if (!fixed) return convolve_transposed<schema::TransposeConv>(op, {1, 2, 3, 0});

  const auto [scales, zero_point] = op.subgraph().grid(op.input(1));
  const Value weights =
      apply(op::Dequantize{}, {stored, op.builder().scalar(DType::float32, 1), zero_point});
  const Value sums =
      apply(op::ConvTranspose{window_of(options)},
            {fixed->steps(0), transpose(weights, {1, 2, 3, 0}),
             op.has(3) ? cast(op.raw(3), DType::float32) : Value(), slice(op.raw(0), 0, 1, -1)});
  std::vector<double> ratios;
  for (const float scale : to_floats(scales.tensor())) {
    ratios.push_back(double{scale} * fixed->scale(0) / fixed->result_scale());
  }
  return {activate(options.activation(), rescale_twice(sums, ratios) * fixed->result_scale())};
}

Value pool(Operator& op, op::Pool::Kind kind, Value x) {
  const auto& options = op.options<schema::Pool>();
  return apply(op::Pool{kind, {options.height(), options.width()}, window_of(options)}, {x});
}

template <op::Pool::Kind kind>
Values pool_2d(Operator& op) {
  return {activate(op.options<schema::Pool>().activation(), pool(op, kind, op.real(0)))};
}

Values pool_l2(Operator& op) {
  const Value mean_square = pool(op, op::Pool::average, op.real(0) * op.real(0));
  return {activate(op.options<schema::Pool>().activation(), map(Function::sqrt, mean_square))};
}

template <class Options>
op::Resize::Coordinates coordinates_of(const Options& options, op::Resize::Coordinates centred) {
  if (options.align_corners() && options.half_pixel()) {
    unsupported("both align_corners and half_pixel_centers are set");
  }
  if (options.align_corners()) return op::Resize::align_corners;
  return options.half_pixel() ? centred : op::Resize::asymmetric;
}

Values resize_bilinear(Operator& op) {
  const op::Resize resize{op::Resize::linear,
                          coordinates_of(op.options<schema::Bilinear>(), op::Resize::half_pixel)};
  // Doubling the size gives many ties, which only whole numbers keep exact.
  if (const auto fixed = FixedPoint::of(op); fixed && fixed->ratio() == 1) {
    return {fixed->result(round_up_ties(apply(resize, {fixed->steps(0), op.raw(1)})))};
  }
  return {apply(resize, {op.real(0), op.raw(1)})};
}

Values resize_nearest(Operator& op) {
  const auto& options = op.options<schema::Nearest>();
  const op::Resize resize{op::Resize::nearest, coordinates_of(options, op::Resize::pixel_center),
                          options.align_corners() ? op::Resize::half_up : op::Resize::floor};
  return {apply(resize, {op.real(0), op.raw(1)})};
}

}  // namespace

std::span<const Row> spatial_operators() {
  static constexpr Row table[] = {
      {"AVERAGE_POOL_2D", pool_2d<op::Pool::average>},
      {"CONV_2D", conv_2d},
      {"CONV_3D", [](Operator& op) { return convolve<schema::Conv3d>(op, op.weights(1), 1); }},
      {"CONV_3D_TRANSPOSE",
       [](Operator& op) {
         return convolve_transposed<schema::Conv3d>(op, {0, 1, 2, 4, 3});
       }},
      {"DEPTHWISE_CONV_2D", depthwise_conv_2d},
      {"L2_POOL_2D", pool_l2},
      {"MAX_POOL_2D", pool_2d<op::Pool::max>},
      {"RESIZE_BILINEAR", resize_bilinear},
      {"RESIZE_NEAREST_NEIGHBOR", resize_nearest},
      {"TRANSPOSE_CONV", transpose_conv},
  };
  return table;
}

}  // namespace forerun::import::tflite
