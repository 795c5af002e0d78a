#include "import/common/ops/slicing.h"

#include <algorithm>
#include <bit>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"

namespace forerun::import {
namespace {

// One element of an integer vector, as a scalar. It is constant if that element alone is known.
Value element(Value vector, int64_t index) {
  const Ints& known = vector.info().elements;
  if (index < std::ssize(known) && known[index] != unknown_element) {
    return vector.builder().constant(integer_tensor({&known[index], 1}).view({}));
  }
  // Looking through the stacking keeps a bound that follows from shapes apart from one that does
  // not.
  if (const Node* node = vector.producer();
      vector.op<op::Concat>() && std::ssize(node->inputs) == vector.extent(0)) {
    const Value part = vector.operand(static_cast<size_t>(index));
    if (part.op<op::Unsqueeze>()) return part.operand(0);
  }
  return pick(vector, 0, index);
}

Value int64_vector(Value scalar) { return unsqueeze(cast(scalar, DType::int64), {0}); }

// What the entries of a strided slice do. Axes after an ellipsis count from the back, so that no
// rank is needed.
struct Indexing {
  op::Slice slice;
  Values starts, ends;
  Ints dropped;                                  // Axes of x that the slice leaves one index of.
  std::vector<std::pair<int64_t, Value>> picks;  // The same, where the index comes at run time.
  Ints inserted;                                 // Axes of the result.

  void keep(int64_t axis, Value start, Value end, int64_t step) {
    slice.axes.push_back(axis);
    slice.steps.push_back(step);
    starts.push_back(start);
    ends.push_back(end);
  }

  void drop(Value x, int64_t axis, Value index) {
    dropped.push_back(axis);
    if (!index.is_constant()) {
      picks.emplace_back(axis, unsqueeze(index, {0}));
      return;
    }
    const int64_t at = to_integer(index.tensor());
    if (const int64_t extent = x.extent(axis); extent >= 0 && (at < -extent || at >= extent)) {
      invalid("index {} is out of range for an axis of {}", at, extent);
    }
    Builder& builder = x.builder();
    keep(axis, builder.integers({at}), builder.integers({at == -1 ? to_end : checked_add(at, 1)}),
         1);
  }

  Value of(Value x) const {
    if (!starts.empty()) x = apply(slice, {x, concat(starts, 0), concat(ends, 0)});
    for (const auto& [axis, index] : picks) x = gather(x, index, axis);
    if (!dropped.empty()) x = squeeze(x, dropped);
    return inserted.empty() ? x : unsqueeze(x, inserted);
  }
};

Value slice_with_steps(Value x, Value begin, Value end, const Ints& steps, SliceMasks masks) {
  const int64_t count = std::ssize(steps);
  if (begin.shape() != Shape{count} || end.shape() != Shape{count} || count > 32) {
    invalid("the bounds {} and {} do not fit {} strides", begin.type(), end.type(), count);
  }
  // An ellipsis overrides a new axis, which overrides a dropped one.
  const int64_t all = (int64_t{1} << count) - 1;
  masks.ellipsis &= all;
  masks.new_axis &= all & ~masks.ellipsis;
  masks.shrink &= all & ~masks.ellipsis & ~masks.new_axis;
  const auto bits = [](int64_t mask) { return std::popcount(static_cast<uint64_t>(mask)); };
  if (bits(masks.ellipsis) > 1) invalid("a slice has more than one ellipsis");

  Builder& builder = x.builder();
  Indexing indexing;
  int64_t axis = 0;
  int64_t result_axis = 0;
  for (int64_t entry = 0; entry < count; ++entry) {
    const auto has = [&](int64_t mask) { return (mask >> entry & 1) != 0; };
    const int64_t step = steps[entry];
    if (step == 0) invalid("a slice has a stride of 0");
    if (has(masks.ellipsis)) {
      const int64_t later = count - entry - 1;
      axis = bits(masks.new_axis >> entry) - later;
      result_axis = bits(masks.shrink >> entry) - later;
    } else if (has(masks.new_axis)) {
      indexing.inserted.push_back(result_axis++);
    } else if (has(masks.shrink)) {
      indexing.drop(x, axis++, element(begin, entry));
    } else {
      const auto bound = [&](Value bounds, int64_t mask, int64_t open) {
        return has(mask) ? builder.integers({open}) : int64_vector(element(bounds, entry));
      };
      if (step != 1 || !has(masks.begin & masks.end)) {
        indexing.keep(axis, bound(begin, masks.begin, step > 0 ? 0 : -1),
                      bound(end, masks.end, step > 0 ? to_end : to_front), step);
      }
      ++axis;
      ++result_axis;
    }
  }
  return indexing.of(x);
}

}  // namespace

Value strided_slice(Value x, Value begin, Value end, Value strides, const SliceMasks& masks) {
  const auto expand = [masks](const Values& in) {
    const Ints steps = in[3] ? in[3].integers() : Ints(in[1].shape().count(), 1);
    return slice_with_steps(in[0], in[1], in[2], steps, masks);
  };
  if (begin.type().is_static() && end.type().is_static() && (!strides || strides.is_constant())) {
    return expand({x, begin, end, strides});
  }
  return defer({x}, {begin, end, strides}, expand);
}

Value slice_by_size(Value x, Value begin, Value size) {
  const Value sizes = cast(size, DType::int64);
  const Value rest = shape_of(x) - cast(begin, DType::int64);
  if (!size.is_constant()) {
    return apply(op::DynamicSlice{}, {x, begin, select(equal(sizes, -1), rest, sizes)});
  }
  const Ints given = size.integers();
  if (given.empty()) return x;
  Values extents;
  for (int64_t axis = 0; axis < std::ssize(given); ++axis) {
    extents.push_back(given[axis] == -1
                          ? extent_of(x, axis) - cast(element(begin, axis), DType::int64)
                          : x.builder().integers({given[axis]}));
  }
  if (!begin.is_constant()) return apply(op::DynamicSlice{}, {x, begin, concat(extents, 0)});

  const Ints starts = begin.integers();
  if (starts.size() != given.size() || (x.has_rank() && x.rank() != std::ssize(given))) {
    invalid("a block at {} of size {} does not fit {}", list_text(starts), list_text(given),
            x.type());
  }
  op::Slice slice{.steps = Ints(given.size(), 1)};
  Ints ends;
  for (int64_t axis = 0; axis < std::ssize(given); ++axis) {
    slice.axes.push_back(axis);
    ends.push_back(given[axis] == -1 ? to_end : checked_add(starts[axis], given[axis]));
    const int64_t last = checked_add(starts[axis], std::max<int64_t>(given[axis], 0));
    if (starts[axis] < 0 || given[axis] < -1 || (x.extent(axis) >= 0 && last > x.extent(axis))) {
      invalid("a block at {} of size {} leaves {}", list_text(starts), list_text(given), x.type());
    }
  }
  return apply(slice, {x, begin, x.builder().integers(ends)});
}

}  // namespace forerun::import
