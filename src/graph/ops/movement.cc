#include "graph/ops/movement.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/numbers.h"
#include "graph/ops/bitcast.h"
#include "graph/ops/checks.h"

namespace forerun::op {
namespace {

// The length of a range of integers, which a double would round beyond 2^53.
int64_t count_integers(int64_t start, int64_t limit, int64_t step, bool are_unsigned) {
  const auto exact = [&](int64_t bits) {
    return are_unsigned ? __int128_t{static_cast<uint64_t>(bits)} : __int128_t{bits};
  };
  const __int128_t span = exact(limit) - exact(start), stride = exact(step);
  const __int128_t count = stride == 0 ? 0 : (span + stride - (stride > 0 ? 1 : -1)) / stride;
  if (stride == 0 || count > int64_t{1} << 50) {
    invalid("there is no range from {} to {} by {}", start, limit, step);
  }
  return count > 0 ? static_cast<int64_t>(count) : 0;
}

}  // namespace

Types ShapeOf::infer(const Operands& in) const {
  return {{DType::int64, Shape{in[0].shape ? in[0].shape->rank() : Shape::free}}};
}

Types Bitcast::infer(const Operands& in) const {
  if (to == DType::boolean) unsupported("a bit cast to bool is not supported");
  std::optional<Shape> shape = in[0].shape;
  const auto from_size = static_cast<int64_t>(size_of(in[0].dtype));
  const auto to_size = static_cast<int64_t>(size_of(to));
  if (shape && from_size > to_size) shape->push_back(from_size / to_size);
  if (shape && from_size < to_size) {
    if (extents_differ(in[0].extent(-1), to_size / from_size)) {
      invalid("the last axis of {} does not hold one {}", in[0], to);
    }
    shape->erase(shape->rank() - 1);
  }
  return {{to, shape}};
}

Types Reshape::infer(const Operands& in) const {
  const Type& x = in[0];
  const std::optional<Ints> target = in.elements(1);
  if (!target) return {{x.dtype}};
  const auto refuse = [&] { invalid("{} cannot be reshaped to {}", x, list_text(*target)); };

  // A free extent that is copied cancels out of the count on both sides.
  Shape result(*target), known = result;
  Shape source = x.shape.value_or(Shape{Shape::free});
  int inferred = -1;
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (result[axis] == 0 && zero_copies) {
      if (x.shape && axis >= source.rank()) refuse();
      known[axis] = result[axis] = x.shape ? source[axis] : Shape::free;
      if (x.shape && source[axis] <= 0) known[axis] = source[axis] = 1;
    } else if (result[axis] == -1) {
      if (inferred >= 0) refuse();
      inferred = axis;
      known[axis] = 1;
    } else {
      known[axis] = result[axis] = as_extent(result[axis], "an extent of the new shape");
    }
  }
  if (source.is_static() && known.is_static()) {
    if (inferred >= 0) {
      if (known.count() == 0 || source.count() % known.count() != 0) refuse();
      result[inferred] = source.count() / known.count();
    } else if (x.is_static() && x.shape->count() != result.count()) {
      refuse();
    }
  }
  return {{x.dtype, result}};
}

Types Squeeze::infer(const Operands& in) const {
  const Type& x = in[0];
  if (!x.shape || (axes.empty() && !x.is_static())) return {{x.dtype}};
  const unsigned dropped = axis_mask(axes, x.shape->rank());
  Shape result;
  for (int axis = 0; axis < x.shape->rank(); ++axis) {
    const int64_t extent = (*x.shape)[axis];
    if (axes.empty() ? extent != 1 : (dropped >> axis & 1) == 0) {
      result.push_back(extent);
    } else if (extents_differ(extent, 1)) {
      invalid("axis {} of {} cannot be dropped, as its extent is not 1", axis, *x.shape);
    }
  }
  return {{x.dtype, result}};
}

Types Unsqueeze::infer(const Operands& in) const {
  const Type& x = in[0];
  if (!x.shape) return {x};
  Shape result = Shape::filled(x.shape->rank() + std::ssize(axes), 1);
  const unsigned added = axis_mask(axes, result.rank());
  if (std::popcount(added) != std::ssize(axes)) invalid("the axes {} repeat", list_text(axes));
  for (int axis = 0, taken = 0; axis < result.rank(); ++axis) {
    if ((added >> axis & 1) == 0) result[axis] = (*x.shape)[taken++];
  }
  return {{x.dtype, result}};
}

Types Transpose::infer(const Operands& in) const {
  const Shape x = expect_rank(in[0], std::ssize(order), "the input");
  if (std::popcount(axis_mask(order, x.rank())) != x.rank() ||
      std::any_of(order.begin(), order.end(), [](int64_t axis) { return axis < 0; })) {
    invalid("{} is not an order of {} axes", list_text(order), x.rank());
  }
  Shape result;
  for (const int64_t axis : order) result.push_back(x[static_cast<int>(axis)]);
  return {{in[0].dtype, result}};
}

Types Broadcast::infer(const Operands& in) const {
  const std::optional<Ints> target = in.elements(1);
  if (!target || !in[0].shape) return {{in[0].dtype}};
  Shape shape(*target);
  for (int64_t& extent : shape) extent = as_extent(extent, "an extent of the new shape");
  return {{in[0].dtype, broadcast_shapes(*in[0].shape, shape)}};
}

Types Tile::infer(const Operands& in) const {
  if (!in[0].shape) return {in[0]};
  Shape result = *in[0].shape;
  const Ints repeats = expect_elements(in, 1, result.rank(), "the list of repeats");
  for (int axis = 0; axis < result.rank(); ++axis) {
    result[axis] = multiply_extents(result[axis], as_extent(repeats[axis], "a count of repeats"));
  }
  return {{in[0].dtype, result}};
}

Types Concat::infer(const Operands& in) const {
  Type result{in[0].dtype};
  int64_t total = 0;
  for (size_t part = 0; part < in.size(); ++part) {
    expect_dtype(in[part], result.dtype, "a part");
    total = add_extents(total, in[part].extent(axis));
    if (!in[part].shape) continue;
    result.shape = result.shape ? expect_shape(in[part], *result.shape, "a part") : in[part].shape;
    (*result.shape)[normalize_axis(axis, result.shape->rank())] = Shape::free;
  }
  if (result.shape) (*result.shape)[normalize_axis(axis, result.shape->rank())] = total;
  return {result};
}

Slice::Range Slice::resolve(int64_t extent, int64_t start, int64_t end, int64_t step) {
  step = std::clamp(step, -extent - 1, extent + 1);
  const int64_t lowest = step > 0 ? 0 : -1;
  const auto place = [&](int64_t bound) {
    return std::clamp(bound < 0 ? bound + extent : bound, lowest, extent + lowest);
  };
  const int64_t distance = step > 0 ? place(end) - place(start) : place(start) - place(end);
  if (distance <= 0) return {0, 0, 1};
  return {place(start), divide_up(distance, std::abs(step)), step};
}

std::vector<Slice::Range> Slice::ranges(const Shape& shape, const Ints& starts,
                                        const Ints& ends) const {
  std::vector<Range> result;
  for (const int64_t extent : shape) result.push_back({0, extent, 1});
  for (size_t index = 0; index < axes.size(); ++index) {
    const int axis = normalize_axis(axes[index], shape.rank());
    const bool known = shape[axis] != Shape::free && starts[index] != unknown_element &&
                       ends[index] != unknown_element;
    result[axis] = known ? resolve(shape[axis], starts[index], ends[index], steps[index])
                         : Range{0, Shape::free, 1};
  }
  return result;
}

Types Slice::infer(const Operands& in) const {
  if (steps.size() != axes.size() || std::count(steps.begin(), steps.end(), 0) > 0) {
    invalid("a slice of the axes {} has the steps {}", list_text(axes), list_text(steps));
  }
  const Ints starts = expect_elements(in, 1, std::ssize(axes), "the list of starts");
  const Ints ends = expect_elements(in, 2, std::ssize(axes), "the list of ends");
  if (!in[0].shape) return {in[0]};
  Shape result;
  for (const Range& range : ranges(*in[0].shape, starts, ends)) result.push_back(range.count);
  return {{in[0].dtype, result}};
}

Types DynamicSlice::infer(const Operands& in) const {
  expect_indices(in[1]);
  const std::optional<Ints> sizes = in.elements(2);
  if (!sizes) return {{in[0].dtype}};
  Shape result(*sizes);
  const Shape x = expect_rank(in[0], result.rank(), "the input");
  expect_elements(in, 1, result.rank(), "the list of starts");
  for (int axis = 0; axis < result.rank(); ++axis) {
    result[axis] = as_extent(result[axis], "a size");
    if (x[axis] != Shape::free && result[axis] > x[axis]) {
      invalid("a block of {} does not fit into {}", list_text(*sizes), x);
    }
  }
  return {{in[0].dtype, result}};
}

Types DynamicUpdate::infer(const Operands& in) const {
  expect_dtype(in[1], in[0].dtype, "the update");
  expect_indices(in[2]);
  if (in[0].shape) {
    const Shape& x = *in[0].shape;
    const Shape update = expect_rank(in[1], x.rank(), "the update");
    expect_elements(in, 2, x.rank(), "the list of starts");
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x[axis] != Shape::free && update[axis] > x[axis]) {
        invalid("a block of {} does not fit into {}", update, x);
      }
    }
  }
  return {in[0]};
}

Types Pad::infer(const Operands& in) const {
  if (in.has(1)) {
    expect_dtype(in[1], in[0].dtype, "the padding value");
    expect_one_element(in[1], "the padding value");
  }
  const std::optional<Ints> listed = in.elements(2);
  if (!in[0].shape && !listed) return {in[0]};
  Shape result = in[0].shape ? *in[0].shape : Shape::filled(std::ssize(*listed), Shape::free);
  const Ints before = expect_elements(in, 2, result.rank(), "the list of pads");
  const Ints after = expect_elements(in, 3, result.rank(), "the list of pads");
  for (int axis = 0; axis < result.rank(); ++axis) {
    const int64_t added =
        add_extents(as_extent(before[axis], "a pad"), as_extent(after[axis], "a pad"));
    if (mode != constant && result[axis] == 0 && added > 0) {
      invalid("axis {} is empty, so there is nothing to pad it with", axis);
    }
    result[axis] = add_extents(result[axis], added);
  }
  return {{in[0].dtype, result}};
}

Types Range::infer(const Operands& in) const {
  const DType dtype = in[0].dtype;
  for (size_t index = 0; index < 3; ++index) {
    expect_dtype(in[index], dtype, "a bound of the range");
    expect_one_element(in[index], "a bound of the range");
  }
  if (!in.constant(0) || !in.constant(1) || !in.constant(2)) return {{dtype, Shape{Shape::free}}};
  if (is_integer(dtype)) {
    return {{dtype, Shape{count_integers(to_integer(*in.constant(0)), to_integer(*in.constant(1)),
                                         to_integer(*in.constant(2)), is_unsigned(dtype))}}};
  }
  const double start = to_number(*in.constant(0));
  const double limit = to_number(*in.constant(1));
  const double step = to_number(*in.constant(2));
  // The frameworks count the elements of a float32 range in float32.
  const double steps = dtype == DType::float32
                           ? static_cast<float>(limit - start) / static_cast<float>(step)
                           : (limit - start) / step;
  if (!(std::abs(steps) < 1e15))
    invalid("there is no range from {} to {} by {}", start, limit, step);
  return {{dtype, Shape{static_cast<int64_t>(std::max(std::ceil(steps), 0.0))}}};
}

}  // namespace forerun::op
