// Convolutions, and windows as columns.

#include "graph/ops/regions.h"
#include "import/common/ops/taps.h"
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

op::Window read_window(const Call& call, int64_t spatial) {
  op::Window window{.strides = call.per_axis("stride", spatial, 1),
                    .dilations = call.per_axis("dilation", spatial, 1)};
  if (!call.item("padding").is(Item::text)) {
    window.pads_before = window.pads_after = call.per_axis("padding", spatial, 0);
  } else if (call.choice("padding", {"valid", "same"}) == 1) {
    window.padding = op::Window::same;
  }
  return window;
}

template <bool is_transposed>
Value lower_convolution(Call& call) {
  const int64_t spatial = call["weight"].rank() - 2;
  const Convolution convolution{read_window(call, spatial), call.integer("groups", 1),
                                call.flag("transposed", is_transposed),
                                call.integers("output_padding")};
  return convolve(convolution, call[0], call["weight"], call["bias"]);
}

Value lower_deform_conv2d(Call& call) {
  const auto pair = [&](int first) { return Ints{call.integer(first), call.integer(first + 1)}; };
  const Deformation deformation{
      {pair(5), pair(9), op::Window::listed, pair(7), pair(7)}, call.integer(11), call.integer(12)};
  const Value mask = call.flag(13) ? call.fixed(call[3]) : Value();
  return convolve_deformed(call.fixed(call[0]), call[1], call.fixed(call[2]), mask, deformation) +
         with_trailing_axes(call[4], 2);
}

op::Pool column_window(const Call& call) {
  return {.taps = call.per_axis("kernel_size", 2), .window = read_window(call, 2)};
}

Value lower_im2col(Call& call) {
  const Value x = call.fixed(call[0]);
  const Value taps = read_taps(x.rank() == 3 ? unsqueeze(x, {0}) : x, column_window(call), 0);
  const Value columns = merge_axes(swap_axes(taps, 2, 3), 1, 3);
  return x.rank() == 3 ? squeeze(columns, {0}) : columns;
}

Value lower_col2im(Call& call) {
  const op::OverlapAdd fold{call.per_axis("output_size", 2), call.per_axis("kernel_size", 2),
                            read_window(call, 2)};
  const Value x = call[0], batch = x.rank() == 2 ? unsqueeze(x, {0}) : x;
  const Value planes = apply(fold, {split_axis(batch, 1, {-1, fold.geometry().taps()})});
  return x.rank() == 2 ? squeeze(planes, {0}) : planes;
}

constexpr std::string_view plain_parameters = "input weight bias stride padding dilation groups";
constexpr std::string_view transposed_parameters =
    "input weight bias stride padding output_padding groups dilation";
constexpr std::string_view general_parameters =
    "input weight bias stride padding dilation transposed output_padding groups benchmark "
    "deterministic cudnn_enabled allow_tf32";

}  // namespace

Operators convolution_operators() {
  static constexpr Operator table[] = {
      {"_convolution", lower_convolution<false>, general_parameters},
      {"_convolution_mode", lower_convolution<false>, plain_parameters},
      {"col2im", lower_col2im, "self output_size kernel_size dilation padding stride"},
      {"conv1d", lower_convolution<false>, plain_parameters},
      {"conv2d", lower_convolution<false>, plain_parameters},
      {"conv3d", lower_convolution<false>, plain_parameters},
      {"conv_transpose1d", lower_convolution<true>, transposed_parameters},
      {"conv_transpose2d", lower_convolution<true>, transposed_parameters},
      {"conv_transpose3d", lower_convolution<true>, transposed_parameters},
      {"convolution", lower_convolution<false>, general_parameters},
      {"im2col", lower_im2col, "self kernel_size dilation padding stride"},
      {"torchvision::deform_conv2d", lower_deform_conv2d,
       "input weight offset mask bias stride_h stride_w pad_h pad_w dilation_h dilation_w groups "
       "offset_groups use_mask"},
  };
  return table;
}

Value convolve(const Convolution& convolution, Value x, Value weights, Value bias) {
  const int64_t spatial = weights.rank() - 2;
  if (bias) bias = cast(bias, weights.dtype());
  return on_channels_last(cast(x, weights.dtype()), spatial, [&](Value image) {
    if (!convolution.is_transposed) {
      Ints order = axes_between(2, spatial + 2);
      order.insert(order.end(), {1, 0});
      return apply(op::Conv{convolution.window, convolution.groups},
                   {image, transpose(weights, order), bias});
    }
    op::ConvTranspose op{convolution.window, convolution.groups};
    const Ints& extra = convolution.output_padding;
    for (size_t axis = 0; axis < op.window.pads_after.size() && !extra.empty(); ++axis) {
      op.window.pads_after[axis] -= checked_add(extra[axis % extra.size()], 0);
    }
    // [groups, inputs, outputs, taps...] -> [taps..., inputs, groups * outputs]
    Ints order = axes_between(3, spatial + 3);
    order.insert(order.end(), {1, 0, 2});
    return apply(
        op,
        {image, merge_axes(transpose(split_axis(weights, 0, {op.groups, -1}), order), -2), bias});
  });
}

}  // namespace forerun::import::torch
