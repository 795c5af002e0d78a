#include "import/keras/layers/normalization.h"

#include <algorithm>

namespace forerun::import::keras {
namespace {

// The axes of x along which a layer has statistics or weights.
class KeptAxes {
 public:
  KeptAxes(Value x, const Ints& axes) {
    // An axis that counts from the back needs no rank.
    const bool ranked = x.has_rank() || std::any_of(axes.begin(), axes.end(),
                                                    [](int64_t axis) { return axis >= 0; });
    const int rank = ranked ? x.rank() : Shape::max_rank;
    const unsigned kept = axis_mask(axes, rank);
    for (int axis = 0; axis < rank; ++axis) {
      if ((kept >> axis & 1) != 0) {
        shape_.push_back(x.extent(axis - rank));
      } else if (shape_.rank() > 0) {
        gaps_.push_back(axis - rank);
      }
    }
  }

  // The extents of x along them.
  const Shape& shape() const { return shape_; }
  // Makes a tensor of that shape broadcast against x.
  Value aligned(Value values) const { return unsqueeze(values, gaps_); }

 private:
  Shape shape_;
  Ints gaps_;
};

int affine_count(const Config& config) {
  if (config["rms_scaling"].flag()) return 1;
  return (config["scale"].flag(true) ? 1 : 0) + (config["center"].flag(true) ? 1 : 0);
}

WeightCount affine_weights(const Config& config) { return {affine_count(config)}; }

// Renormalisation adds three statistics that only training reads.
WeightCount batch_weights(const Config& config) {
  return {affine_count(config), config["renorm"].flag() ? 5 : 2};
}

Value statistic(Call& call, const KeptAxes& axes, std::string_view role) {
  // With several axes, Keras 2 gives batch normalisation's weights the rank of the input.
  const Value weight = call.weight(role);
  const Shape& expected = axes.shape();
  if (weight.rank() > expected.rank() && weight.shape().count() == expected.count()) {
    return axes.aligned(reshape(weight, Ints(expected.begin(), expected.end())));
  }
  if (!expected.admits(weight.shape())) {
    invalid("{} has shape {}, expected {}", role, weight.shape(), expected);
  }
  return axes.aligned(weight);
}

struct Affine {
  Affine(Call& call, const KeptAxes& axes)
      : scale(call.config["scale"].flag(true) ? statistic(call, axes, "gamma") : Value()),
        bias(call.config["center"].flag(true) ? statistic(call, axes, "beta") : Value()) {}

  Value applied_to(Value x) const {
    if (scale) x = x * scale;
    return bias ? x + bias : x;
  }

  Value scale, bias;
};

Ints other_axes(Value x, const Ints& axes) {
  const unsigned named = axis_mask(axes, x.rank());
  Ints others;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if ((named >> axis & 1) == 0) others.push_back(axis);
  }
  return others;
}

// The statistics count each element by its weight, and are 0 where there is no weight at all.
Value standardize_weighted(Value x, Value weights, const Ints& axes, double epsilon) {
  const Value total = reduce(Reduction::sum, weights, axes, true);
  const auto mean = [&](Value terms) {
    return select(equal(total, 0), 0, reduce(Reduction::sum, terms * weights, axes, true) / total);
  };
  const Value centred = x - mean(x);
  return centred * map(Function::rsqrt, mean(centred * centred) + epsilon);
}

// With the statistics of the batch itself, and of only those steps that its mask keeps.
Value standardize_batch(const Call& call, const Ints& axes, double epsilon, const Affine& affine) {
  for (const char* key : {"renorm", "virtual_batch_size"}) {
    if (call.config[key].number(0) != 0) call.refuse_training();
  }
  const Value x = call.x();
  if (!call.mask() || call.config["ignores_masks"].flag()) {
    return standardize(x, other_axes(x, axes), epsilon, affine.scale, affine.bias);
  }
  if (x.rank() > 3) call.refuse_training();  // Keras 2 has a fused path that ignores the mask.
  const Value weights = broadcast(unsqueeze(call.computed(call.mask()), {-1}), shape_of(x));
  return affine.applied_to(standardize_weighted(x, weights, other_axes(x, axes), epsilon));
}

Results batch_normalization(Call& call) {
  const Config& config = call.config;
  const Value x = call.x();
  const Ints axes = config["axis"].integers({-1});
  const KeptAxes kept(x, axes);
  const Affine affine(call, kept);
  const Value mean = statistic(call, kept, "moving_mean");
  const Value spread = statistic(call, kept, "moving_variance");
  const double epsilon = config["epsilon"].number(1e-3);

  // In Keras 1, mode 1 uses the statistics of each sample and mode 2 those of the batch.
  const int64_t mode = config["mode"].integer(0);
  Value y;
  if (mode == 1) {
    const Value deviation = map(Function::sqrt, variance_of(x, {-1}) + epsilon);
    y = affine.applied_to((x - reduce(Reduction::mean, x, {-1}, true)) / (deviation + epsilon));
  } else if (mode == 2 || (call.training && config["obeys_training"].flag())) {
    y = standardize_batch(call, axes, epsilon, affine);
  } else if (config["epsilon_outside"].flag()) {
    const Value deviation =
        config["stores_deviation"].flag() ? spread : map(Function::sqrt, spread);
    y = affine.applied_to((x - mean) * (1 / (deviation + epsilon)));
  } else {
    y = normalize(x, mean, spread, epsilon, affine.scale, affine.bias);
  }
  return {y, call.mask()};
}

Results layer_normalization(Call& call) {
  const Value x = call.x();
  const Ints axes = call.config.at("axis").integers();
  const double epsilon = call.config["epsilon"].number(1e-3);
  const KeptAxes kept(x, axes);
  if (call.config["rms_scaling"].flag()) {
    const Value factor = map(Function::rsqrt, variance_of(x, axes) + epsilon);
    return {x * factor * statistic(call, kept, "gamma"), call.mask()};
  }
  const Affine affine(call, kept);
  return {standardize(x, axes, epsilon, affine.scale, affine.bias), call.mask()};
}

Results rms_normalization(Call& call) {
  const Value x = call.x();
  const Ints axes = call.config["axis"].integers({-1});
  const double epsilon = call.config["epsilon"].number(1e-6);
  const Value scale = statistic(call, KeptAxes(x, axes), "scale");
  if (scale.rank() == 1 && x.dtype() == DType::float32)
    return apply(op::LayerNorm{static_cast<float>(epsilon), false}, {x, scale});
  return x * map(Function::rsqrt, reduce(Reduction::mean, x * x, axes, true) + epsilon) * scale;
}

Results group_normalization(Call& call) {
  const Value x = call.x();
  const int axis = normalize_axis(call.config["axis"].integer(-1), x.rank());
  const Affine affine(call, KeptAxes(x, {axis}));
  const Config& groups = call.config.at("groups");
  const int64_t count = groups.integer() == -1 ? x.extent(axis) : groups.count();
  if (x.extent(axis) < 1 || x.extent(axis) % count != 0) {
    groups.expected(fmt::format("a divisor of the channels of {}", x.type()));
  }
  const Value grouped = split_axis(x, axis, {count, -1});
  const Ints axes = other_axes(grouped, {0, axis});
  const double epsilon = call.config["epsilon"].number(1e-3);
  Value y;
  if (const Config& mask = call.option("mask")) {  // Only Keras 2 takes one.
    const Value weights = broadcast(call.computed(call.value(mask)), shape_of(x));
    y = standardize_weighted(grouped, reshape(weights, shape_of(grouped)), axes, epsilon);
  } else {
    y = standardize(grouped, axes, epsilon);
  }
  return {affine.applied_to(reshape(y, shape_of(x))), call.mask()};
}

Results unit_normalization(Call& call) {
  const double least = call.config["least_length"].number(1e-6);
  return {unit_length(call.x(), call.config["axis"].integers({-1}), least * least), call.mask()};
}

// The statistics are in the config if they were given, and else weights that were adapted.
WeightCount adapted_weights(const Config& config) { return {0, config["mean"] ? 0 : 3}; }

Results feature_normalization(Call& call) {
  constexpr double least_deviation = 1e-7;
  const Value x = call.x();
  const KeptAxes kept(x, call.config["axis"].integers());
  const auto read = [&](const char* role) {
    if (!call.config["mean"]) return statistic(call, kept, role);
    const Value given = call.value(call.config.at(role), call.float_type());
    return given.rank() == kept.shape().rank() ? kept.aligned(given) : given;
  };
  const Value mean = read("mean");
  const Value deviation = maximum(map(Function::sqrt, read("variance")), least_deviation);
  return {call.config["invert"].flag() ? x * deviation + mean : (x - mean) / deviation,
          call.mask()};
}

}  // namespace

Value unit_length(Value x, const Ints& axes, double floor) {
  return x * map(Function::rsqrt, maximum(reduce(Reduction::sum, x * x, axes, true), floor));
}

Value variance_of(Value x, const Ints& axes) {
  const Value deviation = x - reduce(Reduction::mean, x, axes, true);
  return reduce(Reduction::mean, deviation * deviation, axes, true);
}

LayerKinds normalization_layers() {
  static constexpr LayerKind kinds[] = {
      {"BatchNormalization", batch_normalization, 0, batch_weights, "",
       "momentum renorm_* synchronized virtual_batch_size fused"},
      {"GroupNormalization", group_normalization, 0, affine_weights, "groups"},
      {"LayerNormalization", layer_normalization, 0, affine_weights, "axis", "center scale"},
      {"Normalization", feature_normalization, 0, adapted_weights, "axis"},
      {"RMSNormalization", rms_normalization, 0, weights_of<1>, "axis"},
      {"UnitNormalization", unit_normalization},
  };
  return kinds;
}

}  // namespace forerun::import::keras
