#include "import/common/pictures/resize_axes.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"

namespace forerun::import {
namespace {

using op::Resize;

// The operands are x, the sizes and the scales, of which the last two are constant.
Value resize_rounding_by_scale(Resize op, const Values& in) {
  Value x = in[0];
  for (const Resize::Rounding rounding : {Resize::ceil, Resize::floor}) {
    const Value chosen = rounding == Resize::ceil ? less(in[2], 1) : greater(in[2], 1);
    if (reduce_all(Reduction::max, chosen).number() == 0.0) continue;
    op.rounding = rounding;
    x = apply(op, {x, in[1] ? select(chosen, in[1], extents_of(x, 1, -1)) : Value(),
                   select(chosen, in[2], 1)});
  }
  return x;
}

// Resizes the inner axes of x, which are axes `first` and on of `stretches`.
Value resize_inner(const Resizing& resizing, Value x, const Stretches& stretches, int64_t first) {
  const bool has_sizes = static_cast<bool>(stretches.begin()->second.size);
  const Value one = x.builder().constant(Tensor::of<float>({1}, {1}));
  Values sizes, scales;
  for (int64_t axis = 1; axis < x.rank() - 1; ++axis) {
    const auto found = stretches.find(first + axis - 1);
    sizes.push_back(found == stretches.end() ? extent_of(x, axis) : found->second.size);
    scales.push_back(found == stretches.end() ? one : found->second.scale);
  }
  const Values in{x, has_sizes ? concat(sizes, 0) : Value(), concat(scales, 0)};
  const Value result = apply(resizing.op, in);
  if (!resizing.rounds_by_scale) return result;
  const auto expand = [op = resizing.op](const Values& known) {
    return Values{resize_rounding_by_scale(op, known)};
  };
  return defer({x}, {in[1], in[2]}, {result.type()}, expand)[0];
}

}  // namespace

Stretch stretch_to(Value x, int64_t axis, Value size) {
  if (x.extent(axis) == 0 && size.number() == 0.0) return {size, cast(size + 1, DType::float32)};
  return {size, cast(size, DType::float32) / cast(extent_of(x, axis), DType::float32)};
}

bool Resizing::moves_idle_axes() const {
  const bool rounds_down =
      !rounds_by_scale && (op.rounding == Resize::floor || op.rounding == Resize::half_down);
  return op.coordinates == Resize::pixel_center && !(op.method == Resize::nearest && rounds_down);
}

Value resize_axes(const Resizing& resizing, Value x, Stretches stretches) {
  std::erase_if(stretches, [](const auto& entry) { return entry.second.scale.number() == 1.0; });
  // Every method works on each axis apart from the others, so an axis that is not spatial in either
  // layout is resized alone.
  const auto resize_alone = [&](int64_t axis) {
    const Value lines = merge_axes(merge_axes(x, axis + 1), 0, axis);
    const Value y = resize_inner(resizing, lines, stretches, axis);
    x = reshape(y, concat({extents_of(x, 0, axis), extent_of(y, 1), extents_of(x, axis + 1)}, 0));
    stretches.erase(axis);
  };
  if (stretches.contains(0)) resize_alone(0);
  const bool one_by_one = x.rank() < 3 || x.rank() > 5 || resizing.moves_idle_axes();
  while (!stretches.empty() && one_by_one) resize_alone(stretches.begin()->first);
  if (stretches.contains(1) && stretches.contains(x.rank() - 1)) resize_alone(1);
  if (stretches.empty()) return x;
  if (stretches.contains(1)) return resize_inner(resizing, x, stretches, 1);
  return to_channels_first(resize_inner(resizing, to_channels_last(x), stretches, 2));
}

}  // namespace forerun::import
