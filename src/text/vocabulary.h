// Tables from strings or numbers to their places in a list.
#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>

#include "graph/builder.h"
#include "graph/ops/strings.h"

namespace forerun::text {

class Vocabulary {
 public:
  static constexpr int64_t absent = -1;

  // The keys are contiguous. Of equal ones the last counts, and a NaN equals a NaN.
  explicit Vocabulary(Tensor keys);

  const Tensor& keys() const { return keys_; }
  int64_t distinct_count() const { return std::ssize(texts_) + std::ssize(numbers_); }

  int64_t find(std::string_view key) const {
    const auto found = texts_.find(key);
    return found == texts_.end() ? absent : found->second;
  }
  // The place of each element, as int64.
  Tensor find_all(const Tensor& x) const;

 private:
  Tensor keys_;
  std::unordered_map<std::string_view, int64_t> texts_;
  std::unordered_map<int64_t, int64_t> numbers_;
};

using SharedVocabulary = std::shared_ptr<const Vocabulary>;
inline SharedVocabulary make_vocabulary(const Tensor& keys) {
  return std::make_shared<const Vocabulary>(keys);
}

// For each element of x the row of `values` at its place in `keys`, or else `fallback`.
Value look_up(Value x, const SharedVocabulary& keys, Value values, Value fallback);

// The lines of a text, which end with "\n" or "\r\n". The last needs no ending.
std::vector<std::string_view> lines_of(std::string_view text);

}  // namespace forerun::text

namespace forerun::op {

// (x) -> int64 The place of each element among the keys, or -1.
struct FindKeys : PureHosted {
  static constexpr std::string_view name = "FindKeys";
  text::SharedVocabulary vocabulary;
  bool refuses_others = false;  // Whether an element that is no key is an error.
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

}  // namespace forerun::op
