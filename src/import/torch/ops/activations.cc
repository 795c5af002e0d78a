// Activations and dropout.

#include <cmath>
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

using F = Function;

template <F::Kind kind>
Value plain_function(Call& call) {
  return map(kind, to_float(call[0]));
}

// Quantised, these have a grid of their own that spans their range, which ends at 1.
Result bounded(Call& call, const Function& function, double lowest) {
  const Value y = map(function, to_float(call[0]));
  std::optional<Grid> grid = call.item(0).as_view().grid;
  if (!grid) return y;
  grid->scale = (1 - lowest) / 256;
  grid->zero_point = (lowest < 0 ? 128 : 0) - (grid->dtype == DType::int8 ? 128 : 0);
  return quantized_tensor(call.trace(), *grid, y);
}

Value exponential_unit(Value x, double alpha, double scale, double input_scale) {
  const Value y = input_scale == 1
                      ? map({F::elu, static_cast<float>(alpha)}, x)
                      : select(greater(x, 0), x, map(F::expm1, x * input_scale) * alpha);
  return scale == 1 ? y : y * scale;
}

Value lower_softplus(Call& call) {
  const double beta = call.number("beta", 1), threshold = call.number("threshold", 20);
  const Value x = call[0], scaled = beta == 1 ? x : x * beta;
  const Value y = beta == 1 ? map(F::softplus, x) : map(F::softplus, scaled) / beta;
  // From 20 on, float32 does not tell the function from x.
  return threshold >= 20 && x.dtype() != DType::float64 ? y
                                                        : select(greater(scaled, threshold), x, y);
}

Value lower_prelu(Call& call) {
  const Value x = call[0], slopes = reshape(call.operand(1, x.dtype()), Ints{-1});
  return map(F::prelu, x,
             x.rank() == 0 ? pick(slopes, 0, 0) : with_trailing_axes(slopes, x.rank() - 2));
}

Value lower_glu(Call& call) {
  const Values halves = split(call[0], call.axis("dim", -1), 2);
  return halves[0] * sigmoid(halves[1]);
}

void refuse_training(bool is_training) {
  if (is_training) {
    unsupported(
        "the model was saved in training mode, in which this layer is random; call "
        "model.eval() before tracing, scripting or exporting it");
  }
}

Result lower_dropout(Call& call) {
  refuse_training(call.flag("train", true) && call.number("p") > 0);
  return call.item(0);
}

Values lower_native_dropout(Call& call) {
  lower_dropout(call);
  return {call[0], filled(shape_of(call[0]), DType::boolean, 1)};
}

Value lower_rrelu(Call& call) {
  refuse_training(call.flag("training"));
  return map({F::leaky_relu, (call.real("lower", 0.125F) + call.real("upper", 1.0F / 3)) / 2},
             call[0]);
}

Values lower_rrelu_with_noise(Call& call) { return {lower_rrelu(call), call[1]}; }

Value shrink(Call& call, bool is_soft) {
  const Value x = call[0];
  const double margin = call.number("lambd", 0.5);
  return select(less_equal(map(F::abs, x), margin), 0, is_soft ? x - map(F::sign, x) * margin : x);
}

constexpr Operator row(std::string_view name, Lower lower, std::string_view parameters = "self",
                       unsigned traits = plain) {
  return {name, lower, parameters, traits | keeps_layout};
}

}  // namespace

Operators activation_operators() {
  static constexpr Operator table[] = {
      {"alpha_dropout", lower_dropout, "input p train", aliases},
      row(
          "celu",
          [](Call& call) {
            const double alpha = call.number("alpha", 1);
            return exponential_unit(call[0], alpha, 1, 1 / alpha);
          },
          "self alpha"),
      {"dropout", lower_dropout, "input p train", aliases},
      row(
          "elu",
          [](Call& call) {
            return exponential_unit(call[0], call.number("alpha", 1), call.number("scale", 1),
                                    call.number("input_scale", 1));
          },
          "self alpha scale input_scale"),
      {"feature_alpha_dropout", lower_dropout, "input p train", aliases},
      {"feature_dropout", lower_dropout, "input p train", aliases},
      row(
          "gelu",
          [](Call& call) {
            return map(call.choice("approximate", {"none", "tanh"}) == 0 ? F::gelu : F::gelu_tanh,
                       call[0]);
          },
          "self approximate"),
      {"glu", lower_glu, "self dim"},
      row(
          "hardshrink", [](Call& call) { return shrink(call, false); }, "self lambd"),
      row(
          "hardsigmoid",
          [](Call& call) {
            return bounded(call, {F::hard_sigmoid, 1.0F / 6, 0.5F}, 0);
          },
          "self", quantizes),
      row("hardswish", plain_function<F::hard_swish>),
      row(
          "hardtanh",
          [](Call& call) {
            return clamp(call[0], call.real("min_val", -1), call.real("max_val", 1));
          },
          "self min_val max_val"),
      row(
          "leaky_relu",
          [](Call& call) {
            return map({F::leaky_relu, call.real("negative_slope", 0.01F)}, call[0]);
          },
          "self negative_slope"),
      row("log_sigmoid", [](Call& call) { return -map(F::softplus, -call[0]); }),
      {"log_sigmoid_forward",
       [](Call& call) {
         return Values{-map(F::softplus, -call[0]), call[0]};
       }},
      row("mish", [](Call& call) { return call[0] * map(F::tanh, map(F::softplus, call[0])); }),
      {"native_dropout", lower_native_dropout, "input p train"},
      row("prelu", lower_prelu, "self weight"),
      row("relu", [](Call& call) { return relu(call[0]); }),
      row("relu6", [](Call& call) { return clamp(call[0], 0, 6); }),
      row("rrelu", lower_rrelu, "self lower upper training generator"),
      {"rrelu_with_noise_functional", lower_rrelu_with_noise, "self noise lower upper training"},
      row("selu",
          [](Call& call) {
            return exponential_unit(call[0], 1.6732632423543772, 1.0507009873554805, 1);
          }),
      row(
          "sigmoid", [](Call& call) { return bounded(call, {F::sigmoid}, 0); }, "self", quantizes),
      row("silu", plain_function<F::swish>),
      row("softplus", lower_softplus, "self beta threshold"),
      row(
          "softshrink", [](Call& call) { return shrink(call, true); }, "self lambd"),
      row(
          "tanh", [](Call& call) { return bounded(call, {F::tanh}, -1); }, "self", quantizes),
      row(
          "threshold",
          [](Call& call) {
            return select(less_equal(call[0], call.number(1)), call.number(2), call[0]);
          },
          "self threshold value"),
  };
  return table;
}

}  // namespace forerun::import::torch
