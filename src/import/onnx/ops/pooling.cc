// Pooling.
#include <algorithm>
#include <limits>

#include "core/function_ref.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/taps.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"
#include "import/onnx/ops/window.h"

namespace forerun::import::onnx {
namespace {

op::Pool read_pool(const Call& node, op::Pool::Kind kind) {
  op::Pool pool{kind, node.integers("kernel_shape")};
  pool.window = read_window(node, std::ssize(pool.taps));
  pool.ceil_mode = node.flag("ceil_mode") && pool.window.padding == op::Window::listed;
  return pool;
}

Value slide(const op::Pool& pool, Value x) {
  const int64_t spatial = std::ssize(pool.taps);
  const Value real = is_float(x.dtype()) ? x : cast(x, DType::float32);
  return cast(channels_first(apply(pool, {channels_last(real, spatial)}), spatial), x.dtype());
}

WindowGeometry geometry_of(const op::Pool& pool, Value x) {
  return pool.geometry(channels_last(x, std::ssize(pool.taps)).shape());
}

Results lower_average_pool(const Call& node) {
  const bool padded = node.flag("count_include_pad");
  const op::Pool pool = read_pool(node, padded ? op::Pool::padded_average : op::Pool::average);
  // ONNX's reference counts the taps that ceil_mode adds, and ONNX Runtime does not. Without
  // dilations, PyTorch settles it.
  if (padded && pool.ceil_mode && pool.window.dilations != Ints(pool.taps.size(), 1)) {
    unsupported("dilations with both ceil_mode and count_include_pad have no agreed meaning");
  }
  return slide(pool, node[0]);
}

// The indices count through all of x. With storage_order the spatial axes count in reverse.
Results max_pool_with_indices(const Call& node) {
  const Value x = node[0];
  const op::Pool pool = read_pool(node, op::Pool::max);
  const Value y = slide(pool, x);
  Value indices = largest_taps(x, pool);
  const Value plane = reduce(Reduction::product, extents_of(x, 2), {0}, true);
  if (node.flag("storage_order")) {
    const Ints axes = axes_between(0, x.rank() - 2);
    const Value counted = reshape(positions(merge_axes(x, 2), 2), reverse(extents_of(x, 2), 0));
    indices = gather(merge_axes(transpose(counted, {axes.rbegin(), axes.rend()}), 0), indices);
  }
  const Value planes = reshape(positions(merge_axes(x, 0, 2), 0), extents_of(x, 0, 2));
  return {y, reshape(indices + unsqueeze(planes, {2}) * plane, shape_of(y))};
}

Results lower_max_pool(const Call& node) {
  if (!node.wants(1)) return slide(read_pool(node, op::Pool::max), node[0]);
  return node.when(shapes | keeps_rank, max_pool_with_indices, {node[0].dtype(), DType::int64});
}

Results lower_max_unpool(const Call& node) {
  Builder& builder = node.builder();
  const Value x = node[0];
  const op::Pool pool = read_pool(node, op::Pool::max);
  if (x.rank() != std::ssize(pool.taps) + 2) {
    invalid("kernel_shape {} does not fit the shape {}", list_text(pool.taps), x.shape());
  }
  const op::Window& window = pool.window;
  const Value spatial = (extents_of(x, 2) - 1) * builder.integers(window.strides) +
                        builder.integers(pool.taps) - builder.integers(window.pads_before) -
                        builder.integers(window.pads_after);
  const Value shape = node[2] ? node[2] : concat({extents_of(x, 0, 2), spatial}, 0);
  const Value zeros =
      broadcast(builder.scalar(x.dtype(), 0), reduce(Reduction::product, shape, {0}, true));
  return reshape(apply(op::ScatterElements{}, {zeros, merge_axes(node[1], 0), merge_axes(x, 0)}),
                 shape);
}

// The p-norm, from a function that sums.
Value lp_norm(const Call& node, FunctionRef<Value(Value)> sum) {
  const auto p = static_cast<double>(node.integer("p", 2));
  if (p < 1) invalid("p is {}, expected at least 1", p);
  return power(sum(power(map(Function::abs, node[0]), p)), 1 / p);
}

// A sum is an average over whole windows, so the padding is made to cover the last of them.
Results lower_lp_pool(const Call& node) {
  op::Pool pool = read_pool(node, op::Pool::padded_average);
  const WindowGeometry geometry = geometry_of(pool, node[0]);
  pool.window = {pool.window.strides, pool.window.dilations};
  pool.ceil_mode = false;
  for (const WindowAxis& axis : used_axes(geometry, std::ssize(pool.taps))) {
    const int64_t reach = (axis.output - 1) * axis.stride + axis.span() - axis.pad_before;
    pool.window.pads_before.push_back(axis.pad_before);
    pool.window.pads_after.push_back(std::max<int64_t>(reach - axis.input, 0));
  }
  const auto taps = static_cast<double>(Shape(pool.taps).count());
  return lp_norm(node, [&](Value x) { return slide(pool, x) * taps; });
}

Value over_pixels(Reduction reduction, Value x) {
  return reduce(reduction, x, axes_between(2, x.rank()), true);
}

template <Reduction reduction>
Results lower_global_pool(const Call& node) {
  return over_pixels(reduction, node[0]);
}

Results lower_global_lp_pool(const Call& node) {
  return lp_norm(node, [](Value x) { return over_pixels(Reduction::sum, x); });
}

}  // namespace

Operators pooling_operators() {
  static constexpr Operator table[] = {
      {"AveragePool", lower_average_pool},
      {"GlobalAveragePool", lower_global_pool<Reduction::mean>, "", ranks},
      {"GlobalLpPool", lower_global_lp_pool, "", ranks},
      {"GlobalMaxPool", lower_global_pool<Reduction::max>, "", ranks},
      {"LpPool", lower_lp_pool, "", shapes | keeps_rank},
      {"MaxPool", lower_max_pool, "storage_order"},
      {"MaxUnpool", lower_max_unpool, "", ranks | constant(2)},
  };
  return table;
}

}  // namespace forerun::import::onnx
