#include "import/keras/layers/activations.h"

#include <limits>

#include "import/keras/call.h"

namespace forerun::import::keras {
namespace {

float option(const Config& options, std::string_view key, double otherwise) {
  return static_cast<float>(options[key].number(otherwise));
}

Value general_relu(Value x, const Config& options) {
  const float slope = option(options, "negative_slope", 0);
  const float threshold = option(options, "threshold", 0);
  const float top = option(options, "max_value", std::numeric_limits<double>::infinity());
  if (threshold == 0) {
    if (slope == 0) return clamp(x, 0, top);
    const Value leaky = map({Function::leaky_relu, slope}, x);
    return options["max_value"] ? minimum(leaky, top) : leaky;
  }
  Value y = select(greater(x, threshold), x, 0);
  if (options["max_value"]) y = clamp(y, 0, top);
  return slope == 0 ? y : y + slope * minimum(x - threshold, 0);
}

// The projection onto the simplex.
Value sparsemax(Value x, const Config& options) {
  const int64_t axis = options["axis"].integer(-1);
  const Value sorted = apply(op::TopK{axis}, {x, extent_of(x, axis)});
  const op::Accumulate running_sum{Reduction::sum, axis};
  const Value levels = (apply(running_sum, {sorted}) - 1) / apply(running_sum, {full_like(x, 1)});
  return relu(x - reduce(Reduction::max, levels, {axis}, true));
}

struct Composed {
  std::string_view name;
  Value (*apply)(Value x, const Config& options);
};

constexpr Composed composed[] = {
    {"celu",
     [](Value x, const Config& options) {
       const float alpha = option(options, "alpha", 1);
       return relu(x) + alpha * map(Function::expm1, minimum(x, 0) / alpha);
     }},
    {"glu",
     [](Value x, const Config& options) {
       const Values halves = split(x, options["axis"].integer(-1), 2);
       return halves[0] * sigmoid(halves[1]);
     }},
    {"hard_shrink",
     [](Value x, const Config& options) {
       return select(greater(map(Function::abs, x), option(options, "threshold", 0.5)), x, 0);
     }},
    {"log_sigmoid", [](Value x, const Config&) { return -map(Function::softplus, -x); }},
    {"log_softmax",
     [](Value x, const Config& options) {
       return apply(op::Softmax{options["axis"].integer(-1), true}, {x});
     }},
    {"mish",
     [](Value x, const Config&) { return x * map(Function::tanh, map(Function::softplus, x)); }},
    {"re_lu", general_relu},
    {"selu",
     [](Value x, const Config&) {
       return map({Function::elu, 1.67326324F}, x) * 1.05070098;
     }},
    {"soft_shrink",
     [](Value x, const Config& options) {
       const float threshold = option(options, "threshold", 0.5);
       return x - clamp(x, -threshold, threshold);
     }},
    {"softmax",
     [](Value x, const Config& options) {
       return masked_softmax(x, options["axis"].integers({-1}), {}, false);
     }},
    {"sparse_plus",
     [](Value x, const Config&) {
       const Value shifted = relu(x + 1);
       return select(less(x, 1), shifted * shifted * 0.25, x);
     }},
    {"sparsemax", sparsemax},
    {"squareplus",
     [](Value x, const Config& options) {
       return (x + map(Function::sqrt, x * x + option(options, "b", 4))) * 0.5;
     }},
    {"tanh_shrink", [](Value x, const Config&) { return x - map(Function::tanh, x); }},
    {"threshold",
     [](Value x, const Config& options) {
       return select(greater(x, options.at("threshold").number()), x,
                     options.at("default_value").number());
     }},
};

struct Plain {
  std::string_view name;
  Function function;
};

constexpr Plain plain[] = {
    {"exponential", {Function::exp}},
    {"hard_sigmoid", {Function::hard_sigmoid, 1.0F / 6, 0.5F}},
    {"hard_sigmoid_v2", {Function::hard_sigmoid, 0.2F, 0.5F}},
    {"hard_silu", {Function::hard_swish}},
    {"hard_swish", {Function::hard_swish}},
    {"hard_tanh", {Function::clamp, -1, 1}},
    {"linear", {}},
    {"relu", Function::relu()},
    {"relu6", {Function::clamp, 0, 6}},
    {"sigmoid", {Function::sigmoid}},
    {"silu", {Function::swish}},
    {"softplus", {Function::softplus}},
    {"softsign", {Function::softsign}},
    {"sparse_sigmoid", {Function::hard_sigmoid, 0.5F, 0.5F}},
    {"swish", {Function::swish}},
    {"tanh", {Function::tanh}},
};

Results activation(Call& call) {
  const bool plain_copy = call.config["activation"].equals("linear");
  return {plain_copy ? call.input().value : call.activate(call.x()), call.mask()};
}

Results relu_layer(Call& call) { return {general_relu(call.x(), call.config), call.mask()}; }

Results elu(Call& call) { return {apply_activation("elu", call.x(), call.config), call.mask()}; }

Results leaky_relu(Call& call) {
  const float slope = option(call.config, "negative_slope", 0.3);
  return {map({Function::leaky_relu, slope}, call.x()), call.mask()};
}

Results thresholded_relu(Call& call) {
  return {select(greater(call.x(), call.config["theta"].number(1)), call.x(), 0), call.mask()};
}

Results softmax_layer(Call& call) {
  // The mask of a sequence has one axis fewer than its steps' features, and is only handed on.
  const Value x = call.x(), mask = call.mask();
  const Ints axes = call.config["axis"].integers({-1});
  const bool zeroes_masked = call.config["zeroes_masked"].flag();
  const bool applies =
      mask && (mask.rank() == x.rank() ||
               (call.option("mask").is(Config::tensor) && mask.extent(-1) == x.extent(-1)));
  const Value given =
      applies && call.option("mask").is(Config::tensor) ? call.value(call.option("mask")) : Value();
  if (!given || given.dtype() == DType::boolean) {
    return {masked_softmax(x, axes, applies ? mask : Value(), zeroes_masked), mask};
  }
  const Value shares = call.computed(given);
  if (!call.config["adds_mask"].flag() || call.config["robust_masking"].flag()) {
    return {masked_softmax(x, axes, greater(shares, 0.5), zeroes_masked), mask};
  }
  const Value y = masked_softmax(x + (1 - shares) * -1e9, axes, {}, false);
  return {zeroes_masked ? y * shares : y, mask};
}

// A weight with one number for each element of a sample, except along `shared_axes`.
Value per_element(Call& call, std::string_view role) {
  const Value x = call.x();
  call.config.ignore("shared_axes");  // It only repeats the weight's shape.
  if (!x.has_rank() || !call.config.has("shared_axes")) return call.weight(role);
  Shape expected = x.shape();
  for (const int64_t axis : call.config["shared_axes"].integers()) {
    expected[normalize_axis(axis, x.rank())] = 1;
  }
  return call.weight(role, expected.slice(1, x.rank()));
}

Results prelu(Call& call) {
  return {map(Function::prelu, call.x(), per_element(call, "alpha")), call.mask()};
}

Results parametric_softplus(Call& call) {
  const Value alpha = per_element(call, "alphas");
  const Value beta = per_element(call, "betas");
  return {alpha * map(Function::softplus, beta * call.x()), call.mask()};
}

// Three lines that meet at two learnt points.
Results s_shaped_relu(Call& call) {
  const Value x = call.x();
  const Value left = per_element(call, "t_left");
  const Value left_slope = per_element(call, "a_left");
  const Value right = left + map(Function::abs, per_element(call, "t_right"));
  const Value right_slope = per_element(call, "a_right");
  return {minimum(maximum(x, left), right) + left_slope * minimum(x - left, 0) +
              right_slope * relu(x - right),
          call.mask()};
}

}  // namespace

std::optional<Function> activation_function(std::string_view name, const Config& options) {
  if (name == "elu") return Function{Function::elu, option(options, "alpha", 1)};
  if (name == "leaky_relu") {
    return Function{Function::leaky_relu, option(options, "negative_slope", 0.2)};
  }
  if (name == "gelu") {
    return Function{options["approximate"].flag() ? Function::gelu_tanh : Function::gelu};
  }
  for (const Plain& row : plain) {
    if (row.name == name) return row.function;
  }
  return std::nullopt;
}

Value apply_activation(std::string_view name, Value x, const Config& options) {
  if (name.ends_with("softmax_v2")) name.remove_suffix(3);  // The functions of tf.nn.
  if (const auto function = activation_function(name, options)) return map(*function, x);
  for (const Composed& row : composed) {
    if (row.name == name) return row.apply(x, options);
  }
  unsupported(
      R"(the activation "{}" is not one of Keras's own, and its code is not in the file; {})", name,
      export_advice);
}

Value masked_softmax(Value x, const Ints& axes, Value mask, bool zeroes_masked) {
  if (mask) x = select(mask, x, masked_score);
  if (axes.size() == 1) {
    x = softmax(x, axes[0]);
  } else {
    x = map(Function::exp, x - reduce(Reduction::max, x, axes, true));
    x = x / reduce(Reduction::sum, x, axes, true);
  }
  return mask && zeroes_masked ? select(mask, x, 0) : x;
}

LayerKinds activation_layers() {
  static constexpr LayerKind kinds[] = {
      {"Activation", activation},
      {"ELU", elu},
      {"LeakyReLU", leaky_relu},
      {"ParametricSoftplus", parametric_softplus, 0, weights_of<2>},
      {"PReLU", prelu, 0, weights_of<1>},
      {"ReLU", relu_layer},
      {"Softmax", softmax_layer, 0, weights_of<0>, "", "robust_masking"},
      {"SReLU", s_shaped_relu, 0, weights_of<4>},
      {"ThresholdedReLU", thresholded_relu},
  };
  return kinds;
}

}  // namespace forerun::import::keras
