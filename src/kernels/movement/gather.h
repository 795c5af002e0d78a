// Reads and writes by index. Indices first become byte offsets, and are checked as they do.
#pragma once

#include <cstdint>
#include <span>

#include "core/function.h"
#include "core/threads/workers.h"
#include "forerun/dtype.h"
#include "forerun/shape.h"

namespace forerun::kernels {

// Contiguous int32 or int64 indices. One that is out of range is a usage error.
struct Indices {
  const void* data = nullptr;
  DType dtype = DType::int64;
  bool allow_negative = true;  // Whether -1 is the last index.
};

// An axis that an index selects from. The stride is in bytes.
struct IndexedAxis {
  int64_t extent = 0;
  int64_t stride = 0;
};

// The offsets of `count` places, each of which is given by one index for each of `axes`.
void locate_coordinates(const Indices& indices, int64_t count, std::span<const IndexedAxis> axes,
                        int64_t* offsets);

// One offset for each index of a tensor of `shape`. The index gives the coordinate on `axis`, of
// `extent`, and its own position gives the others. `strides` are in bytes.
void locate_elements(const Indices& indices, const Shape& shape, int axis, int64_t extent,
                     const Strides& strides, int64_t* offsets);

// Reads the elements at those offsets, without keeping the offsets. Indices may be negative.
void gather_elements(const Indices& indices, const Shape& shape, int axis, int64_t extent,
                     const Strides& strides, const void* from, void* to, Workers workers);

// The source is [batches, blocks, block_bytes], the offsets are [batches, count], and the result is
// [batches, blocks, count, run_bytes].
struct GatherSizes {
  int64_t batches = 1;
  int64_t blocks = 1;
  int64_t block_bytes = 0;
  int64_t count = 0;
  int64_t run_bytes = 0;
};
void gather(const GatherSizes& sizes, const void* from, const int64_t* offsets, void* to,
            Workers workers);

// Combines `count` runs of `length` updates, in order, with what lies at the offsets in `to`.
// `combine` is add, multiply, minimum or maximum, or identity to replace.
void scatter(Function::Kind combine, DType dtype, const void* updates, const int64_t* offsets,
             int64_t count, int64_t length, void* to);

// Writes the coordinates of the true elements, a row each, and gives their number. `rows` has room
// for all of the elements.
int64_t find_true(const bool* x, const Shape& shape, int64_t* rows);

}  // namespace forerun::kernels
