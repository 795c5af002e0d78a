#include "import/keras/text/vocabulary.h"

#include <algorithm>

#include "import/common/attributes.h"
#include "text/unicode.h"

namespace forerun::import::keras {
namespace {

std::string token_of(const Config& token) {
  return token.is(Config::whole) ? std::to_string(token.integer()) : token.text();
}

// Keras joins the tokens with the system's line ending, and writes them in the system's encoding.
Strings tokens_in_file(std::string_view file, int64_t stated_size) {
  try {
    for (std::string_view rest = file; !rest.empty();) text::take_character(rest);
  } catch (const Error& error) {
    unsupported(
        "vocabulary.txt has another encoding than UTF-8; save the model again with "
        "PYTHONUTF8=1 in the environment ({})",
        error.what());
  }
  const size_t first_end = file.find('\n');
  const bool from_windows =
      first_end != std::string_view::npos && file.substr(0, first_end).ends_with('\r');
  const std::string_view ending = from_windows ? "\r\n" : "\n";
  Strings tokens;
  for (size_t start = 0; start <= file.size(); start += tokens.back().size() + ending.size()) {
    tokens.emplace_back(file.substr(start, file.find(ending, start) - start));
  }
  if (std::ssize(tokens) == stated_size) return tokens;
  // The token that is a line break, as a vocabulary of characters has, reads as two empty ones.
  const auto both_empty = [](const std::string& a, const std::string& b) {
    return a.empty() && b.empty();
  };
  if (const auto pair = std::ranges::adjacent_find(tokens, both_empty); pair != tokens.end()) {
    *tokens.erase(pair) = "\n";
  } else if (tokens.back().empty()) {
    tokens.pop_back();
  }
  return tokens;
}

Strings listed_tokens(const Call& call) {
  const Config& listed = call.config["vocabulary"];
  if (listed.is(Config::list)) {
    Strings tokens;
    for (const Config& token : listed.items()) tokens.push_back(token_of(token));
    return tokens;
  }
  if (!call.layer.vocabulary) {
    unsupported(
        "the file lacks its vocabulary; save the model as .keras, which keeps one that was "
        "adapted or read from a file");
  }
  return tokens_in_file(*call.layer.vocabulary, call.config["vocabulary_size"].integer(-1));
}

// Weights that are given for the tokens alone leave their mean to the unknown ones.
Value idf_weights_of(const Call& call, int64_t unlisted, int64_t depth) {
  Builder& builder = call.builder();
  Value weights;
  if (call.layer.idf_weights.allocated()) {
    weights = as_float(builder.constant(call.layer.idf_weights));
  } else {
    weights = call.value(call.config.at("idf_weights"), DType::float32);
    weights =
        pad(weights, {unlisted}, {0}, op::Pad::constant, reduce_all(Reduction::mean, weights));
  }
  return pad(weights, {0}, {depth - weights.extent(0)});
}

}  // namespace

LookupVocabulary::LookupVocabulary(const Call& call, std::optional<std::string> usual_mask,
                                   std::string usual_unknown)
    : encoding(encoding_of(call)),
      mask(call.config["mask_token"] ? token_of(call.config["mask_token"]) : std::move(usual_mask)),
      unknown(call.config["oov_token"] ? token_of(call.config["oov_token"])
                                       : std::move(usual_unknown)),
      first_unknown(mask && encoding == Encoding::index ? 1 : 0),
      unknown_count(call.config["num_oov_indices"].integer(1)),
      tokens(listed_tokens(call)) {
  if (unknown_count < 0 || unknown_count > INT32_MAX)
    call.config["num_oov_indices"].expected("a count");
  const Config& text_encoding = call.config["encoding"];
  if (lower_case(text_encoding.text("utf-8")) != "utf-8") text_encoding.refuse();

  const bool lists_specials =
      std::ssize(tokens) >= first_token() && (first_unknown == 0 || tokens[0] == mask) &&
      std::count(tokens.begin() + first_unknown, tokens.begin() + first_token(), unknown) ==
          unknown_count;
  if (lists_specials) tokens.erase(tokens.begin(), tokens.begin() + first_token());
  if (const int64_t stated = call.config["vocabulary_size"].integer(size()); stated != size()) {
    invalid(
        "its vocabulary has {} entries, expected {}; a .keras archive cannot keep a token that "
        "holds a line break",
        size(), stated);
  }
  depth =
      call.config["pad_to_max_tokens"].flag() ? call.config["max_tokens"].integer(size()) : size();
  if (encoding == Encoding::tf_idf)
    idf_weights = idf_weights_of(call, lists_specials ? 0 : first_token(), depth);
}

}  // namespace forerun::import::keras
