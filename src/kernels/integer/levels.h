// How the integer kernels see 8-bit tensors.
//
// They compute on levels from 0 to 255. An unsigned byte is its own level, and a signed one's is
// 128 more, which is the same bits with the top one flipped. So one kernel serves both types.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/function.h"
#include "forerun/dtype.h"

namespace forerun::kernels {

constexpr bool is_byte(DType dtype) { return dtype == DType::int8 || dtype == DType::uint8; }

// The bits in which an element of the type differs from its level.
constexpr uint8_t flip_of(DType dtype) { return dtype == DType::int8 ? 0x80 : 0; }

// A level stands for the real number scale * (level - zero).
struct QuantParams {
  float scale = 1;
  uint8_t zero = 0;

  bool operator==(const QuantParams&) const = default;
};

// The levels of a result, which an activation may hold within a part of their range.
struct ResultQuantParams : QuantParams {
  uint8_t lowest = 0;
  uint8_t highest = 255;
};

// One for all channels, which are the last axis, or one for each.
template <class T>
struct ByChannel : std::vector<T> {
  using std::vector<T>::vector;
  const T& of(int64_t channel) const { return (*this)[this->size() > 1 ? channel : 0]; }
};

// How the real results of a layer become levels.
struct Rounding {
  ByChannel<ResultQuantParams> levels;
  Function activation;

  // Whether the sums can be scaled straight to steps, as the channels differ only in their scales.
  // Otherwise they are rounded late: as floats, while those are in the L1 cache.
  bool is_direct() const;

  // What late rounding takes of a channel: the steps for each unit, the bounds of the steps, and
  // the bits of the zero as an int32.
  static constexpr int late_fields = 4;
  std::array<float, late_fields> late_numbers(int64_t channel) const;
};

// A bias as a whole number of the units of a sum, which is how files store it and which adds
// without rounding. Any other is left as a real number.
struct SplitBias {
  static constexpr float most_units = 1 << 22;
  SplitBias(float bias, float unit);

  int32_t units = 0;
  float rest = 0;
};

// Whether sum * scale + bias stays within int32, for any sum of `depth` products and a split bias.
bool may_round(int64_t depth, float scale, float bias);

// The sum of two tensors in fixed point, to the bit as XNNPACK has it. For levels a and b it lies
//   (a * a_gain + b * b_gain + offset) >> shift
// steps above the result's zero, so that ties go up.
struct FixedSum {
  // None where the scales lie too far apart. That of b is negative in a difference.
  static std::optional<FixedSum> of(const QuantParams& a, const QuantParams& b, float result_scale);

  int32_t a_gain, b_gain, offset;
  int shift;
};

}  // namespace forerun::kernels
