// The structures that HDF5 keeps lists in: two kinds of B-tree, and two kinds of array.
#pragma once

#include "core/function_ref.h"
#include "io/hdf5/cursor.h"

namespace forerun::io::hdf5 {

// Visits what the leaves of a version 1 B-tree point to, each with the key before it.
void walk_old_tree(const Image& image, uint64_t address, size_t key_size,
                   FunctionRef<void(Bytes key, uint64_t child)> visit);

// Visits the records of a version 2 B-tree.
void walk_tree(const Image& image, uint64_t address, FunctionRef<void(Bytes record)> visit);

// These visit the elements that have room in the file.
using ElementVisitor = FunctionRef<void(uint64_t index, Bytes element)>;
void walk_fixed_array(const Image& image, uint64_t address, ElementVisitor visit);
void walk_extensible_array(const Image& image, uint64_t address, ElementVisitor visit);

}  // namespace forerun::io::hdf5
