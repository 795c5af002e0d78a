// Losses, and the operators that take a gradient back to a model's input, as saliency maps and
// learnt forces do. Those for windows and slices lie beside the operators that they undo.
#include <algorithm>

#include "graph/control_flow.h"
#include "import/common/ops/lookup.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

// (gradient, the activation's input or result)

Value of_relu6(const Call& in) { return select(greater(in[1], 0) & less(in[1], 6), in[0], 0); }

Value of_leaky_relu(const Call& in) {
  return select(greater(in[1], 0), in[0], in[0] * in.real("alpha", 0.2F));
}

Value of_selu(const Call& in) {
  return in[0] * select(less(in[1], 0), in[1] + 1.7580993408473768, 1.0507009873554805);
}

Value of_softsign(const Call& in) {
  const Value size = 1 + map(Function::abs, in[1]);
  return in[0] / (size * size);
}

// (the function's result, gradient)
Value of_reciprocal(const Call& in) { return -in[1] * in[0] * in[0]; }

Ints all_but_channels(const Call& in) {
  const bool first = in.one_of("data_format", {"NHWC", "NDHWC", "NCHW", "NCDHW"}).starts_with("NC");
  Ints axes;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    if (axis != (first ? 1 : in[0].rank() - 1)) axes.push_back(axis);
  }
  return axes;
}

// (gradient, x, scale, mean, variance, ...) -> the gradients of x, of the scale and of the offset
Values of_batch_norm(const Call& in) {
  if (in.flag("is_training", true)) unsupported("it is the gradient of a step of training");
  const Ints others = all_but_channels(in);
  const Value gradient = as_float(in[0]);
  const Value factor = map(Function::rsqrt, in[4] + in.real("epsilon", 1e-4F));
  const Value centred = as_float(in[1]) - unsqueeze(in[3], others);
  return {cast(gradient * unsqueeze(in[2] * factor, others), in[0].dtype()),
          reduce(Reduction::sum, gradient * centred, others) * factor,
          reduce(Reduction::sum, gradient, others)};
}

// (two shapes) For each, the axes of the broadcast result along which it has one element.
Values broadcast_axes(const Call& in) {
  const auto find = [](const Values& known) {
    const Ints shapes[] = {known[0].integers(), known[1].integers()};
    const int64_t rank = std::max(std::ssize(shapes[0]), std::ssize(shapes[1]));
    Values results;
    for (const Ints& shape : shapes) {
      Ints axes;
      for (int64_t axis = 0, own = std::ssize(shape) - rank; axis < rank; ++axis, ++own) {
        if (own < 0 || shape[own] == 1) axes.push_back(axis);
      }
      results.push_back(cast(known[0].builder().integers(axes), known[0].dtype()));
    }
    return results;
  };
  return defer({}, {in[0], in[1]}, Types(2, {in[0].dtype(), Shape{Shape::free}}), find);
}

// (axis, shapes...) Where each part starts in the whole.
Values part_offsets(const Call& in) {
  const Value rank = cast(shape_of(in[1]), in[0].dtype());
  const Value is_axis = equal(count_up(rank), map(Function::modulo, in[0], rank));
  Values offsets{full_like(in[1], 0)};
  for (size_t part = 1; part + 1 < in.size(); ++part) {
    offsets.push_back(offsets.back() + select(is_axis, in[part], 0));
  }
  return offsets;
}

// (logits [batch, classes], ...) -> (losses, their gradients)
Values cross_entropy(Value logits, Value labels) {
  const Value logarithms = apply(op::Softmax{.logarithm = true}, {logits});
  return {-reduce(Reduction::sum, labels * logarithms, {-1}), softmax(logits) - labels};
}

Values sparse_cross_entropy(const Call& in) {
  const Value index = unsqueeze(in[1], {1});
  const Value logarithms = apply(op::Softmax{.logarithm = true}, {in[0]});
  const Value own = apply(op::Gather{1, 1, false}, {logarithms, index});
  const Value is_own = equal(as_int64(index), count_up(extent_of(in[0], 1)));
  return {-squeeze(own, {1}), softmax(in[0]) - cast(is_own, in[0].dtype())};
}

}  // namespace

Operators gradient_operators() {
  static constexpr Operator operators[] = {
      {"BiasAddGrad",
       [](const Call& in) { return reduce(Reduction::sum, in[0], all_but_channels(in)); }, "",
       ranks},
      {"BroadcastGradientArgs", broadcast_axes},
      {"ConcatOffset", part_offsets},
      {"EluGrad",
       [](const Call& in) { return select(less(in[1], 0), in[0] * (in[1] + 1), in[0]); }},
      {"FusedBatchNormGrad", of_batch_norm},
      {"FusedBatchNormGradV2", of_batch_norm},
      {"FusedBatchNormGradV3", of_batch_norm},
      {"InvGrad", of_reciprocal},
      {"LeakyReluGrad", of_leaky_relu},
      {"ReciprocalGrad", of_reciprocal},
      {"Relu6Grad", of_relu6},
      {"ReluGrad", [](const Call& in) { return select(greater(in[1], 0), in[0], 0); }},
      {"RsqrtGrad", [](const Call& in) { return in[1] * -0.5 * in[0] * in[0] * in[0]; }},
      {"SeluGrad", of_selu},
      {"SigmoidGrad", [](const Call& in) { return in[1] * in[0] * (1 - in[0]); }},
      {"SoftmaxCrossEntropyWithLogits", [](const Call& in) { return cross_entropy(in[0], in[1]); }},
      {"SoftplusGrad", [](const Call& in) { return in[0] * sigmoid(in[1]); }},
      {"SoftsignGrad", of_softsign},
      {"SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy},
      {"SqrtGrad", [](const Call& in) { return in[1] * 0.5 / in[0]; }},
      {"TanhGrad", [](const Call& in) { return in[1] * (1 - in[0] * in[0]); }},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
