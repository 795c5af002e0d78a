// Ops that change, test or measure each string of a tensor.
#pragma once

#include "graph/ops/text/strings.h"
#include "text/pattern.h"
#include "text/unicode.h"

namespace forerun::op {

// (strings)
struct ChangeCase : PureHosted {
  static constexpr std::string_view name = "ChangeCase";
  text::Case to = text::Case::lower;
  text::CaseRules rules = text::CaseRules::ascii;
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (strings) Without the ASCII blanks at either end.
struct StripBlanks : PureHosted {
  static constexpr std::string_view name = "StripBlanks";
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (strings) See `Pattern::replace`.
struct ReplaceMatches : PureHosted {
  static constexpr std::string_view name = "ReplaceMatches";
  text::Pattern pattern;
  std::string replacement;
  bool everywhere = true;
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (strings) -> boolean
struct MatchWhole : PureHosted {
  static constexpr std::string_view name = "MatchWhole";
  text::Pattern pattern;
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (strings) -> int32
struct MeasureStrings : PureHosted {
  static constexpr std::string_view name = "MeasureStrings";
  bool in_characters = false;  // Or in bytes.
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (strings, starts, lengths) All three broadcast. A negative start counts from the end, and one
// outside its string is an error. A negative length, or one that is too great, takes the rest.
struct Substring : PureHosted {
  static constexpr std::string_view name = "Substring";
  bool in_characters = false;
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (strings) Joins them along one axis, which is left with extent 1.
struct JoinAlong : PureHosted {
  static constexpr std::string_view name = "JoinAlong";
  int64_t axis = -1;
  std::string separator;
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// The types of an op that gives one element of this type for each string of its first operand.
Types for_each_string(const Operands& in, DType result);

}  // namespace forerun::op
