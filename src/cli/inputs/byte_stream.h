// Bytes in memory, for the libraries that read a file through callbacks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <span>

namespace forerun::cli {

struct ByteStream {
  std::span<const std::byte> bytes;
  size_t position = 0;

  template <class Count>
  static Count size(void* self) {
    return static_cast<ByteStream*>(self)->bytes.size();
  }

  template <class Count>
  static Count read(void* self, void* into, Count count) {
    auto& [bytes, position] = *static_cast<ByteStream*>(self);
    const std::span rest = bytes.subspan(std::min(position, bytes.size()));
    const size_t taken = std::min<size_t>(count, rest.size());
    std::copy_n(rest.begin(), taken, static_cast<std::byte*>(into));
    position += taken;
    return taken;
  }

  template <class Count>
  static Count seek(void* self, Count offset, int from) {
    auto& [bytes, position] = *static_cast<ByteStream*>(self);
    return position = offset + (from == SEEK_CUR ? position : from == SEEK_END ? bytes.size() : 0);
  }
};

}  // namespace forerun::cli
