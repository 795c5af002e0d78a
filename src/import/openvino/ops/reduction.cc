// Reductions, softmax and normalisations.
#include <cmath>

#include "graph/control_flow.h"
#include "import/common/ops/local_response.h"
#include "import/common/ops/log_sum_exp.h"
#include "import/openvino/operators.h"

namespace forerun::import::openvino {
namespace {

using Reducer = Value (*)(Value x, const Ints& axes, bool keep);

template <Reduction Kind>
Value plain(Value x, const Ints& axes, bool keep) {
  return reduce(Kind, x, axes, keep);
}

template <Reduction Kind>
Value logical(Value x, const Ints& axes, bool keep) {
  return reduce(Kind, cast(x, DType::boolean), axes, keep);
}

Value sum_of_magnitudes(Value x, const Ints& axes, bool keep) {
  return reduce(Reduction::sum, map(Function::abs, x), axes, keep);
}

Value sum_of_squares(Value x, const Ints& axes, bool keep) {
  return reduce(Reduction::sum, x * x, axes, keep);
}

Value euclidean_norm(Value x, const Ints& axes, bool keep) {
  return map(Function::sqrt, sum_of_squares(x, axes, keep));
}

Value log_of_sum(Value x, const Ints& axes, bool keep) {
  return map(Function::log, reduce(Reduction::sum, x, axes, keep));
}

template <Reducer Reduce>
Value reduce_axes(const Call& call) {
  const bool keep = call.flag("keep_dims", call.legacy());
  const auto expand = [keep](const Values& in) {
    return Values{Reduce(in[0], in[1].integers(), keep)};
  };
  if (call[1].is_constant()) return expand(call.operands())[0];
  return defer({call[0]}, {call[1]}, {{call[0].dtype()}}, expand)[0];
}

template <bool Logarithm>
Value softmax_along(const Call& call) {
  return apply(op::Softmax{call.integer("axis", 1), Logarithm}, {call[0]});
}

Value cumulative_sum(const Call& call) {
  const auto expand = [exclusive = call.flag("exclusive"),
                       backwards = call.flag("reverse")](const Values& in) {
    const int64_t axis = in[1] ? to_integer(in[1].tensor()) : 0;
    return Values{apply(op::Accumulate{Reduction::sum, axis, exclusive, backwards}, {in[0]})};
  };
  return defer({call[0]}, {call.optional(1)}, {call[0].type()}, expand)[0];
}

Value normalize_mean_and_variance(const Call& call) {
  const Value x = call[0];
  Ints axes = call.optional(1) ? call[1].integers() : call.integers("reduction_axes");
  if (!call.optional(1) && (axes.empty() || call.has("across_channels"))) {
    const Ints implied = axes_from(call.flag("across_channels") ? 1 : 2, x.rank());
    if (!axes.empty() && axis_mask(axes, x.rank()) != axis_mask(implied, x.rank())) {
      invalid("its reduction_axes {} contradict across_channels", list_text(axes));
    }
    axes = implied;
  }
  const Value centered = x - reduce(Reduction::mean, x, axes, true);
  if (!call.flag("normalize_variance")) return centered;
  const float epsilon = call.real("eps", 1e-9F);
  if (call.choice("eps_mode", {"inside_sqrt", "outside_sqrt"}) == 0) {
    return standardize(x, axes, epsilon);
  }
  const Value variance = reduce(Reduction::mean, centered * centered, axes, true);
  return centered / (map(Function::sqrt, variance) + epsilon);
}

Value unit_length(Value x, const Ints& axes, Function::Kind with_epsilon, float epsilon) {
  return x * map(Function::rsqrt, map(with_epsilon, sum_of_squares(x, axes, true), epsilon));
}

Value normalize_l2(const Call& call) {
  const bool adds = call.choice("eps_mode", {"add", "max"}) == 0;
  const Ints axes = call[1].integers();
  if (axes.empty()) return cast(not_equal(call[0], 0), call[0].dtype());
  return unit_length(call[0], axes, adds ? Function::add : Function::maximum, call.real("eps"));
}

// Caffe's layer, with a learnt length.
Value normalize_and_scale(const Call& call) {
  const Value x = call[0];
  const Ints axes = axes_from(1, call.flag("across_spatial") ? x.rank() : 2);
  return unit_length(x, axes, Function::add, call.real("eps", 1e-10F)) *
         per_channel(call.weights(), x);
}

Value normalize_locally(const Call& call) {
  const Value x = call[0];
  const int64_t size = call.integer(call.either("size", call.either("local-size", "local_size")));
  if (size < 1) invalid("its window has the size {}", size);
  const bool across = call.choice("region", {"across", "same"}) == 0;
  const Ints axes = call.optional(1) ? call[1].integers()
                    : across         ? Ints{1}
                                     : axes_from(2, x.rank());
  const double cells = std::pow(static_cast<double>(size), static_cast<double>(axes.size()));
  // A window of even size loses a cell, so that it has a centre.
  return normalize_local_response(
      x, {axes, (size - 1) / 2, (size - 1) / 2, call.real(call.either("bias", "k"), 1),
          call.real("alpha") / cells, call.real("beta")});
}

// The first version of the layer has its data third.
Value normalize_batch(const Call& call) {
  const size_t data = call[2].rank() > 1 ? 2 : 0, scale = data == 2 ? 0 : 1;
  const Value x = call[data];
  return normalize(x, per_channel(call[3], x), per_channel(call[4], x), call.real("epsilon"),
                   per_channel(call[scale], x), per_channel(call[scale + 1], x));
}

Value normalize_groups(const Call& call) {
  const Value x = call[0];
  const int64_t groups = call.integer("num_groups");
  if (groups < 1) invalid("it has {} groups", groups);
  const Value grouped = standardize(reshape(x, {0, groups, -1}), {2}, call.real("epsilon"));
  return reshape(grouped, shape_of(x)) * per_channel(call[1], x) + per_channel(call[2], x);
}

}  // namespace

Operators reduction_operators() {
  static constexpr Operator table[] = {
      {"BatchNormInference", normalize_batch},
      {"CumSum", cumulative_sum},
      {"GRN",
       [](const Call& call) {
         return unit_length(call[0], {1}, Function::add, call.real("bias"));
       }},
      {"GroupNormalization", normalize_groups},
      {"LogSoftmax", softmax_along<true>},
      {"LRN", normalize_locally},
      {"MVN", normalize_mean_and_variance, "eps eps_mode across_channels reduction_axes"},
      {"Norm", normalize_locally},
      {"Normalize", normalize_and_scale, "channel_shared eps_mode"},
      {"NormalizeL2", normalize_l2, "eps"},
      {"ReduceAnd", reduce_axes<logical<Reduction::min>>},
      {"ReduceL1", reduce_axes<sum_of_magnitudes>},
      {"ReduceL2", reduce_axes<euclidean_norm>},
      {"ReduceLogicalAnd", reduce_axes<logical<Reduction::min>>},
      {"ReduceLogicalOr", reduce_axes<logical<Reduction::max>>},
      {"ReduceLogSum", reduce_axes<log_of_sum>},
      {"ReduceLogSumExp", reduce_axes<log_sum_exp>},
      {"ReduceMax", reduce_axes<plain<Reduction::max>>},
      {"ReduceMean", reduce_axes<plain<Reduction::mean>>},
      {"ReduceMin", reduce_axes<plain<Reduction::min>>},
      {"ReduceOr", reduce_axes<logical<Reduction::max>>},
      {"ReduceProd", reduce_axes<plain<Reduction::product>>},
      {"ReduceSum", reduce_axes<plain<Reduction::sum>>},
      {"ReduceSumSquare", reduce_axes<sum_of_squares>},
      {"SoftMax", softmax_along<false>},
  };
  return table;
}

}  // namespace forerun::import::openvino
