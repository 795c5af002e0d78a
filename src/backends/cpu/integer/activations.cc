#include "backends/cpu/integer/activations.h"

#include <algorithm>

#include "graph/arrange.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/movement.h"
#include "graph/ops/spatial.h"

namespace forerun::cpu {
namespace {

// One number where all are equal.
std::vector<float> distinct(Value constant) {
  std::vector<float> numbers = to_floats(constant.tensor());
  if (!numbers.empty() && std::equal(numbers.begin() + 1, numbers.end(), numbers.begin()))
    numbers.resize(1);
  return numbers;
}

// `channels` is the extent along which they may differ.
std::optional<ChannelLevels> read_levels(Value scale, Value zero_point, int64_t channels) {
  if (!kernels::is_byte(zero_point.dtype()) || !scale.is_constant() || !zero_point.is_constant())
    return {};
  const std::vector<float> steps = distinct(scale), zeros = distinct(zero_point);
  const auto fits = [&](Value operand, int64_t count) {
    return count == 1 || (count > 1 && count == channels && operand.extent(-1) == channels);
  };
  if (!fits(scale, std::ssize(steps)) || !fits(zero_point, std::ssize(zeros))) return {};
  ChannelLevels levels;
  for (size_t channel = 0; channel < std::max(steps.size(), zeros.size()); ++channel) {
    const float step = steps[channel % steps.size()];
    // Within these bounds the ratios and products of scales stay finite.
    if (!(step > 1e-12F && step < 1e12F)) return {};
    const auto zero = static_cast<int>(zeros[channel % zeros.size()]);
    levels.push_back({step, static_cast<uint8_t>(zero ^ kernels::flip_of(zero_point.dtype()))});
  }
  return levels;
}

// Whether each element of x is one of the same channel of its first operand.
bool selects_pixels(Value x) {
  if (const auto* pool = x.op<op::Pool>()) return pool->kind == op::Pool::max;
  const auto* resize = x.op<op::Resize>();
  return resize != nullptr && resize->method == op::Resize::nearest;
}

// Axes count from the back here.
bool joins_along(Value x, int64_t axis) {
  const auto* join = x.op<op::Concat>();
  return join != nullptr && x.has_rank() &&
         normalize_axis(join->axis, x.rank()) == x.rank() + axis &&
         std::ranges::all_of(x.operands(), [axis](Value part) { return part.extent(axis) > 0; });
}

std::vector<Quantized> parts_within(Value x, int64_t axis = -1, int depth = 0) {
  constexpr int deepest = 6;
  if (const std::optional<Quantized> whole = as_quantized(x)) return {*whole};
  if (depth == deepest) return {};
  const auto* turn = x.op<op::Transpose>();
  if (turn != nullptr || (axis == -1 && selects_pixels(x))) {
    if (turn != nullptr) axis = turn->order.end()[axis] - std::ssize(turn->order);
    std::vector<Quantized> parts = parts_within(x.operand(0), axis, depth + 1);
    for (Quantized& part : parts) {
      Values operands = x.operands();
      operands[0] = part.bytes;
      part.bytes = apply(x.producer()->op, operands);
    }
    return parts;
  }
  if (!joins_along(x, axis)) return {};
  std::vector<Quantized> parts;
  for (const Value operand : x.operands()) {
    const std::vector<Quantized> own = parts_within(operand, axis, depth + 1);
    if (own.empty()) return {};
    parts.insert(parts.end(), own.begin(), own.end());
  }
  return parts;
}

}  // namespace

std::optional<kernels::QuantParams> levels_of(Value scale, Value zero_point) {
  const std::optional<ChannelLevels> levels = read_levels(scale, zero_point, 1);
  return levels ? std::optional(levels->front()) : std::nullopt;
}

std::optional<Quantized> as_quantized(Value x) {
  if (x.op<op::Dequantize>() == nullptr) return {};
  const std::optional<kernels::QuantParams> levels = levels_of(x.operand(1), x.operand(2));
  if (!levels) return {};
  return Quantized{x.operand(0), *levels};
}

std::optional<ChannelLevels> channel_levels_of(Value x, Value scale, Value zero_point) {
  return read_levels(scale, zero_point, x.has_rank() && x.rank() > 0 ? x.extent(-1) : 1);
}

Values with_levels(Value x, const ChannelLevels& levels, DType dtype) {
  const Shape shape = levels.size() > 1 ? Shape{std::ssize(levels)} : Shape();
  Tensor scales(DType::float32, shape), zeros(dtype, shape);
  for (size_t channel = 0; channel < levels.size(); ++channel) {
    static_cast<float*>(scales.data())[channel] = levels[channel].scale;
    static_cast<uint8_t*>(zeros.data())[channel] = levels[channel].zero ^ kernels::flip_of(dtype);
  }
  return {x, x.builder().constant(scales), x.builder().constant(zeros)};
}

std::vector<Quantized> as_quantized_parts(Value x) {
  const std::vector<Quantized> all = parts_within(x);
  std::vector<Quantized> parts;
  for (auto part = all.begin(); part != all.end();) {
    const Quantized& first = *part;
    Values alike;
    while (part != all.end() && part->levels == first.levels &&
           part->bytes.dtype() == first.bytes.dtype()) {
      alike.push_back(part++->bytes);
    }
    parts.push_back({alike.size() > 1 ? concat(alike, -1) : first.bytes, first.levels});
  }
  return parts;
}

std::optional<QuantizedChannels> as_quantized_channels(Value x) {
  if (x.op<op::Dequantize>() != nullptr) {
    const auto levels = channel_levels_of(x, x.operand(1), x.operand(2));
    if (!levels) return {};
    return QuantizedChannels{x.operand(0), *levels};
  }
  Values parts;
  ChannelLevels levels;
  for (const Quantized& part : parts_within(x)) {
    if (!parts.empty() && part.bytes.dtype() != parts[0].dtype()) return {};
    parts.push_back(part.bytes);
    levels.insert(levels.end(), std::max<int64_t>(part.bytes.extent(-1), 1), part.levels);
  }
  if (parts.empty()) return {};
  return QuantizedChannels{concat(parts, -1), levels};
}

bool joins_channels(Value x) { return joins_along(x, -1); }

}  // namespace forerun::cpu
