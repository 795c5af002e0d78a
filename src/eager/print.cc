#include "forerun/tensor/print.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ostream>
#include <vector>

#include "core/tensor/operands.h"
#include "core/visit_dtype.h"
#include "forerun/text.h"
#include "kernels/movement/tensor_copies.h"

namespace forerun {
namespace {

constexpr int64_t most_shown = 1000;
constexpr int64_t edge_items = 3;
constexpr size_t line_width = 75;
constexpr int most_decimals = 8;

using Words = std::vector<std::string>;

// Whether the middle of an axis is left out.
bool is_cut(const Tensor& tensor, int axis) {
  return tensor.count() > most_shown && tensor.shape()[axis] > 2 * edge_items;
}

template <class T>
void collect(const Tensor& tensor, int axis, const T* at, std::vector<T>& shown) {
  if (axis == tensor.rank()) return shown.push_back(*at);
  const int64_t extent = tensor.shape()[axis];
  for (int64_t index = 0; index < extent; ++index) {
    if (index == edge_items && is_cut(tensor, axis)) index = extent - edge_items;
    collect(tensor, axis + 1, at + index * tensor.strides()[axis], shown);
  }
}

// A float as "whole.decimals" and an exponent, which may be empty.
struct Digits {
  std::string whole;
  std::string decimals;
  std::string exponent;
};

Digits digits_of(double value, int decimals, bool scientific) {
  const std::string text = scientific ? fmt::format("{:#.{}e}", value, decimals)
                                      : fmt::format("{:#.{}f}", value, decimals);
  const size_t point = text.find('.');
  const size_t end = std::min(text.find('e'), text.size());
  return {text.substr(0, point), text.substr(point + 1, end - point - 1), text.substr(end)};
}

// The fewest decimals that tell the value from its neighbours in `dtype`, up to a limit.
Digits shortest_digits(double value, DType dtype, bool scientific) {
  for (int decimals = 0;; ++decimals) {
    Digits digits = digits_of(value, decimals, scientific);
    const std::string text = digits.whole + "." + digits.decimals + digits.exponent;
    double read = 0;
    std::from_chars(text.data(), text.data() + text.size(), read);
    if (dtype != DType::float64) read = static_cast<float>(read);
    if (dtype == DType::float16) read = Half(static_cast<float>(read));
    if (dtype == DType::bfloat16) read = BFloat16(static_cast<float>(read));
    if (read == value || decimals == most_decimals) {
      digits.decimals.erase(digits.decimals.find_last_not_of('0') + 1);
      return digits;
    }
  }
}

bool needs_exponents(const std::vector<double>& values, DType dtype) {
  double least = HUGE_VAL;
  double most = 0;
  for (const double value : values) {
    if (value == 0 || !std::isfinite(value)) continue;
    least = std::min(least, std::abs(value));
    most = std::max(most, std::abs(value));
  }
  const double large = is_short_float(dtype) ? 1e3 : dtype == DType::float32 ? 1e6 : 1e8;
  return most >= large || least < 1e-4 || most / least > 1e3;
}

// With their points in one column.
Words float_words(const std::vector<double>& values, DType dtype) {
  const bool scientific = needs_exponents(values, dtype);
  size_t decimals = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    decimals = std::max(decimals, shortest_digits(value, dtype, scientific).decimals.size());
  }
  Words words;
  for (const double value : values) {
    if (!std::isfinite(value)) {
      words.emplace_back(std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
      continue;
    }
    Digits digits = scientific ? digits_of(value, static_cast<int>(decimals), true)
                               : shortest_digits(value, dtype, false);
    digits.decimals.resize(decimals, ' ');
    words.push_back(digits.whole + "." + digits.decimals + digits.exponent);
  }
  return words;
}

Words quoted_words(const Tensor& tensor) {
  Words words;
  collect(tensor, 0, static_cast<const std::string*>(tensor.data()), words);
  for (std::string& word : words) word = fmt::format("'{}'", printable(word));
  return words;
}

// The elements that are shown. Numbers are all of one width.
Words words_of(const Tensor& tensor) {
  if (tensor.dtype() == DType::string) return quoted_words(tensor);
  Words words = visit_dtype(tensor.dtype(), [&]<class T>(T) {
    std::vector<T> shown;
    collect(tensor, 0, static_cast<const T*>(tensor.data()), shown);
    Words texts;
    if constexpr (is_float(dtype_of<T>)) {
      texts = float_words({shown.begin(), shown.end()}, tensor.dtype());
    } else if constexpr (std::is_same_v<T, bool>) {
      for (const bool value : shown)
        texts.emplace_back(!value ? "False" : tensor.rank() > 0 ? " True" : "True");
    } else {
      for (const T value : shown) texts.push_back(std::to_string(value));
    }
    return texts;
  });
  size_t width = 0;
  for (const std::string& word : words) width = std::max(width, word.size());
  for (std::string& word : words) word.insert(0, width - word.size(), ' ');
  return words;
}

// Sets words in nested brackets.
class Page {
 public:
  explicit Page(const Tensor& tensor) : tensor_(tensor), words_(words_of(tensor)) { write(0); }

  const std::string& text() const { return text_; }

 private:
  void write(int axis) {
    if (axis == tensor_.rank()) {
      text_ += words_[next_++];
      return;
    }
    const bool cut = is_cut(tensor_, axis);
    text_ += '[';
    for (int64_t item = 0; item < (cut ? 2 * edge_items + 1 : tensor_.shape()[axis]); ++item) {
      const bool gap = cut && item == edge_items;
      if (item > 0) separate(axis, gap ? 3 : words_[next_].size());
      if (gap) {
        text_ += "...";
      } else {
        write(axis + 1);
      }
    }
    text_ += ']';
  }

  // Goes on to the next item of an axis. On the last axis that is a word of `size` characters.
  void separate(int axis, size_t size) {
    const size_t inner_axes = tensor_.rank() - axis - 1;
    const size_t column = text_.size() - (text_.rfind('\n') + 1);
    if (inner_axes == 0 && column + 1 + size + tensor_.rank() <= line_width) {
      text_ += ' ';
      return;
    }
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_ += std::string(std::max<size_t>(inner_axes, 1), '\n') + std::string(axis + 1, ' ');
  }

  const Tensor& tensor_;
  Words words_;
  size_t next_ = 0;
  std::string text_;
};

}  // namespace

std::string to_string(const Tensor& tensor) {
  if (!tensor.allocated())
    return fmt::format("<{} {}, not allocated>", tensor.dtype(), tensor.shape());
  return tensor.count() == 0 ? "[]" : Page(kernels::with_plain_truths(tensor, Workers())).text();
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << to_string(tensor);
}

}  // namespace forerun
