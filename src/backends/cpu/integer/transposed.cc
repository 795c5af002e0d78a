#include "backends/cpu/integer/transposed.h"

#include <algorithm>

#include "backends/cpu/backend.h"
#include "backends/cpu/integer/activations.h"
#include "backends/cpu/integer/operands.h"
#include "core/sizes.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/spatial.h"
#include "graph/rewrite.h"

namespace forerun::cpu {
namespace {

// Place q * stride + phase of the result, before its padding is cropped, is the sum over t of input
// q - t times tap t * stride + phase. So each phase is a convolution by `taps` taps in reverse.
struct Phases {
  explicit Phases(const WindowAxis& axis)
      : taps(divide_up(axis.taps, axis.stride)),
        first(axis.pad_before / axis.stride),
        end(divide_up(axis.pad_before + axis.output, axis.stride)),
        pad_before(taps - 1 - first),
        pad_after(end - axis.input) {}

  int64_t taps;
  int64_t first, end;             // The values of q that the result needs.
  int64_t pad_before, pad_after;  // Of x.
};

// [taps down, taps across, inputs, phases down * phases across * outputs]. A tap past the end of
// the window holds the zero.
Value phase_weights(Builder& builder, const kernels::ByteFilter& filter,
                    const WindowGeometry& window, bool dynamic_range) {
  const WindowAxis &down = window[1], &across = window[2];
  const int64_t rows = Phases(down).taps, columns = Phases(across).taps;
  const int64_t inputs = filter.values.shape().back(), phases = down.stride * across.stride;
  const int64_t outputs = phases * filter.outputs();
  Tensor levels(DType::uint8, {outputs, rows, columns, inputs});
  std::vector<float> scales;
  std::vector<uint8_t> zeros;
  const auto* from = static_cast<const uint8_t*>(filter.values.data());
  auto* to = static_cast<uint8_t*>(levels.data());
  const uint8_t flip = kernels::flip_of(filter.values.dtype());
  for (int64_t index = 0; index < outputs; ++index) {
    const int64_t phase = index / filter.outputs(), output = index % filter.outputs();
    scales.push_back(filter.scales[output]);
    zeros.push_back(filter.zeros[output]);
    for (int64_t tap = rows * columns - 1; tap >= 0; --tap, to += inputs) {
      const int64_t y = tap / columns * down.stride + phase / across.stride;
      const int64_t x = tap % columns * across.stride + phase % across.stride;
      if (y >= down.taps || x >= across.taps) {
        std::fill_n(to, inputs, zeros.back());
        continue;
      }
      const uint8_t* own = from + ((output * down.taps + y) * across.taps + x) * inputs;
      std::transform(own, own + inputs, to, [flip](uint8_t byte) { return byte ^ flip; });
    }
  }
  const Shape each{outputs, 1, 1, 1};
  return transpose(
      apply(op::Dequantize{dynamic_range},
            {builder.constant(levels), builder.constant(Tensor::of<float>(each, scales)),
             builder.constant(Tensor::of<uint8_t>(each, zeros))}),
      {1, 2, 3, 0});
}

// Whether the phases add no great number of idle taps, and need no cropping of x.
bool suits(const WindowAxis& axis) {
  if (axis.input < 1 || axis.output < 1 || axis.dilation != 1 || axis.pad_before < 0) return false;
  const Phases phases(axis);
  return axis.stride <= 2 * axis.taps && phases.pad_before >= 0 && phases.pad_after >= 0;
}

Value by_phases(const Site& site) {
  const auto* op = site.op<op::ConvTranspose>();
  const Value x = site[0], weights = site[1], bias = site[2];
  if (op == nullptr || op->groups != 1 || !x.has_rank() || x.rank() != 4 || !weights.is_constant())
    return {};
  const bool dynamic_range = is_dynamic_range(weights);
  if (!dynamic_range && !as_quantized(x)) return {};
  const Shape result = site.copy()[0].shape();
  if (!result.slice(1, 3).is_static()) return {};
  const WindowGeometry window = op->geometry(x.shape(), weights.shape(), result);
  const WindowAxis &down = window[1], &across = window[2];
  const auto filter = suits(down) && suits(across) ? as_filter(op::Conv{}, weights) : std::nullopt;
  if (!filter) return {};

  const Phases rows(down), columns(across);
  const op::Window padded{.pads_before = {rows.pad_before, columns.pad_before},
                          .pads_after = {rows.pad_after, columns.pad_after}};
  const Value biases = bias ? concat(Values(down.stride * across.stride, bias), 0) : bias;
  Value y = apply(op::Conv{padded, 1, op->activation},
                  {x, phase_weights(site.builder, *filter, window, dynamic_range), biases});
  const int64_t height = rows.end - rows.first, width = columns.end - columns.first;
  y = transpose(reshape(y, {0, height, width, down.stride, across.stride * filter->outputs()}),
                {0, 1, 3, 2, 4});
  y = reshape(y, {0, height * down.stride, width * across.stride, filter->outputs()});
  const Ints before{0, -(down.pad_before % down.stride), -(across.pad_before % across.stride), 0};
  const Ints after{0, down.output - y.extent(1) - before[1],
                   across.output - y.extent(2) - before[2], 0};
  return before == Ints(4, 0) && after == before ? y : pad(y, before, after);
}

}  // namespace

std::optional<Graph> without_transposed_convolutions(const Graph& graph) {
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(),
                   [](const Node& node) { return node.op.is<op::ConvTranspose>(); })) {
    return {};
  }
  return rewrite(graph, evaluate, [](const Site& site) {
    const Value value = by_phases(site);
    return value ? Values{value} : Values();
  });
}

}  // namespace forerun::cpu
