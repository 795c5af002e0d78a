// Arithmetic on the values of a graph, so that a formula reads as one: x * sigmoid(1.702 * x).
#pragma once

#include "graph/builder.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/reduction.h"

namespace forerun {

// A value, or a number that takes the type of the operand beside it.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Value value) : value_(value) {}
  Operand(double number) : number_(number), is_number_(true) {}
  // NOLINTEND(google-explicit-constructor)

  bool is_number() const { return is_number_; }
  Value beside(const Operand& other) const;

 private:
  Value value_;
  double number_ = 0;
  bool is_number_ = false;
};

// Any function of core/function.h: map(Function::exp, x), map({Function::elu, 0.5F}, x).
Value map(const Function& function, Value x);
inline Value map(Function::Kind kind, Value x) { return map(Function{kind}, x); }
Value map(Function::Kind kind, const Operand& a, const Operand& b);

inline Value operator-(Value x) { return map(Function::negate, x); }
inline Value operator+(const Operand& a, const Operand& b) { return map(Function::add, a, b); }
inline Value operator-(const Operand& a, const Operand& b) { return map(Function::subtract, a, b); }
inline Value operator*(const Operand& a, const Operand& b) { return map(Function::multiply, a, b); }
inline Value operator/(const Operand& a, const Operand& b) { return map(Function::divide, a, b); }
inline Value operator&(const Operand& a, const Operand& b) { return map(Function::bit_and, a, b); }
inline Value operator|(const Operand& a, const Operand& b) { return map(Function::bit_or, a, b); }

inline Value minimum(const Operand& a, const Operand& b) { return map(Function::minimum, a, b); }
inline Value maximum(const Operand& a, const Operand& b) { return map(Function::maximum, a, b); }
inline Value power(const Operand& a, const Operand& b) { return map(Function::power, a, b); }
inline Value equal(const Operand& a, const Operand& b) { return map(Function::equal, a, b); }
inline Value not_equal(const Operand& a, const Operand& b) {
  return map(Function::not_equal, a, b);
}
inline Value less(const Operand& a, const Operand& b) { return map(Function::less, a, b); }
inline Value greater(const Operand& a, const Operand& b) { return less(b, a); }
inline Value less_equal(const Operand& a, const Operand& b) {
  return map(Function::less_equal, a, b);
}
inline Value greater_equal(const Operand& a, const Operand& b) { return less_equal(b, a); }
inline Value logical_not(Value x) { return equal(x, 0); }
Value select(Value condition, const Operand& if_true, const Operand& if_false);

inline Value relu(Value x) { return map(Function::relu(), x); }
inline Value sigmoid(Value x) { return map(Function::sigmoid, x); }
inline Value clamp(Value x, float low, float high) { return map({Function::clamp, low, high}, x); }

// x itself if it has that type already.
Value cast(Value x, DType to);

Value reduce(Reduction reduction, Value x, const Ints& axes, bool keep_axes = false);
// The result has rank 0, or with `keep_axes` the rank of x.
Value reduce_all(Reduction reduction, Value x, bool keep_axes = false);
Value softmax(Value x, int64_t axis = -1);

// a b + bias, as NumPy's matmul.
Value matmul(Value a, Value b, Value bias = {});

// (x - mean) / sqrt(variance + epsilon) * scale + bias. All broadcast; the last two may be absent.
Value normalize(Value x, Value mean, Value variance, double epsilon, Value scale, Value bias);
// The same, with the mean and variance of x over `axes`: layer, group and instance normalisation.
Value standardize(Value x, const Ints& axes, double epsilon, Value scale = {}, Value bias = {});

}  // namespace forerun
