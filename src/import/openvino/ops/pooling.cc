// Pooling by windows, and to a given size.
#include "graph/control_flow.h"
#include "import/common/ops/lookup.h"
#include "import/common/ops/taps.h"
#include "import/openvino/ops/window.h"

namespace forerun::import::openvino {
namespace {

// Caffe's average leaves out what rounding up adds to the padding.
Value pool_as_declared(const Call& call, op::Pool op, Value x) {
  if (call.is_reshaped(2)) {
    const bool rounds_up =
        call.choice(call.either("rounding_type", "rounding-type"), {"ceil", "floor"}) == 0;
    op.ceil_mode = rounds_up && op.window.padding == op::Window::listed &&
                   call.text("auto_pad", "") != "valid";
    return apply(op, {x});
  }
  op::Window fitted = op.window;
  fit_declared_size(call, op.taps, fitted);
  op.ceil_mode = op.kind == op::Pool::padded_average && fitted.pads_after > op.window.pads_after;
  if (!op.ceil_mode) op.window = fitted;
  return apply(op, {x});
}

enum Rounding : uint8_t { down, up, up_as_torch };

Rounding read_rounding(const Call& call, const op::Pool& op) {
  const int rounding = call.choice("rounding_type", {"floor", "ceil", "ceil_torch"});
  if (op.window.padding == op::Window::listed) return static_cast<Rounding>(rounding);
  // Where the windows leave gaps, OpenVINO may add one that lies wholly outside the input.
  for (size_t axis = 0; rounding == up && axis < op.taps.size(); ++axis) {
    if (checked_multiply(op.taps[axis] - 1, op.window.dilations[axis]) <
        op.window.strides[axis] - 1) {
      unsupported(
          "rounding up with automatic padding and a stride above the kernel is not supported");
    }
  }
  return down;
}

op::Pool rounded_up(op::Pool op) {
  for (size_t axis = 0; axis < op.taps.size(); ++axis) {
    op.window.pads_after[axis] += op.window.strides[axis] - 1;
  }
  return op;
}

// Rounding up widens the padding, which an average then counts. PyTorch's rounding drops a last
// window that starts past the end of x.
Value pool_rounded(const Call& call, op::Pool op, Value x) {
  const Rounding rounding = read_rounding(call, op);
  if (rounding == down) return apply(op, {x});
  const Value all = apply(rounded_up(op), {x});
  if (rounding == up) return all;
  op.ceil_mode = true;
  const Value kept = apply(op, {x});
  if (op.kind != op::Pool::padded_average) return kept;
  const Value origin = call.builder().integers(Ints(kept.rank(), 0));
  return apply(op::DynamicSlice{}, {all, origin, shape_of(kept)});
}

Value pool(const Call& call, bool average) {
  op::Pool op{.kind = average ? op::Pool::average : op::Pool::max, .taps = read_kernel(call)};
  op.window = read_window(call, op.taps.size());
  const Ints none(op.taps.size(), 0);
  const bool is_padded = op.window.padding != op::Window::listed || op.window.pads_before != none ||
                         op.window.pads_after != none;
  if (average && is_padded && !call.flag("exclude-pad", !call.legacy()))
    op.kind = op::Pool::padded_average;

  const Value x = to_channels_last(call[0]);
  const Value pooled = (call.legacy() ? pool_as_declared : pool_rounded)(call, op, x);
  const Shape& result = pooled.shape();
  const int rank = result.rank();
  const bool covers_all = !is_padded && x.has_rank() && result.count(1, rank - 1) == 1 &&
                          x.shape().slice(1, rank - 1) == Shape(op.taps);
  return to_channels_first(covers_all ? reduce(average ? Reduction::mean : Reduction::max, x,
                                               axes_from(1, rank - 1), true)
                                      : pooled);
}

// Output o covers the inputs from floor(o * n / size) up to ceil((o + 1) * n / size).
Value pool_axis_adaptively(Reduction reduction, Value x, int axis, int64_t size) {
  const int64_t extent = x.extent(axis);
  if (size < 1 || size > 1 << 16) invalid("the size of its result is {}", size);
  if (extent % size == 0) return reduce(reduction, split_axis(x, axis, {size, -1}), {axis + 1});
  Values bins;
  for (int64_t bin = 0; bin < size; ++bin) {
    const int64_t end = divide_up(checked_multiply(bin + 1, extent), size);
    bins.push_back(reduce(reduction, slice(x, axis, bin * extent / size, end), {axis}, true));
  }
  return concat(bins, axis);
}

template <Reduction Kind>
Value pool_adaptively(const Call& call) {
  const Value x = to_channels_last(call[0]), sizes = call.vector(1);
  const Ints axes = axes_from(1, x.rank() - 1);
  if (sizes.is_constant() && sizes.integers() == Ints(axes.size(), 1)) {
    return to_channels_first(reduce(Kind, x, axes, true));
  }
  const auto expand = [](const Values& in) {
    Value pooled = in[0];
    int axis = 1;
    for (const int64_t size : in[1].integers())
      pooled = pool_axis_adaptively(Kind, pooled, axis++, size);
    return Values{pooled};
  };
  Shape shape = x.shape();
  for (const int64_t axis : axes) shape[static_cast<int>(axis)] = Shape::free;
  return to_channels_first(
      defer({x}, {sizes}, {{x.dtype(), shape}}, expand, op::Deferred::shapes)[0]);
}

// The second result indexes the input, flattened from `axis` on.
Values max_pool(const Call& call) {
  const Value x = call[0], largest = pool(call, false);
  if (!call.is_read(1)) return {largest};
  op::Pool op{.taps = read_kernel(call)};
  op.window = read_window(call, op.taps.size());
  const Rounding rounding = read_rounding(call, op);
  op.ceil_mode = rounding == up_as_torch;
  const int axis = normalize_axis(call.integer("axis", 0), largest.rank());
  const auto expand = [axis, op = rounding == up ? rounded_up(op) : op](const Values& in) {
    const Shape& shape = in[0].shape();
    const Value planes =
        reshape(count_up(in[0].builder().integers({shape.count(0, 2)})), {shape[0], -1, 1});
    const Value places =
        largest_taps(in[0], op) + planes * static_cast<double>(shape.count(2, shape.rank()));
    return Values{
        map(Function::remainder, places, static_cast<double>(shape.count(axis, shape.rank())))};
  };
  const Value places = defer({x}, {}, {{DType::int64}}, expand, op::Deferred::shapes)[0];
  return {largest,
          cast(reshape(places, shape_of(largest)), call.type("index_element_type", DType::int64))};
}

constexpr std::string_view of_pool =
    "axis exclude-pad exclude_pad global_pool index_element_type pool-method rounding_type";

}  // namespace

Operators pooling_operators() {
  static constexpr Operator table[] = {
      {"AdaptiveAvgPool", pool_adaptively<Reduction::mean>, "index_element_type"},
      {"AdaptiveMaxPool", pool_adaptively<Reduction::max>, "index_element_type"},
      {"AvgPool", [](const Call& call) { return pool(call, true); }, of_pool},
      {"MaxPool", max_pool, of_pool},
      {"Pooling",
       [](const Call& call) {
         return pool(call, call.choice("pool-method", {"max", "avg"}) == 1);
       },
       of_pool},
  };
  return table;
}

}  // namespace forerun::import::openvino
