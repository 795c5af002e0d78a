#include "import/tflite/ops/fixed_point.h"

#include <algorithm>
#include <cmath>

#include "graph/arithmetic.h"
#include "import/tflite/tensors.h"

namespace forerun::import::tflite {
namespace {

// Within these bounds the ratios and products of scales stay finite.
std::optional<float> byte_scale(const schema::TensorRecord& record) {
  if (record.type() != schema::ElementType::INT8 && record.type() != schema::ElementType::UINT8)
    return {};
  const std::optional<Quantization> quantization = quantization_of(record);
  if (!quantization || record.scaling()->scheme_type() != schema::Scheme::NONE ||
      !(quantization->scale > 1e-10F && quantization->scale < 1e10F)) {
    return {};
  }
  return quantization->scale;
}

}  // namespace

std::optional<FixedPoint> FixedPoint::of(Operator& op, const Ints& inputs) {
  FixedPoint fixed(op, inputs);
  for (size_t index = 0; index <= inputs.size(); ++index) {
    const std::optional<float> scale = byte_scale(
        op.subgraph().tensor(index < inputs.size() ? op.input(inputs[index]) : op.output()));
    if (!scale) return {};
    fixed.scales_.push_back(*scale);
  }
  return fixed;
}

Value FixedPoint::steps(int64_t operand) const {
  return apply(op::Dequantize{},
               {op_->raw(inputs_[operand]), op_->builder().scalar(DType::float32, 1),
                op_->subgraph().grid(op_->input(inputs_[operand])).zero_point});
}

Value FixedPoint::result(Value steps) const {
  return apply(op::Quantize{.ties_away = true, .fixed_point = true},
               {steps, op_->builder().scalar(DType::float32, 1),
                op_->subgraph().grid(op_->output()).zero_point});
}

Value round_up_ties(Value x) { return map(Function::floor, x + 0.5); }

Value rescale_twice(Value x, double ratio) { return rescale_twice(x, std::span(&ratio, 1)); }

Value rescale_twice(Value x, std::span<const double> ratios) {
  std::vector<float> factors, powers;
  for (const double ratio : ratios) {
    int exponent = 0;
    std::frexp(ratio, &exponent);
    powers.push_back(std::ldexp(1.0F, std::clamp(exponent, -64, 0)));
    factors.push_back(static_cast<float>(ratio / powers.back()));
  }
  const Shape shape = ratios.size() == 1 ? Shape() : Shape{std::ssize(ratios)};
  const Value product = round_up_ties(x * x.builder().constant(Tensor::of<float>(shape, factors)));
  // The product is whole, so a nudge by a quarter does no more than send ties away from zero.
  const Value nudged = product + map(Function::sign, product) * 0.25;
  return map(Function::round, nudged * x.builder().constant(Tensor::of<float>(shape, powers)));
}

bool fits_eight_bits(float ratio) { return std::abs(ratio) >= 0x1p-8F && std::abs(ratio) < 128; }

Value rescale_by_eight_bits(Value x, float ratio) {
  return round_up_ties(x * (std::nearbyint(ratio * 256) / 256));
}

}  // namespace forerun::import::tflite
