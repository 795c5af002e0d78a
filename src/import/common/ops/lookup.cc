#include "import/common/ops/lookup.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"

namespace forerun::import {
namespace {

Value as_scalar(Value x) { return reshape(x, Ints{}); }

// A vector, shaped to broadcast along the axis that has `later` axes after it.
Value along(Value vector, int64_t later) {
  Ints shape(Shape::filled(later + 1, 1).rank(), 1);
  shape[0] = -1;
  return reshape(vector, shape);
}

}  // namespace

Value count_up(Value count) {
  Builder& builder = count.builder();
  return apply(op::Range{}, {builder.scalar(count.dtype(), 0), as_scalar(count),
                             builder.scalar(count.dtype(), 1)});
}

Value one_hot(Value indices, Value depth, Value on, Value off, int64_t axis) {
  if (indices.dtype() != DType::int64) indices = cast(indices, DType::int32);
  const Value places = count_up(cast(depth, indices.dtype()));
  const Value spread = unsqueeze(indices, {axis});
  const auto align = [axis](const Values& in) {
    return along(in[1], in[0].rank() - 1 - normalize_axis(axis, in[0].rank()));
  };
  const Value aligned = axis < 0 ? along(places, -1 - axis) : defer({spread, places}, {}, align);
  return select(equal(spread, aligned), as_scalar(on), as_scalar(off));
}

Value reverse_sequences(Value x, Value lengths, int64_t step_axis, int64_t batch_axis) {
  return defer({x, lengths}, {}, [=](const Values& in) {
    const int rank = in[0].rank();
    Ints order{normalize_axis(batch_axis, rank), normalize_axis(step_axis, rank)};
    if (order[0] == order[1]) invalid("axis {} holds both the batch and the steps", order[0]);
    for (int axis = 0; axis < rank; ++axis) {
      if (axis != order[0] && axis != order[1]) order.push_back(axis);
    }
    Ints back(rank);
    for (int axis = 0; axis < rank; ++axis) back[order[axis]] = axis;

    const Value ends = unsqueeze(cast(in[1], DType::int64), {1});
    const Value steps = count_up(extent_of(in[0], step_axis));
    const Value sources = select(less(steps, ends), ends - 1 - steps, steps);
    const op::Gather in_each_sequence{.axis = 1, .batch_axes = 1};
    return transpose(apply(in_each_sequence, {transpose(in[0], order), sources}), back);
  });
}

Value reduce_segments(Function::Kind combine, Value x, Value ids, Value count, double initial) {
  Builder& builder = x.builder();
  const Value rows = reshape(cast(count, DType::int64), Ints{1});
  const Value row_shape =
      slice(shape_of(x), 0, shape_of(shape_of(ids)), builder.integers({to_end}));
  // A spare first row takes the slices with negative ids.
  const Value start =
      broadcast(builder.scalar(x.dtype(), initial), concat({rows + 1, row_shape}, 0));
  const Value targets = unsqueeze(maximum(ids + 1, 0), {-1});
  return slice(apply(op::ScatterNd{combine}, {start, targets, x}), 0, 1, to_end);
}

Values unique(Value x, bool sorted) {
  const auto sort = [](Value vector) {
    return vector.builder().add(op::TopK{.axis = 0, .largest = false}, {vector, shape_of(vector)});
  };
  const Values rising = sort(reshape(x, Ints{-1}));
  const Value order = rising[1];
  const Value places = count_up(shape_of(order));
  const Value is_first =
      equal(places, 0) | not_equal(rising[0], gather(rising[0], maximum(places - 1, 0)));
  const Value starts = squeeze(nonzero(is_first), {1});
  const Value groups = apply(op::Accumulate{}, {cast(is_first, DType::int64)}) - 1;
  Values results{gather(rising[0], starts), gather(order, starts),
                 apply(op::ScatterElements{}, {groups, order, groups}),
                 slice(concat({starts, shape_of(order)}, 0), 0, 1, to_end) - starts};
  if (!sorted) {
    const Value by_appearance = sort(results[1])[1];
    for (const size_t index : {0, 1, 3}) results[index] = gather(results[index], by_appearance);
    results[2] = gather(sort(by_appearance)[1], results[2]);
  }
  return results;
}

Value count_bounds(Value x, Value bounds, bool strictly) {
  const Value each = unsqueeze(x, {-1});
  if (!bounds.has_rank() || bounds.rank() > 1) bounds = unsqueeze(bounds, {-2});
  const Value passed = strictly ? less(bounds, each) : logical_not(less(each, bounds));
  return reduce(Reduction::sum, cast(passed, DType::int32), {-1});
}

}  // namespace forerun::import
