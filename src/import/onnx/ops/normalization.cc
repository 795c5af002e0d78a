// Batch, instance, group and layer normalisation, and their kin.
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/local_response.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"

namespace forerun::import::onnx {
namespace {

float epsilon_of(const Call& node) { return node.real("epsilon", 1e-5F); }

// A parameter whose first axis is the channels', made to broadcast against x [batch, channels...].
Value per_channel(Value parameter, Value x) {
  return with_trailing_axes(cast(parameter, x.dtype()), x.rank() - 1 - parameter.rank());
}

Value mean_of(Value x, const Ints& axes) { return reduce(Reduction::mean, x, axes, true); }

Value variance_of(Value x, const Ints& axes) {
  const Value deviation = x - mean_of(x, axes);
  return mean_of(deviation * deviation, axes);
}

Results lower_batch_normalization(const Call& node) {
  if (node.integer("is_test", 1) == 0) unsupported("training with is_test = 0 is not supported");
  const Value x = node[0];
  const auto normalized = [&](Value mean, Value variance) {
    return normalize(x, mean, variance, epsilon_of(node), per_channel(node[1], x),
                     per_channel(node[2], x));
  };
  if (!node.flag("training_mode")) {
    return normalized(per_channel(node[3], x), per_channel(node[4], x));
  }
  Ints axes = axes_between(2, x.rank());
  axes.push_back(0);
  const Value mean = mean_of(x, axes);
  const Value variance = variance_of(x, axes);
  const auto running = [momentum = node.real("momentum", 0.9F)](Value old, Value current) {
    return old * momentum + cast(reshape(current, Ints{-1}), old.dtype()) * (1 - momentum);
  };
  return {normalized(mean, variance), running(node[3], mean), running(node[4], variance)};
}

// The scale and the bias have one number for each group or for each channel. The statistics are
// spread over the channels, so that x itself is never reshaped and can stay channels-last.
Value normalize_groups(Value x, int64_t groups, float epsilon, Value scale, Value bias) {
  if (groups < 1) invalid("there are {} groups", groups);
  const auto by_channel = [&](Value grouped, int64_t axis) {
    return gather(grouped, positions(x, 1) * extent_of(grouped, axis) / extent_of(x, 1), axis);
  };
  const auto group_mean = [&](Value terms) {
    const Value of_channels = reduce(Reduction::mean, terms, axes_between(2, x.rank()));
    const Value of_groups = reduce(Reduction::mean, split_axis(of_channels, 1, {groups, -1}), {2});
    return with_trailing_axes(by_channel(of_groups, 1), x.rank() - 2);
  };
  const Value mean = group_mean(x);
  const Value deviation = x - mean;
  return normalize(x, mean, group_mean(deviation * deviation), epsilon,
                   per_channel(by_channel(scale, 0), x), per_channel(by_channel(bias, 0), x));
}

Results lower_group_normalization(const Call& node) {
  const int64_t groups = node.integer("num_groups"), channels = node[0].extent(1);
  for (const Value parameter : {node[1], node[2]}) {
    const int64_t length = parameter.extent(0);
    if (length != Shape::free && channels != Shape::free && length != groups &&
        length != channels) {
      invalid("a scale or bias of {} fits neither {} groups nor {} channels", length, groups,
              channels);
    }
  }
  return normalize_groups(node[0], groups, epsilon_of(node), node[1], node[2]);
}

// PyTorch exports group normalisation as instance normalisation of a reshape to [0, groups, -1].
// This gives the image before that reshape, if x is such a one.
Value ungrouped(Value x) {
  const auto* reshape = x.op<op::Reshape>();
  if (reshape == nullptr || !reshape->zero_copies || !x.operand(1).is_constant()) return {};
  const Value image = x.operand(0);
  const Ints shape = x.operand(1).integers();
  const bool groups_channels = shape.size() == 3 && shape[0] == 0 && shape[1] > 0 &&
                               image.has_rank() && image.rank() >= 3 && image.extent(1) > 0 &&
                               image.extent(1) % shape[1] == 0;
  return groups_channels ? image : Value();
}

Results lower_instance_normalization(const Call& node) {
  const Value x = node[0];
  if (const Value image = ungrouped(x)) {
    return reshape(normalize_groups(image, x.extent(1), epsilon_of(node), node[1], node[2]),
                   shape_of(x));
  }
  return standardize(x, axes_between(2, x.rank()), epsilon_of(node), per_channel(node[1], x),
                     per_channel(node[2], x));
}

// The axes from `axis` on, counted from the back.
Ints normalized_axes(const Call& node) {
  const int rank = node[0].rank();
  return axes_between(normalize_axis(node.integer("axis", -1), rank) - rank, 0);
}

Results layer_normalization(const Call& node) {
  const Ints axes = normalized_axes(node);
  const Value y = standardize(node[0], axes, epsilon_of(node), node[1], node[2]);
  if (node.output_count() == 1) return y;
  const Value x = cast(node[0], DType::float32);
  return {y, mean_of(x, axes), map(Function::rsqrt, variance_of(x, axes) + epsilon_of(node))};
}

Results lower_layer_normalization(const Call& node) {
  if (node.output_count() > 1 && node.integer("stash_type", 1) != 1) {
    unsupported("statistics of stash_type {} are not supported", node.integer("stash_type"));
  }
  return node.when(ranks, layer_normalization, {node[0].dtype(), DType::float32, DType::float32});
}

Results rms_normalization(const Call& node) {
  const Value x = node[0];
  const Value factor =
      map(Function::rsqrt, mean_of(x * x, normalized_axes(node)) + epsilon_of(node));
  return cast(x * factor, node[1].dtype()) * node[1];
}

Results lower_rms_normalization(const Call& node) {
  return node.when(ranks, rms_normalization, {node[1].dtype()});
}

Results lower_mean_variance_normalization(const Call& node) {
  const Value x = node[0];
  Ints axes = node.has("axes") ? node.integers("axes") : Ints{0, 2, 3};
  // Before opset 9 the operator was experimental. ONNX Runtime counts the batch in there too.
  if (node.flag("across_channels")) axes.clear();
  if (axes.empty()) axes = axes_between(0, x.rank());
  const Value wide = x.dtype() == DType::float16 ? cast(x, DType::float32) : x;
  const Value centered = wide - mean_of(wide, axes);
  if (!node.flag("normalize_variance", true)) return cast(centered, x.dtype());
  const Value spread = map(Function::sqrt, variance_of(wide, axes)) + node.real("epsilon", 1e-9F);
  return cast(centered / spread, x.dtype());
}

Results lower_lp_normalization(const Call& node) {
  const Value x = node[0];
  const int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) invalid("p is {}, expected 1 or 2", p);
  Value norm = reduce(Reduction::sum, p == 1 ? map(Function::abs, x) : x * x,
                      {node.integer("axis", -1)}, true);
  if (p == 2) norm = map(Function::sqrt, norm);
  return x / select(equal(norm, 0), 1, norm);
}

Results lower_lrn(const Call& node) {
  const int64_t size = node.integer("size");
  if (size < 1) invalid("size is {}, expected at least 1", size);
  return normalize_local_response(node[0],
                                  {.axes = {1},
                                   .before = (size - 1) / 2,
                                   .after = size / 2,
                                   .bias = node.real("bias", 1),
                                   .alpha = node.real("alpha", 1e-4F) / static_cast<double>(size),
                                   .beta = node.real("beta", 0.75F)});
}

}  // namespace

Operators normalization_operators() {
  // Statistics are always taken in at least float32, whatever `stash_type` allows.
  static constexpr Operator table[] = {
      {"BatchNormalization", lower_batch_normalization, "momentum spatial", ranks},
      {"GroupNormalization", lower_group_normalization, "stash_type", ranks},
      {"InstanceNormalization", lower_instance_normalization, "", ranks},
      {"LRN", lower_lrn},
      {"LayerNormalization", lower_layer_normalization, "stash_type"},
      {"LpNormalization", lower_lp_normalization},
      {"MeanVarianceNormalization", lower_mean_variance_normalization, "epsilon", ranks},
      {"RMSNormalization", lower_rms_normalization, "stash_type"},
      // ONNX Runtime's optimiser writes this one into the default domain.
      {"SimplifiedLayerNormalization", lower_rms_normalization, "stash_type"},
  };
  return table;
}

}  // namespace forerun::import::onnx
