// Lowers convolution, pooling and resizing.
#include "graph/ops/spatial.h"

#include <algorithm>

#include "backends/gpu/ops/elementwise.h"
#include "backends/gpu/ops/products.h"
#include "backends/gpu/ops/tiled_product.h"
#include "backends/gpu/ops/window.h"
#include "backends/resize_samples.h"

namespace forerun::gpu {
namespace {

// One thread walks a whole window, for up to four channels.
bool fits_one_thread(const WindowGeometry& window, const Traits& traits) {
  return window.taps() <= traits.most_iterations / 8;
}

std::string_view unroll_text(int64_t taps) { return taps <= 49 ? "UNROLL" : ""; }

// The element of a window over x, whose channel c feeds `multiplier` channels of the result.
// `start` declares `sum`, `update` takes in the `value` of each tap `number` that is `inside`, and
// `result` is what the element is. Taps outside read element 0, so that no load waits on a branch.
constexpr std::string_view window_text = R"($T $self(int pixel) {
  int channel = peel(pixel, $outputs);
  $find_corner
  int corner = (((pixel * $depth + z) * $height + y) * $width + x) * $channels + channel / $multiplier;
  $start
  $unroll for (int number = 0; number < $taps; ++number) {
    int tap = number;
    $find_tap
    bool inside = $tap_is_inside;
    $T value = $x(inside ? corner + ((dz * $height + dy) * $width + dx) * $channels : 0);
    $update
  }
  return $result;
})";

Names channel_names(Kernel& kernel, const ExpressionRef& x, const WindowGeometry& window,
                    int64_t channels, int64_t multiplier, int width) {
  return window_names(kernel, window, true) +
         Names{{"T", type_name(x->dtype, width)},
               {"x", kernel.reader(x, width)},
               {"channels", kernel.uniform(channels)},
               {"outputs", kernel.extent(channels * multiplier)},
               {"multiplier", multiplier},
               {"unroll", unroll_text(window.taps())}};
}

ExpressionRef depthwise(const Lowering& node, const WindowGeometry& window) {
  const ExpressionRef x = node.planner.often(node.input(0));
  const ExpressionRef weights = node.planner.often(node.input(1));
  const int64_t channels = node.input_shape(0).back(), count = node.output_shape().count();
  const int64_t multiplier = node.output_shape().back() / channels;
  const auto element = [=](Kernel& kernel, int width) {
    const Names parts{{"start", "$T sum = $T(0.0f);"},
                      {"update",
                       "sum = sum + (inside ? value : $T(0.0f)) * "
                       "$weights(number * $channels * $multiplier + channel);"},
                      {"result", "sum"}};
    const Names names = channel_names(kernel, x, window, channels, multiplier, width);
    return kernel.define(substitute(window_text, parts),
                         names + Names{{"weights", kernel.reader(weights, width)}});
  };
  return node.planner.make({.count = count,
                            .operands = {x, weights},
                            .width = multiplier == 1 ? width_for(channels) : 1,
                            .heavy = true,
                            .element = element},
                           2 * static_cast<double>(count * window.taps()));
}

ExpressionRef lower(const op::Conv& op, const Lowering& node) {
  const Shape &x = node.input_shape(0), &weights = node.input_shape(1);
  const WindowGeometry window = op.geometry(x, weights);
  const int64_t channels = x.back(), outputs = weights.back(), groups = op.groups;
  if (groups > 1 && groups == channels && fits_one_thread(window, node.traits)) {
    return finish_sums(node, depthwise(node, window), node.has_input(3), op.activation);
  }
  Product product{.batch = {groups},
                  .rows = x[0] * window.output_pixels(),
                  .depth = window.taps() * (channels / groups),
                  .columns = outputs / groups,
                  .a = {channels, 1, {channels / groups}},
                  .b = {outputs, 1, {outputs / groups}},
                  .c = {outputs, 1, {outputs / groups}}};
  const auto is_pointwise = [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.pad_before == 0 && axis.input == axis.output;
  };
  if (!std::all_of(window.begin(), window.end(), is_pointwise)) product.window = window;
  return lower_product(node, product, op.activation);
}

bool supports(const op::ConvTranspose& op, const BoundNode& node) {
  return on_floats(op, node) &&
         fits_one_thread(op.geometry(node.input_shape(0), node.input_shape(1), node.output_shape()),
                         node.traits);
}

// Multiplies every input pixel by the weights of every tap, and then has each output add up the
// products that fall on it. No multiplication is spent on the gaps that a stride leaves.
ExpressionRef lower(const op::ConvTranspose& op, const Lowering& node) {
  const Shape &x = node.input_shape(0), &result = node.output_shape();
  const WindowGeometry window = op.geometry(x, node.input_shape(1), result);
  const int64_t channels = x.back(), outputs = result.back(), pixels = x.count() / channels;
  const int64_t depth = channels / op.groups, columns = outputs / op.groups;
  const Product product{{window.taps(), op.groups},
                        pixels,
                        depth,
                        columns,
                        {channels, 1, {0, depth}},
                        {outputs, 1, {depth * outputs, columns}},
                        {outputs, 1, {pixels * outputs, columns}}};
  const ExpressionRef products =
      node.planner.stored(tiled_product(node.planner, product, node.input(0), node.input(1)));

  const auto element = [=](Kernel& kernel, int width) {
    std::string coordinates, loops;
    for (int index = 0; index < 3; ++index) {
      const WindowAxis& axis = window[index];
      const Names names{{"n", index},
                        {"outer", index + 1},
                        {"input", kernel.uniform(axis.input)},
                        {"output", kernel.extent(axis.output)},
                        {"pad", kernel.uniform(axis.pad_before)},
                        {"taps", axis.taps},
                        {"stride", axis.stride},
                        {"dilation", axis.dilation}};
      coordinates.insert(0, substitute("int at$n = peel(i, $output) + $pad; ", names));
      loops += substitute(R"(
        for (int t$n = 0; t$n < $taps; ++t$n) {
          int from$n = at$n - t$n * $dilation;
          bool lands$outer = lands$n && from$n >= 0 && from$n % $stride == 0 && from$n / $stride < $input;
          int tap$outer = tap$n * $taps + t$n, pixel$outer = pixel$n * $input + from$n / $stride;)",
                          names);
    }
    return kernel.define(R"($T $self(int i) {
      int channel = peel(i, $outputs_extent);
      $coordinates
      int tap0 = 0, pixel0 = i;
      bool lands0 = true;
      $T sum = $T(0.0f);
      $loops
        if (lands3) sum = sum + $products((tap3 * $pixels + pixel3) * $outputs + channel);
      }}}
      return sum;
    })",
                         {{"T", type_name(DType::float32, width)},
                          {"coordinates", coordinates},
                          {"loops", loops},
                          {"outputs_extent", kernel.extent(outputs)},
                          {"outputs", kernel.uniform(outputs)},
                          {"pixels", kernel.uniform(pixels)},
                          {"products", kernel.reader(products, width)}});
  };
  const ExpressionRef sums = node.planner.make({.count = result.count(),
                                                .operands = {products},
                                                .width = width_for(outputs),
                                                .heavy = true,
                                                .element = element});
  return finish_sums(node, sums, false, op.activation);
}

bool supports(const op::Pool& op, const BoundNode& node) {
  return (on_floats(op, node) || op.kind == op::Pool::max) &&
         fits_one_thread(op.geometry(node.input_shape(0)), node.traits);
}

Names pooling_parts(Kernel& kernel, op::Pool::Kind kind, const WindowGeometry& window, DType dtype,
                    int width) {
  if (kind == op::Pool::max) {
    const std::string larger =
        width == 4 ? lanes_text("$T", "greatest(sum.$lane, value.$lane)") : "greatest(sum, value)";
    const std::string lowest =
        is_float(dtype)      ? "-INFINITE"
        : is_unsigned(dtype) ? "0"
                             : fmt::format("-1 << {}", 8 * std::min<size_t>(size_of(dtype), 4) - 1);
    return {{"start", "$T sum = $T(" + lowest + ");"},
            {"update", "if (inside) sum = " + larger + ";"},
            {"result", "sum"}};
  }
  std::string counts = "inside";
  if (kind == op::Pool::padded_average) {
    const auto end = [&](int axis) {
      return kernel.uniform(window[axis].input + window[axis].pad_after);
    };
    counts = substitute("z + dz < $z && y + dy < $y && x + dx < $x",
                        {{"z", end(0)}, {"y", end(1)}, {"x", end(2)}});
  }
  return {{"start", "$T sum = $T(0.0f); int cells = 0;"},
          {"update", "if (inside) sum = sum + value; cells += int(" + counts + ");"},
          {"result", "sum * (1.0f / float(max(cells, 1)))"}};
}

ExpressionRef lower(const op::Pool& op, const Lowering& node) {
  const ExpressionRef x = node.planner.often(node.input(0));
  const WindowGeometry window = op.geometry(node.input_shape(0));
  const int64_t channels = node.input_shape(0).back();
  const auto element = [=, kind = op.kind](Kernel& kernel, int width) {
    const Names parts = pooling_parts(kernel, kind, window, x->dtype, width);
    return kernel.define(substitute(window_text, parts),
                         channel_names(kernel, x, window, channels, 1, width));
  };
  return node.planner.make({.dtype = x->dtype,
                            .count = node.output_shape().count(),
                            .operands = {x},
                            .width = width_for(channels),
                            .heavy = true,
                            .element = element});
}

// Along the middle axis of x as [outer, samples.input, inner].
ExpressionRef resample(Planner& planner, const ExpressionRef& x, const AxisSamples& samples,
                       int64_t inner) {
  const int64_t taps = samples.taps, input = samples.input, output = samples.output();
  const ExpressionRef firsts = planner.literal(integer_tensor(samples.first));
  const ExpressionRef weights =
      planner.literal(Tensor::of<float>({output * taps}, std::span(samples.weights)));
  const auto element = [=](Kernel& kernel, int width) {
    constexpr std::string_view blend = R"($T sum = $T(0.0f);
      $unroll for (int tap = 0; tap < $taps; ++tap) {
        sum = sum + $x(first + tap * $inner) * $weights(at * $taps + tap);
      }
      return sum;)";
    constexpr std::string_view text = R"($T $self(int i) {
      int rest = peel(i, $inner_extent), at = peel(i, $output);
      int first = (i * $input + $firsts(at)) * $inner + rest;
      $body
    })";
    return kernel.define(substitute(text, {{"body", taps == 1 ? "return $x(first);" : blend}}),
                         {{"T", type_name(x->dtype, width)},
                          {"inner_extent", kernel.extent(inner)},
                          {"inner", kernel.uniform(inner)},
                          {"input", kernel.uniform(input)},
                          {"output", kernel.extent(output)},
                          {"taps", taps},
                          {"unroll", unroll_text(taps)},
                          {"x", kernel.reader(x, width)},
                          {"firsts", kernel.reader(firsts)},
                          {"weights", taps == 1 ? "" : kernel.reader(weights)}});
  };
  return planner.make({.dtype = x->dtype,
                       .count = x->count / input * output,
                       .operands = {planner.often(x), firsts, weights},
                       .width = width_for(inner),
                       .work = 2,
                       .heavy = taps > 2,
                       .element = element});
}

bool supports(const op::Resize& op, const BoundNode& node) {
  const Shape& x = node.input_shape(0);
  // An antialiasing filter may span a whole axis.
  const bool fits =
      !op.antialias || *std::max_element(x.begin(), x.end()) <= node.traits.most_iterations / 8;
  return fits && (on_floats(op, node) || op.method == op::Resize::nearest);
}

ExpressionRef lower(const op::Resize& op, const Lowering& node) {
  const std::array<AxisSamples, 3> samples =
      resize_samples(op, node.input_shape(0), node.output_shape(), node.literal(2));
  ExpressionRef x = node.input(0);
  int64_t inner = node.input_shape(0).back();
  for (int axis = 2; axis >= 0; --axis) {
    if (!samples[axis].is_identity()) x = resample(node.planner, x, samples[axis], inner);
    inner *= samples[axis].output();
  }
  return x;
}

}  // namespace

LoweringTable spatial_lowerings() {
  static constexpr LoweringRow rows[] = {
      row<op::Conv, lower, on_floats>, row<op::ConvTranspose, lower, supports>,
      row<op::Pool, lower, supports>, row<op::Resize, lower, supports>};
  return rows;
}

}  // namespace forerun::gpu
