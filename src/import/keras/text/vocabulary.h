// The vocabulary of a lookup layer, from its config or from its file in a .keras archive.
#pragma once

#include <optional>

#include "core/strings.h"
#include "import/keras/text/encoding.h"

namespace forerun::import::keras {

// Its indices are the mask's if it has one, those for unknown tokens, and then those of `tokens`.
// Integers are held as their digits.
struct LookupVocabulary {
  // `usual_mask` and `usual_unknown` are the tokens of a layer whose config does not name them.
  LookupVocabulary(const Call& call, std::optional<std::string> usual_mask,
                   std::string usual_unknown);

  int64_t first_token() const { return first_unknown + unknown_count; }
  int64_t size() const { return first_token() + std::ssize(tokens); }

  Encoding encoding;
  std::optional<std::string> mask;
  std::string unknown;
  int64_t first_unknown;
  int64_t unknown_count;
  Strings tokens;
  int64_t depth = 0;  // Of an encoded result.
  Value idf_weights;  // As many as that, for tf_idf.
};

}  // namespace forerun::import::keras
