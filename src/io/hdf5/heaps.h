// The three kinds of heap, in which HDF5 keeps what has no fixed size.
#pragma once

#include <set>

#include "io/hdf5/cursor.h"

namespace forerun::io::hdf5 {

// The names of an old group's members, each of which ends with a zero.
Bytes local_heap(const Image& image, uint64_t address);

// The string of variable length that an element of an array refers to.
Bytes global_heap_string(const Image& image, Bytes reference);

// Holds the messages of an object that has many or large ones.
class FractalHeap {
 public:
  FractalHeap(const Image& image, uint64_t address);

  // `id` may have further bytes after it.
  Bytes object(Bytes id);

 private:
  Bytes managed_object(uint64_t offset, uint64_t size);
  Bytes huge_object(Cursor id) const;
  Bytes direct_block(uint64_t address, uint64_t size);

  const Image& image_;
  uint64_t id_size_, offset_size_, length_size_;
  bool has_checksums_;
  uint64_t huge_objects_;
  // The table of blocks has rows of `width_` blocks, which double in size from the third row on.
  uint64_t width_, first_size_, largest_direct_;
  uint64_t root_, root_rows_;
  std::set<uint64_t> verified_;
};

}  // namespace forerun::io::hdf5
