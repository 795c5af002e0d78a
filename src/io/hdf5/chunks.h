// Puts together a dataset that is stored in chunks: boxes of one shape, which an index finds.
#pragma once

#include "io/hdf5/elements.h"
#include "io/hdf5/header.h"

namespace forerun::io::hdf5 {

struct ChunkLayout {
  enum Index : uint8_t { old_tree, single, implicit, fixed_array, extensible_array, tree };

  // `fields` is what follows the class in a layout message of version 4 or later.
  static ChunkLayout read(Cursor fields);

  std::vector<uint64_t> extents;  // The last is the size of an element.
  uint64_t address = no_address;
  Index index = old_tree;
  bool filters_edges = true;  // Whether chunks that reach past the dataset are filtered too.
  // Of a single chunk that is filtered.
  std::optional<uint64_t> stored_size;
  uint64_t skipped_filters = 0;
};

// The bytes of all elements, as a tensor of uint8.
Tensor read_chunks(const Header& dataset, const ChunkLayout& layout, const Dataspace& space,
                   uint64_t element_size);

}  // namespace forerun::io::hdf5
