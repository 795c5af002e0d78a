#include "forerun/dtype.h"

#include <bit>

namespace forerun {

#ifdef __aarch64__
using NativeHalf = __fp16;
#else
using NativeHalf = _Float16;
#endif

Half::Half(float value) : bits(std::bit_cast<uint16_t>(static_cast<NativeHalf>(value))) {}

Half::operator float() const { return static_cast<float>(std::bit_cast<NativeHalf>(bits)); }

std::string_view to_string(DType type) {
  constexpr std::string_view names[] = {"float16", "float32", "float64", "int8",
                                        "int16",   "int32",   "int64",   "uint8",
                                        "uint16",  "uint32",  "uint64",  "bool"};
  return names[static_cast<size_t>(type)];
}

}  // namespace forerun
