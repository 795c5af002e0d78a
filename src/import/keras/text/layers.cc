// The layers that look tokens up in a vocabulary.
#include "import/keras/text/vocabulary.h"
#include "text/editing.h"
#include "text/hashing.h"
#include "text/vectorize.h"

namespace forerun::import::keras {
namespace {

constexpr std::string_view punctuation = R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)";

Value tokens_as(Builder& builder, Strings tokens, DType dtype) {
  return cast(builder.constant(string_tensor(std::move(tokens))), dtype);
}

// Which of several indices an unknown token gets.
Value unknown_place(const Call& call, Value x, int64_t count) {
  if (x.dtype() != DType::string && call.config["oov_method"].text("floormod") == "floormod") {
    return map(Function::modulo, x, static_cast<double>(count));
  }
  return apply(op::HashStrings{.buckets = count, .key = salt_of(call)}, {cast(x, DType::string)});
}

// The mask is the last key. Its index is 0, or -1 if it has none.
Value indices_of(const Call& call, const LookupVocabulary& vocabulary, Value x) {
  Strings keys = vocabulary.tokens;
  if (vocabulary.mask) keys.push_back(*vocabulary.mask);
  const op::FindKeys find{.vocabulary = text::make_vocabulary(
                              tokens_as(call.builder(), std::move(keys), x.dtype()).tensor()),
                          .refuses_others = vocabulary.unknown_count == 0};
  const Value places = apply(find, {x});
  const auto first_unknown = static_cast<double>(vocabulary.first_unknown);
  Value indices = places + static_cast<double>(vocabulary.first_token());
  if (vocabulary.unknown_count > 1) {
    indices = select(less(places, 0),
                     unknown_place(call, x, vocabulary.unknown_count) + first_unknown, indices);
  }
  if (!vocabulary.mask) return indices;
  return select(equal(places, static_cast<double>(vocabulary.tokens.size())), first_unknown - 1,
                indices);
}

Value tokens_of(const LookupVocabulary& vocabulary, Value indices, DType dtype) {
  Strings listed{vocabulary.unknown, vocabulary.mask.value_or(vocabulary.unknown)};
  listed.insert(listed.end(), vocabulary.tokens.begin(), vocabulary.tokens.end());
  const auto first = static_cast<double>(vocabulary.first_token());
  const Value is_token =
      greater_equal(indices, first) & less(indices, static_cast<double>(vocabulary.size()));
  const Value places =
      select(is_token, indices - (first - 2), cast(equal(indices, 0), DType::int64));
  return gather(tokens_as(indices.builder(), std::move(listed), dtype), places);
}

// Keras 3 gives counts as integers.
Value finish(const Call& call, const LookupVocabulary& vocabulary, Value encoded) {
  if (vocabulary.idf_weights) return encoded * vocabulary.idf_weights;
  return call.config["integer_counts"].flag() ? cast(encoded, DType::int64) : encoded;
}

Value look_up(const Call& call, const LookupVocabulary& vocabulary, Value x) {
  return finish(call, vocabulary,
                encode(vocabulary.encoding, indices_of(call, vocabulary, x), vocabulary.depth));
}

Value strings_given(const Call& call) {
  const Value x = call.input().value;
  if (x.dtype() != DType::string) invalid("the input is {}, expected strings", x.type());
  return x;
}

Results string_lookup(Call& call) {
  const LookupVocabulary vocabulary(call, std::nullopt, "[UNK]");
  if (!call.config["invert"].flag()) return look_up(call, vocabulary, strings_given(call));
  return tokens_of(vocabulary, cast(call.input().value, DType::int64), DType::string);
}

Results integer_lookup(Call& call) {
  const LookupVocabulary vocabulary(call, std::nullopt, "-1");
  const Value x = cast(call.input().value, DType::int64);
  return call.config["invert"].flag() ? tokens_of(vocabulary, x, DType::int64)
                                      : look_up(call, vocabulary, x);
}

// The name of a step that Keras has built in, or nothing for no such step.
std::string_view step_of(const Call& call, std::string_view key,
                         std::initializer_list<std::string_view> known) {
  const Config& step = call.config[key];
  if (!step) return "";
  if (step.is(Config::string) && std::ranges::count(known, step.text()) > 0) return step.text();
  unsupported(
      R"(its "{}" is a Python function, which the file does not hold; export the model as a )"
      "SavedModel, which does",
      key);
}

// Without a split, each string is one token.
Value vectorize_tokens(const Call& call, const LookupVocabulary& vocabulary,
                       const op::VectorizeText& steps) {
  if (call.config["ngrams"]) unsupported("n-grams are not supported without a split");
  Value x = strings_given(call);
  if (steps.lowers) x = apply(op::ChangeCase{}, {x});
  if (!steps.dropped_bytes.empty())
    x = apply(op::ReplaceMatches{{}, text::Pattern("[[:punct:]]")}, {x});
  const Value y = look_up(call, vocabulary, x);
  if (steps.result != op::VectorizeText::sequence || steps.width == Shape::free) return y;
  Ints after(y.rank());
  after.at(y.rank() - 1) = steps.width;
  return slice(pad(y, Ints(y.rank()), after), -1, 0, steps.width);
}

Results text_vectorization(Call& call) {
  if (call.config["ragged"].flag()) call.config["ragged"].refuse();
  const LookupVocabulary vocabulary(call, "", "[UNK]");
  const std::string_view standardize =
      step_of(call, "standardize", {"lower_and_strip_punctuation", "lower", "strip_punctuation"});
  const std::string_view split = step_of(call, "split", {"whitespace", "character"});
  const Config& length = call.config["output_sequence_length"];
  const Config& ngrams = call.config["ngrams"];
  const bool is_sequence = vocabulary.encoding == Encoding::index;
  op::VectorizeText steps{
      .lowers = standardize.starts_with("lower"),
      .dropped_bytes = std::string(standardize.ends_with("punctuation") ? punctuation : ""),
      .splitter =
          split == "character" ? text::split_into_characters : text::split_at_runs(ascii_blanks),
      .ngrams = {ngrams.integers({1})},
      .vocabulary = text::make_vocabulary(string_tensor(vocabulary.tokens)),
      .unknown = vocabulary.first_unknown,
      .result = is_sequence                                  ? op::VectorizeText::sequence
                : vocabulary.encoding == Encoding::multi_hot ? op::VectorizeText::presence
                                                             : op::VectorizeText::counts,
      .width = is_sequence ? length.integer(Shape::free) : vocabulary.depth};
  if (split.empty()) return vectorize_tokens(call, vocabulary, steps);
  if (vocabulary.encoding == Encoding::one_hot) call.config["output_mode"].refuse();
  // One number stands for all widths up to it.
  steps.ngrams.check();
  for (Ints& widths = steps.ngrams.widths; ngrams.is(Config::whole) && widths[0] > 1;) {
    widths.insert(widths.begin(), widths[0] - 1);
  }
  const Value x = strings_given(call);
  if (!is_sequence && x.rank() > 2)
    unsupported("counts over several texts for each row are not supported");
  return finish(call, vocabulary, apply(steps, {x.rank() > 1 ? squeeze(x, {-1}) : x}));
}

}  // namespace

LayerKinds text_layers() {
  // What a layer's mode does not use is in its config all the same.
  constexpr std::string_view idle =
      "has_input_vocabulary idf_weights integer_counts max_tokens oov_method salt sparse "
      "vocabulary_dtype";
  static constexpr LayerKind kinds[] = {
      {.name = "IntegerLookup", .lower = integer_lookup, .ignored = idle},
      {.name = "StringLookup", .lower = string_lookup, .ignored = idle},
      {.name = "TextVectorization", .lower = text_vectorization, .ignored = idle},
  };
  return kinds;
}

}  // namespace forerun::import::keras
