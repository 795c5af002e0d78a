#include "text/pattern.h"

#include <re2/re2.h>

#include <algorithm>
#include <ctime>

#include "core/fail.h"
#include "core/strings.h"
#include "text/unicode.h"

namespace forerun::text {
namespace {

// Whether a valid expression is one class that lists ASCII characters and ranges of them.
bool is_plain_class(std::string_view expression) {
  if (!expression.starts_with('[') || expression.starts_with("[^")) return false;
  if (expression.find("[:") != std::string_view::npos) return false;
  for (size_t index = 1; index < expression.size(); ++index) {
    const auto byte = static_cast<uint8_t>(expression[index]);
    if (byte >= 0x80) return false;
    if (byte == ']') return index + 1 == expression.size();
    // A letter or a digit after a backslash names other characters.
    if (byte == '\\' && std::isalnum(static_cast<uint8_t>(expression[++index])) != 0) return false;
  }
  return false;
}

// The time that this thread has computed, which a busy machine does not stretch.
double thread_ms() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e3 + static_cast<double>(now.tv_nsec) * 1e-6;
}

re2::StringPiece piece(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace

ByteSet byte_set(std::string_view members) {
  ByteSet set{};
  for (const char byte : members) set[static_cast<uint8_t>(byte)] = true;
  return set;
}

std::string without_bytes(std::string text, const ByteSet& dropped) {
  char* next = text.data();
  for (const char byte : std::string_view(text)) {
    *next = byte;
    next += dropped[static_cast<uint8_t>(byte)] ? 0 : 1;
  }
  text.resize(next - text.data());
  return text;
}

Pattern::Pattern(const std::string& expression, Choice choice) {
  re2::RE2::Options options(re2::RE2::Quiet);
  options.set_longest_match(choice == longest);
  compiled_ = std::make_shared<const re2::RE2>(expression, options);
  if (!compiled_->ok()) {
    invalid("the regular expression {} is not one that RE2 takes: {}", quoted_text(expression),
            quoted_text(compiled_->error()));
  }
  repeats_ = expression.ends_with('+');
  if (!is_plain_class(std::string_view(expression).substr(0, expression.size() - repeats_))) return;
  members_.emplace();
  for (int byte = 0; byte < 0x80; ++byte) {
    (*members_)[byte] = matches_all_of(std::string(1, static_cast<char>(byte)));
  }
}

bool Pattern::matches_all_of(std::string_view text) const {
  return re2::RE2::FullMatch(piece(text), *compiled_);
}

void Pattern::check_replacement(const std::string& replacement) const {
  if (std::string error; !compiled_->CheckRewriteString(replacement, &error)) {
    invalid("the replacement {} does not fit: {}", quoted_text(replacement), error);
  }
}

std::string Pattern::replace(std::string_view text, const std::string& replacement,
                             bool everywhere) const {
  if (members_ && replacement.empty() && everywhere)
    return without_bytes(std::string(text), *members_);
  const int groups = re2::RE2::MaxSubmatch(replacement);
  std::string result;
  result.reserve(text.size());
  Search search(*this, text);
  TextMeter meter;
  size_t copied = 0, last_end = SIZE_MAX;
  for (size_t offset = 0; const std::optional<std::string_view> match = search.find(offset);) {
    const size_t start = match->data() - text.data();
    // An empty match right after another match does not count.
    if (match->empty() && start == last_end) {
      if (start == text.size()) break;
      offset = skip_characters(text, start);
      continue;
    }
    const size_t before = result.size();
    result.append(text, copied, start - copied);
    offset = copied = last_end = start + match->size();
    if (!replacement.empty()) {
      re2::StringPiece parts[10] = {piece(*match)};
      if (groups > 0) {
        compiled_->Match(piece(text), start, copied, re2::RE2::ANCHOR_BOTH, parts, groups + 1);
      }
      compiled_->Rewrite(&result, replacement, parts, groups + 1);
      meter.add(result.size() - before);
    }
    if (!everywhere) break;
  }
  return std::move(result.append(text, copied));
}

std::optional<std::string_view> Pattern::Search::find(size_t offset) {
  if (pattern_.members_) {
    const auto is_member = [&set = *pattern_.members_](uint8_t byte) { return set[byte]; };
    const auto* start = std::find_if(text_.begin() + offset, text_.end(), is_member);
    if (start == text_.end()) return std::nullopt;
    return std::string_view(
        start, pattern_.repeats_ ? std::find_if_not(start, text_.end(), is_member) : start + 1);
  }
  check_time();
  re2::StringPiece match;
  if (!pattern_.compiled_->Match(piece(text_), offset, text_.size(), re2::RE2::UNANCHORED, &match,
                                 1)) {
    return std::nullopt;
  }
  return std::string_view(match.data(), match.size());
}

void Pattern::Search::check_time() {
  constexpr int64_t searches_between_checks = 128;
  constexpr double least_ms = 1000, ms_per_byte = 0.004;
  if (++count_ % searches_between_checks != 0) return;
  if (count_ == searches_between_checks) started_ms_ = thread_ms();
  if (thread_ms() - started_ms_ < least_ms + ms_per_byte * static_cast<double>(text_.size()))
    return;
  fail(Error::Kind::limit,
       "the regular expression {} reads a text of {} bytes again for each match, which takes too "
       "long; give it shorter texts",
       quoted_text(pattern_.compiled_->pattern()), text_.size());
}

}  // namespace forerun::text
