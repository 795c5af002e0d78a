// Ops that combine the elements along some axes. Axes may count from the back.
#pragma once

#include "core/function.h"
#include "graph/op.h"

namespace forerun::op {

// (x) With no axes, nothing is reduced. Over no elements, min and max give the type's far bound.
struct Reduce {
  static constexpr std::string_view name = "Reduce";
  static constexpr std::string_view fields = "reduction axes keep_axes zero_if_empty";
  Reduction reduction = Reduction::sum;
  Ints axes;
  bool keep_axes = false;
  bool zero_if_empty = false;  // Otherwise the mean of nothing is NaN.
  Types infer(const Operands& in) const;
};

// (x) The int64 index of the largest or smallest element.
struct ArgReduce {
  static constexpr std::string_view name = "ArgReduce";
  static constexpr std::string_view fields = "largest axis keep_axis last_of_equals";
  bool largest = true;
  int64_t axis = -1;
  bool keep_axis = false;
  bool last_of_equals = false;
  Types infer(const Operands& in) const;
};

// (x) Running sums or products.
struct Accumulate {
  static constexpr std::string_view name = "Accumulate";
  static constexpr std::string_view fields = "reduction axis exclusive reverse";
  Reduction reduction = Reduction::sum;
  int64_t axis = 0;
  bool exclusive = false;
  bool reverse = false;
  Types infer(const Operands& in) const;
};

// (x)
struct Softmax {
  static constexpr std::string_view name = "Softmax";
  static constexpr std::string_view fields = "axis logarithm";
  int64_t axis = -1;
  bool logarithm = false;
  Types infer(const Operands& in) const;
};

// (x, scale?, bias?) (x - mean) / sqrt(variance + epsilon) * scale + bias over the last axis. The
// scale and the bias are vectors as long as that axis.
struct LayerNorm {
  static constexpr std::string_view name = "LayerNorm";
  static constexpr std::string_view fields = "epsilon center";
  float epsilon = 1e-5F;
  bool center = true;  // Without it the mean counts as 0, which gives RMS normalisation.
  Types infer(const Operands& in) const;
};

}  // namespace forerun::op
