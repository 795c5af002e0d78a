#include "import/openvino/ops/quantization.h"

#include <algorithm>
#include <cmath>

#include "import/openvino/scope.h"

namespace forerun::import::openvino {
namespace {

bool is_byte(DType dtype) { return dtype == DType::int8 || dtype == DType::uint8; }

// The 8-bit integers that `endpoint` holds as floats. A small constant has been converted already,
// so they are looked up in the file's layers.
Value converted_bytes(const Scope& scope, Endpoint endpoint) {
  const IrLayer& layer = scope.network().layers[endpoint.layer];
  if (layer.key != "convert" || layer.inputs.size() != 1)
    return whole_levels(scope.value(endpoint));
  const Value stored = scope.value(*layer.inputs[0].source);
  return is_byte(stored.dtype()) ? stored : Value();
}

// Constant floats as zero points of the given type, or no value if they are not all whole.
Value as_zero_point(Value numbers, DType dtype) {
  constexpr float slack = 1e-3F;  // Of one step. The bounds that they come from were rounded.
  if (!numbers.is_constant()) return {};
  const float lowest = dtype == DType::int8 ? -128 : 0;
  for (const float number : to_floats(numbers.tensor())) {
    const float whole = std::round(number);
    if (!(std::abs(number - whole) <= slack && whole >= lowest && whole <= lowest + 255)) return {};
  }
  return cast(map(Function::round, numbers), dtype);
}

// The steps that divide [low, high], for integers from `first` on.
struct Grid {
  Value scale;
  Value zero_point;  // No value unless 0 lies on the grid.
};

Grid grid_of(Value low, Value high, double steps, DType dtype, double first) {
  const Value scale = (high - low) / steps;
  const std::vector<float> scales = to_floats(scale.tensor());
  if (!std::all_of(scales.begin(), scales.end(), [](float step) { return std::isnormal(step); })) {
    return {};
  }
  return {scale, as_zero_point(first - low / scale, dtype)};
}

// A constant whose elements are all equal as a scalar, since files write such a one either way.
Value uniform(Value numbers) {
  if (!numbers.is_constant()) return numbers;
  const std::vector<float> values = to_floats(numbers.tensor());
  if (values.empty() || !std::equal(values.begin() + 1, values.end(), values.begin()))
    return numbers;
  return numbers.builder().scalar(numbers.dtype(), values[0]);
}

// Legacy files give a vector for the channels.
Value read_bound(const Call& call, size_t index) {
  const Value bound = uniform(call[index]);
  return call.legacy() && bound.rank() == 1 && call[0].extent(1) == bound.extent(0)
             ? per_channel(bound, call[0])
             : bound;
}

// The nearest of `levels` values in the input range, mapped to the same level of the output range.
Value fake_quantize(const Call& call) {
  call.choice("auto_broadcast", {"numpy", "none", "explicit"});
  const int64_t levels = call.integer("levels");
  if (levels < 2) invalid("it has {} levels, expected 2 or more", levels);
  const auto steps = static_cast<double>(levels - 1);
  const Value x = call[0];
  const Value low = read_bound(call, 1), high = read_bound(call, 2);
  const Value result_low = read_bound(call, 3), result_high = read_bound(call, 4);

  if (!x.is_constant() && reduce_all(Reduction::max, greater(low, high)).number() == 1.0) {
    unsupported("input_low is above input_high, where OpenVINO and its specification disagree");
  }
  if (levels <= 256 && x.dtype() == DType::float32 && low.is_constant() && high.is_constant() &&
      result_low.is_constant() && result_high.is_constant()) {
    // Weights are signed, with their zero in the middle, as the integer kernels want them. So are
    // levels that stand for int8 itself.
    const bool is_signed =
        x.is_constant() || (result_low.number() == -128.0 && result_high.number() == 127.0);
    const DType dtype = is_signed ? DType::int8 : DType::uint8;
    const int64_t middle = is_signed ? levels / 2 : 0;
    const auto first = static_cast<double>(-middle);
    const Grid in = grid_of(low, high, steps, dtype, first);
    const Grid out = grid_of(result_low, result_high, steps, dtype, first);
    if (in.zero_point && out.zero_point) {
      Value level = apply(op::Quantize{}, {x, in.scale, in.zero_point});
      if (levels < 256)
        level = clamp(level, static_cast<float>(first), static_cast<float>(first + steps));
      return apply(op::Dequantize{}, {level, out.scale, out.zero_point});
    }
  }
  const Value level = map(Function::round, (x - low) / (high - low) * steps);
  const auto real = [&](Value whole) {
    return whole * ((result_high - result_low) / steps) + result_low;
  };
  if (reduce_all(Reduction::min, less(low, high)).number() == 1.0)
    return real(clamp(level, 0, static_cast<float>(steps)));
  return select(less_equal(x, minimum(low, high)), result_low,
                select(greater(x, maximum(low, high)), result_high, real(level)));
}

}  // namespace

Value whole_levels(Value x) {
  const bool holds_levels = x.op<op::Dequantize>() != nullptr && x.operand(1).number() == 1.0 &&
                            x.operand(2).number() == 0.0;
  return holds_levels ? x.operand(0) : Value();
}

Value as_dequantize(const Call& multiply) {
  const Scope& scope = multiply.scope();
  const Value scale = multiply[1];
  if (!multiply[0].has_rank() || !scale.is_constant() || scale.dtype() != DType::float32) return {};
  const Endpoint source = *multiply.layer().inputs[0].source;
  const IrLayer& producer = scope.network().layers[source.layer];
  const bool shifted = producer.key == "subtract" && producer.inputs.size() == 2;
  const Value bytes = converted_bytes(scope, shifted ? *producer.inputs[0].source : source);
  if (!bytes || broadcast_shapes(multiply[0].shape(), scale.shape()) != bytes.type().shape)
    return {};
  const Value zero_point =
      shifted ? as_zero_point(scope.value(*producer.inputs[1].source), bytes.dtype())
              : multiply.builder().scalar(bytes.dtype(), 0);
  if (!zero_point) return {};
  return apply(op::Dequantize{}, {bytes, uniform(scale), uniform(zero_point)});
}

Operators quantization_operators() {
  static constexpr Operator table[] = {{"FakeQuantize", fake_quantize},
                                       {"Quantize", fake_quantize}};
  return table;
}

}  // namespace forerun::import::openvino
