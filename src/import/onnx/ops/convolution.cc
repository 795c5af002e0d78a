// Convolutions.
#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/regions.h"
#include "import/common/ops/taps.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"
#include "import/onnx/ops/window.h"

namespace forerun::import::onnx {
namespace {

// Of weights [outputs or inputs, channels, taps...].
int64_t spatial_axes_of(const Call& node) {
  const Shape& weights = node[1].shape();
  const Shape taps = weights.slice(std::min(2, weights.rank()), weights.rank());
  if (const Ints listed = node.integers("kernel_shape");
      !listed.empty() && !taps.admits(Shape(listed))) {
    invalid("kernel_shape is {}, and the weights have shape {}", list_text(listed), weights);
  }
  return taps.rank();
}

Value convolve(const op::Conv& conv, Value x, Value weights, Value bias) {
  const int64_t spatial = weights.rank() - 2;
  Ints order = axes_between(2, weights.rank());
  order.insert(order.end(), {1, 0});
  return channels_first(apply(conv, {channels_last(x, spatial), transpose(weights, order), bias}),
                        spatial);
}

Results lower_conv(const Call& node) {
  if (!node[1].has_rank()) return node.when(ranks, lower_conv);
  const op::Conv conv{read_window(node, spatial_axes_of(node)), node.integer("group", 1)};
  return convolve(conv, node[0], node[1], node[2]);
}

// Turns output_shape, auto_pad and output_padding into listed pads.
op::Window transposed_window(const Call& node, int64_t spatial) {
  op::Window window = read_window(node, spatial);
  Ints extra = node.integers("output_padding");
  if (extra.empty()) extra.resize(spatial);
  // Some writers put the batch and the channels into output_shape too.
  const Ints sizes = node.integers("output_shape");
  if (std::ssize(extra) != spatial || (!sizes.empty() && std::ssize(sizes) < spatial)) {
    invalid("output_padding or output_shape does not fit {} spatial axes", spatial);
  }
  for (int64_t axis = 0; axis < spatial; ++axis) {
    int64_t& before = window.pads_before[axis];
    int64_t& after = window.pads_after[axis];
    if (!sizes.empty() || window.padding != op::Window::listed) {
      const int64_t stride = checked_add(window.strides[axis], 0);
      const int64_t span =
          checked_multiply(node[1].extent(2 + axis) - 1, window.dilations[axis]) + 1;
      const int64_t wanted =
          sizes.empty() ? 0 : checked_add(sizes[sizes.size() - spatial + axis], 0);
      const int64_t reach =
          sizes.empty() ? -stride : checked_multiply(node[0].extent(2 + axis) - 1, stride);
      const int64_t total = checked_add(reach + span - wanted, extra[axis]);
      before =
          std::max<int64_t>(window.padding == op::Window::same ? total / 2 : total - total / 2, 0);
      after = total - before;
    }
    after = checked_add(after, checked_multiply(extra[axis], -1));
  }
  window.padding = op::Window::listed;
  return window;
}

Results conv_transpose(const Call& node) {
  const int64_t spatial = spatial_axes_of(node);
  const op::ConvTranspose conv{transposed_window(node, spatial), node.integer("group", 1)};
  // [groups, inputs, outputs, taps...] -> [taps..., inputs, groups * outputs]
  Ints order = axes_between(3, spatial + 3);
  order.insert(order.end(), {1, 0, 2});
  const Value weights = merge_axes(transpose(split_axis(node[1], 0, {conv.groups, -1}), order), -2);
  return channels_first(apply(conv, {channels_last(node[0], spatial), weights, node[2]}), spatial);
}

Results lower_conv_transpose(const Call& node) {
  const bool waits = node.has("output_shape") || !node[1].type().is_static();
  return node.when(waits ? shapes | keeps_rank : nothing, conv_transpose);
}

Results lower_causal_conv_with_state(const Call& node) {
  const int64_t dilation = node.integer("dilation", 1);
  const int64_t history = checked_multiply(node[1].extent(2) - 1, dilation);
  const Value x =
      node[3] ? concat({node[3], node[0]}, 2) : pad(node[0], {0, 0, history}, {0, 0, 0});
  const Value state = slice(x, 2, node[0].extent(2), to_end);
  if (node[0].extent(2) == 0) return {node[0], state};
  const Value y = convolve({{.dilations = {dilation}}, node[1].extent(0)}, x, node[1], node[2]);
  const bool plain = node.choice("activation", {"none", "silu", "swish"}) == 0;
  return {plain ? y : map(Function::swish, y), state};
}

// Adds each tap of each window into its pixel. One spare pixel takes those in the padding.
Results lower_col2im(const Call& node) {
  const Ints image = node[1].integers();
  const op::OverlapAdd fold{image, node[2].integers(), read_window(node, std::ssize(image))};
  return apply(fold, {split_axis(node[0], 1, {-1, fold.geometry().taps()})});
}

}  // namespace

Operators convolution_operators() {
  static constexpr Operator table[] = {
      {"CausalConvWithState", lower_causal_conv_with_state, "activation", shapes | keeps_rank},
      {"Col2Im", lower_col2im, "", shapes | constant(1) | constant(2)},
      {"Conv", lower_conv},
      {"ConvTranspose", lower_conv_transpose},
  };
  return table;
}

}  // namespace forerun::import::onnx
