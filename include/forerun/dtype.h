// The number types that a tensor can hold.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "forerun/export.h"

namespace forerun {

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
};

// An IEEE 754 half-precision number. It is a storage type: arithmetic goes through float.
struct FORERUN_API Half {
  uint16_t bits;

  Half() = default;
  explicit Half(float value);  // Rounds to the nearest, ties to even.
  operator float() const;      // NOLINT(google-explicit-constructor): widening is exact.
};

constexpr bool is_float(DType type) { return type <= DType::float64; }
constexpr bool is_integer(DType type) { return type >= DType::int8 && type <= DType::uint64; }
constexpr bool is_unsigned(DType type) { return type >= DType::uint8 && type <= DType::uint64; }

// The bytes in one element.
constexpr size_t size_of(DType type) {
  constexpr uint8_t sizes[] = {2, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 1};
  return sizes[static_cast<size_t>(type)];
}

// NumPy's name for the type: "float32", "bool".
FORERUN_API std::string_view to_string(DType type);

// A C++ type that a tensor can hold.
template <class T>
concept Element = std::is_same_v<std::remove_const_t<T>, Half> ||
    (std::is_arithmetic_v<T> && sizeof(T) <= 8);

template <Element T>
inline constexpr DType dtype_of = [] {
  constexpr int width = sizeof(T) == 8 ? 3 : sizeof(T) / 2;  // log2 of the size
  if (std::is_same_v<std::remove_const_t<T>, bool>) return DType::boolean;
  if (!std::is_integral_v<T>) return static_cast<DType>(width - 1);
  return static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? DType::int8 : DType::uint8) +
                            width);
}();

}  // namespace forerun
