#include "cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cstdlib>
#include <cwchar>

namespace forerun::cli {
namespace {

struct Character {
  size_t bytes;
  int columns;  // Negative if it must not be printed.
};

Character first_character(std::string_view text) {
  if (text[0] >= ' ' && text[0] <= '~') return {1, 1};
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t usual = uselocale(utf8);
  wchar_t code = 0;
  mbstate_t state{};
  const size_t bytes = std::mbrtowc(&code, text.data(), text.size(), &state);
  const int columns = wcwidth(code);
  uselocale(usual);
  const bool turns_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  if (bytes == 0 || bytes > text.size() || columns < 0 || turns_text) return {1, -1};
  return {bytes, columns};
}

std::string escaped(std::string_view text, bool keep_line_breaks) {
  std::string result;
  while (!text.empty()) {
    const Character next = first_character(text);
    if (next.columns >= 0 || (keep_line_breaks && text[0] == '\n')) {
      result += text.substr(0, next.bytes);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    }
    text.remove_prefix(next.bytes);
  }
  return result;
}

size_t width_of(std::string_view printable_text) {
  size_t width = 0;
  while (!printable_text.empty()) {
    const Character next = first_character(printable_text);
    width += next.columns;
    printable_text.remove_prefix(next.bytes);
  }
  return width;
}

bool is_terminal(FILE* stream) {
  const char* kind = std::getenv("TERM");
  return isatty(fileno(stream)) != 0 && !(kind && std::string_view(kind) == "dumb");
}

}  // namespace

std::string printable(std::string_view text) { return escaped(text, false); }

std::string printable_lines(std::string_view text) { return escaped(text, true); }

std::string styled(const std::string& text, Style style, FILE* stream) {
  static constexpr std::array codes = {"", "1", "32", "1;31"};
  if (style == Style::plain || !is_terminal(stream) || std::getenv("NO_COLOR")) return text;
  return fmt::format("\033[{}m{}\033[0m", codes[static_cast<size_t>(style)], text);
}

std::string type_text(const TensorInfo& tensor) {
  std::string text = fmt::format("{} {}", to_string(tensor.dtype),
                                 tensor.shape ? to_string(*tensor.shape) : "of any rank");
  if (const auto& given = tensor.quantization) {
    text += fmt::format(", scale {:.6g}, zero point {}", given->scale, given->zero_point);
  }
  return text;
}

std::string count_text(double count) {
  static constexpr std::array units = {"", " k", " M", " G", " T"};
  size_t unit = 0;
  for (; count >= 999.5 && unit + 1 < units.size(); ++unit) count /= 1000;
  return fmt::format("{:.3g}{}", count, units[unit]);
}

void Table::add(std::vector<std::string> cells, Style style) {
  for (std::string& cell : cells) cell = printable(cell);
  cells.resize(alignments_.size());
  rows_.push_back({std::move(cells), style});
}

void Table::print() const {
  // One very long name does not push every row's other columns off the screen.
  constexpr size_t widest = 60;
  std::vector<size_t> widths(alignments_.size());
  for (const Row& row : rows_) {
    for (size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], std::min(width_of(row.cells[column]), widest));
    }
  }
  for (const Row& row : rows_) {
    std::string line;
    for (size_t column = 0; column < widths.size(); ++column) {
      const std::string& cell = row.cells[column];
      const std::string gap(widths[column] - std::min(width_of(cell), widths[column]), ' ');
      line += (alignments_[column] == 'l' ? cell + gap : gap + cell) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", styled(line, row.style));
  }
}

ProgressBar::ProgressBar(int64_t total)
    : total_(total), enabled_(total > 1 && is_terminal(stderr)) {}

void ProgressBar::show(int64_t done) {
  if (!enabled_ || done * 100 / total_ == shown_percent_) return;
  shown_percent_ = done * 100 / total_;
  std::fflush(stdout);
  fmt::print(stderr, "\r[{:25}] {} of {}", std::string(shown_percent_ / 4, '#'), done, total_);
}

void ProgressBar::hide() {
  if (shown_percent_ >= 0) std::fputs("\r\033[K", stderr);
  shown_percent_ = -1;
}

}  // namespace forerun::cli
