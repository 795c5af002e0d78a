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
  // TensorFlow passes over a NaN.
  const double worst = largest ? -INFINITY : INFINITY;
  const Value x = is_float(in[0].dtype()) ? select(equal(in[0], in[0]), in[0], worst) : in[0];
  const Value index = apply(op::ArgReduce{largest, in.constant(1)}, {x});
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

Value nth_element(const Call& in) {
  const op::TopK sort{.largest = in.flag("reverse")};
  return pick(in.builder().add(sort, {in[0], as_extent(in[1]) + 1})[0], -1, -1);
}

// (x, range, bins) What lies outside the range counts in the first or the last bin.
Value histogram(const Call& in) {
  const Value range = cast(in[1], DType::float64), bins = cast(in[2], DType::float64);
  const Value step = (pick(range, 0, 1) - pick(range, 0, 0)) / bins;
  const Value place = (cast(in[0], DType::float64) - pick(range, 0, 0)) / step;
  const Value ids = reshape(as_int64(minimum(maximum(place, 0), bins - 1)), Ints{-1});
  const Value ones = cast(full_like(ids, 1), in.dtype("dtype", DType::int32));
  return reduce_segments(Function::add, ones, ids, in[2], 0);
}

Value bucketize(const Call& in) {
  const std::vector<double> bounds = in.numbers("boundaries");
  const Value table = in.builder().constant(Tensor::of({std::ssize(bounds)}, std::span(bounds)));
  const DType dtype = in[0].dtype() == DType::float64 ? DType::float64 : DType::float32;
  return count_bounds(cast(in[0], dtype), cast(table, dtype), false);
}

template <bool strictly>
Value search_sorted(const Call& in) {
  return cast(count_bounds(in[1], in[0], strictly), in.dtype("out_type", DType::int32));
}

}  // namespace

Operators reduction_operators() {
  static constexpr Operator operators[] = {
      {"All", reduce_axes<Reduction::min>, "", constant(1)},
      {"Any", reduce_axes<Reduction::max>, "", constant(1)},
      {"ArgMax", find_extreme<true>},
      {"ArgMin", find_extreme<false>},
      {"Bucketize", bucketize},
      {"Cumprod", accumulate<Reduction::product>, "", constant(1)},
      {"Cumsum", accumulate<Reduction::sum>, "", constant(1)},
      {"EuclideanNorm", euclidean_norm, "", constant(1)},
      {"HistogramFixedWidth", histogram},
      {"InTopK",
       [](const Call& in) { return is_among_best(in, in.builder().integers({in.integer("k")})); }},
      {"InTopKV2", [](const Call& in) { return is_among_best(in, in[2]); }},
      {"L2Loss", [](const Call& in) { return reduce_all(Reduction::sum, in[0] * in[0]) * 0.5; }, "",
       ranks},
      {"LogSoftmax", [](const Call& in) { return apply(op::Softmax{.logarithm = true}, {in[0]}); }},
      {"LowerBound", search_sorted<true>},
      {"Max", reduce_axes<Reduction::max>, "", constant(1)},
      {"Mean", reduce_axes<Reduction::mean>, "", constant(1)},
      {"Min", reduce_axes<Reduction::min>, "", constant(1)},
      {"NthElement", nth_element},
      {"Prod", reduce_axes<Reduction::product>, "", constant(1)},
      {"Softmax", [](const Call& in) { return softmax(in[0]); }},
      {"Sum", reduce_axes<Reduction::sum>, "", constant(1)},
      {"TopK", [](const Call& in) { return top(in, in.builder().integers({in.integer("k")})); },
       "sorted"},
      {"TopKV2", [](const Call& in) { return top(in, in[1]); }, "sorted"},
      {"UpperBound", search_sorted<false>},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
