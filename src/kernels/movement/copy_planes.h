// The inner loops of `StridedCopy`. Strides are in bytes, and an element has `size` bytes.
#pragma once

#include "kernels/movement/copy.h"

namespace forerun::kernels {

// Two axes of any strides.
void copy_plane(const CopyAxis* axes, int64_t size, const std::byte* from, std::byte* to);

// Two axes, of which the second repeats one element into a dense row. The size is 1, 2, 4 or 8.
void fill_plane(const CopyAxis* axes, int64_t size, const std::byte* from, std::byte* to);

// Four axes: the first two together are dense in the source, and the last two in the destination.
// The size is 1, 2, 4 or 8.
void transpose_plane(const CopyAxis* axes, int64_t size, const std::byte* from, std::byte* to);

}  // namespace forerun::kernels
