#include "import/torch/ops/lowering.h"

#include <numeric>

namespace forerun::import::torch {

Ints axes_between(int64_t first, int64_t end) {
  Ints axes(Shape::filled(std::max<int64_t>(end - first, 0), 1).rank());
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Ints listed_axes(const Call& call, Key key, Value x) {
  Ints axes = call.integers(key);
  for (int64_t& axis : axes) axis = normalize_axis(axis, std::max(x.rank(), 1));
  return axes.empty() || x.rank() == 0 ? axes_between(0, x.rank()) : axes;
}

Value with_trailing_axes(Value x, int64_t count) {
  return x ? unsqueeze(x, axes_between(x.rank(), x.rank() + count)) : x;
}

Value filled(Value shape, DType dtype, double number) {
  return broadcast(shape.builder().scalar(dtype, number), shape);
}

Value broadcast_to(Value x, Value shape) {
  const Value result = broadcast(x, shape);
  return result.type().is_static() && result.type() == x.type() ? x : result;
}

Value swap_axes(Value x, int64_t first, int64_t second) {
  Ints order = axes_between(0, x.rank());
  std::swap(order[normalize_axis(first, x.rank())], order[normalize_axis(second, x.rank())]);
  return transpose(x, order);
}

Value project(Value x, Value weights, Value bias) {
  x = cast(x, weights.dtype());
  if (weights.rank() == 2) weights = transpose(weights, {1, 0});
  if (!bias) return matmul(x, weights);
  bias = cast(bias, weights.dtype());
  const bool fits = weights.rank() == 2 && bias.shape() == Shape{weights.extent(1)};
  return fits ? matmul(x, weights, bias) : matmul(x, weights) + bias;
}

Value on_channels_last(Value x, int64_t spatial_axes, FunctionRef<Value(Value)> channels_last) {
  const bool is_batched = x.rank() != spatial_axes + 1;
  if (is_batched && x.rank() != spatial_axes + 2) {
    invalid("the input has the shape {}, expected {} axes", x.shape(), spatial_axes + 2);
  }
  const Value y =
      to_channels_first(channels_last(to_channels_last(is_batched ? x : unsqueeze(x, {0}))));
  return is_batched ? y : squeeze(y, {0});
}

}  // namespace forerun::import::torch
