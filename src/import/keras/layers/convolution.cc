#include "import/keras/layers/convolution.h"

#include <algorithm>

namespace forerun::import::keras {
namespace {

int64_t span_of(int64_t taps, int64_t dilation) { return checked_multiply(taps - 1, dilation) + 1; }

// What every convolution starts from.
struct Setting {
  explicit Setting(const Call& call)
      : x(call.channels_last(call.x())),
        channels(x.extent(-1)),
        taps(call.config.at("kernel_size").counts(call.spatial_rank())),
        window(convolution_window(taps, call.config["padding"],
                                  call.config["strides"].counts(taps.size()),
                                  call.config["dilation_rate"].counts(taps.size()))) {
    call.config.ignore("rank lora_*");
  }

  Value x;
  int64_t channels;
  Ints taps;
  op::Window window;
};

Value finish(const Call& call, Value y) { return call.activate(call.channels_restored(y)); }

Results convolution(Call& call) {
  const Setting in(call);
  const int64_t filters = call.config.at("filters").count();
  const int64_t groups = call.config["groups"].counts(1)[0];
  const int64_t inputs = in.channels == Shape::free ? Shape::free : in.channels / groups;
  const Value kernel = call.weight("kernel", kernel_shape(in.taps, inputs, filters));
  return finish(call, apply(op::Conv{in.window, groups}, {in.x, kernel, call.bias({filters})}));
}

void refuse_groups(const Call& call) {
  if (call.config["groups"].integer(1) != 1) call.config["groups"].refuse();
}

Value depthwise_part(Call& call, bool biased) {
  const Setting in(call);
  call.config.ignore("filters");  // Keras 2 writes the keys of an ordinary convolution too.
  refuse_groups(call);
  const int64_t multiplier = call.config["depth_multiplier"].counts(1)[0];
  const Value kernel =
      call.weight("depthwise_kernel", kernel_shape(in.taps, in.channels, multiplier));
  const int64_t channels = kernel.extent(-2), outputs = channels * multiplier;
  const Shape grouped = kernel_shape(in.taps, 1, outputs);
  return apply(op::Conv{in.window, channels},
               {in.x, reshape(kernel, Ints(grouped.begin(), grouped.end())),
                biased ? call.bias({outputs}) : Value()});
}

Results depthwise(Call& call) { return finish(call, depthwise_part(call, true)); }

Results separable(Call& call) {
  const Value x = depthwise_part(call, false);
  const int64_t filters = call.config.at("filters").count();
  const Value kernel = call.weight(
      "pointwise_kernel", kernel_shape(Ints(call.spatial_rank(), 1), x.extent(-1), filters));
  return finish(call, apply(op::Conv{}, {x, kernel, call.bias({filters})}));
}

// How much longer than (input - 1) * stride + span the result is along one axis.
int64_t transposed_excess(const Call& call, const Setting& in, int axis, int64_t span) {
  const int64_t stride = in.window.strides[axis];
  if (const Config& stated = call.config["output_shape"]) {  // Keras 1
    const int64_t extent = stated.item(axis + (call.channels_first() ? 2 : 1)).count();
    if (in.x.extent(axis + 1) == Shape::free) stated.refuse();
    return extent - checked_multiply(in.x.extent(axis + 1) - 1, stride) - span;
  }
  const std::string_view padding = call.config["padding"].text("valid");
  const Ints extra = call.config["output_padding"].integers();
  if (extra.empty())
    return padding == "valid" ? std::max<int64_t>(stride - span, 0) : stride - span;
  if (extra.size() != 1 && extra.size() != in.taps.size()) {
    call.config["output_padding"].expected("one number for each axis");
  }
  return extra[extra.size() == 1 ? 0 : axis] - (padding == "valid" ? 0 : span / 2 * 2);
}

Results transposed_convolution(Call& call) {
  const Setting in(call);
  refuse_groups(call);
  const Config& padding = call.config["padding"];
  if (padding.equals("causal") || padding.equals("full")) padding.refuse();
  op::Window window{in.window.strides, in.window.dilations};
  for (int axis = 0; axis < call.spatial_rank(); ++axis) {
    const int64_t span = span_of(in.taps[axis], window.dilations[axis]);
    const int64_t cropped = -transposed_excess(call, in, axis, span);
    const int64_t before = padding.equals("same")          ? std::max<int64_t>(cropped, 0) / 2
                           : padding.equals("theano_same") ? span / 2
                                                           : 0;
    window.pads_before.push_back(before);
    window.pads_after.push_back(cropped - before);
  }
  const int64_t filters = call.config.at("filters").count();
  const Value kernel = call.weight("kernel", kernel_shape(in.taps, filters, in.channels));
  return finish(call, apply(op::ConvTranspose{window},
                            {in.x, move_axis(kernel, -1, -2), call.bias({filters})}));
}

// A convolution with a kernel of its own at each place.
Results locally_connected(Call& call) {
  const Setting in(call);
  if (call.config["implementation"].integer(1) != 1) call.config["implementation"].refuse();
  if (call.config["padding"].text("valid") != "valid") call.config["padding"].refuse();
  const int64_t filters = call.config.at("filters").count();
  const Value kernel = call.weight("kernel", Shape{Shape::free, Shape::free, filters});
  if (Shape(in.taps).count() > kernel.extent(1)) invalid("kernel has shape {}", kernel.shape());

  Values shifted = {in.x};
  for (int axis = 0; axis < call.spatial_rank(); ++axis) {
    Values further;
    for (const Value part : shifted) {
      for (int64_t tap = 0, last = in.taps[axis] - 1; tap <= last; ++tap) {
        further.push_back(
            slice(part, axis + 1, tap, tap == last ? to_end : tap - last, in.window.strides[axis]));
      }
    }
    shifted = further;
  }
  const Value patches =
      call.channels_first() ? merge_axes(stack(shifted, -1), -2) : concat(shifted, -1);
  const Value by_place = transpose(merge_axes(patches, 1, -1), {1, 0, 2});
  const Value y = call.channels_restored(
      reshape(transpose(matmul(by_place, kernel), {1, 0, 2}),
              concat({extents_of(patches, 0, -1), call.builder().integers({filters})}, 0)));
  if (!call.config["use_bias"].flag(true)) return call.activate(y);
  // Keras reshapes the bias, and does not transpose it.
  return call.activate(y + reshape(call.weight("bias"), extents_of(y, 1)));
}

}  // namespace

Shape kernel_shape(const Ints& taps, int64_t inputs, int64_t outputs) {
  Shape shape(taps);
  shape.append({inputs, outputs});
  return shape;
}

op::Window convolution_window(const Ints& taps, const Config& padding, Ints strides,
                              Ints dilations) {
  op::Window window{std::move(strides), std::move(dilations)};
  const std::string_view name = padding.text("valid");
  if (name == "same") window.padding = op::Window::same;
  if (name == "same" || name == "valid") return window;
  if (name != "causal" && name != "full" && name != "theano_same") {
    padding.expected("valid, same or causal");
  }
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    const int64_t reach = span_of(taps[axis], window.dilations[axis]) - 1;
    const int64_t before = name == "theano_same" ? (reach + 1) / 2 : reach;
    window.pads_before.push_back(before);
    window.pads_after.push_back(name == "full" ? reach : reach - before);
  }
  return window;
}

LayerKinds convolution_layers() {
  static constexpr LayerKind kinds[] = {
      {"Conv1D", convolution, 3, with_bias<1>},
      {"Conv2D", convolution, 4, with_bias<1>},
      {"Conv3D", convolution, 5, with_bias<1>},
      {"Conv1DTranspose", transposed_convolution, 3, with_bias<1>},
      {"Conv2DTranspose", transposed_convolution, 4, with_bias<1>},
      {"Conv3DTranspose", transposed_convolution, 5, with_bias<1>},
      {"DepthwiseConv1D", depthwise, 3, with_bias<1>},
      {"DepthwiseConv2D", depthwise, 4, with_bias<1>},
      {"LocallyConnected1D", locally_connected, 3, with_bias<1>},
      {"LocallyConnected2D", locally_connected, 4, with_bias<1>},
      {"SeparableConv1D", separable, 3, with_bias<2>},
      {"SeparableConv2D", separable, 4, with_bias<2>},
  };
  return kinds;
}

}  // namespace forerun::import::keras
