// ROIAlign on channels-last images, in float32 and float64.
#pragma once

#include <cstdint>

#include "core/region_bins.h"
#include "core/threads/workers.h"
#include "forerun/shape.h"

namespace forerun::kernels {

// See `op::AlignRegions`. `shape` is that of x, and each of `images` must lie within it.
template <class T>
struct RegionOperands {
  Shape shape;
  const T* x;
  const T* regions;
  const int64_t* images;
  int64_t count;
  T* y;
};

template <class T>
void align_regions(const RegionBins& bins, const RegionOperands<T>& operands, Workers workers);

}  // namespace forerun::kernels
