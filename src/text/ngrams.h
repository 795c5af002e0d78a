// Runs of neighbouring tokens: joined into strings, as TensorFlow has them, or counted, as ONNX
// has.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <unordered_map>

#include "core/function_ref.h"
#include "graph/ops/text/strings.h"

namespace forerun::text {

struct Ngrams {
  Ints widths;
  std::string separator = " ";
  // How many of the pads stand at each end of a row. A run never holds pads alone, and a negative
  // count stands for as many as that allows.
  int64_t pad_count = 0;
  std::string left_pad, right_pad;
  // Whether a row that is too short for any width gives one run of all it has.
  bool keeps_short_rows = false;

  void check() const;
  // Calls `use` on each run of each width in turn.
  void for_each(std::span<const std::string_view> row,
                FunctionRef<void(std::string_view)> use) const;
};

// The runs that are counted, as a tree in which each token leads one step further.
class NgramTree {
 public:
  static constexpr int64_t root = 0, none = -1;

  // Tokens are numbers from 0 to below 2^31.
  void add(std::span<const int64_t> run, int64_t column);
  int64_t next(int64_t node, int64_t token) const;
  int64_t column(int64_t node) const { return columns_[node]; }

 private:
  std::unordered_map<int64_t, int64_t> steps_;  // By node and token.
  Ints columns_{none};
};

}  // namespace forerun::text

namespace forerun::op {

// (tokens, splits) -> (runs, int64 splits)
struct JoinNgrams : PureHosted {
  static constexpr std::string_view name = "JoinNgrams";
  text::Ngrams ngrams;
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (int64 tokens [..., n]) -> float32 [..., columns] How often each run of the tree occurs, with the
// same number of tokens skipped after each of its own, at most `most_skipped`.
struct CountNgrams : PureHosted {
  static constexpr std::string_view name = "CountNgrams";
  std::shared_ptr<const text::NgramTree> tree;
  int64_t columns = 0;
  int64_t most_skipped = 0;
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

}  // namespace forerun::op
