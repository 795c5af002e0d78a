// Convolutions and pooling. IR has its channels first, and the core ops have them last.
#include <algorithm>
#include <utility>

#include "graph/control_flow.h"
#include "graph/ops/spatial.h"
#include "import/openvino/operators.h"

namespace forerun::import::openvino {
namespace {

// A list with an entry for each spatial axis. Version 2 has an attribute for each of y and x.
Ints spatial_list(const Call& call, const char* name, const char* y, const char* x,
                  const Ints& usual) {
  if (call.has(name)) return call.integers(name);
  if (usual.size() != 2) return usual;
  return {call.integer(y, usual[0]), call.integer(x, usual[1])};
}

Ints read_taps(const Call& call) {
  if (call.has("kernel")) return call.integers("kernel");
  return {call.integer("kernel-y"), call.integer("kernel-x")};
}

op::Window read_window(const Call& call, size_t axes) {
  op::Window window{
      .strides = spatial_list(call, "strides", "stride-y", "stride-x", Ints(axes, 1)),
      .dilations = spatial_list(call, "dilations", "dilation-y", "dilation-x", Ints(axes, 1)),
      .pads_before = spatial_list(call, "pads_begin", "pad-y", "pad-x", Ints(axes, 0))};
  window.pads_after = spatial_list(call, "pads_end", "pad-b", "pad-r", window.pads_before);
  // The legacy runtime reads a stride of 0 as 1.
  if (call.legacy()) std::replace(window.strides.begin(), window.strides.end(), 0, 1);
  const int padding =
      call.choice("auto_pad", {"explicit", "notset", "valid", "same_upper", "same_lower"});
  if (padding >= 2) window.pads_before = window.pads_after = Ints(axes, 0);
  if (padding >= 3) window.padding = padding == 3 ? op::Window::same : op::Window::same_before;
  for (const Ints& list :
       {window.strides, window.dilations, window.pads_before, window.pads_after}) {
    const auto is_huge = [](int64_t entry) { return entry > INT32_MAX || entry < -INT32_MAX; };
    if (list.size() != axes || std::any_of(list.begin(), list.end(), is_huge)) {
      invalid("the list {} does not suit a window over {} axes", list_text(list), axes);
    }
  }
  return window;
}

// The legacy runtime takes a result's size from the file, which may leave the far pads out. This
// sets them so that x gives that size.
void fit_declared_size(const Call& call, const Ints& taps, op::Window& window) {
  const Shape& x = call[0].shape();
  if (window.padding != op::Window::listed || call.declared().rank() != x.rank()) return;
  for (int axis = 0; axis < std::ssize(taps) && axis + 2 < x.rank(); ++axis) {
    if (x[axis + 2] == Shape::free || call.declared()[axis + 2] < 1) continue;
    const int64_t stride = window.strides[axis];
    const int64_t needed = checked_multiply(call.declared()[axis + 2] - 1, stride) +
                           checked_multiply(taps[axis] - 1, window.dilations[axis]) + 1 -
                           x[axis + 2] - window.pads_before[axis];
    int64_t& after = window.pads_after[axis];
    after = std::max<int64_t>(std::min(std::max(after, needed), needed + stride - 1), 0);
  }
}

// [outputs, inputs, taps...] as [taps..., inputs, outputs].
Value taps_first(Value weights) {
  Ints order = axes_from(2, weights.rank());
  order.insert(order.end(), {1, 0});
  return transpose(weights, order);
}

// [groups, inputs, outputs, taps...] as [taps..., inputs, groups * outputs].
Value transposed_taps_first(Value weights) {
  Ints order = axes_from(3, weights.rank());
  order.insert(order.end(), {1, 0, 2});
  return merge_axes(transpose(weights, order), -2);
}

size_t spatial_axes(Value weights) { return std::max(weights.rank() - 2, 0); }

// Some converters write negative pads, which crop.
Value convolve(Value x, op::Window window, int64_t groups, Value weights, Value bias = {}) {
  Ints crop_before{0}, crop_after{0};
  for (size_t axis = 0; axis < window.strides.size(); ++axis) {
    crop_before.push_back(std::min<int64_t>(window.pads_before[axis], 0));
    crop_after.push_back(std::min<int64_t>(window.pads_after[axis], 0));
    window.pads_before[axis] -= crop_before.back();
    window.pads_after[axis] -= crop_after.back();
  }
  const Value cropped = pad(to_channels_last(x), crop_before, crop_after);
  return to_channels_first(apply(op::Conv{window, groups}, {cropped, taps_first(weights), bias}));
}

// A legacy layer's weights are a flat blob or a second input.
Value legacy_weights(const Call& call, Ints shape) {
  const Ints taps = read_taps(call);
  shape.insert(shape.end(), taps.begin(), taps.end());
  return reshape(call.optional(1) ? call[1] : call.weights(), call.builder().integers(shape));
}

Value legacy_bias(const Call& call) {
  return call.optional(2) ? reshape(call[2], Ints{-1}) : call.blob("biases");
}

Value convolution(const Call& call) {
  if (!call.legacy())
    return convolve(call[0], read_window(call, spatial_axes(call[1])), 1, call[1]);
  const Value weights = legacy_weights(call, {call.integer("output"), -1});
  op::Window window = read_window(call, spatial_axes(weights));
  fit_declared_size(call, read_taps(call), window);
  return convolve(call[0], window, call.integer("group", 1), weights, legacy_bias(call));
}

Value group_convolution(const Call& call) {
  const Value weights = merge_axes(call[1], 0, 2);
  return convolve(call[0], read_window(call, spatial_axes(weights)), call[1].extent(0), weights);
}

// Inputs above 0 and weights of 1 count as 1, and all others as -1.
Value binary_convolution(const Call& call) {
  call.choice("mode", {"xnor-popcount"});
  const Value bits = call[1];
  if (bits.extent(1) % 8 != 0) unsupported("its channels must fill whole bytes");
  op::Window window = read_window(call, spatial_axes(bits));
  if (window.padding != op::Window::listed) unsupported("automatic padding is not supported");
  Ints before{0, 0}, after{0, 0};
  for (int64_t& amount : window.pads_before) before.push_back(std::exchange(amount, 0));
  for (int64_t& amount : window.pads_after) after.push_back(std::exchange(amount, 0));
  const Value fill = call.builder().scalar(DType::float32, call.real("pad_value", 0));
  const Value x = pad(select(greater(call[0], 0), 1, -1), before, after, op::Pad::constant, fill);
  return convolve(x, window, 1, select(greater(bits, 0), 1, -1));
}

// The weights are [groups, inputs, outputs, taps...].
Value convolve_transposed(Value x, const op::Window& window, Value weights, Value bias,
                          Value size) {
  return to_channels_first(
      apply(op::ConvTranspose{window, weights.extent(0)},
            {to_channels_last(x), transposed_taps_first(weights), bias, size}));
}

// Automatic padding is none unless the size of the result is given, and its odd cell then goes to
// the other side than in a convolution.
template <bool Grouped>
Value backprop_data(const Call& call) {
  const Value weights = Grouped ? call[1] : unsqueeze(call[1], {0});
  const Value size = call.optional(2) ? call.vector(2) : Value();
  op::Window window = read_window(call, std::max(weights.rank() - 3, 0));
  if (!size || window.padding == op::Window::listed) {
    window.padding = op::Window::listed;
  } else {
    window.padding =
        window.padding == op::Window::same ? op::Window::same_before : op::Window::same;
  }
  const Ints added = call.integers("output_padding");
  for (size_t axis = 0; axis < std::min(added.size(), window.pads_after.size()); ++axis) {
    if (added[axis] != 0 && window.padding != op::Window::listed) {
      unsupported("output_padding with automatic padding is not supported");
    }
    window.pads_after[axis] =
        checked_add(window.pads_after[axis], checked_multiply(added[axis], -1));
  }
  return convolve_transposed(call[0], window, weights, {}, size);
}

Value deconvolution(const Call& call) {
  const int64_t groups = call.integer("group", 1);
  if (groups < 1) invalid("it has {} groups", groups);
  const Value weights = legacy_weights(call, {groups, -1, call.integer("output") / groups});
  const Shape& declared = call.declared();
  const Value size =
      call.builder().integers({declared.begin() + std::min(2, declared.rank()), declared.end()});
  return convolve_transposed(call[0], read_window(call, weights.rank() - 3), weights,
                             legacy_bias(call), size);
}

// Caffe's average leaves out what rounding up adds to the padding.
Value pool_as_declared(const Call& call, op::Pool op, Value x) {
  op::Window fitted = op.window;
  fit_declared_size(call, op.taps, fitted);
  op.ceil_mode = op.kind == op::Pool::padded_average && fitted.pads_after > op.window.pads_after;
  if (!op.ceil_mode) op.window = fitted;
  return apply(op, {x});
}

// Rounding up widens the padding, which an average then counts. PyTorch's rounding drops a last
// window that starts past the end of x.
Value pool_rounded(const Call& call, op::Pool op, Value x) {
  const int rounding = call.choice("rounding_type", {"floor", "ceil", "ceil_torch"});
  if (rounding == 0 || op.window.padding != op::Window::listed) return apply(op, {x});
  op::Pool widened = op;
  for (size_t axis = 0; axis < op.taps.size(); ++axis) {
    widened.window.pads_after[axis] += op.window.strides[axis] - 1;
  }
  const Value all = apply(widened, {x});
  if (rounding == 1) return all;
  op.ceil_mode = true;
  const Value kept = apply(op, {x});
  if (op.kind != op::Pool::padded_average) return kept;
  const Value origin = call.builder().integers(Ints(kept.rank(), 0));
  return apply(op::DynamicSlice{}, {all, origin, shape_of(kept)});
}

Value pool(const Call& call, bool average) {
  op::Pool op{.kind = average ? op::Pool::average : op::Pool::max, .taps = read_taps(call)};
  op.window = read_window(call, op.taps.size());
  const Ints none(op.taps.size(), 0);
  const bool is_padded = op.window.padding != op::Window::listed || op.window.pads_before != none ||
                         op.window.pads_after != none;
  if (average && is_padded && !call.flag("exclude-pad")) op.kind = op::Pool::padded_average;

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

constexpr Operator table[] = {
    {"AdaptiveAvgPool", pool_adaptively<Reduction::mean>},
    {"AdaptiveMaxPool", pool_adaptively<Reduction::max>},
    {"AvgPool", [](const Call& call) { return pool(call, true); }},
    {"BinaryConvolution", binary_convolution},
    {"Convolution", convolution},
    {"ConvolutionBackpropData", backprop_data<false>},
    {"Deconvolution", deconvolution},
    {"GroupConvolution", group_convolution},
    {"GroupConvolutionBackpropData", backprop_data<true>},
    {"MaxPool", [](const Call& call) { return pool(call, false); }},
    {"Pooling",
     [](const Call& call) {
       return pool(call, call.choice("pool-method", {"max", "avg"}) == 1);
     }},
};

}  // namespace

Operators window_operators() { return table; }

}  // namespace forerun::import::openvino
