// Quantisation as graphs simulate it in training, and as they use it to store weights.
#include <cmath>

#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

double level_count(int64_t bits) {
  if (bits < 2 || bits > 16) unsupported("num_bits is {}; 2 to 16 are supported", bits);
  return static_cast<double>(1 << bits);
}

Value round_half_up(Value x) { return map(Function::floor, x + 0.5); }

// The range is first nudged so that zero is one of the levels.
Value fake_quantize(const Call& in, Value low, Value high) {
  const double lowest = in.flag("narrow_range") ? 1 : 0;
  const double highest = level_count(in.integer("num_bits", 8)) - 1;
  const Value scale = (high - low) / (highest - lowest);
  const Value zero = round_half_up(minimum(maximum(lowest - low / scale, lowest), highest));
  const Value floor = (lowest - zero) * scale;
  const Value clamped = maximum(minimum(in[0], (highest - zero) * scale), floor);
  const Value result =
      round_half_up((clamped - floor) * ((highest - lowest) / (high - low))) * scale + floor;
  const Value is_empty = equal(low, 0) & equal(high, 0);
  return is_empty.number() == 0 ? result : select(is_empty, 0, result);
}

Value fake_quantize_by_operands(const Call& in) { return fake_quantize(in, in[1], in[2]); }

Value fake_quantize_by_attributes(const Call& in) {
  return fake_quantize(in, in.builder().scalar(DType::float32, in.real("min", -6)),
                       in.builder().scalar(DType::float32, in.real("max", 6)));
}

// One bound, or a bound for each index along `axis`, shaped to broadcast to operand 0.
Value bound(const Call& in, size_t index) {
  const int64_t axis = in.integer("axis", -1);
  if (axis == -1) return as_scalar(in[index]);
  Ints shape(in[0].rank(), 1);
  shape[normalize_axis(axis, in[0].rank())] = -1;
  return reshape(in[index], shape);
}

Value quantize_and_dequantize(const Call& in) {
  if (!in.flag("range_given")) unsupported("a range that follows from the data is not supported");
  const double levels = level_count(in.integer("num_bits", 8));
  const bool is_signed = in.flag("signed_input", true);
  const double lowest = is_signed ? -levels / 2 + (in.flag("narrow_range") ? 1 : 0) : 0;
  const double highest = (is_signed ? levels / 2 : levels) - 1;
  // The side that needs the coarser steps sets them.
  const auto steps = [](double level, Value limit) {
    return select(greater(limit * level, 0), level / limit, INFINITY);
  };
  const Value factor = minimum(steps(lowest, bound(in, 1)), steps(highest, bound(in, 2)));
  const Value scaled = minimum(maximum(in[0] * factor, lowest), highest);
  const bool to_even = in.one_of("round_mode", {"HALF_TO_EVEN", "HALF_UP"}) == "HALF_TO_EVEN";
  return (to_even ? map(Function::round, scaled) : round_half_up(scaled)) / factor;
}

Value dequantize(const Call& in) {
  const double levels = level_count(8 * static_cast<int64_t>(size_of(in[0].dtype())));
  const double lowest = is_unsigned(in[0].dtype()) ? 0 : -levels / 2;
  const Value x = as_float(in[0]);
  const Value low = bound(in, 1);
  const Value high = bound(in, 2);
  const std::string_view mode = in.one_of("mode", {"MIN_COMBINED", "MIN_FIRST", "SCALED"});
  if (mode == "SCALED") {
    const Value step = high / (lowest + levels - 1);
    return x *
           (lowest == 0 ? step : maximum(step, low / (lowest + (in.flag("narrow_range") ? 1 : 0))));
  }
  const Value step = (high - low) / (levels - 1);
  const Value whole_steps =
      map(Function::sign, low) * round_half_up(map(Function::abs, low / step));
  const Value start = mode == "MIN_FIRST" ? select(equal(step, 0), low, whole_steps * step) : low;
  return (x - lowest) * step + start;
}

}  // namespace

Operators quantization_operators() {
  static constexpr Operator operators[] = {
      {"Dequantize", dequantize, "narrow_range"},
      {"FakeQuantWithMinMaxArgs", fake_quantize_by_attributes},
      {"FakeQuantWithMinMaxVars", fake_quantize_by_operands},
      {"FakeQuantWithMinMaxVarsPerChannel", fake_quantize_by_operands},
      {"QuantizeAndDequantizeV2", quantize_and_dequantize, "narrow_range"},
      {"QuantizeAndDequantizeV4", quantize_and_dequantize, "narrow_range"},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
