#include "io/hdf5/strings.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace forerun::io {
namespace {

// A collection starts with "GCOL", a version and its size. Each object in it starts with its index,
// a reference count and its size, and is padded to 8 bytes.
constexpr size_t header_size = 16;
constexpr size_t size_offset = 8;

uint64_t little_endian(const void* bytes, size_t count) {
  uint64_t number = 0;
  std::memcpy(&number, bytes, count);
  return number;
}

std::optional<std::string_view> heap_string(std::string_view file, const char* place) {
  HeapReference reference;
  std::memcpy(&reference, place, sizeof reference);
  const uint64_t length = little_endian(reference.length, sizeof reference.length);
  const uint64_t address = little_endian(reference.collection, sizeof reference.collection);
  const uint64_t index = little_endian(reference.index, sizeof reference.index);
  if (length == 0) return "";

  std::string_view rest = file;
  rest.remove_prefix(std::min(address, rest.size()));
  if (rest.size() < header_size || !rest.starts_with("GCOL")) return std::nullopt;
  rest = rest.substr(0, little_endian(&rest[size_offset], 8));
  for (uint64_t skipped = header_size; skipped + header_size <= rest.size();) {
    rest.remove_prefix(skipped);
    const uint64_t size = little_endian(&rest[size_offset], 8);
    if (size > rest.size() - header_size) break;
    if (little_endian(rest.data(), 2) == index && size == length) {
      return rest.substr(header_size, size);
    }
    skipped = header_size + (size + 7) / 8 * 8;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::vector<std::string>> decode_strings(std::string_view file,
                                                       std::string_view elements, size_t width,
                                                       bool in_heap) {
  std::vector<std::string> texts;
  size_t total = 0;
  for (size_t start = 0; start < elements.size(); start += width) {
    const char* element = &elements[start];
    const auto text =
        in_heap ? heap_string(file, element) : std::string_view(element, strnlen(element, width));
    total += text ? text->size() : 0;
    if (!text || total > file.size()) return std::nullopt;
    texts.emplace_back(*text);
  }
  return texts;
}

}  // namespace forerun::io
