// The memory that one run of an integer convolution works on.
#pragma once

#include <cstddef>
#include <cstdint>

namespace forerun::kernels {

struct IntegerOperands {
  const uint8_t* x;
  const uint8_t* residual;
  const uint8_t* x_zeros;
  const float* x_scales;
  void* y;
  std::byte* scratch;
};

struct Interval {
  int64_t begin, end;
};

// Where a tensor would start, if `part` held it from that many bytes on.
template <class T>
T* moved_back(T* part, int64_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic may not leave its array.
  return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(part) - bytes);
}

}  // namespace forerun::kernels
