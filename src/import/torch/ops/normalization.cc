// Normalisation over the batch, a layer, groups or an instance.

#include <algorithm>
#include <limits>
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

Value per_channel(Value x, Value vector) {
  return vector ? with_trailing_axes(cast(vector, x.dtype()), x.rank() - 2) : vector;
}

Value affine(Value x, Value scale, Value bias) {
  const Value scaled = scale ? x * scale : x;
  return bias ? scaled + bias : scaled;
}

// The mean and the reciprocal deviation, which the `native` forms give beside their result.
Values with_moments(Value result, Value x, const Ints& axes, double epsilon, bool keep_axes) {
  const Value deviations = x - reduce(Reduction::mean, x, axes, true);
  const Value variance = reduce(Reduction::mean, deviations * deviations, axes, keep_axes);
  return {result, reduce(Reduction::mean, x, axes, keep_axes),
          map(Function::rsqrt, variance + epsilon)};
}

// In training the running statistics change, but no result depends on them.
Value batch_or_instance(Call& call, bool is_instance) {
  const Value x = call.has("weight") && call[0].dtype() == DType::float64
                      ? cast(call[0], call["weight"].dtype())
                      : call[0];
  const double epsilon = call.number("eps");
  if (call.has("running_mean") && !call.flag("training")) {
    return normalize_batch(x, call["running_mean"], call["running_var"], epsilon, call["weight"],
                           call["bias"]);
  }
  Ints axes = axes_between(2, x.rank());
  if (!is_instance) axes.insert(axes.begin(), 0);
  return standardize(x, axes, epsilon, per_channel(x, call["weight"]),
                     per_channel(x, call["bias"]));
}

Values lower_native_batch_norm(Call& given) {
  // One overload has no running statistics.
  Call call =
      given.item(3).is(Item::boolean) ? given.as("input weight bias training momentum eps") : given;
  Ints axes = axes_between(2, call[0].rank());
  axes.insert(axes.begin(), 0);
  const Value y = batch_or_instance(call, false),
              empty = filled(call.builder().integers({0}), y.dtype(), 0);
  return call.flag("training") ? with_moments(y, call[0], axes, call.number("eps"), false)
                               : Values{y, empty, empty};
}

Values lower_functional_batch_norm(Call& call) {
  Values results = lower_native_batch_norm(call);
  Values running{call["running_mean"], call["running_var"]};
  if (call.flag("training")) {
    const double momentum = call.number("momentum");
    const Value count =
        cast(reduce_all(Reduction::product, shape_of(call[0])) / extent_of(call[0], 1),
             results[1].dtype());
    const Value variance =
        (1 / (results[2] * results[2]) - call.number("eps")) * count / (count - 1);
    running = {running[0] * (1 - momentum) + results[1] * momentum,
               running[1] * (1 - momentum) + variance * momentum};
  }
  results.insert(results.end(), running.begin(), running.end());
  return results;
}

Value grouped(Call& call) {
  return merge_axes(split_axis(call[0], 1, {call.integer("num_groups"), -1}), 2);
}

Value lower_group_norm(Call& call) {
  const Value x = call[0];
  const Value y = reshape(standardize(grouped(call), {-1}, call.number("eps", 1e-5)), shape_of(x));
  return affine(y, per_channel(x, call["weight"]), per_channel(x, call["bias"]));
}

Ints layer_axes(Call& call) {
  const int rank = call[0].rank();
  const int64_t count = call.sizes("normalized_shape").extent(0);
  if (count < 1 || count > rank)
    invalid("{} axes of {} cannot be normalised", count, call[0].shape());
  return axes_between(rank - count, rank);
}

Value lower_weight_norm(Call& call) {
  const Value direction = call[0];
  Ints axes = axes_between(0, direction.rank());
  std::erase(axes, call.integer("dim", 0));
  return direction * (call[1] / vector_norm(direction, 2, axes, true));
}

Value lower_norm_except_dim(Call& call) {
  Ints axes = axes_between(0, call[0].rank());
  std::erase(axes, call.integer("dim", 0));
  return vector_norm(call[0], call.number("pow", 2), axes, call.integer("dim", 0) != -1);
}

constexpr std::string_view batch_parameters =
    "input weight bias running_mean running_var training momentum eps cudnn_enabled";

}  // namespace

Operators normalization_operators() {
  static constexpr Operator table[] = {
      {"_native_batch_norm_legit", lower_native_batch_norm,
       "input weight bias running_mean running_var training momentum eps"},
      {"_native_batch_norm_legit_functional", lower_functional_batch_norm, batch_parameters},
      {"_native_batch_norm_legit_no_training", lower_native_batch_norm,
       "input weight bias running_mean running_var momentum eps"},
      {"_weight_norm", lower_weight_norm, "v g dim"},
      {"batch_norm", [](Call& call) { return batch_or_instance(call, false); }, batch_parameters},
      {"group_norm", lower_group_norm, "input num_groups weight bias eps cudnn_enabled"},
      {"instance_norm", [](Call& call) { return batch_or_instance(call, true); }, batch_parameters},
      {"layer_norm", [](Call& call) { return normalize_layer(call, true); },
       "input normalized_shape weight bias eps cudnn_enable"},
      {"native_batch_norm", lower_native_batch_norm, batch_parameters},
      {"native_group_norm",
       [](Call& call) {
         return with_moments(lower_group_norm(call), grouped(call), {-1}, call.number("eps"),
                             false);
       },
       "input weight bias N C HxW num_groups eps"},
      {"native_layer_norm",
       [](Call& call) {
         return with_moments(normalize_layer(call, true), call[0], layer_axes(call),
                             call.number("eps"), true);
       },
       "input normalized_shape weight bias eps"},
      {"norm_except_dim", lower_norm_except_dim, "v pow dim"},
      {"rms_norm", [](Call& call) { return normalize_layer(call, false); },
       "input normalized_shape weight eps"},
  };
  return table;
}

Value normalize_batch(Value x, Value mean, Value variance, double epsilon, Value scale,
                      Value bias) {
  x = to_float(x);
  return normalize(x, per_channel(x, mean), per_channel(x, variance), epsilon,
                   per_channel(x, scale), per_channel(x, bias));
}

Value normalize_layer(Call& call, bool center) {
  const Ints axes = layer_axes(call);
  Value x = call[0];
  if (call.has("weight") && x.dtype() == DType::float64) x = cast(x, call["weight"].dtype());
  const DType dtype = x.dtype();
  const double epsilon = call.number("eps", center                    ? 1e-5
                                            : dtype == DType::float64 ? 0x1p-52
                                                                      : 0x1p-23);
  const Value scale = call.operand("weight", dtype), bias = call.operand("bias", dtype);
  if (dtype == DType::float64) {
    if (center) return standardize(x, axes, epsilon, scale, bias);
    return affine(x * map(Function::rsqrt, reduce(Reduction::mean, x * x, axes, true) + epsilon),
                  scale, bias);
  }
  const op::LayerNorm norm{static_cast<float>(epsilon), center};
  if (axes.size() == 1) return apply(norm, {x, scale, bias});
  const auto flat = [](Value vector) { return vector ? reshape(vector, Ints{-1}) : vector; };
  return reshape(apply(norm, {merge_axes(x, axes[0]), flat(scale), flat(bias)}), shape_of(x));
}

}  // namespace forerun::import::torch
