// Convolution and pooling, with their channels first.
#include "graph/ops/spatial.h"

#include <algorithm>
#include <limits>

#include "export/lowering.h"
#include "export/resize.h"

namespace forerun::exporter {
namespace {

// A window's attributes, with an entry for each axis.
struct Sliding {
  Sliding(const WindowGeometry& geometry, int rank)
      : axes(geometry.end() - (rank - 2), geometry.end()) {}

  Ints list(int64_t WindowAxis::*size) const {
    Ints sizes;
    for (const WindowAxis& axis : axes) sizes.push_back(axis.*size);
    return sizes;
  }
  // With entries for the batch and the channels.
  Ints pads(int64_t WindowAxis::*side) const {
    Ints sizes = list(side);
    sizes.insert(sizes.begin(), 2, 0);
    return sizes;
  }
  bool is_dilated() const { return std::ranges::max(list(&WindowAxis::dilation)) > 1; }

  // Lists the padding wherever it follows from what is known. Otherwise gives ONNX's word for it.
  const char* settle(op::Window::Padding padding) {
    for (WindowAxis& axis : axes) {
      if (padding == op::Window::listed || axis.input != Shape::free) continue;
      if (axis.stride > 1 && axis.taps > 1)
        return padding == op::Window::same ? "SAME_UPPER" : "SAME_LOWER";
      const int64_t total = axis.span() - 1;
      axis.pad_before = padding == op::Window::same ? total / 2 : total - total / 2;
      axis.pad_after = total - axis.pad_before;
    }
    return nullptr;
  }

  Attributes attributes(const char* automatic = nullptr) const {
    if (std::ranges::min(list(&WindowAxis::taps)) < 1 || (automatic != nullptr && is_dilated())) {
      unsupported("its window can be written only for fixed shapes (--shape)");
    }
    Attributes all{{"kernel_shape", list(&WindowAxis::taps)},
                   {"strides", list(&WindowAxis::stride)}};
    if (is_dilated()) all.push_back({"dilations", list(&WindowAxis::dilation)});
    Ints both = list(&WindowAxis::pad_before);
    std::ranges::copy(list(&WindowAxis::pad_after), std::back_inserter(both));
    all.push_back(automatic != nullptr ? import::Attributes::Entry{"auto_pad", automatic}
                                       : import::Attributes::Entry{"pads", both});
    return all;
  }

  void clear_pads() {
    for (WindowAxis& axis : axes) axis.pad_before = axis.pad_after = 0;
  }

  std::vector<WindowAxis> axes;
};

Shape last_shape(Value x, int rank) {
  return x.has_rank() ? to_channels_last(x).shape() : Shape::filled(rank, Shape::free);
}

Value along_channels(Value vector, int rank) {
  Ints shape(rank - 1, 1);
  shape[0] = -1;
  return reshape(vector, shape);
}

Values lower_conv(const Use& use, const op::Conv& conv) {
  const int rank = use[1].rank();
  Sliding sliding(conv.geometry(last_shape(use[0], rank), use[1].shape()), rank);
  Attributes attributes = sliding.attributes(sliding.settle(conv.window.padding));
  attributes.push_back({"group", conv.groups});
  const Value weights = move_axis(move_axis(use[1], -1, 0), -1, 1);
  if (is_float(weights.dtype())) return use.as("Conv", {use[0], weights, use[2]}, attributes);
  const std::optional<Centered> x = as_centered(use[0]), filter = as_centered(weights);
  if (!x || !filter)
    unsupported("a convolution of integers wider than bytes cannot be written as ONNX");
  const Value y = use.as(
      "ConvInteger", {x->bytes, filter->bytes, x->zero_point, filter->zero_point}, attributes)[0];
  return {use[2] ? y + along_channels(use[2], rank) : y};
}

// The margins of the whole result that a transposed convolution drops, where they come at run time.
std::pair<Value, Value> run_time_margins(const Use& use, const Sliding& sliding,
                                         op::Window::Padding padding) {
  Builder& builder = use.builder();
  Ints spans;
  for (const WindowAxis& axis : sliding.axes) spans.push_back(axis.span());
  const Value total =
      (extents_of(use[0], 2) - 1) * builder.integers(sliding.list(&WindowAxis::stride)) +
      builder.integers(spans) - int64_vector(use[3]);
  const Value before = padding == op::Window::listed
                           ? builder.integers(sliding.list(&WindowAxis::pad_before))
                           : (maximum(total, 0) + (padding == op::Window::same ? 0 : 1)) / 2;
  const Value none = builder.integers({0, 0});
  return {concat({none, before}, 0), concat({none, total - before}, 0)};
}

Values lower_conv_transpose(const Use& use, const op::ConvTranspose& conv) {
  Builder& builder = use.builder();
  const int rank = use[1].rank();
  // Without a stated size the margins are the same for every size of input.
  Shape x = last_shape(use[0], rank), result = last_shape(builder.input(use.results[0]), rank);
  bool is_known = true;
  for (int axis = 1; axis < rank - 1; ++axis) {
    if (use[3] && (x[axis] == Shape::free || result[axis] == Shape::free)) is_known = false;
    if (!use[3] && x[axis] == Shape::free) x[axis] = INT16_MAX;
  }
  Sliding sliding(conv.geometry(x, use[1].shape(), result), rank);
  // [taps..., inputs of a group, groups, outputs] as [groups, inputs, outputs, taps...]
  Ints order{rank - 1, rank - 2, rank};
  for (int axis = 0; axis < rank - 2; ++axis) order.push_back(axis);
  const Value weights =
      merge_axes(transpose(split_axis(use[1], -1, {conv.groups, -1}), order), 0, 2);

  const auto fits = [](const WindowAxis& axis) {
    return axis.pad_before >= 0 && axis.pad_after > -axis.stride;
  };
  if (is_known && std::ranges::all_of(sliding.axes, fits)) {
    Ints added;
    for (WindowAxis& axis : sliding.axes) {
      added.push_back(std::max<int64_t>(-axis.pad_after, 0));
      axis.pad_after += added.back();
    }
    Attributes attributes = sliding.attributes();
    attributes.insert(attributes.end(), {{"group", conv.groups}, {"output_padding", added}});
    return use.as("ConvTranspose", {use[0], weights, use[2]}, attributes);
  }
  const auto [before, after] =
      is_known ? std::pair(builder.integers(sliding.pads(&WindowAxis::pad_before)),
                           builder.integers(sliding.pads(&WindowAxis::pad_after)))
               : run_time_margins(use, sliding, conv.window.padding);
  sliding.clear_pads();
  Attributes attributes = sliding.attributes();
  attributes.push_back({"group", conv.groups});
  const Value y = pad_by(onnx("ConvTranspose", {use[0], weights}, attributes), -before, -after);
  return {use[2] ? y + along_channels(use[2], rank) : y};
}

Values lower_pool(const Use& use, const op::Pool& pool) {
  Value x = use[0];
  const int rank = use.results[0].shape->rank();
  Sliding sliding(pool.geometry(last_shape(x, rank)), rank);
  const char* automatic = sliding.settle(pool.window.padding);
  const bool is_max = pool.kind == op::Pool::max;
  // ONNX Runtime wants less padding than taps.
  const auto is_wide = [](const WindowAxis& axis) {
    return std::max(axis.pad_before, axis.pad_after) >= axis.taps;
  };
  if (automatic == nullptr && std::ranges::any_of(sliding.axes, is_wide)) {
    if (pool.kind == op::Pool::average || pool.ceil_mode) {
      unsupported("padding as wide as its window cannot be written as ONNX");
    }
    x = pad(x, sliding.pads(&WindowAxis::pad_before), sliding.pads(&WindowAxis::pad_after),
            op::Pad::constant,
            use.builder().scalar(x.dtype(), is_max ? -std::numeric_limits<double>::infinity() : 0));
    sliding.clear_pads();
  }
  Attributes attributes = sliding.attributes(automatic);
  attributes.push_back(
      {"ceil_mode", int64_t{pool.ceil_mode && pool.window.padding == op::Window::listed}});
  if (is_max) return use.as("MaxPool", {x}, attributes);
  attributes.push_back({"count_include_pad", int64_t{pool.kind == op::Pool::padded_average}});
  return use.as("AveragePool", {x}, attributes, sliding.is_dilated() ? 19 : 0);
}

}  // namespace

Values lower_spatial(const Use& use) {
  const auto* first = use.op.as<ChannelsFirst>();
  if (first == nullptr) return {};
  if (const auto* conv = first->op.as<op::Conv>()) return lower_conv(use, *conv);
  if (const auto* conv = first->op.as<op::ConvTranspose>()) return lower_conv_transpose(use, *conv);
  if (const auto* pool = first->op.as<op::Pool>()) return lower_pool(use, *pool);
  return lower_resize(use, *first->op.as<op::Resize>());
}

}  // namespace forerun::exporter
