// Turns a `DType` known at run time into a C++ type.
#pragma once

#include <cstdint>

#include "core/fail.h"
#include "forerun/dtype.h"

namespace forerun {

// Calls `visitor` with a zero of the element type: visit_dtype(type, [&]<class T>(T) { ... }).
template <class Visitor>
decltype(auto) visit_dtype(DType type, Visitor&& visitor) {
  switch (type) {
    case DType::float16: return visitor(Half{});
    case DType::float32: return visitor(float{});
    case DType::float64: return visitor(double{});
    case DType::int8: return visitor(int8_t{});
    case DType::int16: return visitor(int16_t{});
    case DType::int32: return visitor(int32_t{});
    case DType::int64: return visitor(int64_t{});
    case DType::uint8: return visitor(uint8_t{});
    case DType::uint16: return visitor(uint16_t{});
    case DType::uint32: return visitor(uint32_t{});
    case DType::uint64: return visitor(uint64_t{});
    case DType::bfloat16: return visitor(BFloat16{});
    case DType::string: unsupported("this takes numbers, and was given strings");
    case DType::boolean: break;
  }
  return visitor(bool{});
}

}  // namespace forerun
