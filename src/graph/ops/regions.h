// Ops on rectangles of an image that come as data.
#pragma once

#include "graph/op.h"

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

}  // namespace forerun::op
