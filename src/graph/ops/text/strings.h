// The ops by which a graph moves, compares and converts strings. The runtime hosts them all, so no
// back end meets a string. Importers use the ordinary ops, which graph/strings.h turns into these.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/function.h"
#include "graph/op.h"

namespace forerun::op {

using Tensors = std::vector<Tensor>;
using TensorSpan = std::span<const Tensor>;

// The base of a hosted op whose results follow from its operands, so that constants are folded.
struct PureHosted {
  static constexpr Folding folding = Folding::eager;
};

// (strings...) -> (int64...) Numbers the elements of all operands in a row, from 1.
struct NumberStrings : PureHosted {
  static constexpr std::string_view name = "NumberStrings";
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (numbers, strings...) The strings that NumberStrings gave those numbers. 0 is the empty string.
struct TakeStrings : PureHosted {
  static constexpr std::string_view name = "TakeStrings";
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (x, shape?) A view of x, under the shape that a Reshape, Squeeze or Unsqueeze gives it.
struct ReshapeStrings : PureHosted {
  static constexpr std::string_view name = "ReshapeStrings";
  Op reshape;
  Types infer(const Operands& in) const { return reshape.infer(in); }
  Tensors run(TensorSpan in) const;
};

// (a, b) Broadcasts them, and compares them byte by byte.
struct CompareStrings : PureHosted {
  static constexpr std::string_view name = "CompareStrings";
  Function::Kind comparison = Function::equal;
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (strings...) Broadcasts them, and joins those in each place.
struct JoinStrings : PureHosted {
  static constexpr std::string_view name = "JoinStrings";
  std::string separator;
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (strings) Decimal numbers, with blanks around them or not. Any other text is an error.
struct ParseNumbers : PureHosted {
  static constexpr std::string_view name = "ParseNumbers";
  DType to = DType::float32;
  bool cuts_fractions = true;  // Whether "2.5" is the integer 2, or an error.
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (numbers) The defaults are those of a Cast.
struct FormatNumbers : PureHosted {
  static constexpr std::string_view name = "FormatNumbers";
  // As in printf.
  char conversion = 'g';
  int precision = 8;
  int width = 0;
  std::string flags;
  // "true", "nan" and "inf" rather than "1", "NaN" and "INF".
  bool lower_case_words = false;
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// The shape that all operands broadcast to, where it is known.
std::optional<Shape> broadcast_operands(const Operands& in);
// For each element of a tensor of shape `to`, the one of a tensor of shape `from` that it is.
Ints broadcast_places(const Shape& from, const Shape& to);

}  // namespace forerun::op
