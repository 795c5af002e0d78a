// Undoes the filters that a chunk has gone through: those of HDF5 itself, and h5py's LZF.
#pragma once

#include <string>
#include <vector>

#include "io/hdf5/cursor.h"

namespace forerun::io::hdf5 {

struct Filter {
  uint64_t id;
  std::vector<uint32_t> parameters;
};

std::vector<Filter> read_filters(Cursor message);

// Gives the `size` bytes of a chunk. Bit i of `skipped` is set if it did not go through filter i.
std::string unfilter(const std::vector<Filter>& filters, uint64_t skipped, Bytes stored,
                     size_t size);

}  // namespace forerun::io::hdf5
