// Quantised and prepacked layers. A packed layer is an object whose items are its saved state.

#include <algorithm>
#include <cmath>
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

// The result has the type of integers that `model` has.
Result requantized(Call& call, const Item& model, Value y) {
  const std::optional<Grid>& grid = model.as_view().grid;
  if (!grid) model.expected("a quantised tensor");
  return quantized_tensor(call.trace(),
                          {call.number("scale"), call.integer("zero_point"), grid->dtype}, y);
}

template <Value (*compute)(Call&), bool rectifies = false>
Result quantized(Call& call) {
  const Item self = call.item(0);
  return requantized(call, self.is(Item::list) ? self.at(0) : self,
                     rectifies ? relu(compute(call)) : compute(call));
}

Value part_of(Call& call, const Item& item) { return call.operand(item, DType::float32); }

// (weights, bias)
Value packed_linear(Call& call) {
  return project(call[0], part_of(call, call.item(1).at(0)), part_of(call, call.item(1).at(1)));
}

// The product may round its input to 8 bits, as PyTorch's own does.
template <bool rectifies>
Value dynamic_linear(Call& call) {
  Value weights = part_of(call, call.item(1).at(0));
  if (weights.op<op::Dequantize>() != nullptr) {
    weights = apply(op::Dequantize{.dynamic_range = true},
                    {weights.operand(0), weights.operand(1), weights.operand(2)});
  }
  const Value y = project(call[0], weights, part_of(call, call.item(1).at(1)));
  return rectifies ? relu(y) : y;
}

// ("2", [settings, weights], [bias]) or (3, settings, [None, weights, bias]). The settings are the
// number of axes, then strides, pads, dilations and output pads, then groups and whether
// transposed.
Value packed_convolution(Call& call) {
  const Item state = call.item(1);
  const bool is_second = state.at(0).is(Item::text);
  const Ints settings =
      is_second ? read(call.trace(), state.at(1).at(0)).integers() : state.at(1).as_integers();
  const int64_t spatial = (std::ssize(settings) - 3) / 4;
  if (spatial < 1 || settings[0] != spatial)
    invalid("a packed convolution has the settings {}", list_text(settings));
  Value weights = part_of(call, state.at(is_second ? 1 : 2).at(1));
  // A convolution of one axis is kept as one of two.
  const int64_t used = std::min<int64_t>(spatial, call[0].rank() - 2);
  if (weights.rank() == 4 && used == 1) weights = squeeze(weights, {2});
  const auto setting = [&](int64_t index) {
    const auto end = settings.begin() + 1 + (index + 1) * spatial;
    return Ints(end - std::max<int64_t>(used, 0), end);
  };
  const Convolution convolution{
      {setting(0), setting(2), op::Window::listed, setting(1), setting(1)},
      settings[4 * spatial + 1],
      (settings[4 * spatial + 2] & 1) != 0,
      setting(3)};
  return convolve(convolution, call[0], weights, part_of(call, state.at(2).at(is_second ? 0 : 2)));
}

template <int spatial>
Result pack_convolution(Call& call) {
  Heap& heap = call.heap();
  Ints settings{spatial};
  for (const char* name : {"stride", "padding", "dilation", "output_padding"}) {
    std::ranges::copy(call.per_axis(name, spatial, 0), std::back_inserter(settings));
  }
  settings.insert(settings.end(), {call.integer("groups"), call.has("output_padding") ? 1 : 0});
  return heap.compound(Item::object, {Item::of_integer(3), heap.integers(settings),
                                      heap.list({Item(), call.item(0), call.item(1)})});
}

Result pack_arguments(Call& call) {
  Items state = call.arguments();
  state.resize(std::max<size_t>(state.size(), 8));
  return call.heap().compound(Item::object, state);
}

// XNNPACK's layers end with the bounds of their result.
Value clamped(Value y, const Item& state, size_t first) {
  const auto bound = [&](size_t index, float fallback) {
    return state.at(index).is_given() ? static_cast<float>(state.at(index).as_real()) : fallback;
  };
  const bool has_bounds = state.at(first).is_given() || state.at(first + 1).is_given();
  return has_bounds ? clamp(y, bound(first, -INFINITY), bound(first + 1, INFINITY)) : y;
}

// (weights, bias, strides, pads, output pads?, dilations, groups, bounds...)
template <bool is_transposed>
Value prepacked_convolution(Call& call) {
  const Item state = call.item(1);
  const Call packed(call.trace(),
                    is_transposed ? "weight bias stride padding output_padding dilation groups"
                                  : "weight bias stride padding dilation groups",
                    state.items());
  const Ints pads = packed.per_axis("padding", 2);
  const Convolution convolution{{packed.per_axis("stride", 2), packed.per_axis("dilation", 2),
                                 op::Window::listed, pads, pads},
                                packed.integer("groups"),
                                is_transposed,
                                packed.integers("output_padding")};
  return clamped(convolve(convolution, call[0], packed[0], packed[1]), state,
                 is_transposed ? 7 : 6);
}

template <Function::Kind kind>
Value of_pair(Call& call) {
  return map(kind, call[0], call[1]);
}

// A sum with a number moves the zero point, and a product the scale.
Result add_number(Call& call) {
  Grid grid = call.item(0).as_view().grid.value();
  const double steps = std::nearbyint(call.number(1) / grid.scale);
  const double lowest = grid.dtype == DType::int8 ? -128 : 0,
               zero_point = static_cast<double>(grid.zero_point) - steps;
  const Value y = call[0] + steps * grid.scale;
  const double kept = std::clamp(zero_point, lowest, lowest + 255);
  grid.scale *= (255 + std::abs(zero_point - kept)) / 255;
  grid.zero_point = std::lround(kept);
  return quantized_tensor(call.trace(), grid, y);
}

Result multiply_by_number(Call& call) {
  Grid grid = call.item(0).as_view().grid.value();
  const double factor = call.number(1);
  grid.scale = factor == 0 ? 1 : grid.scale * std::abs(factor);
  if (factor < 0) grid.zero_point = (grid.dtype == DType::int8 ? -1 : 255) - grid.zero_point;
  return quantized_tensor(call.trace(), grid, call[0] * factor);
}

template <Function::Kind kind, bool rectifies = false>
Result lower_binary(Call& call) {
  if (call.has("scale")) return quantized<of_pair<kind>, rectifies>(call);
  if (!call.item(0).as_view().grid || rectifies)
    unsupported("this form of the operator is not supported");
  return kind == Function::add ? add_number(call) : multiply_by_number(call);
}

Value concatenated(Call& call) { return concat(call.tensors(0), call.integer("dim")); }
Value product(Call& call) { return matmul(call[0], call[1]); }
Value hard_swish(Call& call) { return map(Function::hard_swish, call[0]); }
Value logistic(Call& call) { return sigmoid(call[0]); }
Value leaky(Call& call) {
  return map({Function::leaky_relu, call.real("negative_slope", 0)}, call[0]);
}
Value exponential(Call& call) { return map({Function::elu, call.real("alpha", 1)}, call[0]); }
Value layer_norm(Call& call) { return normalize_layer(call, true); }
Value batch_norm(Call& call) {
  return normalize_batch(call[0], call["mean"], call["var"], call.number("eps"), call["weight"],
                         call["bias"]);
}

Result lower_quantize(Call& call) {
  return quantized_tensor(
      call.trace(),
      {call.number("scale"), call.integer("zero_point"), call.dtype("dtype", DType::uint8)},
      call[0]);
}

// The scale or the zero point, of one tensor or of each channel.
Value spread(Call& call, Key key, DType dtype) {
  const Value given = call.operand(key, dtype);
  return call.has("axis") ? with_trailing_axes(given, call[0].rank() - 1 - call.axis("axis"))
                          : reshape(given, Ints{});
}

Value lower_fake_quantize(Call& call) {
  const Value scale = spread(call, "scale", DType::float32),
              zero_point = spread(call, "zero_point", DType::float32);
  const Value levels = map(Function::round, call[0] * (1 / scale)) + zero_point;
  return (clamp(levels, call.real("quant_min", 0), call.real("quant_max", 0)) - zero_point) * scale;
}

// The operators of PT2E quantisation work on plain integer tensors.
Value to_levels(Call& call) {
  const DType dtype = call.dtype("dtype", DType::int8);
  const Value levels =
      apply(op::Quantize{}, {call.operand(0, DType::float32), spread(call, "scale", DType::float32),
                             spread(call, "zero_point", dtype)});
  const bool spans_type =
      size_of(dtype) == 1 && call.number("quant_max") - call.number("quant_min") == 255;
  return spans_type ? levels
                    : minimum(maximum(levels, call.number("quant_min")), call.number("quant_max"));
}

Value from_levels(Call& call) {
  const DType dtype = call[0].dtype();
  const Value zero_point =
      call.has("zero_point") ? spread(call, "zero_point", dtype) : call.scalar(dtype, 0);
  return cast(apply(op::Dequantize{}, {call[0], spread(call, "scale", DType::float32), zero_point}),
              call.dtype("out_dtype", DType::float32));
}

const Grid& grid_of(Call& call) {
  if (!call.item(0).as_view().grid) call.item(0).expected("a tensor with one scale");
  return *call.item(0).as_view().grid;
}

constexpr std::string_view layer = "qx packed scale zero_point", pair = "qa qb scale zero_point";
constexpr std::string_view packing = "weight bias stride padding dilation groups";
constexpr std::string_view transposed_packing =
    "weight bias stride padding output_padding dilation groups";
constexpr std::string_view normalising = "qx weight bias mean var eps scale zero_point";
constexpr std::string_view per_tensor =
    "input scale zero_point quant_min quant_max dtype out_dtype";
constexpr std::string_view per_channel_parameters =
    "input scale zero_point axis quant_min quant_max dtype out_dtype";

}  // namespace

Operators quantization_operators() {
  static constexpr Operator table[] = {
      {"dequantize", [](Call& call) { return call[0]; }, "self", quantizes},
      {"fake_quantize_per_channel_affine", lower_fake_quantize, per_channel_parameters},
      {"fake_quantize_per_tensor_affine", lower_fake_quantize, per_tensor},
      {"int_repr",
       [](Call& call) {
         const Grid& grid = grid_of(call);
         return round_to(grid, call[0]).operand(0);
       }},
      {"prepacked::conv2d_clamp_prepack", pack_arguments, "..."},
      {"prepacked::conv2d_clamp_run", prepacked_convolution<false>, "X W_prepack"},
      {"prepacked::conv2d_transpose_clamp_prepack", pack_arguments, "..."},
      {"prepacked::conv2d_transpose_clamp_run", prepacked_convolution<true>, "X W_prepack"},
      {"prepacked::linear_clamp_prepack", pack_arguments, "..."},
      {"prepacked::linear_clamp_run",
       [](Call& call) { return clamped(packed_linear(call), call.item(1), 2); }, "X W_prepack"},
      {"q_scale", [](Call& call) { return Result(Item::of_real(grid_of(call).scale)); }},
      {"q_zero_point",
       [](Call& call) { return Result(Item::of_integer(grid_of(call).zero_point)); }},
      {"quantize_per_tensor", lower_quantize, "self scale zero_point dtype"},
      {"quantized::add", lower_binary<Function::add>, pair},
      {"quantized::add_relu", lower_binary<Function::add, true>, pair},
      {"quantized::add_scalar", lower_binary<Function::add>, "qa b"},
      {"quantized::batch_norm", quantized<batch_norm>, normalising},
      {"quantized::batch_norm2d", quantized<batch_norm>, normalising},
      {"quantized::batch_norm2d_relu", quantized<batch_norm, true>, normalising},
      {"quantized::cat", quantized<concatenated>, "qx dim scale zero_point"},
      {"quantized::conv1d", quantized<packed_convolution>, layer},
      {"quantized::conv1d_prepack", pack_convolution<1>, packing},
      {"quantized::conv1d_relu", quantized<packed_convolution, true>, layer},
      {"quantized::conv2d", quantized<packed_convolution>, layer},
      {"quantized::conv2d_prepack", pack_convolution<2>, packing},
      {"quantized::conv2d_relu", quantized<packed_convolution, true>, layer},
      {"quantized::conv3d", quantized<packed_convolution>, layer},
      {"quantized::conv3d_prepack", pack_convolution<3>, packing},
      {"quantized::conv3d_relu", quantized<packed_convolution, true>, layer},
      {"quantized::conv_transpose2d", quantized<packed_convolution>, layer},
      {"quantized::conv_transpose2d_prepack", pack_convolution<2>, transposed_packing},
      {"quantized::elu", quantized<exponential>, "self scale zero_point alpha"},
      {"quantized::hardswish", quantized<hard_swish>, "input scale zero_point"},
      {"quantized::layer_norm", quantized<layer_norm>,
       "input normalized_shape weight bias eps scale zero_point"},
      {"quantized::leaky_relu", quantized<leaky>, "qx negative_slope inplace scale zero_point"},
      {"quantized::linear", quantized<packed_linear>, layer},
      {"quantized::linear_dynamic", dynamic_linear<false>, "X W_prepack reduce_range"},
      {"quantized::linear_dynamic_fp16", dynamic_linear<false>, "X W_prepack"},
      {"quantized::linear_prepack", pack_arguments, "W B"},
      {"quantized::linear_prepack_fp16", pack_arguments, "W B"},
      {"quantized::linear_relu", quantized<packed_linear, true>, layer},
      {"quantized::linear_relu_dynamic", dynamic_linear<true>, "X W_prepack reduce_range"},
      {"quantized::matmul", quantized<product>, pair},
      {"quantized::mul", lower_binary<Function::multiply>, pair},
      {"quantized::mul_relu", lower_binary<Function::multiply, true>, pair},
      {"quantized::mul_scalar", lower_binary<Function::multiply>, "qa b"},
      {"quantized::relu6", [](Call& call) { return clamp(call[0], 0, 6); }, "qx inplace"},
      {"quantized::sigmoid", quantized<logistic>, "qx scale zero_point"},
      {"quantized_decomposed::dequantize_per_channel", from_levels, per_channel_parameters},
      {"quantized_decomposed::dequantize_per_tensor", from_levels, per_tensor},
      {"quantized_decomposed::quantize_per_channel", to_levels, per_channel_parameters},
      {"quantized_decomposed::quantize_per_tensor", to_levels, per_tensor},
  };
  return table;
}

}  // namespace forerun::import::torch
