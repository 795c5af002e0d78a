// The roundings of LiteRT's 8-bit kernels, as formulas on whole numbers in float32.
//
// Several kernels round more than once, and so are a step away from the nearest result for some
// inputs. Later layers enlarge that step, so the importer rounds as LiteRT does by default: as
// XNNPACK does for the operators that it takes, and as the built-in kernels do for the rest.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "import/tflite/operators.h"

namespace forerun::import::tflite {

// An operator from bytes to bytes, each tensor with one scale.
class FixedPoint {
 public:
  // Empty unless the result and these inputs are such. They are its operands, in this order.
  static std::optional<FixedPoint> of(Operator& op, const Ints& inputs = {0});

  float scale(int64_t operand) const { return scales_[operand]; }
  float result_scale() const { return scales_.back(); }
  // From steps of the first operand to steps of the result.
  float ratio() const { return scale(0) / result_scale(); }

  // An operand as whole steps from its zero, and the result from such steps.
  Value steps(int64_t operand) const;
  Value result(Value steps) const;

 private:
  FixedPoint(Operator& op, Ints inputs) : op_(&op), inputs_(std::move(inputs)) {}

  Operator* op_;
  Ints inputs_;
  std::vector<float> scales_;
};

// To the nearest whole number, with ties upwards.
Value round_up_ties(Value x);

// x * ratio as the built-in kernels have it. They round the product with the ratio's mantissa, and
// then its quotient by a power of two.
Value rescale_twice(Value x, double ratio);
// The same with a ratio for each element of the last axis.
Value rescale_twice(Value x, std::span<const double> ratios);

// Whether XNNPACK's activations take a ratio, and x * ratio as they have it, with 8 bits after the
// point.
bool fits_eight_bits(float ratio);
Value rescale_by_eight_bits(Value x, float ratio);

}  // namespace forerun::import::tflite
