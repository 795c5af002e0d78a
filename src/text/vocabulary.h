// Tables from strings or numbers to their places in a list.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "graph/builder.h"
#include "graph/ops/text/strings.h"

namespace forerun::text {

class Vocabulary {
 public:
  static constexpr int64_t absent = -1;

  // The keys are contiguous. Of equal ones the last counts, and a NaN equals a NaN.
  explicit Vocabulary(Tensor keys);

  const Tensor& keys() const { return keys_; }
  int64_t distinct_count() const { return distinct_count_; }

  int64_t find(std::string_view key) const;
  // The place of each element, as int64.
  Tensor find_all(const Tensor& x) const;

 private:
  // A table with open addressing, at most half full. A string is told by its hash before it is
  // read.
  struct Slot {
    int64_t code = 0;  // A string's hash, or what stands for a number.
    int64_t place = absent;
  };
  // The slot of a key, or the free one where it belongs.
  size_t slot_of(int64_t code, std::string_view text) const;

  Tensor keys_;
  const std::string* texts_ = nullptr;  // Null if the keys are numbers.
  std::vector<Slot> slots_;
  int64_t distinct_count_ = 0;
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
