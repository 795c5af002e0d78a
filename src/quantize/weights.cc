#include "quantize/weights.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/bitcast.h"

namespace forerun::quantizer {
namespace {

// Far below any weight that counts, and far enough above 0 to divide by and to multiply with a
// scale.
constexpr double tiny_scale = 1e-20;

// So that each reader does not compute it again.
Value computed(Value constant) { return constant.builder().constant(constant.tensor()); }

}  // namespace

Value RoundedWeights::dequantized(Builder& builder) const {
  const Value x = apply(op::Dequantize{}, {builder.constant(levels), builder.constant(scale),
                                           builder.constant(zero_point)});
  return x.shape() == shape ? x : reshape(x, builder.integers({shape.begin(), shape.end()}));
}

void RoundedWeights::make_unsigned(Builder& builder) {
  constexpr int middle = 128;
  levels =
      map(Function::bit_xor, apply(op::Bitcast{DType::uint8}, {builder.constant(levels)}), middle)
          .tensor();
  zero_point = scalar_tensor(DType::uint8, middle);
}

RoundedWeights round_by_channel(Value weights, int axis, Value least_scale) {
  weights = computed(weights);
  Ints others;
  for (int other = 0; other < weights.rank(); ++other) {
    if (other != axis) others.push_back(other);
  }
  const Value peak = maximum(reduce(Reduction::max, weights, others, true),
                             -reduce(Reduction::min, weights, others, true));
  Value scale = maximum(peak / INT8_MAX, tiny_scale);
  if (least_scale) scale = maximum(scale, reshape(least_scale, shape_of(scale)));
  scale = computed(scale);
  const Value zero_point = weights.builder().scalar(DType::int8, 0);
  return {apply(op::Quantize{}, {weights, scale, zero_point}).tensor(), scale.tensor(),
          zero_point.tensor(), weights.shape()};
}

RoundedWeights round_by_block(Value matrix) {
  constexpr double steps = 15;
  const Value blocks = computed(split_axis(matrix, 0, {-1, block_size}));
  const Value low = computed(minimum(reduce(Reduction::min, blocks, {1}, true), 0));
  const Value high = computed(maximum(reduce(Reduction::max, blocks, {1}, true), 0));
  const Value widest = computed(maximum((high - low) / steps, tiny_scale));
  const Value zero = computed(map(Function::round, -low / widest));
  const auto levels_for = [&](Value scale) {
    return clamp(map(Function::round, blocks / scale) + zero, 0, steps);
  };
  // With the levels settled, the scale that fits them best is a least-squares slope.
  const Value centered = computed(levels_for(widest * 0.95) - zero);
  const Value slope = reduce(Reduction::sum, centered * blocks, {1}, true) /
                      maximum(reduce(Reduction::sum, centered * centered, {1}, true), 1);
  const Value scale = computed(maximum(slope, tiny_scale));
  return {cast(levels_for(scale), DType::uint8).tensor(), scale.tensor(),
          cast(zero, DType::uint8).tensor(), matrix.shape()};
}

}  // namespace forerun::quantizer
