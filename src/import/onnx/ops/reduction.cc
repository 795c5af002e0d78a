// Reductions, running sums and softmax.
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/log_sum_exp.h"
#include "import/common/ops/lookup.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"

namespace forerun::import::onnx {
namespace {

struct Axes {
  Ints axes;
  bool keep;
};

using Reducer = Value (*)(Value, const Axes&);

template <Reducer reducer>
Results reduce_axes(const Call& node) {
  Axes over{node.integers("axes", 1), node.flag("keepdims", true)};
  if (node.flag("noop_with_empty_axes") || !over.axes.empty()) return reducer(node[0], over);
  if (!node[0].has_rank()) return node.when(ranks, reduce_axes<reducer>);
  over.axes = axes_between(0, node[0].rank());
  return reducer(node[0], over);
}

template <Reduction reduction>
Value plain(Value x, const Axes& over) {
  return reduce(reduction, x, over.axes, over.keep);
}

constexpr Reducer sum = plain<Reduction::sum>;

// ONNX leaves the mean of nothing open. ONNX Runtime gives 0, and exporters rely on that.
Value mean(Value x, const Axes& over) {
  return over.axes.empty() ? x
                           : apply(op::Reduce{Reduction::mean, over.axes, over.keep, true}, {x});
}

Value l1(Value x, const Axes& over) { return sum(map(Function::abs, x), over); }
Value sum_square(Value x, const Axes& over) { return sum(x * x, over); }
Value l2(Value x, const Axes& over) { return map(Function::sqrt, sum_square(x, over)); }
Value log_sum(Value x, const Axes& over) { return map(Function::log, sum(x, over)); }
Value log_of_exps(Value x, const Axes& over) { return log_sum_exp(x, over.axes, over.keep); }

// For the reductions that take integers and are defined on reals.
template <Reducer reducer>
Value in_reals(Value x, const Axes& over) {
  return cast(reducer(is_float(x.dtype()) ? x : cast(x, DType::float64), over), x.dtype());
}

template <bool largest>
Results lower_arg(const Call& node) {
  return apply(op::ArgReduce{largest, node.integer("axis", 0), node.flag("keepdims", true),
                             node.flag("select_last_index")},
               {node[0]});
}

template <Reduction reduction>
Results lower_accumulate(const Call& node) {
  return apply(op::Accumulate{reduction, to_integer(node[1].tensor()), node.flag("exclusive"),
                              node.flag("reverse")},
               {node[0]});
}

// After the step of distance d, each place covers the 2 d places that end with it.
Results lower_log_cum_sum_exp(const Call& node) {
  Value x = node[0];
  const int axis = normalize_axis(node.integer("axis", 0), x.rank());
  for (int64_t distance = 1; distance < x.extent(axis); distance *= 2) {
    const Value pairs = stack({slice(x, axis, distance, to_end), slice(x, axis, 0, -distance)}, 0);
    x = concat({slice(x, axis, 0, distance), log_sum_exp(pairs, {0}, false)}, axis);
  }
  return x;
}

Value plain_softmax(Value x, int64_t axis) { return softmax(x, axis); }
Value log_softmax(Value x, int64_t axis) { return apply(op::Softmax{axis, true}, {x}); }

Value hardmax(Value x, int64_t axis) {
  return one_hot(apply(op::ArgReduce{.axis = axis}, {x}), extent_of(x, axis),
                 x.builder().scalar(x.dtype(), 1), x.builder().scalar(x.dtype(), 0), axis);
}

// Before opset 13 these work on all the axes from `axis` on, as one.
template <Value (*function)(Value, int64_t)>
Results along_axis(const Call& node) {
  const Value x = node[0];
  const int64_t axis = node.integer("axis", node.version() >= 13 ? -1 : 1);
  if (node.version() >= 13 || axis == -1 ||
      (x.has_rank() && normalize_axis(axis, x.rank()) == x.rank() - 1)) {
    return function(x, axis);
  }
  return reshape(function(merge_axes(x, axis), -1), shape_of(x));
}

}  // namespace

Operators reduction_operators() {
  static constexpr Operator table[] = {
      {"ArgMax", lower_arg<true>},
      {"ArgMin", lower_arg<false>},
      {"CumProd", lower_accumulate<Reduction::product>, "", constant(1) | keeps_rank},
      {"CumSum", lower_accumulate<Reduction::sum>, "", constant(1) | keeps_rank},
      {"Hardmax", along_axis<hardmax>},
      {"LogCumSumExp", lower_log_cum_sum_exp, "", shapes | keeps_rank},
      {"LogSoftmax", along_axis<log_softmax>},
      {"ReduceL1", reduce_axes<l1>, "", constant(1)},
      {"ReduceL2", reduce_axes<in_reals<l2>>, "", constant(1)},
      {"ReduceLogSum", reduce_axes<in_reals<log_sum>>, "", constant(1)},
      {"ReduceLogSumExp", reduce_axes<in_reals<log_of_exps>>, "", constant(1)},
      {"ReduceMax", reduce_axes<plain<Reduction::max>>, "", constant(1)},
      {"ReduceMean", reduce_axes<mean>, "", constant(1)},
      {"ReduceMin", reduce_axes<plain<Reduction::min>>, "", constant(1)},
      {"ReduceProd", reduce_axes<plain<Reduction::product>>, "", constant(1)},
      {"ReduceSum", reduce_axes<sum>, "", constant(1)},
      {"ReduceSumSquare", reduce_axes<sum_square>, "", constant(1)},
      {"Softmax", along_axis<plain_softmax>},
  };
  return table;
}

}  // namespace forerun::import::onnx
