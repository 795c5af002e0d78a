#include "cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace forerun::cli {
namespace {

// One very long name does not push every row's other columns off the screen.
constexpr size_t widest = 60;

bool is_terminal(FILE* stream) {
  const char* kind = std::getenv("TERM");
  return isatty(fileno(stream)) != 0 && !(kind && std::string_view(kind) == "dumb");
}

void print_message(std::string_view message, Style style) {
  std::fflush(stdout);
  std::fputs((styled("forerun:", style, stderr) + " " + printable(message) + "\n").c_str(), stderr);
}

}  // namespace

void print_note(std::string_view message) { print_message(message, Style::heading); }

void print_fault(std::string_view message) { print_message(message, Style::bad); }

std::string styled(const std::string& text, Style style, FILE* stream) {
  static constexpr std::array codes = {"", "1", "32", "1;31"};
  if (style == Style::plain || !is_terminal(stream) || std::getenv("NO_COLOR")) return text;
  return fmt::format("\033[{}m{}\033[0m", codes[static_cast<size_t>(style)], text);
}

std::string short_name(const std::string& name) {
  // TFLite joins the names of all the layers that it fused with semicolons.
  const size_t end = name.find(';');
  return end == std::string::npos || name.size() <= widest ? name : name.substr(0, end) + ";...";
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
  cells.resize(alignments_.size());
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back({std::move(cells), style});
}

void Table::print() const {
  std::vector<size_t> widths(alignments_.size());
  for (const Row& row : rows_) {
    for (size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], std::min(printed_width(row.cells[column]), widest));
    }
  }
  for (const Row& row : rows_) {
    std::string line;
    for (size_t column = 0; column < widths.size(); ++column) {
      const std::string& cell = row.cells[column];
      const std::string gap(widths[column] - std::min(printed_width(cell), widths[column]), ' ');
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
