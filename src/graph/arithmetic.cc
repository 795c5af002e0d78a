#include "graph/arithmetic.h"

#include <numeric>

#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "graph/ops/products.h"

namespace forerun {

Value Operand::beside(const Operand& other) const {
  if (!is_number_) return value_;
  return other.value_.builder().scalar(other.value_.dtype(), number_);
}

Value map(const Function& function, Value x) {
  return function.kind == Function::identity ? x : apply(op::Map{function}, {x});
}

Value map(Function::Kind kind, const Operand& a, const Operand& b) {
  return apply(op::Map{{kind}}, {a.beside(b), b.beside(a)});
}

Value select(Value condition, const Operand& if_true, const Operand& if_false) {
  // Two plain numbers are float32.
  const Operand typed = if_true.is_number() && if_false.is_number()
                            ? Operand(condition.builder().scalar(DType::float32, 0))
                            : (if_true.is_number() ? if_false : if_true);
  return apply(op::Map{{Function::select}},
               {condition, if_true.beside(typed), if_false.beside(typed)});
}

Value cast(Value x, DType to) { return x.dtype() == to ? x : apply(op::Cast{to}, {x}); }

Value reduce(Reduction reduction, Value x, const Ints& axes, bool keep_axes) {
  return axes.empty() ? x : apply(op::Reduce{reduction, axes, keep_axes}, {x});
}

Value reduce_all(Reduction reduction, Value x, bool keep_axes) {
  if (!keep_axes) return reduce(reduction, reshape(x, Ints{-1}), {0});
  return defer({x}, {}, [reduction](const Values& in) {
    Ints axes(in[0].rank());
    std::iota(axes.begin(), axes.end(), 0);
    return reduce(reduction, in[0], axes, true);
  });
}

Value softmax(Value x, int64_t axis) { return apply(op::Softmax{axis}, {x}); }

Value matmul(Value a, Value b, Value bias) { return apply(op::MatMul{}, {a, b, bias}); }

Value normalize(Value x, Value mean, Value variance, double epsilon, Value scale, Value bias) {
  Value factor = map(Function::rsqrt, variance + epsilon);
  if (scale) factor = factor * scale;
  const Value scaled = (x - mean) * factor;
  return bias ? scaled + bias : scaled;
}

Value standardize(Value x, const Ints& axes, double epsilon, Value scale, Value bias) {
  const bool last_axis =
      axes.size() == 1 && (axes[0] == -1 || (x.has_rank() && axes[0] == x.rank() - 1));
  if (last_axis && x.dtype() != DType::float64) {
    const auto fits = [&](Value vector) {
      return !vector || (x.extent(-1) != Shape::free
                             ? vector.type().shape == Shape{x.extent(-1)}
                             : vector.has_rank() && vector.rank() == 1 && vector.extent(0) > 1);
    };
    const op::LayerNorm norm{static_cast<float>(epsilon)};
    if (fits(scale) && fits(bias)) return apply(norm, {x, scale, bias});
    const Value scaled = scale ? apply(norm, {x}) * scale : apply(norm, {x});
    return bias ? scaled + bias : scaled;
  }
  const Value mean = reduce(Reduction::mean, x, axes, true);
  const Value deviation = x - mean;
  const Value variance = reduce(Reduction::mean, deviation * deviation, axes, true);
  return normalize(x, mean, variance, epsilon, scale, bias);
}

}  // namespace forerun
