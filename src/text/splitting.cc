#include "text/splitting.h"

#include <algorithm>
#include <utility>

#include "core/numbers.h"
#include "core/strings.h"
#include "graph/ops/checks.h"
#include "text/editing.h"
#include "text/ragged.h"

namespace forerun::text {

// The edges of the tokens are listed without a branch, which would be mispredicted at each of them.
Splitter split_at_runs(std::string_view bytes, int64_t most_splits) {
  return [set = byte_set(bytes), most_splits](std::string_view text, Tokens& tokens) {
    constexpr size_t block = 256;
    const int64_t before = std::ssize(tokens);
    std::array<const char*, block + 2> edges;
    size_t count = 0;
    bool separates = true;
    for (size_t offset = 0; offset < text.size(); offset += block) {
      for (const char& byte : text.substr(offset, block)) {
        edges[count] = &byte;
        const bool separated = std::exchange(separates, set[static_cast<uint8_t>(byte)]);
        count += separated != separates ? 1 : 0;
      }
      for (size_t edge = 0; edge + 1 < count; edge += 2)
        tokens.emplace_back(edges[edge], edges[edge + 1]);
      if (count % 2 == 1) edges[0] = edges[count - 1];
      count %= 2;
    }
    if (count == 1) tokens.emplace_back(edges[0], text.end());
    if (most_splits < 0 || std::ssize(tokens) - before < most_splits) return;
    tokens.emplace_back(text.end(), 0);
    tokens.resize(before + most_splits + 1);
    tokens.back() = {tokens.back().begin(), text.end()};
  };
}

Splitter split_at_bytes(std::string_view bytes) {
  return [set = byte_set(bytes)](std::string_view text, Tokens& tokens) {
    for (const char* start = text.begin();; start = tokens.back().end() + 1) {
      tokens.emplace_back(start,
                          std::find_if(start, text.end(), [&](uint8_t b) { return set[b]; }));
      if (tokens.back().end() == text.end()) return;
    }
  };
}

Splitter split_at_text(const std::string& separator, int64_t most_splits) {
  return [separator, most_splits](std::string_view text, Tokens& tokens) {
    for (int64_t count = 0; count != most_splits; ++count) {
      const size_t end = text.find(separator);
      if (end == std::string_view::npos) break;
      tokens.push_back(text.substr(0, end));
      text.remove_prefix(end + separator.size());
    }
    tokens.push_back(text);
  };
}

void split_into_bytes(std::string_view text, Tokens& tokens) {
  for (const char& byte : text) tokens.emplace_back(&byte, 1);
}

void split_into_characters(std::string_view text, Tokens& tokens) {
  for (; !text.empty(); text.remove_prefix(tokens.back().size())) {
    tokens.push_back(text.substr(0, skip_characters(text, 0)));
  }
}

Splitter take_matches(const Pattern& pattern, int64_t least_characters) {
  return [=](std::string_view text, Tokens& tokens) {
    Pattern::Search search(pattern, text);
    for (size_t offset = 0; offset < text.size();) {
      const std::optional<std::string_view> match = search.find(offset);
      if (!match) return;
      const size_t start = match->data() - text.data();
      const bool counts = count_characters(*match) >= least_characters;
      if (counts) tokens.push_back(*match);
      offset = counts ? start + match->size() : skip_characters(text, start);
    }
  };
}

Splitter split_at_matches(const std::vector<Pattern>& patterns, int64_t least_characters) {
  return [=](std::string_view whole, Tokens& tokens) {
    Tokens parts{whole};
    for (const Pattern& pattern : patterns) {
      for (const std::string_view text : std::exchange(parts, {})) {
        Pattern::Search search(pattern, text);
        for (size_t offset = 0; offset < text.size();) {
          const std::string_view match = search.find(offset).value_or(text.substr(text.size()));
          const size_t start = match.data() - text.data();
          const std::string_view part = text.substr(offset, start - offset);
          if (count_characters(part) >= least_characters) parts.push_back(part);
          offset = match.empty() ? skip_characters(text, start) : start + match.size();
        }
      }
    }
    tokens.insert(tokens.end(), parts.begin(), parts.end());
  };
}

}  // namespace forerun::text

namespace forerun::op {
namespace {

// The tokens of all texts in a row.
struct SplitTexts {
  SplitTexts(const Tensor& texts, const text::Splitter& splitter) {
    // Room for words of the usual length, as growing would copy them and touch fresh pages.
    constexpr size_t usual_token_bytes = 5;
    size_t bytes = 0;
    for (const std::string& text : strings_of(texts)) bytes += text.size();
    tokens.reserve(bytes / usual_token_bytes);
    for (const std::string& text : strings_of(texts)) {
      splitter(text, tokens);
      widest = std::max(widest, std::ssize(tokens) - starts.back());
      starts.push_back(std::ssize(tokens));
    }
  }

  int64_t rows() const { return std::ssize(starts) - 1; }
  std::span<const std::string_view> row(int64_t index) const {
    return {tokens.data() + starts[index], tokens.data() + starts[index + 1]};
  }

  text::Tokens tokens;
  Ints starts{0};
  int64_t widest = 0;
};

}  // namespace

Types SplitToSparse::infer(const Operands& in) const {
  expect_dtype(in[0], DType::string, "the input");
  expect_rank(in[0], 1, "the input");
  return {{DType::int64, Shape{Shape::free, 2}},
          {DType::string, Shape{Shape::free}},
          {DType::int64, Shape{2}}};
}

Tensors SplitToSparse::run(TensorSpan in) const {
  const SplitTexts split(in[0], splitter);
  Tensor indices(DType::int64, {std::ssize(split.tokens), 2});
  Tensor tokens(DType::string, {std::ssize(split.tokens)});
  std::string* next_token = tokens.values<std::string>().data();
  // Appending to an empty string is quicker than assigning, which allows for overlap.
  for (const std::string_view token : split.tokens) next_token++->append(token);
  int64_t* next = indices.values<int64_t>().data();
  for (int64_t row = 0; row < split.rows(); ++row) {
    for (int64_t column = 0; column < std::ssize(split.row(row)); ++column) {
      *next++ = row;
      *next++ = column;
    }
  }
  return {indices, tokens, Tensor::of<int64_t>({2}, {split.rows(), split.widest})};
}

Types SplitToPadded::infer(const Operands& in) const {
  Type tokens = for_each_string(in, DType::string)[0];
  if (tokens.shape) tokens.shape->push_back(Shape::free);
  return {tokens, {DType::int64, in[0].shape}};
}

Tensors SplitToPadded::run(TensorSpan in) const {
  const SplitTexts split(in[0], splitter);
  const bool marks = marks_ends && split.widest > 0;
  Shape shape = in[0].shape();
  shape.push_back(split.widest + (marks ? 2 : 0));
  Tensor tokens(DType::string, shape), counts(DType::int64, in[0].shape());
  TextMeter().add(checked_multiply(tokens.count(), std::ssize(padding)));
  std::string* next = tokens.values<std::string>().data();
  for (int64_t row = 0; int64_t & count : counts.values<int64_t>()) {
    count = std::ssize(split.row(row));
    if (marks) *next++ = "\x02";
    next = std::ranges::copy(split.row(row++), next).out;
    if (marks) *next++ = "\x03";
    next = std::fill_n(next, split.widest - count, padding);
  }
  return {tokens, counts};
}

Types DecodeCharacters::infer(const Operands& in) const {
  expect_dtype(in[0], DType::string, "the input");
  const Shape vector{Shape::free};
  return {{DType::int64, vector}, {DType::int32, vector}, {DType::int64, vector}};
}

Tensors DecodeCharacters::run(TensorSpan in) const {
  Ints splits{0}, offsets;
  std::vector<int32_t> codes;
  for (const std::string& whole : strings_of(in[0])) {
    for (std::string_view rest = whole; !rest.empty();) {
      offsets.push_back(rest.data() - whole.data());
      const int32_t code = text::take_character(rest);
      codes.push_back(code < ' ' ? for_controls.value_or(code) : code);
    }
    splits.push_back(std::ssize(codes));
  }
  return {integer_tensor(splits), Tensor::of<int32_t>({std::ssize(codes)}, codes),
          integer_tensor(offsets)};
}

Types EncodeCharacters::infer(const Operands& in) const {
  expect_dtype(in[0], DType::int32, "the input");
  expect_indices(in[1]);
  return {{DType::string, Shape{Shape::free}}};
}

Tensors EncodeCharacters::run(TensorSpan in) const {
  const std::span codes = in[0].values<int32_t>();
  const Ints splits = text::checked_splits(in[1], in[0].count());
  Strings texts(splits.size() - 1);
  for (size_t row = 0; row < texts.size(); ++row) {
    for (int32_t code : codes.subspan(splits[row], splits[row + 1] - splits[row])) {
      if (!text::is_character(code)) code = for_others.value_or(code);
      if (!text::is_character(code)) misuse("row {} holds {}, which is no character", row, code);
      text::append_character(texts[row], code);
    }
  }
  return {string_tensor(std::move(texts))};
}

}  // namespace forerun::op
