// From texts to the numbers of their tokens in one pass, without a string for any token.
#pragma once

#include "text/ngrams.h"
#include "text/splitting.h"
#include "text/vocabulary.h"

namespace forerun::op {

// (strings) Each text is standardised and split, and its n-grams are looked up.
struct VectorizeText : PureHosted {
  static constexpr std::string_view name = "VectorizeText";
  enum Result : uint8_t {
    sequence,  // int64 [..., width]: the numbers in their order, cut off or filled up with 0.
    counts,    // float32 [..., width]: how often each number occurs.
    presence,  // The same with at most 1.
  };

  bool lowers = false;  // ASCII letters.
  std::string dropped_bytes;
  text::Splitter splitter;  // It gives no empty token.
  text::Ngrams ngrams;
  text::SharedVocabulary vocabulary;
  int64_t unknown = 0;  // The number of what is not in the vocabulary. Its tokens' numbers follow.
  Result result = sequence;
  int64_t width = Shape::free;  // A sequence may have that of the longest.
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

}  // namespace forerun::op
