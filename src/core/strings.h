// What the code that computes on tensors of strings shares.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "forerun/tensor.h"

namespace forerun {

using Strings = std::vector<std::string>;

Tensor string_tensor(const Shape& shape, Strings strings);
// The same, as a vector.
Tensor string_tensor(Strings strings);

inline std::span<const std::string> strings_of(const Tensor& x) { return x.values<std::string>(); }

// A tensor with the shape of the contiguous strings `x`, which holds `function` of each.
template <class Function>
Tensor map_strings(const Tensor& x, const Function& function) {
  using Result = std::invoke_result_t<Function, const std::string&>;
  Tensor result(dtype_of<Result>, x.shape());
  Result* next = result.values<Result>().data();
  for (const std::string& text : strings_of(x)) *next++ = function(text);
  return result;
}

// What C's isspace takes for a blank, and a text without those at its ends.
inline constexpr std::string_view ascii_blanks = " \t\n\v\f\r";
std::string_view without_blanks(std::string_view text);

// Where the element with this row-major index is, for a message: "row 3, column 0".
std::string element_place(const Shape& shape, int64_t index);
// A text in quotes for a message, cut short if it is long.
std::string quoted_text(std::string_view text);

// The characters of a string lie outside its tensor's storage. An op whose result can be much
// longer than its operands counts them here, which throws a limit error once they pass the memory
// limit.
class TextMeter {
 public:
  void add(size_t bytes) {
    total_ += bytes;
    if (total_ > checked_) check();
  }

 private:
  void check();

  size_t total_ = 0;
  size_t checked_ = size_t{1} << 20;
};

}  // namespace forerun
