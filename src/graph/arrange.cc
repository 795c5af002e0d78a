#include "graph/arrange.h"

#include <algorithm>
#include <numeric>

#include "graph/arithmetic.h"
#include "graph/control_flow.h"

namespace forerun {
namespace {

Value as_vector(Value number) { return reshape(cast(number, DType::int64), Ints{-1}); }

// The extents of the axes after `axis`.
Value extents_after(Value x, int64_t axis) {
  return axis == -1 ? x.builder().integers({}) : extents_of(x, axis + 1);
}

}  // namespace

Value shape_of(Value x) { return apply(op::ShapeOf{}, {x}); }

Value extent_of(Value x, int64_t axis) {
  if (x.has_rank()) axis = normalize_axis(axis, x.rank());
  return extents_of(x, axis, axis == -1 ? to_end : axis + 1);
}

Value extents_of(Value x, int64_t first, int64_t end) { return slice(shape_of(x), 0, first, end); }

Value reshape(Value x, Value shape) { return apply(op::Reshape{}, {x, shape}); }

Value reshape(Value x, const Ints& shape) {
  return apply(op::Reshape{.zero_copies = true}, {x, x.builder().integers(shape)});
}

Value merge_axes(Value x, int64_t first, int64_t end) {
  const Value merged = reduce(Reduction::product, extents_of(x, first, end), {0}, true);
  return reshape(x, concat({extents_of(x, 0, first), merged, extents_of(x, end)}, 0));
}

Value split_axis(Value x, int64_t axis, const Ints& extents) {
  Builder& builder = x.builder();
  Values parts = {extents_of(x, 0, axis)};
  int64_t known = 1;
  for (const int64_t extent : extents)
    known = checked_multiply(known, std::max<int64_t>(extent, 1));
  // Dividing here, rather than leaving -1 to the Reshape, is right for empty tensors too.
  for (const int64_t extent : extents) {
    parts.push_back(extent == -1 ? extent_of(x, axis) / builder.integers({known})
                                 : builder.integers({extent}));
  }
  parts.push_back(extents_after(x, axis));
  return reshape(x, concat(parts, 0));
}

Value squeeze(Value x, const Ints& axes) {
  return axes.empty() ? x : apply(op::Squeeze{axes}, {x});
}

Value unsqueeze(Value x, const Ints& axes) {
  return axes.empty() ? x : apply(op::Unsqueeze{axes}, {x});
}

Value transpose(Value x, const Ints& order) {
  Ints from_front = order;
  for (int64_t& axis : from_front) axis = normalize_axis(axis, static_cast<int>(order.size()));
  const Value result = apply(op::Transpose{from_front}, {x});
  return x.has_rank() && std::is_sorted(from_front.begin(), from_front.end()) ? x : result;
}

Value move_axis(Value x, int64_t from, int64_t to) {
  return defer({x}, {}, [=](const Values& in) {
    const int rank = in[0].rank();
    Ints order(rank);
    std::iota(order.begin(), order.end(), 0);
    order.erase(order.begin() + normalize_axis(from, rank));
    order.insert(order.begin() + normalize_axis(to, rank), normalize_axis(from, rank));
    return transpose(in[0], order);
  });
}

Value broadcast(Value x, Value shape) { return apply(op::Broadcast{}, {x, shape}); }

Value full_like(Value x, double number) {
  return broadcast(x.builder().scalar(x.dtype(), number), shape_of(x));
}

Value slice(Value x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  Builder& builder = x.builder();
  return apply(op::Slice{{axis}, {step}}, {x, builder.integers({start}), builder.integers({end})});
}

Value slice(Value x, int64_t axis, Value start, Value end) {
  return apply(op::Slice{{axis}, {1}}, {x, as_vector(start), as_vector(end)});
}

Value reverse(Value x, int64_t axis) { return slice(x, axis, -1, to_front, -1); }

Value pick(Value x, int64_t axis, int64_t index) {
  return squeeze(slice(x, axis, index, index == -1 ? to_end : checked_add(index, 1)), {axis});
}

Value gather(Value x, Value indices, int64_t axis) { return apply(op::Gather{axis}, {x, indices}); }

Value concat(const Values& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : apply(op::Concat{axis}, parts);
}

Value stack(const Values& parts, int64_t axis) {
  Values widened;
  for (const Value part : parts) widened.push_back(unsqueeze(part, {axis}));
  return concat(widened, axis);
}

Values split(Value x, int64_t axis, int64_t count) {
  constexpr int64_t most_parts = 1 << 16;
  const int64_t extent = x.extent(axis);
  if (count < 1 || count > most_parts || (extent != Shape::free && extent % count != 0)) {
    invalid("axis {} of {} does not split into {} equal parts", axis, x.type(), count);
  }
  // A free extent is measured on a reshape, which fails on binding if it does not divide.
  const Value size = extent != Shape::free
                         ? x.builder().integers({extent / count})
                         : extent_of(split_axis(x, axis, {count, -1}), axis < 0 ? axis : axis + 1);
  Values parts;
  Value start = x.builder().integers({0});
  for (int64_t part = 0; part < count; ++part) {
    const Value end = start + size;
    parts.push_back(slice(x, axis, start, end));
    start = end;
  }
  return parts;
}

Values split(Value x, int64_t axis, Value sizes, int64_t count) {
  sizes = as_vector(sizes);
  const Value rest = extent_of(x, axis) - reduce(Reduction::sum, maximum(sizes, 0), {0}, true);
  if (sizes.is_constant()) {
    const Ints listed = sizes.integers();
    const bool open = std::count(listed.begin(), listed.end(), -1) > 0;
    const double left_over = rest.number().value_or(0);
    if (std::ssize(listed) != count || left_over < 0 || (left_over > 0 && !open)) {
      invalid("axis {} of {} does not split into {} parts of sizes {}", axis, x.type(), count,
              list_text(listed));
    }
  }
  Values parts;
  Value start = x.builder().integers({0});
  for (int64_t part = 0; part < count; ++part) {
    Value size = slice(sizes, 0, part, part + 1);
    if (size.number().value_or(-1) < 0) size = select(less(size, 0), rest, size);
    const Value end = start + size;
    parts.push_back(slice(x, axis, start, end));
    start = end;
  }
  return parts;
}

Value pad(Value x, const Ints& before, const Ints& after, op::Pad::Mode mode, Value fill) {
  if (before.size() != after.size()) {
    invalid("the pads {} and {} differ in length", list_text(before), list_text(after));
  }
  Ints grow_before = before, grow_after = after;
  bool grows = false;
  for (int64_t axis = 0; axis < std::ssize(before); ++axis) {
    if (before[axis] < 0 || after[axis] < 0) {
      x = slice(x, axis, std::max<int64_t>(checked_multiply(before[axis], -1), 0),
                after[axis] < 0 ? after[axis] : to_end);
    }
    grow_before[axis] = std::max<int64_t>(before[axis], 0);
    grow_after[axis] = std::max<int64_t>(after[axis], 0);
    grows = grows || before[axis] > 0 || after[axis] > 0;
  }
  if (!grows) return x;
  Builder& builder = x.builder();
  return apply(op::Pad{mode},
               {x, fill, builder.integers(grow_before), builder.integers(grow_after)});
}

Value nonzero(Value x) {
  const Values found = x.builder().add(op::NonZero{}, {cast(x, DType::boolean)});
  return slice(found[0], 0, x.builder().integers({0}), found[1]);
}

}  // namespace forerun
