// The types that a tensor can hold.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "forerun/export.h"

namespace forerun {

// The values are those of forerun/extension.h, so a new type goes at the end.
enum class DType : uint8_t {
  float16,
  float32,
  float64,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  boolean,
  bfloat16,
  string,  // Each element is a `std::string`.
};

// An IEEE 754 half-precision number. It is a storage type: arithmetic goes through float.
struct FORERUN_API Half {
  uint16_t bits;

  Half() = default;
  explicit Half(float value);  // Rounds to the nearest, ties to even.
  operator float() const;      // NOLINT(google-explicit-constructor): widening is exact.
};

// The upper half of a float. It is a storage type too.
struct FORERUN_API BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  explicit BFloat16(float value);  // Rounds to the nearest, ties to even.
  operator float() const {         // NOLINT(google-explicit-constructor): widening is exact.
    return std::bit_cast<float>(uint32_t{bits} << 16);
  }
};

enum class DTypeKind : uint8_t { boolean, unsigned_integer, signed_integer, floating, string };

struct DTypeTraits {
  std::string_view name;
  DTypeKind kind;
  uint8_t size;
};

inline constexpr DTypeTraits dtype_traits[] = {
    {"float16", DTypeKind::floating, 2},        {"float32", DTypeKind::floating, 4},
    {"float64", DTypeKind::floating, 8},        {"int8", DTypeKind::signed_integer, 1},
    {"int16", DTypeKind::signed_integer, 2},    {"int32", DTypeKind::signed_integer, 4},
    {"int64", DTypeKind::signed_integer, 8},    {"uint8", DTypeKind::unsigned_integer, 1},
    {"uint16", DTypeKind::unsigned_integer, 2}, {"uint32", DTypeKind::unsigned_integer, 4},
    {"uint64", DTypeKind::unsigned_integer, 8}, {"bool", DTypeKind::boolean, 1},
    {"bfloat16", DTypeKind::floating, 2},       {"string", DTypeKind::string, sizeof(std::string)},
};

constexpr DTypeKind dtype_kind(DType type) { return dtype_traits[static_cast<size_t>(type)].kind; }
// The bytes in one element.
constexpr size_t size_of(DType type) { return dtype_traits[static_cast<size_t>(type)].size; }
// NumPy's name for a number type: "float32", "bool".
constexpr std::string_view to_string(DType type) {
  return dtype_traits[static_cast<size_t>(type)].name;
}

constexpr bool is_float(DType type) { return dtype_kind(type) == DTypeKind::floating; }
constexpr bool is_unsigned(DType type) { return dtype_kind(type) == DTypeKind::unsigned_integer; }
constexpr bool is_integer(DType type) {
  return is_unsigned(type) || dtype_kind(type) == DTypeKind::signed_integer;
}
// Whether it is float16 or bfloat16, which are computed in float32.
constexpr bool is_short_float(DType type) { return is_float(type) && size_of(type) == 2; }

template <class T>
concept ShortFloat = std::is_same_v<std::remove_const_t<T>, Half> ||
    std::is_same_v<std::remove_const_t<T>, BFloat16>;

// A C++ type that holds a number or a truth value.
template <class T>
concept Number = ShortFloat<T> ||(std::is_arithmetic_v<T> && sizeof(T) <= 8);

// A C++ type that a tensor can hold.
template <class T>
concept Element = Number<T> || std::is_same_v<std::remove_const_t<T>, std::string>;

template <Element T>
inline constexpr DType dtype_of = [] {
  using Plain = std::remove_const_t<T>;
  if (std::is_same_v<Plain, BFloat16>) return DType::bfloat16;
  const DTypeKind kind = !Number<Plain>                ? DTypeKind::string
                         : std::is_same_v<Plain, bool> ? DTypeKind::boolean
                         : !std::is_integral_v<Plain>  ? DTypeKind::floating
                         : std::is_signed_v<Plain>     ? DTypeKind::signed_integer
                                                       : DTypeKind::unsigned_integer;
  size_t code = 0;
  while (dtype_traits[code].kind != kind || dtype_traits[code].size != sizeof(T)) ++code;
  return static_cast<DType>(code);
}();

}  // namespace forerun
