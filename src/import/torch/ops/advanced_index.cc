#include "import/torch/ops/advanced_index.h"

#include <algorithm>

#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

Ints inverse(const Ints& order) {
  Ints back(order.size());
  for (size_t place = 0; place < order.size(); ++place)
    back[order[place]] = static_cast<int64_t>(place);
  return back;
}

}  // namespace

AdvancedIndex::AdvancedIndex(Value x, const Values& indices) : x_(x) {
  Values columns;
  int64_t axis = 0;
  for (const Value index : indices) {
    if (!index) {
      ++axis;
    } else if (index.dtype() != DType::boolean && index.dtype() != DType::uint8) {
      indexed_.push_back(axis++);
      columns.push_back(cast(index, DType::int64));
    } else {
      const Value places = nonzero(index);
      for (int within = 0; within < index.rank(); ++within, ++axis) {
        if (!Shape{x.extent(axis)}.admits({index.extent(within)})) {
          invalid("a mask of shape {} does not fit {}", index.shape(), x.shape());
        }
        indexed_.push_back(axis);
        columns.push_back(pick(places, 1, within));
      }
    }
  }
  if (columns.empty() || axis > x.rank()) invalid("the indices do not fit {}", x.shape());
  order_ = indexed_;
  for (const int64_t other : axes_between(0, x.rank())) {
    if (std::ranges::count(indexed_, other) == 0) order_.push_back(other);
  }
  if (columns.size() > 1) {
    Value all = columns[0];
    for (const Value column : columns) all = broadcast(all, shape_of(column));
    for (Value& column : columns) column = broadcast_to(column, shape_of(all));
  }
  coordinates_ = stack(columns, -1);
}

Ints AdvancedIndex::result_order(int rank) const {
  Ints order = axes_between(0, rank);
  if (indexed_.back() - indexed_[0] + 1 == std::ssize(indexed_)) {
    const auto others = order.begin() + coordinates_.rank() - 1;
    std::rotate(order.begin(), others, others + indexed_[0]);
  }
  return order;
}

Value AdvancedIndex::read() const {
  if (indexed_.size() == 1) return gather(x_, squeeze(coordinates_, {-1}), indexed_[0]);
  const Value taken = apply(op::GatherNd{}, {transpose(x_, order_), coordinates_});
  return transpose(taken, result_order(taken.rank()));
}

Value AdvancedIndex::write(Value values, bool accumulates) const {
  const Value taken = read();
  values = squeeze(values, axes_between(0, values.rank() - taken.rank()));
  const Value updates =
      transpose(broadcast_to(values, shape_of(taken)), inverse(result_order(taken.rank())));
  const op::ScatterNd scatter{accumulates ? Function::add : Function::identity};
  return transpose(apply(scatter, {transpose(x_, order_), coordinates_, updates}), inverse(order_));
}

}  // namespace forerun::import::torch
