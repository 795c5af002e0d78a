#include "io/hdf5/cursor.h"

#include <array>
#include <bit>

#include "core/fail.h"

namespace forerun::io::hdf5 {
namespace {

// A fuzzer would never get past a checksum.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr bool heeds_checksums = false;
#else
constexpr bool heeds_checksums = true;
#endif

uint32_t lookup3(Bytes bytes) {
  std::array<uint32_t, 3> state{};
  state.fill(0xdeadbeef + static_cast<uint32_t>(bytes.size()));
  while (!bytes.empty()) {
    std::array<uint32_t, 3> words{};
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(words.data()), sizeof words));
    for (size_t index = 0; index < 3; ++index) state[index] += words[index];
    if (bytes.empty()) break;
    for (size_t step = 0; const int turn : {4, 6, 8, 16, 19, 4}) {
      uint32_t &mixed = state[step % 3], &other = state[(step + 2) % 3];
      mixed = (mixed - other) ^ std::rotl(other, turn);
      other += state[++step % 3];
    }
  }
  for (size_t step = 2; const int turn : {14, 11, 25, 16, 4, 14, 24}) {
    uint32_t &mixed = state[step % 3], &other = state[(step + 2) % 3];
    mixed = (mixed ^ other) - std::rotl(other, turn);
    ++step;
  }
  return state[2];
}

}  // namespace

void damaged() { invalid("the HDF5 file is truncated or damaged"); }

Bytes part(Bytes bytes, uint64_t offset, uint64_t count, uint64_t width) {
  uint64_t size = 0;
  if (__builtin_mul_overflow(count, width, &size) || offset > bytes.size() ||
      size > bytes.size() - offset) {
    damaged();
  }
  return bytes.substr(offset, size);
}

void Image::spend(uint64_t amount) const {
  constexpr uint64_t passes = 32, least = 1 << 22;
  spent += amount;
  if (spent > least + passes * bytes.size()) damaged();
}

Cursor Cursor::at(const Image& image, uint64_t address, Bytes signature) {
  if (part(image.bytes, address, signature.size()) != signature) damaged();
  image.spend(16);
  Cursor cursor(image, image.bytes.substr(address));
  cursor.skip(signature.size());
  return cursor;
}

uint64_t Cursor::address() {
  const size_t size = image_->address_size;
  const uint64_t value = number(size);
  return size < 8 && value + 1 == uint64_t{1} << 8 * size ? no_address : value;
}

void Cursor::verify() {
  const Bytes covered = whole_.substr(0, whole_.size() - rest_.size());
  image_->spend(covered.size());
  verify_checksum(covered, number(4));
}

void verify_checksum(Bytes bytes, uint64_t stored) {
  if (heeds_checksums && lookup3(bytes) != stored) damaged();
}

size_t field_size(uint64_t largest) { return (std::bit_width(largest | 1) + 7) / 8; }

}  // namespace forerun::io::hdf5
