// Operators on segments and sparse tensors, of which embedding lookups are made.
#include <cmath>
#include <limits>
#include <unordered_map>

#include "import/common/ops/lookup.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

// One more than the largest id.
Value count_for(Value ids) { return maximum(reduce(Reduction::max, ids, {0}), -1) + 1; }

Value segment_sums(Value x, Value ids, Value count) {
  return reduce_segments(Function::add, x, ids, count, 0);
}

// The size of each segment, in the type of x and shaped to broadcast against its rows.
Value segment_sizes(Value x, Value ids, Value count) {
  const Value sizes = segment_sums(cast(full_like(ids, 1), x.dtype()), ids, count);
  return reshape(sizes, concat({shape_of(sizes), full_like(extents_of(x, 1), 1)}, 0));
}

template <Function::Kind combine>
Value reduce_unsorted(const Call& in) {
  const double largest = in[0].dtype() == DType::float32 ? std::numeric_limits<float>::max()
                                                         : std::numeric_limits<double>::max();
  const double initial = combine == Function::minimum    ? largest
                         : combine == Function::maximum  ? -largest
                         : combine == Function::multiply ? 1
                                                         : 0;
  return reduce_segments(combine, in[0], in[1], in[2], initial);
}

// Of sorted segments an empty one has 0 for its extreme.
template <Function::Kind combine>
Value reduce_sorted(const Call& in) {
  const Value count = count_for(in[1]);
  const Value result = reduce_unsorted<combine>({in, {in[0], in[1], count}});
  if (combine == Function::add || combine == Function::multiply) return result;
  return select(equal(segment_sizes(in[0], in[1], count), 0), 0, result);
}

// The sums of the segments, each divided by a function of its size.
Value scaled_sums(Value x, Value ids, Value count, std::optional<Function::Kind> divisor) {
  const Value sums = segment_sums(x, ids, count);
  return divisor ? sums / map(*divisor, maximum(segment_sizes(x, ids, count), 1)) : sums;
}

Value embed(const Call& in, std::optional<Function::Kind> divisor) {
  const Value rows = apply(op::Gather{.allow_negative = false}, {in[0], in[1]});
  return scaled_sums(rows, in[2], in.size() > 3 ? in[3] : count_for(in[2]), divisor);
}
Value embed_sum(const Call& in) { return embed(in, {}); }
Value embed_mean(const Call& in) { return embed(in, Function::identity); }
Value embed_root(const Call& in) { return embed(in, Function::sqrt); }

// Counts along the last axis. Values from `size` on are left out, and empty weights stand for ones.
Value count_values(const Call& in, Value values) {
  const Value size = as_extent(in[1]);
  const Value rows = reduce(Reduction::product, extents_of(values, 0, -1), {0}, true);
  const Value table = reshape(as_int64(values), concat({rows, extent_of(values, -1)}, 0));
  const Value bins = table + unsqueeze(count_up(rows) * size, {1});
  const Value ids = reshape(select(less(table, size), bins, -1), Ints{-1});
  const Value ones = cast(full_like(ids, 1), in[2].dtype());
  const Value weights = slice(concat({reshape(in[2], Ints{-1}), ones}, 0), 0,
                              in.builder().integers({0}), shape_of(ids));
  const Value counts = reshape(segment_sums(weights, ids, rows * size),
                               concat({extents_of(values, 0, -1), size}, 0));
  return in.flag("binary_output") ? cast(not_equal(counts, 0), counts.dtype()) : counts;
}

Value densify(const Call& in) {
  const Value places = reshape(in[0], concat({in.builder().integers({-1}), shape_of(in[1])}, 0));
  return apply(op::ScatterNd{},
               {broadcast(in[3], in[1]), places, broadcast(in[2], extent_of(places, 0))});
}

Value multiply_sparse(const Call& in) {
  const int64_t outer = in.flag("adjoint_a") ? 1 : 0;
  const Value dense = in.flag("adjoint_b") ? transpose(in[3], {1, 0}) : in[3];
  const Value terms = gather(dense, pick(in[0], 1, 1 - outer)) * unsqueeze(in[1], {1});
  return segment_sums(terms, pick(in[0], 1, outer), pick(in[2], 0, outer));
}

Values reshape_sparse(const Call& in) {
  const auto product = [](Value shape) { return reduce(Reduction::product, shape, {0}); };
  const auto strides = [](Value shape) {
    return apply(op::Accumulate{Reduction::product, 0, true, true}, {shape});
  };
  const Value shape = select(less(in[2], 0), product(in[1]) / -product(in[2]), in[2]);
  const Value flat = reduce(Reduction::sum, in[0] * strides(in[1]), {1}, true);
  return {map(Function::remainder, flat / strides(shape), shape), shape};
}

Values fill_empty_rows(const Call& in) {
  const Value rows = pick(in[0], 1, 0);
  const Value is_empty = equal(segment_sums(full_like(rows, 1), rows, pick(in[2], 0, 0)), 0);
  const Value added = nonzero(is_empty);
  const Value first_axis = as_int64(equal(count_up(shape_of(in[2])), 0));
  const Value indices = concat({in[0], added * first_axis}, 0);
  const Value values = concat({in[1], broadcast(in[3], extent_of(added, 0))}, 0);
  const Value order =
      in.builder().add(op::TopK{.largest = false}, {pick(indices, 1, 0), shape_of(values)})[1];
  const Value moved = apply(op::ScatterElements{}, {order, order, count_up(shape_of(order))});
  return {gather(indices, order), gather(values, order), is_empty,
          slice(moved, 0, in.builder().integers({0}), shape_of(rows))};
}

// (x) Where each distinct element first occurs, and for each element which of those it is.
struct FindDistinct {
  static constexpr std::string_view name = "FindDistinct";

  static Types infer(const Operands& /*in*/) {
    return Types(2, {DType::int64, Shape{Shape::free}});
  }

  static std::vector<Tensor> run(std::span<const Tensor> in) {
    const Tensor& x = in[0];
    const size_t width = size_of(x.dtype());
    std::unordered_map<std::string_view, int64_t> seen;
    Ints firsts;
    Ints kinds;
    for (int64_t index = 0; index < x.count(); ++index) {
      const std::string_view bytes =
          x.dtype() == DType::string
              ? x.values<std::string>()[index]
              : std::string_view(static_cast<const char*>(x.data()) + index * width, width);
      const auto [found, is_new] = seen.emplace(bytes, std::ssize(firsts));
      if (is_new) firsts.push_back(index);
      kinds.push_back(found->second);
    }
    return {integer_tensor(firsts), integer_tensor(kinds)};
  }
};

Values unique(const Call& in) {
  // Elements are told apart by their bytes, so a negative zero loses its sign first.
  const Value x = is_float(in[0].dtype()) ? select(equal(in[0], 0), 0, in[0]) : in[0];
  const Values found = in.builder().add(FindDistinct{}, {x});
  const Value kinds = cast(found[1], in.dtype("out_idx", DType::int32));
  return {gather(in[0], found[0]), kinds,
          segment_sums(full_like(kinds, 1), kinds, shape_of(found[0]))};
}

}  // namespace

Operators sparse_operators() {
  static constexpr Operator operators[] = {
      {"Bincount", [](const Call& in) { return count_values(in, reshape(in[0], Ints{-1})); }},

      {"DenseBincount", [](const Call& in) { return count_values(in, in[0]); }},
      {"SegmentMax", reduce_sorted<Function::maximum>},
      {"SegmentMean",
       [](const Call& in) {
         return scaled_sums(in[0], in[1], count_for(in[1]), Function::identity);
       }},
      {"SegmentMin", reduce_sorted<Function::minimum>},
      {"SegmentProd", reduce_sorted<Function::multiply>},
      {"SegmentSum", reduce_sorted<Function::add>},
      {"SegmentSumV2", reduce_unsorted<Function::add>},
      {"SparseFillEmptyRows", fill_empty_rows},
      {"SparseReshape", reshape_sparse},
      {"SparseSegmentMean", embed_mean},
      {"SparseSegmentMeanWithNumSegments", embed_mean},
      {"SparseSegmentSqrtN", embed_root},
      {"SparseSegmentSqrtNWithNumSegments", embed_root},
      {"SparseSegmentSum", embed_sum},
      {"SparseSegmentSumWithNumSegments", embed_sum},
      {"SparseTensorDenseMatMul", multiply_sparse},
      {"SparseToDense", densify},
      {"Unique", unique},
      {"UniqueWithCounts", unique},
      {"UnsortedSegmentMax", reduce_unsorted<Function::maximum>},
      {"UnsortedSegmentMin", reduce_unsorted<Function::minimum>},
      {"UnsortedSegmentProd", reduce_unsorted<Function::multiply>},
      {"UnsortedSegmentSum", reduce_unsorted<Function::add>},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
