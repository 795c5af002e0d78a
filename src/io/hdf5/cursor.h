// Reads the fields of HDF5's structures. Nothing here reaches outside the bytes that it is given.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace forerun::io::hdf5 {

using Bytes = std::string_view;

inline constexpr uint64_t no_address = UINT64_MAX;

[[noreturn]] void damaged();

// `count` items of `width` bytes, from `offset` on.
Bytes part(Bytes bytes, uint64_t offset, uint64_t count, uint64_t width = 1);

// The file from its superblock on, which is where addresses count from.
struct Image {
  Bytes bytes;
  size_t address_size = 8;
  size_t length_size = 8;
  uint64_t shared_messages = no_address;  // The table of the heaps that hold them.
  uint64_t shared_heap_count = 0;

  // Counts the bytes that the reader goes through. A sound file needs a few times its size; one
  // whose structures share parts or form a cycle is stopped here.
  void spend(uint64_t amount) const;

  mutable uint64_t spent = 0;
};

class Cursor {
 public:
  Cursor(const Image& image, Bytes bytes) : image_(&image), whole_(bytes), rest_(bytes) {}
  // After the signature of the structure at `address`.
  static Cursor at(const Image& image, uint64_t address, Bytes signature);

  Bytes rest() const { return rest_; }

  Bytes take(uint64_t count, uint64_t width = 1) {
    const Bytes taken = part(rest_, 0, count, width);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  void skip(uint64_t size) { take(size); }

  // Little-endian. Of a wider number than 8 bytes, the low ones.
  uint64_t number(size_t size) {
    uint64_t value = 0;
    if (size > 0) std::memcpy(&value, take(size).data(), size < 8 ? size : 8);
    return value;
  }
  uint64_t byte() { return number(1); }
  uint64_t length() { return number(image_->length_size); }
  uint64_t address();

  // Reads the checksum of all that has been read, and compares it.
  void verify();

 private:
  const Image* image_;
  Bytes whole_, rest_;
};

// Throws unless `stored` is the checksum that the newer structures have: Bob Jenkins's lookup3.
void verify_checksum(Bytes bytes, uint64_t stored);

// The bytes that HDF5 gives a field which holds numbers up to `largest`.
size_t field_size(uint64_t largest);

}  // namespace forerun::io::hdf5
