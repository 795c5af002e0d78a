// The lines of a picture, or the latest few of them in a ring.
#pragma once

#include <cstddef>
#include <cstdint>

namespace forerun::kernels {

struct PictureLines {
  template <class T>
  T* at(int64_t line) const {
    line -= first;
    return reinterpret_cast<T*>(data + (line < ring ? line : line % ring) * line_bytes);
  }

  std::byte* data = nullptr;
  int64_t line_bytes = 0;
  int64_t ring = INT64_MAX;
  int64_t first = 0;  // The line at `data`.
};

}  // namespace forerun::kernels
