// What the lowering of an operator is given, and the tables that list the lowerings.
#pragma once

#include <cstdint>

#include <span>
#include <string_view>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/operator_table.h"
#include "import/tensorflow/operators.h"

namespace forerun::import::tensorflow {

// One use of an operator.
struct Call : Attributes {
  Call(Attributes attributes, const Values& operands)
      : Attributes(std::move(attributes)), operands(operands) {}

  const Values& operands;

  Value operator[](size_t index) const;
  size_t size() const { return operands.size(); }
  Values range(size_t first, size_t end) const;
  Builder& builder() const { return (*this)[0].builder(); }
  // The one element of an operand that has to be constant.
  int64_t constant(size_t index) const { return to_integer((*this)[index].tensor()); }
};

// A lowering that waits for binding gives one result, with the number type of the first operand.
using Operator = OperatorRow<const Call>;

using Operators = std::span<const Operator>;
Operators array_operators();
Operators audio_operators();
Operators detection_operators();
Operators elementwise_operators();
Operators fused_operators();
Operators gradient_operators();
Operators image_operators();
Operators indexing_operators();
Operators linear_algebra_operators();
Operators list_operators();
Operators neural_operators();
Operators pooling_operators();
Operators quantization_operators();
Operators ragged_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sequence_operators();
Operators sparse_operators();
Operators string_operators();

// The types in all of the tables.
std::vector<std::string> operator_types();

inline Value as_scalar(Value x) { return x.has_rank() && x.rank() == 0 ? x : reshape(x, Ints{}); }
inline Value as_int64(Value x) { return cast(x, DType::int64); }
inline Value as_float(Value x) { return cast(x, DType::float32); }
// One element as an int64 vector, which is how extents are handled.
inline Value as_extent(Value x) { return reshape(as_int64(x), Ints{1}); }

// Whether all elements of a boolean tensor are true.
inline Value all_hold(Value x) { return reduce(Reduction::min, reshape(x, Ints{-1}), {0}); }

// x, with the extents that `shape` knows added to its type.
Value refine(Value x, const Ints& shape);

}  // namespace forerun::import::tensorflow
