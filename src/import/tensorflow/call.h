// What the lowering of an operator is given, and the tables that list the lowerings.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/tensorflow/operators.h"

namespace forerun::import::tensorflow {

// One use of an operator. An attribute that is asked for without a fallback must be there.
struct Call {
  const Attributes& attributes;
  const Values& operands;

  Value operator[](size_t index) const;
  size_t size() const { return operands.size(); }
  Values range(size_t first, size_t end) const;
  Builder& builder() const { return (*this)[0].builder(); }
  // The one element of an operand that has to be constant.
  int64_t constant(size_t index) const { return to_integer((*this)[index].tensor()); }

  bool has(std::string_view name) const { return attributes.contains(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const;
  float real(std::string_view name, std::optional<float> fallback = {}) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  std::string text(std::string_view name) const;
  // A list that is left out is empty.
  Ints integers(std::string_view name) const;
  std::vector<double> reals(std::string_view name) const;
  // The text of an attribute that must be one of `choices`, of which the first is the default.
  std::string_view choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;
};

// What a lowering has to know. Where the file leaves it open, the lowering waits for binding, and
// its result is taken to have the number type of the first operand that need not be constant.
struct Needs {
  unsigned constants = 0;  // Bit i stands for operand i.
  bool ranks = false;      // Of the other operands.
  bool shapes = false;
};
constexpr unsigned operand(int index) { return 1U << index; }

struct Operator {
  using One = Value (*)(const Call&);
  using Many = Values (*)(const Call&);

  constexpr Operator(std::string_view type, One lower, Needs needs = {})
      : type(type), one(lower), needs(needs) {}
  constexpr Operator(std::string_view type, Many lower) : type(type), many(lower) {}

  std::string_view type;
  One one = nullptr;
  Many many = nullptr;
  Needs needs;
};

using Operators = std::span<const Operator>;
Operators array_operators();
Operators audio_operators();
Operators detection_operators();
Operators elementwise_operators();
Operators fused_operators();
Operators indexing_operators();
Operators list_operators();
Operators neural_operators();
Operators quantization_operators();
Operators ragged_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sparse_operators();
Operators string_operators();

// The types in all of the tables.
std::vector<std::string> operator_types();

inline Value as_scalar(Value x) { return x.has_rank() && x.rank() == 0 ? x : reshape(x, Ints{}); }
inline Value as_int64(Value x) { return cast(x, DType::int64); }
inline Value as_float(Value x) { return cast(x, DType::float32); }
// One element as an int64 vector, which is how extents are handled.
inline Value as_extent(Value x) { return reshape(as_int64(x), Ints{1}); }

// x, with the extents that `shape` knows added to its type.
Value refine(Value x, const Ints& shape);

}  // namespace forerun::import::tensorflow
