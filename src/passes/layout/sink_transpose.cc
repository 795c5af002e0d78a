// "Logical" axes are those of the transposed tensor, and "stored" ones those of the tensor before
// the transpose. Logical axis i is stored axis order[i].
#include "passes/layout/sink_transpose.h"

#include <algorithm>
#include <deque>

#include "graph/arrange.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/reduction.h"
#include "passes/layout/axis_order.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

// Axes of a reshape's operand and of its result that hold the same elements. None has extent 1.
struct Group {
  std::deque<int64_t> from;
  std::deque<int64_t> to;
};

std::deque<int64_t> wide_axes(const Shape& shape) {
  std::deque<int64_t> axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

// Takes the smallest group off the front or the back of `rest`, unless it meets a free extent.
bool take_group(Group& rest, const Shape& from, const Shape& to, bool front,
                std::vector<Group>& groups) {
  Group group;
  Group left = rest;
  int64_t from_count = 1;
  int64_t to_count = 1;
  do {
    const bool in_from = from_count <= to_count;
    auto& source = in_from ? left.from : left.to;
    auto& target = in_from ? group.from : group.to;
    if (source.empty()) return false;
    const int64_t axis = front ? source.front() : source.back();
    const int64_t extent = (in_from ? from : to)[static_cast<int>(axis)];
    if (extent <= 0) return false;
    source.erase(front ? source.begin() : source.end() - 1);
    target.insert(front ? target.end() : target.begin(), axis);
    int64_t& count = in_from ? from_count : to_count;
    count = checked_multiply(count, extent);
  } while (from_count != to_count);
  groups.push_back(group);
  rest = left;
  return true;
}

std::vector<Group> group_axes(const Shape& from, const Shape& to) {
  std::vector<Group> groups;
  Group rest{wide_axes(from), wide_axes(to)};
  for (const bool front : {true, false}) {
    while (take_group(rest, from, to, front, groups)) continue;
  }
  groups.push_back(rest);
  return groups;
}

using Side = std::deque<int64_t> Group::*;

// By the place of each group's first axis on one side.
void sort_groups(std::vector<Group>& groups, Side side, const Ints& places) {
  const auto place = [&](const Group& group) {
    return (group.*side).empty() ? -1 : places[(group.*side)[0]];
  };
  std::sort(groups.begin(), groups.end(),
            [&](const Group& a, const Group& b) { return place(a) < place(b); });
}

Ints joined_axes(const std::vector<Group>& groups, Side side) {
  Ints axes;
  for (const Group& group : groups)
    axes.insert(axes.end(), (group.*side).begin(), (group.*side).end());
  return axes;
}

// Adds the missing axes, of extent 1, to a list of logical axes in stored order. Leading ones go
// first and the others beside their neighbours, so that [N, C, L] stored channels-last still is so
// as [N, C, 1, L] or [N, C, L, 1].
Ints with_unit_axes(Ints axes, int rank) {
  const auto find = [&](int64_t axis) { return std::find(axes.begin(), axes.end(), axis); };
  const int64_t first = axes.empty() ? rank : *std::min_element(axes.begin(), axes.end());
  const int64_t last = axes.empty() ? rank : *std::max_element(axes.begin(), axes.end());
  for (int64_t axis = last + 1; axis < rank; ++axis) axes.insert(find(axis - 1) + 1, axis);
  for (int64_t axis = last - 1; axis >= 0; --axis) {
    if (find(axis) == axes.end()) axes.insert(axis < first ? axes.begin() : find(axis + 1), axis);
  }
  return axes;
}

// Each group is stored where its leading axis was. If its axes are not side by side, as in a
// channel shuffle, a transpose brings them together first.
Value sink_reshape(Value x, const Ints& order, const Shape& from, const Shape& to) {
  std::vector<Group> groups = group_axes(from, to);
  sort_groups(groups, &Group::from, order);
  const Ints gathering =
      compose_orders(order, with_unit_axes(joined_axes(groups, &Group::from), from.rank()));
  const Ints to_axes = with_unit_axes(joined_axes(groups, &Group::to), to.rank());
  Shape stored;
  for (const int64_t axis : to_axes) stored.push_back(to[static_cast<int>(axis)]);
  const Value y = reshape_to(moves_data(gathering, x.shape()) ? reorder(x, gathering) : x, stored);
  return y ? reorder(y, inverse_order(to_axes)) : y;
}

Value sink_unsqueeze(Value x, const Ints& order, const Ints& new_axes) {
  const int rank = static_cast<int>(order.size() + new_axes.size());
  const unsigned added = axis_mask(new_axes, rank);
  Ints old_axes;
  for (int axis = 0; axis < rank; ++axis) {
    if ((added >> axis & 1U) == 0) old_axes.push_back(axis);
  }
  const Ints result_order =
      inverse_order(with_unit_axes(compose_orders(old_axes, inverse_order(order)), rank));
  Ints places;
  for (const int64_t axis : new_axes) places.push_back(result_order[normalize_axis(axis, rank)]);
  return reorder(unsqueeze(x, places), result_order);
}

// The order after a Gather has put `count` axes in the place of one.
Ints replace_axis(const Ints& order, int64_t stored_axis, int count) {
  Ints result;
  for (const int64_t axis : order) {
    if (axis != stored_axis) result.push_back(axis < stored_axis ? axis : axis + count - 1);
    for (int i = 0; axis == stored_axis && i < count; ++i) result.push_back(axis + i);
  }
  return result;
}

class Sinking {
 public:
  Sinking(const Site& site, const Values& stored, const Ints& order)
      : site_(site), operands_(stored), order_(order), rank_(static_cast<int>(order.size())) {}

  Value sink() {
    const Op& op = site_.node.op;
    if (const auto* concat = op.as<op::Concat>()) return finish(on_stored_axis(*concat));
    if (const auto* softmax = op.as<op::Softmax>()) return finish(on_stored_axis(*softmax));
    if (const auto* running = op.as<op::Accumulate>()) return finish(on_stored_axis(*running));
    if (const auto* slice = op.as<op::Slice>()) return finish(on_stored_axes(*slice));
    if (const auto* reduce = op.as<op::Reduce>()) {
      return finish(on_stored_axes(*reduce), reduce->keep_axes ? Ints{} : reduce->axes);
    }
    if (const auto* search = op.as<op::ArgReduce>()) {
      return finish(on_stored_axis(*search), search->keep_axis ? Ints{} : Ints{search->axis});
    }
    if (const auto* squeeze = op.as<op::Squeeze>()) {
      return squeeze->axes.empty() ? Value() : finish(on_stored_axes(*squeeze), squeeze->axes);
    }
    if (const auto* unsqueeze = op.as<op::Unsqueeze>()) {
      return sink_unsqueeze(operands_[0], order_, unsqueeze->axes);
    }
    if (const auto* gather = op.as<op::Gather>()) return sink_gather(on_stored_axis(*gather));
    if (op.is<op::Reshape>()) {
      const Value y = site_.copy()[0];
      return y.has_rank() ? sink_reshape(operands_[0], order_, site_[0].shape(), y.shape())
                          : Value();
    }
    if (op.is_one_of<op::Pad, op::Tile, op::Broadcast>() && !reorder_parameters()) return {};
    return finish(op);
  }

 private:
  template <class T>
  T on_stored_axis(T op) const {
    op.axis = order_[normalize_axis(op.axis, rank_)];
    return op;
  }

  template <class T>
  T on_stored_axes(T op) const {
    for (int64_t& axis : op.axes) axis = order_[normalize_axis(axis, rank_)];
    return op;
  }

  // For parameters that have one entry for each axis.
  bool reorder_parameters() {
    for (size_t index = 0; index < operands_.size(); ++index) {
      if (!site_.node.op.is_parameter(index)) continue;
      Value& parameter = operands_[index];
      if (parameter.type().shape != Shape{rank_}) return false;
      parameter = gather(parameter, site_.builder.integers(inverse_order(order_)));
    }
    return true;
  }

  Value sink_gather(const op::Gather& gather) const {
    if (gather.batch_axes != 0 || !operands_[1].has_rank()) return {};
    return reorder(site_.builder.add(gather, operands_)[0],
                   replace_axis(order_, gather.axis, operands_[1].rank()));
  }

  Value finish(const Op& op, const Ints& dropped = {}) const {
    return reorder(site_.builder.add(op, operands_)[0],
                   drop_axes(order_, axis_mask(dropped, rank_)));
  }

  const Site& site_;
  Values operands_;
  const Ints& order_;
  int rank_;
};

}  // namespace

size_t sinkable_operands(const Node& node) {
  if (node.op
          .is_one_of<op::Map, op::MapChain, op::Cast, op::Quantize, op::Dequantize, op::Concat>()) {
    return node.inputs.size();
  }
  return node.op.is_one_of<op::Softmax, op::Accumulate, op::Slice, op::Reduce, op::ArgReduce,
                           op::Squeeze, op::Unsqueeze, op::Gather, op::Reshape, op::Pad, op::Tile,
                           op::Broadcast>()
             ? 1
             : 0;
}

Value merge_across_reshapes(Value transposed) {
  const Value reshaped = transposed.operand(0);
  Value source = reshaped;
  while (source.producer() != nullptr && only_reshapes(source.producer()->op))
    source = source.operand(0);
  if (source.op<op::Transpose>() == nullptr) return {};

  // The second transpose must move each group as a whole.
  const Ints places = inverse_order(transposed.op<op::Transpose>()->order);
  std::vector<Group> groups = group_axes(source.shape(), reshaped.shape());
  sort_groups(groups, &Group::to, places);
  const Ints moved = compose_orders(places, joined_axes(groups, &Group::to));
  if (!std::is_sorted(moved.begin(), moved.end())) return {};
  const Ints order = with_unit_axes(joined_axes(groups, &Group::from), source.rank());
  return reshape_to(reorder(source, order), transposed.shape());
}

Value sink_transpose(const Site& site, const Values& stored, const Ints& order) {
  return Sinking(site, stored, order).sink();
}

}  // namespace forerun::passes
