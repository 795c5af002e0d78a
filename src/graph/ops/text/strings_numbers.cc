// Numbers to and from text. Neither depends on the process's locale.
#include <charconv>
#include <cmath>

#include "core/strings.h"
#include "core/visit_dtype.h"
#include "graph/ops/checks.h"
#include "graph/ops/text/strings.h"

namespace forerun::op {
namespace {

template <class T>
std::optional<T> parse(std::string_view text, bool cuts_fractions) {
  text = without_blanks(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const char *const start = text.begin(), *const end = text.end();
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    T number = 0;
    const auto [stop, error] = std::from_chars(start, end, number);
    const std::string_view rest(stop, end);
    const bool is_fraction =
        rest.starts_with('.') && rest.find_first_not_of("0123456789", 1) == std::string_view::npos;
    if (error == std::errc() && (rest.empty() || (cuts_fractions && is_fraction))) return number;
  } else {
    // The widest type, so that what is out of the result's range becomes 0 or infinite.
    long double number = 0;
    const auto [stop, error] = std::from_chars(start, end, number);
    using Narrower = std::conditional_t<ShortFloat<T>, float, T>;
    if (error == std::errc() && stop == end) return T(static_cast<Narrower>(number));
  }
  return std::nullopt;
}

}  // namespace

Types ParseNumbers::infer(const Operands& in) const {
  expect_dtype(in[0], DType::string, "the input");
  if (to == DType::string) invalid("the result is to be strings, expected a number type");
  return {{to, in[0].shape}};
}

Tensors ParseNumbers::run(TensorSpan in) const {
  return {visit_dtype(to, [&]<class T>(T) {
    return map_strings(in[0], [&](const std::string& text) {
      if (const std::optional<T> number = parse<T>(text, cuts_fractions)) return *number;
      misuse("{} is {}, which is not a number that {} can hold",
             element_place(in[0].shape(), &text - strings_of(in[0]).data()), quoted_text(text), to);
    });
  })};
}

Types FormatNumbers::infer(const Operands& in) const {
  constexpr int widest = 1024;
  if (in[0].dtype == DType::string) invalid("the input is strings, expected numbers");
  if (width < 0 || width > widest || precision < 0 || precision > widest) {
    unsupported("the width is {} and the precision {}, expected 0 to {}", width, precision, widest);
  }
  if (flags.size() > 1 || flags.find_first_not_of(" +-0#") != std::string::npos) {
    invalid("the fill is {}, expected a flag of printf", quoted_text(flags));
  }
  return {{DType::string, in[0].shape}};
}

Tensors FormatNumbers::run(TensorSpan in) const {
  Tensor result(DType::string, in[0].shape());
  std::string format = "{:" + (flags == "-" ? "<" : flags);
  if (width > 0) format += std::to_string(width);
  format += is_float(in[0].dtype()) ? fmt::format(".{}{}}}", precision, conversion) : "}";
  std::string* next = result.values<std::string>().data();
  visit_dtype(in[0].dtype(), [&]<class T>(T) {
    for (const T element : in[0].values<T>()) {
      if constexpr (std::is_same_v<T, bool>) {
        *next++ = lower_case_words ? (element ? "true" : "false") : (element ? "1" : "0");
      } else if constexpr (std::is_integral_v<T>) {
        *next++ = format == "{:}" ? std::to_string(+element)
                                  : fmt::format(fmt::runtime(format), +element);
      } else if (const double number = element; lower_case_words || std::isfinite(number)) {
        *next++ = fmt::format(fmt::runtime(format), number);
      } else {
        *next++ = std::isnan(number) ? "NaN" : number < 0 ? "-INF" : "INF";
      }
    }
  });
  return {result};
}

}  // namespace forerun::op
