// A model's regular expression, in the syntax of RE2, which TensorFlow and ONNX Runtime both use.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace forerun::text {

// For each byte, whether it is in the set.
using ByteSet = std::array<bool, 256>;
ByteSet byte_set(std::string_view members);
std::string without_bytes(std::string text, const ByteSet& dropped);

class Pattern {
 public:
  // Which of the matches that start at one place counts: the first, as in Perl, or the longest.
  enum Choice : uint8_t { first, longest };

  explicit Pattern(const std::string& expression, Choice choice = first);

  bool matches_all_of(std::string_view text) const;

  // Throws unless `replace` can take this: \0 to \9 stand for groups, and \\ for a backslash.
  void check_replacement(const std::string& replacement) const;
  std::string replace(std::string_view text, const std::string& replacement, bool everywhere) const;

  // The searches in one text. Each takes linear time, but some expressions read to the end of the
  // text for every short match. So together they have a time in proportion to the text, hundreds of
  // times what they usually need, and throw a limit error past that.
  class Search {
   public:
    Search(const Pattern& pattern, std::string_view text) : pattern_(pattern), text_(text) {}

    // The first match that starts at `offset` or later. The text before that is its context.
    std::optional<std::string_view> find(size_t offset);

   private:
    friend class Pattern;
    void check_time();

    const Pattern& pattern_;
    std::string_view text_;
    int64_t count_ = 0;
    double started_ms_ = 0;
  };

 private:
  std::shared_ptr<const re2::RE2> compiled_;
  // Most expressions are a class of ASCII characters, alone or with a "+", and need no automaton.
  std::optional<ByteSet> members_;
  bool repeats_ = false;
};

}  // namespace forerun::text
