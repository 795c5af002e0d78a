// Operators that combine the elements along some axes.
#include <cmath>

#include "import/common/ops/lookup.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

template <Reduction reduction>
Value reduce_axes(const Call& in) {
  return reduce(reduction, in[0], in[1].integers(), in.flag("keep_dims"));
}

Value euclidean_norm(const Call& in) {
  return map(Function::sqrt,
             reduce(Reduction::sum, in[0] * in[0], in[1].integers(), in.flag("keep_dims")));
}

template <bool largest>
Value find_extreme(const Call& in) {
  const Value index = apply(op::ArgReduce{largest, in.constant(1)}, {in[0]});
  return cast(index, in.dtype("output_type", DType::int64));
}

template <Reduction reduction>
Value accumulate(const Call& in) {
  return apply(op::Accumulate{reduction, in.constant(1), in.flag("exclusive"), in.flag("reverse")},
               {in[0]});
}

Values top(const Call& in, Value count) {
  const Values best = in.builder().add(op::TopK{}, {in[0], count});
  return {best[0], cast(best[1], in.dtype("index_type", DType::int32))};
}

// Ties all count as being among the best. A target that is no class never does, nor one in a row
// with a score that is not finite.
Value is_among_best(const Call& in, Value count) {
  const Value target = as_int64(in[1]);
  const Value nearest = minimum(maximum(target, 0), extent_of(in[0], 1) - 1);
  const Value is_finite = reduce(Reduction::min, less(map(Function::abs, in[0]), INFINITY), {1});
  const Value own = apply(op::GatherElements{1}, {in[0], unsqueeze(nearest, {1})});
  const Value better = reduce(Reduction::sum, cast(greater(in[0], own), count.dtype()), {1});
  return less(better, count) & equal(target, nearest) & is_finite;
}

Value bucketize(const Call& in) {
  const std::vector<double> bounds = in.reals("boundaries");
  const Value table = in.builder().constant(Tensor::of({std::ssize(bounds)}, std::span(bounds)));
  const DType dtype = in[0].dtype() == DType::float64 ? DType::float64 : DType::float32;
  return count_bounds(cast(in[0], dtype), cast(table, dtype), false);
}

template <bool strictly>
Value search_sorted(const Call& in) {
  return cast(count_bounds(in[1], in[0], strictly), in.dtype("out_type", DType::int32));
}

constexpr Needs axes{operand(1)};

constexpr Operator operators[] = {
    {"All", reduce_axes<Reduction::min>, axes},
    {"Any", reduce_axes<Reduction::max>, axes},
    {"ArgMax", find_extreme<true>},
    {"ArgMin", find_extreme<false>},
    {"Bucketize", bucketize},
    {"Cumprod", accumulate<Reduction::product>, axes},
    {"Cumsum", accumulate<Reduction::sum>, axes},
    {"EuclideanNorm", euclidean_norm, axes},
    {"InTopK",
     [](const Call& in) { return is_among_best(in, in.builder().integers({in.integer("k")})); }},
    {"InTopKV2", [](const Call& in) { return is_among_best(in, in[2]); }},
    {"L2Loss",
     [](const Call& in) { return reduce_all(Reduction::sum, in[0] * in[0]) * 0.5; },
     {.ranks = true}},
    {"LogSoftmax", [](const Call& in) { return apply(op::Softmax{.logarithm = true}, {in[0]}); }},
    {"LowerBound", search_sorted<true>},
    {"Max", reduce_axes<Reduction::max>, axes},
    {"Mean", reduce_axes<Reduction::mean>, axes},
    {"Min", reduce_axes<Reduction::min>, axes},
    {"Prod", reduce_axes<Reduction::product>, axes},
    {"Softmax", [](const Call& in) { return softmax(in[0]); }},
    {"Sum", reduce_axes<Reduction::sum>, axes},
    {"TopK", [](const Call& in) { return top(in, in.builder().integers({in.integer("k")})); }},
    {"TopKV2", [](const Call& in) { return top(in, in[1]); }},
    {"UpperBound", search_sorted<false>},
};

}  // namespace

Operators reduction_operators() { return operators; }

}  // namespace forerun::import::tensorflow
