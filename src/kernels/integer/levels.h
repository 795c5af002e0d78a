// How the integer kernels see 8-bit tensors.
//
// They compute on levels from 0 to 255. An unsigned byte is its own level, and a signed one's is
// 128 more, which is the same bits with the top one flipped. So one kernel serves both types.
#pragma once

#include <cstdint>

#include "forerun/dtype.h"

namespace forerun::kernels {

constexpr bool is_byte(DType dtype) { return dtype == DType::int8 || dtype == DType::uint8; }

// The bits in which an element of the type differs from its level.
constexpr uint8_t flip_of(DType dtype) { return dtype == DType::int8 ? 0x80 : 0; }

// A level stands for the real number scale * (level - zero).
struct Levels {
  float scale = 1;
  uint8_t zero = 0;

  bool operator==(const Levels&) const = default;
};

// The levels of a result, which an activation may hold within a part of their range.
struct ResultLevels : Levels {
  uint8_t lowest = 0;
  uint8_t highest = 255;
};

}  // namespace forerun::kernels
