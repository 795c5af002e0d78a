// Cuts texts into tokens.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/ops/text/strings.h"
#include "text/pattern.h"

namespace forerun::text {

using Tokens = std::vector<std::string_view>;

// Appends the tokens of one text. They point into the text, or to what outlives the splitter's op.
using Splitter = std::function<void(std::string_view, Tokens&)>;

inline constexpr int64_t no_limit = -1;

// At each run of these bytes. After `most_splits` tokens, the rest is one more, even if it is
// empty.
Splitter split_at_runs(std::string_view bytes, int64_t most_splits = no_limit);
// At each of these bytes, so that a token may be empty.
Splitter split_at_bytes(std::string_view bytes);
// At each occurrence of a text that is not empty.
Splitter split_at_text(const std::string& separator, int64_t most_splits = no_limit);

void split_into_bytes(std::string_view text, Tokens& tokens);
void split_into_characters(std::string_view text, Tokens& tokens);

// These two drop the tokens of fewer than `least_characters`, which is at least 1.
// The matches of a pattern.
Splitter take_matches(const Pattern& pattern, int64_t least_characters);
// What is between the matches of the first pattern, split in turn by each of the others.
Splitter split_at_matches(const std::vector<Pattern>& patterns, int64_t least_characters);

}  // namespace forerun::text

namespace forerun::op {

// (strings [rows]) -> (indices [n, 2], tokens [n], shape [2]) A sparse matrix of each row's tokens.
struct SplitToSparse : PureHosted {
  static constexpr std::string_view name = "SplitToSparse";
  text::Splitter splitter;
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (strings) -> (tokens, int64 counts) The tokens lie along a new last axis, which is filled up.
struct SplitToPadded : PureHosted {
  static constexpr std::string_view name = "SplitToPadded";
  text::Splitter splitter;
  std::string padding;
  // Whether the control characters STX and ETX stand around each text's tokens, unless no text has
  // any.
  bool marks_ends = false;
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (strings) -> (int64 splits [count + 1], int32 code points, int64 offsets of those in their text)
struct DecodeCharacters : PureHosted {
  static constexpr std::string_view name = "DecodeCharacters";
  std::optional<int32_t> for_controls;  // What stands for the code points below 32.
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (int32 code points, splits) -> strings
struct EncodeCharacters : PureHosted {
  static constexpr std::string_view name = "EncodeCharacters";
  std::optional<int32_t> for_others;  // What stands for a number that is no character, if anything.
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

}  // namespace forerun::op
