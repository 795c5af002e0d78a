// TFLite's operators on shapes and indices.
#include <limits>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/lookup.h"
#include "import/common/ops/soft_suppression.h"
#include "import/tflite/operators.h"
#include "import/tflite/tensors.h"

namespace forerun::import::tflite {
namespace {

Value scalar(Value x) { return reshape(x, Ints{}); }

// The shape of an operand of any type, complex ones included.
Value operand_shape(Operator& op) { return shape_of(op.subgraph().raw(op.input(0))); }

Values broadcast_shapes_of(Operator& op) {
  const int64_t rank = std::max(op.raw(0).shape().count(), op.raw(1).shape().count());
  const auto widened = [&](Value shape) {
    if (!shape.type().is_static()) unsupported("a shape of unknown length");
    const Value ones = op.builder().integers(Ints(Shape::filled(rank, 1).rank(), 1));
    return slice(concat({ones, cast(shape, DType::int64)}, 0), 0, -rank, to_end);
  };
  const Value a = widened(op.raw(0));
  return {select(equal(a, 1), widened(op.raw(1)), a)};
}

Values gather_along(Operator& op) {
  const auto& options = op.options<schema::Gather>();
  const Value indices =
      op.raw(1).dtype() == DType::int16 ? cast(op.raw(1), DType::int32) : op.raw(1);
  const int64_t batch_axes = options.batch_axes() + (options.batch_axes() < 0 ? indices.rank() : 0);
  return {apply(op::Gather{options.axis(), batch_axes, false}, {op.raw(0), indices})};
}

// A quantised table stays so, and only the rows that are asked for are widened.
Values look_up_embeddings(Operator& op) {
  const auto rows_of = [&](Value x) {
    return x.rank() == 0 || x.extent(0) != op.raw(1).extent(0)
               ? x
               : apply(op::Gather{.allow_negative = false}, {x, op.raw(0)});
  };
  if (op.raw(1).rank() < 2) invalid("the table is {}", op.raw(1).type());
  if (!is_float(dtype_of_record(op.subgraph().tensor(op.output())))) return {rows_of(op.raw(1))};
  const Value table = op.subgraph().dynamic_range(op.input(1));
  if (!table.op<op::Dequantize>()) return {rows_of(table)};
  return {apply(op::Dequantize{},
                {rows_of(table.operand(0)), rows_of(table.operand(1)), rows_of(table.operand(2))})};
}

Values scatter(Operator& op) {
  const Value updates = op.real(1);
  const Value zeros = broadcast(op.builder().scalar(updates.dtype(), 0), op.raw(2));
  const auto combine = updates.dtype() == DType::boolean ? Function::bit_or : Function::add;
  return {apply(op::ScatterNd{combine}, {zeros, op.raw(0), updates})};
}

Values sparse_to_dense(Operator& op) {
  const Value indices = op.raw(0).rank() < 2 ? reshape(op.raw(0), Ints{-1, 1}) : op.raw(0);
  return {apply(op::ScatterNd{}, {broadcast(scalar(op.raw(3)), op.raw(1)), indices,
                                  broadcast(op.raw(2), extent_of(indices, 0))})};
}

Values sum_sorted_segments(Operator& op) {
  const Value count = reduce_all(Reduction::max, op.raw(1)) + 1;
  return {reduce_segments(Function::add, op.raw(0), op.raw(1), maximum(count, 0), 0)};
}

template <Function::Kind combine>
Values combine_segments(Operator& op) {
  constexpr double far = std::numeric_limits<float>::max();
  constexpr double initial = combine == Function::add        ? 0
                             : combine == Function::multiply ? 1
                             : combine == Function::maximum  ? -far
                                                             : far;
  return {reduce_segments(combine, op.raw(0), op.raw(1), op.raw(2), initial)};
}

// The distinct values in the order in which they first come, and the place of each element there.
Values unique(Operator& op) {
  const Value x = op.raw(0);
  const Value same = cast(equal(unsqueeze(x, {1}), x), DType::uint8);
  const Value first = apply(op::ArgReduce{}, {same});
  const Value is_new = equal(first, count_up(extent_of(x, 0)));
  const Value places = apply(op::Accumulate{.exclusive = true}, {cast(is_new, DType::int32)});
  return {gather(x, squeeze(nonzero(is_new), {1})), gather(places, first)};
}

Value diagonal_mask(Value rows, Value columns) {
  return equal(unsqueeze(count_up(rows), {1}), count_up(columns));
}

Values diagonal_matrix(Operator& op) {
  const Value size = extent_of(op.raw(0), -1);
  return {select(diagonal_mask(size, size), unsqueeze(op.real(0), {-1}), 0)};
}

Values set_diagonal(Operator& op) {
  const Value x = op.raw(0), diagonal = op.raw(1), rows = extent_of(x, -2);
  const Value of_row = minimum(count_up(rows), extent_of(diagonal, -1) - 1);
  return {select(diagonal_mask(rows, extent_of(x, -1)),
                 unsqueeze(gather(diagonal, of_row, -1), {-1}), x)};
}

// Gives the chosen boxes' indices, with V5 their scores, and their count. Spare rows are zeros.
template <bool scored>
Values suppress_boxes(Operator& op) {
  const Value scores = op.real(1), most = reshape(cast(op.raw(2), DType::int64), Ints{1});
  const Value none = op.builder().integers({0});
  const auto padded = [&](Value x) {
    return apply(op::Pad{}, {x, {}, none, most - extent_of(x, 0)});
  };
  if (scored && op.raw(5).number() != 0) {
    if (!(op.raw(5).number() > 0)) unsupported("sigma must be a constant that is not negative");
    const Values soft =
        suppress_softly(op.real(0), scores, most, op.real(4), op.real(5), op.real(3));
    return {padded(soft[0]), padded(soft[1]), scalar(extent_of(soft[0], 0))};
  }
  // An overlap that equals the limit puts a box out, so the op gets the float below.
  const Value limit = op.real(3) * (1 - 0x1p-24) - std::numeric_limits<float>::min();
  const Values found = op.builder().add(
      op::NonMaxSuppression{},
      {unsqueeze(op.real(0), {0}), unsqueeze(scores, {0, 1}), limit, op.real(4), most});
  const Value indices = pick(found[0], 1, 2);
  if (!scored) return {padded(indices), scalar(found[1])};
  const Value chosen = less(count_up(extent_of(indices, 0)), found[1]);
  return {padded(indices), padded(select(chosen, gather(scores, indices), 0)), scalar(found[1])};
}

}  // namespace

std::span<const Row> indexing_operators() {
  static constexpr Row table[] = {
      {"BROADCAST_ARGS", broadcast_shapes_of},
      {"EMBEDDING_LOOKUP", look_up_embeddings},
      {"GATHER", gather_along},
      {"GATHER_ND",
       [](Operator& op) { return op.builder().add(op::GatherNd{}, op.raw_operands()); }},
      {"MATRIX_DIAG", diagonal_matrix},
      {"MATRIX_SET_DIAG", set_diagonal},
      {"NON_MAX_SUPPRESSION_V4", suppress_boxes<false>},
      {"NON_MAX_SUPPRESSION_V5", suppress_boxes<true>},
      {"ONE_HOT",
       [](Operator& op) {
         const int64_t axis = op.options<schema::OneHot>().axis();
         return Values{one_hot(op.raw(0), op.raw(1), op.raw(2), op.raw(3), axis)};
       }},
      {"RANGE", [](Operator& op) { return op.builder().add(op::Range{}, op.raw_operands()); }},
      {"RANK", [](Operator& op) { return Values{scalar(shape_of(operand_shape(op)))}; }},
      {"SCATTER_ND", scatter},
      {"SEGMENT_SUM", sum_sorted_segments},
      {"SHAPE", [](Operator& op) { return Values{operand_shape(op)}; }},
      {"SPARSE_TO_DENSE", sparse_to_dense},
      {"TOPK_V2", [](Operator& op) { return op.builder().add(op::TopK{}, op.raw_operands()); }},
      {"UNIQUE", unique},
      {"UNSORTED_SEGMENT_MAX", combine_segments<Function::maximum>},
      {"UNSORTED_SEGMENT_MIN", combine_segments<Function::minimum>},
      {"UNSORTED_SEGMENT_PROD", combine_segments<Function::multiply>},
      {"UNSORTED_SEGMENT_SUM", combine_segments<Function::add>},
      {"WHERE", [](Operator& op) { return Values{nonzero(op.raw(0))}; }},
  };
  return table;
}

}  // namespace forerun::import::tflite
