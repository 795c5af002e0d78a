// Decodes the strings of an HDF5 attribute.
//
// Those of variable length lie in the file's global heap. libhdf5 trusts the sizes in that heap,
// and crashes or hangs where one is damaged, so it is always read here, with every size checked.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace forerun::io {

// What an attribute holds in place of a string of variable length, in a file with 8-byte addresses.
struct HeapReference {
  char length[4];
  char collection[8];
  char index[4];
};

// `elements` has `width` bytes for each string: its text padded with zeros, or with `in_heap` its
// `HeapReference`. Gives nothing if a reference or the heap is damaged.
std::optional<std::vector<std::string>> decode_strings(std::string_view file,
                                                       std::string_view elements, size_t width,
                                                       bool in_heap);

}  // namespace forerun::io
