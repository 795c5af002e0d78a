// Convolutions, plain and transposed.
#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/control_flow.h"
#include "graph/ops/regions.h"
#include "import/common/ops/taps.h"
#include "import/openvino/ops/window.h"
#include "import/openvino/scope.h"

namespace forerun::import::openvino {
namespace {

// [outputs, inputs, taps...] as [taps..., inputs, outputs].
Value taps_first(Value weights) {
  Ints order = axes_from(2, weights.rank());
  order.insert(order.end(), {1, 0});
  return transpose(weights, order);
}

// [groups, inputs, outputs, taps...] as [taps..., inputs, groups * outputs].
Value transposed_taps_first(Value weights) {
  Ints order = axes_from(3, weights.rank());
  order.insert(order.end(), {1, 0, 2});
  return merge_axes(transpose(weights, order), -2);
}

size_t spatial_axes(Value weights) { return std::max(weights.rank() - 2, 0); }

// Some converters write negative pads, which crop.
Value convolve(Value x, op::Window window, int64_t groups, Value weights, Value bias = {}) {
  Ints crop_before{0}, crop_after{0};
  for (size_t axis = 0; axis < window.strides.size(); ++axis) {
    crop_before.push_back(std::min<int64_t>(window.pads_before[axis], 0));
    crop_after.push_back(std::min<int64_t>(window.pads_after[axis], 0));
    window.pads_before[axis] -= crop_before.back();
    window.pads_after[axis] -= crop_after.back();
  }
  const Value cropped = pad(to_channels_last(x), crop_before, crop_after);
  return to_channels_first(apply(op::Conv{window, groups}, {cropped, taps_first(weights), bias}));
}

// A legacy layer's weights are a flat blob or an input.
Value legacy_weights(const Call& call, Ints shape, size_t input = 1) {
  const Ints taps = read_kernel(call);
  shape.insert(shape.end(), taps.begin(), taps.end());
  return reshape(call.optional(input) ? call[input] : call.weights(),
                 call.builder().integers(shape));
}

Value legacy_bias(const Call& call) {
  return call.optional(2) ? reshape(call[2], Ints{-1}) : call.blob("biases");
}

Value convolution(const Call& call) {
  if (!call.legacy())
    return convolve(call[0], read_window(call, spatial_axes(call[1])), 1, call[1]);
  const Value weights = legacy_weights(call, {call.integer("output"), -1});
  op::Window window = read_window(call, spatial_axes(weights));
  fit_declared_size(call, read_kernel(call), window);
  return convolve(call[0], window, call.integer("group", 1), weights, legacy_bias(call));
}

Value group_convolution(const Call& call) {
  const Value weights = merge_axes(call[1], 0, 2);
  return convolve(call[0], read_window(call, spatial_axes(weights)), call[1].extent(0), weights);
}

// A legacy layer packs its weights as bits, whatever its precision.
Value legacy_bits(const Call& call) {
  Ints shape = read_kernel(call);
  shape.insert(shape.begin(), {call.integer("output"), call[0].extent(1)});
  const Attributes place = attributes_of(call.blobs().child("weights"));
  return call.scope().session().weights.read(call.builder(), place, "bin", Shape(shape));
}

// Inputs above 0 and weights of 1 count as 1, and all others as -1.
Value binary_convolution(const Call& call) {
  call.choice("mode", {"xnor-popcount"});
  const Value stored = call.legacy() ? legacy_bits(call) : call[1];
  if (stored.extent(1) % 8 != 0) unsupported("its channels must fill whole bytes");
  // Unlike other layers, this one reads a byte from its low end.
  const Value bits = reshape(reverse(reshape(stored, {-1, 8}), 1), shape_of(stored));
  op::Window window = read_window(call, spatial_axes(bits));
  if (window.padding != op::Window::listed) unsupported("automatic padding is not supported");
  Ints before{0, 0}, after{0, 0};
  for (int64_t& amount : window.pads_before) before.push_back(std::exchange(amount, 0));
  for (int64_t& amount : window.pads_after) after.push_back(std::exchange(amount, 0));
  const float padding = call.real("pad_value", 0);
  if (padding != 0 && std::abs(padding) != 1) {
    unsupported("its pad_value is {}; only 0, 1 and -1 have an agreed meaning", padding);
  }
  const Value fill = call.builder().scalar(DType::float32, padding);
  const Value x = pad(select(greater(call[0], 0), 1, -1), before, after, op::Pad::constant, fill);
  return convolve(x, window, 1, select(greater(bits, 0), 1, -1));
}

// The weights are [groups, inputs, outputs, taps...].
Value convolve_transposed(Value x, const op::Window& window, Value weights, Value bias,
                          Value size) {
  return to_channels_first(
      apply(op::ConvTranspose{window, weights.extent(0)},
            {to_channels_last(x), transposed_taps_first(weights), bias, size}));
}

// Automatic padding is none unless the size of the result is given, and its odd cell then goes to
// the other side than in a convolution.
template <bool Grouped>
Value backprop_data(const Call& call) {
  const Value weights = Grouped ? call[1] : unsqueeze(call[1], {0});
  const Value size = call.optional(2) ? call.vector(2) : Value();
  op::Window window = read_window(call, std::max(weights.rank() - 3, 0));
  if (!size || window.padding == op::Window::listed) {
    window.padding = op::Window::listed;
  } else {
    window.padding =
        window.padding == op::Window::same ? op::Window::same_before : op::Window::same;
  }
  const Ints added = call.integers("output_padding");
  for (size_t axis = 0; axis < std::min(added.size(), window.pads_after.size()); ++axis) {
    if (added[axis] != 0 && window.padding != op::Window::listed) {
      unsupported("output_padding with automatic padding is not supported");
    }
    window.pads_after[axis] =
        checked_add(window.pads_after[axis], checked_multiply(added[axis], -1));
  }
  return convolve_transposed(call[0], window, weights, {}, size);
}

Value deconvolution(const Call& call) {
  const int64_t groups = call.integer("group", 1);
  if (groups < 1) invalid("it has {} groups", groups);
  const Value weights = legacy_weights(call, {groups, -1, call.integer("output") / groups});
  const Shape& declared = call.declared();
  const Ints extents(declared.begin() + std::min(2, declared.rank()), declared.end());
  const Value size = call.is_reshaped(2) ? Value() : call.builder().integers(extents);
  return convolve_transposed(call[0], read_window(call, weights.rank() - 3), weights,
                             legacy_bias(call), size);
}

Value deformable_convolution(const Call& call) {
  const Value weights =
      call.legacy() ? legacy_weights(call, {call.integer("output"), -1}, 2) : call[2];
  Deformation deformation{read_window(call, spatial_axes(weights))};
  deformation.groups = call.integer("group", 1);
  deformation.offset_groups = call.integer("deformable_group", 1);
  deformation.fades = call.flag("bilinear_interpolation_pad");
  const auto expand = [deformation](const Values& in) {
    return Values{convolve_deformed(in[0], in[1], in[2], in[3], deformation)};
  };
  Shape shape = Shape::filled(4, Shape::free);
  shape[1] = weights.extent(0);
  const Value y = defer({call[0], weights, call[1], call.optional(3)}, {},
                        {{call[0].dtype(), shape}}, expand, op::Deferred::shapes)[0];
  const Value bias = call.blob("biases");
  return bias ? y + per_channel(bias, y) : y;
}

// The result's channels are [taps, channels].
Value extract_patches(const Call& call) {
  op::Pool pool{.taps = call.integers("sizes")};
  pool.window = read_window(call, 2);
  pool.window.dilations = call.integers("rates");
  const Value windows = apply(pool, {to_channels_last(call[0])});
  const auto expand = [pool](const Values& in) {
    return Values{merge_axes(transpose(read_taps(in[0], pool, 0), {0, 3, 1, 2}), 1, 3)};
  };
  const Types open{{call[0].dtype(), Shape::filled(3, Shape::free)}};
  const Value patches = defer({call[0]}, {}, open, expand, op::Deferred::shapes)[0];
  return reshape(patches,
                 concat({extent_of(call[0], 0),
                         extent_of(call[0], 1) * static_cast<double>(Shape(pool.taps).count()),
                         extents_of(windows, 1, 3)},
                        0));
}

// (columns [batch?, channels * taps, windows], size, taps)
Value fold_patches(const Call& call) {
  const op::OverlapAdd fold{call[1].integers(), call[2].integers(), read_window(call, 2)};
  const bool has_batch = call[0].rank() == 3;
  const Value columns = has_batch ? call[0] : unsqueeze(call[0], {0});
  const Value picture = apply(fold, {split_axis(columns, 1, {-1, fold.geometry().taps()})});
  return has_batch ? picture : squeeze(picture, {0});
}

// Converters write these on all kinds of convolution, and OpenVINO reads them only on some.
constexpr std::string_view of_convolution = "group input mode output output_padding pad_value";

}  // namespace

Operators convolution_operators() {
  static constexpr Operator table[] = {
      {"BinaryConvolution", binary_convolution, of_convolution},
      {"Col2Im", fold_patches},
      {"Convolution", convolution, of_convolution},
      {"ConvolutionBackpropData", backprop_data<false>, of_convolution},
      {"Deconvolution", deconvolution, of_convolution},
      {"DeformableConvolution", deformable_convolution, of_convolution},
      {"ExtractImagePatches", extract_patches},
      {"GroupConvolution", group_convolution, of_convolution},
      {"GroupConvolutionBackpropData", backprop_data<true>, of_convolution},
  };
  return table;
}

}  // namespace forerun::import::openvino
