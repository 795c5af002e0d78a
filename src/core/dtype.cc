#include "forerun/dtype.h"

#include <bit>
#include <cmath>

namespace forerun {

#ifdef __aarch64__
using NativeHalf = __fp16;
#else
using NativeHalf = _Float16;
#endif

Half::Half(float value) : bits(std::bit_cast<uint16_t>(static_cast<NativeHalf>(value))) {}

Half::operator float() const { return static_cast<float>(std::bit_cast<NativeHalf>(bits)); }

BFloat16::BFloat16(float value) {
  const auto word = std::bit_cast<uint32_t>(value);
  // Rounding could carry a NaN into an infinity, so a NaN is cut and made quiet.
  bits = static_cast<uint16_t>(std::isnan(value) ? (word >> 16) | 0x40
                                                 : (word + 0x7fff + ((word >> 16) & 1)) >> 16);
}

}  // namespace forerun
