// Ops on rectangles of an image.
#pragma once

#include "core/region_bins.h"
#include "graph/op.h"
#include "graph/ops/spatial.h"

namespace forerun::op {

// (float32 x [images, height, width, channels], int32 boxes [..., 5]) -> [..., channels]
// The largest or the mean pixel of each box, which is (image, top, left, bottom, right) without its
// last row and column. What lies outside x is left out, and a box with no pixels gives 0.
struct PoolBoxes {
  static constexpr std::string_view name = "PoolBoxes";
  static constexpr std::string_view fields = "average";
  bool average = false;
  Types infer(const Operands& in) const;
};

// (x [images, height, width, channels], regions [count, 4], int64 images [count])
// -> [count, rows, columns, channels]
// ROIAlign. A region is left, top, right and bottom in pixels, and `images` says where each lies.
struct AlignRegions {
  static constexpr std::string_view name = "AlignRegions";
  static constexpr std::string_view fields = "bins";
  RegionBins bins;
  Types infer(const Operands& in) const;
};

// (x [batch, channels, taps, windows]) -> [batch, channels, size...]
// Adds each tap of each window to its place in a plane: ONNX's Col2Im, and PyTorch's fold.
struct OverlapAdd {
  static constexpr std::string_view name = "OverlapAdd";
  static constexpr std::string_view fields = "size taps window";
  Ints size;
  Ints taps;
  Window window;
  Types infer(const Operands& in) const;
  WindowGeometry geometry() const;
};

}  // namespace forerun::op
