// Throws `Error` with a formatted message, and lets {fmt} print Forerun's own types.
#pragma once

#include <fmt/core.h>

#include <string>

#include "forerun/error.h"

namespace forerun {

[[noreturn]] void throw_error(Error::Kind kind, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(Error::Kind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw_error(kind, format, fmt::make_format_args(args...));
}

// The caller is at fault.
template <class... Args>
[[noreturn]] void misuse(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(Error::Kind::usage, format, fmt::make_format_args(args...));
}

// The model is at fault.
template <class... Args>
[[noreturn]] void invalid(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(Error::Kind::invalid_model, format, fmt::make_format_args(args...));
}

// The model is valid, and Forerun lacks what it needs.
template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(Error::Kind::unsupported, format, fmt::make_format_args(args...));
}

// A type of ours that has a `to_string`.
template <class T>
concept Printable = requires(const T& value) {
  to_string(value);
};

}  // namespace forerun

template <forerun::Printable T>
struct fmt::formatter<T> {
  constexpr auto parse(format_parse_context& context) { return context.begin(); }
  auto format(const T& value, format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};
