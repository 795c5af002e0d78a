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

// The elements of a vector in rising order, and where each comes from.
Values sort(Value vector) {
  return vector.builder().add(op::TopK{.axis = 0, .largest = false}, {vector, shape_of(vector)});
}

// The row before each row of x, and for the first that row itself.
Value previous(Value x) { return gather(x, maximum(count_up(extent_of(x, 0)) - 1, 0)); }

// The last three results of `unique`, from the sorted items' places and whether each differs from
// the one before it.
Values group_sorted(Value order, Value differs, bool sorted) {
  const Value is_first = equal(count_up(shape_of(order)), 0) | differs;
  const Value starts = squeeze(nonzero(is_first), {1});
  const Value groups = apply(op::Accumulate{}, {cast(is_first, DType::int64)}) - 1;
  const Value firsts = gather(order, starts);
  const Value members = apply(op::ScatterElements{}, {groups, order, groups});
  const Value counts = slice(concat({starts, shape_of(order)}, 0), 0, 1, to_end) - starts;
  if (sorted) return {firsts, members, counts};
  const Values by_appearance = sort(firsts);
  return {by_appearance[0], gather(sort(by_appearance[1])[1], members),
          gather(counts, by_appearance[1])};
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
  const Value flat = reshape(x, Ints{-1});
  const Values rising = sort(flat);
  Values results = group_sorted(rising[1], not_equal(rising[0], previous(rising[0])), sorted);
  results.insert(results.begin(), gather(flat, results[0]));
  return results;
}

Values unique(Value x, bool sorted, int64_t axis) {
  const Value rows = merge_axes(unsqueeze(move_axis(x, axis, 0), {-1}), 1);
  // A stable sort by each column in turn, from the last.
  const Value order = while_loop(
      {as_scalar(extent_of(rows, 1)), count_up(extent_of(rows, 0))},
      [](const Values& now) { return greater(now[0], 0); },
      [&](const Values& now) {
        const Value keys = gather(gather(rows, now[0] - 1, 1), now[1]);
        return Values{now[0] - 1, gather(now[1], sort(keys)[1])};
      })[1];
  const Value rising = gather(rows, order);
  const Value differs = reduce(Reduction::max, not_equal(rising, previous(rising)), {1});
  Values results = group_sorted(order, differs, sorted);
  results.insert(results.begin(), gather(x, results[0], axis));
  return results;
}

Value count_bounds(Value x, Value bounds, bool strictly) {
  const Value each = unsqueeze(x, {-1});
  if (!bounds.has_rank() || bounds.rank() > 1) bounds = unsqueeze(bounds, {-2});
  const Value passed = strictly ? less(bounds, each) : logical_not(less(each, bounds));
  return reduce(Reduction::sum, cast(passed, DType::int32), {-1});
}

}  // namespace forerun::import
