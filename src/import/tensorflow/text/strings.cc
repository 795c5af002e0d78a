// Operators on strings.
#include "core/strings.h"

#include "import/tensorflow/call.h"
#include "text/editing.h"
#include "text/hashing.h"
#include "text/ngrams.h"
#include "text/splitting.h"

namespace forerun::import::tensorflow {
namespace {

std::string text_or_none(const Call& in, std::string_view name) {
  return in.has(name) ? in.text(name) : "";
}

std::string constant_text(Value operand) {
  const Tensor tensor = operand.tensor();
  if (tensor.dtype() != DType::string || tensor.count() != 1) {
    invalid("an operand is {}, expected one string", operand.type());
  }
  return strings_of(tensor)[0];
}

bool counts_characters(const Call& in) {
  return in.one_of("unit", {"BYTE", "UTF8_CHAR"}) != "BYTE";
}

Value as_splits(const Call& in, Value splits) {
  return cast(splits, in.dtype("Tsplits", DType::int64));
}

template <text::Case to>
Value change_case(const Call& in) {
  const bool is_ascii = in.one_of("encoding", {"", "utf-8"}).empty();
  return apply(op::ChangeCase{{}, to, is_ascii ? text::CaseRules::ascii : text::CaseRules::full},
               {in[0]});
}

Value replace(const Call& in, const std::string& pattern, const std::string& rewrite) {
  return apply(
      op::ReplaceMatches{{}, text::Pattern(pattern), rewrite, in.flag("replace_global", true)},
      {in[0]});
}

Value match(const Call& in, const std::string& pattern) {
  return apply(op::MatchWhole{{}, text::Pattern(pattern)}, {in[0]});
}

Values split_at_text(const Call& in) {
  const std::string separator = constant_text(in[1]);
  const int64_t most = in.integer("maxsplit", text::no_limit);
  // With no split at all, even the blanks in front stay.
  const text::Splitter splitter = separator.empty() && most != 0
                                      ? text::split_at_runs(ascii_blanks, most)
                                      : text::split_at_text(separator, most);
  return in.builder().add(op::SplitToSparse{{}, splitter}, {in[0]});
}

Values split_at_bytes(const Call& in) {
  const std::string bytes = constant_text(in[1]);
  const bool skips_empty = in.flag("skip_empty", true);
  const text::Splitter split = bytes.empty() ? text::split_into_bytes
                               : skips_empty ? text::split_at_runs(bytes)
                                             : text::split_at_bytes(bytes);
  const auto splitter = [split](std::string_view x, text::Tokens& tokens) {
    if (!x.empty()) split(x, tokens);
  };
  return in.builder().add(op::SplitToSparse{{}, splitter}, {in[0]});
}

Values join_ngrams(const Call& in) {
  const text::Ngrams ngrams{in.integers("ngram_widths"), in.text("separator"),
                            in.integer("pad_width"),     in.text("left_pad"),
                            in.text("right_pad"),        in.flag("preserve_short_sequences")};
  const Values results = in.builder().add(op::JoinNgrams{{}, ngrams}, {in[0], in[1]});
  return {results[0], cast(results[1], in[1].dtype())};
}

// The axes are joined one after the other.
Value join_along(const Call& in) {
  const Ints axes = in[1].integers();
  const std::string separator = text_or_none(in, "separator");
  Value x = in[0];
  for (const int64_t axis : axes) x = apply(op::JoinAlong{{}, axis, separator}, {x});
  return in.flag("keep_dims") ? x : squeeze(x, axes);
}

Value format_numbers(const Call& in) {
  constexpr int64_t usual_precision = 6;
  const auto narrow = [](int64_t x) {
    return static_cast<int>(std::clamp<int64_t>(x, 0, INT32_MAX));
  };
  const int64_t precision = in.integer("precision", -1);
  const bool shortest = in.flag("shortest"), scientific = in.flag("scientific");
  const op::FormatNumbers format{.conversion = shortest     ? 'g'
                                               : scientific ? 'e'
                                                            : 'f',
                                 .precision = narrow(precision < 0 ? usual_precision : precision),
                                 .width = narrow(in.integer("width", -1)),
                                 .flags = text_or_none(in, "fill"),
                                 .lower_case_words = true};
  return in[0].dtype() == DType::string && format.width == 0 ? in[0] : apply(format, {in[0]});
}

Value hash(const Call& in) {
  return apply(op::HashStrings{{}, in.integer("num_buckets"), in.integers("key")}, {in[0]});
}

// What stands for a number that is no character.
std::optional<int32_t> replacement_of(const Call& in) {
  constexpr int64_t usual = 0xfffd;
  const int64_t code = in.integer("replacement_char", usual);
  return in.one_of("errors", {"replace", "strict", "ignore"}) == "replace"
             ? std::optional(static_cast<int32_t>(code))
             : std::nullopt;
}

Values decode(const Call& in) {
  in.one_of("input_encoding", {"UTF-8", "utf-8", "UTF8", "utf8"});
  const std::optional<int32_t> replacement = replacement_of(in);
  const bool replaces_controls = in.flag("replace_control_characters");
  if (replaces_controls && !replacement) unsupported("control characters can only be replaced");
  Values results = in.builder().add(
      op::DecodeCharacters{{}, replaces_controls ? replacement : std::nullopt}, {in[0]});
  results[0] = as_splits(in, results[0]);
  return results;
}

Value encode(const Call& in) {
  in.one_of("output_encoding", {"UTF-8"});
  return apply(op::EncodeCharacters{{}, replacement_of(in)}, {in[0], in[1]});
}

// The operands are the indices of N sparse features, their values, their shapes, then dense
// features.
Values cross(const Call& in, size_t operand_count, const op::CrossFeatures& crossing) {
  const auto sparse = static_cast<size_t>(in.integer("N", 0));
  if (sparse > operand_count / 3) invalid("it has {} inputs, which is too few", in.size());
  Values operands{sparse > 0 ? pick(in[2 * sparse], 0, 0) : extent_of(in[0], 0)};
  for (size_t index = 0; index < sparse; ++index) {
    operands.insert(operands.end(), {pick(in[index], 1, 0), in[sparse + index]});
  }
  for (size_t index = 3 * sparse; index < operand_count; ++index) {
    operands.insert(operands.end(), {Value(), in[index]});
  }
  return in.builder().add(crossing, operands);
}

Values cross_or_hash(const Call& in) {
  return cross(
      in, in.size(),
      {.separator = in.flag("hashed_output") ? std::nullopt : std::optional<std::string>("_X_"),
       .buckets = in.integer("num_buckets"),
       .seed = in.integer("hash_key")});
}

}  // namespace

Operators string_operators() {
  static constexpr Operator operators[] = {
      {"AsString", format_numbers},
      {"ReduceJoin", join_along},
      {"RegexFullMatch", [](const Call& in) { return match(in, constant_text(in[1])); }},
      {"RegexReplace",
       [](const Call& in) { return replace(in, constant_text(in[1]), constant_text(in[2])); }},
      {"SparseCross", cross_or_hash},
      {"SparseCrossV2",
       [](const Call& in) {
         return cross(in, in.size() - 1, {.separator = constant_text(in[in.size() - 1])});
       }},
      {"StaticRegexFullMatch", [](const Call& in) { return match(in, in.text("pattern")); }},
      {"StaticRegexReplace",
       [](const Call& in) { return replace(in, in.text("pattern"), in.text("rewrite")); }},
      {"StringJoin",
       [](const Call& in) {
         return apply(op::JoinStrings{{}, text_or_none(in, "separator")}, in.operands);
       }},
      {"StringLength",
       [](const Call& in) {
         return apply(op::MeasureStrings{{}, counts_characters(in)}, {in[0]});
       }},
      {"StringLower", change_case<text::Case::lower>},
      {"StringNGrams", join_ngrams},
      {"StringSplit", split_at_bytes},
      {"StringSplitV2", split_at_text},
      {"StringStrip", [](const Call& in) { return apply(op::StripBlanks{}, {in[0]}); }},
      {"StringToHashBucketFast", hash},
      {"StringToHashBucketStrong", hash},
      {"StringToNumber",
       [](const Call& in) {
         return apply(
             op::ParseNumbers{.to = in.dtype("out_type", DType::float32), .cuts_fractions = false},
             {in[0]});
       }},
      {"StringUpper", change_case<text::Case::upper>},
      {"Substr",
       [](const Call& in) {
         return apply(op::Substring{{}, counts_characters(in)}, in.range(0, 3));
       }},
      {"UnicodeDecode", decode},
      {"UnicodeDecodeWithOffsets", decode},
      {"UnicodeEncode", encode},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
