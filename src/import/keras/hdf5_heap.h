// Reads strings of variable length from the global heap of an HDF5 file.
//
// libhdf5 trusts the sizes in that heap, and crashes or hangs where one is damaged. Keras keeps its
// architecture and all its names there, so those are read here, with every size checked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace forerun::import::keras {

// What an attribute holds in place of each such string, in a file with 8-byte addresses.
struct HeapReference {
  std::byte length[4];
  std::byte collection[8];
  std::byte index[4];
};

// Nothing if the reference or the heap is damaged.
std::optional<std::string_view> heap_string(std::span<const std::byte> file,
                                            const HeapReference& reference);

}  // namespace forerun::import::keras
