// The operators on strings, and the one that counts n-grams.
#include "core/strings.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "import/onnx/ml/scores.h"
#include "import/onnx/operators.h"
#include "text/editing.h"
#include "text/hashing.h"
#include "text/ngrams.h"
#include "text/splitting.h"
#include "text/vocabulary.h"

namespace forerun::import::onnx {
namespace {

text::CaseRules case_rules(const Call& node) {
  const std::string locale = node.text("locale", "en_US");
  if (locale == "C" || locale == "POSIX") return text::CaseRules::ascii;
  // These have a dotless i.
  for (const std::string_view language : {"az", "crh", "ku", "tr", "tt"}) {
    if (locale.substr(0, locale.find_first_of("_-.")) == language) {
      unsupported("the locale {} is not supported", quoted_text(locale));
    }
  }
  return text::CaseRules::simple;
}

// Where no word is left, there is one empty string.
Value without_stop_words(const Call& node, const op::ChangeCase& lower) {
  Builder& builder = node.builder();
  const auto folded = [&](Value x) {
    return node.flag("is_case_sensitive") ? x : apply(lower, {x});
  };
  const Value words = reshape(node[0], Ints{-1});
  const op::FindKeys find{.vocabulary =
                              text::make_vocabulary(folded(texts_of(node, "stopwords")).tensor())};
  const Value kept = squeeze(nonzero(less(apply(find, {folded(words)}), 0)), {1});
  const Value count =
      check(maximum(shape_of(kept), 1), equal(extent_of(node[0], -1), shape_of(words)),
            "stop words can be dropped from one row only");
  const Value left = slice(pad(gather(words, kept), {0}, {1}), 0, builder.integers({0}), count);
  return reshape(left, concat({extents_of(node[0], 0, -1), count}, 0));
}

Results lower_normalizer(const Call& node) {
  const op::ChangeCase lower{.rules = case_rules(node)};
  const op::ChangeCase upper{.to = text::Case::upper, .rules = lower.rules};
  const Value x = node.texts("stopwords").empty() ? node[0] : without_stop_words(node, lower);
  const std::string_view action = node.one_of("case_change_action", {"NONE", "LOWER", "UPPER"});
  return action == "NONE" ? x : apply(action == "LOWER" ? lower : upper, {x});
}

// ONNX Runtime takes only the space for whitespace, and finds no token in an empty text.
Results lower_split(const Call& node) {
  const std::string delimiter = node.text("delimiter", "");
  const int64_t most = node.integer("maxsplit", text::no_limit);
  const text::Splitter split =
      delimiter.empty() ? text::split_at_runs(" ", most) : text::split_at_text(delimiter, most);
  const auto splitter = [split, trims = delimiter.empty()](std::string_view x,
                                                           text::Tokens& tokens) {
    if (trims) x = x.substr(0, x.find_last_not_of(' ') + 1);
    if (x.empty()) return;
    split(x, tokens);
    if (trims && tokens.back().empty()) tokens.pop_back();
  };
  return node.builder().add(op::SplitToPadded{.splitter = splitter}, {node[0]});
}

text::Splitter tokenizer_of(const Call& node) {
  const int64_t least = node.integer("mincharnum");
  if (least < 1) invalid("mincharnum is {}, expected at least 1", least);
  const Strings separators = node.texts("separators");
  if (separators.empty() ? node.text("tokenexp") == "." : separators == Strings{""}) {
    if (least > 1) invalid("mincharnum is {}, and each token is one character", least);
    return text::split_into_characters;
  }
  if (separators.empty()) {
    return text::take_matches(text::Pattern(node.text("tokenexp"), text::Pattern::longest), least);
  }
  std::vector<text::Pattern> patterns;
  for (const std::string& separator : separators)
    patterns.emplace_back(separator, text::Pattern::longest);
  return text::split_at_matches(patterns, least);
}

Results lower_tokenizer(const Call& node) {
  return apply(op::SplitToPadded{.splitter = tokenizer_of(node),
                                 .padding = node.text("pad_value"),
                                 .marks_ends = node.flag("mark")},
               {node[0]});
}

// The pool lists the 1-grams, then the 2-grams and so on, each as its tokens.
op::CountNgrams counter_of(const Call& node, std::span<const int64_t> pool) {
  const Ints starts = node.integers("ngram_counts"), columns = node.integers("ngram_indexes");
  if (columns.empty() || std::ranges::min(columns) < 0) invalid("ngram_indexes must list columns");
  const int64_t shortest = node.integer("min_gram_length"),
                longest = node.integer("max_gram_length");
  const auto tree = std::make_shared<text::NgramTree>();
  auto column = columns.begin();
  for (int64_t width = 1; width <= std::ssize(starts); ++width) {
    const int64_t first = starts[width - 1];
    const int64_t end = width < std::ssize(starts) ? starts[width] : std::ssize(pool);
    if (first < 0 || end < first || end > std::ssize(pool) || (end - first) % width != 0 ||
        (end - first) / width > columns.end() - column) {
      invalid("the {}-grams do not fit the pool and ngram_indexes", width);
    }
    for (int64_t start = first; start < end; start += width, ++column) {
      if (width >= shortest && width <= longest) tree->add(pool.subspan(start, width), *column);
    }
  }
  return {.tree = tree,
          .columns = checked_add(std::ranges::max(columns), 1),
          .most_skipped = node.integer("max_skip_count")};
}

Results lower_tf_idf(const Call& node) {
  const Value pool = node.has("pool_strings")
                         ? texts_of(node, "pool_strings")
                         : node.builder().integers(node.integers("pool_int64s"));
  const op::FindKeys find{.vocabulary = text::make_vocabulary(pool.tensor())};
  const op::CountNgrams counter = counter_of(node, apply(find, {pool}).integers());
  const Value counts = apply(counter, {apply(find, {node[0]})});
  const std::string_view mode = node.one_of("mode", {"TF", "IDF", "TFIDF"});
  const Value terms = mode == "IDF" ? minimum(counts, 1) : counts;
  if (node.reals("weights").empty() || mode == "TF") return terms;
  // The weights are in the order of the pool.
  const Value zeros = broadcast(node.builder().scalar(DType::float32, 0),
                                node.builder().integers({counter.columns}));
  const Value columns = node.builder().integers(node.integers("ngram_indexes"));
  return terms * apply(op::ScatterElements{}, {zeros, columns, reals_of(node, "weights")});
}

Results lower_murmur_hash(const Call& node) {
  return apply(op::MurmurHash{.seed = static_cast<uint32_t>(node.integer("seed", 0)),
                              .result = node.flag("positive", true) ? DType::uint32 : DType::int32},
               {node[0]});
}

constexpr Operator microsoft_table[] = {
    {"MurmurHash3", lower_murmur_hash},
    {"Tokenizer", lower_tokenizer},
};

}  // namespace

Operators text_operators() {
  static constexpr Operator table[] = {
      {"RegexFullMatch",
       [](const Call& node) {
         return apply(op::MatchWhole{{}, text::Pattern(node.text("pattern"))}, {node[0]});
       }},
      {"StringConcat",
       [](const Call& node) {
         return apply(op::JoinStrings{}, {node[0], node[1]});
       }},
      {"StringNormalizer", lower_normalizer, "is_case_sensitive"},
      {"StringSplit", lower_split},
      {"TfIdfVectorizer", lower_tf_idf},
  };
  return table;
}
Operators microsoft_text_operators() { return microsoft_table; }

}  // namespace forerun::import::onnx
