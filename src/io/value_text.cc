#include "io/value_text.h"

#include <fmt/core.h>
#include <utf8.h>

#include <array>
#include <charconv>

namespace forerun::io {
namespace {

template <class T>
void for_each_number(const Tensor& tensor, FunctionRef<void(std::string_view)> take) {
  const Tensor numbers = tensor.cast(dtype_of<T>).contiguous();
  std::array<char, 32> digits{};
  for (const T number : numbers.values<T>()) {
    take({digits.begin(), std::to_chars(digits.begin(), digits.end(), number).ptr});
  }
}

std::string_view json_number(std::string_view text) {
  if (text.ends_with("nan")) return R"("NaN")";
  if (text.ends_with("inf")) return text[0] == '-' ? R"("-Infinity")" : R"("Infinity")";
  return text;
}

}  // namespace

void for_each_text(const Tensor& tensor, FunctionRef<void(std::string_view)> take) {
  const Tensor dense = tensor.contiguous();
  switch (dtype_kind(dense.dtype())) {
    case DTypeKind::string:
      for (const std::string& text : dense.values<std::string>()) take(text);
      break;
    case DTypeKind::boolean:
      for (const bool truth : dense.values<bool>()) take(truth ? "true" : "false");
      break;
    case DTypeKind::unsigned_integer: for_each_number<uint64_t>(dense, take); break;
    case DTypeKind::signed_integer: for_each_number<int64_t>(dense, take); break;
    case DTypeKind::floating:
      (dense.dtype() == DType::float64 ? for_each_number<double> : for_each_number<float>)(dense,
                                                                                           take);
  }
}

std::string json_string(std::string_view text) {
  std::string valid;
  // The spaces let a character that is cut off at the end be replaced as any other.
  const std::string padded = std::string(text) + "   ";
  utf8::replace_invalid(padded.begin(), padded.end(), std::back_inserter(valid));
  std::u16string units;
  utf8::utf8to16(valid.begin(), valid.end() - 3, std::back_inserter(units));
  std::string json = "\"";
  for (const char16_t unit : units) {
    if (unit == '"' || unit == '\\') json += '\\';
    if (unit >= ' ' && unit <= '~') {
      json += static_cast<char>(unit);
    } else {
      json += fmt::format("\\u{:04x}", static_cast<unsigned>(unit));
    }
  }
  return json + '"';
}

void append_json(std::string& json, const Tensor& tensor, Nesting nesting) {
  const bool is_list = nesting == Nesting::flat || tensor.rank() > 0;
  if (is_list) json += '[';
  if (nesting == Nesting::by_axis && tensor.rank() > 1) {
    for (int64_t index = 0; index < tensor.shape()[0]; ++index) {
      append_json(json, tensor.batch(index).squeeze({0}), nesting);
      json += ',';
    }
  } else {
    const bool is_text = tensor.dtype() == DType::string;
    for_each_text(tensor, [&](std::string_view text) {
      json += is_text ? std::string_view(json_string(text)) : json_number(text);
      json += ',';
    });
  }
  if (json.back() == ',') json.pop_back();
  if (is_list) json += ']';
}

}  // namespace forerun::io
